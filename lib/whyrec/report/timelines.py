"""The time axis of the trend charts. A period's age is the number of periods from it to the last one with a review."""

import polars as pl

MONTHS_PER_QUARTER = 3
_MAX_MONTHLY_SPAN = 24  # months; the reviews of a longer span are charted by quarter
_MAX_PERIODS = 40


def get_month_number(time: pl.Expr) -> pl.Expr:
    """Return the number of months from the start of year 0 to `time`."""
    return time.dt.year() * 12 + time.dt.month() - 1


def _get_period_start(month: pl.Expr) -> pl.Expr:
    return month - month % pl.col("period_months")


def get_period_age(month: pl.Expr) -> pl.Expr:
    """Return the age of `month` in the timeline of each row, or null if it is not charted."""
    age = (pl.col("last_month") - _get_period_start(month)) // pl.col("period_months")
    return pl.when(age.is_between(0, _MAX_PERIODS - 1)).then(age)


def build_timelines(reviews: pl.LazyFrame, key: str) -> pl.DataFrame:
    """Return `last_month`, `period_months` and the struct `timeline` for each `key` that has dated `reviews`."""
    month = pl.col("month")
    monthly = reviews.group_by(key, month=get_month_number(pl.col("reviewed_at"))).agg(reviews=pl.len())
    counts = monthly.drop_nulls().collect(engine="streaming").lazy()
    is_short = (month.max() - month.min()).over(key) < _MAX_MONTHLY_SPAN
    counts = counts.with_columns(period_months=pl.when(is_short).then(1).otherwise(MONTHS_PER_QUARTER))
    counts = counts.with_columns(last_month=_get_period_start(month.max().over(key)))
    axis_columns = [key, "last_month", "period_months"]
    periods = counts.group_by(*axis_columns, ages=get_period_age(month)).agg(pl.sum("reviews")).drop_nulls()
    timelines = periods.sort("ages").group_by(axis_columns).agg("ages", "reviews")
    return timelines.select(*axis_columns, timeline=pl.struct(pl.exclude(key))).collect()


def group_trends(period_counts: pl.LazyFrame, key: str) -> pl.LazyFrame:
    """Return a row of lists for each `key` and topic of `period_counts`, which has `age`, `positive` and `negative`."""
    by_topic = period_counts.drop_nulls("age").sort("age").group_by(key, "topic")
    return by_topic.agg(ages="age", positives="positive", negatives="negative")
