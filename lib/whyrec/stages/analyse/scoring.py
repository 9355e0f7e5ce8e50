"""Score each test for a rising complaint, and choose the threshold that bounds the false alerts of all tests together.

A test's score is its weighted Bayes factor: the recent period has a rate of its own, against one rate for both periods,
whose prior is the category's. The score only ranks the tests. With no change over time, the number of recent
complaints is hypergeometric, as in Fisher's exact test, whatever the prior. The sum of those probabilities over all
tests is the expected number of false alerts at each score (after Tarone, 1990).
"""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from whyrec.stages.analyse.votes import IS_LOW_RATING
from whyrec.util.arrays import Array, kernel

MIN_RECENT_COMPLAINTS = 4  # fewer reviews are an anecdote
_PRIOR_REVIEW_COUNT = 20  # the prior counts as this many earlier reviews
_DEFAULT_RATE = 0.03  # the prior where the category has no other reviews
_LOW_RATING_RATE = 0.2  # the prior of the share of low ratings
_KEY_POINT_SHARE = 0.3  # a key point's prior, as a share of its topic's
# Scores are discrete levels on a logarithmic scale, so that the tasks' null probabilities can be summed.
_LEVEL_COUNT = 200
_LEVELS_PER_DECADE = 20
_LOG10_MIN_SCORE = -1.0


class MinRise(NamedTuple):
    """An alert needs a recent rate of at least `ratio` times the earlier rate, plus `increase`."""

    ratio: float
    increase: float


ITEM_MIN_RISE = MinRise(ratio=2.0, increase=0.03)
CATEGORY_MIN_RISE = MinRise(ratio=1.5, increase=0.003)


class ScoredTests(NamedTuple):
    candidates: pl.DataFrame  # the tests that reach the minimum rise, with `score`, `level` and `p_value`
    null_probabilities: pl.DataFrame  # the summed `probability` of each `level`, if no rate has changed


def score_item_tests(tests: pl.DataFrame, comparisons: pl.DataFrame) -> ScoredTests:
    """Score `tests`, with the complaint rate of the category's other items, from `comparisons`, as the prior."""
    others_reviews = pl.col("others_reviews").fill_null(0)
    topic_rate = _shrink_rate(pl.col("others_complaining").fill_null(0), others_reviews, pl.lit(_DEFAULT_RATE))
    share = pl.when(pl.col("key_point_id").is_null()).then(1).otherwise(_KEY_POINT_SHARE)
    prior_rate = pl.when(IS_LOW_RATING).then(_LOW_RATING_RATE).otherwise(topic_rate * share)
    others = comparisons.select("item_id", "topic", "others_reviews", "others_complaining")
    with_priors = tests.join(others, on=["item_id", "topic"], how="left").select(
        *tests.columns, prior_rate=prior_rate, baseline_reviews="earlier_reviews", compared_items=1
    )
    return _score_tests(with_priors, ITEM_MIN_RISE)


def score_category_tests(tests: pl.DataFrame) -> ScoredTests:
    """Score `tests`, whose `baseline_reviews` is the number of earlier reviews after the adjustment for item mix."""
    with_priors = tests.with_columns(prior_rate=_DEFAULT_RATE, min_complaints=MIN_RECENT_COMPLAINTS)
    return _score_tests(with_priors, CATEGORY_MIN_RISE)


def _shrink_rate(count: pl.Expr, total: pl.Expr, prior_rate: pl.Expr) -> pl.Expr:
    return (count + prior_rate * _PRIOR_REVIEW_COUNT) / (total + _PRIOR_REVIEW_COUNT)


def _score_tests(tests: pl.DataFrame, min_rise: MinRise) -> ScoredTests:
    count_columns = pl.col(
        "recent_reviews", "recent_complaining", "baseline_reviews", "earlier_complaining", "min_complaints"
    )
    counts = tests.select(count_columns.cast(pl.Int64)).to_numpy(order="c", writable=True)
    prior_rates = tests["prior_rate"].to_numpy(writable=True)
    weights = tests["weight"].to_numpy(writable=True)
    scores, levels, p_values, probabilities = _run_exact_tests(counts, prior_rates, weights, *min_rise)
    scored = tests.select(
        "category",
        "item_id",
        "topic",
        "key_point_id",
        "since",
        "is_burst",
        pl.col("compared_items", "recent_reviews", "earlier_reviews").cast(pl.Int64),
        pl.col("recent_complaining", "earlier_complaining").cast(pl.Int64),
        expected_rate=_shrink_rate(pl.col("earlier_complaining"), pl.col("baseline_reviews"), pl.col("prior_rate")),
        score=scores,
        level=levels,
        p_value=p_values,
    )
    null_probabilities = pl.DataFrame({"level": np.arange(_LEVEL_COUNT), "probability": probabilities})
    return ScoredTests(scored.filter(pl.col("level") > 0), null_probabilities)


