"""The reader of Parquet, which uses pyarrow. Only the projected columns are read, so only their types matter."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import IO

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from whyrec.io.layouts import Layout
from whyrec.io.readers.base import BinaryReader
from whyrec.io.readers.batches import (
    BLOCK_BYTES,
    MAX_CELL_BYTES,
    NOT_IN_ENCODING,
    TOO_LONG,
    Batch,
    Header,
    InputSplit,
    format_cell,
    make_row_metadata,
)
from whyrec.io.readers.streams import open_seekable
from whyrec.io.sources import Source

_UUID = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"
_MAX_BATCH_ROWS = 50_000
_READ_BUFFER_BYTES = 1 << 20
_MAX_DECODED_BYTES = 64 << 20  # of one column of a batch, if each row repeats the longest value of its dictionary
_CONTROL_BYTE = r"[\x00-\x08\x0e-\x1f]"  # binary ids have these, and text has none


class ParquetReader(BinaryReader):
    def read_header(self, source: Source, partial_header: Header, layout: Layout) -> tuple[Header, bytes]:
        schema = read_metadata(source).schema.to_arrow_schema()
        return replace(partial_header, names=tuple(iter_column_names(schema))), b""

    def read_blocks(
        self, split: InputSplit, header: Header, head: bytes, names: Sequence[str], block_bytes: int
    ) -> Iterator[Batch]:
        return read_batches(split, names)


def read_metadata(source: Source) -> pq.FileMetaData:
    with open_seekable(source) as file:
        return pq.read_metadata(file)


def iter_column_names(schema: pa.Schema | pa.StructType, prefix: str = "") -> Iterator[str]:
    """Yield the name of each column, and the dotted name of each struct field."""
    for field in schema:
        yield prefix + field.name
        if pa.types.is_struct(field.type):
            yield from iter_column_names(field.type, f"{prefix}{field.name}.")


def read_batches(split: InputSplit, names: Sequence[str], max_batch_rows: int = _MAX_BATCH_ROWS) -> Iterator[Batch]:
    """Yield the columns `names` of `split`, in batches that are limited in rows and in decoded bytes."""
    first_row = 1
    with open_seekable(split.source) as file:
        parquet = pq.ParquetFile(file, buffer_size=_READ_BUFFER_BYTES, pre_buffer=False)
        root_names = [
            root for root in parquet.schema_arrow.names if any(f"{name}.".startswith(f"{root}.") for name in names)
        ]
        group_indices = range(parquet.num_row_groups) if split.row_group is None else [split.row_group]
        for group_index in group_indices:
            row_group = parquet.metadata.row_group(group_index)
            batch_rows = min(max_batch_rows, 1 + row_group.num_rows * BLOCK_BYTES // max(1, row_group.total_byte_size))
            max_value_bytes = _measure_dictionaries(file, parquet.metadata, group_index, root_names)
            batch_rows = min(batch_rows, 1 + _MAX_DECODED_BYTES // max(1, max_value_bytes))
            for rows in parquet.iter_batches(batch_rows, [group_index], root_names, use_threads=False):
                yield convert_rows(pa.Table.from_batches([rows]), names, split.number, first_row)
                first_row += len(rows)


def _measure_dictionaries(
    file: IO[bytes], metadata: pq.FileMetaData, group_index: int, root_names: Sequence[str]
) -> int:
    """Return an upper bound of the bytes in a dictionary value. A row group's size counts a repeated value once."""
    row_group = metadata.row_group(group_index)
    paths = [
        chunk.path_in_schema
        for chunk in map(row_group.column, range(row_group.num_columns))
        if chunk.has_dictionary_page
        and chunk.physical_type == "BYTE_ARRAY"
        and any(f"{chunk.path_in_schema}.".startswith(f"{root}.") for root in root_names)
    ]
    if not paths:
        return 0
    parquet = pq.ParquetFile(
        file, metadata=metadata, read_dictionary=paths, buffer_size=_READ_BUFFER_BYTES, pre_buffer=False
    )
    first_row = next(parquet.iter_batches(1, [group_index], paths, use_threads=False), None)
    return max(map(_measure_longest_value, first_row.columns if first_row else ()), default=0)


