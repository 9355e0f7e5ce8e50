"""Infer each file's rating scale, so that five stars, ten points and thumbs are comparable.

Each file takes the standard scale with the highest posterior probability. If the ratings are ambiguous (3 may be the
maximum of three points or the middle of five), the sentiment of the reviews decides. If that is inconclusive too, the
run fails and asks for `ingest.rating_scale`.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import log
from typing import NamedTuple

import polars as pl

from whyrec.util.errors import UserError

Histogram = Mapping[float, int]
SentimentEstimator = Callable[[Sequence[int], float], float]  # (file indices, rating) -> mean sentiment, from -1 to 1


class Scale(NamedTuple):
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"


THUMBS = Scale(0, 1)
THREE_POINTS = Scale(1, 3)
FIVE_STARS = Scale(1, 5)
TEN_POINTS = Scale(1, 10)
_PRIORS = {FIVE_STARS: 0.6, TEN_POINTS: 0.15, THUMBS: 0.1, Scale(0, 100): 0.05, Scale(-1, 1): 0.02}
_RARE_PRIORS = dict.fromkeys([THREE_POINTS, Scale(1, 4), Scale(1, 6), Scale(1, 7), Scale(0, 20), Scale(10, 50)], 0.01)
_OUTLIER_PROBABILITY = 1e-5
_ZERO_PROBABILITY = 0.05
_MAX_TYPO_FRACTION = 0.02  # the fraction of ratings that can be typing errors close to the scale
_MAX_OUTLIER_FRACTION = 0.2
_MAX_SENTINEL_FRACTION = 0.5  # a single outlier value may mean "unrated"
# Real reviews have a mean sentiment of about -0.35 at one star, -0.05 at three and 0.3 at five.
_POSITIVE_THRESHOLD = 0.1
_NEGATIVE_THRESHOLD = -0.1
_SMALL_FILE_RATING_COUNT = 30
_MINORITY_FILE_FRACTION = 0.25


@dataclass(frozen=True)
class _Cluster:
    """The files with one header that fit one scale."""

    scale: Scale
    files: list[int]
    counts: Histogram

    @property
    def ratings(self) -> list[float]:
        """The distinct ratings that are not outliers, in ascending order."""
        return sorted(rating for rating in self.counts if min(0, self.scale.low) <= rating <= self.scale.high)


@lru_cache(1 << 12)
def _find_likeliest_scale(counts: tuple[tuple[float, int], ...]) -> Scale:
    """Return the scale with the highest posterior probability for the (rating, count) pairs `counts`."""
    ratings = [rating for rating, _ in counts]
    total_count = sum(count for _, count in counts)

    def compute_log_posterior(scale: Scale, prior: float) -> float:
        in_range_count = sum(count for rating, count in counts if scale.low <= rating <= scale.high)
        zero_count = sum(count for rating, count in counts if 0 <= rating < scale.low <= 1)
        just_above_count = sum(count for rating, count in counts if scale.high < rating <= 2 * scale.high + 3)
        has_valid_steps = scale.low < 10 or not any(rating % 5 for rating in ratings)
        has_direct_evidence = scale.high in ratings and len(ratings) > 2 and has_valid_steps
        if just_above_count > _MAX_TYPO_FRACTION * total_count or (scale in _RARE_PRIORS and not has_direct_evidence):
            return -float("inf")
        point_count = 5 if scale.low == 10 else scale.high - scale.low + 1
        outlier_count = total_count - in_range_count - zero_count
        return (
            log(prior)
            - in_range_count * log(point_count)
            + zero_count * log(_ZERO_PROBABILITY)
            + outlier_count * log(_OUTLIER_PROBABILITY)
        )

    priors = _PRIORS | _RARE_PRIORS
    return max(priors, key=lambda scale: compute_log_posterior(scale, priors[scale]))


def infer_scales(groups: Mapping[str, Mapping[int, Histogram]], mean_sentiment: SentimentEstimator) -> dict[int, Scale]:
    """Return the scale of each file, by file index.

    `groups` has an entry for each header, named after an example file, with the rating histogram of each of its files.
    """
    clusters = {name: _cluster_files(files, mean_sentiment) for name, files in groups.items()}
    has_stars = any(cluster.scale.high >= 5 for header_clusters in clusters.values() for cluster in header_clusters)
    scales = dict[int, Scale]()
    for name, header_clusters in clusters.items():
        for cluster in header_clusters:
            scales |= dict.fromkeys(cluster.files, _ScaleResolver(name, cluster, mean_sentiment).resolve(has_stars))
    return scales


def _cluster_files(files: Mapping[int, Histogram], mean_sentiment: SentimentEstimator) -> list[_Cluster]:
    """Cluster `files` by scale, widest first. Files that only lack high ratings join a wider scale's cluster."""
    by_scale = defaultdict(list)
    for file, counts in files.items():
        by_scale[_find_likeliest_scale(tuple(sorted(counts.items())))].append(file)

    def pool_files(scale: Scale, members: list[int]) -> _Cluster:
        counts = defaultdict[float, int](int)
        for file in members:
            for rating, count in files[file].items():
                counts[rating] += count
        return _Cluster(scale, members, counts)

    clusters: list[_Cluster] = []
    for scale in sorted(by_scale, key=lambda scale: (-scale.high, scale.low)):
        cluster = pool_files(scale, by_scale[scale])
        wider = max(clusters, key=lambda other: len(other.files), default=None)
        if wider and _should_merge(cluster, wider, mean_sentiment):
            clusters[clusters.index(wider)] = pool_files(wider.scale, wider.files + cluster.files)
        else:
            clusters.append(cluster)
    return clusters


