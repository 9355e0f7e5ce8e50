"""Replies, copies, incentives and languages in ingest's kernels, without Spark."""

import random

import polars as pl
import pytest

from tests.conftest import ROOT
from tests.ingest.reading import IngestResult
from whyrec.config.loading import load_config
from whyrec.nlp.copy_keys import compute_copy_keys
from whyrec.schema.counters import CounterLabel
from whyrec.stages.ingest.copies import PASTED_COPY, find_repeated_keys
from whyrec.stages.ingest.duplicates import SUPERSEDED
from whyrec.stages.ingest.ids import add_review_ids
from whyrec.util.hashing import compute_content_id

HEADER = ["user_id", "product_id", "rating", "review", "date"]
LONG_TEXT = "The café's kettle leaked from the base on day two, and the handle got far too hot to hold."
OTHER_LONG_TEXT = "After a month the lid still closes well, and the water boils faster than in any other kettle."


def build_copies(count, item="kettle"):
    return [[f"u{index}", item, 1, LONG_TEXT, f"2024-03-{index + 1:02}"] for index in range(count)]


def compute_review_id(user, item, text):
    return compute_content_id(
        compute_content_id(pl.Series([user])), pl.Series([item]), compute_content_id(pl.Series([text]))
    ).item()


def test_a_reply_is_removed_and_counted_and_the_review_keeps_its_id(read):
    text = "It leaks.\nSeller response: Every kettle is tested."
    result = read([HEADER, ["u1", "kettle", 1, text, ""], ["u2", "kettle", 5, "It is fast.", ""]])
    assert result["text", "embedded_reply"] == [
        ("It leaks.", "Seller response: Every kettle is tested."),
        ("It is fast.", None),
    ]
    assert result.counts[CounterLabel.REPLIES_REMOVED] == 1
    assert add_review_ids(result.kept, 1)["review_id"][0] == compute_review_id("u1", "kettle", text)


def test_a_reply_does_not_remove_the_title_or_the_pros_and_cons(read):
    header = ["user_id", "product_id", "title", "review", "pros", "cons"]
    row = ["u1", "kettle", "Mixed", "It works.\nSeller response: Thanks!", "Fast", "Loud\nSeller reply: It is quiet."]
    assert read([header, row])["text"] == ["Mixed\nIt works.\nPros:\nFast\nCons:\nLoud"]


def test_a_rating_with_only_a_reply_becomes_an_event(read):
    result = read([HEADER, ["u1", "kettle", 2, "Seller response: Thanks!", ""], ["u2", "kettle", 5, "Fast.", ""]])
    assert result["is_review", "rating"] == [(False, 2), (True, 5)]


@pytest.mark.parametrize(
    "copy",
    [
        LONG_TEXT.upper(),
        LONG_TEXT.replace(" ", "  ").replace(", ", "\n"),
        LONG_TEXT.replace("'", "’").replace(".", "!!! 😡").replace(",", " —"),
        LONG_TEXT.replace(", ", "<br/>").replace("'", "&#39;"),
        f"{LONG_TEXT} Originally posted on dune.com",
        f"{LONG_TEXT}\n[Review originally published at Dune Home Goods]",
        f"Originally posted on www.dune.co.uk: {LONG_TEXT}",
        f"{LONG_TEXT}\nOriginally posted on Dune 1.7 L Cordless Steel Kettle with Filter, Blue, on March 3, 2024",
        f"Originally posted on Dune - {LONG_TEXT}",
        f"{LONG_TEXT} Review collected via Dune Reviews.",
        f"{LONG_TEXT} (Syndicated from Dune)",
        f"{LONG_TEXT}\nSource: dune.com",
        f"{LONG_TEXT}\nSeller response: Sorry about that.",
    ],
)
def test_a_copy_is_rejected_despite_its_formatting(read, copy):
    result = read([HEADER, ["u2", "kettle", 1, copy, "2024-03-02"], ["u1", "kettle", 1, LONG_TEXT, "2024-03-01"]])
    assert result["user_id", "is_pasted"] == [("u1", False)]
    assert result.rejects.select("user_id", "reason").rows() == [("u2", PASTED_COPY)]


def test_texts_that_differ_in_a_word_or_a_digit_are_not_copies():
    texts = [LONG_TEXT, LONG_TEXT.replace("two", "ten"), f"{LONG_TEXT} 1/10", f"{LONG_TEXT} 2/10", "Ж" * 40, "Я" * 40]
    assert compute_copy_keys(pl.Series(texts)).drop_nulls().n_unique() == len(texts)


