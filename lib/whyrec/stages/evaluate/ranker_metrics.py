"""Each ranker's recall and NDCG on the liked items of the test split, and its catalog coverage."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from whyrec.stages.evaluate.gains import RANKER_BASELINE, SAMPLE_SIZE, describe_gain
from whyrec.stages.recommend.list_metrics import RANK_CUTOFF, compute_list_metrics
from whyrec.stages.recommend.ranking import Ranker

_USER_METRICS = ("recall", "NDCG")
_PER_CENT = 100


class _Estimate(NamedTuple):
    mean: float
    variance: float  # of one user's score


@dataclass
class ScoreSums:
    users: int = 0
    sums: dict[str, float] = field(default_factory=lambda: dict.fromkeys(_USER_METRICS, 0))
    square_sums: dict[str, float] = field(default_factory=lambda: dict.fromkeys(_USER_METRICS, 0))
    recommendation_counts: Counter[str] = field(default_factory=Counter)  # user count by recommended item


def sum_scores(
    rankers: Mapping[str, Ranker], history: pl.DataFrame, related: pl.DataFrame, test: pl.DataFrame
) -> dict[str, ScoreSums]:
    """Sum each ranker's scores over the users in both splits. The input must be partitioned by user."""
    train = history.remove("held_out").join(test, on="user_id", how="semi", maintain_order="left")
    test = test.join(train, on="user_id", how="semi")
    sums = {}
    for system, ranker in rankers.items():
        ranked = ranker.select_top_items(train, related, RANK_CUTOFF)
        scores = compute_list_metrics(ranked, test, "user_id", "item_id")
        recommendation_counts = ranked["item_id"].value_counts()
        sums[system] = ScoreSums(
            users=len(scores),
            sums=scores.select(pl.col(_USER_METRICS).sum()).row(0, named=True),
            square_sums=scores.select(pl.col(_USER_METRICS).pow(2).sum()).row(0, named=True),
            recommendation_counts=Counter(dict(recommendation_counts.rows())),
        )
    return sums


def merge_score_sums(parts: Iterable[ScoreSums]) -> ScoreSums:
    total = ScoreSums()
    for part in parts:
        total.users += part.users
        for name in _USER_METRICS:
            total.sums[name] += part.sums[name]
            total.square_sums[name] += part.square_sums[name]
        total.recommendation_counts.update(part.recommendation_counts)
    return total


def compute_ranker_metrics(totals: Mapping[str, ScoreSums], available_item_count: int) -> dict[str, dict[str, float]]:
    """Return each ranker's metrics in per cent, and its gains over the baseline, from its sums over all users.

    A gain's interval treats the two rankers' scores as independent, so it is wider than a paired one.
    """
    estimates = {system: _estimate_means(total) for system, total in totals.items() if total.users}
    metrics = {}
    for system, means in estimates.items():
        user_count = totals[system].users
        coverage = len(totals[system].recommendation_counts) / max(1, available_item_count)
        metrics[system] = {name: estimate.mean for name, estimate in means.items()}
        metrics[system] |= {_format_name("coverage"): _PER_CENT * coverage, SAMPLE_SIZE: user_count}
        if system == RANKER_BASELINE:
            continue
        for name, baseline in estimates.get(RANKER_BASELINE, {}).items():
            variance = means[name].variance + baseline.variance
            metrics[system] |= describe_gain(name, means[name].mean - baseline.mean, variance, user_count)
    return metrics


def _format_name(metric: str) -> str:
    return f"item {metric}@{RANK_CUTOFF}"


def _estimate_means(total: ScoreSums) -> dict[str, _Estimate]:
    """Return the metrics that are means over users, by name. A user's "top share" is 0 or 1, and its own square."""
    top_count = max(total.recommendation_counts.values(), default=0)
    moments = {name: (total.sums[name], total.square_sums[name]) for name in _USER_METRICS}
    estimates = {}
    for name, (score_sum, square_sum) in (moments | {"top share": (top_count, top_count)}).items():
        mean = score_sum / total.users
        estimates[_format_name(name)] = _Estimate(_PER_CENT * mean, _PER_CENT**2 * (square_sum / total.users - mean**2))
    return estimates
