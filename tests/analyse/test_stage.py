"""The analysis tables, compared with SQL on `mentions`, SciPy and a NumPy regression."""

import json
import random
from datetime import UTC, datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest, fisher_exact

import whyrec as package
from whyrec.schema.analysis_tables import COMPLAINT_COSTS, OPINION_TRENDS, RISING_COMPLAINTS
from whyrec.util.errors import UserError

BED = "The bed is soft and very comfortable."
POOL = "The pool is beautiful and wonderfully clean."
DIRTY = "The pool is dirty and horribly crowded. The pool was awful."
COMPLAINT_RATES = {"worsens": (0.03, 0.3), "steady": (0.1, 0.1), "improves": (0.3, 0.03)}


def generate_rising_reviews():
    """Yield 600 daily reviews per item, with its complaint rates in the first 500 and in the last 100."""
    rng = random.Random(0)
    start = datetime(2019, 1, 1, tzinfo=UTC)
    for item, rates in COMPLAINT_RATES.items():
        for day in range(600):
            complains = rng.random() < rates[day >= 500]
            yield {
                "user": f"{item}-{day}",
                "item": item,
                "brand": "Dune" if item == "improves" else "Harbour",
                "rating": rng.choice([1, 2, 4] if complains else [3, 4, 5, 5]),
                "text": f"{BED} {DIRTY if complains else rng.choice([POOL, ''])}",
                "time": (start + timedelta(days=day)).isoformat(),
            }


@pytest.fixture(scope="module")
def tables(pipeline):
    return pipeline(
        list(generate_rising_reviews()), "spark.partitions=3", "ingest.deduplicate_texts=false", to="analyse"
    )


def test_only_rising_item_has_alert_with_fisher_p_value_and_recent_examples(tables):
    (alert,) = tables["rising_complaints"].to_dicts()
    assert [alert[name] for name in ("item_id", "topic", "recent_reviews")] == ["worsens", "pool", 100]
    counts = [
        [alert[f"{period_name}_complaining"], alert[f"{period_name}_reviews"] - alert[f"{period_name}_complaining"]]
        for period_name in ("recent", "earlier")
    ]
    assert alert["p_value"] == pytest.approx(fisher_exact(counts, "greater").pvalue)
    examples = tables["sentences"].filter(pl.col("sentence_id").is_in(alert["sentence_ids"]))
    assert examples["review_id"].n_unique() == 5
    assert all(text in DIRTY for text in examples["text"])
    assert examples["reviewed_at"].min() >= alert["since"]


@pytest.mark.parametrize("period", ["month", "quarter"])
def test_trends_count_reviewers_and_not_sentences(tables, period):
    database = duckdb.connect().execute((tables.out / "views.sql").read_text() + "SET TimeZone = 'UTC';")
    expected = database.sql(f"""
        SELECT item_id, topic, date_trunc('{period}', reviewed_at)::DATE,
            count(DISTINCT review_id) FILTER (polarity = 'positive'),
            count(DISTINCT review_id) FILTER (polarity = 'negative')
        FROM mentions WHERE topic = 'pool' GROUP BY ALL ORDER BY ALL
    """).fetchall()
    trends = package.open(tables.out).table("opinion_trends").filter(period=period, topic="pool").collect()
    assert sorted(trends.select("item_id", "topic", "starts", "praising", "complaining").rows()) == expected
    for row in trends.to_dicts():
        interval = binomtest(row["complaining"], row["reviews"]).proportion_ci(method="wilson")
        assert (row["complaint_low"], row["complaint_high"]) == pytest.approx(interval, abs=1e-4)


def test_item_is_compared_with_other_items_of_its_category(tables):
    pool = {row["item_id"]: row for row in tables["topic_comparisons"].filter(topic="pool").to_dicts()}
    assert (pool["improves"]["standing"], pool["worsens"]["standing"]) == ("worse", "better")
    other_complaints = pool["steady"]["complaining"] + pool["worsens"]["complaining"]
    assert pool["improves"]["others_complaint_rate"] == pytest.approx(other_complaints / 1200)
    assert tables["topic_comparisons"].filter(topic="bed")["standing"].null_count() == 3


