"""The embedded engine: Sail, a Spark Connect server whose tasks are threads of this process.

Sail differs from Spark in four ways, which this module hides from the stages:
- it has no `TaskContext`, so the partition index is a column;
- it removes a sort that only `mapInArrow` consumes, so each task sorts its own input;
- it starts all partitions at once, so a semaphore limits the kernels that run;
- it does not stop the tasks of a failed or interrupted job, so the stage cancels them and waits.
"""

import os
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from threading import Condition

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from whyrec.engine.interface import Task
from whyrec.engine.partitioning import CANDIDATES_PER_PARTITION
from whyrec.engine.sail_server import get_sail_session

_PARTITION_INDEX = "_partition"
_CONNECT_MODE = "SPARK_CONNECT_MODE_ENABLED"  # without it, `pyspark.sql.functions` calls a JVM
_MAX_SLOTS = 4  # a running kernel needs up to 1.5 GB, and the process must stay under 12 GB
_BATCH_ROWS = 50_000


class _Scheduler:
    """The process-wide state of the embedded engine. A stage's tasks may run only while the stage is open."""

    def __init__(self, slot_count: int) -> None:
        self.slot_count = slot_count
        self._condition = Condition()
        self._open_stages: set[str] = set()
        self._running_counts = Counter[str]()  # by stage id
        self._owns_connect_mode = False

    @contextmanager
    def open_stage(self, stage_id: str) -> Iterator[None]:
        """Wait for the stage's running tasks on exit, so that none writes to a discarded result."""
        with self._condition:
            self._open_stages.add(stage_id)
            if _CONNECT_MODE not in os.environ:
                os.environ[_CONNECT_MODE] = "1"
                self._owns_connect_mode = True
        try:
            yield
        finally:
            with self._condition:
                self._open_stages.remove(stage_id)
                if self._owns_connect_mode and not self._open_stages:
                    os.environ.pop(_CONNECT_MODE, None)
                    self._owns_connect_mode = False
                self._condition.notify_all()
                self._condition.wait_for(lambda: not self._running_counts[stage_id])
                del self._running_counts[stage_id]

    @contextmanager
    def acquire_slot(self, stage_id: str) -> Iterator[None]:
        with self._condition:
            while stage_id in self._open_stages and self._running_counts.total() >= self.slot_count:
                self._condition.wait()
            self.require_open(stage_id)
            self._running_counts[stage_id] += 1
        try:
            yield
        finally:
            with self._condition:
                self._running_counts[stage_id] -= 1
                self._condition.notify_all()

    def require_open(self, stage_id: str) -> None:
        if stage_id not in self._open_stages:
            raise RuntimeError("The task is cancelled, because its stage has ended.")


_scheduler = _Scheduler(min(pl.thread_pool_size(), _MAX_SLOTS))  # Polars respects CPU affinity and cgroup quotas


class SailEngine:
    def __init__(self) -> None:
        self._stage_id = secrets.token_hex(8)

    @contextmanager
    def activate(self) -> Iterator[None]:
        with _scheduler.open_stage(self._stage_id):
            yield

    def start_in_background(self) -> None:
        """Do nothing: the start-up time is that of imports, which hold the GIL."""

    def get_session(self) -> SparkSession:
        return get_sail_session()

    def count_cores(self) -> int:
        return _scheduler.slot_count

    def find_partition_keys(self, partition_count: int) -> list[int]:
        return [0] if partition_count == 1 else _query_partition_keys(partition_count)

    def map_partitions(self, rows: DataFrame, task: Task, schema: StructType, sort_key: str | None) -> DataFrame:
        indexed_rows = rows.select("*", F.spark_partition_id().alias(_PARTITION_INDEX))
        return indexed_rows.mapInArrow(partial(_run_task, self._stage_id, task, sort_key), schema)


@cache
def _query_partition_keys(partition_count: int) -> list[int]:
    candidates = get_sail_session().range(CANDIDATES_PER_PARTITION * partition_count).select(F.col("id").cast("int"))
    assignments = candidates.repartition(partition_count, "id").select(F.spark_partition_id(), "id").collect()
    return list(dict(sorted(map(tuple, assignments))).values())


def _run_task(
    stage_id: str, task: Task, sort_key: str | None, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Hold a slot neither while reading input nor while yielding output: both wait for tasks that need a slot."""
    input_batches = [batch for batch in batches if len(batch)]
    if not input_batches:
        return
    partition_index = input_batches[0][_PARTITION_INDEX][0].as_py()
    output_batches = []
    with _scheduler.acquire_slot(stage_id):
        for batch in task(partition_index, _drain_batches(input_batches, sort_key)):
            _scheduler.require_open(stage_id)
            output_batches.append(batch)
    while output_batches:
        yield output_batches.pop(0)


def _drain_batches(batches: list[pa.RecordBatch], sort_key: str | None) -> Iterator[pa.RecordBatch]:
    """Return the rows of `batches` in large batches, sorted by `sort_key`. Empty the list, to free its memory."""
    table = pa.Table.from_batches(batches).drop_columns([_PARTITION_INDEX])
    batches.clear()
    table = table.take(pl.Series(table[sort_key]).arg_sort().to_arrow()) if sort_key else table.combine_chunks()
    return iter(table.to_batches(_BATCH_ROWS))
