"""Read and validate a release's stored tables for serving. This module imports neither torch nor Numba."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from whyrec.store.releases import Release
from whyrec.store.results import StoredTable, scan_or_empty
from whyrec.util.errors import UserError


def should_check_generated(release: Release) -> bool:
    """Return the value of `recommend.check_generated` that `release` was built with."""
    settings = release.results["recommend"].manifest.settings if "recommend" in release.results else {}
    return settings.get("check_generated", True)


def require_candidates(tables: Mapping[str, StoredTable]) -> Mapping[str, StoredTable]:
    """Return `tables`, or raise `UserError` if they lack `candidates`."""
    if "candidates" not in tables:
        raise UserError("This release has no table `candidates` to quote from. Run the stages up to justify.")
    return tables


@contextmanager
def detect_deleted_files(tables: Mapping[str, StoredTable]) -> Iterator[None]:
    """Replace a library's own exception with `ReleaseDeletedError` if a file of `tables` is missing."""
    try:
        yield
    except Exception:
        for table in tables.values():
            table.require_complete()
        raise


def read_recommendations(
    tables: Mapping[str, StoredTable], user_id: str | None, select_partitions: Callable[[list[Path]], list[Path]] = list
) -> list[dict[str, Any]] | None:
    """Return the recommendations for `user_id` in rank order, or None if the user is unknown.

    The list is empty if the user has reviewed every available item. `select_partitions` picks the files to scan.
    """
    if "recommendations" not in tables:
        raise UserError("There are no recommendations yet. Run the stage recommend.")

    def read_user_rows(table_name: str) -> pl.DataFrame:
        table = tables[table_name]
        rows = table.scan(select_partitions(table.parts))
        return rows.filter(pl.col("user_id") == pl.lit(user_id, pl.String)).collect()

    rows = read_user_rows("recommendations")
    if rows.is_empty() and read_user_rows("exhausted_users").is_empty():
        return None
    return rows.sort("rank").to_dicts()


def require_ranker_table(tables: Mapping[str, StoredTable], name: str) -> StoredTable:
    """Return the table `name` of the fitted ranker. Versions before 0.3 did not publish it."""
    if name not in tables:
        raise UserError(
            f"This release has no table `{name}`, which baskets, similar items and filtered or longer lists need. "
            "Run the stage recommend with this version: whyrec run --out DIR --from recommend"
        )
    return tables[name]


def read_unavailable_ids(tables: Mapping[str, StoredTable]) -> frozenset[str]:
    """Return the ids of the items that `tables` mark as unavailable."""
    with detect_deleted_files(tables):
        return frozenset(scan_or_empty(tables, "items").filter(available=False).select("item_id").collect()["item_id"])
