import json
import math

import numpy as np
import polars as pl
import pytest

from benchmarks.data import DATA_DIRECTORY
from whyrec.model.rating_metrics import fit_biases
from whyrec.stages.evaluate.text_metrics import compute_text_metrics
from whyrec.util.errors import UserError


@pytest.mark.skipif(not DATA_DIRECTORY.exists(), reason="the real data is absent")
def test_every_metric_equals_the_authors(whyrec):
    expected = json.loads((DATA_DIRECTORY / "peter" / "scored_expected.json").read_text())
    scores = json.loads(whyrec("score", DATA_DIRECTORY / "peter" / "scored.jsonl.gz", "--json").out)
    assert scores == pytest.approx(expected, abs=1e-6, rel=0)


def test_text_metrics_equal_precomputed_values():
    rows = {
        "reference": ["the pool is warm", "good bed", "nice view"],
        "generated": ["the pool the pool", "the pool the pool", ""],
        "feature": ["pool", "bed", "view"],
    }
    scores = compute_text_metrics(pl.DataFrame(rows))
    expected = {"BLEU-1": 25, "BLEU-4": 0, "USR": 2 / 3, "FMR": 1 / 3, "FCR": 1 / 3, "DIV": 1 / 3}
    expected |= {
        "ROUGE-1-P": 100 / 3,
        "ROUGE-1-R": 50 / 3,
        "ROUGE-1-F": 200 / 9,
        "ROUGE-2-P": 50 / 3,
        "ROUGE-2-R": 100 / 9,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_score_reads_a_csv_with_ratings_and_no_features(whyrec, tmp_path):
    path = tmp_path / "predictions.csv"
    path.write_text("reference,generated,rating,predicted_rating\na b c d,a b,5,4\na,,1,4\n")
    scores = json.loads(whyrec("score", path, "--json").out)
    assert (scores["BLEU-1"], scores["RMSE"], scores["MAE"]) == pytest.approx((100 * math.exp(1 - 5 / 2), 5**0.5, 2))
    assert "FMR" not in scores


def test_score_refuses_a_row_without_a_reference(whyrec, tmp_path):
    path = tmp_path / "predictions.csv"
    path.write_text("reference,generated,rating,predicted_rating\na b,a b,5,4\n,Total,5,4\n")
    with pytest.raises(UserError, match=r"Row 2 .* no reference"):
        whyrec("score", path)


def test_biases_are_the_ridge_solution():
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(
        {"user": rng.integers(1, 9, 300), "item": rng.integers(1, 6, 300), "rating": rng.normal(3, 1, 300)}
    )
    biases = fit_biases(lambda: rows.iter_slices(70), users=9, items=6)
    design = np.hstack([np.eye(9)[rows["user"]], np.eye(6)[rows["item"]]])
    solved = np.linalg.solve(
        design.T @ design + np.diag([15] * 9 + [10] * 6), design.T @ (rows["rating"] - biases.mean).to_numpy()
    )
    assert np.r_[biases.user, biases.item] == pytest.approx(solved, abs=1e-3)
