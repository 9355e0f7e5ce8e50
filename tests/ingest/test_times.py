from datetime import datetime

import polars as pl
import pytest

from whyrec.io.times import parse_times


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("12 de enero de 2024", "2024-01-12T00:00Z"),
        ("3. Oktober 2023", "2023-10-03T00:00Z"),
        ("le 1er août 2023", "2023-08-01T00:00Z"),
        ("5 janv. 2024", "2024-01-05T00:00Z"),
        ("7 de março de 2022", "2022-03-07T00:00Z"),
        ("2024-01-05 10:00:00 JST", "2024-01-05T01:00Z"),
        ("Jan 5, 2024 10:00 PM AEST", "2024-01-05T12:00Z"),
        ("2024-01-05 10:00:00 UTC", "2024-01-05T10:00Z"),
        ("2024-01-05 10:00:00 -0500", "2024-01-05T15:00Z"),
        ("Fri Jan 05 2024 10:00:00 GMT+0100 (Central European Standard Time)", "2024-01-05T09:00Z"),
        ("Fri, 05 Jan 2024 10:00:00 GMT", "2024-01-05T10:00Z"),
        ("January 5th, 2024 at 4:05 pm", "2024-01-05T16:05Z"),
        ("Reviewed in Germany 🇩🇪 on May 12, 2021", "2021-05-12T00:00Z"),
        ("Date of experience: March 03, 2021", "2021-03-03T00:00Z"),
        ("12 tammikuuta 2024", None),
        ("3 października 2023", None),
        ("2024-01-05 10:00:00 IST", None),
        ("Jan 5, 2024 10:00 XYZ", None),
        ("Spring 2024", None),
        ("Stayed in 2024", None),
        ("March 3", None),
    ],
)
def test_a_date_parses_to_the_expected_instant_or_null(text, expected):
    times = parse_times(pl.Series([text])).select(pl.coalesce(pl.all())).to_series()
    assert times.to_list() == [expected and datetime.fromisoformat(expected)]
