"""Each formula of Musto et al., on a case that is small enough to work out on paper."""

import math

import numpy as np
import polars as pl
import pytest

from whyrec.config.loading import load_config
from whyrec.stages.aspects.general import load_general_corpus
from whyrec.stages.justify.paper_summaries import compute_centroid_cosines, summarize_quotes
from whyrec.stages.justify.vectors import WordVectors
from whyrec.util.errors import UserError

PAPER = load_config("paper").justify
REVIEWS = [  # 7 + 5 + 5 + 7 + 5 + 7 tokens
    ("a", "The pool and pools were wonderful."),
    ("a", "The pool was dirty."),
    ("a", "The bed was wonderful."),
    ("a", "My bed was wonderful and lovely."),
    ("b", "The day was wonderful."),
    ("b", "The bed was dirty and awful."),
]
POOL = 3 / 36 * math.log(3 / 36 / 0.001)
BED = 3 / 36 * math.log(3 / 36 / 0.01)


@pytest.fixture
def run_example(pipeline, tmp_path):
    general_corpus_path = tmp_path / "general.txt"
    general_corpus_path.write_text("pool 1\nbed 4\nbeds 6\nday 189\nthe 800\n")
    rows = [{"user": str(n), "item": item, "text": text} for n, (item, text) in enumerate(REVIEWS)]
    return lambda *settings: pipeline(
        rows, f"aspects.general_corpus={general_corpus_path}", *settings, to="justify", config="paper"
    )


def test_relevance_ranking_and_filter(run_example):
    tables = run_example()
    assert dict(tables["aspects"].select("aspect", "relevance").rows()) == pytest.approx({"pool": POOL, "bed": BED})
    ranked = tables["item_aspects"].sort("item_id", "rank")
    assert ranked.select("item_id", "aspect", "rank").rows() == [("a", "pool", 1), ("a", "bed", 2), ("b", "bed", 1)]
    assert ranked["score"].to_list() == pytest.approx([(2 - 1) * POOL / 4, 2 * BED / 4, -BED / 2])
    # The others are negative, of five tokens, in the first person or without an aspect.
    assert tables["quotes"].filter(polarity="positive")["text"].to_list() == [REVIEWS[0][1]]


def test_only_the_top_aspects_are_main(run_example):
    ranked = run_example("aspects.top=1")["item_aspects"].filter(item_id="a", role="praise")
    assert ranked["rank"].to_list() == [1]


@pytest.mark.parametrize(
    "content", ["Pool,3\nday,1\n", "word\tcount\npool\t3\nday\t1\n", "2 pool nn1 7\n1 pools nn2 4\n1 day nn1 9\n"]
)
def test_frequency_lists_are_read_in_their_usual_forms(tmp_path, content):
    path = tmp_path / "list.txt"
    path.write_text(content)
    assert dict(load_general_corpus(str(path)).rows()) == {"pool": 0.75, "day": 0.25}


def test_a_list_without_counts_is_refused(tmp_path):
    path = tmp_path / "list.txt"
    path.write_text("pool\nday\n")
    with pytest.raises(UserError, match="a word and its count"):
        load_general_corpus(str(path))


VECTORS = WordVectors(pl.Series(["pool", "bed", "view"]), np.eye(3, dtype=np.float32))


def build_quotes(*texts, aspects=None):
    aspect = aspects or [text.split()[0] for text in texts]
    rows = {
        "text": texts,
        "sentence_id": range(len(texts)),
        "words": [len(text.split()) for text in texts],
        "aspect": aspect,
    }
    return pl.DataFrame(rows).with_columns(item_id=pl.lit("a"), polarity=pl.lit("positive"), rough=False, weight=1.0)


def test_the_centroid_sums_the_words_whose_tfidf_is_over_three_tenths_of_the_largest():
    # tf x (1 + ln(3 / df)): pool 6 x 1.41, bed 2 x 1.41, view 1 x 2.10. As shares: 1, 0.33 and 0.25.
    _, cosines = compute_centroid_cosines(build_quotes("pool pool pool pool pool", "pool bed", "bed view"), VECTORS)
    assert cosines == pytest.approx([0.5**0.5, 1, 0.5])


def test_sentences_are_ranked_by_cosine_and_a_redundant_one_is_skipped():
    # The centroid is pool + bed. "pool pool bed" has cosine 0.95 to it and to "pool bed"; "pool" has 0.71.
    texts = ("pool", "pool pool bed", "pool bed", "unknown words")
    assert summarize_quotes(build_quotes(*texts), PAPER, VECTORS)["text"].to_list() == [
        "pool bed",
        "pool",
        "unknown words",
    ]
    short = PAPER.model_copy(update={"words": 3})
    assert summarize_quotes(build_quotes(*texts), short, VECTORS)["text"].to_list() == ["pool bed", "pool"]


def test_the_random_baseline_has_one_sentence_for_each_aspect():
    selected = summarize_quotes(
        build_quotes("pool a", "pool b", "bed a", "bed b", "view"), PAPER.model_copy(update={"summary": "random"}), None
    )
    assert sorted(selected["aspect"]) == ["bed", "pool", "view"]
