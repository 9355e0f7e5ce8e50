"""Test a category's complaints within its items, so that a change in the mix of items is no rise.

With no change over time, an item's complaints are spread over the two periods in proportion to its reviews. The test
compares the recent complaints with the sum of those expectations, as the Cochran-Mantel-Haenszel test does.
"""

from typing import NamedTuple

import polars as pl

from whyrec.schema.analysis_tables import UntestedReason
from whyrec.stages.analyse.periods import Calendar
from whyrec.stages.analyse.votes import IS_LOW_RATING

REVIEW_COUNT_COLUMNS = ("compared_items", "recent_reviews", "earlier_reviews")
COMPLAINT_COUNT_COLUMNS = ("recent_complaining", "earlier_complaining", "expected_complaining")
_MAX_RECENT_SHARE = 0.9  # an item with a larger share of recent reviews is new, and would only dilute the test
_MIN_ITEMS = 2
_MIN_RECENT_REVIEWS = 15


class ItemContributions(NamedTuple):
    """The counts of the items that have reviews in both of their category's periods."""

    reviews: pl.DataFrame  # by item, with `REVIEW_COUNT_COLUMNS`
    complaints: pl.DataFrame  # by item and topic, with the item's review counts and `COMPLAINT_COUNT_COLUMNS`


def count_item_contributions(reviews: pl.DataFrame, complaints: pl.DataFrame, calendar: Calendar) -> ItemContributions:
    """Count the dated `reviews` and `complaints`. A pasted text is left out, because it would look like a rise."""
    is_recent = pl.col("reviewed_at") >= calendar.recent_start
    recent_share = pl.col("recent_reviews") / (pl.col("recent_reviews") + pl.col("earlier_reviews"))
    review_counts = (
        reviews.remove("is_pasted")
        .group_by("item")
        .agg(recent_reviews=is_recent.sum(), earlier_reviews=(~is_recent).sum())
        .filter(recent_share.is_between(0, _MAX_RECENT_SHARE, closed="right"))
        .with_columns(compared_items=1)
    )
    complaint_counts = (
        complaints.filter(~pl.col("is_pasted"), pl.col("key_point_id").is_null(), ~IS_LOW_RATING)
        .group_by("item", "topic")
        .agg(recent_complaining=is_recent.sum(), earlier_complaining=(~is_recent).sum())
        .join(review_counts, on="item")
        .with_columns(
            expected_complaining=(pl.col("recent_complaining") + pl.col("earlier_complaining")) * recent_share
        )
    )
    return ItemContributions(review_counts, complaint_counts)


def build_category_tests(sums: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """Return a test for each row of `sums`, the contributions summed by category and topic.

    `baseline_reviews` is the number of earlier reviews with which one table of counts has the same expectation.
    """
    expected = pl.col("expected_complaining").round(6)  # the last digits depend on the order of summation
    total = pl.col("recent_complaining") + pl.col("earlier_complaining")
    baseline_reviews = (pl.col("recent_reviews") * (total - expected) / expected).round()
    return sums.filter(_can_test_category(), expected > 0).with_columns(
        baseline_reviews=pl.max_horizontal(baseline_reviews, "earlier_complaining", 1),
        item_id=pl.lit(None, pl.String),
        key_point_id=pl.lit(None, pl.Int64),
        since=pl.lit(calendar.recent_start).dt.convert_time_zone("UTC"),
        is_burst=False,
        weight=1.0,
    )


def describe_category_coverage(sums: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of `alert_coverage` for `sums`, which has each category's review counts."""
    reason = (
        pl.when(_can_test_category())
        .then(None)
        .when((pl.col("dated_reviews") == 0) & (pl.col("all_reviews") > 0))
        .then(pl.lit(UntestedReason.NO_DATES.value))
        .when(pl.col("compared_items") < _MIN_ITEMS)
        .then(pl.lit(UntestedReason.TOO_FEW_ITEMS.value))
        .otherwise(pl.lit(UntestedReason.TOO_FEW_REVIEWS.value))
    )
    return sums.select("category", "dated_reviews", item_id=None, untested_reason=reason).sort("category")


def _can_test_category() -> pl.Expr:
    return (pl.col("compared_items") >= _MIN_ITEMS) & (pl.col("recent_reviews") >= _MIN_RECENT_REVIEWS)
