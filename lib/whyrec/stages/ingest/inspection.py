"""Preview the result of `ingest` by running its kernels in this process, on a sample if the input is large."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from whyrec.config.sections import Ingest
from whyrec.io import layouts
from whyrec.io.layouts import Layout
from whyrec.io.readers.batches import InputSplit
from whyrec.io.sources import Source, find_sources
from whyrec.schema.tables import EVENTS, REJECTS, REVIEWS
from whyrec.stages.ingest import copies, items, outputs, second_pass
from whyrec.stages.ingest.boundaries import FileSlice
from whyrec.stages.ingest.first_pass import stage_sources
from whyrec.stages.ingest.input_splits import create_file_split, create_splits, expand_sources
from whyrec.stages.ingest.input_statistics import InputStatistics
from whyrec.stages.ingest.plans import check_named_columns, group_by_header, make_plan, read_sample, sample_sources
from whyrec.stages.ingest.staging import Stager, StagingReport
from whyrec.store.output import Output
from whyrec.store.results import InputSummary
from whyrec.util.errors import UserError

LAYOUT_FACTORIES = {
    "reviews": layouts.make_review_layout,
    "events": layouts.make_event_layout,
    "catalogue": layouts.make_catalogue_layout,
}
_PREVIEW_COLUMNS = {
    "reviews": ["user_id", "item_id", "rating", "reviewed_at", "text"],
    "events": ["user_id", "item_id", "kind", "weight", "rating", "happened_at"],
    "catalogue": ["item_id", "title", "category", "available"],
}
_PREVIEW_ROW_COUNT = 5
_MAX_OPENED_FILES = 200
_MAX_COMPLETE_BYTES = 16 << 20  # an input of up to this size is read completely, in a few seconds
_TABLES = {"reviews": "reviews", "events": "events", "catalogue": "items"}
_SAMPLE_NOTE = "These figures cover only the first rows. A run uses all rows."


@dataclass(frozen=True)
class Inspection:
    summaries: list[InputSummary]
    notes: list[str]
    counts: Counter[str]
    valid_rows: pl.DataFrame
    rejects: pl.DataFrame


def inspect_input(arguments: Sequence[str], kind: str, settings: Ingest) -> Inspection:
    """Return the inferred mapping, the counts and example rows of the input paths `arguments` of `kind`."""
    layout = LAYOUT_FACTORIES[kind](settings)
    listing = find_sources(arguments)
    opened = sample_sources(listing.sources, _MAX_OPENED_FILES)
    sources, notes = expand_sources(opened, layout)
    is_sampled = len(opened) < len(listing.sources)
    if is_sampled:
        notes.append(f"{len(opened):,} of the {len(listing.sources):,} files were opened.")
    if is_sampled or sum(split.byte_count for split in create_splits(sources, layout)) > _MAX_COMPLETE_BYTES:
        statistics = _stage_sample(sources, layout, settings)
        notes.append(_SAMPLE_NOTE)
    else:
        statistics = stage_sources(sources, Stager(layout, {}, settings), lambda stager, pieces: [stager.read(pieces)])
    if not statistics.row_count:
        raise UserError("The input has no rows.")
    try:
        statistics.validate()
    except UserError as error:
        notes.append(f"A run on these rows would stop: {error}")
    output = _build_output(statistics)
    table = _TABLES[kind]
    valid_rows = output.tables.get(table, pl.DataFrame(schema=_PREVIEW_COLUMNS[kind]))
    rejects = output.tables.get("rejects", REJECTS.empty)
    return Inspection(
        statistics.summarize(),
        listing.notes + notes,
        Counter({f"{table} kept": len(valid_rows)}) + Counter(output.counts) + statistics.report.unreadable,
        valid_rows.select(_PREVIEW_COLUMNS[kind])
        .head(_PREVIEW_ROW_COUNT)
        .with_columns(pl.selectors.datetime().dt.date()),
        rejects.select("source", "row", "reason").head(_PREVIEW_ROW_COUNT),
    )


def _stage_sample(sources: Sequence[Source], layout: Layout, settings: Ingest) -> InputStatistics:
    """Run the first pass on the first rows of `sources`."""
    samples = {header: read_sample(group, layout) for header, group in group_by_header(sources, layout).items()}
    plans = {header: make_plan(header, sample, layout) for header, sample in samples.items()}
    check_named_columns(list(plans.values()))
    splits = list[InputSplit]()
    report = StagingReport()
    stager = Stager(layout, plans, settings)
    for header, sample in samples.items():
        sampled_splits = [create_file_split(source, len(splits) + index) for index, source in enumerate(sample.sources)]
        batch = replace(sample.batch, rows=sample.batch.rows.with_columns(pl.col("piece") + len(splits)))
        sources_by_split = {split.number: split.source for split in sampled_splits}
        report.add(stager.stage_batches([(header, batch)], sources_by_split, 0))
        report.headers |= {split.number: header for split in sampled_splits}
        splits += sampled_splits
    return InputStatistics(layout, splits, plans, report, settings)


def _build_output(statistics: InputStatistics) -> Output:
    """Return the tables and counts that the stage's second pass writes."""
    partition = collect_partition(statistics)
    if statistics.layout.name == "events":
        return outputs.build_event_output(partition)
    if statistics.layout.name == "catalogue":
        return items.build_items(items.count_reviews(REVIEWS.empty, EVENTS.empty), items.read_entries(partition))
    return outputs.build_review_output(statistics.settings.split_seed, partition, find_verdicts(partition))


def collect_partition(statistics: InputStatistics) -> second_pass.StagedPartition:
    """Return all the staged rows as one partition."""
    return second_pass.StagedPartition(
        [FileSlice(file, 0, file.row_count) for file in statistics.report.files], statistics.split_metadata
    )


def find_verdicts(partition: second_pass.StagedPartition) -> pl.DataFrame:
    """Find the duplicates and copies in `partition`, without the stage's shuffles."""
    verdicts = copies.find_copies(copies.find_user_duplicates(second_pass.read_keys(partition)))
    return verdicts.select(*copies.VERDICT_SCHEMA).cast(copies.VERDICT_SCHEMA)
