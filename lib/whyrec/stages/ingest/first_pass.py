"""Run the first pass over one kind of input: reviews, events or the catalogue."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from whyrec.io.readers.batches import InputSplit
from whyrec.io.sources import Source
from whyrec.stages.ingest.input_splits import create_splits
from whyrec.stages.ingest.input_statistics import InputStatistics
from whyrec.stages.ingest.plans import SAMPLE_FILES, check_named_columns, group_by_header, make_plans, sample_sources
from whyrec.stages.ingest.staging import Stager, StagingReport

TaskRunner = Callable[[Stager, Sequence[InputSplit]], Sequence[StagingReport]]


def stage_sources(sources: Sequence[Source], stager: Stager, run_tasks: TaskRunner) -> InputStatistics:
    """Plan and stage `sources`, and return their statistics.

    The driver opens only a sample of the files. Tasks report any other header, and the files with that header are
    planned and staged in a second round.
    """
    layout = stager.layout
    report = StagingReport()
    splits = create_splits(sources, layout)
    plans = make_plans(group_by_header(sample_sources(sources, SAMPLE_FILES), layout), layout)
    if len(sources) <= SAMPLE_FILES:
        check_named_columns(list(plans.values()))
    pending = splits
    while pending:
        for task_report in run_tasks(replace(stager, plans=plans), pending):
            report.add(task_report)
        headers = report.headers
        pending = [split for split in pending if headers[split.number].names and headers[split.number] not in plans]
        unplanned = defaultdict(list)
        for split in pending:
            unplanned[headers[split.number]].append(split.source)
        plans |= make_plans(unplanned, layout)
    check_named_columns(list(plans.values()))
    return InputStatistics(layout, splits, plans, report, stager.settings)
