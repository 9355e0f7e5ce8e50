"""The batch ranker's model in memory, for ranking one history at a time."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from whyrec.explain import top_items
from whyrec.explain.top_items import ItemWeightMatrix
from whyrec.store.results import StoredTable
from whyrec.util.arrays import Array, flatten_lists


class History(NamedTuple):
    items: Array  # item indices
    is_liked: Array


class ListOptions(NamedTuple):
    category: str | None
    excluded_ids: frozenset[str]
    top: int


@dataclass(frozen=True)
class RankingModel:
    """The tables `ranker_items` and `ranker_neighbours` as arrays, by item index."""

    item_ids: list[str]
    index_by_id: Mapping[str, int]
    indices_by_category: Mapping[str, Array]
    general_scores: Array  # 0 for an item that is never recommended
    is_disliked: Array
    weights: ItemWeightMatrix
    node_count: int | None  # set for PageRank

    @classmethod
    def read(cls, tables: Mapping[str, StoredTable]) -> Self:
        """Load the model from a release's `tables`."""
        items = tables["ranker_items"].read().sort("item")
        related = tables["ranker_neighbours"].read().sort("item")
        neighbours, offsets = flatten_lists(related["neighbours"])
        weights, _ = flatten_lists(related["weights"])
        item_ids = items["item_id"].to_list()
        categories = items.drop_nulls("category").group_by("category").agg("item")
        return cls(
            item_ids=item_ids,
            index_by_id={item_id: index for index, item_id in enumerate(item_ids)},
            indices_by_category={category: np.array(indices) for category, indices in categories.iter_rows()},
            general_scores=items["general"].to_numpy(),
            is_disliked=items["is_disliked"].to_numpy(),
            weights=ItemWeightMatrix.from_neighbour_lists(len(items), related["item"], offsets, neighbours, weights),
            node_count=items.select(pl.first("node_count")).item(),
        )

    def remove_items(self, item_ids: Collection[str]) -> "RankingModel":
        """Return a model that never recommends `item_ids`. A like of one of them still counts."""
        general_scores = self.general_scores.copy()
        general_scores[self.find_indices(item_ids)] = 0
        return replace(self, general_scores=general_scores)

    def find_indices(self, item_ids: Iterable[str]) -> Array:
        """Return the sorted indices of those `item_ids` that the model knows."""
        indices = [self.index_by_id[item_id] for item_id in item_ids if item_id in self.index_by_id]
        return np.array(sorted(indices), np.int32)

    @cached_property
    def _popular_items(self) -> Array:
        return top_items.sort_popular_items(self.general_scores, self.is_disliked)

    @cached_property
    def _all_popular_items(self) -> Array:
        return top_items.sort_popular_items(self.general_scores)

    def rank_items(self, history: History, options: ListOptions) -> list[dict[str, Any]]:
        """Return the `item_id`, `rank`, `score` and cause of the top items that pass the filters of `options`."""
        general_scores = self.general_scores
        # As in the batch, PageRank ranks every item for a user, since the paper's method has no such exception.
        popular_items = self._all_popular_items if self.node_count and len(history.items) else self._popular_items
        if options.category is not None:
            members = self.indices_by_category.get(options.category, np.zeros(0, np.int64))
            general_scores = np.zeros(len(self.item_ids))
            general_scores[members] = self.general_scores[members]
            popular_items = popular_items[general_scores[popular_items] > 0]

        # An excluded item is skipped in the same way as one that the user has seen.
        excluded_items = self.find_indices(options.excluded_ids)
        seen_items = np.concatenate([history.items, excluded_items])
        is_liked = np.concatenate([history.is_liked, np.zeros(len(excluded_items), np.bool_)])
        like_counts = np.array([is_liked.sum()])
        factors = top_items.compute_restart_factors(like_counts, self.node_count) if self.node_count else None
        user_offsets = np.array([0, len(seen_items)])
        top = min(options.top, len(self.item_ids))
        ranked = top_items.compute_top_items(
            user_offsets, seen_items, is_liked, self.weights, general_scores, popular_items, factors, top
        )
        entries = zip(*(values[0].tolist() for values in ranked), strict=True)
        return [
            {"item_id": self.item_ids[item], "rank": rank, "score": score} | self._describe_cause(cause, cause_score)
            for rank, (item, score, cause, cause_score) in enumerate(entries, 1)
            if item >= 0
        ]

    def _describe_cause(self, cause: int, cause_score: float) -> dict[str, Any]:
        if cause < 0 or self.node_count:  # in PageRank, each like changes the others' contributions
            return {}
        return {"because_item_id": self.item_ids[cause], "because_score": cause_score}
