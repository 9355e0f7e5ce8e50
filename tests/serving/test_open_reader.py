"""A reader that stays open while text is excluded, or while its process forks."""

import json
import shutil
import sys

import polars as pl
import pytest

import whyrec as package
from tests.conftest import run_command
from whyrec.config.sections import Exclude
from whyrec.exclusions.recording import record_exclusions
from whyrec.serving import snapshots
from whyrec.store.digest_key import get_key_path
from whyrec.store.releases import Store
from whyrec.util.errors import UserError


def dump_answers(reader, item_id, user_ids):
    """Return all that the reader serves about `item_id`, as JSON."""
    answers = [reader.highlights(item_id), reader.get_page(item_id)]
    answers += [reader.explain(user_id, item_id) for user_id in user_ids]
    answers += [row for user_id in user_ids for row in reader.recommend(user_id) if row["item_id"] == item_id]
    for name in ("highlights", "justifications", "quotes", "candidates", "recommendations"):
        answers += reader.table(name).filter(item_id=item_id).collect().to_dicts()
    return json.dumps(answers)


@pytest.mark.parametrize("kind", ["users", "sentences", "reviews", "passages", "words", "items"])
def test_excluded_text_is_withheld_before_the_next_release_without_the_key(demo, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(snapshots, "POLL_SECONDS", 0)
    store = Store(shutil.copytree(demo.out, tmp_path / "out", symlinks=True))
    highlighted = demo["highlights"].drop_nulls("praise").select(sentence_id=pl.col("sentence_ids").list.first())
    served = demo["recommendations"].select(reader_id="user_id", sentence_id=pl.col("sentence_ids").list.first())
    unique_sentences = demo["sentences"].filter(pl.struct("item_id", "text").is_unique())
    quote = unique_sentences.join(highlighted, on="sentence_id").join(served, on="sentence_id").sort(pl.col("^.*_id$"))
    quote = quote.row(0, named=True)
    reader = package.open(store.root)
    user_ids = [quote["reader_id"], "stranger"]
    assert dump_answers(reader, quote["item_id"], user_ids).count(quote["text"]) >= 4
    other_item_id = demo["highlights"].filter(pl.col("item_id") != quote["item_id"])["item_id"][0]
    other_highlights = reader.highlights(other_item_id)

    excludes = {
        "users": Exclude(users=(quote["user_id"],)),
        "sentences": Exclude(sentences=(quote["sentence_id"],)),
        "reviews": Exclude(reviews=(quote["review_id"],)),
        "passages": Exclude(sentences=(quote["text"],)),
        "words": Exclude(words=(max(quote["text"].strip(".!").split(), key=len),)),
        "items": Exclude(items=(quote["item_id"],)),
    }
    record_exclusions(store, excludes[kind])
    get_key_path(store).unlink(missing_ok=True)
    assert quote["text"] not in dump_answers(reader, quote["item_id"], user_ids)
    assert len(reader.recommend(quote["reader_id"])) == 10
    if kind in ("sentences", "reviews", "items"):
        assert reader.highlights(other_item_id) == other_highlights
    if kind == "users":
        assert reader.table("reviews").filter(user_id=quote["user_id"]).collect().is_empty()
    with pytest.raises(UserError, match="after the next publish"):
        reader.table("explanations")


@pytest.mark.parametrize("kind", ["users", "sentences", "passages", "words"])
def test_an_excluded_label_is_withheld_from_the_page_its_summary_and_the_tables(demo, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(snapshots, "POLL_SECONDS", 0)
    store = Store(shutil.copytree(demo.out, tmp_path / "out", symlinks=True))
    labels = demo["page_key_points"].join(demo["justifications"].select("item_id", "summary"), on="item_id")
    labels = labels.filter(pl.col("summary").str.contains(pl.col("label"), literal=True))
    source = labels.join(demo["sentences"], left_on="label_sentence_id", right_on="sentence_id").sort(
        "label_sentence_id"
    )
    source = source.row(0, named=True)
    reader = package.open(store.root)
    page = reader.get_page(source["item_id"])
    assert source["label"] in page["summary"]

    excludes = {
        "users": Exclude(users=(source["user_id"],)),
        "sentences": Exclude(sentences=(source["label_sentence_id"],)),
        "passages": Exclude(sentences=(source["text"],)),
        "words": Exclude(words=(max(source["label"].split(), key=len),)),
    }
    record_exclusions(store, excludes[kind])
    filtered_page = reader.get_page(source["item_id"])
    assert filtered_page["summary"] is None
    assert str(source["key_point_id"]) in json.dumps(page)
    assert str(source["key_point_id"]) not in json.dumps(filtered_page)
    assert len(filtered_page["highlights"]) >= len(page["highlights"]) - 1
    for name, column in {"key_points": "label", "page_key_points": "label", "justifications": "summary"}.items():
        assert source[column] not in reader.table(name).filter(item_id=source["item_id"]).collect()[column]


def test_a_page_is_json_and_each_quote_has_its_reviews_rating_and_date(demo):
    reader = package.open(demo.out)
    page = reader.get_page("hotel-01")
    reviews = demo["reviews"].filter(item_id="hotel-01")
    assert json.loads(json.dumps(page)) == page
    assert (page["reviews"], page["reviews_read"], page["reviews_incentivized"]) == (len(reviews), len(reviews), 0)
    quotes = [quote for row in page["highlights"] for quote in row["quotes"]]
    assert {quote["polarity"] for quote in quotes} == {"positive", "negative"}
    for quote in quotes:
        review = reviews.row(by_predicate=pl.col("review_id") == quote["review_id"], named=True)
        assert quote["text"] in review["text"]
        assert (quote["rating"], quote["date"]) == (review["rating"], f"{review['reviewed_at']:%F}")
    assert reader.get_page("no such item") is reader.get_page(None) is None


def test_a_forked_process_gets_an_error_that_names_the_fix(demo):
    script = f"""
import os, signal, whyrec
from whyrec.util.errors import UserError
reader = whyrec.open({str(demo.out)!r})
if os.fork() == 0:
    signal.alarm(60)
    for call in (lambda: reader.recommend("guest-001"), lambda: whyrec.open({str(demo.out)!r})):
        try:
            call()
        except UserError as error:
            print(error, flush=True)
    os._exit(0)
os.wait()
print(len(reader.recommend("guest-001")))
"""
    *errors, row_count = run_command(sys.executable, "-c", script).stdout.splitlines()
    assert ["leave out --preload" in error for error in errors] == [True, True]
    assert row_count == "10"
