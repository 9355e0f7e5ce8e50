"""Run the kernels of `ingest` on complete files, without Spark."""

import csv
import io
import json

import polars as pl

from whyrec.config.sections import Ingest
from whyrec.io.sources import find_sources
from whyrec.schema.drop_reasons import DropUnit
from whyrec.stages.ingest import items, second_pass
from whyrec.stages.ingest.first_pass import stage_sources
from whyrec.stages.ingest.input_splits import expand_sources
from whyrec.stages.ingest.input_statistics import InputStatistics
from whyrec.stages.ingest.inspection import LAYOUT_FACTORIES, collect_partition, find_verdicts
from whyrec.stages.ingest.staging import Stager
from whyrec.util.filters import count_by_label


def run_first_pass(sources, settings, kind="reviews", erased=()) -> InputStatistics:
    layout = LAYOUT_FACTORIES[kind](settings)
    stager = Stager(layout, {}, settings, erased)
    return stage_sources(expand_sources(sources, layout).sources, stager, lambda stager, splits: [stager.read(splits)])


def run_second_pass(statistics: InputStatistics):
    """Return the valid rows with all their staged columns, the rejects and the counts."""
    partition = collect_partition(statistics)
    if statistics.layout.name == "events":
        return second_pass.finish_events(partition)
    if statistics.layout.name == "reviews":
        return second_pass.finish_reviews(partition, find_verdicts(partition))
    entries = items.read_entries(partition)
    rejects = entries.drop_nulls("reason")
    return (
        entries.filter(pl.col("reason").is_null()),
        rejects,
        count_by_label(rejects["reason"], DropUnit.ROWS.format_label),
    )


class IngestResult:
    """The result of both passes over `paths`. Indexing by column names returns the values of the valid rows."""

    def __init__(self, *paths, kind="reviews", **settings):
        listing = find_sources(list(map(str, paths)))
        statistics = run_first_pass(listing.sources, Ingest(**settings), kind)
        self.kept, self.rejects, counts = run_second_pass(statistics)
        self.counts = counts + statistics.report.unreadable
        self.summaries = statistics.summarize()
        self.notes = listing.notes + expand_sources(listing.sources, statistics.layout).notes

    def __getitem__(self, columns):
        return self.kept[columns].to_list() if isinstance(columns, str) else self.kept.select(columns).rows()

    @property
    def reasons(self):
        return self.rejects["reason"].to_list()

    @property
    def liked(self):
        return self.kept.select(pl.col("liking") > 2 / 3).to_series().to_list()


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def as_json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)
