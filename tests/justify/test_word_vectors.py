"""Word2Vec learns which words share contexts, and is deterministic."""

import numpy as np
import polars as pl
import pytest

from whyrec.stages.justify.vectors import train_vectors

TOPIC_COUNT = 10
WORDS_PER_TOPIC = 20


def build_sentences(texts):
    return pl.DataFrame({"text": pl.Series(texts, dtype=pl.String)}).with_row_index("sentence_id")


@pytest.fixture(scope="module")
def corpus():
    """Sentences that each draw their words from one topic."""
    random = np.random.default_rng(0)
    topics = random.integers(TOPIC_COUNT, size=3000)
    return build_sentences(
        [" ".join(f"t{topic}w{word}" for word in random.integers(WORDS_PER_TOPIC, size=10)) for topic in topics]
    )


def test_related_words_are_nearer_than_unrelated_words(corpus):
    model = train_vectors(corpus)
    assert len(model.words) == TOPIC_COUNT * WORDS_PER_TOPIC
    unit_vectors = model.vectors / np.linalg.norm(model.vectors, axis=1, keepdims=True)
    cosines = unit_vectors @ unit_vectors.T
    topics = model.words.str.head(2).to_numpy()
    is_related = topics[:, None] == topics
    assert cosines[is_related].min() > cosines[~is_related].max()


def test_two_runs_give_equal_vectors_in_any_row_order(corpus):
    expected = train_vectors(corpus)
    actual = train_vectors(corpus.reverse())
    assert actual.words.equals(expected.words)
    assert np.array_equal(actual.vectors, expected.vectors)


@pytest.mark.parametrize(("repeat_count", "expected"), [(10, ["bed", "lumpy", "soft"]), (20_000, ["bed", "soft"])])
def test_rare_words_are_pruned_only_from_a_large_corpus(repeat_count, expected):
    model = train_vectors(build_sentences(["Lumpy bed", *["Soft bed", "soft BED"] * repeat_count]))
    assert model.words.to_list() == expected
    assert np.isfinite(model.vectors).all()


@pytest.mark.parametrize("texts", [[], [""], ["alone"]])
def test_an_unknown_word_has_the_zero_vector_even_in_an_empty_corpus(texts):
    vectors = train_vectors(build_sentences(texts)).get_vectors(pl.Series(["unknown"]))
    assert vectors.tolist() == [[0.0] * 100]
