"""The stage's second kernel: build each item's page from its counts, key points and quotes."""

import polars as pl

from whyrec.config.sections import Exclude, Justify
from whyrec.exclusions.matching import contains_excluded_text
from whyrec.explain.evidence import MEMBER_COLUMNS
from whyrec.moderation.classifier import classify_harm
from whyrec.nlp.unfit import is_unprintable
from whyrec.schema.counters import CounterLabel
from whyrec.schema.key_point_tables import KEY_POINTS
from whyrec.schema.served_tables import HIGHLIGHTS, PAGE_COUNTS
from whyrec.schema.types import READ_REVIEW_COUNT
from whyrec.stages.justify import highlights, justifications, key_point_selection
from whyrec.stages.justify.candidates import select_candidates
from whyrec.stages.justify.corrections import Corrector
from whyrec.stages.justify.page_counts import COUNT_COLUMNS, IS_ITEM_TOTAL, IS_SIDE, build_page_counts
from whyrec.stages.justify.paper_summaries import summarize_quotes
from whyrec.stages.justify.partition_kernel import select_shortlist
from whyrec.stages.justify.partition_tables import SIDE_KEY, TOPIC_KEY
from whyrec.stages.justify.scores import has_required_fitness, sort_quotes
from whyrec.stages.justify.summary import build_summaries
from whyrec.stages.justify.vectors import WordVectors
from whyrec.store.output import Output
from whyrec.store.results import StoredTable

INPUT_COLUMNS = {
    "items": ["item_id", "category", "reviews", "reviews_read", "favourable", "unfavourable"],
    "key_points": [*SIDE_KEY, *COUNT_COLUMNS, "key_point_id", "label", "label_sentence_id", "is_generic"],
    "explanation_members": MEMBER_COLUMNS,
    "previous_highlights": [*TOPIC_KEY, "verdict"],
    "previous_page_counts": PAGE_COUNTS.names,
}


def build_pages(
    settings: Justify,
    exclude: Exclude,
    vectors: WordVectors | None,
    category_topics: StoredTable | None,
    *,
    items: pl.DataFrame,
    languages: pl.DataFrame,
    sides: pl.DataFrame,
    shortlist: pl.DataFrame,
    key_points: pl.DataFrame = KEY_POINTS.empty,
    explanation_members: pl.DataFrame | None = None,
    previous_highlights: pl.DataFrame = HIGHLIGHTS.empty,
    previous_page_counts: pl.DataFrame = PAGE_COUNTS.empty,
) -> Output:
    """Return the tables of the pages, and `candidates`. The input must be partitioned by `item_id`."""
    # Count.
    items = items.with_columns(reviews=READ_REVIEW_COUNT, all_reviews="reviews")
    sides = _remove_unprintable_topics(sides.group_by(SIDE_KEY).sum(), exclude)
    key_points = _list_printable_key_points(key_points, items, settings, exclude)
    page_counts = build_page_counts(items, sides, key_points, previous_page_counts)
    counts = _add_item_totals(page_counts)
    sides = counts.filter(IS_SIDE).drop("key_point_id")
    key_points = counts.join(key_points.drop(COUNT_COLUMNS), on=[*SIDE_KEY, "key_point_id"])

    # Select.
    key_points = key_point_selection.rank_key_points(key_points, sides)
    quotes = _select_eligible_quotes(select_shortlist(shortlist, settings), sides, key_points, settings)
    sides = highlights.select_sides(sides, quotes, key_points, previous_highlights, settings)
    topics = highlights.build_topic_rows(sides)
    page_rows = topics.drop_nulls("rank").sort("item_id", "rank")
    shown_sides = sides.filter("is_shown").drop_nulls("rank")
    key_points = key_point_selection.select_shown_key_points(key_points, shown_sides)

    # Compose the paragraphs and the summary.
    servable_quotes = quotes.filter("is_servable")
    items = justifications.add_item_counts(items, languages, topics, quotes, settings)
    if settings.summary == "consensus":
        paragraph_quotes = justifications.select_justification_quotes(topics, servable_quotes, items, settings)
    else:
        paragraph_quotes = summarize_quotes(servable_quotes, settings, vectors)
    paragraphs, counters = justifications.build_justifications(items, paragraph_quotes, exclude)
    counters[CounterLabel.ITEMS_WITH_HIGHLIGHT] = page_rows["item_id"].n_unique()
    summaries = build_summaries(_list_claims(sides, key_points))

    candidates = select_candidates(servable_quotes, topics, items, category_topics, explanation_members)
    tables = {
        "highlights": page_rows,
        "page_key_points": key_points,
        "page_counts": page_counts,
        "justifications": paragraphs.join(summaries, on="item_id", how="left", maintain_order="left"),
        "candidates": candidates.with_columns(is_approved=settings.approved_only),
    }
    return Output(tables, counters)


