"""Find the user's own praise for a quote's topic, in their review of the item that caused the recommendation."""

import polars as pl

from whyrec.config.sections import Exclude
from whyrec.exclusions.matching import is_excluded
from whyrec.moderation.classifier import classify_harm
from whyrec.moderation.truncation import detect_truncation
from whyrec.schema.types import Schema
from whyrec.stages.recommend.similarity import filter_topic_praise
from whyrec.util.hashing import add_task_column, compute_content_id

MENTION_COLUMNS = ["user_id", "item_id", "review_id", "sentence_id", "aspect", "topic", "polarity", "confidence"]
SENTENCE_COLUMNS = ["sentence_id", "review_id", "text"]
USER_PRAISE_SCHEMA: Schema = {"task": pl.Int32, "key": pl.Int64, "sentence_id": pl.Int64}


def extract_user_praise(
    task_count: int, exclude: Exclude, mentions: pl.DataFrame, sentences: pl.DataFrame
) -> pl.DataFrame:
    """Return the most confident positive sentence for each user, item and topic, unless it is harmful.

    `mentions` and `sentences` must cover the same reviews.
    """
    complete = sentences.remove(detect_truncation(sentences)).drop("review_id")
    praise = filter_topic_praise(mentions).drop_nulls("user_id").join(complete, on="sentence_id")
    praise = praise.remove(is_excluded(exclude))
    keyed = praise.select(
        "user_id", "sentence_id", "confidence", "text", key=compute_content_id(*praise["user_id", "item_id", "topic"])
    )
    best = keyed.sort(-pl.col("confidence"), "sentence_id").unique("key", keep="first")
    distinct = best.select("sentence_id", "text").unique("sentence_id")
    harmful = distinct.filter(classify_harm(distinct["text"]).is_not_null())
    return add_task_column(task_count, best.drop("text").join(harmful, on="sentence_id", how="anti"))


def deduplicate_praise(praise: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of `user_praise` for `praise`, which has `USER_PRAISE_SCHEMA` and is partitioned by user."""
    return praise.group_by("key").agg(pl.min("sentence_id")).sort("key")
