"""Highlights are balanced, printable, stable across runs and editable."""

import json

import duckdb
import polars as pl
import pytest

import whyrec as package
from tests.justify.test_stage import TAXONOMY_SETTING, build_reviews

POOL = "The pool is beautiful and wonderfully clean."
DIRTY = "The pool is dirty and horribly crowded."
BED = "The bed is soft and very comfortable."
LUMPY = "The bed is lumpy and very uncomfortable."
NEVER_QUOTED = [
    "The quality is good. However, I returned them because they do not lock.",
    "The answer is it gets 4 stars.",
    "This thing stands up nicely on all three.",
    "There are a few other models and brands that are good.",
    "A new battery didn't resurrect it.",
    "The diner next door has a wonderful breakfast.",
    "The strap is soft and very comfortable. I received this product for free in exchange for my honest review.",
    "The strap is very comfortable, but it broke.",
]


@pytest.fixture(scope="module")
def shop(pipeline):
    rows = [
        *build_reviews("panned", *[BED] * 29),
        *build_reviews("panned", *[DIRTY] * 96, rating=1),
        *build_reviews("liked", *[BED] * 36),
        *build_reviews("liked", *[DIRTY] * 13, rating=2),
        # The room numbers make these long reviews distinct, so that they are not collapsed as pasted copies.
        *build_reviews("one complaint", *(f"{POOL} {BED} We had room {100 + number}." for number in range(60))),
        *build_reviews("one complaint", LUMPY, rating=2),
        *build_reviews("divided", *[BED] * 6, f"{BED} {LUMPY}"),
        *build_reviews("divided", *[LUMPY] * 4, rating=2),
        *build_reviews("three", POOL, BED, "The breakfast is delicious and always fresh."),
        *build_reviews("turns", "The bed is wonderfully comfortable, but the pool is dirty and crowded."),
        *build_reviews("supposed", "If the staff had cared, the bed is comfortable, but the pool is dirty they said."),
        *(row | {"vine": "Y"} for row in build_reviews("vine", BED)),
        *build_reviews("free breakfast", "The free breakfast was delicious and we got it every day."),
        *(row for number, text in enumerate(NEVER_QUOTED) for row in build_reviews(f"never {number}", text)),
    ]
    return pipeline([{"vine": "N"} | row for row in rows], TAXONOMY_SETTING, to="justify")


def get_page(tables, item):
    columns = "topic", "positive", "negative", "verdict", "praise", "complaint"
    return [tuple(row[name] for name in columns) for row in package.open(tables.out).highlights(item)]


def test_a_page_shows_both_polarities_ordered_by_review_count(shop):
    assert get_page(shop, "panned") == [
        ("pool", 0, 96, "criticised", None, DIRTY),
        ("bed", 29, 0, "praised", BED, None),
    ]
    assert get_page(shop, "liked") == [("bed", 36, 0, "praised", BED, None), ("pool", 0, 13, "criticised", None, DIRTY)]
    assert get_page(shop, "divided") == [("bed", 7, 5, "mixed", BED, LUMPY)]


def test_a_rare_complaint_is_counted_and_not_quoted(shop):
    assert ("bed", 60, 1, "praised", BED, None) in get_page(shop, "one complaint")


def test_three_reviews_are_enough_and_an_unknown_item_has_no_page(shop):
    assert sorted(row[:3] for row in get_page(shop, "three")) == [("bed", 1, 0), ("breakfast", 1, 0), ("pool", 1, 0)]
    assert get_page(shop, "no such item") == get_page(shop, None) == []


def test_a_clause_is_quoted_only_if_it_keeps_its_meaning(shop):
    quoted = shop["quotes"].filter(pl.col("item_id").is_in(["turns", "supposed"]))
    assert quoted["item_id"].to_list() == ["turns"]
    assert quoted["text"][0] in ("The bed is wonderfully comfortable", "the pool is dirty and crowded.")


def test_retracted_incentivized_empty_and_off_topic_sentences_are_not_quoted(shop):
    quoted = shop["quotes"].filter(pl.col("item_id").str.contains("^never|^vine"))
    assert quoted["text"].to_list() == []
    assert get_page(shop, "free breakfast")[0][4]


def test_counts_match_a_sql_query_and_each_quote_is_in_its_review(demo):
    database = duckdb.connect().execute((demo.out / "views.sql").read_text())
    count_query = """
        SELECT item_id, topic, count(DISTINCT review_id) FILTER (polarity = 'positive'),
            count(DISTINCT review_id) FILTER (polarity = 'negative') FROM mentions GROUP BY ALL
    """
    shown = demo["highlights"]
    assert set(shown.select("item_id", "topic", "positive", "negative").rows()) <= set(
        database.sql(count_query).fetchall()
    )
    reviews_by_id = {
        review: (item, text) for review, item, text in demo["reviews"].select("review_id", "item_id", "text").rows()
    }
    assert shown["praise"].count() > 100 < len(shown)
    for row in shown.iter_rows(named=True):
        for quote, review in zip(filter(None, (row["praise"], row["complaint"])), row["review_ids"], strict=True):
            assert reviews_by_id[review][0] == row["item_id"]
            assert quote in reviews_by_id[review][1]


OLD = "The bed is soft and very comfortable."
NEWER = "The bed is soft and very comfortable!"  # the model grades it as it does `OLD`, so its date decides


