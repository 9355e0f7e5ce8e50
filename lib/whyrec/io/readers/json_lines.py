"""Parse JSON Lines: with Polars if the columns are top-level scalars, and otherwise line by line."""

import ast
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from pydantic_core import from_json

from whyrec.io.readers.batches import (
    NOT_IN_ENCODING,
    Batch,
    Block,
    Projection,
    format_cell,
    make_row_metadata,
    to_json_text,
)
from whyrec.schema.drop_reasons import RejectReason

NOT_AN_OBJECT = RejectReason.NOT_AN_OBJECT.value
_MAX_NESTING_DEPTH = 200  # the limit of pydantic's parser
_MAX_LITERAL_BYTES = 1 << 20  # Python's parser takes a few hundred bytes for each value
_MAX_FIELD_DEPTH = 4


def parse_line(line: bytes) -> dict[str, Any] | None:
    """Return the JSON object or Python dict literal on `line`, or None if it holds neither."""
    line = line.strip().removeprefix(b"\xef\xbb\xbf").removesuffix(b",")
    value = None
    try:
        value = from_json(line, cache_strings="keys")
    except ValueError:
        if line.startswith(b"{'") and len(line) <= _MAX_LITERAL_BYTES:  # Amazon's older dumps: parsed, never run
            with (
                warnings.catch_warnings(action="ignore"),
                suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError),
            ):
                value = from_json(to_json_text(ast.literal_eval(line.decode())))
    return value if isinstance(value, dict) else None


def iter_fields(record: dict[str, Any], parent_path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield the path and the value of each field of `record`, including nested fields."""
    for key, value in record.items():
        yield (*parent_path, key), value
        if isinstance(value, dict) and len(parent_path) < _MAX_FIELD_DEPTH:
            yield from iter_fields(value, (*parent_path, key))


def parse_lines(blocks: Sequence[Block], projection: Projection) -> Batch:
    """Return one row for each non-blank line of `blocks`. A line that is not an object has a reject reason."""
    data = b"".join(block.data for block in blocks)
    values = np.frombuffer(data, np.uint8)
    line_offsets = np.concatenate([[0], np.flatnonzero(values == ord("\n")) + 1])
    first_lines = line_offsets.searchsorted(np.cumsum([0, *(len(block.data) for block in blocks)]))
    block_indices = np.repeat(np.arange(len(blocks)), np.diff(first_lines))
    split_numbers = np.array([block.split_number for block in blocks])
    line_shifts = np.array([block.first_line for block in blocks]) - first_lines[:-1]
    line_numbers = np.arange(len(block_indices)) + line_shifts[block_indices]
    rows = make_row_metadata(split_numbers[block_indices], line_numbers)

    paths = {name: projection.paths.get(name, (name,)) for name in (*projection.names, *projection.late_keys)}
    # Polars follows nesting by recursion, so it must not see a line that is too deep.
    bracket_counts = np.diff(np.flatnonzero(values | 0x20 == ord("{")).searchsorted(line_offsets))  # [ and {
    deep_line_candidates = np.flatnonzero(bracket_counts > _MAX_NESTING_DEPTH)
    if all(parse_line(data[line_offsets[line] : line_offsets[line + 1]]) for line in deep_line_candidates):
        columns = _read_scalar_columns(data, paths)
        if columns is not None and len(columns) == len(rows):
            return Batch(rows, _drop_absent_keys(columns, projection))
    return _parse_each_line(data, rows, paths, projection)


def _parse_each_line(
    data: bytes, rows: pl.DataFrame, paths: dict[str, tuple[str, ...]], projection: Projection
) -> Batch:
    lines = data.split(b"\n")[:-1]
    records = list(map(parse_line, lines))
    reject_reasons = [
        None if record is not None else _get_reject_reason(line) for line, record in zip(lines, records, strict=True)
    ]
    absent_keys = set(projection.late_keys).difference(chain.from_iterable(filter(None, records)))
    columns = pl.DataFrame(
        {name: _extract_column(records, path) for name, path in paths.items() if name not in absent_keys}
    )
    batch = Batch(
        rows.with_columns(fault=pl.Series(reject_reasons, dtype=pl.String)), _drop_absent_keys(columns, projection)
    )
    return batch.filter(pl.Series([bool(line.strip()) for line in lines]))


def _get_reject_reason(line: bytes) -> str:
    return NOT_AN_OBJECT if line.decode(errors="replace").encode() == line else NOT_IN_ENCODING


def _drop_absent_keys(columns: pl.DataFrame, projection: Projection) -> pl.DataFrame:
    return columns.drop(key for key in projection.late_keys if key in columns and not columns[key].count())


def _read_scalar_columns(data: bytes, paths: dict[str, tuple[str, ...]]) -> pl.DataFrame | None:
    """Return the columns as text, or None unless all are top-level scalars: Polars' text of an object is lossy."""
    if any(len(path) > 1 for path in paths.values()):
        return None
    try:
        columns = pl.read_ndjson(data, schema=dict.fromkeys(paths, pl.String))
    except pl.exceptions.PolarsError:
        return None
    has_objects = any(column.str.contains(r'^\[?\{"').any() for column in columns if column.count())
    return None if has_objects else columns


def _extract_column(records: Sequence[dict[str, Any] | None], path: tuple[str, ...]) -> pl.Series:
    """Return the value at `path` in each of `records`, as text."""
    values: Sequence[Any] = records
    for key in path:
        values = [value.get(key) if isinstance(value, dict) else None for value in values]
    return pl.Series(list(map(format_cell, values)), dtype=pl.String)
