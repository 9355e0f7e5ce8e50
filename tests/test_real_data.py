"""Checks on the real corpora and gold files, where they are present."""

import zlib

import polars as pl
import pytest

from benchmarks import annotator, opinions
from benchmarks.data import DATA_DIRECTORY, INSTRUMENTS, read_gold_records
from whyrec.config.sections import Annotate
from whyrec.nlp.opinion_labels import POLARITIES

pytestmark = pytest.mark.skipif(not DATA_DIRECTORY.exists(), reason="the real data is absent")


def test_boundaries_and_tags_agree_with_the_treebank():
    scores = annotator.score_syntax(Annotate())
    assert scores["sentence starts"] >= 97
    assert scores["common nouns"] >= 91
    assert scores["adjectives"] >= 90


def test_praise_is_precise_on_the_held_out_half():
    scores = annotator.score_polarity(annotator.load_opinions(split_index=1), Annotate())["positive"]
    assert scores["precision"] >= 92
    assert scores["recall"] >= 50


def test_the_paper_preset_is_near_the_authors_figures(pipeline):
    tables = pipeline(INSTRUMENTS, config="paper")
    assert len(tables["explanations"]) == pytest.approx(106, rel=0.15)
    assert len(tables["explanation_members"]) == pytest.approx(1775, rel=0.15)
    assert tables["explanations"].sort("size")["text"][-1] == "Great product"


def test_a_corpus_of_copies_keeps_one_review_per_user_and_item(pipeline):
    tables = pipeline(DATA_DIRECTORY / "corpora" / "appliances.json.gz", to="ingest")
    assert (len(tables["reviews"]), len(tables["rejects"])) == (183, 2277 - 183)


def read_labelled_sentences():
    """Return the laptop sentences of `validation`, and the half of SemEval that is not held out or trained on."""
    gold = pl.DataFrame(read_gold_records("opinions.jsonl.gz"), infer_schema_length=None)
    semeval = pl.DataFrame(read_gold_records("aspect_sentiment.jsonl.gz"), infer_schema_length=None)
    is_held_out = pl.Series([zlib.crc32(text.encode()) % 2 == 1 for text in semeval["text"]])
    is_trained_on = opinions.LETTERS.is_in(gold.filter(split="train").select(opinions.LETTERS).to_series().implode())
    laptops = gold.filter(split="validation", domain="memd_laptop")
    sentences = pl.concat([laptops, semeval.remove(is_trained_on | is_held_out)], how="diagonal")
    return sentences.with_columns(user_id=pl.int_range(pl.len()).cast(pl.String), item_id="domain")


def compute_polarity_f1(sentences, mentions, polarity):
    """Return the F1 of "the sentence holds an opinion with `polarity`", in percent."""
    labels = sentences.select("user_id", "opinions").explode("opinions", empty_as_null=False).unnest("opinions")
    expected = set(labels.filter(polarity=polarity)["user_id"])
    actual = set(mentions.filter(polarity=polarity)["user_id"]) & set(sentences["user_id"])
    return 200 * len(expected & actual) / (len(expected) + len(actual))


def is_aspect_of_term(aspect, term):
    """Return whether the last word of `aspect` is a word of `term`, in the singular or the plural."""
    head = aspect.split()[-1].replace("-", "")
    return not {head, head + "s", head + "es", head[:-1] + "ies"}.isdisjoint(term.lower().replace("-", "").split())


def compute_term_scores(sentences, mentions):
    """Return the percentages of the polar terms that have their polarity, and that have only the opposite one."""
    opinions_by_user = mentions.select("user_id", "aspect", "polarity").rows_by_key("user_id")
    outcomes = []
    for user_id, terms in sentences.select("user_id", "aspects").rows():
        for term in (term for term in terms if term["polarity"] in POLARITIES):
            actual = {
                polarity for aspect, polarity in opinions_by_user[user_id] if is_aspect_of_term(aspect, term["term"])
            }
            outcomes.append("correct" if term["polarity"] in actual else "reversed" if actual else "missed")
    return [100 * outcomes.count(outcome) / len(outcomes) for outcome in ("correct", "reversed")]


def test_mentions_detect_the_praise_and_complaints_that_people_labelled(pipeline, tmp_path):
    sentences = read_labelled_sentences()
    sentences.select("user_id", "item_id", "text").write_parquet(tmp_path / "reviews.parquet")
    sentences.select("item_id", category="item_id").unique().write_parquet(tmp_path / "items.parquet")
    tables = pipeline(tmp_path / "reviews.parquet", to="aspects", items=tmp_path / "items.parquet")
    mentions = tables["mentions"].remove(polarity="neutral")
    laptops = sentences.filter(domain="memd_laptop")
    praise_f1, complaint_f1 = (compute_polarity_f1(laptops, mentions, polarity) for polarity in POLARITIES)
    correct_percent, reversed_percent = compute_term_scores(sentences.drop_nulls("aspects"), mentions)
    assert praise_f1 >= 92
    assert complaint_f1 >= 85
    assert correct_percent >= 48
    assert reversed_percent < 4
