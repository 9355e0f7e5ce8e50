"""Select the items that get a page, and build each page's counts, trends, key points and published text."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import polars as pl

from whyrec.moderation.classifier import mask_harmful
from whyrec.report.chunks import Chunks, encode_rows
from whyrec.report.rows import get_row_index, group_as_columns, join_all
from whyrec.report.tables import ReportTables
from whyrec.report.timelines import build_timelines, get_month_number, get_period_age, group_trends
from whyrec.schema.tables import TABLES
from whyrec.schema.types import IS_READ, UNCATEGORISED
from whyrec.store.results import filter_by_keys
from whyrec.util.errors import UserError

# A page costs a base amount plus one per review, up to a limit. The budget allows 2,000 pages at the limit.
_PAGE_BUDGET = 130_000
_BASE_PAGE_COST = 5
_MAX_REVIEW_COST = 60
_REVIEWS_PER_CHUNK = 4_000  # a browser parses such a chunk in tens of milliseconds
_RATE_DECIMALS = 4
_PUBLISHED_FIELDS = {"highlights": ("praise", "complaint"), "justifications": ("summary", "text", "complaints")}
_COMPLAINT_FIELDS = ("complaint", "complaints")


@dataclass(frozen=True)
class ItemPages:
    """The pages of some items. Each frame has the column `item`, which is the item's row index in `items`."""

    items: pl.DataFrame
    topic_counts: pl.DataFrame  # the number of reviewers of each polarity
    key_points: pl.DataFrame  # `number` identifies one within its item
    chunks: Chunks

    def attach_item_index(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        return _attach_item_index(rows, self.items)


def _attach_item_index(rows: pl.LazyFrame, items: pl.DataFrame) -> pl.LazyFrame:
    """Return those of `rows` whose `item_id` is in `items`, with the column `item`."""
    matching_rows = filter_by_keys(rows, "item_id", items["item_id"])
    return matching_rows.join(items.lazy().select("item_id", "item"), on="item_id", maintain_order="left")


def build_level_columns(items: pl.LazyFrame) -> dict[str, pl.Expr]:
    """Return the value of each level, by name. The levels are the category and the undeclared columns of `items`."""
    names = [name for name in items.collect_schema() if name not in TABLES["items"].names]
    return {"category": pl.col("category").fill_null(UNCATEGORISED)} | {name: pl.col(name) for name in names}


def select_items(items: pl.LazyFrame, requested_ids: Sequence[str], alert_item_ids: pl.Series) -> pl.DataFrame:
    """Return `requested_ids` or, if there are none, `alert_item_ids` and then the most reviewed of the `items`.

    The levels are moved into the struct `levels`, since the user names them and any name could collide.
    """
    levels = pl.struct(value.alias(name) for name, value in build_level_columns(items).items())
    items = items.select(*TABLES["items"].names, levels=levels)
    has_alert = pl.col("item_id").is_in(alert_item_ids.implode())
    ordered = items.sort(~has_alert, -pl.col("reviews"), "item_id")
    if requested_ids:
        selected = ordered.filter(pl.col("item_id").is_in(list(requested_ids))).collect()
        if unknown_ids := sorted({*requested_ids} - {*selected["item_id"]}):
            raise UserError(f"There is no item {unknown_ids[0]!r}. Use an item id from the input.")
    else:
        page_cost = pl.col("reviews").clip(0, _MAX_REVIEW_COST) + _BASE_PAGE_COST
        selected = ordered.filter(page_cost.cum_sum() <= _PAGE_BUDGET).collect()
    chunk = (pl.col("reviews") + _BASE_PAGE_COST).cum_sum().shift(fill_value=0) // _REVIEWS_PER_CHUNK
    return selected.with_columns(chunk=chunk).with_row_index("item")


def build_item_pages(items: pl.DataFrame, tables: ReportTables, max_bytes: int) -> ItemPages:
    """Return the pages of as many of the first `items` as fit in `max_bytes`."""

    def scan_item_rows(table_name: str) -> pl.LazyFrame:
        return _attach_item_index(tables.scan(table_name), items)

    timelines = build_timelines(scan_item_rows("reviews").filter(IS_READ), "item")
    period_counts = _count_opinions(items, timelines, tables)
    topic_counts = period_counts.group_by("item", "topic").agg(pl.sum("positive", "negative"))
    topic_counts = topic_counts.sort("item", -pl.sum_horizontal("positive", "negative"), "topic")
    key_points = _index_key_points(_attach_item_index(tables.scan_key_points(), items))
    topics = _describe_topics(topic_counts, period_counts, scan_item_rows("topic_comparisons"))
    highlights = scan_item_rows("highlights").sort("rank").select("item", "topic", "verdict", "positive", "negative")
    published_key_points = _index_published_key_points(scan_item_rows("page_key_points"), key_points)
    texts = _mask_published_text({name: scan_item_rows(name) for name in _PUBLISHED_FIELDS})
    pages = join_all(
        items.lazy().select("item", "chunk"),
        "item",
        timelines.lazy().select("item", "timeline"),
        group_as_columns(topics, "item", "topics"),
        group_as_columns(key_points.lazy().drop("key_point_id", "is_generic"), "item", "key_points"),
        group_as_columns(highlights, "item", "highlights"),
        group_as_columns(published_key_points, "item", "published_key_points"),
        group_as_columns(texts.lazy(), "item", "texts"),
        scan_item_rows("justifications").select("item", "reason"),
        scan_item_rows("alert_coverage").select("item", "untested_reason"),
    )
    chunks = encode_rows("items", pages.collect())
    chunk_count = sum(total <= max_bytes for total in accumulate(map(len, chunks.values())))
    kept_items = items.filter(pl.col("chunk").rle_id() < chunk_count)
    is_kept = pl.col("item") < len(kept_items)
    kept_chunks = dict(list(chunks.items())[:chunk_count])
    return ItemPages(kept_items, topic_counts.filter(is_kept), key_points.filter(is_kept), kept_chunks)


def _count_opinions(items: pl.DataFrame, timelines: pl.DataFrame, tables: ReportTables) -> pl.DataFrame:
    """Count the reviewers of each item, topic and period. `age` is null outside the item's timeline.

    This reads `mentions`, since `opinion_trends` lacks the unranked topics, which key points and alerts may have.
    """

    def select_votes(mentions: pl.LazyFrame) -> pl.LazyFrame:
        opinions = _attach_item_index(mentions.remove(polarity="neutral"), items)
        return opinions.select("item", "review_id", "topic", "polarity", "reviewed_at").unique()

    # A review's mentions are in one part, so deduplicating each part bounds the memory.
    votes = pl.concat(map(select_votes, tables.scan_parts("mentions")), parallel=False)
    with_axis = votes.join(timelines.lazy().drop("timeline"), on="item", how="left")
    by_period = with_axis.group_by("item", "topic", age=get_period_age(get_month_number(pl.col("reviewed_at"))))
    polarity = pl.col("polarity")
    counts = by_period.agg(positive=(polarity == "positive").sum(), negative=(polarity == "negative").sum())
    return counts.cast({"positive": pl.Int64, "negative": pl.Int64}).collect(engine="streaming")


def _index_key_points(key_points: pl.LazyFrame) -> pl.DataFrame:
    columns = "item", "key_point_id", "topic", "polarity", "label", "review_count", "is_generic"
    ordered = key_points.sort("item", "polarity", "rank").select(columns)
    return ordered.with_columns(number=get_row_index("item")).collect()


def _index_published_key_points(page_key_points: pl.LazyFrame, key_points: pl.DataFrame) -> pl.LazyFrame:
    numbers = key_points.lazy().select("item", "key_point_id", "number")
    numbered = page_key_points.join(numbers, on=["item", "key_point_id"]).sort("polarity", "rank", "topic")
    return numbered.select("item", "number", "topic", "polarity", "label", "review_count")


def _describe_topics(
    topic_counts: pl.DataFrame, period_counts: pl.DataFrame, comparisons: pl.LazyFrame
) -> pl.LazyFrame:
    """Add each topic's trend, and its `comparisons` with the category, to `topic_counts`."""
    key = ["item", "topic"]
    peer_rates = pl.col("others_praise_rate", "others_complaint_rate").cast(pl.Float64).round(_RATE_DECIMALS)
    peers = comparisons.select(*key, peer_rates, "praise_standing", "complaint_standing")
    return join_all(topic_counts.lazy(), key, group_trends(period_counts.lazy(), "item"), peers)


def _mask_published_text(rows_by_table: dict[str, pl.LazyFrame]) -> pl.DataFrame:
    """Return a row for each of `_PUBLISHED_FIELDS`. An older version selected them without today's moderation."""
    fields = (
        rows_by_table[name].select("item", pl.selectors.matches("^topic$"), field=pl.lit(column), text=column)
        for name, columns in _PUBLISHED_FIELDS.items()
        for column in columns
    )
    texts = pl.concat(fields, how="diagonal").drop_nulls("text")
    polarity = pl.when(pl.col("field").is_in(_COMPLAINT_FIELDS)).then(pl.lit("negative"))
    return mask_harmful(texts.with_columns(polarity=polarity).collect(), "text").drop("polarity")
