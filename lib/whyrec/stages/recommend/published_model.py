"""Publish the fitted ranker, so that a reader ranks on request with the same model."""

import numpy as np
import polars as pl

from whyrec.stages.recommend.ranking import Ranker
from whyrec.store.output import Output
from whyrec.util.arrays import to_list_column


def store_neighbours(ranker: Ranker, related: pl.DataFrame) -> Output:
    """Store `ranker_neighbours` and `similar_items` for `related`, which has one row per item."""
    items = ranker.items.read()
    matrix = ranker.build_weight_matrix(items, related)
    rows = items.select(
        "item",
        neighbours=to_list_column(matrix.neighbours, matrix.offsets),
        weights=to_list_column(matrix.weights, matrix.offsets),
    )
    sources = np.repeat(np.arange(len(items)), np.diff(matrix.offsets))
    edges = pl.DataFrame({"item": sources, "other": matrix.neighbours, "score": matrix.weights})
    return Output(
        {
            "ranker_neighbours": rows.filter(pl.col("neighbours").list.len() > 0),
            "similar_items": _select_substitutes(items, edges),
        }
    )


def _select_substitutes(items: pl.DataFrame, edges: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of `similar_items` among `edges`, whose `item` and `other` are row indices of `items`."""
    categories = items["category"].rank("dense")
    is_eligible = (items["general"] > 0) & ~items["is_disliked"]
    substitutes = edges.filter(
        categories.gather(edges["item"]).eq_missing(categories.gather(edges["other"])),
        is_eligible.gather(edges["other"]),
        pl.col("item") != pl.col("other"),
        pl.col("score") > 0,
    )
    ranked = substitutes.sort("item", -pl.col("score"), "other")
    return ranked.with_columns(
        item_id=items["item_id"].gather(ranked["item"]),
        similar_item_id=items["item_id"].gather(ranked["other"]),
        rank=pl.int_range(1, pl.len() + 1).over("item"),
    )
