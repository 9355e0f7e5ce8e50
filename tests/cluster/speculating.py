"""A Spark program whose slow attempt is overtaken by a speculative one, and writes its output after the commit."""

import sys
import time
from functools import partial
from pathlib import Path

import polars as pl
from pyspark import TaskContext

import whyrec
from whyrec.engine.adapter import Context
from whyrec.engine.spark import SparkEngine
from whyrec.store.output import Output
from whyrec.store.results import CACHE_PREFIX, UncommittedResult

ROW_COUNT = 1_200_000
PARTITION_COUNT = 2
TABLE_NAMES = ("exhausted_users", "working_table", f"{CACHE_PREFIX}keys")
TIMEOUT_SECONDS = 120


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def copy_rows(commit_marker, _partition, frames):
    first_frame = next(frames)
    has_first_row = first_frame["user_id"][0] == "0"  # partition numbers depend on Spark's plan
    if has_first_row and TaskContext.get().attemptNumber() == 0:
        wait_until(commit_marker.exists)  # by then Spark has killed this attempt, and cut its input
        rows = first_frame
    else:
        rows = pl.concat([first_frame, *frames])
    return Output(dict.fromkeys(TABLE_NAMES, rows), {"rows": len(rows)})


def main(directory, reviews, out):
    context = Context(UncommittedResult(Path(directory, "draft"), "fingerprint"), SparkEngine())
    commit_marker = Path(directory, "committed")
    users = context.spark.range(0, ROW_COUNT, 1, PARTITION_COUNT).selectExpr("string(id) AS user_id")
    copied = context.for_each_partition(users).map(partial(copy_rows, commit_marker), {"user_id": pl.String})
    context.gather_rows(copied).collect(len)
    commit_marker.touch()
    # Accepted parts have been moved, so this is the killed attempt's.
    wait_until(lambda: any(context.draft.scratch_directory.glob("cache/keys/*.parquet")))
    for name, table in context.writer.get_tables().items():
        assert table.read()["user_id"].n_unique() == table.size.rows == ROW_COUNT, name
    assert len(pl.read_parquet(context.draft.directory / "exhausted_users" / "*.parquet")) == ROW_COUNT
    assert context.writer.get_counts() == {"rows": ROW_COUNT}
    whyrec.run(reviews, out, settings={"spark.partitions": 3}, last="annotate")


if __name__ == "__main__":
    main(*sys.argv[1:])
