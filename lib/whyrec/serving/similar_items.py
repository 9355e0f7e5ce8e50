"""Find an item's substitutes, and those among them that are significantly better on a topic."""

from collections.abc import Mapping

import polars as pl

from whyrec.serving.arguments import InvalidFieldError
from whyrec.serving.recommending import Rows, explain_list
from whyrec.serving.rivals import compare_with_rivals
from whyrec.serving.snapshots import Snapshot
from whyrec.serving.tables import detect_deleted_files, require_ranker_table
from whyrec.store.results import StoredTable, filter_by_keys
from whyrec.util.errors import UserError

QUOTE_FIELDS = ("explanation", "topic", "sentence_ids", "review_id")
COUNT_FIELDS = ("reviews", "praising", "complaining")


def find_substitutes(snapshot: Snapshot, item_id: str, better_on: str | None, top: int) -> Rows:
    """Return the first `top` rows of `similar_items` for `item_id` that pass the filters, each with a quote."""
    tables = snapshot.tables
    with detect_deleted_files(tables):
        stored = require_ranker_table(tables, "similar_items").scan().filter(item_id=item_id).collect()
        substitutes = stored.remove(pl.col("similar_item_id").is_in(snapshot.unavailable_ids)).sort("rank")
        if better_on is None:
            rows = _add_quotes(snapshot, substitutes.head(top).to_dicts())
        else:
            rows = _select_better_items(snapshot, item_id, substitutes, better_on).head(top).to_dicts()
    return [row | {"rank": rank} for rank, row in enumerate(rows, 1)]


def _add_quotes(snapshot: Snapshot, rows: Rows) -> Rows:
    quotes = explain_list(snapshot, None, [{"item_id": row["similar_item_id"]} for row in rows])
    return [row | {name: quote[name] for name in QUOTE_FIELDS} for row, quote in zip(rows, quotes, strict=True)]


def _select_better_items(snapshot: Snapshot, item_id: str, substitutes: pl.DataFrame, topic: str) -> pl.DataFrame:
    """Keep the `substitutes` that are significantly better than `item_id` on `topic` and have a quote that praises it.

    Without the quote, an item that lacks the feature would qualify, since nobody complains about it.
    """
    _require_topic(snapshot.tables, topic)
    if substitutes.is_empty():
        return substitutes
    comparisons = compare_with_rivals(snapshot.tables, item_id, substitutes["similar_item_id"].to_list())
    counts = comparisons.filter(topic=topic, standing="worse").select(
        *COUNT_FIELDS,
        *(pl.col(f"others_{name}").alias(f"similar_{name}") for name in COUNT_FIELDS),
        similar_item_id="rival_id",
    )
    quotes = _read_best_quotes(snapshot, substitutes["similar_item_id"], topic)
    quoted = substitutes.join(quotes, on="similar_item_id", maintain_order="left")
    return quoted.join(counts, on="similar_item_id", maintain_order="left")


def _read_best_quotes(snapshot: Snapshot, item_ids: pl.Series, topic: str) -> pl.DataFrame:
    """Return the `QUOTE_FIELDS` of the best candidate on `topic`, for each of `item_ids` that has one."""
    candidates = filter_by_keys(snapshot.tables["candidates"].scan(), "item_id", item_ids)
    on_topic = snapshot.filter_rows("candidates", candidates.filter(pl.col("topics").list.first() == topic).collect())
    best = on_topic.sort(-pl.col("appeal"), "sentence_id").unique("item_id", keep="first")
    return best.select(
        similar_item_id="item_id",
        explanation="text",
        topic=pl.lit(topic),
        sentence_ids=pl.concat_list("sentence_id"),
        review_id="review_id",
    )


def _require_topic(tables: Mapping[str, StoredTable], topic: str) -> None:
    if "topic_comparisons" not in tables:
        raise UserError("`better_on` needs the table `topic_comparisons`, which this release lacks. Run analyse.")
    if tables["topic_comparisons"].select("topic").scan().filter(topic=topic).head(1).collect().is_empty():
        raise InvalidFieldError("better_on", f"must be a topic of the table `topic_comparisons`, not {topic!r}.")
