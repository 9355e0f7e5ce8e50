"""Divide the input into splits that tasks can read independently, and balance them across tasks."""

import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from whyrec.io.layouts import Layout
from whyrec.io.readers import parquet_files, workbooks
from whyrec.io.readers.batches import InputSplit
from whyrec.io.readers.dispatch import read_header, translate_read_errors
from whyrec.io.readers.streams import open_seekable
from whyrec.io.sources import Source, SourceListing, describe_skipped_files, is_table_file, split_file_name

SPAN_BYTES = 16 << 20
_COMPRESSION_RATIO = 4
_FILE_OVERHEAD_BYTES = 10_000  # opening a file costs about as much as reading this many bytes


def expand_sources(sources: Sequence[Source], layout: Layout) -> SourceListing:
    """Return `sources` with each archive replaced by its members, and each workbook by its sheets."""
    tables = list[Source]()
    notes = list[str]()
    for source in sources:
        with translate_read_errors(source):
            expanded, source_notes = _expand_source(source, layout)
        tables += expanded
        notes += source_notes
    return SourceListing(tables, notes)


def _expand_source(source: Source, layout: Layout) -> SourceListing:
    if source.format == "zip":
        members, archive_notes = _list_archive_members(source)
        tables, member_notes = expand_sources(members, layout)
        return SourceListing(tables, archive_notes + member_notes)
    if source.format == "workbook":
        return _list_sheets(source, layout)
    return SourceListing([source], [])


def _list_archive_members(archive: Source) -> SourceListing:
    with open_seekable(archive) as file:
        names = [name for name in zipfile.ZipFile(file).namelist() if not name.endswith("/") and "__MACOSX" not in name]
    tables = [name for name in names if is_table_file(name) and split_file_name(name).extension != ".zip"]
    tables = tables or [name for name in names if len(names) == 1 and split_file_name(name).extension == ".txt"]
    skipped = sorted(set(names) - set(tables))
    return SourceListing([replace(archive, member=name) for name in tables], describe_skipped_files(archive, skipped))


def _list_sheets(workbook: Source, layout: Layout) -> SourceListing:
    """Return the visible sheets of `workbook`, except those of notes or totals.

    A sheet that lacks only some columns is included, so that the error for those columns names it.
    """
    visibility = workbooks.list_sheets(workbook)
    notes = [
        f"Skipped {replace(workbook, sheet=name)}, as it is hidden."
        for name, is_visible in visibility.items()
        if not is_visible
    ]
    visible = [replace(workbook, sheet=name) for name, is_visible in visibility.items() if is_visible]
    headers = {sheet: names for sheet in visible if (names := workbooks.find_header(sheet, layout)[0])}
    tables = [sheet for sheet, names in headers.items() if layout.has_content_column(names)] or list(headers)
    notes += [
        f"Skipped {sheet}, as no column's name suggests {layout.name}." for sheet in headers if sheet not in tables
    ]
    return SourceListing(tables, notes)


def create_file_split(source: Source, number: int = 0) -> InputSplit:
    """Return one split that covers all of `source`, with an estimate of its uncompressed size."""
    is_compressed = not source.is_seekable or source.format == "workbook"
    return InputSplit(source, source.version[0] * (_COMPRESSION_RATIO if is_compressed else 1), number)


def create_splits(sources: Sequence[Source], layout: Layout) -> list[InputSplit]:
    """Return the splits of `sources`, numbered consecutively: row groups, byte ranges or complete files."""
    splits = (split for source in sources for split in _split_source(source, layout))
    return [replace(split, number=number) for number, split in enumerate(splits)]


def _split_source(source: Source, layout: Layout) -> Iterator[InputSplit]:
    complete_file = create_file_split(source)
    if source.is_seekable and source.format == "parquet":
        with translate_read_errors(source):
            metadata = parquet_files.read_metadata(source)
        for group in range(metadata.num_row_groups):
            yield InputSplit(source, metadata.row_group(group).total_byte_size, row_group=group)
        return
    is_large_text = (
        source.is_seekable and source.format in ("csv", "json") and complete_file.byte_count > 2 * SPAN_BYTES
    )
    header = read_header(complete_file, layout)[0] if is_large_text else None
    if header is None or header.rows_path is not None or header.encoding not in ("utf-8", "cp1252"):
        yield complete_file
        return
    for start in range(0, complete_file.byte_count, SPAN_BYTES):
        span = range(start, min(start + SPAN_BYTES, complete_file.byte_count))
        yield InputSplit(source, len(span), span=span, header=header)


def assign_to_tasks(splits: Sequence[InputSplit], count: int) -> list[list[InputSplit]]:
    """Assign contiguous `splits` to at most `count` tasks, so that row order is stable across runs."""
    loads = [split.byte_count + _FILE_OVERHEAD_BYTES for split in splits]
    total_load = sum(loads)
    tasks = defaultdict(list)
    for split, load, end in zip(splits, loads, accumulate(loads), strict=True):
        midpoint = end - load / 2
        tasks[int(midpoint / total_load * count)].append(split)
    return list(tasks.values())
