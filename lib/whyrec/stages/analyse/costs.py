"""Estimate a complaint's cost by regressing the rating on a complaint indicator, with a fixed effect for each item."""

import polars as pl

from whyrec.stages.analyse.votes import ItemVotes
from whyrec.util.proportions import Z_SCORE

# x is the complaint indicator and y is the rating, both centred on their item's mean.
# The complaints are those found in the text alone: with the rating as evidence, the regression would be circular.
# These sums give the slope, and White's robust standard error.
SUM_COLUMNS = ("rated_complaining", "xx", "xy", "xxyy", "xxxy", "xxxx")
_MIN_COMPLAINTS = 20


def compute_regression_sums(items: ItemVotes) -> pl.DataFrame:
    """Return the regression sums, `SUM_COLUMNS`, by category and topic."""
    rating = pl.col("rating")
    rating_statistics = (
        items.reviews.drop_nulls("rating")
        .group_by("item")
        .agg(rated=pl.len(), mean=rating.mean(), all_yy=rating.var(0) * pl.len())
    )
    y = rating - pl.col("mean")
    complaints = items.votes.filter("complaining_in_text").drop_nulls("rating").join(rating_statistics, on="item")
    counted = complaints.group_by("item", "topic").agg(
        pl.first("category", "rated", "all_yy"), rated_complaining=pl.len(), xy=y.sum(), complaint_yy=(y**2).sum()
    )
    count = pl.col("rated_complaining")
    complaint_yy = pl.col("complaint_yy")
    share = count / pl.col("rated")
    by_item = counted.with_columns(
        xx=count * (1 - share),
        xxyy=(1 - share) ** 2 * complaint_yy + share**2 * (pl.col("all_yy") - complaint_yy),
        xxxy=((1 - share) ** 3 + share**3) * pl.col("xy"),
        xxxx=count * (1 - share) ** 4 + (pl.col("rated") - count) * share**4,
    )
    return by_item.group_by("category", "topic").agg(pl.sum(*SUM_COLUMNS))


def estimate_complaint_costs(regression_sums: pl.DataFrame) -> pl.DataFrame:
    """Return the rating decrease for a complaint about each category and topic, with its confidence interval."""
    slope = pl.col("xy") / pl.col("xx")
    weighted_squared_residuals = pl.col("xxyy") - 2 * slope * pl.col("xxxy") + slope**2 * pl.col("xxxx")
    standard_error = weighted_squared_residuals.clip(0).sqrt() / pl.col("xx")
    estimates = {
        "stars": -slope,
        "stars_low": -slope - Z_SCORE * standard_error,
        "stars_high": -slope + Z_SCORE * standard_error,
    }
    eligible = regression_sums.filter(pl.col("rated_complaining") >= _MIN_COMPLAINTS, pl.col("xx") > 0)
    # The last digits depend on the order of summation.
    rounded = {name: value.round(4) for name, value in estimates.items()}
    return eligible.select("category", "topic", complaining="rated_complaining", **rounded).sort(
        "category", -pl.col("stars"), "topic"
    )
