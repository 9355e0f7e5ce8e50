"""Run Python kernels on an engine, through `mapInArrow`.

A stage first defines a kernel's input, with a method of `Context`, and then runs the kernel, with a method of
`KernelInput`. The kernel receives each input under the keyword that the stage gave it. Parquet is read and written in
Python, so text need not pass through the JVM, and the engine needs no connector for the store. Only the Spark Connect
API is used.
"""

import math
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import chain, count, groupby
from operator import attrgetter, itemgetter
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from whyrec.engine import arrow, calls
from whyrec.engine.calls import INPUT_INDEX, TASK, Call, CallGenerator, Join
from whyrec.engine.interface import Engine
from whyrec.engine.partitioning import get_partition_key
from whyrec.engine.receipts import (
    RECEIPT,
    append_receipt_column,
    build_receipt_batch,
    drop_receipt_column,
    extract_receipts,
)
from whyrec.engine.session import is_cluster_master
from whyrec.schema.types import Schema
from whyrec.store.output import Output, Receipt, ResultWriter, Tables, write_attempt
from whyrec.store.results import InputSummary, StoredTable, UncommittedResult
from whyrec.store.reuse import PreviousResultCache

Kernel = Callable[..., Any]

PARTITION_BYTES = 32 << 20
SMALL_TABLE_BYTES = 64 << 20  # each task reads a table up to this size itself, which is cheaper than a broadcast
_MIN_PARTITION_BYTES = 1 << 20


