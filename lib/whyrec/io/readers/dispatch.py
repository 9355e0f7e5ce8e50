"""The entry points for reading input. Each selects the reader class of the file's format and delegates to it."""

import lzma
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import ijson
import polars as pl
import pyarrow as pa
from isal import isal_zlib
from python_calamine import CalamineError

from whyrec.io.layouts import Layout
from whyrec.io.readers.base import FormatReader
from whyrec.io.readers.batches import BLOCK_BYTES, Batch, Block, Header, InputSplit, Projection
from whyrec.io.readers.csv_files import CsvReader
from whyrec.io.readers.json_files import JsonReader
from whyrec.io.readers.parquet_files import ParquetReader
from whyrec.io.readers.workbooks import WorkbookReader
from whyrec.io.sources import Source
from whyrec.util.errors import UserError

_READERS: dict[str, FormatReader[Any]] = {
    "csv": CsvReader(),
    "json": JsonReader(),
    "parquet": ParquetReader(),
    "workbook": WorkbookReader(),
}
_CORRUPT_FILE_ERRORS: tuple[Any, ...] = (
    OSError,
    EOFError,
    UnicodeError,
    zlib.error,
    isal_zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pa.ArrowException,
    CalamineError,
    RuntimeError,  # zipfile raises it for an unsupported compression method or a password
)
_TRUNCATION_HINT = "The file may be truncated or corrupt."
_FLUSH_BYTES = BLOCK_BYTES * 0.9  # a full block is a little under BLOCK_BYTES, as it ends at a record boundary


@contextmanager
def translate_read_errors(source: Source) -> Iterator[None]:
    """Convert the libraries' errors for a corrupt file into a `UserError` that names `source`."""
    try:
        yield
    except ijson.JSONError as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"{source} starts as a JSON document but is not one: {cause}. {_TRUNCATION_HINT}") from None
    except _CORRUPT_FILE_ERRORS as error:
        raise UserError(f"Cannot read {source} as {source.format.capitalize()}: {error}. {_TRUNCATION_HINT}") from None


def read_header(split: InputSplit, layout: Layout) -> tuple[Header, bytes]:
    """Return the header of `split` and, if that had to be read from a text file, the file's head in UTF-8."""
    if split.header:
        return split.header, b""
    source = split.source
    partial_header = Header(source.format, source.input_index, (), tuple(source.partition_values))
    with translate_read_errors(source):
        return _READERS[source.format].read_header(source, partial_header, layout)


def read_binary_batches(split: InputSplit, header: Header, names: Sequence[str]) -> Iterator[Batch]:
    """Return the columns `names` of a split of a Parquet file or a workbook, in batches."""
    return _READERS[header.format].read_blocks(split, header, b"", names, BLOCK_BYTES)


def read_text_blocks(
    split: InputSplit, header: Header, head: bytes, block_bytes: int = BLOCK_BYTES
) -> Iterator[tuple[Block, Any]]:
    """Return the blocks of a split of a text file, each with its irregular quotes (CSV) or None (JSON)."""
    return _READERS[header.format].read_blocks(split, header, head, header.names, block_bytes)


def parse_blocks(blocks: Sequence[Any], header: Header, projection: Projection) -> Batch:
    """Parse `blocks` from `read_binary_batches` or `read_text_blocks` into one batch."""
    return _READERS[header.format].parse_blocks(blocks, header, projection)


def add_partition_columns(batch: Batch, header: Header, sources: dict[int, Source]) -> Batch:
    """Add a column for each `name=value` directory that the file lacks. `sources` is keyed by split number."""
    split_numbers = batch.rows["piece"]
    columns = {}
    for name in header.partition_names:
        if name not in header.names:
            values = {number: sources[number].partition_values[name] for number in split_numbers.unique()}
            columns[name] = split_numbers.replace_strict(values, default=None, return_dtype=pl.String)
    return Batch(batch.rows, batch.columns.with_columns(**columns))


class SplitReader:
    """Reads one task's splits. Small files are parsed together, as even the smallest batch costs milliseconds."""

    def __init__(self, layout: Layout, get_projection: Callable[[Header], Projection | None]) -> None:
        self._layout = layout
        self._get_projection = get_projection
        self.line_counts = dict[
            int, int
        ]()  # by split number; the counts offset the row numbers of a file's later splits
        self.headers = dict[int, Header]()

    def read_batches(self, splits: Sequence[InputSplit]) -> Iterator[tuple[Header, Batch]]:
        """Yield the rows of `splits`, each batch with its header. A split without a projection is skipped."""
        sources = {split.number: split.source for split in splits}
        pending_blocks = defaultdict[Header, list[Any]](list)
        pending_bytes = 0
        for split in splits:
            header, head = read_header(split, self._layout)
            self.headers[split.number] = header
            projection = self._get_projection(header) if header.names else None
            if projection is None:
                continue
            for block, byte_count in self._read_blocks(split, header, head, projection):
                pending_blocks[header].append(block)
                pending_bytes += byte_count
                if pending_bytes > _FLUSH_BYTES:
                    yield from self._flush_blocks(pending_blocks, sources)
                    pending_bytes = 0
        yield from self._flush_blocks(pending_blocks, sources)

    def _read_blocks(
        self, split: InputSplit, header: Header, head: bytes, projection: Projection
    ) -> Iterator[tuple[Any, int]]:
        """Yield each block of `split` with its size in bytes, and record the split's line count."""
        reader = _READERS[header.format]
        is_first_span = split.span and not split.span.start
        self.line_counts[split.number] = header.skipped_line_count if is_first_span else 0
        with translate_read_errors(split.source):
            for block in reader.read_blocks(split, header, head, projection.names, BLOCK_BYTES):
                extent = reader.measure_block(block, split)
                self.line_counts[split.number] = extent.last_line
                yield block, extent.byte_count

    def _flush_blocks(
        self, pending_blocks: dict[Header, list[Any]], sources: dict[int, Source]
    ) -> Iterator[tuple[Header, Batch]]:
        """Empty `pending_blocks`, and yield one batch for each header."""
        for header in list(pending_blocks):
            projection = self._get_projection(header) or Projection(())
            batch = parse_blocks(pending_blocks.pop(header), header, projection)
            yield header, add_partition_columns(batch, header, sources)
