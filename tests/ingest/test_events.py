import json
import sys

import polars as pl
import pytest

from tests.conftest import find_traces, run_command
from tests.ingest.reading import IngestResult
from whyrec.util.errors import UserError

REVIEWS = [
    ["user_id", "item_id", "rating", "text"],
    *([f"u{n}", f"i{n % 4}", 5, f"The strap is very soft {n}."] for n in range(12)),
]


def test_events_require_only_user_and_item(read):
    rows = [
        ["visitorid", "itemid", "event", "quantity"],
        [7, "p", "Purchase", 2],
        [8, "p", "view", "many"],
        ["guest", "p", "view", 1],
    ]
    result = read(rows, kind="events")
    assert result["user_id", "item_id", "kind", "weight"] == [("7", "p", "purchase", 2), ("8", "p", "view", 1)]
    assert result.reasons == ["no user"]
    with pytest.raises(UserError, match=r"ingest\.event_columns\.user"):
        read([["item", "kind"], ["p", "view"]], kind="events")


def test_event_ratings_have_a_separate_scale(save):
    result = IngestResult(save([["userId", "movieId", "rating"], [1, 2, 10], [1, 3, 1]]), kind="events")
    assert result["kind", "liking"] == [("rating", 1), ("rating", 0)]


def test_events_affect_ranking_exclude_seen_items_and_are_erasable(whyrec, save, tmp_path):
    reviews = save([*REVIEWS, ["rater", "i0", 5, ""], ["Guest", "i0", 5, ""]])
    purchases = [[f"buyer{n}", item, "purchase"] for n in range(9) for item in ("i0", "new")]
    events = save(
        [["user", "item", "type"], *purchases, ["u1", "i2", "purchase"], ["u1", "i3", "return"]], "events.csv"
    )
    output_directory = tmp_path / "out"

    def read_table(name):
        return pl.read_parquet(output_directory / "current" / name / "*.parquet")

    whyrec("run", reviews, "--events", events, "--out", output_directory, "--to", "justify")
    whyrec("run", "--out", output_directory, "--from", "recommend")
    assert read_table("events").filter(user_id="rater").select("item_id", "kind", "liking").rows() == [
        ("i0", "rating", 1)
    ]
    assert read_table("rejects").select("user_id", "reason").rows() == [("Guest", "no text")]
    recommended = dict(read_table("recommendations").sort("rank").group_by("user_id").agg("item_id").rows())
    assert recommended["rater"][0] == recommended["u0"][0] == "new"
    assert sorted(recommended["u1"]) == ["i0", "new"]

    whyrec("run", "--out", output_directory, "--from", "recommend", "--set", 'exclude.users=["buyer3", "rater"]')
    assert not find_traces(output_directory / "current", "buyer3", "rater")
    assert (len(read_table("events")), read_table("erasures")["rows"].sum()) == (18, 3)


def test_inferred_mapping_is_logged_and_stored_in_manifest(whyrec, save, tmp_path):
    reviews = save(REVIEWS)
    for _ in range(2):
        stderr = whyrec("run", reviews, "--out", tmp_path / "out", "--to", "ingest").err
        assert "text: 'text', item: 'item_id', user: 'user_id', rating: 'rating' (1 to 5)" in stderr
        assert "Kept 12 reviews" in stderr
    (manifest,) = (tmp_path / "out").glob("*/results/ingest-*/manifest.json")
    assert json.loads(manifest.read_text())["sources"][0]["rating_scales"] == ["1 to 5"]


def test_inspect_prints_mapping_and_sample_rows_without_spark(save):
    program = "import sys; sys.modules['pyspark'] = None; from whyrec.cli import main; main()"
    stdout = run_command(sys.executable, "-c", program, "inspect", save([*REVIEWS, ["u", "", 5, "Lost\x1b[2J"]])).stdout
    assert "rating: 'rating' (1 to 5)" in stdout
    assert "The strap is very soft 0." in stdout
    assert "no item" in stdout


@pytest.mark.parametrize("raw_weights", [["1,200", "1.5"], ["1.200", "1,5"], ["1 200", "1,5"], ["1200", "1.500"]])
def test_weights_are_parsed_with_either_decimal_separator(read, raw_weights):
    rows = [["user", "item", "quantity"], *(["u1", "p", weight] for weight in raw_weights)]
    assert read(rows, kind="events")["weight"] == [1200, 1.5]
