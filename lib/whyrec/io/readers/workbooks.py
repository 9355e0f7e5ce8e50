"""The reader of Excel and OpenDocument sheets, which uses calamine."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import polars as pl
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from whyrec.io.layouts import Layout
from whyrec.io.readers.base import BinaryReader
from whyrec.io.readers.batches import Batch, Header, InputSplit, format_cell, make_row_metadata
from whyrec.io.readers.headers import HEADER_SAMPLE_ROWS, choose_header, make_unique_names
from whyrec.io.readers.streams import open_seekable
from whyrec.io.sources import Source

_BATCH_ROWS = 20_000


class _Row(NamedTuple):
    number: int
    cells: list[str]


class WorkbookReader(BinaryReader):
    def read_header(self, source: Source, partial_header: Header, layout: Layout) -> tuple[Header, bytes]:
        names, row_number = find_header(source, layout)
        return replace(partial_header, names=names, skipped_line_count=row_number), b""

    def read_blocks(
        self, split: InputSplit, header: Header, head: bytes, names: Sequence[str], block_bytes: int
    ) -> Iterator[Batch]:
        data_rows = (
            row
            for row in _iter_rows(split.source)
            if row.number > header.skipped_line_count and tuple(row.cells) != header.names
        )
        column_indices = {name: index for index, name in enumerate(header.names) if name in names}
        while rows := list(islice(data_rows, _BATCH_ROWS)):
            columns = {name: [row.cells[index] for row in rows] for name, index in column_indices.items()}
            yield Batch(make_row_metadata(split.number, [row.number for row in rows]), pl.DataFrame(columns))


def list_sheets(source: Source) -> dict[str, bool]:
    """Return the name of each worksheet, mapped to whether it is visible."""
    sheets = (sheet for sheet in _open_workbook(source).sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet)
    return {sheet.name: sheet.visible == SheetVisibleEnum.Visible for sheet in sheets}


def find_header(source: Source, layout: Layout) -> tuple[tuple[str, ...], int]:
    """Return the column names, and the number of the row that holds them."""
    sample = list(islice(_iter_rows(source), HEADER_SAMPLE_ROWS))
    if not sample:
        return (), 0
    header_index, _ = choose_header([row.cells for row in sample], layout)
    header_row = sample[header_index]
    return make_unique_names(header_row.cells, source), header_row.number


def _open_workbook(source: Source) -> CalamineWorkbook:
    with open_seekable(source) as file:
        return CalamineWorkbook.from_filelike(file)


@lru_cache(1)  # a sheet's header, sample and rows are read consecutively
def _load_sheet(source: Source) -> Any:
    return _open_workbook(source).get_sheet_by_name(source.sheet or "", load_merged_cells=False)


def _iter_rows(source: Source) -> Iterator[_Row]:
    """Yield the rows that are not blank, with their cells as text."""
    sheet = _load_sheet(source)
    for number, values in enumerate(sheet.iter_rows() if sheet.height else (), 1):
        cells = [format_cell(value) or "" for value in values]
        if "".join(cells).strip():
            yield _Row(number, cells)
