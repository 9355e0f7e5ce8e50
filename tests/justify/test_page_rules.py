"""The rules that select a page, on given opinions. Each item is one case, and one call builds all their pages."""

import pytest

from tests.justify.kernels import UNPRINTABLE, build_complaints, build_opinions, build_pages, build_praise

PRAISED_TOPICS = ("comfort", "fit", "colour", "size", "weight", "design", "material", "value", "packaging")
EIGHT_PRAISED_ROWS = [opinion for topic in PRAISED_TOPICS for opinion in build_praise(32, topic)]
SMEARS = "It leaves smears on every mirror."
SNAPPED = "The buckle snapped within a week."
CASES = {
    "smears": [
        *build_praise(190, "performance"),
        *build_complaints(40, "performance", text=SMEARS, label="leaves smears"),
        *build_complaints(5, "performance", text="The nozzle sprays too weakly.", specificity=0.9),
        *build_complaints(45, "smell", rating=5),
    ],
    "every low rating": [*EIGHT_PRAISED_ROWS, *build_complaints(12, "durability", text=SNAPPED)],
    "unprintable main complaint": [*EIGHT_PRAISED_ROWS, *build_opinions(12, "safety", "negative")],
    "low ratings outweigh count": [
        *EIGHT_PRAISED_ROWS,
        *build_complaints(14, "smell", rating=4),
        *build_complaints(8, "durability"),
    ],
    "main key point in a smaller topic": [
        *EIGHT_PRAISED_ROWS,
        *build_complaints(20, "service"),
        *build_complaints(4, "safety", text="The charger overheats at night.", label="charger overheats"),
    ],
    "divided": [*build_praise(110, "value"), *build_complaints(95, "value")],
    "divided with a key point": [
        *build_praise(9, "value"),
        *build_opinions(7, "value", "negative", label="overpriced"),
    ],
    "divided without a complaint": [*build_praise(9, "value"), *build_opinions(7, "value", "negative")],
    "divided without praise": [*build_opinions(9, "value", "positive"), *build_complaints(7, "value")],
    "generic and specific": [
        *build_praise(5, "sound", specificity=0.05, label="great sound"),
        *build_praise(1, "sound", text="The bass stays tight at full volume.", specificity=0.9, confidence=0.93),
    ],
    "only a generic key point": build_opinions(5, "sound", "positive", label="great sound"),
    "doubtful dissent": [*build_praise(3, "fit"), *build_complaints(1, "fit", rating=5, confidence=0.72)],
    "confident dissent": [*build_praise(3, "fit"), *build_complaints(1, "fit", rating=5)],
    "dissent with its rating": [*build_praise(3, "fit"), *build_complaints(1, "fit", confidence=0.72)],
    "doubtful lone praise": [*build_complaints(3, "fit"), *build_praise(1, "size", rating=1, confidence=0.72)],
    "no heading": [
        *build_praise(20, "smell"),
        *build_complaints(6, "other", text="The recipe has changed.", label="recipe has changed"),
        *build_praise(30, "overall"),
    ],
    "spread over topics": [
        *build_praise(20, "smell"),
        *build_complaints(3, "safety", text="It gave me a rash.", label="gave me a rash"),
        *build_complaints(2, "comfort", text="It gave me a rash.", label="gave me a rash"),
    ],
    "repeated label": [
        *build_praise(6, "material", label="soft"),
        *build_praise(5, "material", text="The lining is soft too.", label="lining is soft"),
        *build_praise(4, "material", text="The weave is thick.", label="thick weave"),
    ],
    "lone opinions": [
        *build_praise(3, "fit"),
        *(opinion for topic in ("size", "value", "weight", "design") for opinion in build_praise(1, topic)),
        *build_complaints(1, "durability"),
    ],
    "promoted": [
        *build_praise(38, "smell", text="It smells of lemons.", has_incentive=True),
        *build_praise(2, "smell"),
    ],
}


@pytest.fixture(scope="module")
def pages():
    return build_pages([opinion | {"item_id": name} for name, opinions in CASES.items() for opinion in opinions])


def test_the_main_complaint_is_shown_under_a_praised_topic_and_its_quote_speaks_for_the_key_point(pages):
    row = pages.get_rows("smears")["performance"]
    assert (row["verdict"], row["positive"], row["negative"]) == ("praised", 190, 45)
    assert row["texts"] == ["The performance is excellent.", SMEARS]
    assert [(point["label"], point["review_count"]) for point in row["key_points"]] == [("leaves smears", 40)]
    assert "“leaves smears” (40)" in pages.get_page("smears")["summary"]


@pytest.mark.parametrize(
    ("item_id", "topic", "texts"),
    [
        ("every low rating", "durability", [SNAPPED]),
        ("unprintable main complaint", "safety", []),
        ("low ratings outweigh count", "durability", ["The durability is poor."]),
        ("main key point in a smaller topic", "safety", ["The charger overheats at night."]),
    ],
)
def test_the_main_complaint_displaces_a_more_discussed_topic(pages, item_id, topic, texts):
    rows = pages.get_rows(item_id)
    assert len(rows) == 8
    assert (rows[topic]["verdict"], rows[topic]["texts"]) == ("criticised", texts)