def _measure_longest_value(array: pa.Array) -> int:
    if pa.types.is_dictionary(array.type):
        return pc.max(pc.binary_length(array.dictionary)).as_py() or 0
    if pa.types.is_struct(array.type):
        return max(map(_measure_longest_value, array.flatten()), default=0)
    return _measure_longest_value(array.values) if pa.types.is_nested(array.type) else 0


def convert_rows(table: pa.Table, names: Sequence[str], split_number: int, first_row: int) -> Batch:
    """Convert the columns `names` of `table`. An oversized or undecodable cell becomes null, and rejects its row."""
    while any(map(pa.types.is_struct, table.schema.types)):
        structs = [field.name for field in table.schema if pa.types.is_struct(field.type) and field.name in names]
        flat_table = table.flatten()
        for name in structs:
            flat_table = flat_table.append_column(name, [_convert_column(table[name]).to_arrow()])
        table = flat_table
    rows = make_row_metadata(split_number, range(first_row, first_row + len(table)))
    reject_reasons = rows["fault"]
    columns = dict[str, pl.Series]()
    for name in filter(names.__contains__, table.column_names):
        column = _convert_column(table[name])
        if column.dtype == pl.Binary:
            decoded = _decode_binary(column)
            reject_reasons = reject_reasons.set(decoded.is_null() & column.is_not_null(), NOT_IN_ENCODING)
            column = decoded
        may_be_oversized = column.dtype == pl.String and column.estimated_size() > MAX_CELL_BYTES
        if may_be_oversized and (is_oversized := column.str.len_bytes() > MAX_CELL_BYTES).any():
            reject_reasons = reject_reasons.set(is_oversized.fill_null(False), TOO_LONG)
            # A copy, since a string view keeps the buffers of the removed values.
            column = pl.Series(column.set(is_oversized.fill_null(False), None).to_list(), dtype=pl.String)
        columns[name] = column
    return Batch(rows.with_columns(fault=reject_reasons), pl.DataFrame(columns))


def _convert_column(column: pa.ChunkedArray) -> pl.Series:
    arrow_type = column.type
    if pa.types.is_dictionary(arrow_type) or isinstance(arrow_type, pa.BaseExtensionType):
        return _convert_column(
            column.cast(arrow_type.value_type if pa.types.is_dictionary(arrow_type) else arrow_type.storage_type)
        )
    if pa.types.is_timestamp(arrow_type):
        return pl.Series(column.cast(pa.timestamp("us", "UTC"), safe=False))
    if pa.types.is_fixed_size_binary(arrow_type):
        return pl.Series(column).bin.encode("hex").str.replace(_UUID, "$1-$2-$3-$4-$5")
    if pa.types.is_decimal(arrow_type):  # Oracle's NUMBER arrives as decimal(38,10), so the id 1 is 1.0000000000
        return pl.Series(column.cast(pa.string())).str.replace(r"\.0+$|(\.\d*[1-9])0+$|^(0)E-\d+$", "$1$2")
    if pa.types.is_nested(arrow_type) or pa.types.is_duration(arrow_type) or pa.types.is_interval(arrow_type):
        return pl.Series(map(format_cell, column.to_pylist()), dtype=pl.String)
    return pl.Series(column)


def _decode_binary(column: pl.Series) -> pl.Series:
    """Return text, as Impala and Hive store it, or hexadecimal ids. A text that is not valid UTF-8 becomes null."""
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        texts = pl.Series(
            [None if value is None else value.decode(errors="replace") for value in column], dtype=pl.String
        )
    is_invalid = (texts.cast(pl.Binary) != column).fill_null(False)
    is_text = 2 * is_invalid.sum() < column.count() and not texts.str.contains(_CONTROL_BYTE).any()
    return texts.set(is_invalid, None) if is_text else column.bin.encode("hex")
