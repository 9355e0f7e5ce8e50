"""The moderation rules' recall on held-out examples, their CPU time, and the quotes of a release that they withhold.

    python -m benchmarks.moderation [DIR]

DIR is a store that version 0.2 wrote, whose `quotes` these rules have not filtered. Each withheld quote is printed, to
be labelled by reading it.
"""

import sys
import time
from pathlib import Path

import polars as pl

from benchmarks.data import DATA_DIRECTORY
from tests.moderation.test_classifier import read_examples
from whyrec.moderation.classifier import classify_harm
from whyrec.moderation.truncation import detect_truncation

QUOTE_COUNT = 2000
TIMED_SENTENCE_COUNT = 100_000
# The quotes of the items with an even hash were read while the rules were developed.
IS_HELD_OUT = pl.col("item_id").hash(5) % 2 == 1


def print_recall():
    for kind, texts in read_examples(Path(__file__).with_name("harmful_examples.txt")).items():
        print(f"{kind}: {classify_harm(pl.Series(texts)).count()} of {len(texts)} withheld")


def print_cpu_time():
    texts = pl.read_parquet(DATA_DIRECTORY / "opinions" / "unlabelled.parquet")["text"].sample(
        TIMED_SENTENCE_COUNT, seed=0
    )
    start = time.process_time()
    harms = classify_harm(texts)
    print(f"{len(texts):,} sentences, {harms.count():,} harmful: {time.process_time() - start:.2f} CPU seconds")


def print_withheld_quotes(release_directory):
    sentences = pl.read_parquet(release_directory / "sentences" / "*.parquet")
    truncated_ids = sentences["sentence_id"].filter(detect_truncation(sentences))
    quotes = pl.read_parquet(release_directory / "quotes" / "*.parquet").filter(IS_HELD_OUT)
    sample = quotes.sort("sentence_id").sample(QUOTE_COUNT, seed=0)
    truncation = pl.when(pl.col("sentence_id").is_in(truncated_ids.implode())).then(pl.lit("cut off"))
    harms = classify_harm(sample["text"], sample["polarity"] == "negative")
    withheld = sample.select(reason=pl.coalesce(truncation, harms), text="text").drop_nulls().sort("reason")
    for reason, text in withheld.rows():
        print(f"{reason}: {text}")
    print(f"{len(withheld)} of {len(sample):,} quotes are withheld")


if __name__ == "__main__":
    print_recall()
    print_cpu_time()
    if len(sys.argv) > 1:
        print_withheld_quotes(Path(sys.argv[1]) / "current")