def choose_min_level(candidates: pl.LazyFrame, null_probabilities: pl.DataFrame, false_alarms: float) -> int:
    """Return the lowest level at which at most the fraction `false_alarms` of the discoveries is expected to be false.

    This is Benjamini and Hochberg's rule. If no rate has changed, `false_alarms` bounds the probability of any alert.
    An item or a category is one discovery, however many of its tests pass.
    """
    best_levels = candidates.group_by("category", "item_id").agg(pl.max("level"))
    discoveries = best_levels.group_by("level").agg(discoveries=pl.len()).collect()
    by_level = (
        null_probabilities.group_by("level")
        .agg(pl.sum("probability"))
        .join(discoveries, on="level", how="left")
        .sort("level", descending=True)
    )
    # The last digits depend on the order of summation.
    expected_false = pl.col("probability").cum_sum().round(9)
    passing = by_level.filter(expected_false <= false_alarms * pl.col("discoveries").fill_null(0).cum_sum())
    return min(passing["level"], default=_LEVEL_COUNT)


@kernel
def _compute_log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


@kernel
def _compute_log_binomial(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


@kernel
def _run_exact_tests(
    counts: Array, prior_rates: Array, weights: Array, min_ratio: float, min_increase: float
) -> tuple[Array, Array, Array, Array]:
    """Return each test's log10 score, level and p-value, and the summed null probability of each level.

    A row of `counts` has the recent reviews and complaints, the earlier ones, and the minimum number of recent
    complaints. A test that does not reach that number or the minimum rise has level 0.
    """
    scores = np.zeros(len(counts))
    levels = np.zeros(len(counts), np.int64)
    p_values = np.ones(len(counts))
    level_probabilities = np.zeros(_LEVEL_COUNT)
    for test in range(len(counts)):
        recent_reviews, recent_complaints, earlier_reviews, earlier_complaints, min_complaints = counts[test]
        total_complaints = recent_complaints + earlier_complaints
        total_reviews = recent_reviews + earlier_reviews
        alpha = prior_rates[test] * _PRIOR_REVIEW_COUNT
        beta = _PRIOR_REVIEW_COUNT - alpha
        log_denominator = _compute_log_binomial(total_reviews, total_complaints)
        log_one_rate = _compute_log_beta(alpha + total_complaints, beta + total_reviews - total_complaints)
        max_outcome = min(total_complaints, recent_reviews)
        min_outcome = max(min_complaints, total_complaints - earlier_reviews)
        tail_probability = 0.0
        for outcome in range(max_outcome, min_outcome - 1, -1):  # each possible number of recent complaints
            remainder = total_complaints - outcome
            shrunk_rate = (remainder + alpha) / (earlier_reviews + _PRIOR_REVIEW_COUNT)
            if outcome / recent_reviews < max(remainder / earlier_reviews, shrunk_rate) * min_ratio + min_increase:
                break
            log_numerator = _compute_log_binomial(recent_reviews, outcome)
            log_numerator += _compute_log_binomial(earlier_reviews, remainder)
            probability = math.exp(log_numerator - log_denominator)
            tail_probability += probability
            log_two_rates = _compute_log_beta(1.0 + outcome, 1.0 + recent_reviews - outcome)
            log_two_rates += _compute_log_beta(alpha + remainder, beta + earlier_reviews - remainder)
            score = (log_two_rates - log_one_rate + math.log(weights[test])) / math.log(10)
            level = int(min(max((score - _LOG10_MIN_SCORE) * _LEVELS_PER_DECADE, 0), _LEVEL_COUNT - 1))
            level_probabilities[level] += probability
            if outcome == recent_complaints:
                scores[test] = score
                levels[test] = level
                p_values[test] = tail_probability
    return scores, levels, p_values, level_probabilities
