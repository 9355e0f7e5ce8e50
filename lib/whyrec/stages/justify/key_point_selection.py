"""Select the key points that a page may show."""

import polars as pl

from whyrec.nlp.opinion_labels import HAS_UNRANKED_TOPIC, OTHER
from whyrec.stages.justify.partition_tables import SIDE_KEY

_LOW_RATING_WEIGHT = 3  # a complaint that comes with a low rating counts this many further times
_MAX_CANDIDATES_PER_SIDE = 5
_MAX_PER_SIDE = {"positive": 2, "negative": 3}
_MIN_SHARE_OF_SIDE = 0.12  # a smaller key point would misrepresent its side
_MIN_REVIEWERS = 3  # among many reviews, two phrases are often similar by chance
_SMALL_ITEM_MAX_REVIEWS = 40  # under a heading of such an item, two reviewers are enough
_MIN_UNHEADED_REVIEW_SHARE = 0.03  # for a key point whose topic is no heading

_COUNT = pl.col("stable_review_count")
IS_COMPLAINT = pl.col("polarity") == "negative"
# The order of complaints weighs the low ratings that they explain.
PRIORITY = _COUNT + _LOW_RATING_WEIGHT * IS_COMPLAINT * pl.col("stable_unfavourable_count")


def select_candidate_key_points(key_points: pl.DataFrame) -> pl.DataFrame:
    """Return the first few `key_points` of each side, specific before generic and then by their current priority."""
    priority = pl.col("review_count") + _LOW_RATING_WEIGHT * IS_COMPLAINT * pl.col("unfavourable_count")
    ranked = key_points.sort("is_generic", -priority, "key_point_id")
    return ranked.filter(pl.int_range(pl.len()).over(SIDE_KEY) < _MAX_CANDIDATES_PER_SIDE)


def rank_key_points(key_points: pl.DataFrame, sides: pl.DataFrame) -> pl.DataFrame:
    """Return the `key_points` that their sides can show, with a `rank` in the side. Both have stable counts.

    A generic key point is returned only if its side has no specific one.
    """
    side_sizes = sides.select(*SIDE_KEY, side_count=_COUNT, side_priority=PRIORITY)
    key_points = key_points.join(side_sizes, on=SIDE_KEY, how="left").with_columns(priority=PRIORITY)
    key_points = _move_oversized_key_points(key_points).filter(_is_large_enough())
    key_points = _remove_repetitions(key_points.sort("is_generic", -pl.col("priority"), "key_point_id"))
    ranked = key_points.with_columns(rank=pl.int_range(1, pl.len() + 1).over(SIDE_KEY))
    max_rank = pl.when("is_generic").then(1).otherwise(pl.col("polarity").replace_strict(_MAX_PER_SIDE))
    return ranked.filter(pl.col("rank") <= max_rank)


def _move_oversized_key_points(key_points: pl.DataFrame) -> pl.DataFrame:
    """Omit praise that outnumbers its side, and move such a complaint to the topic `other`.

    A key point's opinions may span several topics, but a greater count beside the row's would read as an error.
    """
    is_oversized = ~HAS_UNRANKED_TOPIC & (pl.col("side_count") < _COUNT)
    remaining = key_points.remove(is_oversized & ~IS_COMPLAINT)
    return remaining.with_columns(topic=pl.when(is_oversized).then(pl.lit(OTHER)).otherwise("topic"))


def _is_large_enough() -> pl.Expr:
    """Return whether a key point represents its side, or its item if it has no heading, or is the main complaint."""
    review_count = pl.col("stable_reviews")
    priority = pl.col("priority")
    is_specific = ~pl.col("is_generic")
    complaint_priority = pl.when(IS_COMPLAINT & is_specific).then(priority)
    is_main_complaint = (complaint_priority == complaint_priority.max().over("item_id")).fill_null(False)
    has_share = (
        pl.when(HAS_UNRANKED_TOPIC)
        .then(is_specific & (priority >= _MIN_UNHEADED_REVIEW_SHARE * review_count))
        .otherwise(priority >= _MIN_SHARE_OF_SIDE * pl.col("side_priority"))
    )
    needs_several = HAS_UNRANKED_TOPIC | (review_count > _SMALL_ITEM_MAX_REVIEWS)
    return (pl.when(needs_several).then(_MIN_REVIEWERS).otherwise(1) <= _COUNT) & (has_share | is_main_complaint)


def _remove_repetitions(key_points: pl.DataFrame) -> pl.DataFrame:
    """Remove a label if it contains an earlier label of its side, as "rooms were clean" does "clean", or conversely."""
    numbered = key_points.with_row_index()
    labels = numbered.select(
        *SIDE_KEY, "index", words=pl.col("label").str.to_lowercase().str.extract_all(r"\w+").list.unique()
    )
    pairs = labels.join(labels, on=SIDE_KEY, suffix="_earlier").filter(pl.col("index_earlier") < pl.col("index"))
    shared_count = pl.col("words").list.set_intersection("words_earlier").list.len()
    repetitions = pairs.filter(shared_count == pl.min_horizontal(pl.col("words", "words_earlier").list.len()))
    return numbered.join(repetitions, on="index", how="anti", maintain_order="left").drop("index")


def select_shown_key_points(key_points: pl.DataFrame, shown_sides: pl.DataFrame) -> pl.DataFrame:
    """Return the ranked `key_points` of `shown_sides`, and those without a heading.

    A generic key point is shown only in place of a missing quote.
    """
    on_page = key_points.join(shown_sides.select(*SIDE_KEY, "has_quote"), on=SIDE_KEY)
    on_page = on_page.remove(pl.col("is_generic") & pl.col("has_quote")).drop("has_quote")
    return pl.concat([on_page, key_points.filter(HAS_UNRANKED_TOPIC)]).sort(*SIDE_KEY, "rank")
