"""python -m benchmarks.spill: one item has half of a million reviews. Spilling must not change the rows."""

import json
import tempfile
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

from benchmarks.data import GAMES
from benchmarks.measure import ROOT, run_command
from whyrec.store.releases import Store

LOW_MEMORY_SETTINGS = {"spark.memory.fraction": 0.03, "spark.buffer.pageSize": "1m"}  # of a 1 GB heap: 22 MB


def run_justify_job(reviews, out, settings):
    """Return the job's duration in seconds, and the bytes that Spark spilled to disk."""
    log_directory = out.with_name(f"{out.name}-logs")
    log_directory.mkdir()
    log_settings = {"enabled": "true", "dir": log_directory, "compress": "false", "rolling.enabled": "false"}
    settings = settings | {f"spark.eventLog.{key}": value for key, value in log_settings.items()}
    options = [argument for key, value in settings.items() for argument in ("--conf", f"{key}={value}")]
    usage = run_command("spark-submit", *options, ROOT / "jobs" / "justify_items.py", reviews, "--out", out)
    events = (json.loads(line) for log in log_directory.iterdir() for line in log.read_text().splitlines())
    return usage.seconds, sum(event.get("Task Metrics", {}).get("Disk Bytes Spilled", 0) for event in events)


def main(directory):
    rows = pl.concat([pl.read_parquet(GAMES)] * 3).head(1_000_000)
    row_index = pl.int_range(pl.len())
    item = pl.when(row_index % 2 == 0).then(pl.lit("popular")).otherwise("item")
    reviews = directory / "reviews.parquet"
    rows.with_columns(item=item, user=row_index).write_parquet(reviews)
    for name, settings in {"default": {}, "low": LOW_MEMORY_SETTINGS}.items():
        seconds, spilled_bytes = run_justify_job(reviews, directory / name, settings)
        print(f"With {name} memory: {seconds:.0f} s, {spilled_bytes / 1e6:.0f} MB spilled", flush=True)
    expected = Store(directory / "default").require_published_release().tables
    actual = Store(directory / "low").require_published_release().tables
    for name in expected:
        hashes = (tables[name].read().hash_rows().sort().to_frame() for tables in (expected, actual))
        assert_frame_equal(*hashes)
    print(f"All {len(expected)} tables have the same rows.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work_directory:
        main(Path(work_directory))
