"""The fitted ranker, with which a reader ranks items on request, and the substitutes that it implies."""

import polars as pl

from whyrec.schema.columns import ITEM_ID, USER_ID
from whyrec.schema.types import Column, Table

_ITEM_INDEX = Column("item", pl.Int32, "The item's index in order of `item_id`.")

SIMILAR_ITEMS = Table(
    "similar_items",
    "Each item's substitutes: its neighbours in the same category that are available and not mostly disliked.",
    (
        ITEM_ID,
        Column("similar_item_id", pl.String, "The substitute."),
        Column("rank", pl.Int32, "The rank by descending score, from 1."),
        Column("score", pl.Float64, "The amount that a like of `item_id` adds to the substitute's score."),
    ),
)
RANKER_ITEMS = Table(
    "ranker_items",
    "One row for each item that the ranker knows.",
    (
        _ITEM_INDEX,
        ITEM_ID,
        Column("category", pl.String, "As in `items`."),
        Column("general", pl.Float64, "The user-independent score. An item with 0 is never recommended."),
        Column("is_disliked", pl.Boolean, "Whether most of its ratings are below the top third of the scale."),
        Column("node_count", pl.Int64, "The number of nodes in PageRank's graph; null for the default ranker."),
    ),
)
RANKER_NEIGHBOURS = Table(
    "ranker_neighbours",
    "One row for each item that has neighbours.",
    (
        _ITEM_INDEX,
        Column("neighbours", pl.List(pl.Int32), "The index of each neighbour."),
        Column("weights", pl.List(pl.Float64), "The amount that a like of the item adds to each neighbour's score."),
    ),
)
RANKER_HISTORIES = Table(
    "ranker_histories",
    "One row for each user and each item for which they have a review or an event, latest first.",
    (USER_ID, _ITEM_INDEX, Column("liked", pl.Boolean, "Whether it is one of the likes that the ranker uses.")),
)
USER_PRAISE = Table(
    "user_praise",
    "The sentences that `because_sentence_id` can cite: one for each user, item and praised topic.",
    (
        Column("key", pl.Int64, "A hash of the user, the item and the topic."),
        Column("sentence_id", pl.Int64, "The user's most confident praise."),
    ),
)
