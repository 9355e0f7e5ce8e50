"""Find each user's top unseen items. A score is a sum over the user's liked items, plus a user-independent term."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from whyrec.util.arrays import Array, compute_offsets, encode_runs, kernel

_LIKED_RESTART_SHARE = 0.8  # of PageRank's restart probability; the other nodes share the remainder


class ItemWeightMatrix(NamedTuple):
    """A sparse item-to-item matrix: the amount that a like of each item adds to the scores of other items."""

    offsets: Array  # item i has the entries offsets[i] to offsets[i + 1]
    neighbours: Array
    weights: Array

    @classmethod
    def from_neighbour_lists(
        cls, item_count: int, source_items: pl.Series, offsets: Array, neighbours: Array, weights: Array
    ) -> "ItemWeightMatrix":
        """Build the matrix from the neighbour lists of `source_items`, which must be sorted."""
        lengths = np.zeros(item_count, np.int64)
        lengths[source_items] = np.diff(offsets)
        return cls(compute_offsets(lengths), neighbours, weights)


def count_likes_by_user(history: pl.DataFrame) -> Array:
    """Return each user's number of likes, in the order of `history`."""
    return history.group_by("user_id", maintain_order=True).agg(pl.sum("liked"))["liked"].to_numpy()


class TopItems(NamedTuple):
    """Arrays of shape (user, rank). A missing item or cause is -1."""

    items: Array
    scores: Array
    causes: Array
    cause_scores: Array


def compute_restart_factors(like_counts: Array, node_count: int) -> Array:
    """Return PageRank's restart weights per user: the extra weight of a liked item, and the base weight of any node."""
    base_weights = (1 - _LIKED_RESTART_SHARE * (like_counts > 0)) / (node_count - like_counts.astype(np.int64))
    return np.stack([_LIKED_RESTART_SHARE / like_counts.clip(1) - base_weights, base_weights], axis=1)


def sort_popular_items(general_scores: Array, is_skipped: Array | None = None) -> Array:
    """Return the items that can fill a list, by descending `general_scores`."""
    items = np.argsort(-general_scores, kind="stable")[: np.count_nonzero(general_scores)]
    return items if is_skipped is None else items[~is_skipped[items]]


def compute_top_items(
    user_offsets: Array,
    history_items: Array,
    is_liked: Array,
    related: ItemWeightMatrix,
    general_scores: Array,
    popular_items: Array,
    factors: Array | None,
    top: int,
) -> TopItems:
    """Rank the items of each user, whose history is `history_items[user_offsets[i] : user_offsets[i + 1]]`.

    An item whose general score is 0 is never recommended, and one that no like leads to must be in `popular_items`.
    `factors` has two multipliers per user: for the sum over their likes, and for `general_scores`.
    """
    if factors is None:
        factors = np.ones((len(user_offsets) - 1, 2))
    arrays = (user_offsets, history_items, is_liked, *related, general_scores, popular_items, factors)
    arguments: list[Any] = [*map(_get_read_only_view, arrays), top]
    return TopItems(*_select_top_items(*arguments))


def _get_read_only_view(array: Array) -> Array:
    """Numba would compile a kernel for each combination of writable and read-only arguments."""
    view = array.view()
    view.flags.writeable = False
    return view


def select_top_items(
    history: pl.DataFrame,
    related: ItemWeightMatrix,
    general_scores: Array,
    top: int,
    factors: Array | None = None,
    is_disliked: Array | None = None,
) -> pl.DataFrame:
    """Return each user's `top` items, each with its largest contributor (`because`) and that contribution.

    `history` must be sorted by user. An item for which `is_disliked` is set is never recommended for its popularity
    alone. See `compute_top_items` for the other parameters.
    """
    user_ids, user_offsets = encode_runs(history["user_id"])
    popular_items = sort_popular_items(general_scores, is_disliked)
    history_items = history["item"].to_numpy()
    is_liked = history["liked"].to_numpy()
    items, scores, causes, cause_scores = compute_top_items(
        user_offsets, history_items, is_liked, related, general_scores, popular_items, factors, top
    )
    is_filled = items >= 0
    user_indices, positions = np.nonzero(is_filled)
    columns = {"item": items, "score": scores, "because": causes, "because_score": cause_scores}
    rows = pl.DataFrame({name: values[is_filled] for name, values in columns.items()})
    return rows.with_columns(
        pl.when(pl.col("because") >= 0).then(pl.col("because", "because_score")),
        user_id=user_ids.gather(user_indices),
        rank=positions + 1,
    )


@kernel
def _select_top_items(
    user_offsets: Array,
    history_items: Array,
    is_liked: Array,
    neighbour_offsets: Array,
    neighbours: Array,
    weights: Array,
    general_scores: Array,
    popular_items: Array,
    factors: Array,
    top: int,
) -> tuple[Array, Array, Array, Array]:
    """Return the items, scores, causes and cause scores, each of shape (user, `top`). A missing item or cause is -1."""
    user_count = len(user_offsets) - 1
    best_items = np.full((user_count, top), -1, np.int32)
    best_scores = np.zeros((user_count, top))
    causes = np.full((user_count, top), -1, np.int32)
    cause_scores = np.zeros((user_count, top))

    # These buffers are reused for every user.
    item_count = len(general_scores)
    weight_sums = np.zeros(item_count)
    max_weights = np.zeros(item_count)
    cause_by_item = np.empty(item_count, np.int32)
    candidates = np.empty(item_count, np.int32)
    last_visitor = np.full(item_count, -1)  # the last user who had each item in their history or candidates
    for user in range(user_count):
        start = user_offsets[user]
        end = user_offsets[user + 1]
        seen_items = history_items[start:end]
        last_visitor[seen_items] = user

        # The candidates are the neighbours of the liked items, and enough popular items to fill the list.
        candidate_count = 0
        for liked_item in seen_items[is_liked[start:end]]:
            for edge in range(neighbour_offsets[liked_item], neighbour_offsets[liked_item + 1]):
                item = neighbours[edge]
                if last_visitor[item] != user and general_scores[item] > 0:
                    last_visitor[item] = user
                    weight_sums[item] = 0.0
                    max_weights[item] = 0.0
                    cause_by_item[item] = -1
                    candidates[candidate_count] = item
                    candidate_count += 1
                weight_sums[item] += weights[edge]
                if weights[edge] > max_weights[item]:
                    max_weights[item] = weights[edge]
                    cause_by_item[item] = liked_item
        for item in popular_items[: top + len(seen_items)]:
            if last_visitor[item] != user:
                weight_sums[item] = 0.0
                cause_by_item[item] = -1
                candidates[candidate_count] = item
                candidate_count += 1

        # Insertion sort by descending score, then by ascending item.
        for item in candidates[:candidate_count]:
            score = factors[user, 0] * weight_sums[item] + factors[user, 1] * general_scores[item]
            position = top
            while position and (
                best_items[user, position - 1] < 0
                or (best_scores[user, position - 1], -best_items[user, position - 1]) < (score, -item)
            ):
                position -= 1
                if position + 1 < top:
                    best_items[user, position + 1] = best_items[user, position]
                    best_scores[user, position + 1] = best_scores[user, position]
            if position < top:
                best_items[user, position] = item
                best_scores[user, position] = score
        for position in range(min(top, candidate_count)):
            causes[user, position] = cause_by_item[best_items[user, position]]
            cause_scores[user, position] = max_weights[best_items[user, position]]
    return best_items, best_scores, causes, cause_scores
