"""Convert the input reviews, events and catalogue to `reviews`, `events`, `items` and `rejects`.

The first pass parses each file once and stages its rows. The driver then infers rating scales and date orders, and a
shuffle of hashes finds duplicates. The second pass writes the tables, so no text is shuffled.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import polars as pl
from pyspark.sql import DataFrame

from whyrec.config.sections import Ingest
from whyrec.engine.adapter import SMALL_TABLE_BYTES, Context, union_frames
from whyrec.engine.calls import TASK
from whyrec.engine.catalog import flatten_columns, read_table
from whyrec.exclusions.content_digests import ErasureFilter
from whyrec.exclusions.erased_rows import ERASED_REVIEWS
from whyrec.io import layouts
from whyrec.io.layouts import Layout
from whyrec.io.readers.batches import InputSplit
from whyrec.io.sources import TABLE_PREFIX, FrameSource, Source
from whyrec.schema.counters import CounterLabel
from whyrec.schema.tables import ITEMS, REVIEWS
from whyrec.schema.types import Schema, Table
from whyrec.stages.ingest import copies, duplicates, items, outputs, second_pass
from whyrec.stages.ingest.boundaries import partition_staged_files
from whyrec.stages.ingest.first_pass import stage_sources
from whyrec.stages.ingest.frames import plan_frame, stage_partition
from whyrec.stages.ingest.input_splits import assign_to_tasks, expand_sources
from whyrec.stages.ingest.input_statistics import InputStatistics, build_no_reviews_error
from whyrec.stages.ingest.plans import SAMPLE_ROWS, check_levels, check_named_columns
from whyrec.stages.ingest.second_pass import StagedPartition
from whyrec.stages.ingest.staging import Stager, StagingReport
from whyrec.store.output import Output
from whyrec.store.results import StoredTable
from whyrec.util.errors import UserError

_KEY_BYTES = 80
_ITEM_BYTES_PER_REVIEW = 4
_COPY_KEY_BYTES = 8
_MIN_TASKS_PER_CORE = 4  # with fewer tasks for each core, partitions of unequal size would leave cores idle


def ingest(
    context: Context,
    settings: Ingest,
    erased: ErasureFilter,
    files: Sequence[Source],
    catalogue: Sequence[Source] = (),
    event_files: Sequence[Source] = (),
) -> None:
    """Run the stage on the review `files`, the `catalogue` and the `event_files`, omitting `erased` users."""
    _reject_conflicting_names("ingest.keep", settings.keep, REVIEWS)
    _reject_conflicting_names("ingest.levels", settings.level_names, ITEMS)
    run_first_pass = partial(_run_first_pass, context, settings, erased)
    reviews = run_first_pass(layouts.make_review_layout(settings), files)
    events = run_first_pass(layouts.make_event_layout(settings), event_files)
    catalogue_rows = run_first_pass(layouts.make_catalogue_layout(settings), catalogue)
    check_levels(settings, [*reviews.plans.values(), *catalogue_rows.plans.values()])
    _write_erasures(context, erased, reviews.report.erased + events.report.erased)
    if reviews.report.erased_reviews:
        context.write_output(Output({ERASED_REVIEWS: pl.concat(reviews.report.erased_reviews).unique().sort(pl.all())}))
    context.write_output(Output(counts={CounterLabel.INPUT_ROWS: reviews.row_count}))

    partitions = _partition_rows(context, reviews)
    verdicts = _find_duplicates(context, reviews, partitions)
    totals = context.for_each_task(partitions, verdicts=verdicts).map(
        partial(outputs.build_review_output, settings.split_seed), items.TOTALS_SCHEMA | _build_level_schema(reviews)
    )
    if events.row_count:
        event_tasks = context.for_each_task(_partition_rows(context, events))
        totals = union_frames([totals, event_tasks.map(outputs.build_event_output, items.TOTALS_SCHEMA)])
    by_item = {"totals": totals}
    if catalogue_rows.row_count:
        catalogue_tasks = context.for_each_task(_partition_rows(context, catalogue_rows))
        by_item["entries"] = catalogue_tasks.map(
            items.read_entries, items.ENTRY_SCHEMA | _build_level_schema(catalogue_rows)
        )
    size = (reviews.row_count + events.row_count) * _ITEM_BYTES_PER_REVIEW + sum(
        file.byte_count for file in catalogue_rows.report.files
    )
    tables = context.group_by_key("item_id", context.choose_partition_count(size), **by_item).write(items.build_items)
    if "reviews" not in tables:
        raise build_no_reviews_error("no row has a text")


def _reject_conflicting_names(setting: str, names: Sequence[str], table: Table) -> None:
    conflicting_names = sorted(name for name in names if name.lower() in table.names)  # SQL ignores case
    if conflicting_names:
        raise UserError(f"{setting} names {', '.join(conflicting_names)}, which `{table.name}` already has. Remove it.")


def _build_level_schema(statistics: InputStatistics) -> Schema:
    return items.build_level_schema(level for plan in statistics.plans.values() for level in plan.level_columns)


def _find_duplicates(context: Context, reviews: InputStatistics, partitions: Sequence[StagedPartition]) -> DataFrame:
    """Return the verdicts of a shuffle by user, and then of a shuffle by text of the rows that may be copies."""
    size = reviews.row_count * _KEY_BYTES
    repeated_keys = None
    if reviews.row_count * _COPY_KEY_BYTES <= SMALL_TABLE_BYTES:  # otherwise every long text's key is shuffled
        repeated_keys = copies.find_repeated_keys([file.scan() for file in reviews.report.files])
    key_schema = second_pass.KEY_SCHEMA | {TASK: pl.Int32}
    keys = context.for_each_task(partitions, size).map(
        partial(second_pass.read_keys, repeated_keys=repeated_keys), key_schema
    )
    by_user = context.group_by_key("group", context.choose_partition_count(size), keys=keys)
    candidates = by_user.map(copies.find_user_duplicates, key_schema | duplicates.VERDICT_SCHEMA)
    by_text = context.group_by_key("group", context.choose_partition_count(size), rows=candidates)
    return by_text.map(copies.find_copies, copies.VERDICT_SCHEMA | {TASK: pl.Int32})


def _run_first_pass(
    context: Context, settings: Ingest, erased: ErasureFilter, layout: Layout, inputs: Sequence[Source]
) -> InputStatistics:
    """Stage and validate `inputs`, and record their summaries in `context`."""

    def run_tasks(stager: Stager, splits: Sequence[InputSplit]) -> list[StagingReport]:
        tasks = assign_to_tasks(splits, context.choose_partition_count(sum(split.byte_count for split in splits)))
        return context.for_each_task(tasks).collect(stager.read)

    frames = [source for source in inputs if isinstance(source, FrameSource)]
    files = [source for source in inputs if source not in frames]
    for source in files:
        source.require_unchanged()
    sources, notes = expand_sources(files, layout)
    stager = Stager(layout, {}, settings, erased, context.draft.scratch_directory / layout.name)
    statistics = stage_sources(sources, stager, run_tasks)
    for source in frames:
        statistics = _stage_frame(context, source, stager, statistics)
    statistics.validate()
    context.sources += statistics.summarize()
    context.notes += notes
    context.write_output(Output(counts=statistics.report.unreadable))
    return statistics


def _stage_frame(context: Context, source: FrameSource, stager: Stager, statistics: InputStatistics) -> InputStatistics:
    """Stage the DataFrame or catalog table `source`, and return `statistics` extended with it."""
    frame = source.frame
    source = replace(source, frame=None)  # the plan holds its source, and is serialised for the tasks
    if frame is None:
        frame = read_table(context.spark, str(source).removeprefix(TABLE_PREFIX), source.version[1])
    columns = dict(flatten_columns(frame.schema))

    def select_columns(names: Sequence[str]) -> DataFrame:
        return frame.select(*(columns[name].alias(f"c{index}") for index, name in enumerate(names)))

    sample = context.for_each_partition(select_columns(list(columns)).limit(SAMPLE_ROWS)).collect(
        lambda _, frames: list(frames)
    )
    plan = plan_frame(source, stager.layout, list(columns), list(chain.from_iterable(sample)))
    plans = {**statistics.plans, plan.header: plan}
    check_named_columns(list(plans.values()))
    names = plan.projection.names
    first_split_index = max((split.number + 1 for split in statistics.splits), default=0)
    pieces = list(statistics.splits)
    kernel = partial(stage_partition, replace(stager, plans=plans), plan, first_split_index, names)
    for report in context.for_each_partition(select_columns(names)).collect(kernel):
        statistics.report.add(report)
        pieces += (InputSplit(source, 0, split_index) for split_index in report.headers)
    return replace(statistics, splits=pieces, plans=plans)


def _partition_rows(context: Context, statistics: InputStatistics) -> list[StagedPartition]:
    files = statistics.report.files
    count = context.choose_partition_count(sum(file.byte_count for file in files))
    by_content = count >= _MIN_TASKS_PER_CORE * context.core_count and statistics.layout.name == "reviews"
    return [
        StagedPartition(slices, statistics.split_metadata)
        for slices in partition_staged_files(files, count, by_content)
    ]


def _write_erasures(context: Context, erased: ErasureFilter, removed: Counter[str]) -> None:
    digests = sorted(erased.digests)
    rows = [removed[digest] for digest in digests]
    context.write_output(
        Output({"erasures": pl.DataFrame({"digest": digests, "rows": rows})}, {CounterLabel.ERASED_ROWS: sum(rows)})
    )


def erase_users(context: Context, settings: Ingest, erased: ErasureFilter, **tables: StoredTable) -> None:
    """Rewrite the stored `tables` without the `erased` users. The input files are not needed."""
    stored = [name for name in ("reviews", "events", "rejects") if name in tables]
    totals = (
        context.for_each_part(rows=tables[name]).map(
            partial(outputs.rewrite_stored_partition, name, erased), items.TOTALS_SCHEMA
        )
        for name in stored
    )
    level_schema = items.build_level_schema(ITEMS.list_extra_columns(tables["items"].schema))
    entries = context.for_each_part(items=tables["items"]).map(items.as_entries, items.ENTRY_SCHEMA | level_schema)
    partitions = context.choose_partition_count(
        tables["items"].size.bytes + tables["reviews"].size.rows * _ITEM_BYTES_PER_REVIEW
    )
    written = context.group_by_key("item_id", partitions, totals=union_frames(totals), entries=entries).write(
        items.build_items
    )
    removed = pl.concat(table.read() for table in (written[outputs.REMOVED_TABLE], tables.get("erasures")) if table)
    _write_erasures(context, erased, Counter(dict(removed.group_by("digest").sum().rows())))
