"""Reuse per-review work from a stage's previous result.

The stage writes cache tables, with one part for each part of its input. They hold hashes and numbers, never text,
and only for the result's own reviews. They affect speed only, never a table's values.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from whyrec.io import filesystem
from whyrec.store.results import CACHE_PREFIX, Result

SAMPLES_TABLE = f"{CACHE_PREFIX}samples"
_SAMPLE_SIZE = 256
_MAX_PARTS = 8  # bounds the reading if the input's order has changed completely


def sample_review_ids(review_ids: pl.Series) -> pl.DataFrame:
    """Return the sample that identifies a part in a later run. Ids are hashes, so the lowest are a uniform sample."""
    return review_ids.unique().bottom_k(_SAMPLE_SIZE).sort().to_frame("review_id")


@dataclass(frozen=True)
class PreviousResultCache:
    """The tables of a previous result that was computed with the same code and settings."""

    parts: Mapping[str, Sequence[Path]]
    samples: pl.DataFrame  # `review_id`, and the index of its `part`

    @classmethod
    def from_result(cls, result: Result | None, method: str) -> "PreviousResultCache | None":
        """Return the cache of `result`, or None unless it is complete and its `Manifest.method` equals `method`."""
        if result is None or result.manifest.method != method or SAMPLES_TABLE not in result.cache:
            return None
        tables = result.tables | result.cache
        parts = {name: table.find_parts() for name, table in tables.items()}
        if any(len(parts[name]) < table.size.parts for name, table in tables.items()):
            return None
        samples = [
            filesystem.scan_parquet([path]).with_columns(part=index) for index, path in enumerate(parts[SAMPLES_TABLE])
        ]
        return cls(parts, pl.concat(samples).collect())

    def scan_overlapping_parts(self, review_ids: pl.Series, *tables: str) -> list[pl.LazyFrame]:
        """Scan, for each of `tables`, the parts that overlap most with `review_ids`. Return [] if no sample matches."""
        matches = self.samples.filter(pl.col("review_id").is_in(review_ids.unique().implode()))
        part_indices = matches["part"].value_counts().top_k(_MAX_PARTS, by=["count", "part"])["part"].sort()
        if part_indices.is_empty():
            return []
        return [filesystem.scan_parquet([self.parts[name][index] for index in part_indices]) for name in tables]
