"""Roll the items' counts and key points up to each level: the category, and the columns of `ingest.levels`."""

import numpy as np
import polars as pl

from whyrec.schema.types import UNCATEGORISED, Schema
from whyrec.stages.analyse import rates
from whyrec.stages.analyse.rates import VOTE_COUNT_COLUMNS, MonthlyCounts
from whyrec.stages.key_points.concepts import encode_phrases
from whyrec.util.hashing import hash_column

CATEGORY_LEVEL = "category"
LEVEL_KEY = ("level", "value")
KEY_POINT_COLUMNS = ("item_id", "topic", "polarity", "key_point_id", "label", "review_count", "review_ids")
MEMBERSHIP_SCHEMA: Schema = dict.fromkeys(("item_id", *LEVEL_KEY), pl.String)
KEY_POINT_SCHEMA: Schema = {
    **dict.fromkeys((*LEVEL_KEY, "item_id", "topic", "polarity"), pl.String),
    "group": pl.Int64,
    "key_point_id": pl.Int64,
    "review_count": pl.Int64,
    "added_review_count": pl.Int64,
}


def list_memberships(items: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each item and level in which it has a value. Each column of `items` but `item_id` is a level."""
    categorised = items.with_columns(pl.col("category").fill_null(UNCATEGORISED))
    return pl.concat(
        categorised.select("item_id", level=pl.lit(column.name), value=column).drop_nulls("value")
        for column in categorised.drop("item_id")
    )


def sum_by_level(counts: MonthlyCounts, memberships: pl.DataFrame) -> list[pl.DataFrame]:
    """Return the partial sums of `counts` by level and value. A row without a topic has review or item counts."""
    reviews = counts.reviews.join(memberships, on="item")
    votes = counts.votes.join(memberships, on="item")
    return [
        reviews.group_by(LEVEL_KEY).agg(items=pl.n_unique("item")),
        reviews.group_by(*LEVEL_KEY, "starts").agg(pl.sum("reviews")),
        votes.group_by(*LEVEL_KEY, "starts", "topic").agg(pl.sum(*VOTE_COUNT_COLUMNS)),
    ]


def build_level_tables(sums: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Return `level_topics` and `level_trends`. `sums` must be partitioned by `value`."""
    counts = MonthlyCounts(sums.drop_nulls("reviews"), sums.drop_nulls("mentioning"))
    item_counts = sums.group_by(LEVEL_KEY).agg(pl.sum("items"))
    topics = rates.compute_rates(counts, *LEVEL_KEY).join(item_counts, on=LEVEL_KEY)
    return {"level_topics": topics.sort(*LEVEL_KEY, "topic"), "level_trends": rates.compute_trends(counts, *LEVEL_KEY)}


def assign_key_points(key_points: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """Return each of `key_points` once for each level, with the `group` of the key points that say the same thing.

    `key_points` must be partitioned by item. `added_review_count` omits the reviews that another key point of the same
    item and group already has.
    """
    grouped = key_points.with_columns(group=_hash_labels(key_points)).with_row_index()
    members = grouped.select("index", "polarity", "group", "review_ids").explode("review_ids", empty_as_null=False)
    distinct = members.unique(["polarity", "group", "review_ids"], keep="first")
    added = distinct.group_by("index").agg(added_review_count=pl.len())
    counted = grouped.join(added, on="index", how="left").drop("review_ids")
    return counted.join(list_memberships(items), on="item_id")


def _hash_labels(key_points: pl.DataFrame) -> pl.Series:
    """Return a hash of each label's concepts, or of its words if it has no concept."""
    labels = key_points["label"]
    concepts = encode_phrases(labels, key_points["polarity"] == "positive")
    word_hashes = hash_column(labels.str.to_lowercase()).view(np.int64)
    return pl.Series(np.where(np.diff(concepts.offsets) > 0, concepts.compute_hashes(), word_hashes))


def merge_key_points(key_points: pl.DataFrame) -> pl.DataFrame:
    """Return `level_key_points` from the output of `assign_key_points`, which must be partitioned by `value`."""
    largest_first = key_points.sort(-pl.col("review_count"), "item_id", "key_point_id")
    groups = largest_first.group_by(*LEVEL_KEY, "polarity", "group").agg(
        pl.first("topic", "item_id", "key_point_id"),
        items=pl.n_unique("item_id"),
        review_count=pl.sum("added_review_count"),
        item_ids="item_id",
        key_point_ids="key_point_id",
    )
    return groups.sort(*LEVEL_KEY, "polarity", -pl.col("review_count").cast(pl.Int64), "key_point_id")
