"""Read an auxiliary input table as string columns, with the review readers. A malformed row is an error."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from whyrec.io.layouts import Layout
from whyrec.io.readers.batches import InputSplit
from whyrec.io.readers.dispatch import SplitReader
from whyrec.io.sources import find_sources
from whyrec.io.values import as_text
from whyrec.stages.ingest.input_splits import create_splits, expand_sources
from whyrec.stages.ingest.plans import ReadPlan, group_by_header, make_plans
from whyrec.util.errors import UserError
from whyrec.util.messages import log_info


def plan_table(path: Path | str, layout: Layout) -> list[tuple[InputSplit, ReadPlan]]:
    """Return the splits of the table at `path` in order, each with its read plan."""
    files = find_sources([str(path)])
    tables = expand_sources(files.sources, layout)
    for note in files.notes + tables.notes:
        log_info(note)
    groups = group_by_header(tables.sources, layout)
    plans = {source: plan for header, plan in make_plans(groups, layout).items() for source in groups[header]}
    return [(split, plans[split.source]) for split in create_splits(tables.sources, layout) if split.source in plans]


def read_frames(split: InputSplit, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yield the rows of `split` with one column per role, which is null if the file lacks it."""
    for _, batch in SplitReader(plan.layout, lambda _: plan.projection).read_batches([split]):
        malformed_rows = batch.rows.drop_nulls("fault")
        if len(malformed_rows):
            _, row_number, error = malformed_rows.row(0)
            location = f" after byte {split.span.start:,}" if split.span and split.span.start else ""
            raise UserError(f"Cannot read line {row_number}{location} of {split.source}: {error}.")
        yield pl.DataFrame({role: as_text(column) for role, column in plan.iter_role_columns(batch)})


def read_table(path: Path | str, layout: Layout) -> pl.DataFrame:
    frames = (frame for split, plan in plan_table(path, layout) for frame in read_frames(split, plan))
    role_names: Sequence[str] = [role.name for role in layout.roles]
    return pl.concat([pl.DataFrame(schema=dict.fromkeys(role_names, pl.String)), *frames])
