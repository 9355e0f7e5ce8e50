"""Editors' corrections and pulls change the affected pages, and no others."""

import polars as pl
import pytest

from tests.justify.kernels import build_complaints, build_input_tables, build_pages, build_praise
from whyrec.config.loading import load_config
from whyrec.config.sections import Exclude
from whyrec.stages.justify.near_copies import detect_near_copies
from whyrec.util.errors import UserError

LID = "The lid pops off in the dishwasher."
HOT = "The handle gets warm quickly."
ITEM_OPINIONS = [
    *build_praise(12, "value"),
    *build_praise(11, "size"),
    *build_complaints(5, "design", text=LID, label="lid pops off"),
    *build_complaints(2, "design"),
    *build_complaints(4, "speed", text=HOT, label="gets warm quickly"),
]
CATEGORIES = {"kettle": "kitchen", "pan": "kitchen", "heater": "home"}
OPINIONS = [
    opinion | {"item_id": item_id, "category": category}
    for item_id, category in CATEGORIES.items()
    for opinion in ITEM_OPINIONS
]
# Two more reviews would reorder each page, if it were selected again.
LATER_OPINIONS = OPINIONS + [
    opinion | {"item_id": item_id, "category": category}
    for item_id, category in CATEGORIES.items()
    for opinion in build_praise(2, "size")
]


@pytest.fixture(scope="module")
def published():
    return build_pages(LATER_OPINIONS, build_pages(OPINIONS))


def apply_corrections(published, *corrections):
    """Return the corrected pages, and the ids of the items whose page differs from the `published` one."""
    pages = build_pages(LATER_OPINIONS, published, corrections=corrections)
    return pages, [item_id for item_id in CATEGORIES if pages.get_page(item_id) != published.get_page(item_id)]


def test_a_hidden_topic_is_on_no_page_and_in_no_recommendation_until_it_is_restored(published):
    pages, changed = apply_corrections(published, {"category": "kitchen", "topic": "Value", "hide": True})
    assert changed == ["kettle", "pan"]
    assert list(pages.get_rows("pan")) == ["size", "design", "speed"]
    assert "value" not in pages.get_page("pan")["summary"]
    assert pages.tables["candidates"].filter(aspect="value")["item_id"].unique().to_list() == ["heater"]
    assert build_pages(LATER_OPINIONS, pages).get_rows("pan") == published.get_rows("pan")


def test_an_items_correction_replaces_its_categorys_and_renaming_can_merge_topics(published):
    pages, changed = apply_corrections(
        published,
        {"item": "pan", "topic": "speed", "rename": "design"},
        {"category": "kitchen", "topic": "speed", "rename": "Heat"},
    )
    assert changed == ["kettle", "pan"]
    assert pages.get_rows("kettle")["Heat"]["texts"] == [HOT]
    merged = pages.get_rows("pan")["design"]
    assert (merged["negative"], merged["labels"]) == (11, ["lid pops off", "gets warm quickly"])


def test_a_hidden_key_point_is_counted_and_not_quoted_and_a_renamed_one_keeps_its_count(published):
    key_point_id = published.get_rows("pan")["design"]["key_points"][0]["key_point_id"]
    pages, changed = apply_corrections(
        published,
        {"item": "kettle", "key_point": "Lid pops off", "hide": True},
        {"item": "pan", "key_point": key_point_id, "rename": "the lid is loose"},
    )
    assert changed == ["kettle", "pan"]
    row = pages.get_rows("kettle")["design"]
    assert (row["negative"], row["labels"], row["texts"]) == (7, [], ["The design is poor."])
    assert "lid" not in pages.get_page("kettle")["summary"]
    assert "“the lid is loose” (5)" in pages.get_page("pan")["summary"]


@pytest.mark.parametrize("target", [{"topic": "speed"}, {"key_point": "gets warm quickly"}])
def test_a_corrected_polarity_moves_the_counts_the_key_point_and_the_quote(published, target):
    pages, changed = apply_corrections(published, {"category": "home", "polarity": "positive"} | target)
    assert changed == ["heater"]
    row = pages.get_rows("heater")["speed"]
    assert (row["verdict"], row["positive"], row["negative"], row["texts"]) == ("praised", 4, 0, [HOT])
    assert [part["polarity"] for part in (*row["key_points"], *row["quotes"])] == ["positive", "positive"]


