"""Convert Polars frames to and from the Arrow batches of `mapInArrow`."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark.sql import types

from whyrec.schema.types import Schema

_TYPES: dict[Any, tuple[types.DataType, pa.DataType]] = {
    pl.Boolean: (types.BooleanType(), pa.bool_()),
    pl.Int8: (types.ByteType(), pa.int8()),
    pl.Int32: (types.IntegerType(), pa.int32()),
    pl.UInt32: (types.LongType(), pa.int64()),
    pl.Int64: (types.LongType(), pa.int64()),
    pl.Float32: (types.FloatType(), pa.float32()),
    pl.Float64: (types.DoubleType(), pa.float64()),
    pl.String: (types.StringType(), pa.string()),
    pl.Binary: (types.BinaryType(), pa.binary()),
    pl.Date: (types.DateType(), pa.date32()),
    pl.Datetime: (types.TimestampType(), pa.timestamp("us", "UTC")),
}
_BATCH_ROWS = 100_000  # Arrow's offsets have 32 bits, and the JVM holds a complete batch in memory


def _convert_dtype(dtype: Any) -> tuple[types.DataType, pa.DataType]:
    if dtype.base_type() == pl.List:
        spark_type, arrow_type = _convert_dtype(dtype.inner)
        return types.ArrayType(spark_type), pa.list_(pa.field("element", arrow_type))
    return _TYPES[dtype.base_type()]


def to_spark_schema(schema: Schema) -> types.StructType:
    return types.StructType([types.StructField(name, _convert_dtype(dtype)[0]) for name, dtype in schema.items()])


def create_empty_frame(schema: types.StructType) -> pl.DataFrame:
    arrow_types = dict(_TYPES.values())
    return pl.DataFrame(pa.schema({field.name: arrow_types[field.dataType] for field in schema}).empty_table())


def to_arrow_schema(schema: Schema) -> pa.Schema:
    return pa.schema({name: _convert_dtype(dtype)[1] for name, dtype in schema.items()})


def to_batches(rows: pl.DataFrame, schema: Schema) -> Iterator[pa.RecordBatch]:
    arrow_schema = to_arrow_schema(schema)
    for batch in rows.select(*schema).cast(schema).iter_slices(_BATCH_ROWS):
        yield from batch.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest()).cast(arrow_schema).to_batches()


def to_frame(batch: pa.RecordBatch) -> pl.DataFrame:
    """Convert `batch`, with its timestamps in UTC instead of the session's time zone."""
    fields = (
        field.with_type(pa.timestamp("us", "UTC")) if pa.types.is_timestamp(field.type) else field
        for field in batch.schema
    )
    return pl.DataFrame(batch.cast(pa.schema(fields)))


def iter_complete_groups(batches: Iterable[pa.RecordBatch], key: str, min_bytes: int) -> Iterator[pl.DataFrame]:
    """Yield frames of at least `min_bytes`, except the last, that split no group. `batches` must be sorted by `key`."""
    buffered_frames: list[pl.DataFrame] = []
    buffered_bytes = 0
    for batch in batches:
        rows = to_frame(batch)
        if buffered_bytes >= min_bytes and len(rows):
            continues_last_group = rows[key].eq_missing(buffered_frames[-1][key].tail(1))
            if not continues_last_group.all():
                yield pl.concat([*buffered_frames, rows.filter(continues_last_group)], rechunk=True)
                rows = rows.remove(continues_last_group)
                buffered_frames = []
                buffered_bytes = 0
        if len(rows):
            buffered_frames.append(rows)
            buffered_bytes += batch.nbytes
    if buffered_frames:
        yield pl.concat(buffered_frames, rechunk=True)
