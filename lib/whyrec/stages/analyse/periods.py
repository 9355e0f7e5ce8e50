"""Choose the recent periods to test, and count the complaints in and before each.

A period depends only on the dates of the reviews, never on their opinions, so the tests' null distributions are exact.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from whyrec.config.sections import Analyse
from whyrec.schema.analysis_tables import UntestedReason
from whyrec.stages.analyse.scoring import MIN_RECENT_COMPLAINTS
from whyrec.stages.analyse.votes import IS_LOW_RATING

_MAX_INACTIVITY = timedelta(days=365)  # an item whose last review is older is not tested
_MIN_EARLIER_REVIEWS = 3
_MIN_STANDARD_REVIEWS = 15  # a shorter period is tested only as a burst
_MAX_BURST_REVIEWS = 63
_FULL_WEIGHT_REVIEW_COUNT = 300  # items with fewer reviews need stronger evidence, since they are far more numerous
_BURST_WEIGHT = 0.1  # an item has several burst periods, and one standard period
_MIN_LOW_RATED_SHARE = 0.6  # below it a complaint is mild: a remark in otherwise satisfied reviews
_MIN_MILD_COMPLAINTS = 10  # nobody acts on fewer mild complaints
_MIN_SEVERITY = 0.1  # the relative weight of a burst of complaints that satisfied reviewers make
_TIME_RESOLUTION = timedelta(days=1)  # many exports have dates without times
_TIME = pl.col("reviewed_at")
IS_RECENT = pl.col("since") <= _TIME


@dataclass(frozen=True)
class Calendar:
    """The settings of the periods, and the time of the input's latest review, at which they end."""

    settings: Analyse
    latest_time: datetime

    @property
    def recent_duration(self) -> timedelta:
        return timedelta(days=self.settings.recent_days)

    @property
    def recent_start(self) -> datetime:
        return self.latest_time - self.recent_duration

    @property
    def inactivity_cutoff(self) -> datetime:
        return self.latest_time - max(_MAX_INACTIVITY, self.recent_duration)


