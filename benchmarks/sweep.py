"""python -m benchmarks.sweep [NAME...]: time the pipeline on inputs unlike those it was tuned on."""

import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.data import GAMES, HOTELS, INSTRUMENTS
from benchmarks.measure import run_command, submit_job
from benchmarks.reading import write_text_files
from whyrec.store.releases import Store

REVIEW_COUNT = 100_000


def generate_edge_case_inputs(directory):
    """Yield each input's name, path and extra arguments. All but the last two contain the same text."""
    rows = pl.read_parquet(HOTELS).head(REVIEW_COUNT)
    row_index = pl.int_range(pl.len())

    def write_input(name, frame):
        frame.write_parquet(directory / f"{name}.parquet")
        return directory / f"{name}.parquet"

    plain = write_input("plain", rows)
    yield "Parquet", plain
    yield "a threshold of 0.5", plain, "--set", "group.threshold=0.5"
    yield from write_text_files(directory, rows)
    joined = rows.group_by(hundred=row_index // 100).agg(pl.exclude("text").first(), pl.col("text").str.join("\n"))
    yield "reviews of 100 kB", write_input("long", joined)
    skewed_item = pl.when(row_index % 2 == 0).then(pl.lit("popular")).otherwise("item")
    yield (
        "one item with half of the reviews",
        write_input("skewed", rows.with_columns(item=skewed_item, user=row_index)),
    )
    short = pl.concat([pl.read_parquet(GAMES).select("text", "rating")] * 3).head(1_000_000)
    short = short.with_columns(pl.col("text").str.head(200), item=row_index // 2, user=row_index.shuffle(0) // 4)
    yield "500,000 items with two short reviews", write_input("sparse", short)
    yield "instruments", INSTRUMENTS


def benchmark_inputs(directory):
    for name, *arguments in generate_edge_case_inputs(directory):
        if not name.startswith(tuple(sys.argv[1:]) or ""):
            continue
        for preset in ([], ["--config", "paper"]):
            with tempfile.TemporaryDirectory() as out:
                runs = [run_command("whyrec", "run", *arguments, "--out", out, "--to", "examples", *preset)]
                if not preset:
                    runs.append(submit_job("recommend.py", "--out", out))
                results = Store(out).require_published_release().results
            stages = ", ".join(f"{stage} {result.manifest.seconds:.1f}" for stage, result in results.items())
            seconds = sum(run.seconds for run in runs)
            peak = max(run.peak_gb for run in runs)
            print(f"{name}, {'paper' if preset else 'defaults'}: {seconds:.0f} s, {peak:.1f} GB ({stages})", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work_directory:
        benchmark_inputs(Path(work_directory))
