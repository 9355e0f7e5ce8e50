"""Compare a run's tables with the latest release, to catch an incomplete export before it is published."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from whyrec.config.sections import Publish
from whyrec.pipeline.registry import INGEST, STAGES
from whyrec.publish.source_checks import MIN_ROW_COUNT, find_lost_roles, find_missing_files
from whyrec.schema.drop_reasons import RejectReason
from whyrec.store.releases import Release
from whyrec.store.results import Result

# A full export loses only the reviews that were deleted, and new ones usually outnumber those.
_MAX_INPUT_SHRINK = 0.15
# Thresholds make the derived tables vary more than their input, and events may be a moving window.
_MAX_DERIVED_SHRINK = 0.5
_MAX_REJECTED_RISE = 0.05  # a source whose share of rejects is always high varies this much between exports
_DERIVED_TABLES = ("sentences", "explanation_members", "quotes", "examples", "recommendations")
_COUNTED_COLUMNS = {"reviews": ("user_id", "rating", "reviewed_at"), "items": ("title", "category")}
_INGEST_SETTINGS_WITHOUT_EFFECT = {"split_seed", "max_unreadable"}  # on the number of rows


class _Quantity(NamedTuple):
    subject: str
    unit: str = "rows"

    @property
    def key(self) -> str:
        return f"{self.subject} {self.unit}"


_REVIEW_ROWS = _Quantity("`reviews`")
_REVIEW_BYTES = _Quantity("`reviews`", "bytes")  # falls if the texts are emptied and their titles remain
_EVENT_ROWS = _Quantity("`events`")


@dataclass(frozen=True)
class CheckResult:
    failures: list[str]  # each states its figures
    retention: dict[str, float]  # for the new release, as `Release.retention`


@dataclass(frozen=True)
class _Measure:
    quantity: _Quantity
    previous: int
    current: int
    is_input: bool  # if so, `_MAX_INPUT_SHRINK` applies
    previous_retention: float = 1

    @property
    def peak(self) -> int:
        """The highest earlier value, so that small losses on successive runs add up."""
        return round(self.previous / self.previous_retention)

    def has_collapsed(self, max_shrink: float | None) -> bool:
        if self.current >= self.previous:
            return False
        loss = self.peak - self.current
        if max_shrink is not None:
            return loss > self.peak * max_shrink
        if self.is_input and loss >= MIN_ROW_COUNT:
            return loss > self.peak * _MAX_INPUT_SHRINK
        return loss > self.peak * _MAX_DERIVED_SHRINK and (self.is_input or loss >= MIN_ROW_COUNT)

    def describe(self) -> str:
        peak_clause = f", and from {self.peak:,} in an earlier release" if self.peak > self.previous else ""
        subject, unit = self.quantity
        return f"{subject} fell from {self.previous:,} {unit} to {self.current:,}{peak_clause} (publish.max_shrink)"


def check_results(candidate: Release, baseline: Release, settings: Publish, is_strict: bool = False) -> CheckResult:
    """Check the results in `candidate` against those that they would replace in `baseline`.

    With `is_strict`, `settings.max_rejected` applies to all rejected rows, whatever `baseline` had.
    """
    failures = list[str]()
    measures = list[_Measure]()
    retention = baseline.retention
    current = candidate.results.get(INGEST.name)
    previous = baseline.results.get(INGEST.name)
    if current and is_strict:
        failures += _check_all_rejects(current, settings)
    if current and previous and current.directory != previous.directory:
        failures += find_lost_roles(previous.manifest, current.manifest)
        failures += [] if settings.allow_missing_files else find_missing_files(previous, current)
        failures += _check_new_rejects(previous, current, settings)
        measures = _measure_input(previous, current, baseline.retention)
        retention = {
            measure.quantity.key: measure.current / measure.peak
            for measure in measures
            if 0 < measure.current < measure.peak
        }
    collapsed = [measure for measure in measures if measure.has_collapsed(settings.max_shrink)]
    if collapsed and collapsed[0].quantity == _REVIEW_ROWS:
        collapsed = collapsed[:1]  # the other losses follow from this one
    if not collapsed:
        derived = _measure_derived_tables(candidate, baseline)
        collapsed = [measure for measure in derived if measure.has_collapsed(settings.max_shrink)]
    return CheckResult([measure.describe() for measure in collapsed] + failures, retention)


def _measure_input(previous: Result, current: Result, retention: Mapping[str, float]) -> list[_Measure]:
    if _has_changed_settings(previous, current):  # they may reject any share of the rows, but all rows are still read
        return [
            _Measure(_Quantity("the input"), _count_input_rows(previous), _count_input_rows(current), is_input=True)
        ]
    current_counts = _count_input(current)
    measures = []
    for quantity, count in _count_input(previous).items():
        is_input = quantity not in (_REVIEW_BYTES, _EVENT_ROWS)
        measures.append(_Measure(quantity, count, current_counts[quantity], is_input, retention.get(quantity.key, 1)))
    return measures


def _count_input(ingest: Result) -> dict[_Quantity, int]:
    sizes = ingest.manifest.tables
    counts = {
        _REVIEW_ROWS: sizes["reviews"].rows,
        _REVIEW_BYTES: sizes["reviews"].bytes,
        _EVENT_ROWS: sizes["events"].rows if "events" in sizes else 0,
        _Quantity("the catalogue"): sum(
            source.rows for source in ingest.manifest.sources if source.kind == "catalogue"
        ),
    }
    for table, columns in _COUNTED_COLUMNS.items():
        non_null_counts = ingest.tables[table].select(*columns).scan().count().collect(engine="streaming")
        counts |= {_Quantity(f"`{table}.{column}`", "values"): non_null_counts[column].item() for column in columns}
    return counts


def _count_input_rows(ingest: Result) -> int:
    return sum(size.rows for name, size in ingest.manifest.tables.items() if name in ("reviews", "events", "rejects"))


def _measure_derived_tables(candidate: Release, baseline: Release) -> list[_Measure]:
    """Measure the tables whose earlier version came from `baseline`'s input, with the same settings at every stage."""
    measures = []
    for stage in STAGES:
        current = candidate.results.get(stage.name)
        previous = baseline.results.get(stage.name)
        if stage.needs_train_extra or not (current and previous):
            continue
        if _has_changed_settings(previous, current):
            break
        if not baseline.is_stale(previous):
            measures += [
                _Measure(_Quantity(f"`{name}`"), size.rows, current.manifest.tables[name].rows, is_input=False)
                for name, size in previous.manifest.tables.items()
                if name in _DERIVED_TABLES
            ]
    return measures


