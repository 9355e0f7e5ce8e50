"""An alert from review text to `whyrec status`, and the exclusion of its label."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.conftest import find_traces

PRAISE = "Great kettle, and it boils quickly."
LEAK_REVIEWS = [
    "It leaks.",
    "Awful kettle. It leaks.",
    "The kettle leaks badly.",
    "It leaks everywhere.",
    "Mine leaks too. Do not buy it.",
    "It leaked on the first day.",
    "The lid leaks.",
    "Started leaking after a week.",
    "Water leaks from the base.",
    "Useless, because it leaks.",
    "It leaks all over the worktop.",
    "Leaks constantly.",
]


def generate_reviews():
    """Yield nine satisfied reviews of each of three kettles, and then twelve one-star reviews of the first."""
    start = datetime(2024, 1, 1, tzinfo=UTC)
    rows = [(item_id, 5, PRAISE, 30 * month) for item_id in ("k1", "k2", "k3") for month in range(9)]
    rows += [("k1", 1, text, 300 + day) for day, text in enumerate(LEAK_REVIEWS)]
    for index, (item_id, rating, text, day) in enumerate(rows):
        time = (start + timedelta(days=day)).isoformat()
        yield {"user": f"u{index}", "item": item_id, "rating": rating, "text": text, "time": time}


@pytest.mark.slow
def test_alert_names_the_leak_until_its_label_is_pulled(pipeline, whyrec):
    tables = pipeline(list(generate_reviews()), to="analyse")

    def read_alert():
        (alert,) = json.loads(whyrec("status", tables.out, "--json").out)["alerts"]
        return alert

    alert = read_alert()
    assert (alert["item_id"], alert["recent_reviews"], alert["earlier_reviews"]) == ("k1", 12, 9)
    assert "leak" in alert["label"].lower()
    assert alert["label"] in alert["message"]
    for name in ("rising_complaints", "level_key_points"):
        assert not find_traces(tables.out / "current" / name, alert["label"])

    pull = 'exclude.words=["leak", "leaked", "leaking"]'
    whyrec("run", "--out", tables.out, "--from", "key_points", "--to", "key_points", "--set", pull, "--no-publish")
    assert "leak" not in json.dumps(read_alert()).lower()
    whyrec("publish", tables.out)
    assert "leak" not in json.dumps(read_alert()).lower()
