"""The rules that select each item's highlights. `select_sides` lists them in order.

A side is one polarity of one topic of an item. Each function takes and returns a frame with one row per side, which
must be partitioned by `item_id`. The rules use stable counts (see `page_counts`), except that a verdict must agree
with the current counts beside it.
"""

import polars as pl

from whyrec.config.sections import Justify
from whyrec.stages.justify.key_point_selection import IS_COMPLAINT, PRIORITY
from whyrec.stages.justify.partition_tables import SIDE_KEY, TOPIC_KEY

_VERDICT_THRESHOLD = 0.7  # of the opinions on a topic, with add-one smoothing
_VERDICT_MARGIN = 0.07  # moves the threshold in favour of the previous release's verdict
_REVIEWS_PER_LONE_OPINION = 12  # above it, the reviewers that a side needs grow with the root of the review count
_MIN_TOPIC_SHARE = 0.2  # of the opinions on a topic, for its smaller side to be shown
_COMMON_REVIEW_SHARE = 0.1  # of an item's reviews: a side this common is always notable, and a complaint required
_MIN_LOW_RATING_SHARE = 0.25  # of an item's low ratings: a leading complaint that explains them is required
_LEADING_COMPLAINT_COUNT = 3
_SEVERAL_REVIEWERS = 3  # their agreement is unlikely to be a model error
_MIN_REVIEWERS_WITHOUT_TEXT = 7  # if fewer yield no quote and no key point, their opinions are probably misread
_MIN_ROWS = 3

_COUNT = pl.col("stable_review_count")
_ITEM_REVIEW_COUNT = pl.col("stable_reviews")
_MIN_NOTABLE_COUNT = (_ITEM_REVIEW_COUNT / _REVIEWS_PER_LONE_OPINION).sqrt()
_IS_COMMON = (_COMMON_REVIEW_SHARE * _ITEM_REVIEW_COUNT).clip(_SEVERAL_REVIEWERS) <= _COUNT
_IS_MIXED = pl.col("verdict") == "mixed"
_HAS_TEXT = pl.col("has_quote") | pl.col("key_point_priority").is_not_null()


def select_sides(
    sides: pl.DataFrame, quotes: pl.DataFrame, key_points: pl.DataFrame, previous: pl.DataFrame, settings: Justify
) -> pl.DataFrame:
    """Return `sides` with each one's quote and `is_shown`, and its topic's `verdict` and `rank`.

    `rank` is null for a topic that is not on the page. `quotes` must be eligible and sorted best first, `key_points`
    must be ranked, and `previous` has the previous release's verdicts.
    """
    sides = _add_texts(sides, quotes, key_points)  # 1. A side has a quote, a key point, both or neither.
    sides = _add_verdicts(sides, previous)  # 2. A topic is praised, criticised or mixed.
    sides = _mark_required_complaints(sides)  # 3. The main complaint always has a row.
    sides = _mark_notable_sides(sides)  # 4. Any other side needs enough reviewers.
    sides = _mark_shown_sides(sides)  # 5. A mixed topic shows both sides or neither.
    return _rank_topics(sides, settings)  # 6. Required topics get a row first, and then the most discussed.


def _add_texts(sides: pl.DataFrame, quotes: pl.DataFrame, key_points: pl.DataFrame) -> pl.DataFrame:
    """Add the best quote's columns, which are null unless it is servable, and the leading key point's priority."""
    quote_columns = pl.col("text", "sentence_id", "review_id", "rating", "reviewed_at", "fitness")
    best_quotes = quotes.unique(SIDE_KEY, keep="first").select(
        *SIDE_KEY, pl.when("is_servable").then(quote_columns), "is_pinned", has_quote="is_servable", is_quotable=True
    )
    leading_key_points = key_points.filter(rank=1).select(
        *SIDE_KEY, key_point_priority=pl.col("priority") * ~pl.col("is_generic")
    )
    sides = sides.join(best_quotes, on=SIDE_KEY, how="left").join(leading_key_points, on=SIDE_KEY, how="left")
    return sides.with_columns(pl.col("is_pinned", "has_quote", "is_quotable").fill_null(False)).sort(SIDE_KEY)