class Context:
    """One stage's access to the engine and to the store. DataFrames are valid only inside `engine.activate()`."""

    def __init__(self, draft: UncommittedResult, engine: Engine, partitions: int | None = None) -> None:
        self.draft = draft
        self.engine = engine
        self.writer = ResultWriter(draft)
        self.steps = count(1)
        self.sources: list[InputSummary] = []  # for the manifest
        self.notes: list[str] = []  # for the manifest
        self.previous_cache: PreviousResultCache | None = None
        self.session: SparkSession | None = None  # None until `spark` is first read
        self.startup_seconds = 0.0
        self._fixed_partition_count = partitions

    @cached_property
    def spark(self) -> SparkSession:
        """The session. It starts on first use, so that invalid input is rejected without waiting for it."""
        start_time = time.monotonic()
        self.session = self.engine.get_session()
        self.startup_seconds = time.monotonic() - start_time
        return self.session

    @cached_property
    def core_count(self) -> int:
        self.spark  # noqa: B018  so that the start-up time is measured
        return self.engine.count_cores()

    @property
    def is_on_cluster(self) -> bool:
        """False also for a Spark Connect server that does not report its master."""
        return is_cluster_master(self.spark.conf.get("spark.master", None))

    def choose_partition_count(self, size: float) -> int:
        """Return the partition count for `size` bytes: a multiple of the core count, unless the data is small."""
        if self._fixed_partition_count or size < 2 * _MIN_PARTITION_BYTES:
            return self._fixed_partition_count or 1
        balanced_count = math.ceil(size / PARTITION_BYTES / self.core_count) * self.core_count
        return min(balanced_count, int(size / _MIN_PARTITION_BYTES))

    def for_each_task(self, tasks: Sequence[Any], size: float | None = None, /, **inputs: DataFrame) -> "KernelInput":
        """Define one call for each of `tasks`, with the rows of each of `inputs` whose column `task` is its index.

        If `size`, the total number of bytes that the tasks read, is specified, small tasks share a partition.
        """
        partition_count = max(1, len(tasks) if size is None else min(len(tasks), self.choose_partition_count(size)))
        rows = self._create_index_rows(TASK, len(tasks), 1 if inputs else partition_count)
        if inputs:
            partition_key = get_partition_key(F.col(TASK), self.engine.find_partition_keys(partition_count))
            rows = _stack_inputs(rows, inputs).repartition(partition_count, partition_key)
        return KernelInput(self, rows, partial(calls.generate_task_calls, tasks, _list_columns(inputs)))

    def for_each_part(self, size: float | None = None, /, **inputs: StoredTable | Join | DataFrame) -> "KernelInput":
        """Define one call for each part index of the `StoredTable`s in `inputs`, which must be partitioned alike.

        The kernel receives that part of each `StoredTable`; from the table of each `Join`, at least the rows that the
        part refers to; and the rows of each DataFrame whose column `task` is the part index. `size`
        overrides the bytes of the tables as the estimate of the work.
        """
        tables = {name: source for name, source in inputs.items() if isinstance(source, StoredTable)}
        small_joins: dict[str, Join] = {}
        shuffled_inputs: dict[str, DataFrame] = {}
        for name, source in inputs.items():
            if isinstance(source, Join) and source.table.selected_bytes <= SMALL_TABLE_BYTES:
                small_joins[name] = source
            elif isinstance(source, Join):
                shuffled_inputs[name] = self._join_to_parts(tables.values(), source)
            elif not isinstance(source, StoredTable):
                shuffled_inputs[name] = source
        paths = list(zip(*(table.parts for table in tables.values()), strict=True))
        total_bytes = size or sum(table.selected_bytes for table in tables.values())
        task_input = self.for_each_task(paths, total_bytes, **shuffled_inputs)
        part_calls = partial(calls.generate_part_calls, task_input.calls, tables, small_joins)
        return KernelInput(self, task_input.rows, part_calls)

    def _join_to_parts(self, tables: Iterable[StoredTable], join: Join) -> DataFrame:
        keys = next(table for table in tables if {*join.on} <= table.schema.keys()).select(*join.on)
        keys_by_task = self.for_each_part(rows=keys).map(lambda rows: rows.unique(), keys.schema | {TASK: pl.Int32})
        partition_count = self.choose_partition_count(join.table.selected_bytes)
        return sort_merge_join(keys_by_task, self.read_table(join.table), join.on, "inner", partition_count)

    def group_by_key(self, key: str, partitions: int, /, **inputs: DataFrame) -> "KernelInput":
        """Define calls that each cover many values of `key`, with all the rows of those values from each input."""
        rows = _stack_inputs(self._create_index_rows(INPUT_INDEX, 1, 1), inputs).repartition(partitions, key)
        group_calls = partial(calls.generate_group_calls, key, 2 * PARTITION_BYTES, _list_columns(inputs))
        return KernelInput(self, rows, group_calls, sort_key=key)

    def gather_rows(self, rows: DataFrame) -> "KernelInput":
        """Define one call with all of `rows` as its positional argument."""
        task_input = self.for_each_task([None], rows=rows.withColumn(TASK, F.lit(0)))
        return KernelInput(self, task_input.rows, partial(calls.generate_single_call, task_input.calls))

    def for_each_partition(self, rows: DataFrame) -> "KernelInput":
        """Define one call for each existing partition of `rows`, with its index and an iterator of frames."""
        return KernelInput(self, rows, calls.generate_partition_call)

    def read_table(self, table: StoredTable) -> DataFrame:
        return self.for_each_part(rows=table).map(lambda rows: rows, table.schema).drop(RECEIPT)

    def write_working_table(self, name: str, rows: DataFrame) -> StoredTable:
        """Write `rows` as the working table `name`, which a later step can join."""
        tables = self.for_each_partition(rows).write(lambda _, frames: (Output({name: frame}) for frame in frames))
        if name not in tables:
            tables = self.write_output(Output({name: arrow.create_empty_frame(rows.drop(RECEIPT).schema)}))
        return tables[name]

    def write_output(self, output: Output) -> Tables:
        """Write the driver's own `output`, without starting the engine. Return all of the stage's tables."""
        self.writer.write(next(self.steps), output)
        return self.writer.get_tables()

    def _create_index_rows(self, column: str, row_count: int, partition_count: int) -> DataFrame:
        return self.spark.range(0, row_count, 1, partition_count).select(F.col("id").cast("int").alias(column))


