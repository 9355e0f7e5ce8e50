from whyrec.config.sections import Ingest
from whyrec.stages.ingest.inspection import inspect_input
from whyrec.stages.ingest.reply_rows import REPLY

HEADER = ["user_id", "item_id", "rating", "text", "parent_id"]
REVIEWS = [[f"u{n}", f"i{n % 4}", 1 + n % 5, f"The strap is very soft {n}.", 0] for n in range(2100)]


def test_inspect_counts_equal_run_counts(pipeline, save):
    textless_ratings = [[f"r{n}", "i0", 5, "", 0] for n in range(18)]
    path = save([HEADER, *REVIEWS, *textless_ratings, REVIEWS[0], ["shop", "", "", "Thank you for the review.", 7]])
    counts = inspect_input([str(path)], "reviews", Ingest()).counts
    tables = pipeline(path, to="ingest")
    assert counts.pop("reviews kept") == len(tables["reviews"]) == 2100
    assert counts[f"rows rejected: {REPLY}"] == 1
    assert counts["ratings without a text, kept as events"] == 18
    assert counts == {name: count for name, count in tables.counts["ingest"].items() if count and name != "rows"}


def test_inspect_reports_sampling_of_large_input(save, monkeypatch):
    monkeypatch.setattr("whyrec.stages.ingest.inspection._MAX_COMPLETE_BYTES", 1000)
    inspection = inspect_input([str(save([HEADER, *REVIEWS]))], "reviews", Ingest())
    assert inspection.counts["reviews kept"] < len(REVIEWS)
    assert "first rows" in inspection.notes[0]


def test_inspect_reports_the_error_that_a_run_would_raise(save):
    path = save([HEADER, *([user, "", *rest] for user, _, *rest in REVIEWS[:3])])
    inspection = inspect_input([str(path)], "reviews", Ingest())
    assert "would stop: 3 of 3 rows cannot be read" in inspection.notes[0]
    assert inspection.valid_rows.is_empty()


def test_inspect_counts_events_and_catalogue_rows(save):
    path = str(save([["user", "sku", "name"], ["u1", "a", "Fan"], ["u2", "a", "Fan"]]))
    assert inspect_input([path], "events", Ingest()).counts == {"events kept": 2}
    assert inspect_input([path], "catalogue", Ingest()).counts["items kept"] == 1
