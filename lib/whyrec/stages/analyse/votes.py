"""Pack each review's topic votes into one row for the shuffle, and unpack them to one row per vote."""

from typing import NamedTuple

import polars as pl

from whyrec.nlp.opinion_labels import HAS_UNRANKED_TOPIC, OVERALL
from whyrec.schema.types import IS_LIKED, IS_READ, TIME, Schema

REVIEW_COLUMNS = ["review_id", "item_id", "rating", "liking", "reviewed_at", "is_english", "is_pasted"]
MENTION_COLUMNS = ["review_id", "topic", "polarity", "text_polarity"]
PACKED_SCHEMA: Schema = {
    "review_id": pl.Int64,
    "item_id": pl.String,
    "rating": pl.Float64,
    "reviewed_at": TIME,
    "is_pasted": pl.Boolean,
    "is_liked": pl.Boolean,
    "votes": pl.String,
}
KEY_POINT_SCHEMA: Schema = {
    "item_id": pl.String,
    "topic": pl.String,
    "key_point_id": pl.Int64,
    "review_ids": pl.List(pl.Int64),
    "sentence_ids": pl.List(pl.Int64),
}
IS_LOW_RATING = pl.col("topic") == OVERALL  # of the rows of `list_complaints`, and of their tests
_SEPARATOR = "\x1f"
_VOTE_BITS = {"praising": 1, "complaining": 2, "complaining_in_text": 4}


class ItemVotes(NamedTuple):
    """All the reviews and votes of a set of items."""

    reviews: pl.DataFrame  # with `item` and `category`
    votes: pl.DataFrame  # the same columns, plus `topic` and a flag for each of `_VOTE_BITS`


def pack_votes(reviews: pl.DataFrame, mentions: pl.DataFrame) -> pl.DataFrame:
    """Return one row per review, with its votes in one string, which the JVM copies without decoding.

    A vote is a digit (the sum of its `_VOTE_BITS`) followed by the topic. `reviews` and
    `mentions` must cover the same reviews.
    """
    topics = mentions.remove(HAS_UNRANKED_TOPIC)
    flags = {
        "praising": pl.col("polarity") == "positive",
        "complaining": pl.col("polarity") == "negative",
        "complaining_in_text": pl.col("text_polarity") == "negative",
    }
    polarity_bits = pl.sum_horizontal(flags[name].cast(pl.Int8) * bit for name, bit in _VOTE_BITS.items())
    votes = (
        topics.with_columns(polarity_bits=polarity_bits)
        .group_by("review_id", "topic")
        .agg(pl.col("polarity_bits").bitwise_or())
    )
    packed_votes = votes.group_by("review_id").agg(votes=pl.concat_str("polarity_bits", "topic").str.join(_SEPARATOR))
    read_reviews = reviews.filter(IS_READ).with_columns(pl.col("is_pasted").fill_null(False), is_liked=IS_LIKED)
    return read_reviews.join(packed_votes, on="review_id", how="left")


def unpack_votes(packed: pl.DataFrame, items: pl.DataFrame) -> ItemVotes:
    """Decode the output of `pack_votes`, sorted by item and time. `items` has each `item` index and `category`."""
    reviews = packed.join(items, on="item_id").sort("item", "reviewed_at", "review_id")
    vote = pl.col("votes")
    votes = reviews.drop_nulls("votes").with_columns(vote.str.split(_SEPARATOR)).explode("votes", empty_as_null=False)
    polarity_bits = vote.str.head(1).cast(pl.Int8)
    votes = votes.with_columns(
        topic=vote.str.slice(1).cast(pl.Categorical),
        **{name: polarity_bits & bit > 0 for name, bit in _VOTE_BITS.items()},
    )
    return ItemVotes(reviews.drop("votes"), votes.drop("votes"))


def select_complaint_key_points(key_points: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of `key_points` that can raise an alert. A generic one only repeats its topic."""
    return key_points.filter(polarity="negative", is_generic=False)


def list_complaints(items: ItemVotes, key_points: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each review's complaint about a key point, and about a topic, with a null `key_point_id`.

    A low rating is a complaint about `OVERALL`. It reveals a fault whose descriptions are spread over several topics.
    """
    columns = ("item", "review_id", "reviewed_at", "is_pasted", "is_liked")
    members = key_points.select(
        "topic",
        "key_point_id",
        review_id="review_ids",
        sentence_id="sentence_ids",
        member_rank=pl.int_ranges(pl.col("review_ids").list.len()),
    ).explode("review_id", "sentence_id", "member_rank", empty_as_null=False)
    by_key_point = members.join(items.reviews.select(columns), on="review_id")
    by_topic = items.votes.filter("complaining").select(*columns, pl.col("topic").cast(pl.String))
    by_rating = items.reviews.filter(is_liked=False).select(*columns, topic=pl.lit(OVERALL))
    return pl.concat([by_key_point, by_topic, by_rating], how="diagonal")
