"""The alerts, from the stage's kernels on reviews with known complaints."""

from dataclasses import replace

import polars as pl
import pytest

from benchmarks.alerts import run_kernels, shuffle_dates
from tests.analyse.corpora import CorpusBuilder


@pytest.fixture
def builder():
    return CorpusBuilder().add_steady_items()


def get_values(alert, *names):
    return tuple(alert[name] for name in names)


@pytest.mark.parametrize(
    ("baseline_count", "burst_count", "complaint_count", "days"),
    [(9, 12, 12, (6, 0)), (9, 12, 12, (0, 0)), (15, 10, 6, (30, 0)), (4, 20, 20, (10, 0)), (400, 8, 7, (1, 0))],
)
def test_burst_raises_one_alert_that_counts_all_of_it(builder, baseline_count, burst_count, complaint_count, days):
    builder.add_reviews("thin", baseline_count, days=(700, 100))
    builder.add_reviews("thin", burst_count, days=days, lid=complaint_count)
    (alert,) = builder.find_alerts()
    assert get_values(alert, "item_id", "topic", "kind", "item_ids") == ("thin", "lid", "new", ["thin"])
    assert get_values(alert, "recent_reviews", "recent_complaining") == (burst_count, complaint_count)
    assert len(alert["review_ids"]) == complaint_count


def test_burst_needs_more_complaints_where_its_category_has_many():
    def find_alerts(category_complaint_count):
        builder = CorpusBuilder()
        builder.add_reviews("rival", 1000, lid=category_complaint_count)
        builder.add_reviews("thin", 12, days=(700, 100))
        builder.add_reviews("thin", 10, days=(20, 0), lid=5)
        return builder.find_alerts()

    assert len(find_alerts(10)) == 1
    assert find_alerts(450) == []


def test_new_key_point_raises_an_alert_although_its_topic_is_steady(builder):
    builder.add_reviews("large", 600, days=(700, 50), noise=120)
    recent_ids = builder.add_reviews("large", 50, days=(40, 0))[::5]
    builder.add_opinions(recent_ids, "noise")
    builder.add_key_point(7, "noise", recent_ids[2:])
    (alert,) = builder.find_alerts()
    assert get_values(alert, "basis", "key_point_id", "kind", "recent_complaining") == ("key_point", 7, "new", 8)
    assert alert["sentence_ids"] == recent_ids[2:7]


def test_event_in_several_topics_and_key_points_is_one_alert_named_by_a_specific_key_point(builder):
    builder.add_reviews("thin", 40, days=(700, 100), lid=1)
    review_ids = builder.add_reviews("thin", 30, days=(10, 0), lid=30, durability=15)
    builder.add_key_point(1, "lid", review_ids[:8])
    builder.add_key_point(2, "lid", review_ids[8:18])
    builder.add_key_point(3, "lid", review_ids[18:], is_generic=True)
    builder.add_key_point(4, "durability", review_ids[1::2])
    (alert,) = builder.find_alerts()
    assert get_values(alert, "item_id", "topic", "basis", "key_point_id") == ("thin", "lid", "topic", 2)
    assert get_values(alert, "kind", "related_topics") == ("burst", ["durability"])


def test_burst_of_low_ratings_is_an_alert_only_if_no_topic_has_one(builder):
    builder.add_reviews("thin", 15, days=(700, 100))
    review_ids = builder.add_reviews("thin", 10, days=(10, 0))
    builder.likings = dict.fromkeys(review_ids, 0.0)
    builder.add_opinions(review_ids[:3], "packaging")
    builder.add_opinions(review_ids[3:5], "smell")
    builder.add_key_point(1, "packaging", review_ids[:2])
    (alert,) = builder.find_alerts()
    assert get_values(alert, "topic", "basis", "kind", "recent_complaining") == ("overall", "rating", "burst", 10)
    assert get_values(alert, "related_topics", "key_point_id") == (["packaging", "smell"], 1)
    assert alert["sentence_ids"] == review_ids[:5]
    builder.add_opinions(review_ids[5:], "packaging")
    (alert,) = builder.find_alerts()
    assert get_values(alert, "topic", "basis", "recent_complaining") == ("packaging", "topic", 8)


@pytest.mark.parametrize(("liking", "complaint_count", "alert_count"), [(0.0, 8, 1), (1.0, 8, 0), (1.0, 12, 1)])
def test_complaint_of_satisfied_reviewers_needs_more_reviews(builder, liking, complaint_count, alert_count):
    builder.add_reviews("large", 500, days=(700, 100))
    review_ids = builder.add_reviews("large", 100, days=(95, 0), decor=complaint_count)
    builder.likings = dict.fromkeys(review_ids, liking)
    assert [alert["topic"] for alert in builder.find_alerts()] == ["decor"] * alert_count


