"""Leave out the rows of erased users: by their id, and by the content of their reviews."""

from collections import Counter
from typing import NamedTuple

import polars as pl

from whyrec.exclusions.content_digests import (
    ErasureFilter,
    build_candidates,
    find_erasures_by_content,
    find_erasures_by_user,
)
from whyrec.store.results import CACHE_PREFIX

ERASED_REVIEWS = f"{CACHE_PREFIX}erased_reviews"  # digests of the erased users' reviews that the store did not have yet
_USER_COLUMNS = ("user_id", "written_user", "shared_name")
_RECORD_FIELDS = ("item_id", "text", "reviewed_at")


class FilteredRows(NamedTuple):
    rows: pl.DataFrame
    removed_counts: Counter[str]  # by erasure
    candidates: list[pl.DataFrame]  # for `ERASED_REVIEWS`


def remove_erased_rows(rows: pl.DataFrame, erased: ErasureFilter) -> FilteredRows:
    """`rows` are staged or stored reviews, events or rejects."""
    if not erased:
        return FilteredRows(rows, Counter(), [])
    reviews = parse_rejects(rows) if "record" in rows and "item_id" not in rows else rows
    by_content = find_erasures_by_content(reviews, erased)
    by_user = (find_erasures_by_user(rows[name], erased) for name in _USER_COLUMNS if name in rows)
    erasures = pl.select(pl.coalesce(*by_user, by_content)).to_series()
    unknown_reviews = reviews.with_columns(erasure=erasures).filter(erasures.is_not_null() & by_content.is_null())
    candidates = [build_candidates(erased.key, unknown_reviews)] if "text" in reviews and len(unknown_reviews) else []
    return FilteredRows(rows.filter(erasures.is_null()), Counter(erasures.drop_nulls()), candidates)


def parse_rejects(rejects: pl.DataFrame) -> pl.DataFrame:
    """Add the item, text and time of each copy and older version of a review, from its `record`."""
    return rejects.with_columns(
        pl.col("record").str.json_path_match(f"$.{name}").alias(name) for name in _RECORD_FIELDS
    )
