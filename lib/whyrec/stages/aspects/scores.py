"""Count the reviewers' votes on each aspect, rank each item's aspects, and select its main praise and complaints."""

import polars as pl

from whyrec.config.sections import Aspects
from whyrec.schema.types import Schema

_ITEM_ASPECT_KEY = ["item_id", "topic", "aspect"]
_ITEM_SCHEMA: Schema = {"category": pl.String, "reviews": pl.Int64, "category_reviews": pl.Int64}
_TOTAL_COLUMNS = ("mentions", "positive", "negative", "reviewers")
_SUM_COLUMNS = (*_TOTAL_COLUMNS, "sentiment", "positive_weight", "negative_weight")
# In both schemas, a row has either an `aspect` or a `topic`, because an aspect's opinions may have several topics.
VOTE_COUNTS_SCHEMA: Schema = {
    **dict.fromkeys(_ITEM_ASPECT_KEY, pl.String),
    "relevance": pl.Float64,
    **_ITEM_SCHEMA,
    **dict.fromkeys(_SUM_COLUMNS, pl.Int64),
}
CATEGORY_TOTALS_SCHEMA: Schema = {
    name: VOTE_COUNTS_SCHEMA[name] for name in ("category", "topic", "aspect", *_TOTAL_COLUMNS)
}

_WEIGHT_SCALE = 1e6  # weights are integers, so that their sum is the same in any order
_PASSING_MENTION_WEIGHT = 0.2  # of a mention that is no opinion's target
_MAX_HALF_LIFE_COUNT = 30  # so that no weight underflows
_MIN_WEIGHT_RATIO = 1.5  # by which one polarity must outweigh the other
_PRIOR_REVIEW_COUNT = 10  # an item's rate is smoothed with this many reviews at its category's rate
_MIN_LIFT = 0.15  # praise that all items get still counts for a little
_MIXED_LIFT = _MIN_LIFT / 10  # a mixed aspect ranks between the praised and the criticised ones
# An item with few reviews could reach no usual threshold, so two reviewers are enough for it.
_SMALL_ITEM_REVIEWER_COUNT = 2
_MAX_REVIEWS_TO_RANK_TWO_REVIEWERS = 20
_MAX_REVIEWS_TO_SELECT_TWO_VOTES = 50
_MIN_VOTE_COUNT = 3


def compute_recency_weight(half_life_years: float) -> pl.Expr:
    """Return 1 for an item's latest review, and 0.5 for one that is `half_life_years` older or has no date."""
    years = (pl.col("last_reviewed_at") - pl.col("reviewed_at")).dt.total_days() / 365.25
    return 0.5 ** (years / half_life_years).fill_null(1).clip(0, _MAX_HALF_LIFE_COUNT)


def count_votes(mentions: pl.DataFrame, items: pl.DataFrame, settings: Aspects) -> pl.DataFrame:
    """Count the votes by item and aspect, and by item and topic. A review has one vote for each polarity.

    `mentions` must be partitioned by review.
    """
    is_positive = pl.col("polarity") == "positive"
    is_negative = pl.col("polarity") == "negative"
    scored = mentions.with_columns(
        positive=is_positive,
        negative=is_negative,
        sentiment=is_positive.cast(pl.Int32) - is_negative.cast(pl.Int32),
        judged=pl.col("judged") & (is_positive | is_negative),
    )
    vote_columns = (
        pl.first("item_id", "reviewed_at"),
        pl.sum("sentiment"),
        pl.max("positive", "negative"),
        pl.len().alias("mentions"),
    )
    aspect_votes = scored.group_by("review_id", "aspect").agg(*vote_columns, pl.max("relevance", "judged"))
    topic_votes = scored.group_by("review_id", "topic").agg(*vote_columns)
    votes = pl.concat([aspect_votes, topic_votes], how="diagonal")
    votes = votes.join(items.select("item_id", "last_reviewed_at"), on="item_id", how="left")

    mention_weight = pl.when("judged").then(1).otherwise(_PASSING_MENTION_WEIGHT)
    weight = (compute_recency_weight(settings.half_life_years) * mention_weight * _WEIGHT_SCALE).ceil().cast(pl.Int64)
    votes = votes.with_columns(
        positive_weight=weight * pl.col("positive"), negative_weight=weight * pl.col("negative"), reviewers=1
    )
    counts = votes.group_by(_ITEM_ASPECT_KEY).agg(pl.max("relevance"), pl.sum(*_SUM_COLUMNS).cast(pl.Int64))
    return counts.join(items.select("item_id", *_ITEM_SCHEMA), on="item_id")


