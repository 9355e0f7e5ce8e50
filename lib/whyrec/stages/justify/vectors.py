"""Word vectors, learned from a bounded sample of the reviews."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from whyrec.nlp.tokens import tokenize
from whyrec.stages.justify.word2vec import DIMENSIONS, train_word2vec
from whyrec.util.arrays import Array, compute_offsets

_MIN_WORD_COUNT = 5
_MIN_SENTENCES_FOR_PRUNING = 20_000  # a smaller corpus would lose too many of its words to `_MIN_WORD_COUNT`


@dataclass(frozen=True)
class WordVectors:
    words: pl.Series
    vectors: Array

    def get_vectors(self, words: pl.Series) -> Array:
        """Return the vector of each of `words`. An unknown word has the zero vector."""
        rows = words.replace_strict(
            self.words, np.arange(len(self.words)), default=len(self.words), return_dtype=pl.Int64
        )
        return np.pad(self.vectors, ((0, 1), (0, 0)))[rows.to_numpy()]


def train_vectors(sentences: pl.DataFrame) -> WordVectors:
    """Train Word2Vec on the lower-case tokens of `sentences`. The row order does not affect the result."""
    tokens = tokenize(sentences.sort("sentence_id")["text"])
    words = tokens.lower.unique().sort()
    word_ids = (tokens.lower.rank("dense").to_numpy() - 1)[tokens.word]
    min_count = _MIN_WORD_COUNT if len(sentences) >= _MIN_SENTENCES_FOR_PRUNING else 1
    in_vocabulary = np.bincount(word_ids, minlength=len(words)) >= min_count
    if not in_vocabulary.any():
        return WordVectors(pl.Series(dtype=pl.String), np.zeros((0, DIMENSIONS), np.float32))

    is_retained = in_vocabulary[word_ids]
    vocabulary_ids = compute_offsets(in_vocabulary)[word_ids[is_retained]]
    sentence_offsets = compute_offsets(is_retained)[tokens.offsets]
    return WordVectors(words.filter(in_vocabulary), train_word2vec(vocabulary_ids, sentence_offsets))
