"""Find the copies of one long text under several users or on several items, by their `copy_key`."""

from collections.abc import Sequence

import polars as pl

from whyrec.schema.drop_reasons import RejectReason
from whyrec.schema.types import Schema
from whyrec.stages.ingest import duplicates

PASTED_COPY = RejectReason.PASTED_COPY.value
_MIN_PASTED_COUNT = 3  # copies; two are usually one customer on two sites, or on two variants of an item

VERDICT_SCHEMA: Schema = duplicates.VERDICT_SCHEMA | {
    "is_pasted": pl.Boolean,
    "copy_has_incentive": pl.Boolean,
    "pasted_author": pl.Int64,
}


def find_repeated_keys(staged_rows: Sequence[pl.LazyFrame]) -> pl.Series:
    """Return each `copy_key` that occurs more than once in `staged_rows`."""
    keys = pl.concat(rows.select("copy_key") for rows in staged_rows).drop_nulls().collect().to_series().sort()
    return keys.filter(keys == keys.shift()).unique()


def find_user_duplicates(keys: pl.DataFrame) -> pl.DataFrame:
    """Return each user's duplicate verdicts, and the other rows with a `copy_key`, as input for `find_copies`.

    The input must be partitioned by `group`. The output has a new `group`, which is equal for copies.
    """
    verdicts = duplicates.find_duplicates(keys)
    candidates = keys.drop_nulls("copy_key").join(verdicts, on=["piece", "row"], how="anti")
    rows = pl.concat([verdicts, candidates.with_columns(is_shared=False)], how="diagonal_relaxed")
    return rows.with_columns(group=pl.coalesce("copy_key", "content_key"))


def find_copies(rows: pl.DataFrame) -> pl.DataFrame:
    """Add the columns of `VERDICTS` to the output of `find_user_duplicates`, which must be partitioned by `group`.

    Each item keeps its earliest copy, so a later copy never changes it. Ties are broken by content, not by row order.
    """
    is_candidate = pl.col("copy_key").is_not_null() & pl.col("duplicate").is_null()
    earliest_first = rows.filter(is_candidate).sort(
        "time", -pl.col("trust"), "content_key", "piece", "row", nulls_last=True
    )
    is_first = pl.struct("copy_key", "item_key").is_first_distinct()
    is_pasted = pl.len().over("copy_key") >= _MIN_PASTED_COUNT
    is_unidentified = pl.col("is_shared") | (pl.col("trust") == duplicates.PLACEHOLDER)
    has_several_authors = ((pl.col("user_key").n_unique() > 1) | is_unidentified.any()).over("copy_key")
    verdicts = earliest_first.with_columns(
        duplicate=pl.when(~is_first).then(pl.lit(PASTED_COPY)),
        is_pasted=is_pasted,
        copy_has_incentive=pl.col("has_incentive").any().over("copy_key"),
        pasted_author=pl.when(is_pasted & has_several_authors).then("copy_key"),
    )
    return pl.concat([rows.remove(is_candidate), verdicts], how="diagonal_relaxed")