def test_a_new_topic_changes_only_the_pages_whose_opinions_it_takes(published):
    reclassified = [
        opinion | {"topic": "lid"} if (opinion["item_id"], opinion["text"]) == ("pan", LID) else opinion
        for opinion in LATER_OPINIONS
    ]
    pages = build_pages(reclassified, published)
    assert pages.get_rows("pan")["lid"]["texts"] == [LID]
    assert pages.get_page("kettle") == published.get_page("kettle")


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ('{topic = "a", hide = true}', "either `item` or `category`"),
        ('{item = "i", category = "c", topic = "a", hide = true}', "either `item` or `category`"),
        ('{item = "i", hide = true}', "either `topic` or `key_point`"),
        ('{item = "i", topic = "a"}', "either `hide = true`, or"),
        ('{item = "i", topic = "a", hide = true, rename = "b"}', "either `hide = true`, or"),
        ('{item = "i", topic = "a", hidden = true}', "no key `hidden`"),
        ('{item = "i", topic = "a", rename = " "}', "corrections.0.rename"),
        ('{item = "i", topic = "a", polarity = "good"}', "'positive' or 'negative'"),
        ('{item = 7, topic = "a", hide = true}, {item = "7", topic = "A", rename = "b"}', "corrected 2 times"),
    ],
)
def test_an_invalid_correction_is_refused_with_its_cause(entries, message):
    with pytest.raises(UserError, match=message):
        load_config(overrides=[f"justify.corrections=[{entries}]"])


@pytest.mark.parametrize("by_id", [True, False])
def test_a_pulled_quote_is_not_replaced_by_a_near_copy(by_id):
    pulled_text = "The padded straps are soft on my shoulders."
    other_text = "The back panel lets air through."
    opinions = [
        *build_praise(1, "comfort", text=pulled_text, specificity=0.9),
        *build_praise(1, "comfort", text="Its padded straps were really soft on the shoulders!", specificity=0.8),
        *build_praise(1, "comfort", text=other_text),
    ]
    first = build_pages(opinions)
    (quote,) = first.get_rows()["comfort"]["quotes"]
    assert quote["text"] == pulled_text
    second = build_pages(opinions, first, Exclude(sentences=(quote["sentence_id"] if by_id else pulled_text,)))
    assert second.get_rows()["comfort"]["texts"] == second.tables["quotes"]["text"].to_list() == [other_text]


def test_a_near_copy_has_the_same_item_content_words_and_negation():
    expected = {
        ("tent", "The poles are light and strong."): True,
        ("tent", "Strong, light pole!"): True,
        ("tent", "I found the poles light and strong even in a storm."): True,
        ("tent", "The poles are not light and strong."): False,
        ("tent", "The pegs are light and strong."): False,
        ("tent", "The poles are easy to fold."): False,
        ("tarp", "The poles are light and strong."): False,
    }
    quotes = pl.DataFrame(list(expected), ["item_id", "text"], orient="row")
    pulled = pl.DataFrame({"item_id": ["tent"], "text": ["These poles were very light and strong"]})
    assert dict(zip(expected, detect_near_copies(quotes, pulled), strict=True)) == expected


def test_an_approved_quote_is_served_although_its_topic_has_outgrown_the_sample():
    opinions = build_praise(2000, "value")
    sampled_ids = build_pages(opinions).tables["quotes"]["sentence_id"]
    sentence_ids = build_input_tables(opinions)["sentences"]["sentence_id"]
    approved_id = sentence_ids.filter(~sentence_ids.is_in(sampled_ids.implode()))[0]
    (row,) = build_pages(opinions, approved=[approved_id], approved_only=True).get_rows().values()
    assert [quote["sentence_id"] for quote in row["quotes"]] == [approved_id]
