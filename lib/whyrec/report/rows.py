"""Convert tables to the JSON rows that the report's page reads."""

import bisect
from typing import Any

import polars as pl

Rows = list[dict[str, Any]]
_MAX_TEXT_LENGTH = 300  # characters


def truncate_text(text: pl.Expr) -> pl.Expr:
    """Truncate `text` to `_MAX_TEXT_LENGTH` characters plus an ellipsis, if it is longer."""
    return (
        pl.when(text.str.len_chars() > _MAX_TEXT_LENGTH)
        .then(text.str.head(_MAX_TEXT_LENGTH) + "…")
        .otherwise(text)
        .name.keep()
    )


def as_rows(frame: pl.LazyFrame | pl.DataFrame) -> Rows:
    """Return the rows of `frame`, with long texts truncated and NaN as None. Ids stay complete, for links."""
    texts = pl.selectors.string() - pl.selectors.ends_with("_id")
    numbers = pl.selectors.float()
    return frame.lazy().with_columns(truncate_text(texts.as_expr()), numbers.fill_nan(None)).collect().to_dicts()


def group_rows_by_key(key: str, frame: pl.LazyFrame | pl.DataFrame) -> dict[Any, Rows]:
    """Group the rows of `frame` by the column `key`, which is removed from each row."""
    grouped: dict[Any, Rows] = {}
    for row in as_rows(frame):
        grouped.setdefault(row.pop(key), []).append(row)
    return grouped


def group_as_columns(rows: pl.LazyFrame, key: str, name: str) -> pl.LazyFrame:
    """Return a row for each `key`, whose struct `name` has a list for each other column of `rows`, in their order.

    That avoids repeating the column names in JSON. The page's `toRows` converts it back.
    """
    return rows.group_by(key).agg(pl.all()).select(key, pl.struct(pl.exclude(key)).alias(name))


def join_all(rows: pl.LazyFrame, key: str | list[str], *others: pl.LazyFrame) -> pl.LazyFrame:
    """Left-join each of `others` to `rows` on `key`, keeping the order of `rows`."""
    for other in others:
        rows = rows.join(other, on=key, how="left", maintain_order="left")
    return rows


def get_row_index(*group_key: str) -> pl.Expr:
    """Return each row's index in its group, from 0."""
    return pl.int_range(pl.len(), dtype=pl.UInt32).over(group_key)


def find_group_limit(group_sizes: pl.Series, max_total: int) -> int:
    """Return the highest limit on each of `group_sizes` at which they total at most `max_total`."""
    sizes = group_sizes.to_numpy()
    limits = range(1, int(sizes.max(initial=0)) + 1)
    return bisect.bisect_right(limits, max_total, key=lambda limit: int(sizes.clip(max=limit).sum()))
