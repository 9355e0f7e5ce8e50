"""Describe the alerts, and list the recent complaints behind each."""

from typing import NamedTuple

import polars as pl

from whyrec.report.evidence import build_evidence
from whyrec.report.item_pages import ItemPages
from whyrec.report.rows import Rows, as_rows, join_all
from whyrec.report.tables import ReportTables
from whyrec.report.timelines import get_month_number
from whyrec.store.results import filter_by_keys

_MAX_ALERTS = 200
_ALERT_WEIGHT = 1_000  # so that an alert's reviews are the last to be omitted
_KEY_POINT_KEY = ["item_id", "key_point_id"]


class AlertDetails(NamedTuple):
    rows: Rows
    evidence: pl.DataFrame


def select_alerts(tables: ReportTables) -> pl.DataFrame:
    """Return the strongest alerts. `number` is the row index."""
    ranked = tables.scan("rising_complaints").sort("rank", "p_value", "item_id", "topic").head(_MAX_ALERTS)
    item_ids = pl.coalesce("item_ids", pl.concat_list("item_id").list.drop_nulls())
    related_topics = pl.col("related_topics").fill_null([])
    return ranked.with_columns(related_topics, item_ids=item_ids).with_row_index("number").collect()


def count_tested_items(tables: ReportTables) -> Rows:
    """Return the number of items for each `untested_reason`, which is null for those that were tested."""
    counts = tables.scan("alert_coverage").drop_nulls("item_id").group_by("untested_reason").agg(items=pl.len())
    return as_rows(counts.sort("items", "untested_reason", descending=True))


def describe_alerts(alerts: pl.DataFrame, tables: ReportTables, pages: ItemPages) -> AlertDetails:
    """Return a row for each of `alerts`, and their complaints about the items of `pages`."""
    key_point_ids = alerts.lazy().select("number", "key_point_id", item_id=pl.col("item_ids").list.first())
    candidates = filter_by_keys(tables.scan_key_points(), "key_point_id", alerts["key_point_id"])
    key_points = key_point_ids.join(candidates, on=_KEY_POINT_KEY).select("number", "label", "sentence_ids").collect()
    indexed = pages.attach_item_index(_select_complaints(alerts, key_points, tables))
    complaints = indexed.with_columns(review_count=pl.col("review_id").n_unique().over("number", "item")).collect()
    counts = complaints.lazy().select("number", "item_id", "review_count").unique()
    counts = counts.sort("review_count", "item_id", descending=[True, False])
    described = join_all(
        alerts.lazy().drop("sentence_ids", "review_ids", "key_point_id"),
        "number",
        key_points.lazy().select("number", "label"),
        counts.group_by("number").agg(evidence=pl.struct("item_id", "review_count")),
    )
    since = pl.col("since")
    rows = as_rows(described.with_columns(since.dt.date(), month=get_month_number(since)))
    evidence = build_evidence(complaints.lazy(), pl.format("alert:{}", "number"), _ALERT_WEIGHT)
    return AlertDetails(rows, evidence.collect())


def _select_complaints(alerts: pl.DataFrame, key_points: pl.DataFrame, tables: ReportTables) -> pl.LazyFrame:
    """Return the sentences that each of `alerts` counts on its main items, and its examples, the latest first."""
    review_ids = alerts["review_ids"].explode(empty_as_null=False).drop_nulls()
    example_ids = alerts["sentence_ids"].explode(empty_as_null=False).drop_nulls()
    is_candidate = pl.col("review_id").is_in(review_ids.implode()) | pl.col("sentence_id").is_in(example_ids.implode())
    mentions = (
        tables.scan("mentions").filter(is_candidate, polarity="negative")
        if len(alerts)
        else tables.scan("mentions").clear()
    )
    mentions = mentions.select(
        "item_id", "review_id", "sentence_id", "polarity", "reviewed_at", mentioned_topic="topic"
    )
    members = key_points.lazy().select("number", member_ids="sentence_ids")
    criteria = alerts.lazy().select("number", "topic", "basis", "item_ids", "review_ids", "sentence_ids")
    alert_items = criteria.join(members, on="number", how="left").with_columns(item_id=pl.col("item_ids"))
    sentence_id = pl.col("sentence_id")
    is_on_subject = (
        pl.when(pl.col("basis") == "key_point")
        .then(sentence_id.is_in(pl.col("member_ids")))
        .otherwise((pl.col("basis") == "rating") | (pl.col("mentioned_topic") == pl.col("topic")))
    )
    is_counted = pl.col("review_id").is_in(pl.col("review_ids")) & is_on_subject
    pairs = alert_items.explode("item_id", empty_as_null=False).join(mentions, on="item_id")
    matches = pairs.filter(is_counted | sentence_id.is_in(pl.col("sentence_ids")))
    distinct = matches.select("number", "item_id", "review_id", "sentence_id", "polarity", "reviewed_at").unique()
    return distinct.sort("reviewed_at", "sentence_id", descending=True, nulls_last=True)
