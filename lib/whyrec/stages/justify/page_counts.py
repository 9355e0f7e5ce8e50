"""Count each item's reviews, sides and key points, and derive the stable counts from which its page is selected.

A page is a function of the stable counts. Each stays at its value in the previous release until the real count has
clearly changed, so a few new reviews change a page's numbers and not its text.
"""

import polars as pl

from whyrec.stages.justify.partition_tables import SIDE_KEY

COUNT_COLUMNS = ["review_count", "unfavourable_count"]
_ITEM_CHANGE_RATIO = 1.2  # all of an item's counts are updated when its review count changes by this factor
_MIN_RELATIVE_CHANGE = 0.3  # one count is updated when it changes by this fraction, and by `_MIN_ABSOLUTE_CHANGE`
_MIN_ABSOLUTE_CHANGE = 3
_KEY_POINT_CHANGE_PER_REVIEW = 3  # a new review can also regroup the opinions of other reviews
_IS_KEY_POINT = pl.col("key_point_id").is_not_null()
IS_ITEM_TOTAL = pl.col("topic").is_null()
IS_SIDE = ~IS_ITEM_TOTAL & ~_IS_KEY_POINT


def build_page_counts(
    items: pl.DataFrame, sides: pl.DataFrame, key_points: pl.DataFrame, previous: pl.DataFrame
) -> pl.DataFrame:
    """Return the rows of `page_counts`, given those of the `previous` release. Partition the input by `item_id`.

    The further column `is_updated` is true where the stable counts were set in this run.
    """
    levels = [
        items.select("item_id", review_count="reviews", unfavourable_count=pl.col("unfavourable").fill_null(0)),
        sides.select(*SIDE_KEY, *COUNT_COLUMNS),
        key_points.select(*SIDE_KEY, "key_point_id", *COUNT_COLUMNS),
    ]
    counts = pl.concat(levels, how="diagonal_relaxed")
    counts = counts.join(previous, on=[*SIDE_KEY, "key_point_id"], how="left", nulls_equal=True, suffix="_previous")
    counts = counts.with_columns(pl.selectors.ends_with("_count", "_previous").fill_null(0))
    counts = counts.with_columns(is_updated=_is_outdated())
    return counts.with_columns(
        pl.when("is_updated").then(name).otherwise(f"stable_{name}").alias(f"stable_{name}") for name in COUNT_COLUMNS
    ).sort(*SIDE_KEY, "key_point_id")


def _is_outdated() -> pl.Expr:
    """Return whether a row's stable counts must be set to its real counts."""
    count = pl.col("review_count")
    stable_count = pl.col("stable_review_count")
    change_since_release = (count - pl.col("review_count_previous")).abs()

    is_item_resized = pl.max_horizontal(count, stable_count) >= _ITEM_CHANGE_RATIO * pl.min_horizontal(
        count, stable_count
    )
    has_drifted = (count - stable_count).abs() >= (_MIN_RELATIVE_CHANGE * stable_count).clip(_MIN_ABSOLUTE_CHANGE)
    # A change that new reviews cannot explain comes from a correction, a taxonomy or an edit.
    change_per_review = pl.when(_IS_KEY_POINT).then(_KEY_POINT_CHANGE_PER_REVIEW).otherwise(1)
    is_reclassified = change_since_release > change_per_review * _get_item_value(change_since_release)
    return _get_item_value(is_item_resized) | has_drifted | is_reclassified


def _get_item_value(value: pl.Expr) -> pl.Expr:
    return value.filter(IS_ITEM_TOTAL).first().over("item_id")