def test_a_frequent_complaint_that_lowers_no_rating_is_not_the_main_one(pages):
    assert "smell" not in pages.get_rows("low ratings outweigh count")


@pytest.mark.parametrize(
    ("item_id", "texts", "labels"),
    [
        ("divided", ["The value is excellent.", "The value is poor."], []),
        ("divided with a key point", ["The value is excellent."], ["overpriced"]),
        ("divided without a complaint", [], []),
        ("divided without praise", [], []),
    ],
)
def test_a_mixed_topic_shows_both_sides_or_neither(pages, item_id, texts, labels):
    row = pages.get_rows(item_id)["value"]
    assert (row["verdict"], row["texts"], row["labels"]) == ("mixed", texts, labels)


def test_a_specific_quote_is_preferred_and_a_generic_key_point_only_replaces_a_missing_quote(pages):
    row = pages.get_rows("generic and specific")["sound"]
    assert (row["texts"], row["labels"]) == (["The bass stays tight at full volume."], [])
    row = pages.get_rows("only a generic key point")["sound"]
    assert (row["texts"], row["labels"]) == ([], ["great sound"])


@pytest.mark.parametrize(
    ("item_id", "verdict", "quote_count"),
    [("doubtful dissent", "praised", 1), ("confident dissent", "mixed", 2), ("dissent with its rating", "mixed", 2)],
)
def test_a_lone_opinion_against_its_rating_needs_high_confidence(pages, item_id, verdict, quote_count):
    row = pages.get_rows(item_id)["fit"]
    assert (row["verdict"], row["negative"], len(row["quotes"])) == (verdict, 1, quote_count)


def test_doubtful_lone_praise_is_on_no_page_and_explains_no_recommendation(pages):
    assert list(pages.get_rows("doubtful lone praise")) == ["fit"]
    assert pages.tables["candidates"].filter(item_id="doubtful lone praise").is_empty()


def test_a_key_point_without_a_heading_is_listed_apart(pages):
    assert list(pages.get_rows("no heading")) == ["smell"]
    assert [point["label"] for point in pages.get_page("no heading")["other_key_points"]] == ["recipe has changed"]


def test_a_key_point_is_never_shown_under_a_topic_with_a_smaller_count(pages):
    page = pages.get_page("spread over topics")
    assert [row["key_points"] for row in page["highlights"]] == [[], [], []]
    assert [(point["label"], point["review_count"]) for point in page["other_key_points"]] == [("gave me a rash", 5)]


def test_a_label_that_repeats_a_larger_one_is_omitted(pages):
    assert pages.get_rows("repeated label")["material"]["labels"] == ["soft", "thick weave"]


def test_lone_praise_only_fills_a_page_to_three_rows(pages):
    assert list(pages.get_rows("lone opinions")) == ["fit", "design", "durability"]
    (aspects,) = pages.tables["justifications"].filter(item_id="lone opinions")["aspects"]
    assert sorted(aspects) == ["design", "fit", "size", "value", "weight"]


def test_a_page_discloses_incentives_and_dates_and_rates_its_quotes(pages):
    page = pages.get_page("promoted")
    assert (page["reviews"], page["reviews_read"], page["reviews_incentivized"]) == (40, 40, 38)
    (quote,) = page["highlights"][0]["quotes"]
    assert (quote["text"], quote["rating"], quote["date"]) == ("The smell is excellent.", 5, "2024-06-01")


def test_each_shown_praise_can_explain_a_recommendation(pages):
    shown = pages.tables["highlights"].drop_nulls("praise").remove(verdict="criticised")
    candidates = pages.tables["candidates"]
    assert set(shown["sentence_ids"].list.first()) <= set(candidates["sentence_id"])
    assert UNPRINTABLE not in candidates["text"]


def test_a_few_new_reviews_change_the_counts_and_not_the_text_until_a_complaint_grows():
    opinions = [*build_praise(31, "fit"), *build_praise(30, "size"), *build_complaints(3, "zip", label="zip sticks")]
    first = build_pages(opinions)
    opinions += build_praise(2, "size", text="The size leaves room for a laptop.", specificity=0.7)
    second = build_pages(opinions, first)
    assert second.get_rows() == first.get_rows() | {"size": first.get_rows()["size"] | {"positive": 32}}
    assert list(second.get_rows()) == ["fit", "size", "zip"]
    assert next(iter(build_pages(opinions).get_rows())) == "size"

    opinions += build_complaints(4, "durability", text=SNAPPED)
    assert list(build_pages(opinions, second).get_rows()) == ["fit", "size", "durability", "zip"]


def test_a_published_quote_stays_when_regrouping_moves_it_out_of_its_key_point():
    quoted = build_complaints(1, "fit", text="The sleeves are too short.", label="short sleeves", specificity=0.6)
    others = [*build_praise(30, "size"), *build_complaints(9, "fit", label="short sleeves")]
    first = build_pages([*quoted, *others])
    second = build_pages([quoted[0] | {"label": None}, *others, *build_praise(1, "size")], first)
    assert second.get_rows()["fit"]["texts"] == first.get_rows()["fit"]["texts"] == ["The sleeves are too short."]
