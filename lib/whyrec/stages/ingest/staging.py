"""The first pass: each task parses its input splits into staged files, and reports their statistics."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from whyrec.config.sections import Ingest
from whyrec.exclusions.content_digests import ErasureFilter
from whyrec.exclusions.erased_rows import remove_erased_rows
from whyrec.io import filesystem
from whyrec.io.layouts import Layout
from whyrec.io.readers.batches import Batch, Header, InputSplit
from whyrec.io.readers.dispatch import SplitReader
from whyrec.io.sources import Source
from whyrec.stages.ingest import rows as typed_rows
from whyrec.stages.ingest.plans import ReadPlan
from whyrec.store.output import create_attempt_id
from whyrec.util.arrays import Array

_FILE_BYTES = 16 << 20
_BOUNDARY_CANDIDATES_PER_FILE = 256
_ROW_GROUP_SIZE = 1 << 13  # the second pass reads slices


class StagedFile(NamedTuple):
    content: Path | pl.DataFrame  # a DataFrame when running without Spark
    row_count: int
    byte_count: int
    boundary_candidates: dict[str, Array]  # candidate partition boundaries: each `row` and its content `key`

    def scan(self) -> pl.LazyFrame:
        return (
            self.content.lazy() if isinstance(self.content, pl.DataFrame) else filesystem.scan_parquet([self.content])
        )


@dataclass
class StagingReport:
    files: list[StagedFile] = field(default_factory=list)
    headers: dict[int, Header] = field(default_factory=dict)  # by split index
    lines: dict[int, int] = field(default_factory=dict)  # by split index
    statistics: list[pl.DataFrame] = field(default_factory=list)  # one per file; see `_compute_statistics`
    unreadable: Counter[str] = field(default_factory=Counter)  # optional fields
    erased: Counter[str] = field(default_factory=Counter)  # rows, by digest
    erased_reviews: list[pl.DataFrame] = field(default_factory=list)  # see `ERASED_REVIEWS`

    def add(self, other: "StagingReport") -> None:
        """Merge `other` into this report."""
        self.files += other.files
        self.statistics += other.statistics
        self.erased_reviews += other.erased_reviews
        self.headers.update(other.headers)
        self.lines.update(other.lines)
        self.unreadable.update(other.unreadable)
        self.erased.update(other.erased)


@dataclass(frozen=True)
class Stager:
    layout: Layout
    plans: Mapping[Header, ReadPlan]
    settings: Ingest
    erased: ErasureFilter = field(default_factory=ErasureFilter)
    directory: Path | None = None  # if None, the rows stay in memory

    def read(self, splits: Sequence[InputSplit]) -> StagingReport:
        """Read and stage `splits`. A split whose header has no plan is skipped until the next round."""
        reader = SplitReader(
            self.layout, lambda header: self.plans[header].projection if header in self.plans else None
        )
        report = self.stage_batches(
            reader.read_batches(splits), {split.number: split.source for split in splits}, splits[0].number
        )
        report.headers = reader.headers
        report.lines = reader.line_counts
        return report

    def stage_batches(
        self, batches: Iterable[tuple[Header, Batch]], sources: Mapping[int, Source], task: int
    ) -> StagingReport:
        """Convert `batches` and write them to staged files. `sources` maps split indices to their sources."""
        report = StagingReport()
        for rows in _coalesce_frames(self._convert(batch, header, sources, report) for header, batch in batches):
            content = self.directory / f"{task}-{create_attempt_id()}.parquet" if self.directory else rows
            if not isinstance(content, pl.DataFrame):
                with filesystem.replace_atomically(content, durable=False) as path:
                    rows.write_parquet(path, compression="lz4", statistics=False, row_group_size=_ROW_GROUP_SIZE)
            report.files.append(
                StagedFile(content, len(rows), int(rows.estimated_size()), _find_boundary_candidates(rows))
            )
            report.statistics.append(_compute_statistics(rows))
        return report

    def _convert(
        self, batch: Batch, header: Header, sources: Mapping[int, Source], report: StagingReport
    ) -> pl.DataFrame:
        typed = typed_rows.convert_batch(batch, self.plans[header], self.settings, sources)
        report.unreadable.update(typed.count_unreadable())
        filtered = remove_erased_rows(typed.rows, self.erased)
        report.erased.update(filtered.removed_counts)
        report.erased_reviews += filtered.candidates
        return filtered.rows.drop("written_user", strict=False)


def _coalesce_frames(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Concatenate consecutive `frames` until they reach `_FILE_BYTES`."""
    buffer = []
    buffered_bytes = 0.0
    for frame in filter(len, frames):
        buffer.append(frame)
        buffered_bytes += frame.estimated_size()
        if buffered_bytes >= _FILE_BYTES:
            yield pl.concat(buffer)
            buffer = []
            buffered_bytes = 0
    if buffer:
        yield pl.concat(buffer)


def _find_boundary_candidates(rows: pl.DataFrame) -> dict[str, Array]:
    """Return the row with the minimum key in each window of `rows`. Only reviews have keys."""
    keys = rows.get_column("content_key", default=pl.zeros(len(rows), pl.Int64, eager=True)).fill_null(0).to_numpy()
    window_size = math.ceil(len(rows) / _BOUNDARY_CANDIDATES_PER_FILE)
    indices = np.array(
        [start + keys[start : start + window_size].argmin() for start in range(0, len(rows), window_size)]
    )
    return {"row": indices, "key": keys[indices]}


def _compute_statistics(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the row count, first row and date-order evidence per split, reject reason and rating."""
    month_first = pl.col("month_first")
    day_first = pl.col("day_first")
    rating = pl.when(pl.col("out_of").is_null()).then(pl.col("rating").round(2))
    return rows.group_by("piece", "reason", rating).agg(
        rows=pl.len().cast(pl.Int64),
        first_row=pl.min("row"),
        with_denominator=pl.col("out_of").count().cast(pl.Int64),
        day_first=(month_first.is_null() & day_first.is_not_null()).sum().cast(pl.Int64),
        month_first=(day_first.is_null() & month_first.is_not_null()).sum().cast(pl.Int64),
        ambiguous=month_first.filter(month_first != day_first).first(),
    )
