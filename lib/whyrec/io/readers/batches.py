"""The input and output types that the readers of all formats share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl
from pydantic_core import to_json

from whyrec.io.sources import Source
from whyrec.schema.drop_reasons import RejectReason
from whyrec.util.errors import UserError

BLOCK_BYTES = 8 << 20
MAX_LINE_BYTES = 1 << 24  # also limits a quoted field, and one object in a JSON array
MAX_COLUMNS = 5000
MAX_CELL_BYTES = 2_000_000  # also limits a review's text, including its title
TOO_LONG = RejectReason.TOO_LONG.value
NOT_IN_ENCODING = RejectReason.NOT_IN_ENCODING.value
ROW_SCHEMA = pl.Schema({"piece": pl.Int32, "row": pl.Int64, "fault": pl.String})


@dataclass(frozen=True)
class Header:
    """The structure of a file's rows. Files with equal headers share one column mapping."""

    format: str
    argument: int
    names: tuple[str, ...]  # for JSON, the first object's keys
    partition_names: tuple[str, ...] = ()
    delimiter: str = ""
    rows_path: tuple[str, ...] | None = None  # the path of the rows in a JSON document; None for JSON Lines
    skipped_line_count: int = field(default=0, compare=False)  # the lines before the first row
    encoding: str = field(default="utf-8", compare=False)


@dataclass(frozen=True)
class InputSplit:
    """An independently readable unit of input: a file, a Parquet row group, or a byte span of a large text file."""

    source: Source
    byte_count: int  # approximate, after decompression
    number: int = 0  # its index in the list of all splits of the input
    row_group: int | None = None
    span: range | None = None  # the split holds the records that start in this byte range
    header: Header | None = None


@dataclass(frozen=True)
class Projection:
    """The columns to parse."""

    names: Sequence[str]
    paths: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # of nested JSON fields
    late_keys: Sequence[str] = ()  # JSON keys that are absent from the sample, and are read if they occur later
    row_pattern: str = ""  # a regex for a CSV row, if one distinguishes rows from lines of prose


class Block(NamedTuple):
    """Complete lines of one split, in UTF-8."""

    split_number: int
    first_line: int  # relative to the split, counted from 1
    data: bytes


@dataclass(frozen=True)
class Batch:
    """Raw `columns`, and in `rows` the split number, line number and reject reason of each row."""

    rows: pl.DataFrame  # has ROW_SCHEMA
    columns: pl.DataFrame

    def __len__(self) -> int:
        return len(self.rows)

    def get_column(self, name: str | None) -> pl.Series:
        """Return the column `name`, or a column of nulls if it is absent."""
        if name and name in self.columns:
            return self.columns[name]
        return pl.repeat(None, len(self), dtype=pl.String, eager=True)

    def filter(self, mask: pl.Series) -> "Batch":
        return Batch(self.rows.filter(mask), self.columns.filter(mask))

    def head(self, row_count: int) -> "Batch":
        return Batch(self.rows.head(row_count), self.columns.head(row_count))

    @staticmethod
    def make_empty_rows() -> pl.DataFrame:
        return ROW_SCHEMA.to_frame()

    @staticmethod
    def concat(batches: Sequence["Batch"]) -> "Batch":
        rows = pl.concat([Batch.make_empty_rows(), *(batch.rows for batch in batches)])
        return Batch(rows, pl.concat([batch.columns for batch in batches], how="diagonal_relaxed"))


def make_row_metadata(split_numbers: Any, row_numbers: Any) -> pl.DataFrame:
    """Return a `ROW_SCHEMA` frame with no rejected row. `split_numbers` is a scalar or one value per row."""
    rows = pl.DataFrame({"row": row_numbers}).with_columns(piece=split_numbers, fault=None)
    return rows.select(*ROW_SCHEMA).cast(ROW_SCHEMA)


def to_json_text(value: Any) -> str:
    return to_json(value, bytes_mode="base64", inf_nan_mode="null", fallback=repr).decode()


def format_cell(value: Any) -> str | None:
    """Return `value` as text: a date in ISO 8601, an integral float without a fraction, and other types as JSON."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if hasattr(value, "isoformat"):  # a sheet's date
        return value.isoformat()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else to_json_text(value)


def check_column_count(column_count: int, file: object) -> None:
    if column_count > MAX_COLUMNS:
        raise UserError(f"{file} has over {MAX_COLUMNS:,} columns. Save it with only those that you need.")


def make_long_line_error(file: object) -> UserError:
    return UserError(f"{file} has a line of over {MAX_LINE_BYTES >> 20} MB. Save it with one review a line.")
