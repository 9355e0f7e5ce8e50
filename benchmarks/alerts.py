"""Measure the alerts. STORE is the output directory of a run to `analyse`; the kernels run on its tables.

python -m benchmarks.alerts burst FILE STORE    inject reviews in a copy of the Parquet FILE, and run it into STORE
python -m benchmarks.alerts rise STORE
python -m benchmarks.alerts shuffled STORE
python -m benchmarks.alerts newcomer STORE
python -m benchmarks.alerts replay STORE [DAYS] list the alerts as of each quarter, starting DAYS before the last review
"""

import sys
import tempfile
import tomllib
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import cycle
from pathlib import Path

import numpy as np
import polars as pl

import whyrec
from whyrec.config.sections import Analyse
from whyrec.stages.analyse import alerts, kernels, levels, votes
from whyrec.stages.analyse.periods import Calendar
from whyrec.store.releases import Store

TRIAL_COUNT = 20
SHUFFLE_COUNT = 40
QUARTER_COUNT = 12
BASELINE_RATE = 0.03
RECENT_REVIEW_COUNT = 100
RECENT_COMPLAINT_COUNT = 15
MIN_HOTEL_REVIEWS = 300
THIN_REVIEW_COUNTS = (10, 20)
INJECTED_RATINGS = (1, 1, 2, 1, 3, 1, 2, 1, 2, 1)
NEWCOMER_DAYS = 60


@dataclass(frozen=True)
class Corpus:
    reviews: pl.DataFrame
    mentions: pl.DataFrame
    items: pl.DataFrame
    key_points: pl.DataFrame | None = None


def read_corpus(directory):
    tables = Store(Path(directory)).require_published_release().tables
    return Corpus(
        tables["reviews"].select(*votes.REVIEW_COLUMNS).read(),
        tables["mentions"].select(*dict.fromkeys([*votes.MENTION_COLUMNS, *alerts.MENTION_COLUMNS])).read(),
        tables["items"].select("item_id", "category").read(),
        tables["key_points"].read() if "key_points" in tables else None,
    )


def run_kernels(corpus):
    """Return the stage's tables, working tables included, as it would compute them in one partition."""
    calendar = Calendar(Analyse(), corpus.reviews["reviewed_at"].max())
    key_points = None if corpus.key_points is None else votes.select_complaint_key_points(corpus.key_points)
    packed = votes.pack_votes(corpus.reviews, corpus.mentions)
    by_item = kernels.aggregate_items(calendar, packed, levels.list_memberships(corpus.items), key_points)
    by_level = kernels.aggregate_levels(calendar, by_item.rows)
    compared = kernels.compare_items(
        by_item.tables["item_totals"], by_item.tables["item_tests"], by_level.tables["category_totals"]
    )
    parts = defaultdict(list)
    for output in (by_item, by_level, compared):
        for name, rows in output.tables.items():
            parts[name].append(rows)
    tables = {name: pl.concat(frames, how="diagonal_relaxed") for name, frames in parts.items()}
    inputs = {name: tables[name].lazy() for name in alerts.WORKING_TABLES} | {"mentions": corpus.mentions.lazy()}
    return tables | {"rising_complaints": alerts.select_alerts(inputs, calendar)}


def shuffle_dates(corpus, seed):
    return replace(corpus, reviews=corpus.reviews.with_columns(pl.col("reviewed_at").shuffle(seed)))


def find_alerts(corpus):
    return run_kernels(corpus)["rising_complaints"]


def inject_reviews(reviews):
    """Return ten reviews about one fault for each of `TRIAL_COUNT` thin items, dated in the last two weeks."""
    faults = tomllib.loads(Path(__file__).with_name("injected_complaints.toml").read_text())
    sizes = reviews.drop_nulls("time")["item"].value_counts().sort("item")
    item_ids = sizes.filter(pl.col("count").is_between(*THIN_REVIEW_COUNTS))["item"].shuffle(0).head(TRIAL_COUNT)
    latest_time = reviews["time"].max()
    return pl.DataFrame(
        {"item": item_id, "fault": fault, "text": text, "rating": rating, "time": latest_time - timedelta(1.5 * index)}
        for item_id, (fault, texts) in zip(item_ids, cycle(faults.items()))
        for index, (text, rating) in enumerate(zip(texts, INJECTED_RATINGS, strict=True))
    )


def measure_bursts(path, directory):
    """Count the injected faults that raise an alert. In each trial, the other items' injected reviews are removed."""
    reviews = pl.read_parquet(path)
    injected = inject_reviews(reviews)
    with tempfile.TemporaryDirectory() as scratch:
        input_path = Path(scratch) / "injected.parquet"
        pl.concat([reviews, injected.drop("fault")], how="diagonal_relaxed").write_parquet(input_path)
        release = whyrec.run(input_path, directory, last="analyse")
    stored = release.table("reviews").select("review_id", "text", item="item_id").collect()
    injected = injected.join(stored, on=["item", "text"])
    corpus = read_corpus(directory)
    labels = dict(corpus.key_points.select("key_point_id", "label").rows())
    found_count = 0
    trials = injected.select("fault", "item").unique().sort("fault", "item").rows()
    for fault, item_id in trials:
        is_other = pl.col("review_id").is_in(injected.remove(item=item_id)["review_id"].implode())
        found = find_alerts(replace(corpus, reviews=corpus.reviews.remove(is_other))).filter(item_id=item_id)
        found_count += len(found) > 0
        print(
            fault,
            [(row["topic"], labels.get(row["key_point_id"]), row["recent_complaining"]) for row in found.to_dicts()],
        )
    together = (
        release.table("rising_complaints").collect().join(injected, left_on="item_id", right_on="item", how="semi")
    )
    print(f"found in {found_count} of {len(trials)} alone, and in {together['item_id'].n_unique()} together")