def _add_verdicts(sides: pl.DataFrame, previous: pl.DataFrame) -> pl.DataFrame:
    """Add `verdict`. One reviewer's dissent from two or more counts only if it is confident enough to be quoted."""
    count = pl.col("review_count")
    is_doubtful_dissent = (count == 1) & ~pl.col("is_quotable") & (count.max().over(TOPIC_KEY) > 1)
    sides = sides.with_columns(vote_count=pl.when(is_doubtful_dissent).then(0).otherwise(count))
    sides = sides.join(
        previous.select(*TOPIC_KEY, previous_verdict="verdict"), on=TOPIC_KEY, how="left", maintain_order="left"
    )

    vote_count = pl.col("vote_count")
    total = vote_count.sum().over(TOPIC_KEY)
    own_verdict = pl.when(IS_COMPLAINT).then(pl.lit("criticised")).otherwise(pl.lit("praised"))
    previous_verdict = pl.col("previous_verdict")
    direction = pl.when(previous_verdict == own_verdict).then(-1).when(previous_verdict == "mixed").then(1).otherwise(0)
    has_majority = (vote_count + 1) / (total + 2) >= _VERDICT_THRESHOLD + _VERDICT_MARGIN * direction
    sides = sides.with_columns(is_dominant=(vote_count == total) | has_majority)
    return sides.with_columns(verdict=pl.when("is_dominant").then(own_verdict).max().over(TOPIC_KEY).fill_null("mixed"))


def _mark_required_complaints(sides: pl.DataFrame) -> pl.DataFrame:
    """Add `is_main_complaint` and `is_required`.

    Required are the main complaint, the one with the main key point, each common complaint, each leading complaint
    that explains many low ratings, and each side with a pinned quote.
    """
    low_rating_count = pl.col("stable_unfavourable_count")
    has_enough_reviewers = (_MIN_NOTABLE_COUNT - 1 / 2).clip(1, _SEVERAL_REVIEWERS) <= _COUNT
    can_be_shown = pl.when(_IS_MIXED).then(_HAS_TEXT.all().over(TOPIC_KEY)).otherwise(_HAS_TEXT)
    has_evidence = can_be_shown | (low_rating_count > 1) | (_COUNT >= _MIN_REVIEWERS_WITHOUT_TEXT)
    sides = sides.with_columns(is_candidate=IS_COMPLAINT & has_enough_reviewers & has_evidence)
    is_candidate = pl.col("is_candidate")

    def rank_complaints(priority: pl.Expr) -> pl.Expr:
        return pl.when(is_candidate & (priority > 0)).then(priority).rank("ordinal", descending=True).over("item_id")

    ranked = sides.with_columns(
        complaint_rank=rank_complaints(PRIORITY + pl.col("fitness").fill_null(0) / 2),  # the fitness breaks ties
        key_point_rank=rank_complaints(pl.col("key_point_priority")),
    )
    is_main = pl.col("complaint_rank") == 1
    explains_low_ratings = (pl.col("complaint_rank") <= _LEADING_COMPLAINT_COUNT) & (
        low_rating_count >= (_MIN_LOW_RATING_SHARE * pl.col("stable_unfavourable")).clip(_SEVERAL_REVIEWERS)
    )
    is_required = pl.any_horizontal(
        is_main, pl.col("key_point_rank") == 1, is_candidate & _IS_COMMON, explains_low_ratings, "is_pinned"
    )
    return ranked.with_columns(is_main_complaint=is_main.fill_null(False), is_required=is_required.fill_null(False))


