"""Recall, NDCG and precision of ranked lists against held-out entries."""

import numpy as np
import polars as pl

RANK_CUTOFF = 10
_DISCOUNTS = 1 / np.log2(np.arange(RANK_CUTOFF) + 2)


def compute_list_metrics(
    ranked: pl.DataFrame, truth: pl.DataFrame, list_column: str, entry_column: str
) -> pl.DataFrame:
    """Return one row of metrics for each value of `list_column` in `truth`.

    Both frames have `list_column` and `entry_column`. `ranked` also has `rank`, which starts at 1.
    """
    hits = truth.unique([list_column, entry_column]).join(
        ranked.filter(pl.col("rank") <= RANK_CUTOFF), on=[list_column, entry_column], how="left"
    )
    totals = hits.group_by(list_column).agg(
        relevant_count=pl.len(), hit_count=pl.count("rank"), gain=(1 / (pl.col("rank") + 1).log(2)).sort().sum()
    )
    ideal_gain = pl.lit(pl.Series(_DISCOUNTS.cumsum())).gather(pl.col("relevant_count").clip(1, RANK_CUTOFF) - 1)
    return totals.sort(list_column).select(
        recall=pl.col("hit_count") / pl.col("relevant_count"),
        NDCG=pl.col("gain") / ideal_gain,
        precision=pl.col("hit_count") / RANK_CUTOFF,
        EXTRA_NDCG=pl.col("gain") / _DISCOUNTS.sum(),  # EXTRA normalises by the gain of a list of only hits
    )
