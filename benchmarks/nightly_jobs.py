"""python -m benchmarks.nightly_jobs CHECKOUT [PAIR_COUNT]: time the nightly DAG's jobs here and in another checkout."""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import polars as pl

from benchmarks.data import GAMES, HOTELS
from benchmarks.measure import ROOT, run_command

WARM_UP_REVIEW_COUNT = 2000


def list_jobs(inputs, output_directory):
    stage_options = ("--no-publish", "--out", output_directory)
    return {
        "extract_explanations": (*inputs, *stage_options),
        "justify_items": stage_options,
        "recommend": stage_options,
        "publish": (output_directory,),
        "collect_garbage": (output_directory, "--yes"),
    }


def time_jobs(checkout, inputs):
    """Return the seconds of each job of `checkout`, on a new store."""
    with tempfile.TemporaryDirectory() as directory:
        return {
            job: run_command(
                "spark-submit", checkout / "jobs" / f"{job}.py", *arguments, PYTHONPATH=str(checkout / "lib")
            ).seconds
            for job, arguments in list_jobs(inputs, Path(directory, "out")).items()
        }


def compare_checkouts(other_checkout, pair_count):
    checkouts = [other_checkout, ROOT]
    with tempfile.TemporaryDirectory() as directory:  # so that Numba has compiled every kernel
        pl.read_parquet(HOTELS).head(WARM_UP_REVIEW_COUNT).write_parquet(sample := Path(directory, "sample.parquet"))
        for checkout in checkouts:
            time_jobs(checkout, [sample])
    totals = defaultdict(float)
    for _ in range(pair_count):
        for checkout in checkouts:
            seconds = time_jobs(checkout, [HOTELS, GAMES])
            totals[checkout] += sum(seconds.values())
            print(checkout.name, {job: round(value, 1) for job, value in seconds.items()}, flush=True)
        checkouts.reverse()  # so that a drift of the machine's speed cancels
    print(f"this checkout takes {totals[ROOT] / totals[other_checkout]:.3f} times as long")


if __name__ == "__main__":
    compare_checkouts(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if len(sys.argv) > 2 else 2)
