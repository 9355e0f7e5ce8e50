"""Compare each system's main test metrics with its baseline's, and draw a conclusion from the intervals."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

import polars as pl

from whyrec.config.sections import Gate
from whyrec.report.rows import Rows
from whyrec.stages.evaluate.gains import SAMPLE_SIZE, get_baseline, get_interval_names

_Scores = Mapping[tuple[str, str], float]  # by system and metric


class Verdict(StrEnum):
    BETTER = "Better"
    WORSE = "Worse"
    NO_DIFFERENCE = "No clear difference"
    NOT_TESTED = "Not tested: no interval"
    COLLAPSED = "Collapsed"


class _System(NamedTuple):
    label: str
    sample_unit: str


class _Metric(NamedTuple):
    name: str
    definition: str
    is_higher_better: bool = True
    measures_accuracy: bool = True  # the others measure diversity, and do not decide the conclusion


_SYSTEMS = {
    "peter": _System("PETER's sentences and ratings", "held-out review"),
    "quote": _System("The quote selector", "held-out review"),
    "neighbours": _System("The default ranker", "user"),
    "pagerank": _System("PageRank", "user"),
}
_BASELINE_LABELS = {
    "random_sentence": "a random sentence about the item",
    "quote_no_user": "the quote for an unknown user",
    "bias": "the mean, plus a bias for the user and the item",
    "popularity": "the most liked items",
}
_METRICS = (
    _Metric("FMR", "The share of sentences that name the feature that the held-out review discusses."),
    _Metric("ROUGE-1-F", "The word overlap with the held-out review's own sentence, in per cent."),
    _Metric("RMSE", "The typical error of a predicted rating, on the input's scale.", is_higher_better=False),
    _Metric("USR", "The number of distinct sentences divided by the number of sentences.", measures_accuracy=False),
    _Metric("item NDCG@10", "How high held-out likes rank in the top ten, in per cent of the best order."),
    _Metric("item recall@10", "The held-out likes that are in the top ten, in per cent."),
    _Metric("item coverage@10", "The items that are recommended to anyone, in per cent.", measures_accuracy=False),
    _Metric(
        "item top share@10",
        "The users who are shown the most recommended item, in per cent.",
        is_higher_better=False,
        measures_accuracy=False,
    ),
)


def describe_systems(metrics: pl.DataFrame) -> Rows:
    """Return each system in the table `metrics`, with a verdict on each of its main metrics and a conclusion."""
    test_metrics = metrics.filter(split="test").select("system", "metric", "value").drop_nans()
    scores = {(system, name): value for system, name, value in test_metrics.rows()}
    systems = []
    for system, (label, sample_unit) in _SYSTEMS.items():
        rows = {
            metric: _compare_with_baseline(scores, system, metric)
            for metric in _METRICS
            if (system, metric.name) in scores and (get_baseline(system, metric.name), metric.name) in scores
        }
        if rows:
            systems.append(
                {
                    "name": label,
                    "conclusion": _draw_conclusion({metric: row["verdict"] for metric, row in rows.items()}),
                    "sample_size": scores.get((system, SAMPLE_SIZE)),
                    "sample_unit": sample_unit,
                    "metrics": list(rows.values()),
                }
            )
    return systems


def _compare_with_baseline(scores: _Scores, system: str, metric: _Metric) -> dict[str, Any]:
    baseline = get_baseline(system, metric.name)
    value = scores[system, metric.name]
    bounds = [scores[system, name] for name in get_interval_names(metric.name) if (system, name) in scores]
    is_collapsed = (system, metric.name) == ("peter", "USR") and value < Gate().min_usr
    return {
        "metric": metric.name,
        "definition": f"{metric.definition} {'Higher' if metric.is_higher_better else 'Lower'} is better.",
        "value": value,
        "baseline": _BASELINE_LABELS[baseline],
        "baseline_value": scores[baseline, metric.name],
        "interval": bounds or None,
        "verdict": Verdict.COLLAPSED if is_collapsed else _classify_interval(bounds, metric.is_higher_better),
    }


def _classify_interval(bounds: list[float], is_higher_better: bool) -> Verdict:
    """Return the verdict for the `bounds`, if any, of the system's value minus the baseline's."""
    if not bounds:
        return Verdict.NOT_TESTED
    low, high = bounds
    if low <= 0 <= high:
        return Verdict.NO_DIFFERENCE
    return Verdict.BETTER if (low > 0) == is_higher_better else Verdict.WORSE


def _draw_conclusion(verdicts: Mapping[_Metric, Verdict]) -> str:
    def join_metric_names(verdict: Verdict) -> str:
        names = (metric.name for metric in verdicts if metric.measures_accuracy and verdicts[metric] == verdict)
        return " and ".join(names)

    better = join_metric_names(Verdict.BETTER)
    worse = join_metric_names(Verdict.WORSE)
    if Verdict.COLLAPSED in verdicts.values():
        return "Collapsed: it writes nearly the same sentence for everyone."
    if better and worse:
        return f"Mixed: better than its baseline on {better}, and worse on {worse}."
    if better:
        return f"More accurate than its baseline: better on {better}, and worse on no measure of accuracy."
    if worse:
        return f"Less accurate than its baseline: worse on {worse}, and better on no measure of accuracy."
    if join_metric_names(Verdict.NO_DIFFERENCE):
        return "Not shown to be more or less accurate than its baseline."
    return "No conclusion: the test set is too small for intervals, or an earlier version evaluated it."
