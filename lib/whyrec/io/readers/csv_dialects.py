"""Detect the delimiter and the header row of a CSV from the head of the file."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from whyrec.io.layouts import Layout
from whyrec.io.readers.headers import HEADER_SAMPLE_ROWS, choose_header

_DELIMITERS = ",;\t|"
_SAMPLE_BYTES = 1 << 17


class Dialect(NamedTuple):
    delimiter: str
    header_cells: tuple[str, ...]
    skipped_line_count: int  # the lines up to and including the header


class _Record(NamedTuple):
    fields: tuple[str, ...]
    last_line: int


class _Score(NamedTuple):
    """The evidence for a dialect, in order of priority."""

    role_count: int
    has_several_columns: bool
    matching_width_share: float  # of the records from the header on
    column_count: int


def detect_dialect(head: bytes, layout: Layout) -> Dialect:
    """Return the dialect of the first line if that is certainly a header, or else the one with the highest score."""
    if dialect := _detect_from_first_line(head, layout):
        return dialect
    sample = head[:_SAMPLE_BYTES].decode(errors="replace")
    candidates = list(filter(None, (_score_delimiter(sample, delimiter, layout) for delimiter in _DELIMITERS)))
    if not candidates:
        return Dialect(",", (), 0)
    _, best_dialect = max(candidates, key=lambda candidate: candidate[0])
    return best_dialect


def _detect_from_first_line(head: bytes, layout: Layout) -> Dialect | None:
    first_line = head[: head.find(b"\n") + 1 or None].decode(errors="replace")
    if first_line.count('"') % 2:  # a quoted field continues on the next line
        return None
    delimiter = max(_DELIMITERS, key=first_line.count)
    record = next(_parse_records(first_line, delimiter), None)
    return Dialect(delimiter, record.fields, 1) if record and layout.is_header(record.fields) else None


def _score_delimiter(sample: str, delimiter: str, layout: Layout) -> tuple[_Score, Dialect] | None:
    """Return the dialect that `delimiter` implies, with its score, or None if `sample` has no record."""
    records = list(islice(_parse_records(sample, delimiter), HEADER_SAMPLE_ROWS))
    if not records:
        return None
    header_index, role_count = choose_header([record.fields for record in records], layout)
    cells, last_line = records[header_index]
    has_several_columns = len(cells) > 1
    if not has_several_columns and set(cells[0]) & set(_DELIMITERS):  # another delimiter would split this cell
        role_count = 0
    widths = [len(record.fields) for record in records[header_index:]]
    score = _Score(role_count, has_several_columns, widths.count(len(cells)) / len(widths), len(cells))
    return score, Dialect(delimiter, cells, last_line)


def _parse_records(text: str, delimiter: str) -> Iterator[_Record]:
    """Return the records of `text` that are not blank."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    return (_Record(tuple(fields), reader.line_num) for fields in reader if "".join(fields).strip())
