"""Which topic `build_vocabulary` gives an aspect, from counts that do not depend on the model's decisions."""

from collections import Counter

import polars as pl
import pytest

from whyrec.config.sections import Aspects
from whyrec.config.taxonomy import Taxonomy
from whyrec.stages.aspects.relevance import ChosenAspects
from whyrec.stages.aspects.vocabulary import build_vocabulary

OPINION_COUNT = 1000  # in each category


def build_rows(targets, *, mention_counts=None, names=(), previous=(), taxonomy=None, categories=("a",)):
    """Return the vocabulary of `categories`, which each have `targets`: each aspect's review count by model topic."""
    category_rows = pl.DataFrame({"category": categories})
    mention_counts = {aspect: sum(counts.values()) for aspect, counts in targets.items()} | (mention_counts or {})
    aspects = pl.DataFrame({"aspect": list(mention_counts), "mentions": list(mention_counts.values())})
    aspects = aspects.with_columns(relevance=0.1, name=pl.col("aspect").is_in(list(names)))
    aspects = aspects.join(category_rows, how="cross")
    count_rows = [("", "", "overall", OPINION_COUNT)]
    for aspect, counts in targets.items():
        modifier, _, head = aspect.rpartition(" ")
        count_rows += [(modifier, head, topic, count) for topic, count in counts.items()]
    target_counts = pl.DataFrame(count_rows, ["modifier", "head", "topic", "reviews"], orient="row")
    return build_vocabulary(
        category_rows["category"],
        ChosenAspects(aspects, aspects.clear(), Counter()),
        target_counts.join(category_rows, how="cross"),
        pl.DataFrame(list(previous), {"category": pl.String, "topic": pl.String}, orient="row"),
        Aspects(),
        taxonomy or Taxonomy(),
    )


def get_topics(vocabulary, category="a"):
    return dict(vocabulary.filter(category=category).drop_nulls("aspect").select("aspect", "topic").rows())


@pytest.mark.parametrize(
    ("aspect", "counts", "expected"),
    [
        ("suction", {"performance": 12}, "suction"),
        ("suction", {"performance": 11}, "performance"),
        ("picture quality", {"quality": 40}, "picture quality"),
        ("lather", {"other": 3}, "lather"),
        ("lather", {"other": 2}, "other"),
        ("fabric", {"material": 60, "quality": 40}, "material"),
        ("battery", {"performance": 40}, "battery"),
        ("colour", {"design": 40}, "color"),
        ("battery life", {"performance": 40}, "performance"),
        ("sound quality", {"quality": 40}, "quality"),
        ("build quality", {"quality": 40}, "quality"),
        ("facility", {"amenities": 40}, "amenities"),
        ("functionality", {"features": 40}, "features"),
        ("process", {"other": 40}, "other"),
        ("zapvac", {"performance": 40}, "performance"),
        ("product", {"quality": 40}, "quality"),
    ],
)
def test_only_a_frequent_target_that_no_general_topic_names_becomes_a_topic(aspect, counts, expected):
    assert get_topics(build_rows({aspect: counts})) == {aspect: expected}


def test_a_name_or_a_noun_that_is_mostly_mentioned_in_passing_is_no_topic():
    targets = {"puppy": {"performance": 40}, "roomba": {"performance": 40}}
    vocabulary = build_rows(targets, mention_counts={"puppy": 180}, names=["roomba"])
    assert get_topics(vocabulary) == {"puppy": "performance", "roomba": "performance"}


def test_pairs_join_the_category_topic_of_one_of_their_words():
    targets = {aspect: {"features": 30} for aspect in ("widget", "clock widget", "suction", "suction power")}
    vocabulary = build_rows(targets | {"music widget": {"features": 2}, "suction widget": {"features": 2}})
    assert get_topics(vocabulary) == {
        **dict.fromkeys(("widget", "clock widget", "suction widget"), "widget"),
        **dict.fromkeys(("suction", "suction power"), "suction"),
        "music widget": "features",
    }


def test_each_category_is_limited_to_twelve_topics():
    parts = "axle belt cord dial filter gasket handle hose knob latch lid motor nozzle strap wheel".split()
    targets = {part: {"design": 20 + index} for index, part in enumerate(parts)}
    topics = build_rows(targets, categories=("a", "b")).filter("is_category_topic")
    assert topics.select("category", "topic").rows() == [(name, topic) for name in "ab" for topic in parts[3:]]


def test_a_previous_topic_keeps_its_name_until_its_count_halves_and_only_in_its_category():
    targets = {"suction": {"performance": 6}, "hose": {"design": 5}, "mini bar": {"amenities": 20}}
    previous = [("a", "suction"), ("a", "hose"), ("a", "minibar")]
    vocabulary = build_rows(targets, previous=previous, categories=("a", "b"))
    assert get_topics(vocabulary, "a") == {"suction": "suction", "hose": "design", "mini bar": "minibar"}
    assert get_topics(vocabulary, "b") == {"suction": "performance", "hose": "design", "mini bar": "mini bar"}


def test_a_taxonomys_topic_replaces_the_general_or_category_topic_of_its_name():
    taxonomy = Taxonomy({"Suction": ["airflow"], "Service": ["helpline"], "Team": ["staff"]})
    assert get_topics(build_rows({"suction": {"performance": 40}}, taxonomy=taxonomy)) == {
        **dict.fromkeys(("suction", "airflow"), "Suction"),
        **dict.fromkeys(("service", "helpline"), "Service"),
        "staff": "Team",
    }


def test_a_categorys_entry_replaces_the_shared_entry_for_the_same_word():
    section = Taxonomy({"Tours": ["shuttle", "lobby"]}, {"screen": ["telly"]}, ban=["taxi"])
    taxonomy = Taxonomy({"Travel": ["shuttles", "taxi"]}, {"tv": ["telly"]}, ["lobby"], {"b": section})
    vocabulary = build_rows({"tv": {"amenities": 2}}, taxonomy=taxonomy, categories=("a", "b"))
    assert get_topics(vocabulary, "a") == {"shuttle": "Travel", "taxi": "Travel", "tv": "amenities"}
    assert get_topics(vocabulary, "b") == {"shuttle": "Tours", "lobby": "Tours", "tv": "amenities", "screen": "screen"}
    assert vocabulary.filter(key="telly")["aspect"].to_list() == ["tv", "screen"]
    assert vocabulary.filter("is_banned").select("category", "key").rows() == [("a", "lobby"), ("b", "taxi")]


def test_a_ban_of_a_merged_aspect_applies_to_all_its_words():
    vocabulary = build_rows({"telly": {"amenities": 5}}, taxonomy=Taxonomy(merge={"tv": ["telly"]}, ban=["tv"]))
    assert vocabulary.select("key", "is_banned").rows() == [("telly", True), ("tv", True)]


def test_an_aspects_main_topic_follows_a_move_or_a_ban_of_that_general_topic():
    taxonomy = Taxonomy({"Access": ["elevator"]}, ban=["value"])
    vocabulary = build_rows({"lift": {"elevator": 9}, "price": {"value": 9}}, taxonomy=taxonomy)
    assert get_topics(vocabulary) == {"elevator": "Access", "lift": "Access", "price": "other"}