def test_faults_in_different_reviews_are_separate_alerts(builder):
    builder.add_reviews("thin", 40, days=(700, 100))
    review_ids = builder.add_reviews("thin", 24, days=(10, 0))
    builder.add_opinions(review_ids[::2], "lid")
    builder.add_opinions(review_ids[1::2], "delivery")
    assert sorted(alert["topic"] for alert in builder.find_alerts()) == ["delivery", "lid"]


@pytest.mark.parametrize("first_day", [30, 85, 95, 170])
def test_new_item_with_many_complaints_raises_no_alert(builder, first_day):
    builder.add_reviews("newcomer", 600, days=(first_day, 0), lid=240, noise=200)
    assert builder.find_alerts() == []


def test_growing_share_of_a_poor_item_raises_no_alert(builder):
    builder.add_reviews("poor", 100, days=(700, 91), lid=40)
    builder.add_reviews("poor", 500, days=(89, 0), lid=200)
    assert builder.find_alerts() == []


@pytest.mark.parametrize(("item_count", "recent_complaint_count"), [(30, 3), (4, 14)], ids=["slight", "steep"])
def test_rise_across_a_category_is_one_alert_that_names_its_items(builder, item_count, recent_complaint_count):
    for index in range(item_count):
        builder.add_reviews(f"fan {index}", 200, days=(700, 91), category="fans", delivery=6)
        builder.add_reviews(f"fan {index}", 30, days=(89, 0), category="fans", delivery=recent_complaint_count)
    builder.add_reviews("fan 2", 2, days=(60, 50), category="fans", delivery=2)
    builder.add_reviews("steady fan", 200, category="fans", delivery=6)
    (alert,) = builder.find_alerts()
    assert get_values(alert, "category", "item_id", "topic") == ("fans", None, "delivery")
    assert alert["item_ids"][0] == "fan 2"
    assert "steady fan" not in alert["item_ids"]
    assert alert["expected_rate"] == pytest.approx(0.03, abs=0.003)
    assert len(alert["sentence_ids"]) == 5


@pytest.mark.parametrize(("review_count", "complaint_count"), [(100, 60), (3000, 300)], ids=["steep", "slight"])
def test_rise_in_one_item_is_not_also_an_alert_for_its_category(builder, review_count, complaint_count):
    builder.add_reviews("large", 6000, days=(700, 91), lid=180)
    builder.add_reviews("large", review_count, days=(89, 0), lid=complaint_count)
    (alert,) = builder.find_alerts()
    assert get_values(alert, "item_id", "kind", "recent_complaining") == ("large", "rise", complaint_count)


def test_alert_id_is_unchanged_by_later_reviews(builder):
    builder.add_reviews("thin", 9, days=(700, 100))
    builder.add_reviews("thin", 12, days=(20, 5), lid=12)
    (first_alert,) = builder.find_alerts()
    builder.add_reviews("thin", 6, days=(4, 0), lid=4)
    (later_alert,) = builder.find_alerts()
    assert later_alert["alert_id"] == first_alert["alert_id"]


@pytest.mark.slow
def test_shuffled_dates_rarely_raise_an_alert(builder):
    for index in range(30):
        builder.add_reviews(f"thin {index}", 25, lid=index // 2, noise=4)
    corpus = builder.build()
    alert_counts = [len(run_kernels(shuffle_dates(corpus, seed))["rising_complaints"]) for seed in range(100)]
    assert alert_counts.count(0) >= 90


def test_coverage_gives_the_reason_for_each_untested_item_and_category(builder):
    builder.add_reviews("undated", 50, days=None, category="no dates", lid=20)
    builder.add_reviews("imported", 50, days=(3, 3))
    builder.add_reviews("thin", 5, category="too few items")
    builder.add_reviews("retired", 50, days=(900, 400))
    for name in ("first", "second"):
        builder.add_reviews(name, 20, category="too few reviews")
    corpus = builder.build()
    unreviewed = pl.DataFrame({"item_id": ["unreviewed"], "category": ["kettles"]})
    coverage = run_kernels(replace(corpus, items=pl.concat([corpus.items, unreviewed])))["alert_coverage"]
    assert dict(coverage.drop_nulls().select("item_id", "untested_reason").rows()) == {
        "undated": "no dates",
        "imported": "one date",
        "thin": "too few reviews",
        "unreviewed": "too few reviews",
        "retired": "no recent reviews",
    }
    by_category = dict(coverage.filter(pl.col("item_id").is_null()).select("category", "untested_reason").rows())
    assert by_category == {"kettles": None} | {name: name for name in ("no dates", "too few items", "too few reviews")}