@dataclass(frozen=True)
class KernelInput:
    context: Context
    rows: DataFrame
    calls: CallGenerator
    sort_key: str | None = None

    def map(self, kernel: Kernel, schema: Schema) -> DataFrame:
        """Return the rows of `kernel`, which returns or yields frames or `Output`s. `task` defaults to its index.

        The DataFrame also has the column `RECEIPT`. If the kernel returns tables or counts, pass the DataFrame to
        another kernel, alone or in a union: they are committed when that kernel's `write` or `collect` returns.
        """
        task = partial(_run_kernel, self.calls, kernel, schema, self.context.draft, next(self.context.steps))
        output_schema = arrow.to_spark_schema(schema | {RECEIPT: pl.String})
        return self.context.engine.map_partitions(self.rows, task, output_schema, self.sort_key)

    def write(self, kernel: Kernel) -> Tables:
        """Run `kernel` now, and return all the tables that the stage has written."""
        self._run_job(kernel, {TASK: pl.Int32})
        return self.context.writer.get_tables()

    def collect(self, kernel: Kernel) -> list[Any]:
        """Run `kernel` now, and return the small Python value of each call, in partition order."""
        rows = self._run_job(partial(_pickle_result, kernel), {"value": pl.Binary, TASK: pl.Int32})
        return [pickle.loads(row.value) for row in sorted(rows, key=itemgetter(TASK))]

    def _run_job(self, kernel: Kernel, schema: Schema) -> list[Row]:
        """Commit the attempts that the engine accepted, in this step and upstream. Return the data rows."""
        rows = self.map(kernel, schema).collect()
        self.context.writer.commit(Receipt.model_validate_json(row[RECEIPT]) for row in rows if row[RECEIPT])
        return [row for row in rows if not row[RECEIPT]]


def _run_kernel(
    generate_calls: CallGenerator,
    kernel: Kernel,
    schema: Schema,
    draft: UncommittedResult,
    step: int,
    partition_index: int,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    """Run one task attempt. Yield the kernel's rows, and then the receipts of its input and its own."""
    receipts: list[str] = []
    data_batches = extract_receipts(batches, receipts)
    for part_index, part_calls in groupby(generate_calls(partition_index, data_batches), attrgetter("part_index")):
        outputs = []
        for output in chain.from_iterable(_call_kernel(kernel, call) for call in part_calls):
            if output.rows is not None:
                rows = output.rows if TASK in output.rows else output.rows.with_columns(task=part_index)
                yield from map(append_receipt_column, arrow.to_batches(rows, schema))
            if output.tables or output.counts:
                outputs.append(replace(output, rows=None))
        if outputs:
            receipts.append(write_attempt(draft, step, part_index, outputs).model_dump_json())
    deque(data_batches, maxlen=0)  # input that the kernel did not read may hold receipts
    if receipts:
        yield build_receipt_batch(receipts, arrow.to_arrow_schema(schema))


def _call_kernel(kernel: Kernel, call: Call) -> Iterator[Output]:
    return_value = kernel(*call.arguments, **call.frames)
    for result in return_value if isinstance(return_value, Iterator) else [return_value]:
        yield result if isinstance(result, Output) else Output(rows=result)


def _pickle_result(kernel: Kernel, /, *arguments: Any, **frames: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame({"value": [pickle.dumps(kernel(*arguments, **frames))]})


def union_frames(frames: Iterable[DataFrame]) -> DataFrame:
    return reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), frames)


def shuffle_rows(rows: DataFrame, partitions: int, *keys: str) -> DataFrame:
    """Partition `rows` by `keys` for a join, an aggregation or a window, instead of the session's partition count."""
    return drop_receipt_column(rows).repartition(max(2, partitions), *keys)  # Spark would reshuffle a single partition


def sort_merge_join(left: DataFrame, right: DataFrame, on: Sequence[str], how: str, partitions: int) -> DataFrame:
    """Join without a broadcast, which Spark would choose: it estimates a kernel's row count as its task count."""
    return shuffle_rows(left, partitions, *on).join(shuffle_rows(right, partitions, *on).hint("merge"), list(on), how)


def _list_columns(inputs: Mapping[str, DataFrame]) -> dict[str, list[str]]:
    return {name: [column for column in rows.columns if column != RECEIPT] for name, rows in inputs.items()}


def _stack_inputs(markers: DataFrame, inputs: Mapping[str, DataFrame]) -> DataFrame:
    """Return the union, with `INPUT_INDEX`. The `markers` ensure that the kernel is called even on empty `inputs`."""
    return union_frames(
        rows.withColumn(INPUT_INDEX, F.lit(index)) for index, rows in enumerate([markers, *inputs.values()])
    )
