"""python -m benchmarks.categories: time `aspects` on the same 8,000 hotel reviews in 200 and in 2,000 categories."""

import tempfile
import time
from pathlib import Path

import polars as pl

import whyrec
from benchmarks.data import HOTELS
from benchmarks.measure import time_call

REVIEW_COUNT = 8000
ITEM_COUNT = 2000
CATEGORY_COUNTS = (20, 200, 2000)  # the first run also loads the models and the kernels


def time_stage(directory, category_count):
    """Return the wall seconds and the CPU seconds of the stage. The embedded engine runs it in this process."""
    items = pl.DataFrame({"item": range(ITEM_COUNT)})
    items.with_columns(category=pl.format("category {}", pl.col("item") % category_count)).write_parquet(
        directory / "items.parquet"
    )
    output_directory = directory / str(category_count)
    whyrec.run(directory / "reviews.parquet", output_directory, directory / "items.parquet", last="group")
    cpu_started = time.process_time()
    seconds, _ = time_call(lambda: whyrec.run(None, output_directory, first="aspects", last="aspects"))
    return seconds, time.process_time() - cpu_started


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        reviews = pl.read_parquet(HOTELS).select("text").sample(REVIEW_COUNT, seed=0).with_row_index("user")
        reviews.with_columns(item=pl.col("user") % ITEM_COUNT).write_parquet(Path(name, "reviews.parquet"))
        for count in CATEGORY_COUNTS:
            print("{:,} categories: {:.1f} s, {:.1f} CPU s".format(count, *time_stage(Path(name), count)))
