"""Describe the most frequent statements, with their wordings, their items and the sentences behind them."""

from typing import NamedTuple

import polars as pl

from whyrec.exclusions.matching import is_excluded
from whyrec.moderation.classifier import mask_harmful
from whyrec.report.evidence import build_evidence
from whyrec.report.item_pages import ItemPages
from whyrec.report.rows import Rows, as_rows, find_group_limit, get_row_index, group_as_columns, join_all
from whyrec.report.tables import ReportTables
from whyrec.store.results import filter_by_keys

_MAX_STATEMENTS = 200
# Each of these limits is over all statements.
_MAX_WORDINGS = 10_000
_MAX_ITEMS = 5_000
_MAX_SENTENCES = 10_000


class Statements(NamedTuple):
    rows: Rows
    evidence: pl.DataFrame


def describe_statements(tables: ReportTables, pages: ItemPages) -> Statements:
    """Return the largest rows of `explanations` without their pulled members, and their sentences on `pages`."""
    ranked = tables.scan("explanations").sort(-pl.col("size"), "explanation_id").head(_MAX_STATEMENTS)
    statements = ranked.with_row_index("number").collect()
    candidates = filter_by_keys(tables.scan("explanation_members"), "explanation_id", statements["explanation_id"])
    attributes = statements.lazy().select("explanation_id", "number", "polarity", main_wording="text")
    members = candidates.remove(is_excluded(tables.exclude)).join(attributes, on="explanation_id")
    totals = members.group_by("number").agg(
        copies=pl.len(), wording_count=pl.n_unique("text"), item_count=pl.n_unique("item_id")
    )
    wordings = _select_wordings(members)
    indexed = pages.attach_item_index(members)
    item_members = indexed.select("number", "item", "polarity", "sentence_id", "review_id").collect(engine="streaming")
    item_counts = _select_items(item_members)
    rows = join_all(
        statements.lazy().select("number", "polarity", "size"),
        "number",
        totals,
        wordings.lazy().group_by("number").agg(pl.first("text")),
        group_as_columns(wordings.lazy(), "number", "wordings"),
        group_as_columns(item_counts.lazy(), "number", "items"),
    )
    sentences = item_members.join(item_counts, on=["number", "item"]).unique(["number", "sentence_id"])
    sampled = _truncate_groups(sentences.sort("sentence_id"), ["number", "item"], _MAX_SENTENCES)
    evidence = build_evidence(sampled.lazy(), pl.format("statement:{}", "number"))
    return Statements(as_rows(rows.drop_nulls("text")), evidence.collect())


def _truncate_groups(rows: pl.DataFrame, key: list[str], max_total: int) -> pl.DataFrame:
    """Keep the first `rows` of each group, up to one limit for all groups at which `max_total` rows remain."""
    limit = find_group_limit(rows.group_by(key).len()["len"], max_total)
    return rows.filter(get_row_index(*key) < limit)


def _select_wordings(members: pl.LazyFrame) -> pl.DataFrame:
    """Return each statement's main wording, and then its most frequent ones."""
    is_main = (pl.col("text") == pl.col("main_wording")).first()
    counts = members.group_by("number", "polarity", "text").agg(copies=pl.len(), is_main=is_main)
    ordered = counts.sort("is_main", "copies", "text", descending=[True, True, False]).collect()
    return mask_harmful(_truncate_groups(ordered, ["number"], _MAX_WORDINGS), "text").select("number", "text", "copies")


def _select_items(members: pl.DataFrame) -> pl.DataFrame:
    counts = members.group_by("number", "item").agg(copies=pl.len(), review_count=pl.n_unique("review_id"))
    return _truncate_groups(counts.sort("copies", "item", descending=[True, False]), ["number"], _MAX_ITEMS)
