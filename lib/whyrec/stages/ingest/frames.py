"""Ingest a catalog table or a DataFrame. Spark reads it, and its rows are then staged like those of a file."""

from collections.abc import Iterator, Sequence

import polars as pl

from whyrec.io.layouts import Layout
from whyrec.io.readers.batches import Batch, Header
from whyrec.io.readers.parquet_files import convert_rows
from whyrec.io.sources import Source
from whyrec.stages.ingest.plans import ReadPlan, Sample, make_plan
from whyrec.stages.ingest.staging import Stager, StagingReport


def plan_frame(source: Source, layout: Layout, names: Sequence[str], sample: Sequence[pl.DataFrame]) -> ReadPlan:
    """Return the read plan of `source`, inferred from a `sample` of its columns `names`."""
    rows = pl.concat(sample) if sample else pl.DataFrame(schema=dict.fromkeys(names, pl.String))
    batch = _convert_frame(rows, names, split_index=0, first_row=1)
    return make_plan(Header("table", source.input_index, tuple(names)), Sample(batch, {}, [source]), layout)


def _convert_frame(frame: pl.DataFrame, names: Sequence[str], split_index: int, first_row: int) -> Batch:
    """Name the columns of `frame`, and convert their types as the Parquet reader does."""
    table = frame.to_arrow(compat_level=pl.CompatLevel.oldest()).rename_columns(list(names))
    return convert_rows(table, names, split_index, first_row)


def stage_partition(
    stager: Stager,
    plan: ReadPlan,
    first_split_index: int,
    names: Sequence[str],
    partition: int,
    frames: Iterator[pl.DataFrame],
) -> StagingReport:
    """Stage the `frames` of one Spark `partition` as one input split."""
    split_index = first_split_index + partition
    row_count = 0

    def iter_batches() -> Iterator[tuple[Header, Batch]]:
        nonlocal row_count
        for frame in frames:
            yield plan.header, _convert_frame(frame, names, split_index, first_row=row_count + 1)
            row_count += len(frame)

    report = stager.stage_batches(iter_batches(), {split_index: plan.example_source}, split_index)
    report.headers[split_index] = plan.header
    report.lines[split_index] = row_count
    return report