def _mark_notable_sides(sides: pl.DataFrame) -> pl.DataFrame:
    """Add `is_notable`: the side has enough reviewers, for its item and within its topic.

    One reviewer is enough only for a complaint that comes with a low rating.
    """
    has_topic_share = _MIN_TOPIC_SHARE * _COUNT.sum().over(TOPIC_KEY) <= _COUNT
    is_corroborated = (_COUNT > 1) | (IS_COMPLAINT & (pl.col("stable_unfavourable_count") > 0))
    is_notable = (_COUNT >= _MIN_NOTABLE_COUNT) & (has_topic_share | _IS_COMMON) & is_corroborated
    return sides.with_columns(is_notable=is_notable)


def _mark_shown_sides(sides: pl.DataFrame) -> pl.DataFrame:
    """Add `is_shown`: the side's quote and key points appear if its topic has a row."""
    is_dominant_shown = (pl.col("is_dominant") & _HAS_TEXT).any().over(TOPIC_KEY)
    is_shown = (
        pl.when(_IS_MIXED)
        .then(_HAS_TEXT.all().over(TOPIC_KEY))
        .otherwise(
            _HAS_TEXT & (pl.col("is_dominant") | pl.col("is_required") | pl.col("is_notable") & is_dominant_shown)
        )
    )
    return sides.with_columns(is_shown=is_shown | pl.col("is_pinned"))


def _rank_topics(sides: pl.DataFrame, settings: Justify) -> pl.DataFrame:
    """Add `rank`. A row without text must be required or common, and a short page is filled with rarer praise."""
    is_common = _IS_COMMON & (_COUNT >= _MIN_REVIEWERS_WITHOUT_TEXT)
    topics = sides.group_by(TOPIC_KEY).agg(
        pl.col("is_pinned", "is_main_complaint", "is_required", "is_notable", "is_shown").any(),
        pl.first("verdict"),
        is_common=is_common.filter(pl.col("is_dominant") | _IS_MIXED).all(),
        size=_COUNT.sum(),
        fitness=pl.max("fitness").fill_null(0),
    )
    may_lack_text = (pl.col("is_required") | pl.col("is_common")) & (not settings.approved_only)
    is_filler = ~pl.col("is_required") & ~pl.col("is_notable")
    eligible = topics.filter(pl.col("is_shown") | may_lack_text, (pl.col("size") > 0) | pl.col("is_pinned"))
    eligible = eligible.remove(is_filler & (pl.col("verdict") != "praised"))

    by_size = (-pl.col("size"), -pl.col("fitness"), "topic")
    position = pl.int_range(1, pl.len() + 1).over("item_id")
    max_position = pl.when(is_filler).then(min(_MIN_ROWS, settings.topics)).otherwise(settings.topics)
    prioritised = eligible.sort(~pl.col("is_main_complaint"), ~pl.col("is_required"), is_filler, *by_size)
    selected = prioritised.filter((position <= max_position) | pl.col("is_pinned"))
    ranks = selected.sort(by_size).select(*TOPIC_KEY, rank=position)
    return sides.join(ranks, on=TOPIC_KEY, how="left", maintain_order="left")


def build_topic_rows(sides: pl.DataFrame) -> pl.DataFrame:
    """Return one row per topic of the result of `select_sides`, with the columns of `highlights`."""
    is_quoted = pl.col("is_shown") & pl.col("has_quote")
    is_praise = ~IS_COMPLAINT
    date = pl.col("reviewed_at").dt.to_string("%F").alias("date")
    quote_values = (pl.col("sentence_id", "review_id", "rating"), date)
    topics = sides.sort(*TOPIC_KEY, IS_COMPLAINT).group_by(TOPIC_KEY, maintain_order=True)
    return topics.agg(
        pl.first("rank", "verdict", "reviews"),
        *(value.filter(is_quoted).name.suffix("s") for value in quote_values),
        reviews_when_chosen=pl.first("stable_reviews"),
        positive=(pl.col("review_count") * is_praise).sum(),
        negative=(pl.col("review_count") * IS_COMPLAINT).sum(),
        praise=pl.col("text").filter(is_quoted & is_praise).first(),
        complaint=pl.col("text").filter(is_quoted & IS_COMPLAINT).first(),
    )
