"""Split blocks of CSV text into records, and parse each record with the parser that suits its quotes."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv

from whyrec.io.readers.batches import NOT_IN_ENCODING, Batch, Block, Header, make_row_metadata
from whyrec.io.readers.csv_quotes import IrregularQuotes, find_line_ends
from whyrec.schema.drop_reasons import RejectReason

MALFORMED_RECORD = RejectReason.MALFORMED_RECORD.value
_INCH_MARK = re.compile(rb'\d"(?:\W|$)')


class _SeparatedLines(NamedTuple):
    """The start positions of the lines that a pair of quotes had merged into one record."""

    unquoted: list[int]  # certainly rows, whose quotes are literal
    ambiguous: list[int]  # either rows or a reviewer's text


class RecordBuffer:
    """The concatenated bytes of several blocks, indexed by record."""

    def __init__(self, blocks: Sequence[tuple[Block, IrregularQuotes]], header: Header, row_pattern: str) -> None:
        self._header = header
        self._data = b"".join(block.data for block, _ in blocks)
        self._row_regex = re.compile(row_pattern.encode()) if row_pattern else None
        block_offsets = np.cumsum([0, *(len(block.data) for block, _ in blocks)])
        quotes = IrregularQuotes()
        for (_, block_quotes), offset in zip(blocks, block_offsets.tolist(), strict=False):
            quotes.extend(block_quotes, offset)

        line_ends, is_record_end = find_line_ends(self._data, quotes)
        line_starts = np.concatenate([[0], line_ends + 1])
        separated_lines = self._separate_merged_rows(line_starts, is_record_end)
        first_lines = np.concatenate([[0], np.flatnonzero(is_record_end) + 1])
        self._offsets = line_starts[first_lines]
        self._block_indices = block_offsets.searchsorted(self._offsets[:-1], side="right") - 1

        split_numbers = np.array([block.split_number for block, _ in blocks])
        line_shifts = np.array([block.first_line for block, _ in blocks]) - line_starts.searchsorted(block_offsets[:-1])
        line_numbers = first_lines[:-1] + line_shifts[self._block_indices]
        self.rows = make_row_metadata(split_numbers[self._block_indices], line_numbers)

        broken = self._find_records_at(quotes.broken)
        self._spaced = self._find_records_at(quotes.spaced)
        self._unquoted = self._find_records_at(separated_lines.unquoted)
        if header.delimiter == "\t":  # Amazon's TSV quotes nothing, so a line with all its fields is a row
            self._unquoted |= broken
        ambiguous = self._find_records_at(separated_lines.ambiguous)
        self._malformed = ambiguous | self._add_continuation_lines(broken - self._unquoted)

    def __len__(self) -> int:
        return len(self._block_indices)

    def __getitem__(self, index: int) -> bytes:
        return self._data[self._offsets[index] : self._offsets[index + 1]]

    def _find_records_at(self, positions: list[int]) -> set[int]:
        """Return the indices of the records that contain the byte `positions`."""
        return set((self._offsets.searchsorted(positions, side="right") - 1).tolist())

    def _separate_merged_rows(self, line_starts: np.ndarray, is_record_end: np.ndarray) -> _SeparatedLines:
        """Make each line a record, where the second line of a record matches the row pattern. Updates `is_record_end`.

        Two stray quotes on different lines parse as one multi-line field, which would hide the rows between them.
        """
        separated = _SeparatedLines([], [])
        if not self._row_regex:
            return separated
        is_record_start = np.roll(is_record_end, 1)
        second_lines = np.flatnonzero(is_record_start & ~is_record_end) + 1
        starts = line_starts[second_lines].tolist()
        ends = line_starts[second_lines + 1].tolist()
        for second_line, start, end in zip(second_lines.tolist(), starts, ends, strict=True):
            if not self._row_regex.match(self._data, start, end):
                continue
            first_line = second_line - 1
            last_line = second_line + int(is_record_end[second_line:].argmax())
            has_inch_mark = _INCH_MARK.search(self._data, line_starts[last_line], line_starts[last_line + 1])
            positions = separated.unquoted if self._header.delimiter == "\t" or has_inch_mark else separated.ambiguous
            positions.extend(line_starts[first_line : last_line + 1].tolist())
            is_record_end[first_line:last_line] = True
        return separated

    def _add_continuation_lines(self, broken: set[int]) -> set[int]:
        """Return `broken` and the lines after each, up to the next row. They are its text, whatever their width."""
        indices = set(broken)
        if not self._row_regex:
            return indices
        for index in broken:
            for next_index in range(index + 1, len(self)):
                is_in_same_block = self._block_indices[next_index] == self._block_indices[index]
                if next_index in broken or not is_in_same_block or self._row_regex.match(self[next_index]):
                    break
                indices.add(next_index)
        return indices

    def _find_undecodable(self) -> set[int]:
        """Return the indices of the records that are not valid UTF-8. One pass over the buffer usually finds none."""
        outer_offsets = pa.py_buffer(self._offsets[[0, -1]])
        with suppress(pa.ArrowInvalid):
            pa.LargeStringArray.from_buffers(1, outer_offsets, pa.py_buffer(self._data)).validate(full=True)
            return set()
        return {index for index in range(len(self)) if self[index].decode(errors="replace").encode() != self[index]}

    def is_blank(self, index: int) -> bool:
        text = self[index].decode(errors="replace")
        return not text.replace(self._header.delimiter, "").replace('""', "").strip()

    def parse_regular(self, names: Sequence[str]) -> tuple[pl.DataFrame, np.ndarray]:
        """Return the columns `names` of the records with regular quotes and the right width, and their indices."""
        excluded = sorted(self._spaced | self._unquoted | self._malformed | self._find_undecodable())
        gaps = pairwise([-1, *excluded, len(self)])
        data = b"".join(
            self._data[self._offsets[previous + 1] : self._offsets[following]] for previous, following in gaps
        )
        included = np.delete(np.arange(len(self)), excluded)
        columns, skipped_positions = _parse_with_pyarrow(data, self._header, names)
        return columns, np.delete(included, skipped_positions)

    def parse_individually(self, indices: list[int], names: Sequence[str]) -> Batch:
        """Parse the records at `indices` with Python's `csv`. A rejected record has a reason and null columns."""
        results = list(map(self._parse_record, indices))
        reject_reasons = pl.Series([result if isinstance(result, str) else None for result in results], dtype=pl.String)
        columns = {}
        for name in names:
            column_index = self._header.names.index(name)
            columns[name] = [None if isinstance(result, str) else result[column_index] for result in results]
        rows = self.rows[indices].with_columns(fault=reject_reasons)
        return Batch(rows, pl.DataFrame(columns, dict.fromkeys(names, pl.String)))

    def _parse_record(self, index: int) -> list[str] | str:
        """Return the fields of the record at `index`, or its reject reason."""
        column_count = len(self._header.names)
        quoting = csv.QUOTE_NONE if index in self._unquoted else csv.QUOTE_MINIMAL
        try:
            text = self[index].decode()
        except UnicodeDecodeError:
            return NOT_IN_ENCODING
        with suppress(csv.Error):
            fields = next(csv.reader([text], delimiter=self._header.delimiter, quoting=quoting, skipinitialspace=True))  # type: ignore[arg-type]
            if index not in self._malformed and len(fields) >= column_count and not any(fields[column_count:]):
                return fields
        return MALFORMED_RECORD


def _parse_with_pyarrow(data: bytes, header: Header, names: Sequence[str]) -> tuple[pl.DataFrame, list[int]]:
    """Return the columns `names` of `data` as text, and the positions of the records skipped for their width."""
    skipped_positions = list[int]()

    def skip_row(row: pyarrow.csv.InvalidRow) -> str:
        skipped_positions.append(row.number - 2)  # pyarrow counts from 1, and counts the padding line
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(b"\n" + data),  # a padding line, since pyarrow refuses empty input
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 2, column_names=header.names),
        pyarrow.csv.ParseOptions(
            delimiter=header.delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=skip_row
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(names, pa.string()), include_columns=names
        ),
    )
    return pl.DataFrame(table[1:]), skipped_positions
