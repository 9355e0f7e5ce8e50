"""The kernels, on opinions that are written out, so that the tests do not depend on the opinion model's spans."""

import re

import polars as pl
import pytest

from whyrec.config.sections import Annotate, Exclude, KeyPoints
from whyrec.nlp.annotator import annotate_texts
from whyrec.schema.key_point_tables import KEY_POINTS
from whyrec.stages.key_points.grouping import build_key_points
from whyrec.stages.key_points.opinions import encode_opinions
from whyrec.stages.key_points.phrases import extract_phrases

DEFAULTS = {"item_id": "item", "topic": "performance", "polarity": "negative", "confidence": 0.9, "clarity": 0.9}
DEFAULTS |= {"liking": 0.0, "has_incentive": False, "is_pasted": False}


def make_opinions(*marked_texts, **columns):
    """Return a review's opinion for each text, in which `<>` marks the target and `[]` the opinion's words."""
    rows = []
    for marked_text in marked_texts:
        target = re.search("<(.*)>", marked_text)
        spans = {"target": target and target[1], "opinion": re.search(r"\[(.*)\]", marked_text)[1]}
        rows.append(DEFAULTS | spans | {"text": re.sub(r"[][<>]", "", marked_text)} | columns)
    return rows


def find_key_points(rows, exclude=None, previous=KEY_POINTS.empty, pasted_count=0):
    opinions = pl.DataFrame(rows, schema_overrides={"target": pl.String})
    opinions = opinions.with_columns(sentence_id=pl.int_range(pl.len()))
    if "review_id" not in opinions:
        opinions = opinions.with_columns(review_id="sentence_id")
    sentences = opinions.select("sentence_id", "text", tags=annotate_texts(opinions["text"], Annotate())["tags"])
    reviews = opinions.select("review_id", "item_id", "liking", "has_incentive", "is_pasted").unique()
    items = reviews.group_by("item_id").agg(reviews_read=pl.len(), reviews_pasted=pasted_count)
    mentions = opinions.drop("text", "liking", "has_incentive", "is_pasted")
    encoded = encode_opinions(exclude or Exclude(), mentions, sentences, reviews, items)
    return build_key_points(KeyPoints(), encoded, previous).tables["key_points"]


def count_key_points(rows, **options):
    return dict(find_key_points(rows, **options).select("label", "review_count").rows())


@pytest.mark.parametrize(
    "rows",
    [
        make_opinions("[Awful] product.", "[Terrible]."),
        make_opinions("It [leaves streaks].", "It is [too heavy]."),
        make_opinions("It [leaves streaks].", "It [leaves streaks].", has_incentive=True),
        make_opinions("It [leaves streaks].", "It [leaves streaks].", review_id=1),
        make_opinions("I [will never buy it again].", "I [will never buy it again].", topic="overall"),
    ],
    ids=["generic", "single reviewers", "nothing quotable", "one review", "overall"],
)
def test_unusable_opinions_give_no_key_point(rows):
    assert find_key_points(rows).is_empty()


@pytest.mark.parametrize(
    ("texts", "topic", "expected_counts"),
    [
        (
            ["It [leaves streaks].", "This [leaves streaks].", "There is a [streaky haze].", "It [smears]."],
            "performance",
            {"leaves streaks": 4},
        ),
        (
            [
                "It is [too small].",
                "It is [too small].",
                "It is [not big enough].",
                "I [wish it were larger].",
                "It is [too big].",
                "It is [too big].",
                "It is [huge].",
            ],
            "size",
            {"too small": 4, "too big": 3},
        ),
        (
            [
                "It is [expensive].",
                "It is [expensive].",
                "The <price> is [too high].",
                "It is [not cheap].",
                "The <parking> is [expensive].",
                "The <parking> is [expensive].",
                "[Overpriced] <parking>.",
            ],
            "value",
            {"expensive": 4, "parking is expensive": 3},
        ),
        (
            [
                "There is [no] <wifi>.",
                "There is [no] <wifi>.",
                "The <wifi> [did not work].",
                "The <wifi> [did not work].",
            ],
            "wifi",
            {"no wifi": 2, "wifi did not work": 2},
        ),
    ],
    ids=["inflections and synonyms", "opposites", "subjects", "absence and failure"],
)
def test_opinions_are_grouped_by_meaning(texts, topic, expected_counts):
    assert count_key_points(make_opinions(*texts, topic=topic)) == expected_counts


