"""One run on reviews with replies, pasted copies, incentives and French texts, checked in every table that counts."""

from datetime import date, timedelta

import duckdb
import polars as pl
import pytest

from tests.report.chunks import read_chunks
from whyrec.report import funnel
from whyrec.schema.counters import CounterLabel
from whyrec.stages.ingest.copies import PASTED_COPY
from whyrec.store.releases import Store

ITEMS = [f"inn-{number}" for number in range(40)]
COMPLAINT_FLOOD = "The pool was filthy. The wifi was useless. The gym was smelly. The elevator was broken all week."
PASTED_PRAISE = "The spa was wonderful and relaxing. The garden was lovely. Everyone should book it for next summer."
PASTED_COMPLAINT = "The parking was terrible and expensive. Nobody should ever book this place for a holiday."
VARIANT_REVIEWS = [
    "The fabric is soft and comfortable. I have worn this shirt to work every week since the spring.",
    "The fabric is really soft. My brother borrowed this shirt in June and has not given it back.",
    "The fabric feels great. I bought this shirt for a wedding and wore it again at the weekend.",
]


def build_row(user, item, rating, text, day):
    return {
        "user_id": user,
        "item_id": item,
        "rating": rating,
        "text": text,
        "date": str(date(2023, 1, 1) + timedelta(day)),
    }


def build_reviews():
    texts = ["The staff were friendly.", "The bed was comfortable.", "The location was perfect."]
    rows = [
        build_row(f"{item}-{number}", item, 5, texts[number % 3], number * 60) for item in ITEMS for number in range(12)
    ]
    rows += [build_row(f"guest-{number}", "inn-0", 5, texts[number % 3], number * 4) for number in range(150)]
    rows += [build_row(f"flood-{number}", "inn-0", 1, COMPLAINT_FLOOD, 690 + number) for number in range(25)]
    rows += [build_row(f"fan-{item}", item, 5, PASTED_PRAISE, 700) for item in ITEMS]
    rows += [build_row(f"critic-{item}", item, 1, PASTED_COMPLAINT, 700) for item in ITEMS]
    reply = "Never again.\nResponse from the owner: Our bathrooms are spotless."
    rows += [build_row(f"answered-{number}", "inn-1", 1, reply, 300) for number in range(8)]
    rows += [build_row(f"paid-{number}", "inn-2", 5, "The view was stunning. #gifted", 300) for number in range(8)]
    for item in ("bilingual", "english"):
        rows += [build_row(f"{item}-{number}", item, 2, "The room was dirty.", 300) for number in range(5)]
        rows += [build_row(f"{item}-{number}", item, 5, texts[0], 300) for number in range(5, 20)]
    french = "La chambre était très sale et le personnel désagréable."
    rows += [build_row(f"french-{number}", "bilingual", 2, french, 300) for number in range(10)]
    for size in ("small", "medium", "large"):
        rows += [build_row(f"buyer-{number}", size, 5, text, 300) for number, text in enumerate(VARIANT_REVIEWS)]
    return rows


@pytest.fixture(scope="module")
def tables(pipeline):
    return pipeline(build_reviews(), to="justify")


def count_matches(rows, pattern):
    return rows["text"].str.contains(pattern).sum()


def test_a_reply_is_neither_counted_nor_quoted(tables):
    assert count_matches(tables["sentences"], "spotless|Response") == 0
    assert count_matches(tables["sentences"], "Never again") == 8


def test_a_text_under_many_names_counts_once(tables):
    assert tables["reviews"].filter(text=COMPLAINT_FLOOD)["user_id"].to_list() == ["flood-0"]
    assert tables["rejects"]["reason"].to_list() == [PASTED_COPY] * 24


def test_pasted_texts_raise_no_alert(tables):
    assert tables["rising_complaints"].rows() == []


def test_a_text_on_many_items_makes_no_group_and_is_not_quoted(tables):
    assert count_matches(tables["reviews"], "spa was wonderful") == len(ITEMS)
    for name in ("explanations", "quotes", "candidates"):
        assert count_matches(tables[name], "spa|garden|parking|pool") == 0
        assert count_matches(tables[name], "staff") > 0


def test_variants_that_share_their_reviews_are_each_quoted(tables):
    quotes = tables["quotes"].filter(pl.col("text").str.contains("fabric"))
    assert set(quotes["item_id"]) == {"small", "medium", "large"}


def test_an_incentivized_review_is_counted_and_not_quoted(tables):
    assert tables["items"].filter(item_id="inn-2")["reviews_incentivized"].item() == 8
    assert tables["mentions"].filter(aspect="view").height == 8
    assert count_matches(tables["quotes"], "stunning") == 0


@pytest.mark.parametrize("name", ["topic_comparisons", "opinion_trends", "item_aspects", "highlights"])
def test_reviews_in_another_language_change_no_figure(tables, name):
    figures = tables[name].select("item_id", pl.selectors.numeric())
    bilingual, english = (figures.filter(item_id=item).drop("item_id").rows() for item in ("bilingual", "english"))
    assert len(english) > 0
    assert sorted(bilingual) == sorted(english)


def test_show_gives_the_number_of_reviews_that_were_read(tables, whyrec):
    assert "20 were read" in whyrec("show", tables.out, "bilingual").out
    assert "were read" not in whyrec("show", tables.out, "english").out


def test_the_view_counts_only_reviews_that_were_read(tables):
    database = duckdb.connect().execute((tables.out / "views.sql").read_text())
    counted = database.sql("SELECT sum(reviews) FROM (SELECT DISTINCT quarter, reviews FROM opinion_by_quarter)")
    assert counted.fetchall() == [(len(tables["reviews"]) - 10,)]


def test_the_counts_and_the_report_give_each_kind(tables):
    expected = {
        CounterLabel.REPLIES_REMOVED: 8,
        CounterLabel.NOT_ENGLISH: 10,
        CounterLabel.PASTED: 2 * len(ITEMS) + 1 + 9,
        CounterLabel.INCENTIVIZED: 8,
    }
    assert {label: tables.counts["ingest"][label] for label in expected} == expected
    release = Store(tables.out).require_published_release()
    drops = dict(drop for step in funnel.build_steps(release) for drop in step["drops"])
    assert drops.items() >= (expected | {PASTED_COPY: 24}).items()
    assert (30, 20) in [(row["reviews"], row["reviews_read"]) for row in read_chunks(tables.out)["summary"]["items"]]
