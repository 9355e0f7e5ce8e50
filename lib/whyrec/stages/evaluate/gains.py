"""A system's gain on a metric: its value minus its baseline's, with a 95% confidence interval."""

import math

import polars as pl

from whyrec.stages.evaluate.text_metrics import compute_rouge, contains_feature

SAMPLE_SIZE = "sample size"  # the metric that counts a system's test examples, or a ranker's test users
RANKER_BASELINE = "popularity"
_RATING_BASELINE = "bias"
_TEXT_BASELINES = {"peter": "random_sentence", "quote": "quote_no_user"}
_Z = 1.96  # for a 95% interval
_MIN_SAMPLE_SIZE = 30  # below it, the normal approximation gives intervals that are too narrow


def get_baseline(system: str, metric: str) -> str:
    """Return the system with which `system` is compared on `metric`."""
    return _RATING_BASELINE if metric == "RMSE" else _TEXT_BASELINES.get(system, RANKER_BASELINE)


def get_interval_names(metric: str) -> tuple[str, str]:
    """Return the names, in the table `metrics`, of the bounds of the gain on `metric`."""
    return f"{metric} gain low", f"{metric} gain high"


def describe_gain(metric: str, gain: float, variance: float, sample_size: int) -> dict[str, float]:
    """Return `gain` and its interval as metrics. `variance` is that of one of the `sample_size` observations."""
    if sample_size < _MIN_SAMPLE_SIZE:
        return {}
    margin = _Z * math.sqrt(max(0, variance) / sample_size)
    low_name, high_name = get_interval_names(metric)
    return {f"{metric} gain": gain, low_name: gain - margin, high_name: gain + margin}


def compute_paired_gains(test: pl.DataFrame, outputs: dict[str, pl.DataFrame]) -> dict[str, dict[str, float]]:
    """Return the gains of PETER and the quote selector. `outputs` has each system's predictions for `test`."""
    gains: dict[str, dict[str, float]] = {}
    for system, baseline in _TEXT_BASELINES.items():
        scores = _score_sentences(test, outputs[system]["generated"])
        baseline_scores = _score_sentences(test, outputs[baseline]["generated"])
        gains[system] = {SAMPLE_SIZE: len(test)}
        for metric in scores:
            differences = (scores[metric] - baseline_scores[metric]).to_numpy()
            gains[system] |= describe_gain(metric, differences.mean(), differences.var(), len(differences))
    if _RATING_BASELINE in outputs:
        ratings = (outputs[system]["predicted_rating"] for system in ("peter", _RATING_BASELINE))
        gains["peter"] |= _compute_rmse_gain(test["rating"], *ratings)
    return gains


def _score_sentences(test: pl.DataFrame, sentences: pl.Series) -> dict[str, pl.Series]:
    """Return each sentence's score, by the name of the metric that is their mean."""
    words = sentences.fill_null("").str.extract_all(r"\S+").list.join(" ").to_frame("words")
    scores = {
        "ROUGE-1-F": compute_rouge(test["reference"], sentences, 1)["F"],
        "USR": words.select(1 / pl.len().over("words")).to_series(),  # the copies of one sentence total 1
    }
    return scores | ({"FMR": contains_feature(sentences, test["feature"])} if test["feature"].count() else {})


def _compute_rmse_gain(ratings: pl.Series, predictions: pl.Series, baseline_predictions: pl.Series) -> dict[str, float]:
    """Return the gain in RMSE, with the variance from the delta method."""
    errors = pl.DataFrame({"system": predictions - ratings, "baseline": baseline_predictions - ratings}).drop_nulls()
    if errors.is_empty():
        return {}
    squares = errors.cast(pl.Float64).select(pl.all() ** 2)
    rmse, baseline_rmse = squares.select(pl.all().mean().sqrt()).row(0)
    influences = squares.select((pl.all() / (2 * pl.all().mean().sqrt())).fill_nan(0))
    variance = (influences["system"] - influences["baseline"]).to_numpy().var()
    return describe_gain("RMSE", rmse - baseline_rmse, variance, len(errors))
