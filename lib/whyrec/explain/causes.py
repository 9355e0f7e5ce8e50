"""Cite the user's own praise of the item that caused a recommendation."""

import polars as pl

from whyrec.util.hashing import compute_content_id


def add_user_praise(rows: pl.DataFrame, praise: pl.DataFrame) -> pl.DataFrame:
    """Fill in `because_sentence_id` of `rows` of `recommendations` from `praise`, which has rows of `user_praise`."""
    cited = compute_praise_keys(rows).to_frame("key").join(praise, on="key", how="left", maintain_order="left")
    return rows.with_columns(because_sentence_id=cited["sentence_id"])


def compute_praise_keys(rows: pl.DataFrame) -> pl.Series:
    """Return the `key` in `user_praise` for each of the `rows` of `recommendations`."""
    return compute_content_id(*rows["user_id", "because_item_id", "topic"])
