"""Compare an item with chosen rivals, topic by topic."""

from collections.abc import Mapping, Sequence

import polars as pl

from whyrec.store.results import StoredTable, filter_by_keys
from whyrec.util.errors import UserError
from whyrec.util.proportions import add_standings

_COUNT_COLUMNS = ("reviews", "praising", "complaining")


def compare_with_rivals(tables: Mapping[str, StoredTable], item_id: str, rival_ids: Sequence[str]) -> pl.DataFrame:
    """Return a row for each rival and each topic on which any of the items has an opinion, the most discussed first.

    With several rivals, the first rows compare with all of them together, and have a null `rival_id`.
    """
    rival_ids = [rival_id for rival_id in dict.fromkeys(rival_ids) if rival_id != item_id]
    if not rival_ids:
        raise UserError(f"Name at least one rival other than {item_id!r}.")
    counts = _read_counts(tables, [item_id, *rival_ids])
    by_rival = counts.remove(item_id=item_id).rename({"item_id": "rival_id"})
    if len(rival_ids) > 1:
        combined = by_rival.group_by("topic", maintain_order=True).agg(pl.sum(*_COUNT_COLUMNS))
        by_rival = pl.concat([combined, by_rival], how="diagonal")
    others = by_rival.select("rival_id", "topic", pl.col(_COUNT_COLUMNS).name.prefix("others_"))
    pairs = counts.filter(item_id=item_id).join(others, on="topic", maintain_order="right")
    reviews = pl.when(pl.col("reviews") > 0).then("reviews")
    return add_standings(
        pairs.select("item_id", "rival_id", pl.exclude("item_id", "rival_id")).with_columns(
            praise_rate=pl.col("praising") / reviews, complaint_rate=pl.col("complaining") / reviews
        )
    )


def _read_counts(tables: Mapping[str, StoredTable], item_ids: Sequence[str]) -> pl.DataFrame:
    """Return `_COUNT_COLUMNS` for each of `item_ids`, in order, and each topic of any of them, with the zeros."""
    if "topic_comparisons" not in tables:
        raise UserError("This release has no table `topic_comparisons`. Run the stages up to analyse.")
    keys = pl.Series("item_id", item_ids, pl.String)
    items = filter_by_keys(tables["items"].scan(), "item_id", keys).select("item_id", "reviews_read").collect()
    if unknown_ids := [item_id for item_id in item_ids if item_id not in items["item_id"]]:
        raise UserError(f"There is no item {', '.join(map(repr, unknown_ids))}. Use item ids from the input.")
    opinions = filter_by_keys(tables["topic_comparisons"].scan(), "item_id", keys)
    counts = opinions.select("item_id", "topic", *_COUNT_COLUMNS).collect()
    totals = counts.group_by("topic").agg(total=(pl.col("praising") + pl.col("complaining")).sum())
    topics = totals.sort(-pl.col("total"), "topic").select("topic")
    grid = (
        keys.to_frame()
        .join(items, on="item_id", maintain_order="left")
        .join(topics, how="cross", maintain_order="left_right")
    )
    # The counts' own denominator has priority, because `items` is newer if `analyse` is stale.
    reviews = pl.col("reviews").max().over("item_id").fill_null(pl.col("reviews_read"))
    filled = grid.join(counts, on=["item_id", "topic"], how="left", maintain_order="left")
    return filled.select("item_id", "topic", reviews, pl.col("praising", "complaining").fill_null(0))
