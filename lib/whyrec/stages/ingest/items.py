"""Build the table `items` from the catalogue and from each item's reviews and events."""

from collections import Counter
from collections.abc import Iterable

import polars as pl

from whyrec.schema.counters import CounterLabel
from whyrec.schema.drop_reasons import DropUnit
from whyrec.schema.tables import ITEMS
from whyrec.schema.types import IS_LIKED, IS_READ, TIME, Schema
from whyrec.stages.ingest.duplicates import COPY, SUPERSEDED
from whyrec.stages.ingest.rows import LEVEL_COLUMN_PREFIX, decode_level_name, encode_level_name
from whyrec.stages.ingest.second_pass import StagedPartition
from whyrec.store.output import Output
from whyrec.util.filters import count_by_label

TOTALS_SCHEMA = {"item_id": pl.String, "item_title": pl.String, "last_reviewed_at": TIME}
_REVIEW_COUNTS = {
    "reviews": pl.len(),
    "favourable": IS_LIKED.sum(),
    "unfavourable": (~IS_LIKED).sum(),
    "reviews_read": IS_READ.sum(),
    "reviews_incentivized": pl.sum("has_incentive"),
    "reviews_pasted": pl.sum("is_pasted"),
}
TOTALS_SCHEMA |= dict.fromkeys(_REVIEW_COUNTS, pl.Int64)
_ITEM_ATTRIBUTES = {"item_id": pl.String, "title": pl.String, "category": pl.String, "available": pl.Boolean}
ENTRY_SCHEMA = _ITEM_ATTRIBUTES | {"source": pl.String, "row": pl.Int64, "reason": pl.String, "record": pl.String}
_REVIEW_FILE_SUFFIX = " of the reviews"  # marks a level that the catalogue has too, whose value has priority
_LEVELS = pl.selectors.starts_with(LEVEL_COLUMN_PREFIX)


def build_level_schema(levels: Iterable[str]) -> Schema:
    """Return the columns in which totals and entries carry `levels`."""
    return {encode_level_name(level): pl.String for level in levels}


def count_reviews(reviews: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Return one partition's review counts per item. An item with only `events` has null counts."""
    title = pl.min("item_title") if "item_title" in reviews else pl.lit(None)
    totals = reviews.group_by("item_id").agg(
        _LEVELS.min(),
        item_title=title,
        last_reviewed_at=pl.max("reviewed_at"),
        **_REVIEW_COUNTS,
    )
    return pl.concat([totals, events.select("item_id").unique()], how="diagonal_relaxed")


def read_entries(partition: StagedPartition) -> pl.DataFrame:
    """Return the catalogue entries in `partition`, with their row numbers in the source file."""
    entries = partition.scan().with_columns(row=pl.col("row") + pl.col("offset"))
    return entries.select(*ENTRY_SCHEMA, _LEVELS).collect()


def as_entries(items: pl.DataFrame) -> pl.DataFrame:
    """Convert stored `items` to catalogue entries."""
    levels = pl.exclude(ITEMS.names).name.map(encode_level_name)
    return items.select(*_ITEM_ATTRIBUTES, levels, source=None, row=None, reason=None, record=None)


def build_items(totals: pl.DataFrame, entries: pl.DataFrame | None = None) -> Output:
    """Return `items` and the catalogue's `rejects`. `totals` and `entries` must be partitioned by `item_id`."""
    has_catalogue = entries is not None
    entries = _mark_duplicates(pl.DataFrame(schema=ENTRY_SCHEMA) if entries is None else entries)
    valid_entries = entries.filter(pl.col("reason").is_null())
    rejects = entries.drop_nulls("reason")
    item_totals = totals.group_by("item_id").agg(
        pl.sum(*_REVIEW_COUNTS), pl.max("last_reviewed_at"), pl.min("item_title"), _LEVELS.min()
    )
    joined = valid_entries.join(item_totals, on="item_id", how="full", coalesce=True, suffix=_REVIEW_FILE_SUFFIX)
    level_columns = sorted({*entries.select(_LEVELS).columns, *totals.select(_LEVELS).columns})
    levels = {
        decode_level_name(name): pl.coalesce(pl.selectors.by_name(name, name + _REVIEW_FILE_SUFFIX, require_all=False))
        for name in level_columns
    }
    items = joined.with_columns(
        pl.col("title").fill_null(pl.col("item_title")),
        pl.col("available").fill_null(True),
        pl.col(*_REVIEW_COUNTS).fill_null(0),
    ).select(*ITEMS.names, **levels)
    counts = Counter[str]({CounterLabel.ITEMS_NOT_IN_CATALOGUE: (len(items) - len(valid_entries)) * has_catalogue})
    counts += count_by_label(rejects["reason"], DropUnit.CATALOGUE_ROWS.format_label)
    tables = {"items": items.sort("item_id")}
    if len(rejects):
        tables["rejects"] = rejects.with_columns(user_id=None).sort("source", "row")
    return Output(tables, counts)


def _mark_duplicates(entries: pl.DataFrame) -> pl.DataFrame:
    """Set `reason` on all but one entry of each item. Ties are broken by content, not by row order."""
    is_conflicting = pl.col("item_id").is_duplicated() & pl.col("reason").is_null()
    content = pl.col(*_ITEM_ATTRIBUTES, *entries.select(_LEVELS).columns)
    conflicts = entries.filter(is_conflicting).sort(content, "source", "row", nulls_last=True)
    is_repeat = ~pl.col("item_id").is_first_distinct()
    is_copy = pl.all_horizontal(content.eq_missing(content.first().over("item_id")))
    marked = conflicts.with_columns(
        reason=pl.when(is_repeat & is_copy).then(pl.lit(COPY)).when(is_repeat).then(pl.lit(SUPERSEDED)),
        record=pl.struct(*_ITEM_ATTRIBUTES).struct.json_encode(),
    )
    return pl.concat([entries.remove(is_conflicting), marked])
