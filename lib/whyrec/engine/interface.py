"""What the adapter requires of an engine."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

Task = Callable[[int, Iterable[pa.RecordBatch]], Iterator[pa.RecordBatch]]  # takes a partition's index and its rows


class Engine(Protocol):
    """Runs the DataFrames of one stage."""

    def activate(self) -> AbstractContextManager[None]:
        """Return the scope in which the stage may build and run DataFrames."""

    def start_in_background(self) -> None:
        """Begin to start the session, if that saves time."""

    def get_session(self) -> SparkSession:
        """Return the session, and start it if necessary."""

    def count_cores(self) -> int:
        """Return the number of tasks that can run concurrently."""

    def find_partition_keys(self, partition_count: int) -> Sequence[int]:
        """Return, for each partition, a 32-bit integer that `repartition` hashes to it."""

    def map_partitions(self, rows: DataFrame, task: Task, schema: StructType, sort_key: str | None) -> DataFrame:
        """Apply `task` to each partition of `rows`, sorted by `sort_key`. An empty partition may be skipped."""
