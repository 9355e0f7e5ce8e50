"""The default ranker: a sparse item-to-item model after RP3-beta (Paudel et al. 2017), blended with topic similarity.

A like of item i adds to the score of item j:

    like_share(j) * (shared(i, j) / sqrt(users(i)) / users(j) ** popularity_power + topic_weight * similarity(i, j)**2)

Each user who has both items adds 1 / sqrt(their item count) to `shared`. Each statistic is also computed without the
held-out rows, in a column with the prefix `fit_`.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from whyrec.explain.top_items import ItemWeightMatrix
from whyrec.schema.types import Schema
from whyrec.util.arrays import Array, encode_runs, pack_lists, unpack_lists

ITEM_COUNT_SCHEMA: Schema = {"item": pl.Int32} | dict.fromkeys(("users", "likes", "fit_users", "fit_likes"), pl.Int64)
SHARED_USER_SCHEMA: Schema = {"item": pl.Int32, "other": pl.Int32, "shared": pl.Int64, "fit_shared": pl.Int64}
_MAX_USER_NEIGHBOURS = 100  # per item, by shared users
_MAX_TOPIC_NEIGHBOURS = 20  # per item, by topic similarity, from the remaining pairs
_WEIGHT_SCALE = 1 << 20  # weights are fixed-point integers, so their sum does not depend on the order
_MAX_POPULARITY_SCORE = 1e-6  # popularity only breaks ties


class Blend(NamedTuple):
    """The two tunable parameters of the scoring formula."""

    popularity_power: float = 0.3
    topic_weight: float = 0.3


BLENDS = [Blend(power, weight) for power in (0, 0.15, 0.3, 0.45) for weight in (0.03, 0.1, 0.3, 1)]


def count_users(history: pl.DataFrame) -> pl.DataFrame:
    """Return each item's user and like counts in `history`, with and without the held-out rows."""
    liked, is_fit = pl.col("liked"), ~pl.col("held_out")
    return history.group_by("item").agg(
        users=pl.len(), likes=liked.sum(), fit_users=is_fit.sum(), fit_likes=(liked & is_fit).sum()
    )


def add_item_statistics(items: pl.DataFrame, counts: pl.DataFrame) -> pl.DataFrame:
    """Add each item's `like_share` and its popularity score, `general`, from the partial `counts` of all tasks.

    The ratings in `items` also count, since reviewers may be anonymous. The `fit_` columns use only the history.
    """
    counted = items.join(counts.group_by("item").sum(), on="item", how="left").fill_null(0).sort("item")
    likes = pl.col("likes") + pl.col("favourable")
    users = pl.col("users") + pl.col("favourable") + pl.col("unfavourable")
    popularity = {"general": pl.max_horizontal("likes", "favourable"), "fit_general": pl.col("fit_likes")}
    return counted.with_columns(
        like_share=(likes + 1) / (users + 1),
        fit_like_share=(pl.col("fit_likes") + 1) / (pl.col("fit_users") + 1),
        **{
            name: _MAX_POPULARITY_SCORE * count / count.max().clip(1) * pl.col("available")
            for name, count in popularity.items()
        },
    )


def count_shared_users(item_count: int, history: pl.DataFrame) -> pl.DataFrame:
    """Return the contribution of the users in `history` to each item pair. `history` must be sorted by user."""
    linked = history.filter("linked")
    all_weights = _compute_cooccurrence(linked, item_count)
    fit_weights = _compute_cooccurrence(linked.remove("held_out"), item_count)
    combined = (all_weights + 1j * fit_weights).tocoo()  # a complex entry holds both weights of a pair
    columns = (combined.row, combined.col, combined.data.real, combined.data.imag)
    rows = pl.DataFrame(dict(zip(SHARED_USER_SCHEMA, columns, strict=True)))
    return rows.cast(SHARED_USER_SCHEMA).filter(pl.col("item") != pl.col("other"))


