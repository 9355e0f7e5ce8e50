"""The engine that runs on Apache Spark, classic or Connect."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from whyrec.engine import session
from whyrec.engine.interface import Task
from whyrec.engine.partitioning import compute_spark_partition_keys


class SparkEngine:
    """Uses `spark`, or else the active session, or else a new one."""

    def __init__(self, spark: SparkSession | None = None) -> None:
        self._spark = spark

    def activate(self) -> AbstractContextManager[None]:
        return nullcontext()

    def start_in_background(self) -> None:
        if self._spark is None:
            session.start_spark_in_background()

    def get_session(self) -> SparkSession:
        self._spark = self._spark or session.start_spark()
        return self._spark

    def count_cores(self) -> int:
        return session.count_cores(self.get_session())

    def find_partition_keys(self, partition_count: int) -> list[int]:
        return compute_spark_partition_keys(partition_count)

    def map_partitions(self, rows: DataFrame, task: Task, schema: StructType, sort_key: str | None) -> DataFrame:
        sorted_rows = rows.sortWithinPartitions(sort_key) if sort_key else rows
        return sorted_rows.mapInArrow(partial(_run_task, task), schema)


def _run_task(task: Task, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return task(TaskContext.get().partitionId(), batches)  # type: ignore[union-attr]