def test_text_from_many_users_counts_once_and_is_reported(read):
    result = read([HEADER, *build_copies(25)])
    assert result["user_id", "is_pasted"] == [("u0", True)]
    assert result.counts[f"rows rejected: {PASTED_COPY}"] == 24
    assert result.counts[CounterLabel.PASTED] == 1
    assert result.rejects["record"].str.contains("leaked from the base").all()


def test_a_copy_with_another_title_is_a_copy(read):
    rows = [["user_id", "product_id", "title", "review"], ["u1", "p", "Leaks", LONG_TEXT], ["u2", "p", "No", LONG_TEXT]]
    assert read(rows).reasons == [PASTED_COPY]


def test_a_short_common_text_counts_for_each_author(read):
    rows = [[f"u{index}", "kettle", 5, "Great kettle, works well and arrived on time.", ""] for index in range(9)]
    assert read([HEADER, *rows])["is_pasted"] == [False] * 9


def test_the_kept_copy_depends_neither_on_row_order_nor_on_later_copies(read):
    rows = [[f"u{index}", "kettle", 1, LONG_TEXT, "2024-02-01"] for index in range(8)]
    expected = read([HEADER, *rows])["user_id"]
    rows += [[f"v{user}", *rest] for user, *rest in build_copies(9)]
    random.Random(0).shuffle(rows)
    assert read([HEADER, *rows])["user_id"] == expected


def test_a_superseded_review_does_not_displace_its_copy(read):
    result = read([HEADER, *build_copies(2), ["u0", "kettle", 4, OTHER_LONG_TEXT, "2024-04-01"]])
    assert result["user_id", "text"] == [("u1", LONG_TEXT), ("u0", OTHER_LONG_TEXT)]
    assert result.reasons == [SUPERSEDED]


def test_text_on_many_items_is_kept_per_item_with_one_author(read):
    rows = [[f"u{index}", f"item-{index}", 1, LONG_TEXT, ""] for index in range(6)]
    result = read([HEADER, *rows])
    assert result["is_pasted"] == [True] * 6
    assert add_review_ids(result.kept, 1)["author"].n_unique() == 1


def test_the_paper_config_keeps_every_copy(save):
    settings = load_config(ROOT / "conf" / "paper.toml", []).ingest
    result = IngestResult(save([HEADER, *build_copies(7)]), deduplicate_texts=settings.deduplicate_texts)
    assert result["is_pasted"] == [False] * 7


def test_only_repeated_keys_are_selected_for_the_shuffle():
    files = [pl.LazyFrame({"copy_key": keys}) for keys in ([1, 2, None, 3, 3], [None, 2, 2, 4])]
    assert sorted(find_repeated_keys(files)) == [2, 3]


def test_an_incentive_comes_from_the_column_the_text_or_a_rejected_copy(read):
    rows = [
        ["u1", "kettle", 5, "It is fast.", "2024-01-01", "Y"],
        ["u2", "kettle", 5, "It is quiet. #gifted", "2024-01-01", "N"],
        ["u3", "kettle", 5, "It is small.\nSeller response: We sent you a free sample.", "2024-01-01", "N"],
        ["u4", "kettle", 5, LONG_TEXT, "2024-01-01", "N"],
        ["u5", "kettle", 5, LONG_TEXT, "2024-01-02", "Y"],
    ]
    result = read([[*HEADER, "vine"], *rows])
    assert result["has_incentive"] == [True, True, False, True]
    assert result.counts[CounterLabel.INCENTIVIZED] == 3


def test_reviews_in_other_languages_are_kept_and_reported(read):
    expected = {
        "Great kettle": True,
        "10/10": True,
        "The café was lovely. 很好": True,
        "La bouilloire fuit depuis le premier jour.": False,
        "Der Deckel schließt nicht richtig.": False,
        "Чайник быстро сломался": False,
        "这个水壶很好用": False,
        "Très bonne bouilloire, je la recommande à tous. It boils fast and the lid is very solid.": True,
    }
    result = read([HEADER, *([f"u{index}", "kettle", 3, text, ""] for index, text in enumerate(expected))])
    assert dict(result["text", "is_english"]) == expected
    assert result.counts[CounterLabel.NOT_ENGLISH] == 4