def test_levels_sum_the_counts_of_their_items(tables):
    counts = pl.sum("reviews", "mentioning", "praising", "complaining")
    harbour_items = pl.col("item_id") != "improves"
    harbour = tables["level_topics"].filter(level="brand", value="Harbour", topic="pool")
    assert harbour["items"].item() == 2
    assert harbour.select(counts).equals(tables["topic_comparisons"].filter(harbour_items, topic="pool").select(counts))
    item_trends = tables["opinion_trends"].filter(harbour_items, topic="pool")
    brand_trends = tables["level_trends"].filter(level="brand", value="Harbour", topic="pool")
    expected, actual = (rows.group_by("period", "starts").agg(counts).rows() for rows in (item_trends, brand_trends))
    assert sorted(actual) == sorted(expected)
    assert tables["level_topics"].filter(level="category", topic="pool").select("value", "reviews").rows() == [
        ("all", 1800)
    ]


def test_status_lists_each_alert_and_the_coverage(tables, whyrec):
    status = json.loads(whyrec("status", tables.out, "--json").out)
    (alert,) = status["alerts"]
    assert alert["alert_id"] == tables["rising_complaints"]["alert_id"].item()
    assert alert["message"].startswith("worsens: ")
    assert f"in {alert['recent_complaining']} of 100 reviews since 2020-05-15" in alert["message"]
    assert status["alert_coverage"] == {"items": {"tested": 3}, "categories": {"tested": 1}}
    assert f"Alert: {alert['message']}" in whyrec("status", tables.out).out


def test_compare_gives_each_rival_and_all_rivals_together(tables, whyrec):
    rows = pl.DataFrame(json.loads(whyrec("compare", tables.out, "improves", "steady", "worsens", "--json").out))
    stored = tables["topic_comparisons"].filter(topic="pool")
    complaints = dict(stored.select("item_id", "complaining").rows())
    assert rows.filter(topic="pool").select("rival_id", "others_complaining", "complaint_standing").rows() == [
        (None, complaints["steady"] + complaints["worsens"], "worse"),
        ("steady", complaints["steady"], "worse"),
        ("worsens", complaints["worsens"], "worse"),
    ]
    assert package.open(tables.out).compare("improves", ["steady", "worsens"]) == rows.to_dicts()
    assert f"{complaints['improves']} (" in whyrec("compare", tables.out, "improves", "steady").out


@pytest.mark.parametrize(("rival", "message"), [("absent", "There is no item 'absent'"), ("steady", "one rival")])
def test_compare_refuses_an_unknown_rival_or_the_item_itself(tables, whyrec, rival, message):
    with pytest.raises(UserError, match=message):
        whyrec("compare", tables.out, "steady", rival)


def test_complaint_cost_matches_regression_with_item_fixed_effects(tables):
    reviews = tables["reviews"]
    design = np.column_stack([reviews["text"].str.contains("dirty"), reviews["item_id"].to_dummies()]).astype(float)
    ratings = reviews["rating"].to_numpy()
    pseudoinverse = np.linalg.pinv(design)
    standard_error = np.linalg.norm(pseudoinverse[0] * (ratings - design @ pseudoinverse @ ratings))
    stars = -pseudoinverse[0] @ ratings
    (row,) = tables["complaint_costs"].select("topic", "stars", "stars_low").rows()
    assert row == ("pool", pytest.approx(stars, abs=1e-4), pytest.approx(stars - 1.96 * standard_error, abs=1e-3))


def test_reviews_without_dates_or_ratings_give_empty_tables_and_notes(whyrec, tmp_path):
    path = tmp_path / "reviews.csv"
    pl.DataFrame(generate_rising_reviews()).drop("time", "rating").write_csv(path)
    stderr = whyrec("run", path, "--out", tmp_path / "out", "--to", "analyse").err
    assert "No review has a date" in stderr
    assert "No review has a rating" in stderr
    assert "0 tested; 3 not tested: no dates" in whyrec("status", tmp_path / "out").out
    release = package.open(tmp_path / "out")
    for table in (OPINION_TRENDS, RISING_COMPLAINTS, COMPLAINT_COSTS):
        assert release.table(table.name).collect().equals(table.empty)
    assert len(release.table("topic_comparisons").collect()) >= 6
