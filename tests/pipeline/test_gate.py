import math

import pytest

from whyrec.config.sections import Gate
from whyrec.publish.gate import compare_scores

CHAMPION = {"FMR": 0.1, "BLEU-1": 12.0, "ROUGE-1-F": 14.0, "USR": 0.5, "FCR": 0.1, "RMSE": 0.8}


@pytest.mark.parametrize(
    ("changes", "expected_reason"),
    [
        ({"FMR": 0.095, "RMSE": 0.81, "USR": 0.1}, None),
        ({"FMR": 0.05}, "FMR is 0.050 against the champion's 0.100"),
        ({"RMSE": 0.9}, "RMSE is 0.900 against the champion's 0.800"),
        ({"USR": 0.001}, "USR is 0.001, below the floor of 0.02"),
        ({"RMSE": math.nan}, "RMSE is not a number"),
    ],
)
def test_the_gate_allows_noise_but_no_regression_collapse_or_nan(changes, expected_reason):
    verdict = compare_scores(CHAMPION | changes, CHAMPION, Gate())
    assert (verdict.promoted, verdict.reasons) == (not expected_reason, [expected_reason] if expected_reason else [])


def test_the_first_model_needs_only_the_minimum_scores():
    assert compare_scores(CHAMPION, None, Gate()).promoted
    assert not compare_scores(CHAMPION | {"FCR": 0}, None, Gate()).promoted
