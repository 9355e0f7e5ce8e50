"""The report's data: what it holds, what it withholds, and its size limit."""

import os
import re
from pathlib import Path

import polars as pl
import pytest

from tests.report import shop as corpus
from tests.report.chunks import get_report_path, read_chunks, read_item_rows, read_report_text, read_sentence_lists
from whyrec.config.sections import Exclude
from whyrec.exclusions.recording import record_exclusions
from whyrec.report import contents, evidence, review_texts, statements, write_report
from whyrec.report.rows import find_group_limit
from whyrec.store.releases import Store
from whyrec.util.errors import UserError


def write_latest_report(output_directory, *item_ids):
    store = Store(output_directory)
    return write_report(store, store.require_published_release(), item_ids)


def list_expected_sentences(tables):
    """Return the sorted texts behind each count, by item id and list name."""
    opinions = tables["mentions"].remove(polarity="neutral").unique(["sentence_id", "topic", "polarity"])
    texts = opinions.join(tables["sentences"].select("sentence_id", "text"), on="sentence_id")
    lists = texts.group_by("item_id", name=pl.format("{}:{}", "polarity", "topic")).agg(pl.col("text").sort())
    return {(item_id, name): sentences for item_id, name, sentences in lists.rows()}


def list_reviews(chunks):
    """Return whether each review of the report is complete, and its text."""
    columns = (row["reviews"] for row in read_item_rows(chunks, "reviews").values() if row["reviews"])
    return [
        (is_complete, " ".join(sentences))
        for reviews in columns
        for is_complete, sentences in zip(reviews["is_complete"], reviews["sentences"], strict=True)
    ]


def test_a_small_report_has_every_sentence_and_complete_review_and_no_id_of_a_user_or_review(shop):
    chunks = read_chunks(shop.out)
    lists = read_sentence_lists(chunks)
    expected = list_expected_sentences(shop)
    assert {key: sorted(lists[key]) for key in expected} == expected
    assert all(is_complete for is_complete, _ in list_reviews(chunks))
    text = read_report_text(shop.out)
    assert "guest-" not in text
    assert not {int(number) for number in re.findall(r"\d{12,}", text)} & {*shop["reviews"]["review_id"]}


@pytest.mark.parametrize(
    "text_bytes_per_encoded_byte",
    [review_texts._TEXT_BYTES_PER_ENCODED_BYTE, 50],
    ids=["as estimated", "after a retry"],
)
def test_past_the_size_limit_each_list_keeps_a_sample_and_its_count(
    shop, shop_copy, monkeypatch, text_bytes_per_encoded_byte
):
    complete_chunks = read_chunks(shop.out)
    payloads = re.findall(r'id="chunk-([^"]+)">([^<]*)', get_report_path(shop.out).read_text())
    text_size = sum(len(payload) for name, payload in payloads if name.startswith("reviews-"))
    max_bytes = sum(len(payload) for _, payload in payloads) - text_size // 4
    monkeypatch.setattr(contents, "_MAX_DATA_BYTES", max_bytes)
    monkeypatch.setattr(review_texts, "_TEXT_BYTES_PER_ENCODED_BYTE", text_bytes_per_encoded_byte)
    path = write_latest_report(shop_copy)
    chunks = read_chunks(path)
    assert sum(map(len, re.findall(r'id="chunk-[^"]+">([^<]*)', path.read_text()))) <= max_bytes
    assert read_item_rows(chunks, "items") == read_item_rows(complete_chunks, "items")
    lists = read_sentence_lists(chunks)
    complete_lists = read_sentence_lists(complete_chunks)
    assert lists.keys() == complete_lists.keys()
    assert sum(map(len, lists.values())) < sum(map(len, complete_lists.values()))
    assert lists["cafe", "alert:0"] == complete_lists["cafe", "alert:0"]
    assert {text for is_complete, text in list_reviews(chunks) if is_complete} <= {
        text for _, text in list_reviews(complete_chunks)
    }


