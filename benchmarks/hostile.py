"""python -m benchmarks.hostile: time each stage on 300 reviews plus an adversarial one of 0.25 MB, then 1 MB."""

import tempfile

import polars as pl

from whyrec import synthetic
from whyrec.config.loading import load_config
from whyrec.pipeline.registry import select_stages
from whyrec.runner.execution import RunRequest, run_pipeline
from whyrec.store.releases import Store

REPEATED_TOKENS = [
    "a",
    ".",
    "great ",
    "pool ",
    "The pool is great. ",
    "great pool and ",
    "A",
    "a.",
    "\n",
    "[",
    "<a ",
    "[strike]",
    "&amp;",
    "~~a",
    "[s]",
    "(",
    "1,",
    "a-",
    "é",
    "www.",
    '"',
    ",",
    "Great Pool ",
]


def main():
    regular_reviews = synthetic.generate_corpus(guests=60)[0]
    for preset in (None, "paper"):
        for token in REPEATED_TOKENS:
            stage_seconds = []
            for size in (250_000, 1_000_000):
                adversarial_review = regular_reviews.head(1).with_columns(
                    user=pl.lit("x"), text=pl.lit(f"Fine {token * (size // len(token))} end")
                )
                with tempfile.TemporaryDirectory() as directory:
                    path = f"{directory}/reviews.csv"
                    pl.concat([adversarial_review, regular_reviews]).write_csv(path)
                    request = RunRequest(
                        Store(directory), select_stages(None, "examples"), [path], config=load_config(preset)
                    )
                    stage_seconds.append([result.manifest.seconds for result in run_pipeline(request)])
            small, large = stage_seconds
            print(f"{preset or 'defaults'} {token!r}: {sum(small):.1f} s, then {sum(large):.1f} s {large}", flush=True)


if __name__ == "__main__":
    main()
