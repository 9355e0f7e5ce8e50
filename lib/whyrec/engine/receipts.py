"""Carry the receipts of task attempts (`store/output.py`) to the driver, as rows of the kernels' DataFrames.

A receipt is a row that is null except in `RECEIPT`. Each kernel's task takes those rows out of its input and appends
them to its output, so a receipt crosses a shuffle only with the rows of its own attempt.
"""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

RECEIPT = "_receipt"  # a `Receipt` as JSON; null in every data row


def extract_receipts(batches: Iterable[pa.RecordBatch], receipts: list[str]) -> Iterator[pa.RecordBatch]:
    """Yield the data rows of `batches`, and append the receipts among them to `receipts`."""
    for batch in batches:
        if RECEIPT in batch.schema.names:
            column = batch.column(RECEIPT)
            batch = batch.drop_columns([RECEIPT])
            if column.null_count < len(column):
                receipts += column.drop_null().to_pylist()
                batch = batch.filter(column.is_null())
        yield batch


def append_receipt_column(batch: pa.RecordBatch) -> pa.RecordBatch:
    return batch.append_column(RECEIPT, pa.nulls(len(batch), pa.string()))


def build_receipt_batch(receipts: Sequence[str], data_schema: pa.Schema) -> pa.RecordBatch:
    null_columns = {field.name: pa.nulls(len(receipts), field.type) for field in data_schema}
    return pa.record_batch(null_columns | {RECEIPT: pa.array(receipts, pa.string())})


def drop_receipt_column(rows: DataFrame) -> DataFrame:
    """Prepare `rows` for Spark SQL, which would lose a receipt. The job fails if `rows` has one."""
    if RECEIPT not in rows.columns:
        return rows
    message = "The rows of a kernel that returns tables or counts must go to another kernel, not to Spark SQL."
    return rows.where(F.assert_true(F.col(RECEIPT).isNull(), message).isNull()).drop(RECEIPT)
