"""Diagnostic messages about stage results, for the terminal and the report."""

from collections.abc import Iterator

from whyrec.schema.counters import INPUT_WARNING_LABELS, LABEL_BY_SOURCE, CounterLabel
from whyrec.store.releases import Release
from whyrec.store.results import Result

_MAX_SENTENCE_SHARE = 0.25  # a model that generates one sentence more often than this has collapsed
_RMSE_TOLERANCE = 0.9999  # so that a rounding difference does not count as a better RMSE


def iter_stage_diagnostics(result: Result) -> Iterator[str]:
    """Yield the messages to log after a stage has computed `result`."""
    counts = result.manifest.counts
    row_counts = _get_row_counts(result)
    yield from map(str, result.manifest.sources)
    yield from result.manifest.notes
    if "reviews" in row_counts:
        review_count, event_count, reject_count = (row_counts.get(name, 0) for name in ("reviews", "events", "rejects"))
        yield f"Kept {review_count:,} reviews and {event_count:,} events; {reject_count:,} rows are in `rejects`."
    if skipped_steps := counts.get(CounterLabel.STEPS_CUT):
        yield f"It stopped at train.max_steps, {skipped_steps:,} steps short of train.epochs."
    if counts.get(CounterLabel.WITHOUT_TORCH):
        yield "`generated` is null, as Spark's workers have no torch. No other column is affected."
    if row_counts.get("recommendations"):
        shares = (
            (source, counts.get(label, 0) / row_counts["recommendations"]) for source, label in LABEL_BY_SOURCE.items()
        )
        yield "The explanations' sources: " + ", ".join(f"{source} {share:.1%}" for source, share in shares) + "."
    yield from _iter_result_warnings(result)


def iter_release_warnings(release: Release) -> Iterator[str]:
    """Yield the warnings for the first page of the report on `release`."""
    for stage, result in release.results.items():
        if stage == "ingest":
            for label, count in result.manifest.counts.items():
                if label in INPUT_WARNING_LABELS:
                    yield f"Input: {label} ({count:,})."
        if stage not in ("evaluate", "recommend"):  # their notes are informational
            yield from result.manifest.notes
        if release.is_stale(result) and stage not in ("examples", "train", "evaluate"):  # these run only weekly
            yield f"The stage {stage} is stale: it has not run since its input changed."
        yield from _iter_result_warnings(result)


def _get_row_counts(result: Result) -> dict[str, int]:
    return {name: size.rows for name, size in result.manifest.tables.items()}


def _iter_result_warnings(result: Result) -> Iterator[str]:
    counts = result.manifest.counts
    row_counts = _get_row_counts(result)
    if "sentences" in row_counts and counts.get(CounterLabel.NON_ENGLISH_SENTENCES, 0) > row_counts["sentences"] / 2:
        yield "Most sentences are not English. They are kept, but only English ones are grouped and quoted."
    if row_counts.get("aspects") == 0:
        removed = "; ".join(f"{count:,} {label}" for label, count in counts.items())
        cause = f"the filters removed {removed}" if removed else "the reviews hold no noun"
        yield f"No aspect survived: {cause}."
    if "predictions" in row_counts:
        yield from _iter_model_warnings(result)


def _iter_model_warnings(result: Result) -> Iterator[str]:
    test_metrics = result.tables["metrics"].read().filter(split="test").select("system", "metric", "value")
    scores = {(system, metric): value for system, metric, value in test_metrics.rows()}
    sentences = result.tables["predictions"].scan().filter(system="peter").select("generated").collect().to_series()
    top_sentence, count = sentences.value_counts(sort=True).row(0)
    if count > max(1, len(sentences) * _MAX_SENTENCE_SHARE):
        yield f"The model has collapsed: {count / len(sentences):.0%} of its sentences are {top_sentence!r}."
    if peter_rmse := scores.get(("peter", "RMSE")):
        for baseline in ("mean", "bias"):
            rmse = scores[baseline, "RMSE"]
            if rmse < peter_rmse * _RMSE_TOLERANCE:
                yield f"The {baseline} baseline predicts ratings better: RMSE {rmse:.3f} against {peter_rmse:.3f}."
