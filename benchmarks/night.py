"""python -m benchmarks.night DIR [REVIEWS]: compare an incremental run on 0.5% more reviews with a full run.

The new reviews are first added as a separate file, and then interleaved in a rewritten export.
"""

import shutil
import sys
from pathlib import Path

import polars as pl

from benchmarks.measure import submit_job
from benchmarks.scaled_corpus import write_scaled_corpus
from whyrec.store.releases import Store

BUCKET_COUNT = 200  # each increment is one bucket


def run_nightly_jobs(label, reviews, out):
    """Run the jobs of the nightly DAG, print their resource usage, and return their total seconds."""
    stage_args = "--no-publish", "--out", out
    jobs = [
        submit_job("extract_explanations.py", reviews, *stage_args),
        submit_job("justify_items.py", *stage_args),
        submit_job("recommend.py", *stage_args),
        submit_job("publish.py", out),
    ]
    results = Store(out).require_published_release().results
    stages = ", ".join(f"{name} {result.manifest.seconds:.0f}" for name, result in results.items())
    stats = [path.stat() for result in results.values() for path in result.directory.rglob("*.parquet")]
    total_gb = sum(stat.st_size for stat in stats) / 1e9
    shared_gb = sum(stat.st_size for stat in stats if stat.st_nlink > 1) / 1e9
    seconds = sum(job.seconds for job in jobs)
    peak = max(job.peak_gb for job in jobs)
    print(
        f"{label}: {seconds:.0f} s ({stages}), {peak:.1f} GB; {shared_gb:.2f} of {total_gb:.2f} GB are shared",
        flush=True,
    )
    return seconds


def main(directory, review_count=1_000_000):
    corpus = Path(directory, f"reviews-{review_count}")
    if not corpus.exists():
        write_scaled_corpus(corpus, int(review_count))
    work_directory = Path(directory, "nights")
    shutil.rmtree(work_directory, ignore_errors=True)
    rows = pl.concat(map(pl.read_parquet, sorted(corpus.iterdir())), how="diagonal_relaxed")
    bucket = pl.int_range(pl.len()).shuffle(seed=0) % BUCKET_COUNT
    inputs = work_directory / "reviews"
    out = work_directory / "out"

    rows.filter(bucket > 1).write_parquet(inputs / "export.parquet", mkdir=True, row_group_size=20_000)
    full_seconds = run_nightly_jobs("a first run", inputs, out)
    rows.filter(bucket == 1).write_parquet(inputs / "new.parquet")
    print(f"  {run_nightly_jobs('a new file', inputs, out) / full_seconds:.0%}")
    (inputs / "new.parquet").unlink()
    rows.write_parquet(inputs / "export.parquet", row_group_size=20_000)
    print(f"  {run_nightly_jobs('a rewritten export', inputs, out) / full_seconds:.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