def _should_merge(cluster: _Cluster, wider: _Cluster, mean_sentiment: SentimentEstimator) -> bool:
    if not cluster.ratings or cluster.ratings[0] < min(0, wider.scale.low):
        return False
    are_small = sum(cluster.counts.values()) < _SMALL_FILE_RATING_COUNT * len(cluster.files)
    if are_small and len(cluster.files) < _MINORITY_FILE_FRACTION * len(wider.files):
        return True
    return _is_top_rating_positive(cluster, mean_sentiment) is False and wider.scale.high <= 10


def _is_top_rating_positive(cluster: _Cluster, mean_sentiment: SentimentEstimator) -> bool | None:
    """Return True if the top rating's reviews are positive, False if the lowest's are negative, else None."""
    if mean_sentiment(cluster.files, cluster.ratings[-1]) > _POSITIVE_THRESHOLD:
        return True
    return False if mean_sentiment(cluster.files, cluster.ratings[0]) < _NEGATIVE_THRESHOLD else None


@dataclass(frozen=True)
class _ScaleResolver:
    """Resolves the scale of a `cluster` whose ratings alone are ambiguous. `file` is named in errors."""

    file: str
    cluster: _Cluster
    mean_sentiment: SentimentEstimator

    def resolve(self, run_has_stars: bool) -> Scale:
        scale = self.cluster.scale
        counts = self.cluster.counts
        ratings = self.cluster.ratings
        outliers = [count for rating, count in counts.items() if rating not in ratings]
        max_outlier_fraction = _MAX_OUTLIER_FRACTION if len(outliers) > 1 else _MAX_SENTINEL_FRACTION
        if sum(outliers) > max_outlier_fraction * sum(counts.values()):
            raise self._build_error(
                f"range from {min(counts):g} to {max(counts):g}, which is not a standard scale",
                Scale(min(counts), max(counts)),
            )
        if ratings == [1]:
            return self._resolve_all_ones(run_has_stars)
        if ratings == [0]:
            return THUMBS if self.mean_sentiment(self.cluster.files, 0) < _NEGATIVE_THRESHOLD else FIVE_STARS
        if ratings[0] == 1 and ratings[-1] == 3:
            is_positive = _is_top_rating_positive(self.cluster, self.mean_sentiment)
            if is_positive is None:
                return scale
            return THREE_POINTS if is_positive else FIVE_STARS
        return self._resolve_zero() if ratings[0] < scale.low else scale

    def _resolve_all_ones(self, run_has_stars: bool) -> Scale:
        is_positive = _is_top_rating_positive(self.cluster, self.mean_sentiment)
        if is_positive is None and not run_has_stars:
            raise self._build_error("are all 1, which could be a thumb up or one star", THUMBS, FIVE_STARS)
        return THUMBS if is_positive else FIVE_STARS

    def _resolve_zero(self) -> Scale:
        """Return the scale extended to 0, or unchanged if a rating below it means "unrated"."""
        scale = self.cluster.scale
        counts = self.cluster.counts
        from_zero = Scale(0, scale.high)
        if 0 not in counts or (scale.high < 10 and counts[0] <= _MAX_TYPO_FRACTION * sum(counts.values())):
            return from_zero if any(0 < rating < 1 for rating in counts) else scale
        sentiment = self.mean_sentiment(self.cluster.files, 0)
        if sentiment > _POSITIVE_THRESHOLD / 2:
            return scale
        if sentiment < _NEGATIVE_THRESHOLD or scale.high >= 10:
            return from_zero
        raise self._build_error("include 0, which could be the worst rating or mean unrated", from_zero, scale)

    def _build_error(self, problem: str, *scales: Scale) -> UserError:
        settings = " or ".join(f"--set 'ingest.rating_scale=[{scale.low:g}, {scale.high:g}]'" for scale in scales)
        return UserError(f"The ratings in {self.file} {problem}. Give {settings}.")


def normalize_ratings(rows: pl.DataFrame) -> pl.DataFrame:
    """Add `liking`, the rating normalised by `out_of` or else by `low` and `high`.

    A rating outside its scale becomes null.
    """
    rating = pl.col("rating")
    out_of = pl.col("out_of")
    low = pl.when(out_of.is_null()).then("low").when(out_of.is_between(3, 10)).then(1).otherwise(0)
    high = pl.coalesce(out_of, "high")
    is_in_range = rating.is_between(pl.when(out_of.is_null()).then("low").otherwise(0), high)
    return rows.with_columns(
        rating=pl.when(is_in_range).then(rating),
        liking=pl.when(is_in_range).then(((rating - low) / (high - low)).clip(0, 1)),
    )
