"""Each user's reviews and events, with items as integer indices. This is the input of both rankers."""

from collections.abc import Sequence

import polars as pl

from whyrec.schema.event_kinds import classify_kinds
from whyrec.schema.types import IS_LIKED, TIME, Schema
from whyrec.store.output import Output
from whyrec.util.hashing import add_task_column, compute_content_id

HISTORY_SCHEMA: Schema = {
    "task": pl.Int32,
    "user_id": pl.String,
    "item": pl.Int32,
    "liked": pl.Boolean,
    "is_neutral": pl.Boolean,  # an event of an unknown kind: no like, and any other row of its pair overrides it
    "reviewed_at": TIME,
    "held_out": pl.Boolean,  # excluded while the ranker's settings are tuned
}
_MAX_ITEMS_PER_USER = 200  # the latest are kept; the cost is quadratic in this value
_HOLDOUT_MODULUS = 10  # events have no split, so one pair in this many is held out


def index_items(items: pl.DataFrame) -> Output:
    """Add `is_disliked`, and `item`: each item's index in order of `item_id`. `items` must be the complete table."""
    numbered_items = items.sort("item_id").with_columns(
        item=pl.int_range(pl.len(), dtype=pl.Int32), is_disliked=pl.col("unfavourable") > pl.col("favourable")
    )
    return Output({"numbered_items": numbered_items})


def build_review_history(
    task_count: int, splits: Sequence[str], reviews: pl.DataFrame, items: pl.DataFrame
) -> pl.DataFrame:
    """Return rows of `HISTORY_SCHEMA` for the `reviews` in `splits` that have a user."""
    selected = (
        reviews.filter(pl.col("split").is_in(splits)).drop_nulls("user_id").join(items, on="item_id", how="inner")
    )
    return add_task_column(
        task_count, selected.with_columns(liked=IS_LIKED, is_neutral=False, held_out=pl.col("split") == "validation")
    )


def build_event_history(task_count: int, events: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """Return rows of `HISTORY_SCHEMA` for `events`."""
    is_positive = pl.lit(classify_kinds(events["kind"]))
    is_negative = (pl.col("weight") <= 0) | ~is_positive
    is_neutral = is_positive.is_null() & IS_LIKED.is_null()
    labelled = events.with_columns(
        liked=pl.when(is_negative | is_neutral).then(False).otherwise(IS_LIKED),
        is_neutral=is_neutral,
        reviewed_at="happened_at",
        held_out=compute_content_id(events["user_id"], events["item_id"]) % _HOLDOUT_MODULUS == 0,
    )
    return add_task_column(task_count, labelled.join(items, on="item_id", how="inner"))


def deduplicate_history(history: pl.DataFrame) -> pl.DataFrame:
    """Return one row per user and item, sorted by user. `history` must be partitioned by user.

    Only a user's latest likes remain `liked`, and only their latest items are `linked`.
    """
    liked = pl.col("liked")
    # The latest rating of a pair takes priority. A pair without a rating is a like, since the user chose the item.
    priority = ["is_neutral", liked.is_null(), "reviewed_at", "liked", "held_out"]
    by_priority = history.sort(priority, descending=[False, False, True, False, False], nulls_last=True)
    pairs = by_priority.unique(["user_id", "item"], keep="first").with_columns(liked.fill_null(True))
    latest_first = pairs.sort("user_id", "reviewed_at", "item", descending=[False, True, False], nulls_last=True)
    is_recent_like = liked & (liked.cum_sum().over("user_id") <= _MAX_ITEMS_PER_USER)
    linked = pl.int_range(pl.len()).over("user_id") < _MAX_ITEMS_PER_USER
    return latest_first.select("user_id", "item", "held_out", is_recent_like, linked=linked)
