"""Personalized PageRank over the bipartite graph of users and their liked items. Items are integer indices.

Two steps of the walk lead from an item to an item, which eliminates the user nodes. The result is linear in the restart
vector, so it is computed once per item, and a user's result is a sum over their liked items.
"""

import numpy as np
import polars as pl
from scipy import sparse

from whyrec.schema.types import Schema
from whyrec.util.arrays import Array, kernel, pack_lists

DAMPING = 0.85
SHARED_LIKE_SCHEMA: Schema = {"item": pl.Int32, "other": pl.Int32, "weight": pl.Int64}
_MAX_NEIGHBOURS = 200  # per item, both in its transitions and in its results
_WEIGHT_SCALE = 1 << 30  # weights are fixed-point integers, so their sum does not depend on the order
_POWER_ITERATIONS = 64
_MIN_RESIDUAL = 1e-9  # the forward push stops at this threshold
# The step budget of the forward push from one item.
_STEPS_PER_LIKE = 10_000
_MAX_STEPS = 4_000_000
_LARGE_CATALOGUE = 30_000  # above this item count, the budget is divided in proportion
_MAX_BUDGET_DIVISOR = 10


def count_shared_likes(history: pl.DataFrame, item_count: int) -> pl.DataFrame:
    """Return the users' contribution to the two-step walks between items. `history` must be partitioned by user."""
    likes = history.filter("liked")
    user_indices = likes["user_id"].rle_id().to_numpy()
    user_degrees = np.bincount(user_indices)
    edges = (user_indices, likes["item"].to_numpy())
    shape = (len(user_degrees), item_count)
    incoming = sparse.csr_array((np.ones(len(user_indices), np.int64), edges), shape)
    outgoing = sparse.csr_array((_WEIGHT_SCALE // user_degrees[user_indices], edges), shape)
    walks = (incoming.T @ outgoing).tocoo()
    return pl.DataFrame(
        dict(zip(SHARED_LIKE_SCHEMA, (walks.row, walks.col, walks.data), strict=True)), SHARED_LIKE_SCHEMA
    )


def compute_transitions(shared: pl.DataFrame) -> pl.DataFrame:
    """Return the `probability` of each two-step walk, and the `likes` of its source item.

    `shared` must be partitioned by item. An item's self-loop has the largest weight, so it is always kept.
    """
    summed = shared.group_by("item", "other").agg(pl.sum("weight"))
    total = pl.sum("weight").over("item")
    probabilities = summed.with_columns(probability=pl.col("weight") / total, likes=(total / _WEIGHT_SCALE).round())
    best_first = probabilities.sort("item", -pl.col("weight"), pl.col("other") != pl.col("item"), "other")
    return best_first.filter(pl.int_range(pl.len()).over("item") < _MAX_NEIGHBOURS).drop("weight")


def _build_matrix(rows: pl.DataFrame, value_column: str, item_count: int) -> sparse.csr_array:
    return sparse.csr_array(
        (rows[value_column].to_numpy(), (rows["item"].to_numpy(), rows["other"].to_numpy())), (item_count, item_count)
    )


def compute_global_ranks(all_transitions: pl.DataFrame, item_count: int) -> Array:
    """Return each item's PageRank for a restart weight of 1 at every user and item."""
    self_loops = all_transitions.filter(pl.col("item") == pl.col("other"))
    restart = np.zeros(item_count)
    restart[self_loops["item"]] = (1 - DAMPING) * (1 + DAMPING * self_loops["probability"] * self_loops["likes"])
    matrix = _build_matrix(all_transitions, "probability", item_count).T.tocsr()
    ranks = restart
    for _ in range(_POWER_ITERATIONS):
        ranks = restart + DAMPING**2 * (matrix @ ranks)
    return ranks


def compute_source_ranks(
    source_transitions: pl.DataFrame, all_transitions: pl.DataFrame, available: Array
) -> pl.DataFrame:
    """Return the top available items by PageRank, for a restart at each item of `source_transitions`.

    `source_transitions` is one partition of `all_transitions`.
    """
    sources = source_transitions.unique("item").sort("item")
    matrix = _build_matrix(all_transitions, "probability", len(available))
    budget_divisor = np.clip(len(available) / _LARGE_CATALOGUE, 1, _MAX_BUDGET_DIVISOR)
    budgets = ((sources["likes"] + 4) * _STEPS_PER_LIKE / budget_divisor).clip(0, _MAX_STEPS).to_numpy()
    offsets, neighbours, ranks = _run_forward_push(
        sources["item"].to_numpy(), budgets, matrix.indptr, matrix.indices, matrix.data, available
    )
    return sources.select("item", others=pack_lists(neighbours, offsets), ranks=pack_lists(ranks, offsets))


@kernel
def _run_forward_push(
    sources: Array, budgets: Array, offsets: Array, neighbours: Array, probabilities: Array, available: Array
) -> tuple[Array, Array, Array]:
    """Run forward push (Andersen, Chung and Lang) from each source until its step budget is exhausted.

    Return the offsets of each source's results, their items, and their ranks.
    """
    capacity = len(sources) * _MAX_NEIGHBOURS
    result_offsets = np.zeros(len(sources) + 1, np.int64)
    result_items = np.empty(capacity, np.int32)
    result_ranks = np.empty(capacity)
    result_count = 0
    # A source reaches few items. They get consecutive slots in order of discovery, so that scans stay in the CPU cache.
    slot_by_item = np.full(len(available), -1, np.int32)
    item_by_slot = np.empty(len(available), np.int32)
    pushed = np.zeros(len(available))
    residuals = np.zeros(len(available))
    for source_index in range(len(sources)):
        item_by_slot[0] = sources[source_index]
        slot_by_item[sources[source_index]] = 0
        residuals[0] = 1.0
        slot_count = 1
        step_count = 0
        threshold = 0.5
        while step_count < budgets[source_index] and threshold > _MIN_RESIDUAL:
            previous_step_count = step_count
            for slot in range(slot_count):
                residual = residuals[slot]
                if residual >= threshold:
                    pushed[slot] += residual
                    residuals[slot] = 0.0
                    start = offsets[item_by_slot[slot]]
                    end = offsets[item_by_slot[slot] + 1]
                    for edge in range(start, end):
                        neighbour = neighbours[edge]
                        if slot_by_item[neighbour] < 0:
                            item_by_slot[slot_count] = neighbour
                            slot_by_item[neighbour] = slot_count
                            slot_count += 1
                        residuals[slot_by_item[neighbour]] += DAMPING**2 * residual * probabilities[edge]
                    step_count += end - start
            threshold /= 4 if step_count == previous_step_count else 1.25  # faster if the scan pushed nothing
            step_count += slot_count

        items = item_by_slot[:slot_count]
        ranks = (1 - DAMPING) * (pushed[:slot_count] + residuals[:slot_count]) * available[items]
        for slot in _select_top_slots(items, ranks):
            result_items[result_count] = items[slot]
            result_ranks[result_count] = ranks[slot]
            result_count += ranks[slot] > 0
        result_offsets[source_index + 1] = result_count

        slot_by_item[items] = -1
        pushed[:slot_count] = 0.0
        residuals[:slot_count] = 0.0
    return result_offsets, result_items[:result_count], result_ranks[:result_count]


@kernel
def _select_top_slots(items: Array, ranks: Array) -> Array:
    """Return the slots with the highest `ranks`, unordered. Ties at the cutoff go to the lowest `items`."""
    if len(ranks) <= _MAX_NEIGHBOURS:
        return np.arange(len(ranks))
    cutoff = np.partition(ranks, len(ranks) - _MAX_NEIGHBOURS)[len(ranks) - _MAX_NEIGHBOURS]
    above = np.flatnonzero(ranks > cutoff)
    tied = np.flatnonzero(ranks == cutoff)
    return np.concatenate((above, tied[np.argsort(items[tied])[: _MAX_NEIGHBOURS - len(above)]]))
