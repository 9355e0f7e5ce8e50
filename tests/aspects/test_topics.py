"""Topics through the pipeline: general topics, category topics, and their stability between runs."""

import json
import re
import tarfile

import polars as pl
import pytest

from tests.conftest import ROOT, Tables
from whyrec.nlp.opinion_labels import UNRANKED_TOPICS
from whyrec.nlp.opinion_network import OpinionNetwork, list_general_topics


def build_complaints(item="inn", **counts):
    """Return `count` one-sentence complaints about each noun, in which an underscore stands for a space."""
    texts = [f"The {noun.replace('_', ' ')} was terrible." for noun, count in counts.items() for _ in range(count)]
    return [{"user": f"{item}-{index}", "item": item, "text": text} for index, text in enumerate(texts)]


def write_reviews(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def get_topic_aspects(tables):
    return {topic: set(aspects) for topic, aspects in tables["topics"].select("topic", "aspects").rows()}


def test_spellings_are_one_aspect(pipeline):
    counts = {"minibar": 4, "mini-bar": 3, "mini_bar": 1, "wifi": 6, "wi-fi": 1, "color": 4, "colour": 3}
    counts |= {"bed": 30, "bed_bug": 6, "pool": 9}
    tables = pipeline(build_complaints(**counts), "aspects.sentiment=sentence", to="aspects")
    expected = {"minibar": 8, "wifi": 7, "color": 7, "bed": 30, "bed bug": 6, "pool": 9}
    assert dict(tables["aspects"].select("aspect", "negative").rows()) == expected
    assert get_topic_aspects(tables) == {aspect: {aspect} for aspect in expected}


def test_synonyms_have_one_general_topic_on_which_a_review_counts_once(pipeline):
    both = {"user": "x", "item": "inn", "text": "The lift was terrible. The elevator was awful."}
    tables = pipeline([*build_complaints(elevator=8, lift=9, bed=30, pool=9), both], to="aspects")
    assert dict(tables["aspects"].select("aspect", "negative").rows()) == {
        "elevator": 9, "lift": 10, "bed": 30, "pool": 9,
    }  # fmt: skip
    assert get_topic_aspects(tables) == {"elevator": {"elevator", "lift"}, "bed": {"bed"}, "pool": {"pool"}}
    assert tables["topics"].filter(topic="elevator")["negative"].item() == 18
    assert set(tables["mentions"].filter(aspect="lift")["topic"]) == {"elevator"}


def test_a_category_gains_a_topic_and_keeps_it_when_it_becomes_rarer(whyrec, tmp_path):
    def get_suction_topics(output_name, suction_count):
        rows = build_complaints("vacuum", battery=20) + build_complaints("fan", battery=20)
        for item, count in (("vacuum", suction_count), ("fan", 2)):
            text = "The suction is very powerful and it works great."
            rows += [{"user": f"{item}-owner-{index}", "item": item, "text": text} for index in range(count)]
        inputs = (write_reviews(tmp_path / "reviews.jsonl", rows), "--items", tmp_path / "items.csv")
        whyrec("run", *inputs, "--out", tmp_path / output_name, "--to", "aspects", "--force")
        tables = Tables(tmp_path / output_name, [])
        category_topics = tables["topics"].filter("is_category_topic").select("category", "topic").rows()
        assert set(tables["mentions"].filter(topic="suction")["item_id"]) == ({"vacuum"} if category_topics else set())
        return category_topics

    (tmp_path / "items.csv").write_text("item,category\nvacuum,vacuums\nfan,fans\n")
    assert get_suction_topics("out", 14) == [("vacuums", "suction")]
    assert get_suction_topics("out", 8) == [("vacuums", "suction")]
    assert get_suction_topics("fresh", 8) == []
    rerun = whyrec("run", "--out", tmp_path / "out", "--from", "aspects", "--to", "aspects")
    assert "aspects: unchanged" in rerun.err


def test_the_paper_preset_uses_no_model_and_makes_each_spelling_a_topic(pipeline, monkeypatch):
    monkeypatch.delattr(OpinionNetwork, "read_passages")
    tables = pipeline(build_complaints(lift=5, elevator=9, color=4, colour=3), to="aspects", config="paper")
    assert get_topic_aspects(tables) == {noun: {noun} for noun in ("lift", "elevator", "color", "colour")}
    assert set(tables["mentions"].select("polarity", "text_polarity", "opinion").rows()) == {
        ("negative", "negative", None)
    }


def test_opinions_are_counted_if_no_noun_is_frequent_enough_for_an_aspect(pipeline):
    tables = pipeline([{"user": "u", "item": "inn", "text": "Love it! The bed was terrible."}], to="aspects")
    assert get_topic_aspects(tables) == {"overall": {"overall"}, "bed": {"bed"}}


@pytest.mark.slow
def test_a_run_over_a_release_with_clustered_topics_keeps_none_of_them(whyrec, tmp_path, untracked):
    with tarfile.open(ROOT / "tests" / "data" / "format_1_v0_2.tar.xz") as archive:
        archive.extractall(tmp_path, filter="tar")
    tables = Tables(tmp_path / "out", [])
    clustered_topics = set(tables["topics"]["topic"]) - set(list_general_topics())
    assert clustered_topics & set(tables["highlights"]["topic"])

    reviews = pl.read_csv(tmp_path / "reviews.csv").remove(user="guest-007")  # the old store has erased this user
    reviews.write_csv(tmp_path / "reviews.csv")
    inputs = (tmp_path / "reviews.csv", "--items", tmp_path / "items.csv")
    whyrec("run", *inputs, "--out", tables.out, "--to", "justify")
    whyrec("run", *inputs, "--out", tmp_path / "fresh", "--to", "aspects")
    category_topics = set(Tables(tmp_path / "fresh", [])["topics"].filter("is_category_topic")["topic"])
    assert set(tables["topics"]["topic"]) - set(list_general_topics()) == category_topics
    assert set(tables["highlights"]["topic"]) <= set(tables["topics"]["topic"]) - {"overall", "other"}


def test_the_docs_list_the_models_general_topics():
    section = (ROOT / "docs" / "opinions.md").read_text().split("### General topics")[1].split("###")[0]
    cells = re.findall(r"\| ([a-z][^|]*) \|$", section, re.MULTILINE)
    assert {*", ".join(cells).split(", "), *UNRANKED_TOPICS} == set(list_general_topics())
