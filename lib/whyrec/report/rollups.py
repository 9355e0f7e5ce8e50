"""Build the pages of the roll-ups: the items that share a value of a level, such as a category or a brand."""

from typing import NamedTuple

import polars as pl

from whyrec.report.chunks import Chunks, encode_rows
from whyrec.report.item_pages import ItemPages, build_level_columns
from whyrec.report.rows import find_group_limit, get_row_index, group_as_columns, join_all
from whyrec.report.tables import ReportTables
from whyrec.report.timelines import MONTHS_PER_QUARTER, build_timelines, get_month_number, get_period_age, group_trends
from whyrec.schema.types import IS_READ

_MAX_ROLLUPS = 500  # over all levels
_MAX_TOPICS = 120  # of a roll-up; more than there are general topics
_MAX_KEY_POINTS = 20_000  # over all roll-ups
_MAX_KEY_POINT_MEMBERS = 25
_ROLLUPS_PER_CHUNK = 20
_LEVEL_KEY = ["level", "value"]
_KEY_POINT_KEY = ["item_id", "key_point_id"]


class RollupPages(NamedTuple):
    rollups: pl.DataFrame  # `rollup` is the row index
    chunks: Chunks


def build_rollup_pages(tables: ReportTables, item_pages: ItemPages) -> RollupPages:
    """Return the pages of each level's most reviewed values."""
    rollups = _select_rollups(tables.scan("level_topics"))
    if rollups.is_empty():
        return RollupPages(rollups, {})

    def attach_rollup_index(rows: pl.LazyFrame) -> pl.LazyFrame:
        return rows.join(rollups.lazy().select(*_LEVEL_KEY, "rollup"), on=_LEVEL_KEY, maintain_order="left")

    items = tables.scan("items")
    item_values = pl.concat(
        items.select("item_id", level=pl.lit(level), value=value) for level, value in build_level_columns(items).items()
    )
    reviews = tables.scan("reviews").filter(IS_READ).select("item_id", "reviewed_at")
    timelines = build_timelines(reviews.join(attach_rollup_index(item_values), on="item_id"), "rollup")
    topics = _select_topics(
        attach_rollup_index(tables.scan("level_topics")), attach_rollup_index(tables.scan("level_trends")), timelines
    )
    all_key_points = attach_rollup_index(tables.scan("level_key_points"))
    key_point_counts = all_key_points.group_by("rollup").agg(key_point_count=pl.len()).collect()
    max_key_points = find_group_limit(key_point_counts["key_point_count"], _MAX_KEY_POINTS)
    key_points = _select_key_points(all_key_points, max_key_points, tables, item_pages)
    pages = join_all(
        rollups.lazy().select("rollup", "chunk"),
        "rollup",
        timelines.lazy().select("rollup", "timeline"),
        group_as_columns(topics, "rollup", "topics"),
        group_as_columns(key_points, "rollup", "key_points"),
        key_point_counts.lazy(),
    )
    return RollupPages(rollups, encode_rows("rollups", pages.collect()))


def _select_rollups(level_topics: pl.LazyFrame) -> pl.DataFrame:
    """Return the most reviewed values. The levels take turns, so that one with many values displaces no other."""
    values = level_topics.group_by(_LEVEL_KEY).agg(pl.max("items"), reviews_read=pl.max("reviews"))
    ranked = values.sort("reviews_read", "value", descending=[True, False]).with_columns(
        rank=get_row_index("level"), value_count=pl.len().over("level")
    )
    selected = ranked.sort("rank", "level").head(_MAX_ROLLUPS).drop("rank").with_row_index("rollup")
    return selected.with_columns(chunk=pl.col("rollup") // _ROLLUPS_PER_CHUNK).collect()


def _select_topics(level_topics: pl.LazyFrame, level_trends: pl.LazyFrame, timelines: pl.DataFrame) -> pl.LazyFrame:
    """Return the most discussed topics of each roll-up, with their trends."""
    counts = {"positive": "praising", "negative": "complaining"}
    ordered = level_topics.select("rollup", "topic", **counts).sort(-pl.sum_horizontal(*counts), "topic")
    topics = ordered.filter(get_row_index("rollup") < _MAX_TOPICS)
    is_charted_period = (pl.col("period") == "quarter") == (pl.col("period_months") == MONTHS_PER_QUARTER)
    periods = level_trends.join(timelines.lazy().drop("timeline"), on="rollup").filter(is_charted_period)
    period_counts = periods.select("rollup", "topic", **counts, age=get_period_age(get_month_number(pl.col("starts"))))
    return join_all(topics, ["rollup", "topic"], group_trends(period_counts, "rollup"))


def _select_key_points(
    groups: pl.LazyFrame, max_count: int, tables: ReportTables, item_pages: ItemPages
) -> pl.LazyFrame:
    """Return `max_count` of each roll-up's key point `groups`, with their labels and the members that have a page."""
    labels = tables.scan_key_points().select(*_KEY_POINT_KEY, "label", "is_generic")
    members = pl.col("item_ids", "key_point_ids").list.head(_MAX_KEY_POINT_MEMBERS)
    labelled = groups.with_columns(members).join(labels, on=_KEY_POINT_KEY)
    ordered = labelled.sort("is_generic", -pl.col("review_count"), *_KEY_POINT_KEY)
    # The polarities take turns, so that frequent praise displaces no complaint.
    ordered = ordered.sort(get_row_index("rollup", "polarity"), "polarity").with_columns(number=get_row_index("rollup"))
    selected = ordered.filter(pl.col("number") < max_count).collect().lazy()
    key = ["rollup", "number"]
    member_ids = selected.select(*key, item_id="item_ids", key_point_id="key_point_ids")
    item_key_points = item_pages.key_points.lazy().select(
        "item", "key_point_id", members=pl.struct("item", "number", "review_count", "label")
    )
    member_lists = (
        item_pages.attach_item_index(member_ids.explode(_KEY_POINT_KEY, empty_as_null=False))
        .join(item_key_points, on=["item", "key_point_id"], maintain_order="left")
        .group_by(key)
        .agg("members")
    )
    columns = selected.select(*key, "topic", "polarity", "label", "review_count", "items")
    return join_all(columns, key, member_lists)