@pytest.fixture
def run_incrementally(whyrec, tmp_path):
    """Return a function that runs the pipeline on `rows`, and returns the only highlight and its quotes' changes."""

    def run_pipeline(rows, *settings, options=()):
        file = tmp_path / f"{len(rows)}.jsonl"
        if not file.exists():
            pl.DataFrame(rows).write_ndjson(file)
        arguments = [word for setting in (TAXONOMY_SETTING, *settings) for word in ("--set", setting)]
        run_pipeline.stderr = whyrec(
            "run", file, "--out", run_pipeline.out, "--to", "justify", *arguments, *options
        ).err
        (highlight,) = package.open(run_pipeline.out).highlights("inn")
        changes = json.loads(whyrec("diff", run_pipeline.out, "--json").out)
        return highlight, [change for change in changes if "key points" not in change["field"]]

    run_pipeline.out = tmp_path / "out"
    return run_pipeline


def test_a_quote_stays_on_a_rerun_and_after_new_reviews_until_a_setting_starts_afresh(run_incrementally):
    first = build_reviews("inn", OLD, year=2020)
    second = first + build_reviews("inn", NEWER, year=2022)
    run_incrementally(first)
    retained, changes = run_incrementally(second)
    assert (retained["praise"], retained["positive"], changes) == (OLD, 2, [])
    assert run_incrementally(second)[0] == retained
    assert "justify: unchanged" in run_incrementally.stderr
    assert run_incrementally(second, "justify.afresh=true")[0]["praise"] == NEWER


def test_a_quote_that_has_grown_old_is_replaced(run_incrementally):
    first = build_reviews("inn", OLD, year=2012)
    run_incrementally(first)
    _, (change,) = run_incrementally(first + build_reviews("inn", NEWER, year=2024))
    assert (change["field"], change["before"], change["after"]) == ("praise", OLD, NEWER)
    assert "newer" in change["reason"]


def test_an_editor_pins_and_approves_and_erasure_wins(run_incrementally, whyrec):
    rows = build_reviews("inn", OLD, year=2024) + build_reviews("inn", "And the bed is comfortable.", year=2015)
    shown, _ = run_incrementally(rows)
    sentences = package.open(run_incrementally.out).table("sentences").collect()
    pin, author = sentences.filter(pl.col("text") != OLD).select("sentence_id", "user_id").row(0)

    _, (pending_change,) = run_incrementally(rows, f"justify.pinned=[{pin}]", options=["--no-publish", "--run", "edit"])
    assert (pending_change["run"], pending_change["before"], pending_change["reason"]) == (
        "edit",
        OLD,
        "an editor pinned it",
    )
    assert pending_change["sentence_ids"] == [str(pin)]
    whyrec("publish", run_incrementally.out, "--run", "edit")
    assert package.open(run_incrementally.out).highlights("inn")[0]["praise"] == "And the bed is comfortable."

    erased, (change,) = run_incrementally(rows, f"justify.pinned=[{pin}]", f'exclude.users=["{author}"]')
    assert (erased["praise"], change["before"], change["reason"]) == (OLD, None, "its review is gone")
    assert f"{pin} is not shown" in run_incrementally.stderr

    whyrec(
        "run",
        "--out",
        run_incrementally.out,
        "--from",
        "justify",
        "--to",
        "justify",
        "--set",
        "justify.approved_only=true",
    )
    release = package.open(run_incrementally.out)
    assert (release.highlights("inn"), release.explain("anyone", "inn")["explanation"]) == ([], None)
    assert "approved" in release.table("justifications").collect()["reason"][0]
    assert (
        run_incrementally(rows, "justify.approved_only=true", f"justify.approved={shown['sentence_ids']}")[0]["praise"]
        == OLD
    )


def test_a_taxonomy_and_a_correction_change_a_published_page_without_starting_afresh(whyrec, tmp_path):
    pl.DataFrame(build_reviews("inn", *[BED] * 4) + build_reviews("spa", *[POOL] * 4)).write_ndjson(
        tmp_path / "in.jsonl"
    )
    output_directory = tmp_path / "out"

    def run_pipeline(bed_topic, *options):
        (tmp_path / "taxonomy.toml").write_text(f'[topics]\n"{bed_topic}" = ["bed"]\npool = ["pool"]\n')
        options = ("--out", output_directory, "--to", "justify", *options)
        stderr = whyrec(
            "run", tmp_path / "in.jsonl", "--set", f"aspects.taxonomy={tmp_path}/taxonomy.toml", *options
        ).err
        reader = package.open(output_directory)
        return reader.get_page("inn"), reader.get_page("spa"), stderr

    _, first_spa_page, _ = run_pipeline("bed")
    inn_page, spa_page, _ = run_pipeline("sleep")
    assert ([row["topic"] for row in inn_page["highlights"]], spa_page) == (["sleep"], first_spa_page)

    corrections = '[{item="inn", topic="sleep", rename="bedding"}, {item="spa", topic="sauna", hide=true}]'
    inn_page, spa_page, stderr = run_pipeline("sleep", "--set", f"justify.corrections={corrections}")
    assert ([row["topic"] for row in inn_page["highlights"]], spa_page) == (["bedding"], first_spa_page)
    assert stderr.count("does not exist") == stderr.count("the topic 'sauna' of item 'spa' does not exist") == 1
    changes = json.loads(whyrec("diff", output_directory, "--json").out)
    assert {(change["item_id"], change["reason"]) for change in changes} == {
        ("inn", "the setting changed: justify.corrections")
    }