def test_a_point_under_two_topics_is_one_key_point_of_the_commoner_topic():
    rows = make_opinions(*["The <handle> [broke]."] * 3, topic="durability")
    rows += make_opinions("The <handle> [snapped].", "The <handle> [fell apart].", topic="quality", liking=1.0)
    key_points = find_key_points(rows).select("label", "topic", "review_count", "unfavourable_count")
    assert key_points.rows() == [("handle broke", "durability", 5, 3)]


def test_an_absent_fault_is_not_praise_for_its_subject():
    texts = ["It has a [great] <smell>."] * 2 + ["It has [no] <odor>."] * 3
    assert count_key_points(make_opinions(*texts, topic="smell", polarity="positive"))["great smell"] == 2


@pytest.mark.parametrize(
    ("marked_text", "expected_phrase"),
    [
        ("The <room> was very [small], sadly.", "room was very small"),
        ("Café crème aside, it is [really noisy].", "noisy"),
        ("It does [not charge].", "does not charge"),
        ("It is a [bit slow].", "a bit slow"),
        ("The <TV> was [broken].", "TV was broken"),
        ("It is [difficult to] open.", None),
        ("It is [difficult] to open.", None),
        ("I [could not get the lid] open.", None),
        ("I dislike the [features].", None),
        ("Mine never seems to [leave streaks].", None),
        ("It is [definately broken].", None),
        ("It [doesnt charge].", None),
        ("The <room> that we had was [small].", None),
        ("I found that <Maria> was [rude].", None),
        ("[LEAKS EVERYWHERE].", None),
    ],
)
def test_a_phrase_is_complete_and_readable(marked_text, expected_phrase):
    opinions = pl.DataFrame(make_opinions(marked_text), schema_overrides={"target": pl.String})
    opinions = opinions.with_columns(tags=annotate_texts(opinions["text"], Annotate())["tags"])
    assert extract_phrases(opinions)["phrase"].item() == expected_phrase


@pytest.mark.parametrize(
    ("text", "polarity"),
    [
        ("The <staff> were [friendly].", "negative"),
        ("The <strap> is [shitty].", "negative"),
        ("The <owner> is [a lying thief].", "negative"),
        ("It [cured my eczema].", "positive"),
    ],
    ids=["wrong polarity", "profanity", "accusation", "health claim"],
)
def test_an_unprintable_phrase_is_no_label(text, polarity):
    assert find_key_points(make_opinions(text, text, polarity=polarity)).is_empty()


@pytest.mark.parametrize(
    ("columns", "options", "expected_label"),
    [
        ({}, {}, "flimsy"),
        ({"has_incentive": True}, {}, "fragile"),
        ({"is_pasted": True}, {"pasted_count": 2}, "fragile"),
        ({"is_pasted": True}, {"pasted_count": 3}, "flimsy"),
        ({}, {"exclude": Exclude(sentences=(0, 1))}, "fragile"),
        ({}, {"exclude": Exclude(reviews=(0, 1))}, "fragile"),
        ({}, {"exclude": Exclude(sentences=("in my opinion",))}, "fragile"),
    ],
    ids=["quotable", "incentivized", "pasted", "pasted on a variant", "sentence id", "review id", "passage"],
)
def test_a_review_that_may_not_be_quoted_is_counted_but_gives_no_label(columns, options, expected_label):
    rows = make_opinions(*["In my opinion it is [flimsy]."] * 2, **columns) + make_opinions("It is [fragile].")
    assert count_key_points(rows, **options) == {expected_label: 3}


def test_a_label_and_its_id_stay_when_another_wording_becomes_commoner():
    old_rows = make_opinions("It is [flimsy].", "It is [flimsy].")
    rows = old_rows + make_opinions(*["It is [fragile]."] * 3)
    previous = find_key_points(old_rows)
    current = find_key_points(rows, previous=previous)
    assert count_key_points(rows) == {"fragile": 5}
    assert current.select("label", "key_point_id", "review_count").row(0) == ("flimsy", previous["key_point_id"][0], 5)


def test_items_do_not_share_key_points_and_the_row_order_does_not_matter():
    rows = make_opinions(*["It is [flimsy]."] * 2, item_id="a") + make_opinions(*["It is [flimsy]."] * 3, item_id="b")
    columns = ["item_id", "key_point_id", "review_count"]
    key_points = find_key_points(rows).select(columns)
    assert key_points["review_count"].to_list() == [2, 3]
    assert key_points["key_point_id"].is_unique().all()
    assert find_key_points(rows[::-1]).select(columns).equals(key_points)
