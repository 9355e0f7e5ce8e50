"""Score and sort quotes."""

import polars as pl

from whyrec.config.sections import Justify
from whyrec.nlp.quote_grades import MIN_FITNESS
from whyrec.stages.aspects.scores import compute_recency_weight

_FITNESS_EXPONENT = 8  # so that detail, recency or length does not displace an accurate quote
_GENERIC_FACTOR = 0.2  # the appeal of a quote without any detail, relative to a specific one
_IDEAL_WORDS = 12
_LENGTH_TOLERANCE = 3  # a quote of a third, or of three times, the ideal length keeps two thirds of its appeal
_ROUGH_FACTOR = 0.4
_AGAINST_RATING_FACTOR = 0.35
# The sentence sentiment model errs independently of the opinion model. Where it agrees, 96% of the validation split's
# quotes are right, and where it disagrees, 73%.
_NEUTRAL_SENTIMENT_FACTOR = 0.55
_MIN_SENTIMENT_FACTOR = 0.2
# These two multiply `appeal` when quotes are sorted.
_KEY_POINT_FACTOR = 4.0  # for a quote that speaks for its side's leading key point
_PUBLISHED_FACTOR = 3.0  # for a quote of the previous release
# What the page adds to `MIN_FITNESS` for a weakly supported opinion. Both apply to a lone opinion against its rating.
_MAX_WEAK_SUPPORT = 2  # reviewers on the opinion's side
_WEAK_SUPPORT_MARGIN = 0.15
_AGAINST_RATING_MARGIN = 0.15

# A complaint in a review of five stars out of five, or praise in one of one or two stars.
_IS_AGAINST_RATING = (
    pl.when(polarity="negative").then(pl.col("liking") > 0.8).otherwise(pl.col("liking") < 0.3).fill_null(False)
)


def score_opinion(settings: Justify) -> pl.Expr:
    """Return the factors of `appeal` that are known without an opinion's text."""
    specificity_factor = _GENERIC_FACTOR + (1 - _GENERIC_FACTOR) * pl.col("specificity")
    return (
        pl.col("fitness") ** _FITNESS_EXPONENT * specificity_factor * compute_recency_weight(settings.half_life_years)
    )


def score_appeal(settings: Justify) -> pl.Expr:
    """Return `appeal`, from 0 to 1."""
    length_factor = (-((pl.col("words") / _IDEAL_WORDS).log() ** 2) / _LENGTH_TOLERANCE).exp()
    format_factor = _select_factor(pl.col("rough"), _ROUGH_FACTOR)
    rating_factor = _select_factor(_IS_AGAINST_RATING, _AGAINST_RATING_FACTOR)
    agreement = pl.when(polarity="positive").then("sentiment").otherwise(-pl.col("sentiment"))
    sentiment_factor = (_NEUTRAL_SENTIMENT_FACTOR + agreement).clip(_MIN_SENTIMENT_FACTOR, 1)
    return score_opinion(settings) * length_factor * format_factor * rating_factor * sentiment_factor


def has_required_fitness(side_count: pl.Expr) -> pl.Expr:
    """Return whether a quote is fit enough to be served. `side_count` is the number of reviewers on its side."""
    margin = _WEAK_SUPPORT_MARGIN * (side_count <= _MAX_WEAK_SUPPORT) + _AGAINST_RATING_MARGIN * _IS_AGAINST_RATING
    return pl.col("fitness") >= MIN_FITNESS + margin


def sort_quotes(quotes: pl.DataFrame, settings: Justify, has_leading_key_point: pl.Expr) -> pl.DataFrame:
    """Sort `quotes` best first: pinned, then servable, then by appeal. Add `is_pinned` and `is_servable`.

    A quote gets a bonus if it `was_published`, and where `has_leading_key_point` is true.
    """
    sentence_id = pl.col("sentence_id")
    marked = quotes.with_columns(
        is_pinned=sentence_id.is_in(settings.pinned),
        is_servable=sentence_id.is_in([*settings.approved, *settings.pinned]) | (not settings.approved_only),
    )
    bonus = _select_factor(pl.col("was_published"), _PUBLISHED_FACTOR) * _select_factor(
        has_leading_key_point, _KEY_POINT_FACTOR
    )
    return marked.sort(~pl.col("is_pinned"), ~pl.col("is_servable"), -pl.col("appeal") * bonus, sentence_id)


def _select_factor(condition: pl.Expr, factor: float) -> pl.Expr:
    return pl.when(condition).then(factor).otherwise(1.0)