def _remove_unprintable_topics(rows: pl.DataFrame, exclude: Exclude) -> pl.DataFrame:
    names = rows.select(pl.col("topic").unique())
    printable_names = names.filter(classify_harm(names["topic"]).is_null(), ~is_unprintable(pl.col("topic")))
    return rows.join(printable_names, on="topic", how="semi").remove(contains_excluded_text("topic", exclude))


def _list_printable_key_points(
    key_points: pl.DataFrame, items: pl.DataFrame, settings: Justify, exclude: Exclude
) -> pl.DataFrame:
    """Return the corrected candidates. No editor has approved a label, so `approved_only` leaves none."""
    if settings.approved_only:
        key_points = key_points.clear()
    visible = Corrector(settings.corrections, items).list_visible_key_points(key_points)
    candidates = key_point_selection.select_candidate_key_points(visible)
    return _remove_unprintable_topics(candidates, exclude)


def _add_item_totals(page_counts: pl.DataFrame) -> pl.DataFrame:
    totals = page_counts.filter(IS_ITEM_TOTAL).select(
        "item_id",
        reviews="review_count",
        stable_reviews="stable_review_count",
        stable_unfavourable="stable_unfavourable_count",
    )
    return page_counts.select(*PAGE_COUNTS.names, "is_updated").join(totals, on="item_id")


def _select_eligible_quotes(
    quotes: pl.DataFrame, sides: pl.DataFrame, key_points: pl.DataFrame, settings: Justify
) -> pl.DataFrame:
    """Return the `quotes` that are fit enough for their support, best first."""
    side_counts = sides.select(*SIDE_KEY, side_count="stable_review_count")
    leading_ids = key_points.filter(rank=1).select(*SIDE_KEY, leading_id="key_point_id", is_leader_updated="is_updated")
    quotes = quotes.join(side_counts, on=SIDE_KEY, how="left").join(leading_ids, on=SIDE_KEY, how="left")
    eligible = quotes.filter(has_required_fitness(pl.col("side_count").fill_null(1)))
    # Regrouping moves sentences between key points. That must not displace a quote while its side's leader is the same.
    keeps_bonus = pl.col("was_published") & ~pl.col("is_leader_updated")
    return sort_quotes(eligible, settings, (pl.col("key_point_id") == pl.col("leading_id")) | keeps_bonus)


def _list_claims(sides: pl.DataFrame, key_points: pl.DataFrame) -> pl.DataFrame:
    """Return the input of `build_summaries`: the sides that the page's rows state, and its shown `key_points`."""
    count = pl.col("review_count")
    is_stated = pl.any_horizontal("is_shown", "is_dominant", pl.col("verdict") == "mixed")
    topic_claims = (
        sides.drop_nulls("rank")
        .with_columns(opposite_count=count.sum().over(TOPIC_KEY) - count)
        .filter(is_stated)
        .select(
            *SIDE_KEY,
            "verdict",
            "opposite_count",
            "reviews",
            "stable_reviews",
            topic_count=count,
            stable_topic_count="stable_review_count",
            priority=key_point_selection.PRIORITY,
        )
    )
    key_point_claims = key_points.join(
        topic_claims.drop("reviews", "stable_reviews", "priority"), on=SIDE_KEY, how="left"
    )
    return pl.concat([topic_claims, key_point_claims], how="diagonal_relaxed")
