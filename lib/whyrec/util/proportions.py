"""Praise and complaint rates with their confidence intervals, and the comparison of two such rates."""

import polars as pl

Z_SCORE = 1.96  # for 95% confidence intervals
COUNT_COLUMN_BY_POLARITY = {"praise": "praising", "complaint": "complaining"}
_MIN_HIGHER_COUNT = 2  # a single review exceeds the rate of any rare topic


def add_rates(counts: pl.DataFrame) -> pl.DataFrame:
    """Add each polarity's rate and Wilson interval to `counts`, which has `reviews`, `praising` and `complaining`."""
    reviews = pl.col("reviews")
    rates: dict[str, pl.Expr] = {}
    for name, count_column in COUNT_COLUMN_BY_POLARITY.items():
        count = pl.col(count_column)
        rates |= {
            f"{name}_rate": count / reviews,
            f"{name}_low": _compute_wilson_bound(count, reviews, -Z_SCORE),
            f"{name}_high": _compute_wilson_bound(count, reviews, Z_SCORE),
        }
    return counts.with_columns(**rates)


def add_standings(counts: pl.DataFrame) -> pl.DataFrame:
    """Add the other items' rates, and the standings of `topic_comparisons`.

    `counts` has `reviews`, `praising` and `complaining`, and the same three columns with the prefix `others_`.
    """
    others_reviews = pl.when(pl.col("others_reviews") > 0).then("others_reviews")
    compared = counts.with_columns(
        others_praise_rate=pl.col("others_praising") / others_reviews,
        others_complaint_rate=pl.col("others_complaining") / others_reviews,
        praise_standing=_label_sign(_test_difference("praising", others_reviews)),
        complaint_standing=_label_sign(-_test_difference("complaining", others_reviews)),
    )
    praise_lead = pl.col("praising") / pl.col("reviews") - pl.col("others_praise_rate")
    complaint_lead = pl.col("others_complaint_rate") - pl.col("complaining") / pl.col("reviews")
    rates_agree = praise_lead * complaint_lead >= 0
    return compared.with_columns(
        standing=pl.when(rates_agree).then(pl.coalesce("praise_standing", "complaint_standing"))
    )


def _compute_wilson_bound(count: pl.Expr, total: pl.Expr, z: float) -> pl.Expr:
    """Return a bound of the Wilson score interval: the lower one if `z` is negative, otherwise the upper one."""
    successes = count.cast(pl.Float64)
    margin = z * (successes * (total - successes) / total + z * z / 4).sqrt()
    return ((successes + z * z / 2 + margin) / (total + z * z)).clip(0, 1)


def _test_difference(count_column: str, others_reviews: pl.Expr) -> pl.Expr:
    """Return 1 if the item's rate is significantly higher than the others', -1 if it is lower, and otherwise 0."""
    count = pl.col(count_column)
    reviews = pl.col("reviews")
    others_count = pl.col(f"others_{count_column}")
    is_higher = _is_rate_higher(count, reviews, others_count, others_reviews)
    is_lower = _is_rate_higher(others_count, others_reviews, count, reviews)
    return is_higher.cast(pl.Int8) - is_lower.cast(pl.Int8)


def _is_rate_higher(count: pl.Expr, total: pl.Expr, other_count: pl.Expr, other_total: pl.Expr) -> pl.Expr:
    """Return whether Newcombe's interval for the difference of the two rates is above zero."""
    rate = count / total
    other_rate = other_count / other_total
    lower_margin = rate - _compute_wilson_bound(count, total, -Z_SCORE)
    other_upper_margin = _compute_wilson_bound(other_count, other_total, Z_SCORE) - other_rate
    return (rate - other_rate > (lower_margin**2 + other_upper_margin**2).sqrt()) & (count >= _MIN_HIGHER_COUNT)


def _label_sign(sign: pl.Expr) -> pl.Expr:
    return pl.when(sign > 0).then(pl.lit("better")).when(sign < 0).then(pl.lit("worse"))
