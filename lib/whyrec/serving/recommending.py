"""Recommend items for a user or a basket: from the stored list where it suffices, and otherwise on request."""

from typing import Any

import numpy as np
import polars as pl

from whyrec.exclusions.matching import is_excluded
from whyrec.explain.causes import add_user_praise, compute_praise_keys
from whyrec.schema.served_tables import RECOMMENDATIONS
from whyrec.serving.ranking_model import History, ListOptions
from whyrec.serving.snapshots import Snapshot
from whyrec.serving.tables import detect_deleted_files, read_recommendations
from whyrec.store.results import StoredTable, filter_by_keys
from whyrec.util.hashing import compute_partition

Rows = list[dict[str, Any]]
_NO_USER_ID = ""  # no user has it, and it is hashed faster than a null


def recommend_for_user(
    snapshot: Snapshot, user_id: str | None, category: str | None, excluded_ids: frozenset[str], top: int | None
) -> Rows:
    """Return the `top` rows for `user_id`, or as many as the batch stored if `top` is None."""
    with detect_deleted_files(snapshot.tables):
        stored_rows = _read_stored_rows(snapshot, user_id)
        options = ListOptions(category, excluded_ids, top or len(stored_rows))
        available_rows = [row for row in stored_rows if row["item_id"] not in snapshot.unavailable_ids]
        is_stored_list = category is None and not excluded_ids and options.top <= len(stored_rows)
        if is_stored_list and (available_rows == stored_rows or not snapshot.has_ranking_model):
            return [row | {"rank": rank} for rank, row in enumerate(available_rows[: options.top], 1)]
        return _rank_for_user(snapshot, user_id, options)


def recommend_for_basket(snapshot: Snapshot, item_ids: frozenset[str], options: ListOptions) -> Rows:
    """Return the rows of a user who likes exactly `item_ids` and has written no review."""
    model = snapshot.ranking_model
    items = model.find_indices(item_ids)
    ranked = model.rank_items(History(items, np.ones(len(items), np.bool_)), options)
    return explain_list(snapshot, None, ranked)


def explain_list(snapshot: Snapshot, user_id: str | None, ranked: Rows) -> Rows:
    """Return the rows of `recommendations` that add a quote to each of `ranked`, which is one user's list."""
    if not ranked:
        return []
    explained = snapshot.explainer.explain_list(user_id or _NO_USER_ID, [row["item_id"] for row in ranked]).to_dicts()
    return [row | ranking | {"user_id": user_id} for row, ranking in zip(explained, ranked, strict=True)]


def add_cited_texts(snapshot: Snapshot, rows: Rows) -> Rows:
    """Add `because_text` to one user's `rows`: the text of `because_sentence_id`, unless it has been excluded."""
    citing_rows = [row for row in rows if row["because_sentence_id"] is not None]
    text_by_id = {}
    if citing_rows:
        with detect_deleted_files(snapshot.tables):
            sentences = (
                snapshot.tables["sentences"]
                .scan()
                .filter(
                    pl.col("item_id").is_in([row["because_item_id"] for row in citing_rows]),
                    pl.col("sentence_id").is_in([row["because_sentence_id"] for row in citing_rows]),
                    user_id=citing_rows[0]["user_id"],
                )
            )
            if snapshot.withholding:
                sentences = sentences.remove(is_excluded(snapshot.withholding.exclude))
            text_by_id = dict(sentences.select("sentence_id", "text").collect().rows())
    return [row | {"because_text": text_by_id.get(row["because_sentence_id"])} for row in rows]


def _read_stored_rows(snapshot: Snapshot, user_id: str | None) -> Rows:
    """Return the batch's list for `user_id`, or the most popular items for an unknown user."""
    tables = snapshot.tables
    rows = read_recommendations(tables, user_id, lambda parts: [parts[_find_partition(user_id, len(parts))]])
    if rows is None:
        return explain_list(snapshot, user_id, tables["popular_items"].read().sort("rank").to_dicts())
    if snapshot.withholding:
        return snapshot.filter_rows("recommendations", pl.DataFrame(rows, tables["recommendations"].schema)).to_dicts()
    return rows


def _rank_for_user(snapshot: Snapshot, user_id: str | None, options: ListOptions) -> Rows:
    model = snapshot.ranking_model
    histories = _scan_partition(snapshot.tables["ranker_histories"], user_id)
    history = histories.filter(pl.col("user_id") == pl.lit(user_id, pl.String)).collect()
    ranked = model.rank_items(History(history["item"].to_numpy(), history["liked"].to_numpy()), options)
    rows = pl.DataFrame(explain_list(snapshot, user_id, ranked), RECOMMENDATIONS.schema)
    praise = filter_by_keys(_scan_partition(snapshot.tables["user_praise"], user_id), "key", compute_praise_keys(rows))
    return add_user_praise(rows, praise.collect()).to_dicts()


def _scan_partition(table: StoredTable, user_id: str | None) -> pl.LazyFrame:
    parts = table.parts
    return table.scan([parts[_find_partition(user_id, len(parts))]])


def _find_partition(user_id: str | None, partition_count: int) -> int:
    return compute_partition(pl.Series([user_id], dtype=pl.String).to_frame(), partition_count)[0]