def choose_periods(reviews: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """Return each item's periods, with `since`, the review counts, `is_burst` and a `weight` in the alert budget.

    `reviews` must be dated, and sorted by item and time. Reviews with equal times share a period.
    """
    starts = (
        reviews.select(
            "item",
            since=_TIME,
            gap=_TIME.diff(),
            earlier_reviews=pl.int_range(pl.len()).over("item"),
            dated_reviews=pl.len().over("item").cast(pl.Int64),
            last_time=_TIME.last().over("item"),
        )
        .filter(
            pl.col("gap") > timedelta(0),
            pl.col("earlier_reviews") >= _MIN_EARLIER_REVIEWS,
            pl.col("last_time") >= calendar.inactivity_cutoff,
        )
        .with_columns(recent_reviews=pl.col("dated_reviews") - pl.col("earlier_reviews"))
    )
    periods = pl.concat([_choose_standard_periods(starts, calendar), _choose_burst_periods(starts, calendar)])
    distinct = periods.group_by("item", "since", "recent_reviews", "earlier_reviews")
    return distinct.agg(pl.max("weight"), pl.col("is_burst").all())


def _choose_standard_periods(starts: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """Return an item's last reviews, at most a third of them; and its `recent_days`, if those have more reviews."""
    recent_reviews = pl.col("recent_reviews")
    dated_reviews = pl.col("dated_reviews")
    standard_count = pl.min_horizontal(dated_reviews // 3, calendar.settings.recent_reviews)
    by_count = starts.filter(recent_reviews >= standard_count).unique("item", keep="last")
    by_days = starts.filter(pl.col("since") >= calendar.recent_start, recent_reviews <= dated_reviews * 2 / 3)
    longest_by_days = by_days.unique("item", keep="first").filter(recent_reviews > calendar.settings.recent_reviews)
    periods = pl.concat([by_count, longest_by_days]).filter(recent_reviews >= _MIN_STANDARD_REVIEWS)
    return periods.with_columns(weight=(dated_reviews / _FULL_WEIGHT_REVIEW_COUNT).clip(0, 1) ** 3, is_burst=False)


def _choose_burst_periods(starts: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """Return a period of 4 to 7 reviews, one of 8 to 15, and so on.

    Of the periods in a range, the one with the longest preceding gap relative to its own span is the likeliest burst.
    """
    recent_reviews = pl.col("recent_reviews")
    short_periods = starts.filter(recent_reviews.is_between(MIN_RECENT_COMPLAINTS, _MAX_BURST_REVIEWS))
    size_class = recent_reviews.bitwise_leading_zeros()
    span = pl.col("last_time") - pl.col("since") + _TIME_RESOLUTION
    relative_gap = pl.col("gap").dt.total_seconds() / span.dt.total_seconds()
    by_gap = short_periods.with_columns(size_class=size_class).sort(relative_gap, "recent_reviews")
    periods = by_gap.unique(["item", "size_class"], keep="last").drop("size_class")
    # A period that started long ago is no burst, and so has a lower weight.
    age = (calendar.latest_time - pl.col("since")).dt.total_seconds() / calendar.recent_duration.total_seconds()
    return periods.with_columns(weight=_BURST_WEIGHT / age.clip(1) ** 2, is_burst=True)


def count_complaints(complaints: pl.DataFrame, periods: pl.DataFrame) -> pl.DataFrame:
    """Return a test for each of `periods` and each topic or key point with enough `complaints` to raise an alert."""
    subject = ["item", "topic", "key_point_id"]
    frequent = complaints.filter(pl.len().over(subject) >= MIN_RECENT_COMPLAINTS)
    counts = (
        frequent.select(*subject, "reviewed_at", "is_liked")
        .join(periods.select("item", "since"), on="item")
        .group_by(*subject, "since")
        .agg(
            recent_complaining=IS_RECENT.sum(),
            earlier_complaining=(~IS_RECENT).sum(),
            # Over both periods, so that it does not depend on the outcome of the test.
            low_rated_share=(~pl.col("is_liked")).fill_null(True).mean(),
        )
    )
    tests = counts.join(periods, on=["item", "since"]).filter(pl.col("is_burst") | ~IS_LOW_RATING)
    severity = (pl.col("low_rated_share") ** 2).clip(_MIN_SEVERITY)
    is_mild = pl.col("low_rated_share") < _MIN_LOW_RATED_SHARE
    return tests.with_columns(
        weight=pl.col("weight") * pl.when("is_burst").then(severity).otherwise(1),
        min_complaints=pl.when(is_mild).then(_MIN_MILD_COMPLAINTS).otherwise(MIN_RECENT_COMPLAINTS),
    )


def select_recent_complaints(complaints: pl.DataFrame, periods: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """Return the `complaints` in any recent period of their item or category, which are the evidence of an alert."""
    earliest_starts = periods.group_by("item").agg(pl.min("since"))
    joined = complaints.join(earliest_starts, on="item", how="left")
    return joined.filter(IS_RECENT | (calendar.recent_start <= _TIME)).drop("since")


def describe_item_coverage(
    items: pl.DataFrame, reviews: pl.DataFrame, periods: pl.DataFrame, calendar: Calendar
) -> pl.DataFrame:
    """Return the rows of `alert_coverage` for `items`. `reviews` includes those without a date."""
    dates = reviews.group_by("item").agg(
        all_reviews=pl.len(), dated_reviews=_TIME.count(), first_time=_TIME.min(), last_time=_TIME.max()
    )
    dated_reviews = pl.col("dated_reviews")
    has_enough_reviews = dated_reviews >= _MIN_EARLIER_REVIEWS + MIN_RECENT_COMPLAINTS
    reason = (
        pl.when(pl.col("item").is_in(periods["item"].implode()))
        .then(None)
        .when((dated_reviews == 0) & (pl.col("all_reviews") > 0))
        .then(pl.lit(UntestedReason.NO_DATES.value))
        .when(pl.col("last_time") < calendar.inactivity_cutoff)
        .then(pl.lit(UntestedReason.NO_RECENT_REVIEWS.value))
        .when(has_enough_reviews & (pl.col("first_time") == pl.col("last_time")))
        .then(pl.lit(UntestedReason.ONE_DATE.value))
        .otherwise(pl.lit(UntestedReason.TOO_FEW_REVIEWS.value))
    )
    joined = items.join(dates, on="item", how="left", maintain_order="left")
    return joined.select("category", "item_id", dated_reviews.fill_null(0), untested_reason=reason)
