"""The reader of delimited text. pyarrow parses the regular records, and Python's `csv` the few irregular ones."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from whyrec.io.layouts import Layout
from whyrec.io.readers import streams, text_splits
from whyrec.io.readers.batches import MAX_LINE_BYTES, Batch, Block, Header, InputSplit, Projection
from whyrec.io.readers.csv_dialects import detect_dialect
from whyrec.io.readers.csv_quotes import IrregularQuotes, align_to_records, is_record_boundary
from whyrec.io.readers.csv_records import RecordBuffer
from whyrec.io.readers.headers import make_unique_names
from whyrec.io.sources import Source

_DIGIT_MARGIN = 2  # a number may be this much longer than the longest one in the sample
_MAX_PADDING_CHARS = 9  # around the first name of a repeated header

csv.field_size_limit(MAX_LINE_BYTES)


class CsvReader(text_splits.TextReader[IrregularQuotes]):
    def read_header(self, source: Source, partial_header: Header, layout: Layout) -> tuple[Header, bytes]:
        head, encoding = streams.read_head(source, layout.encoding)
        dialect = detect_dialect(head, layout)
        header = replace(
            partial_header,
            names=make_unique_names(dialect.header_cells, source),
            delimiter=dialect.delimiter,
            skipped_line_count=dialect.skipped_line_count,
            encoding=encoding,
        )
        return header, head

    def read_blocks(
        self, split: InputSplit, header: Header, head: bytes, names: Sequence[str], block_bytes: int
    ) -> Iterator[tuple[Block, IrregularQuotes]]:
        source = split.source
        span = text_splits.align_span(split, header, is_record_boundary)
        skipped_line_count = 0 if span and span.start else header.skipped_line_count
        reaches_end = span is None or span.stop >= source.byte_count
        lines = text_splits.read_lines(source, header, head, span, block_bytes)
        blocks = align_to_records(text_splits.skip_lines(lines, skipped_line_count), header, source, reaches_end)
        yield from text_splits.assign_line_numbers(blocks, split, first_line=skipped_line_count + 1)

    def parse_blocks(
        self, blocks: Sequence[tuple[Block, IrregularQuotes]], header: Header, projection: Projection
    ) -> Batch:
        records = RecordBuffer(blocks, header, projection.row_pattern)
        names = [name for name in header.names if name in projection.names] or list(header.names[:1])
        columns, parsed_indices = records.parse_regular(names)
        batch = Batch(records.rows[parsed_indices], columns)
        remaining_indices = np.delete(np.arange(len(records)), parsed_indices).tolist()
        if remaining_indices:
            batch = Batch.concat([batch, records.parse_individually(remaining_indices, names)])
            file_order = np.concatenate([parsed_indices, remaining_indices]).argsort()
            batch = Batch(batch.rows[file_order], batch.columns[file_order])
        return _drop_blank_and_header_rows(batch, records)


def _drop_blank_and_header_rows(batch: Batch, records: RecordBuffer) -> Batch:
    """Drop blank records, and the repeated headers of concatenated files. The first column is a cheap pre-filter."""
    first_column = batch.columns.to_series()
    prefixes = first_column.str.head(len(first_column.name) + _MAX_PADDING_CHARS).str.strip_chars("\ufeff \t\n")
    candidates = prefixes.fill_null("").is_in(["", first_column.name]).arg_true()
    if candidates.is_empty():
        return batch
    columns = list(batch.columns[candidates])
    is_header = pl.all_horizontal(column.str.strip_chars_start("\ufeff ") == column.name for column in columns)
    is_empty = pl.all_horizontal(column.str.strip_chars().fill_null("") == "" for column in columns)
    flags = pl.select(is_header=is_header.fill_null(False), is_empty=is_empty)
    header_indices = candidates.filter(flags["is_header"])
    blank_indices = filter(records.is_blank, candidates.filter(flags["is_empty"]))
    mask = pl.repeat(True, len(batch), eager=True).scatter([*header_indices, *blank_indices], False)
    return batch.filter(mask)


def infer_row_pattern(header: Header, sample: pl.DataFrame) -> str:
    """Return a regex for one row, inferred from the numeric and id columns of `sample`.

    Return "" if a line of prose could match it too.
    """
    delimiter = re.escape(header.delimiter)
    any_field = rf'(?>"[^"]*+(?:""[^"]*+)*+"(?![^{delimiter}\n])|[^{delimiter}\n]*+)'
    field_patterns = [_infer_field_pattern(sample[name], delimiter) or any_field for name in header.names]
    has_numeric_field = any(r"\d" in pattern for pattern in field_patterns)
    constrained_count = len(field_patterns) - field_patterns.count(any_field)
    is_distinctive = header.delimiter == "\t" or has_numeric_field or constrained_count > 1
    return delimiter.join(field_patterns) + "\n" if is_distinctive and len(field_patterns) > 1 else ""


def _infer_field_pattern(column: pl.Series, escaped_delimiter: str) -> str | None:
    """Return a regex for the values of a numeric or id `column`, or None for free text."""
    values = column.drop_nulls().str.strip_chars()
    if values.is_empty():
        return None
    if values.str.contains(r"^\d[\d.]*$").all():
        min_length = 0 if column.has_nulls() else 1
        max_length = values.str.len_bytes().max() + _DIGIT_MARGIN  # type: ignore[operator]
        return rf' ?"?[\d.]{{{min_length},{max_length}}}"?'
    return None if values.str.contains(r"[\s,;]").any() else rf" ?[^\s{escaped_delimiter}]*+"