def inject_rises(corpus, item_ids, topic, rng):
    """Return `corpus` with the items' complaints about `topic` moved to random reviews, at a rate that rises."""
    review_ids = []
    for item_id in item_ids:
        ordered = corpus.reviews.filter(item_id=item_id, is_english=True).drop_nulls("reviewed_at")
        baseline_ids, recent_ids = np.split(
            ordered.sort("reviewed_at", "review_id")["review_id"], [-RECENT_REVIEW_COUNT]
        )
        review_ids += rng.choice(baseline_ids, round(BASELINE_RATE * len(baseline_ids)), replace=False).tolist()
        review_ids += rng.choice(recent_ids, RECENT_COMPLAINT_COUNT, replace=False).tolist()
    complaints = corpus.mentions.filter(topic=topic, polarity="negative")
    moved = complaints.sample(len(review_ids), with_replacement=True, seed=0)
    moved = moved.with_columns(review_id=pl.Series(review_ids))
    item_review_ids = corpus.reviews.filter(pl.col("item_id").is_in(item_ids))["review_id"]
    kept = corpus.mentions.remove(pl.col("review_id").is_in(item_review_ids.implode()), topic=topic)
    return replace(corpus, mentions=pl.concat([kept, moved]))


def measure_rises(directory):
    """Count the injected rises that raise an alert, on the topic whose overall rate is nearest to `BASELINE_RATE`."""
    corpus = read_corpus(directory)
    rng = np.random.default_rng(0)
    topics = run_kernels(corpus)["level_topics"]
    topic = topics.sort((pl.col("complaint_rate") - BASELINE_RATE).abs(), "topic")["topic"][0]
    sizes = corpus.reviews.filter("is_english").drop_nulls("reviewed_at")["item_id"].value_counts().sort("item_id")
    sampled = sizes.filter(pl.col("count") >= MIN_HOTEL_REVIEWS).sample(fraction=1, shuffle=True, seed=0)
    item_ids = sampled["item_id"].head(TRIAL_COUNT).to_list()

    def count_found(injected_ids):
        found = find_alerts(inject_rises(corpus, injected_ids, topic, rng)).filter(topic=topic)
        return found["item_id"].is_in(injected_ids).sum()

    alone_count = sum(count_found([item_id]) for item_id in item_ids)
    print(f"{topic}, in items with {sorted(sampled['count'].head(TRIAL_COUNT))} reviews")
    print(f"found in {alone_count} of {len(item_ids)} alone, and in {count_found(item_ids)} together")


def measure_shuffled_dates(directory):
    corpus = read_corpus(directory)
    alert_counts = [len(find_alerts(shuffle_dates(corpus, seed))) for seed in range(SHUFFLE_COUNT)]
    print(f"an alert in {np.count_nonzero(alert_counts)} of {SHUFFLE_COUNT} trials")


def measure_newcomers(directory):
    """Shuffle the dates, and move all reviews of one of the most criticised items into the last `NEWCOMER_DAYS`."""
    corpus = read_corpus(directory)
    complaints = run_kernels(corpus)["topic_comparisons"].group_by("item_id").agg(pl.sum("complaining"))
    item_ids = complaints.sort("complaining", "item_id", descending=[True, False])["item_id"].head(TRIAL_COUNT)
    alert_counts = []
    for seed, item_id in enumerate(item_ids):
        reviews = shuffle_dates(corpus, seed).reviews
        ages = pl.Series(np.random.default_rng(seed).integers(NEWCOMER_DAYS, size=len(reviews)))
        new_times = pl.max("reviewed_at") - pl.duration(days=pl.lit(ages))
        times = pl.when(item_id=item_id).then(new_times).otherwise("reviewed_at")
        alert_counts.append(len(find_alerts(replace(corpus, reviews=reviews.with_columns(reviewed_at=times)))))
    print(f"an alert in {np.count_nonzero(alert_counts)} of {len(item_ids)} trials")


def replay_alerts(directory, offset_days="0"):
    """Print each alert once, with its examples. The key points are those of the complete input."""
    corpus = read_corpus(directory)
    release = whyrec.open(directory)
    titles = dict(
        release.table("items").select("item_id", pl.coalesce("title", "item_id").alias("name")).collect().rows()
    )
    labels = dict(corpus.key_points.select("key_point_id", "label").rows())
    sentences = release.table("sentences").select("sentence_id", "text").collect()
    printed_ids = set()
    for quarter in range(QUARTER_COUNT):
        cutoff = corpus.reviews["reviewed_at"].max() - timedelta(days=int(offset_days) + 91 * quarter)
        found = find_alerts(replace(corpus, reviews=corpus.reviews.filter(pl.col("reviewed_at") <= cutoff)))
        for alert in found.remove(pl.col("alert_id").is_in(printed_ids)).to_dicts():
            printed_ids.add(alert["alert_id"])
            counts = "{recent_complaining}/{recent_reviews} since {since:%F}, {earlier_complaining}/{earlier_reviews}"
            names = [titles[item_id][:40] for item_id in alert["item_ids"][:3]]
            print(f"{cutoff:%F}", names, alert["topic"], labels.get(alert["key_point_id"]), counts.format(**alert))
            examples = sentences.filter(pl.col("sentence_id").is_in(alert["sentence_ids"]))
            print("   ", " / ".join(examples["text"].str.head(90)))


if __name__ == "__main__":
    tasks = {
        "burst": measure_bursts,
        "rise": measure_rises,
        "shuffled": measure_shuffled_dates,
        "newcomer": measure_newcomers,
        "replay": replay_alerts,
    }
    tasks[sys.argv[1]](*sys.argv[2:])
