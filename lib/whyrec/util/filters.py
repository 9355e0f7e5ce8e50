"""Filters that count the rows they drop."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import TypeVar

import polars as pl

_Reason = TypeVar("_Reason", bound=str)


def apply_filters(
    rows: pl.DataFrame, row_label: str, drop_conditions: Mapping[_Reason, pl.Expr], unit: str | None = None
) -> tuple[pl.DataFrame, Counter[str]]:
    """Return the rows that match none of `drop_conditions`, and the number dropped for each reason.

    A row counts under the first condition that it matches, and null is no match. With `unit`, the counts are of that
    column's distinct values that lose their last row.
    """

    def count_units(rows: pl.DataFrame) -> int:
        return rows[unit].n_unique() if unit else len(rows)

    drop_counts = Counter[str]()
    previous_count = count_units(rows)
    for reason, condition in drop_conditions.items():
        rows = rows.remove(condition)
        remaining_count = count_units(rows)
        drop_counts[f"{row_label} {reason}"] = previous_count - remaining_count
        previous_count = remaining_count
    return rows, drop_counts


def count_by_label(values: pl.Series, get_label: Callable[[str], str]) -> Counter[str]:
    """Count each non-null value, under the key `get_label(value)`."""
    return Counter({get_label(value): count for value, count in values.drop_nulls().value_counts().rows()})
