"""python -m benchmarks.generation sample | hotels | core [DIR]: the diversity and accuracy of PETER's sentences.

`sample` is the hotels that hold the first 20,000 reviews. It also prints sentences beside their items' highlights.
"""

import sys
import tempfile
from pathlib import Path

import polars as pl

import whyrec
from benchmarks.data import HOTELS
from benchmarks.ranking import build_games_core
from whyrec.config.sections import Gate
from whyrec.model.saved import Model
from whyrec.publish.gate import compare_scores
from whyrec.schema.counters import CounterLabel
from whyrec.stages.evaluate.model_metrics import score_on
from whyrec.store.releases import Store


def write_hotel_sample(directory):
    path = directory / "sample.parquet"
    if not path.exists():
        pl.read_parquet(HOTELS).sort("item").head(20_000).write_parquet(path, mkdir=True)
    return path


def describe_top_sentences(sentences):
    text, count = sentences.drop_nulls().value_counts(sort=True).row(0)
    return f"{count / sentences.count():.1%} are {text!r}"


def main(name, directory):
    corpus = {"sample": write_hotel_sample, "core": build_games_core, "hotels": lambda _: HOTELS}[name](directory)
    out = directory / name
    release = whyrec.run(corpus, out)
    predictions = release.table("predictions").filter(system="peter").collect()
    rows = release.table("recommendations").drop_nulls("generated").collect()
    withheld = (
        Store(out)
        .require_published_release()
        .results["recommend"]
        .manifest.counts.get(CounterLabel.GENERATED_WITHHELD, 0)
    )
    for table, generated_rows in {"predictions": predictions, "recommendations": rows}.items():
        print(f"{name}, {table}:", describe_top_sentences(generated_rows["generated"]))
    print(f"{len(rows) / (len(rows) + withheld):.1%} of {len(rows) + withheld:,} pairs get one")
    held_out = release.table("examples").filter(split="test").bottom_k(Gate().max_rows, by="example_id").collect()
    verdict = compare_scores(score_on(Model.load(out / "current" / "model"), held_out, 15), None, Gate())
    print("the gate:", "promoted" if verdict.promoted else verdict.summary, verdict.candidate)
    for row in rows.sort("user_id", "item_id").sample(70, seed=0).iter_rows(named=True):
        highlights = (
            f"{entry['topic']} +{entry['positive']} -{entry['negative']}"
            for entry in release.highlights(row["item_id"])
        )
        print(row["generated"], "|", ", ".join(highlights))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(*sys.argv[2:] or [scratch]))
