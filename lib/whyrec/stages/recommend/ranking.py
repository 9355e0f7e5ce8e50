"""The rankers. Each computes the top items of one task's users from their history and their items' neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from whyrec.explain import top_items
from whyrec.explain.top_items import ItemWeightMatrix
from whyrec.stages.recommend import neighbours
from whyrec.stages.recommend.list_metrics import RANK_CUTOFF, compute_list_metrics
from whyrec.stages.recommend.neighbours import Blend
from whyrec.store.results import StoredTable
from whyrec.util.arrays import unpack_lists
from whyrec.util.hashing import compute_content_id


@dataclass(frozen=True)
class Ranker:
    """The base ranker, which ranks by popularity alone."""

    items: StoredTable  # sorted by item index
    prefix: str = ""  # "fit_" excludes the held-out rows

    def get_popular_items(self, top: int) -> pl.DataFrame:
        """Return the `top` items for a user without likes."""
        eligible = self.items.scan().filter(pl.col("general") > 0, ~pl.col("is_disliked"))
        best = eligible.sort(-pl.col("general"), "item_id").head(top)
        return best.select("item_id", score="general").with_row_index("rank", 1).collect()

    def read_published_items(self) -> pl.DataFrame:
        """Return the table `ranker_items`."""
        return self.items.read().with_columns(node_count=None)

    def build_weight_matrix(self, items: pl.DataFrame, related: pl.DataFrame) -> ItemWeightMatrix:
        """Return the weights of the neighbours in `related`."""
        return ItemWeightMatrix(np.zeros(len(items) + 1, np.int64), np.zeros(0, np.int32), np.zeros(0))

    def select_top_items(self, history: pl.DataFrame, related: pl.DataFrame, top: int) -> pl.DataFrame:
        """Return each user's `top` items, by `item_id`. `history` must be sorted by user."""
        items = self.items.read()
        if self.prefix:
            history = history.remove("held_out")
        ranked = self.rank(items, history, related, top)
        return ranked.with_columns(
            item_id=items["item_id"].gather(ranked["item"]),
            because_item_id=items["item_id"].gather(ranked["because"]),
        ).drop("item", "because")

    def rank(self, items: pl.DataFrame, history: pl.DataFrame, related: pl.DataFrame, top: int) -> pl.DataFrame:
        """Return each user's `top` items, by item index. `related` has the neighbours of the items in `history`."""
        weights = self.build_weight_matrix(items, related)
        general_scores = items[f"{self.prefix}general"].to_numpy()
        is_disliked = None if self.prefix else items["is_disliked"].to_numpy()  # it counts the held-out ratings too
        return top_items.select_top_items(history, weights, general_scores, top, is_disliked=is_disliked)


@dataclass(frozen=True)
class NeighbourRanker(Ranker):
    """Ranks by the item-to-item model of `neighbours`."""

    blend: Blend = Blend()  # noqa: RUF009

    def build_weight_matrix(self, items: pl.DataFrame, related: pl.DataFrame) -> ItemWeightMatrix:
        return neighbours.build_weight_matrix(items, related, self.blend, self.prefix)


@dataclass(frozen=True)
class PageRanker(Ranker):
    """Ranks by Personalized PageRank."""

    node_count: int = 1

    def get_popular_items(self, top: int) -> pl.DataFrame:
        return super().get_popular_items(top).with_columns(pl.col("score") / self.node_count)

    def read_published_items(self) -> pl.DataFrame:
        return self.items.read().with_columns(node_count=max(1, self.node_count))

    def build_weight_matrix(self, items: pl.DataFrame, related: pl.DataFrame) -> ItemWeightMatrix:
        related = related.sort("item")
        targets, offsets = unpack_lists(related["others"], np.int32)
        ranks, _ = unpack_lists(related["ranks"], np.float64)
        return ItemWeightMatrix.from_neighbour_lists(len(items), related["item"], offsets, targets, ranks)

    def rank(self, items: pl.DataFrame, history: pl.DataFrame, related: pl.DataFrame, top: int) -> pl.DataFrame:
        """Return each user's `top` items. `because` is null, since each like changes the others' contributions."""
        factors = top_items.compute_restart_factors(top_items.count_likes_by_user(history), max(1, self.node_count))
        weights = self.build_weight_matrix(items, related)
        ranked = top_items.select_top_items(history, weights, items["general"].to_numpy(), top, factors)
        return ranked.with_columns(because=pl.lit(None, pl.Int32), because_score=pl.lit(None, pl.Float64))


def score_blends(
    items: StoredTable, blends: Sequence[Blend], user_share: float, history: pl.DataFrame, related: pl.DataFrame
) -> pl.DataFrame:
    """Return the NDCG of the held-out likes, with one column per blend and one row per sampled user.

    `user_share` is the fraction of users to sample. `history` must be partitioned by user.
    """
    sample = history.filter(compute_content_id(history["user_id"]) / 2**63 < user_share)
    liked = pl.col("liked")
    held_out = pl.col("held_out")
    sample = sample.filter((liked & held_out).any().over("user_id"), (liked & ~held_out).any().over("user_id"))
    train = sample.remove(held_out)
    truth = sample.filter(liked, held_out)
    item_statistics = items.read()
    related = related.join(train, on="item", how="semi")
    ndcg_by_blend = {}
    for index, blend in enumerate(blends):
        ranked = NeighbourRanker(items, "fit_", blend).rank(item_statistics, train, related, RANK_CUTOFF)
        ndcg_by_blend[str(index)] = compute_list_metrics(ranked, truth, "user_id", "item")["NDCG"]
    return pl.DataFrame(ndcg_by_blend)
