"""Steps that need all examples at once: the k-core, the split by time, and training coverage of every id."""

import polars as pl

from whyrec.config.sections import Examples
from whyrec.stages.ingest.ids import SPLIT_BY_BUCKET

COLUMNS = ["example_id", "user_id", "item_id", "reviewed_at", "split"]


def is_needed(settings: Examples) -> bool:
    return settings.core > 1 or settings.split == "time" or settings.cover


def filter_k_core(rows: pl.DataFrame, k: int) -> pl.DataFrame:
    """Return the largest subset of `rows` in which every user and every item has at least `k` rows."""
    rows = rows.drop_nulls("user_id")
    previous_count = -1
    while len(rows) != previous_count:
        previous_count = len(rows)
        rows = rows.filter(pl.len().over("user_id") >= k, pl.len().over("item_id") >= k)
    return rows


def ensure_training_coverage(rows: pl.DataFrame) -> pl.DataFrame:
    """Move to training the first row of each user and item that has none there."""
    for id_column in (pl.col("user_id"), pl.col("item_id")):
        unseen = id_column.is_not_null() & ~(pl.col("split") == "train").any().over(id_column)
        rows = rows.with_columns(
            split=pl.when(unseen & id_column.is_first_distinct()).then(pl.lit("train")).otherwise("split")
        )
    return rows


def assign_splits(rows: pl.DataFrame, settings: Examples) -> pl.DataFrame:
    """Return the `rows` that `settings` retains, with their final `split`."""
    rows = (filter_k_core(rows, settings.core) if settings.core > 1 else rows).sort("reviewed_at", "example_id")
    if settings.split == "time":  # undated rows sort first, so they are in the training split
        decile = pl.int_range(pl.len()) * 10 // pl.len()
        rows = rows.with_columns(split=decile.replace_strict(SPLIT_BY_BUCKET, default="train"))
    return ensure_training_coverage(rows) if settings.cover else rows
