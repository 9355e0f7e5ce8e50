"""An item's standing against other items."""

import polars as pl
import pytest

from whyrec.util.proportions import add_standings

COLUMNS = ["reviews", "praising", "complaining", "others_reviews", "others_praising", "others_complaining"]


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        pytest.param(
            (200, 100, 12, 2000, 400, 100), ("better", None, None), id="more praise, slightly more complaints"
        ),
        pytest.param((200, 100, 40, 2000, 400, 100), ("better", "worse", None), id="more of both"),
        pytest.param((200, 10, 0, 2000, 400, 200), ("worse", "better", None), id="less of both"),
        pytest.param((200, 42, 40, 2000, 400, 100), (None, "worse", None), id="more complaints, slightly more praise"),
        pytest.param((200, 100, 9, 2000, 400, 100), ("better", None, "better"), id="more praise, fewer complaints"),
        pytest.param((200, 39, 40, 2000, 400, 100), (None, "worse", "worse"), id="more complaints, less praise"),
        pytest.param((200, 40, 20, 3, 0, 0), (None, None, None), id="a rival with three reviews"),
        pytest.param((2, 0, 1, 2000, 0, 1), (None, None, None), id="a single complaint"),
        pytest.param((200, 100, 0, 0, 0, 0), (None, None, None), id="no rival"),
    ],
)
def test_standings_agree_with_their_figures(counts, expected):
    compared = add_standings(pl.DataFrame([counts], COLUMNS, orient="row"))
    assert compared.select("praise_standing", "complaint_standing", "standing").row(0) == expected
