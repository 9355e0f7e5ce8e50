"""The contract of every annotator. WHYREC_SPACY_MODEL or WHYREC_SPARK_NLP_PIPELINE selects an external one."""

import os
from functools import cache

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from whyrec.config.sections import Annotate
from whyrec.nlp.annotator import annotate_texts
from whyrec.nlp.markup import strip_markup
from whyrec.nlp.tokens import tokenize

SPARK_NLP = os.environ.get("WHYREC_SPARK_NLP_PIPELINE")


def run_annotator(*texts):
    texts = pl.Series(texts, dtype=pl.String)
    settings = Annotate(spacy_model=os.environ.get("WHYREC_SPACY_MODEL"))
    return annotate_texts(texts, settings, run_spark_nlp(texts) if SPARK_NLP and len(texts) else None)


def run_spark_nlp(texts):
    from whyrec.engine.session import start_spark
    from whyrec.stages.annotate.stage import annotate_with_spark_nlp

    rows = start_spark().createDataFrame(list(enumerate(strip_markup(texts).fill_null(""))), "row int, text string")
    list_columns = {"sentence_starts": pl.List(pl.Int32), "starts": pl.List(pl.Int32), "tags": pl.List(pl.String)}
    return pl.DataFrame(
        annotate_with_spark_nlp(rows, load_spark_nlp_pipeline()).collect(),
        {"row": pl.Int32, **list_columns},
        orient="row",
    )


@cache
def load_spark_nlp_pipeline():
    from pyspark.ml import PipelineModel

    return PipelineModel.load(SPARK_NLP)


def test_a_period_and_a_line_break_end_a_sentence():
    sentences = run_annotator("Café für zwei 😀<br>The cast is superb. The plot is tight at 2.5 hours.")["text"]
    assert sentences.to_list() == ["Café für zwei 😀", "The cast is superb.", "The plot is tight at 2.5 hours."]


PRAISE = "The graphics are absolutely beautiful."


@pytest.mark.parametrize(
    "text",
    [
        f"[strike]{PRAISE}[/strike]",
        f"<del>{PRAISE}</del> No.",
        f"[spoiler]It ends.\n{PRAISE}[/spoiler]",
        "The graphics are [strike]never[/strike] absolutely beautiful.",
        f"☐ {PRAISE}\n☑ They exist",
        f"[ ] {PRAISE}",
        f"Cons:\n- Short\n- {PRAISE}",
        f"[b]The Bad[/b]\n{PRAISE}",
        f"Cons: {PRAISE}",
    ],
)
def test_what_a_reviewer_did_not_assert_is_never_praise(text):
    assert "positive" not in run_annotator(text)["polarity"]


@pytest.mark.parametrize("text", [PRAISE, f"☐ Ugly\n☑ {PRAISE}", f"Cons:\nShort\nPros:\n{PRAISE}"])
def test_the_same_words_are_praise_when_asserted(text):
    assert run_annotator("Cons:\nShort", text).row(-1, named=True)["polarity"] == "positive"


def test_polarity_is_neutral_unless_it_is_unambiguous():
    expected = {
        "The staff were friendly and the beds were wonderful.": "positive",
        "The room was dirty and the staff were rude.": "negative",
        "The staff were not friendly at all.": "negative",
        "The view is wonderful but the room is tiny.": "neutral",
        "We arrived on a Tuesday in March.": "neutral",
    }
    assert run_annotator(*expected)["polarity"].to_list() == list(expected.values())


def test_tokens_are_tagged_and_nouns_are_lemmatised():
    (sentence,) = run_annotator("The children loved the sandy beaches near Lisbon.").to_dicts()
    assert sentence["tags"] == "DNVDANIP."
    assert sentence["nouns"] == ["child", "beach", "lisbon"]


def test_other_languages_are_flagged_and_neutral():
    sentences = run_annotator(
        "El hotel es excelente y la comida muy buena.", "Отличная игра", "Das Spiel ist super.", "Excellent hotel"
    )
    assert sentences["english"].to_list() == [False, False, False, True]
    assert sentences["polarity"].to_list()[:3] == ["neutral"] * 3


FRAGMENTS = [
    *".!?,'\"-()[]<>& \n\t",
    "<br>",
    "&amp;",
    "[b]",
    "...",
    "Mr",
    "The",
    "room",
    "2-",
    "2.5",
    "www.",
    "é",
    "\u0301",
    "好",
    "😀",
]


@settings(deadline=None, derandomize=True, max_examples=15 if SPARK_NLP else 80)
@example(["but smoky2-The bed"])
@given(st.lists(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=25).map("".join), max_size=4))
def test_sentences_are_substrings_with_a_tag_for_each_token_whatever_the_batch(texts):
    sentences = run_annotator(*texts)
    cleaned = strip_markup(pl.Series(texts, dtype=pl.String))
    assert all(text in cleaned[row] for row, text in sentences.select("row", "text").rows())
    assert (
        pl.Series(tokenize(sentences["text"]).offsets).diff().drop_nulls().to_list()
        == sentences["tags"].str.len_bytes().to_list()
    )
    assert sentences.drop("row").rows() == [row for text in texts for row in run_annotator(text).drop("row").rows()]
