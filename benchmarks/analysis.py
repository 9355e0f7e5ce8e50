"""python -m benchmarks.analysis queries [DIR]: benchmark the queries on the analysis tables.

With DIR, the runs are stored in that directory and reused.
"""

import statistics
import sys
import tempfile
from pathlib import Path

import duckdb
import polars as pl

import whyrec
from benchmarks.data import HOTELS
from benchmarks.measure import time_call


def benchmark_queries(directory):
    """Time single-item queries on the hotel tables, replicated under new ids to a million reviews."""
    release = whyrec.run(HOTELS, directory / "hotels", last="justify")
    items = release.table("items").collect()["item_id"].sample(15, seed=0)
    with tempfile.TemporaryDirectory() as copy_directory:
        for name in ("opinion_trends", "topic_comparisons", "rising_complaints", "highlights"):
            for copy_index in range(6):
                renamed = release.table(name).with_columns(pl.col("item_id") + ("-" * copy_index))
                renamed.sink_parquet(
                    f"{copy_directory}/{name}/{copy_index}.parquet", mkdir=True, row_group_size=1 << 15
                )
            query = f"FROM '{copy_directory}/{name}/*.parquet' WHERE item_id = ?"
            seconds = [
                time_call(lambda *arguments: duckdb.connect().execute(*arguments).fetchall(), query, [item])[0]
                for item in items
            ]
            print(f"{name}: median {statistics.median(seconds) * 1000:.0f} ms, slowest {max(seconds) * 1000:.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"queries": benchmark_queries}[sys.argv[1]](Path(*sys.argv[2:] or [scratch]))
