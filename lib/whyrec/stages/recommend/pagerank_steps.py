"""Kernels that apply `pagerank` to the stage's working tables."""

import polars as pl

from whyrec.stages.recommend import pagerank
from whyrec.stages.recommend.history import deduplicate_history
from whyrec.store.output import Output
from whyrec.store.results import StoredTable


def emit_shared_likes(item_count: int, _: int, history: pl.DataFrame) -> Output:
    """Store the deduplicated `history`, and emit its two-step walks. The input must be partitioned by user."""
    history = deduplicate_history(history)
    user_count = pl.DataFrame({"likers": [history.filter("liked")["user_id"].n_unique()]})
    return Output(
        {"liking_history": history, "likers": user_count}, rows=pagerank.count_shared_likes(history, item_count)
    )


def store_transitions(shared: pl.DataFrame) -> Output:
    """Store the transition probabilities. `shared` must be partitioned by item."""
    return Output({"transitions": pagerank.compute_transitions(shared)})


def store_related_items(transitions: StoredTable, items: StoredTable, source_transitions: pl.DataFrame) -> Output:
    """Store the top items for each item of `source_transitions`, which is one partition of `transitions`."""
    available = items.select("available").read().to_series().to_numpy()
    return Output({"related_items": pagerank.compute_source_ranks(source_transitions, transitions.read(), available)})


def store_global_ranks(transitions: StoredTable, likers: StoredTable, items: pl.DataFrame) -> Output:
    """Store each item's user-independent score, and the graph's node count. `items` must be the complete table."""
    all_transitions = transitions.read()
    general_scores = pagerank.compute_global_ranks(all_transitions, len(items)) * items["available"].to_numpy()
    node_count = pl.DataFrame({"nodes": [likers.read()["likers"].sum() + all_transitions["item"].n_unique()]})
    return Output({"ranked_items": items.with_columns(general=general_scores), "nodes": node_count})