def _has_changed_settings(previous: Result, current: Result) -> bool:
    previous_settings = _flatten_settings(previous.manifest.settings)
    current_settings = _flatten_settings(current.manifest.settings)
    # A setting that only one of the two versions of whyrec has is no change by the user.
    names = (previous_settings.keys() & current_settings.keys()) - _INGEST_SETTINGS_WITHOUT_EFFECT
    return any(previous_settings[name] != current_settings[name] for name in names)


def _flatten_settings(settings: Mapping[str, object], prefix: str = "") -> dict[str, object]:
    flat_settings = dict[str, object]()
    for name, value in settings.items():
        flat_settings |= (
            _flatten_settings(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
        )
    return flat_settings


def _check_all_rejects(ingest: Result, settings: Publish) -> list[str]:
    share = _compute_rejected_share(ingest)
    return [f"{share:.0%} of the rows were rejected (publish.max_rejected)"] if share > settings.max_rejected else []


def _check_new_rejects(previous: Result, current: Result, settings: Publish) -> list[str]:
    """Report a rise in the rejects that lose a review. Duplicates and the rows of `ingest.where` lose none."""
    if _compute_rejected_share(current) <= settings.max_rejected or _has_changed_settings(previous, current):
        return []
    expected_reasons = (RejectReason.COPY.value, RejectReason.SUPERSEDED.value, RejectReason.FILTERED.value)
    share = _compute_rejected_share(current, expected_reasons)
    previous_share = _compute_rejected_share(previous, expected_reasons)
    is_significant = (share - previous_share) * _count_input_rows(current) >= MIN_ROW_COUNT
    if is_significant and share > max(settings.max_rejected, previous_share + _MAX_REJECTED_RISE):
        return [f"{share:.0%} of the rows were rejected, against {previous_share:.0%} before (publish.max_rejected)"]
    return []


def _compute_rejected_share(ingest: Result, ignored_reasons: Collection[str] = ()) -> float:
    rejects = ingest.tables["rejects"]
    row_count = rejects.size.rows
    if ignored_reasons:
        row_count = rejects.scan().remove(pl.col("reason").is_in(ignored_reasons)).select(pl.len()).collect().item()
    return row_count / max(1, _count_input_rows(ingest))
