"""python -m benchmarks.recommending [DIR]: run every stage on games, then time each interface for explanations."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import polars as pl

import whyrec
from benchmarks.data import GAMES
from benchmarks.highlights import join_wrapped_lines
from benchmarks.measure import run_command, submit_job, time_call
from whyrec.nlp.markup import strip_markup
from whyrec.store.releases import Store

PAIR_COUNT = 1_000_000


def benchmark_pipeline(output_directory):
    seconds, peak_gigabytes, _ = run_command("whyrec", "run", GAMES, "--out", output_directory)
    release = Store(output_directory).require_published_release()
    stages = ", ".join(f"{stage} {result.manifest.seconds:.0f}" for stage, result in release.results.items())
    print(f"every stage: {seconds:.0f} s, peak {peak_gigabytes:.1f} GB ({stages})")
    print(release.get_table("recommendations").size.rows, release.results["recommend"].manifest.counts)
    print(release.get_table("metrics").read().filter(pl.col("metric").str.contains("@|FMR|^BLEU-1|USR")).rows())
    print(f"report: {Path(output_directory, 'current', 'report.html').stat().st_size / 1e6:.1f} MB")


def measure_verbatim_share(tables):
    """Print the share of explanations that occur verbatim in a review of their item."""
    explained = tables["recommendations"].scan().drop_nulls("explanation")
    quoted = explained.group_by("item_id", "explanation", sentence_id=pl.col("sentence_ids").list.first()).len()
    traced = quoted.join(tables["sentences"].scan().select("sentence_id", "review_id"), on="sentence_id", how="left")
    rows = traced.join(tables["reviews"].scan(), on=["review_id", "item_id"], how="left").collect()
    cleaned_texts = strip_markup(rows["text"])
    forms = {
        "with wrapped lines joined": join_wrapped_lines(cleaned_texts),
        "as shown on the page": cleaned_texts,
        "with its markup": rows["text"],
    }
    for name, texts in forms.items():
        is_verbatim = texts.str.contains(rows["explanation"], literal=True).fill_null(False)
        verbatim_share = rows["len"].filter(is_verbatim).sum() / rows["len"].sum()
        print(f"word for word in a review of that item, {name}: {verbatim_share:.2%}")


def benchmark_interfaces(output_directory, tables, scratch):
    users = tables["user_ids"].read()["user_id"]
    items = tables["item_ids"].read()["item_id"]
    pairs = pl.DataFrame(  # all known to the model, which is the slowest case
        [
            users.sample(PAIR_COUNT // 10, seed=0).repeat_by(10).explode(),
            items.sample(PAIR_COUNT, with_replacement=True, seed=0),
        ]
    )
    path = f"{scratch}/pairs.parquet"
    pairs.write_parquet(path)
    for name, seconds in {
        "whyrec explain": run_command("whyrec", "explain", output_directory, path, f"{scratch}/here.parquet")[0],
        "explain_pairs.py": submit_job("explain_pairs.py", output_directory, path, f"{scratch}/spark.parquet")[0],
    }.items():
        print(
            f"{name}: {PAIR_COUNT:,} pairs in {seconds:.1f} s from start to exit, {PAIR_COUNT / seconds:,.0f} a second"
        )
    script = (
        f"import time; start = time.perf_counter(); import whyrec; opened = whyrec.open({str(output_directory)!r})\n"
    )
    script += "print(f'open: {time.perf_counter() - start:.2f} s'); opened.explain('u', 'i')\n"
    subprocess.run(
        [sys.executable, "-c", script + "print(f'with a first call: {time.perf_counter() - start:.2f} s')"], check=True
    )
    opened = whyrec.open(output_directory)
    sampled_pairs = pairs.sample(500, seed=0).rows()
    print(f"explain_pairs(): {PAIR_COUNT / time_call(opened.explain_pairs, pairs)[0]:,.0f} a second")
    for name, times in {
        "explain": [time_call(opened.explain, *pair)[0] for pair in sampled_pairs],
        "recommend": [time_call(opened.recommend, user)[0] for user, _ in sampled_pairs[:50]],
    }.items():
        print(f"one {name} call: median {statistics.median(times) * 1000:.1f} ms")


def benchmark_item_queries(output_directory, tables):
    database = duckdb.connect().execute(Path(output_directory, "views.sql").read_text())
    items = tables["items"].read()["item_id"].sample(9, seed=0)
    for name, table in tables.items():
        if name != "model" and "item_id" in table.scan().collect_schema():
            query = f"SELECT * FROM {name} WHERE item_id = ?"
            times = [
                time_call(lambda *arguments: database.execute(*arguments).fetchall(), query, [item])[0]
                for item in items
            ]
            print(f"one item's {name} in DuckDB: median {statistics.median(times) * 1000:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        output_directory = sys.argv[1] if sys.argv[1:] else f"{scratch}/out"
        benchmark_pipeline(output_directory)
        tables = Store(output_directory).require_published_release().tables
        measure_verbatim_share(tables)
        benchmark_item_queries(output_directory, tables)
        benchmark_interfaces(output_directory, tables, scratch)
