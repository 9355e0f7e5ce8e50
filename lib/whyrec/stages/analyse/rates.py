"""Each item's praise and complaint rates by topic: over time, and compared with its category."""

from typing import NamedTuple

import polars as pl

from whyrec.stages.analyse.votes import ItemVotes
from whyrec.util.proportions import add_rates, add_standings

VOTE_COUNT_COLUMNS = ("mentioning", "praising", "complaining")
HAS_OPINION = pl.col("praising") + pl.col("complaining") > 0


class MonthlyCounts(NamedTuple):
    """Counts by a key and by `starts`, the first day of the month. It is null for the reviews without a date."""

    reviews: pl.DataFrame  # with `reviews`
    votes: pl.DataFrame  # also by `topic`, with `VOTE_COUNT_COLUMNS`


def count_by_month(items: ItemVotes) -> MonthlyCounts:
    """Return the counts by `item`."""
    month = pl.col("reviewed_at").dt.date().dt.month_start().alias("starts")
    return MonthlyCounts(
        items.reviews.group_by("item", month).agg(reviews=pl.len()),
        items.votes.group_by("item", month, "topic").agg(pl.sum("praising", "complaining"), mentioning=pl.len()),
    )


def compute_trends(counts: MonthlyCounts, *keys: str) -> pl.DataFrame:
    """Return the monthly and quarterly rates, sorted by `keys` so that a query for one key reads few row groups."""
    dated = MonthlyCounts(*(rows.drop_nulls("starts") for rows in counts))
    quarterly = MonthlyCounts(*(rows.with_columns(pl.col("starts").dt.truncate("1q")) for rows in dated))
    rates = (
        compute_rates(period_counts, *keys, "starts").with_columns(period=pl.lit(period))
        for period, period_counts in {"month": dated, "quarter": quarterly}.items()
    )
    return pl.concat(rates).sort(keys)


def compute_rates(counts: MonthlyCounts, *keys: str) -> pl.DataFrame:
    """Return the counts and rates by `keys` and topic, where there is any praise or complaint."""
    reviews = counts.reviews.group_by(keys).agg(pl.sum("reviews"))
    votes = counts.votes.group_by(*keys, "topic").agg(pl.sum(*VOTE_COUNT_COLUMNS))
    return add_rates(votes.filter(HAS_OPINION).join(reviews, on=keys))


def compare_with_category(item_totals: pl.DataFrame, category_totals: pl.DataFrame) -> pl.DataFrame:
    """Return `topic_comparisons`. `category_totals` has `all_reviews`, `all_praising` and `all_complaining`."""
    joined = item_totals.join(category_totals, on=["category", "topic"], how="left", maintain_order="left")
    others = {f"others_{name}": pl.col(f"all_{name}") - pl.col(name) for name in ("reviews", "praising", "complaining")}
    return add_standings(joined.with_columns(**others))