def sum_by_item(vote_counts: pl.DataFrame) -> pl.DataFrame:
    """Merge the rows of `count_votes` from several parts. `vote_counts` must be partitioned by item."""
    groups = vote_counts.group_by(_ITEM_ASPECT_KEY)
    return groups.agg(pl.max("relevance"), pl.first(*_ITEM_SCHEMA), pl.sum(*_SUM_COLUMNS))


def sum_by_category(vote_counts: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of `CATEGORY_TOTALS_SCHEMA`, from items' counts or from partial totals."""
    return vote_counts.group_by("category", "topic", "aspect").agg(pl.sum(*_TOTAL_COLUMNS))


def rank_aspects(vote_counts: pl.DataFrame, aspects: pl.DataFrame, settings: Aspects) -> pl.DataFrame:
    """Add each aspect's `score`, `rank` and `role`. `vote_counts` must be partitioned by item."""
    if settings.score == "relevance":
        scored = _score_by_relevance(vote_counts)
    else:
        scored = _score_by_distinction(vote_counts, aspects, settings.min_reviewers)
    scored = scored.with_columns(pl.col("score").round_sig_figs(10))  # so that no rounding error decides a rank
    ranked = scored.sort("item_id", "score", "aspect", descending=[False, True, False])
    ranked = ranked.with_columns(rank=pl.int_range(1, pl.len() + 1).over("item_id"))

    aspect_count = pl.len().over("item_id")
    main_count = aspect_count if settings.top == "all" else settings.top
    is_main_praise = pl.col("is_praised") & (pl.col("rank") <= main_count)
    is_main_complaint = pl.col("is_criticised") & (aspect_count - pl.col("rank") < main_count)
    role = pl.when(is_main_praise).then(pl.lit("praise")).when(is_main_complaint).then(pl.lit("complaint"))
    return ranked.with_columns(role=role)


def _score_by_relevance(vote_counts: pl.DataFrame) -> pl.DataFrame:
    """Apply the formula of Musto et al., in which the top aspects are praise whatever their sign."""
    score = pl.col("sentiment") * pl.col("relevance").fill_null(0) / pl.col("reviews")
    return vote_counts.with_columns(score=score, is_praised=True, is_criticised=score < 0)


def _score_by_distinction(vote_counts: pl.DataFrame, aspects: pl.DataFrame, min_reviewers: int) -> pl.DataFrame:
    """Score the net praise per review, times the lift over the item's category."""
    review_count = pl.col("reviews")
    min_reviewer_count = (
        pl.when(review_count > _MAX_REVIEWS_TO_RANK_TWO_REVIEWERS)
        .then(min_reviewers)
        .otherwise(min(_SMALL_ITEM_REVIEWER_COUNT, min_reviewers))
    )
    totals = aspects.select("category", "aspect", category_positive="positive", category_negative="negative")
    rows = vote_counts.filter(pl.col("reviewers") >= min_reviewer_count).join(totals, on=["category", "aspect"])

    has_more_praise = pl.col("positive") > pl.col("negative")
    is_praised = _is_dominant("positive", "positive_weight", "negative_weight") & has_more_praise
    is_criticised = _is_dominant("negative", "negative_weight", "positive_weight")
    lift = (
        pl.when(is_praised)
        .then(_compute_lift("positive", "category_positive"))
        .when(is_criticised)
        .then(_compute_lift("negative", "category_negative"))
        .otherwise(_MIXED_LIFT)
    )
    net_praise = (pl.col("positive_weight") - pl.col("negative_weight")) / _WEIGHT_SCALE / review_count
    return rows.with_columns(score=net_praise * lift, is_praised=is_praised, is_criticised=is_criticised)


def _is_dominant(count_column: str, weight_column: str, opposite_weight_column: str) -> pl.Expr:
    """Return whether one polarity has enough votes, and outweighs the opposite one."""
    is_large_item = pl.col("reviews") > _MAX_REVIEWS_TO_SELECT_TWO_VOTES
    min_count = pl.when(is_large_item).then(_MIN_VOTE_COUNT).otherwise(_SMALL_ITEM_REVIEWER_COUNT)
    outweighs_opposite = pl.col(weight_column) > _MIN_WEIGHT_RATIO * pl.col(opposite_weight_column)
    return (pl.col(count_column) >= min_count) & outweighs_opposite


def _compute_lift(count_column: str, category_count_column: str) -> pl.Expr:
    """Return the log ratio of the item's vote rate to its category's, clipped at 0, plus `_MIN_LIFT`."""
    category_rate = pl.col(category_count_column) / pl.col("category_reviews")
    smoothed_count = pl.col(count_column) + _PRIOR_REVIEW_COUNT * category_rate
    item_rate = smoothed_count / (pl.col("reviews") + _PRIOR_REVIEW_COUNT)
    return (item_rate / category_rate).log().clip(0) + _MIN_LIFT