def test_long_lists_and_statements_are_sampled_before_any_text_is_read(shop, shop_copy, monkeypatch):
    monkeypatch.setattr(evidence, "_MAX_ROWS", 1)
    monkeypatch.setattr(statements, "_MAX_WORDINGS", len(shop["explanations"]))
    chunks = read_chunks(write_latest_report(shop_copy))
    lists = read_sentence_lists(chunks)
    assert lists.keys() >= list_expected_sentences(shop).keys()
    assert len(lists["cafe", f"positive:{corpus.find_topic(shop, corpus.STAFF_PRAISE[0])}"]) < 30
    statement = chunks["statements"]["rows"][0]
    assert len(statement["wordings"]["text"]) == 1 < statement["wording_count"]
    assert statement["copies"] > statement["wordings"]["copies"][0]


def test_item_pages_that_exceed_their_share_of_the_size_limit_are_omitted(shop, shop_copy, monkeypatch):
    monkeypatch.setattr("whyrec.report.item_pages._REVIEWS_PER_CHUNK", 100)
    monkeypatch.setattr(contents, "_MAX_ITEM_PAGE_SHARE", 4_000 / contents._MAX_DATA_BYTES)
    chunks = read_chunks(write_latest_report(shop_copy))
    item_ids = [row["item_id"] for row in chunks["summary"]["items"]]
    assert item_ids[0] == "cafe"
    assert len(item_ids) < len(shop["items"])
    assert list(read_item_rows(chunks, "items")) == list(read_item_rows(chunks, "reviews")) == item_ids


@pytest.mark.parametrize(
    ("sizes", "max_total", "expected"),
    [([], 5, 0), ([2, 3], 9, 3), ([1, 9, 9], 7, 3), ([1, 9, 9], 8, 3), ([4, 4], 1, 0)],
)
def test_the_group_limit_is_the_highest_that_fits(sizes, max_total, expected):
    assert find_group_limit(pl.Series(sizes, dtype=pl.Int64), max_total) == expected


def test_a_pull_that_needs_no_new_release_is_applied_to_every_report(shop, shop_copy):
    path = write_latest_report(shop_copy)
    item_path = write_latest_report(shop_copy, "cafe")
    context = shop["sentences"].filter(text="We booked on day 3.").row(0, named=True)
    exclude = Exclude(words=("sadly",), sentences=(context["sentence_id"], "day 9. The staff"))
    pulled_texts = ["Sadly", "on day 3.", "day 9. The staff"]
    assert all(any(text in review for _, review in list_reviews(read_chunks(path))) for text in pulled_texts)
    for report_path in (path, item_path):  # so that the order does not depend on the clock's resolution
        os.utime(report_path, (0, 0))

    record_exclusions(Store(shop_copy), exclude)
    assert write_latest_report(shop_copy) == path
    assert not item_path.exists()
    chunks = read_chunks(path)
    assert [text for text in pulled_texts for _, review in list_reviews(chunks) if text in review] == []
    assert "Sadly" not in str(chunks["statements"])
    assert sum(not is_complete for is_complete, _ in list_reviews(chunks)) == 2


@pytest.mark.slow
def test_a_release_without_opinions_withholds_a_pulled_sentence_after_an_edit_and_an_erased_user(whyrec, tmp_path):
    input_path = tmp_path / "reviews.csv"
    out = tmp_path / "out"
    reviews = pl.DataFrame(corpus.REVIEWS[:60])
    reviews.write_csv(input_path)
    whyrec("run", input_path, "--out", out, "--to", "group")
    pulled_text = "We booked on day 7."
    erased_text = "We booked on day 8."
    assert [text in read_report_text(out) for text in (pulled_text, erased_text)] == [True, True]
    sentence_id = pl.read_parquet(out / "current" / "sentences").filter(text=pulled_text)["sentence_id"].item()

    reviews.with_columns(pl.col("text") + " Edit: no change.").write_csv(input_path)
    exclusions = ("--set", f"exclude.sentences=[{sentence_id}]", "--set", "exclude.users=['guest-8@example.org']")
    whyrec("run", input_path, "--out", out, "--to", "group", *exclusions)
    text = read_report_text(out)
    assert [pulled_text in text, erased_text in text, "We booked on day 9." in text] == [False, False, True]


def test_a_report_on_requested_items_has_only_those(shop_copy, whyrec):
    path = Path(whyrec("report", shop_copy, "--item=undated", "south").out.strip())
    assert list(read_item_rows(read_chunks(path), "items")) == ["south", "undated"]
    with pytest.raises(UserError, match="no item 'nowhere'"):
        whyrec("report", shop_copy, "--item", "nowhere")
