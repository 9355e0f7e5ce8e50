"""The intervals of the models' gains, and the verdicts that rest on them."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from scipy import stats

from whyrec.report.metrics import describe_systems
from whyrec.stages.evaluate.gains import compute_paired_gains, get_interval_names
from whyrec.stages.evaluate.ranker_metrics import ScoreSums, compute_ranker_metrics
from whyrec.stages.evaluate.text_metrics import compute_text_metrics

BASELINES = {"FMR": ("random_sentence", 0.1), "USR": ("random_sentence", 0.9), "RMSE": ("bias", 0.9)}


def describe_peter(gain_intervals):
    """Return the report's row for PETER, whose value of each metric is in the middle of its interval."""
    rows = []
    for metric, interval in gain_intervals.items():
        baseline, baseline_value = BASELINES[metric]
        rows += [(baseline, metric, baseline_value), ("peter", metric, baseline_value + np.mean(interval or 0.05))]
        rows += [("peter", name, bound) for name, bound in zip(get_interval_names(metric), interval, strict=False)]
    metrics = pl.DataFrame(rows, ["system", "metric", "value"], orient="row").with_columns(split=pl.lit("test"))
    (system,) = describe_systems(metrics)
    return system


@pytest.mark.parametrize(
    ("gain_intervals", "verdicts", "conclusion"),
    [
        ({"FMR": (-0.01, 0.2)}, ["No clear difference"], "Not shown to be more or less accurate"),
        ({"FMR": (0.0001, 0.0003), "USR": (-0.3, -0.2)}, ["Better", "Worse"], "More accurate"),
        ({"FMR": (-0.01, 0.01), "RMSE": (0.01, 0.02)}, ["No clear difference", "Worse"], "Less accurate"),
        ({"FMR": (-0.02, -0.01), "RMSE": (-0.2, -0.1)}, ["Worse", "Better"], "Mixed"),
        ({"RMSE": (-0.2, -0.1), "USR": (-0.9, -0.88)}, ["Better", "Collapsed"], "Collapsed"),
        ({"FMR": ()}, ["Not tested: no interval"], "No conclusion"),
    ],
)
def test_verdicts_and_the_conclusion_follow_the_intervals(gain_intervals, verdicts, conclusion):
    system = describe_peter(gain_intervals)
    assert [row["verdict"] for row in system["metrics"]] == verdicts
    assert system["conclusion"].startswith(conclusion)


def generate_predictions(row_count):
    rng = np.random.default_rng(0)
    words = ["pool", "bed", "view", "staff", "bar", "gym", "spa"]

    def generate_sentences(word_count):
        return [" ".join(rng.choice(words, word_count)) for _ in range(row_count)]

    ratings = rng.integers(1, 6, row_count).astype(float)
    test = pl.DataFrame({"reference": generate_sentences(3), "feature": generate_sentences(1), "rating": ratings})
    word_counts = {"peter": 2, "random_sentence": 4, "quote": 3, "quote_no_user": 1}
    outputs = {system: pl.DataFrame({"generated": generate_sentences(count)}) for system, count in word_counts.items()}
    shared_errors = rng.normal(0, 0.8, row_count)
    outputs["peter"] = outputs["peter"].with_columns(predicted_rating=ratings + shared_errors)
    outputs["bias"] = pl.DataFrame({"predicted_rating": ratings + shared_errors + rng.normal(0, 0.4, row_count)})
    return test, outputs


def test_paired_gains_equal_the_differences_of_the_metrics_and_rmse_matches_a_bootstrap():
    test, outputs = generate_predictions(600)
    gains = compute_paired_gains(test, outputs)["peter"]
    scores, baseline = (compute_text_metrics(test.hstack(outputs[system])) for system in ("peter", "random_sentence"))
    for metric in ("FMR", "USR", "ROUGE-1-F"):
        assert gains[f"{metric} gain"] == pytest.approx(scores[metric] - baseline[metric])
    squares = [(outputs[system]["predicted_rating"] - test["rating"]).to_numpy() ** 2 for system in ("peter", "bias")]
    bootstrap = stats.bootstrap(
        squares,
        lambda first, second, axis: np.sqrt(first.mean(axis)) - np.sqrt(second.mean(axis)),
        paired=True,
        n_resamples=2000,
        method="basic",
        rng=0,
    )
    assert [gains[name] for name in get_interval_names("RMSE")] == pytest.approx(
        bootstrap.confidence_interval, abs=0.003
    )


def test_a_small_test_set_has_a_sample_size_and_no_interval():
    assert compute_paired_gains(*generate_predictions(10))["peter"] == {"sample size": 10}


def test_a_rankers_interval_matches_welchs():
    rng = np.random.default_rng(0)
    scores = {"neighbours": rng.beta(1, 4, 2000), "popularity": rng.beta(1, 5, 2000)}
    totals = {
        system: ScoreSums(
            len(values),
            dict.fromkeys(("recall", "NDCG"), values.sum()),
            dict.fromkeys(("recall", "NDCG"), (values**2).sum()),
            Counter(kettle=100),
        )
        for system, values in scores.items()
    }
    metrics = compute_ranker_metrics(totals, available_item_count=4)["neighbours"]
    expected = stats.ttest_ind(*(100 * values for values in scores.values()), equal_var=False).confidence_interval()
    assert [metrics[name] for name in get_interval_names("item NDCG@10")] == pytest.approx(expected, abs=0.002)
    assert (metrics["sample size"], metrics["item coverage@10"], metrics["item top share@10"]) == (2000, 25, 5)