def _compute_cooccurrence(history: pl.DataFrame, item_count: int) -> sparse.csr_array:
    """Return the item-to-item matrix of `shared`, scaled by `_WEIGHT_SCALE`."""
    user_indices = history["user_id"].rle_id().to_numpy()
    user_degrees = np.bincount(user_indices)
    edges = (user_indices, history["item"].to_numpy())
    shape = (len(user_degrees), item_count)
    weights = (_WEIGHT_SCALE / np.sqrt(user_degrees[user_indices])).round()
    incidence = sparse.csr_array((np.ones(len(user_indices)), edges), shape)
    return incidence.T @ sparse.csr_array((weights, edges), shape)


def find_nearest_neighbours(
    items: pl.DataFrame, shared_pairs: pl.DataFrame, similar_pairs: pl.DataFrame
) -> pl.DataFrame:
    """Return one row per item, with its neighbours in packed columns. The pairs must be partitioned by item."""
    pair_key = pl.col("item").cast(pl.Int64) * len(items) + pl.col("other")  # one key sorts far faster than two
    rows = pl.concat([shared_pairs, similar_pairs], how="diagonal").fill_null(0)
    eligible = rows.filter(items["general"].gather(rows["other"]) > 0).with_columns(pair=pair_key).sort("pair")
    pairs = eligible.group_by("pair", maintain_order=True).agg(
        pl.first("item", "other"), pl.sum("shared", "fit_shared") / _WEIGHT_SCALE, pl.max("similarity")
    )
    strength = pairs["shared"] / (items["users"].clip(1) ** Blend().popularity_power).gather(pairs["other"])
    _, item_offsets = encode_runs(pairs["item"])
    kept = pairs.filter(_select_neighbours(item_offsets, strength.to_numpy(), pairs["similarity"].to_numpy()))
    source_items, offsets = encode_runs(kept["item"])
    weights = kept.select(pl.col("shared", "fit_shared", "similarity").cast(pl.Float32))
    columns = {column.name: pack_lists(column.to_numpy(writable=True), offsets) for column in (kept["other"], *weights)}
    return pl.DataFrame({"item": source_items, **columns})


def _select_neighbours(offsets: Array, strength: Array, similarity: Array) -> Array:
    """Return a mask of each item's strongest pairs, plus the most similar of its remaining pairs.

    Ties are broken by `similarity`, and then by input order.
    """
    is_kept = np.ones(len(strength), np.bool_)
    for item in np.flatnonzero(np.diff(offsets) > _MAX_USER_NEIGHBOURS):
        start = offsets[item]
        end = offsets[item + 1]
        by_similarity = start + np.argsort(-similarity[start:end], kind="stable")
        by_strength = by_similarity[np.argsort(-strength[by_similarity], kind="stable")]
        is_kept[by_strength[_MAX_USER_NEIGHBOURS:]] = False
        remaining = by_similarity[~is_kept[by_similarity] & (similarity[by_similarity] > 0)]
        is_kept[remaining[:_MAX_TOPIC_NEIGHBOURS]] = True
    return is_kept


def build_weight_matrix(
    items: pl.DataFrame, neighbours: pl.DataFrame, blend: Blend, prefix: str = ""
) -> ItemWeightMatrix:
    """Apply the scoring formula to `neighbours`. The `prefix` "fit_" excludes the held-out rows."""
    neighbours = neighbours.sort("item")
    targets, offsets = unpack_lists(neighbours["other"], np.int32)
    shared = unpack_lists(neighbours[f"{prefix}shared"], np.float32)[0].astype(float)
    similarity = unpack_lists(neighbours["similarity"], np.float32)[0].astype(float)
    user_counts: Array = items[f"{prefix}users"].to_numpy().clip(1)
    source_factors = np.repeat(user_counts[neighbours["item"]] ** -0.5, np.diff(offsets))
    target_factors = (user_counts**-blend.popularity_power)[targets]
    weights = shared * source_factors * target_factors + blend.topic_weight * similarity**2
    like_shares = items[f"{prefix}like_share"].to_numpy()[targets]
    return ItemWeightMatrix.from_neighbour_lists(
        len(items), neighbours["item"], offsets, targets, weights * like_shares
    )
