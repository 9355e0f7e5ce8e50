"""Group a review's consecutive sentences into passages, which are the input sequences of the opinion model."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from whyrec.nlp.opinion_labels import RATING_LEVEL_COUNT
from whyrec.nlp.tokens import IS_WORD, Tokens
from whyrec.util.arrays import Array, compute_offsets, encode_runs, take_ranges

SEPARATOR = 0  # the word type of the empty string
# About eight sentences, which is the most context that the labels were made with.
_PASSAGE_TOKEN_COUNT = 160


@dataclass(frozen=True)
class Passages:
    """The tokens of a batch of sentences, with a separator before each sentence."""

    word_types: Array  # for each token, its index in `Tokens.spellings`
    is_word: Array  # for each token, False if it is punctuation or a separator
    sentence_offsets: Array  # sentence i has the tokens from sentence_offsets[i] to sentence_offsets[i + 1]
    first_sentences: Array  # passage j has the sentences from first_sentences[j] to first_sentences[j + 1]

    @property
    def offsets(self) -> Array:
        """Return the first token of each passage, followed by the token count."""
        return self.sentence_offsets[self.first_sentences]

    def slice(self, start: int, end: int) -> "Passages":
        """Return the passages from `start` to `end`, with their sentences and tokens numbered from 0."""
        first_sentences = self.first_sentences[start : end + 1]
        sentence_offsets = self.sentence_offsets[first_sentences[0] : first_sentences[-1] + 1]
        token_range = slice(sentence_offsets[0], sentence_offsets[-1])
        return Passages(
            word_types=self.word_types[token_range],
            is_word=self.is_word[token_range],
            sentence_offsets=sentence_offsets - sentence_offsets[0],
            first_sentences=first_sentences - first_sentences[0],
        )

    def take(self, indices: Array) -> "Passages":
        """Return the passages at `indices`."""
        offsets = self.offsets
        token_ranges = (offsets[indices], offsets[indices + 1])
        sentence_lengths, first_sentences = take_ranges(
            np.diff(self.sentence_offsets), self.first_sentences[indices], self.first_sentences[indices + 1]
        )
        return Passages(
            word_types=take_ranges(self.word_types, *token_ranges)[0],
            is_word=take_ranges(self.is_word, *token_ranges)[0],
            sentence_offsets=compute_offsets(sentence_lengths),
            first_sentences=first_sentences,
        )


def build_passages(tokens: Tokens, review_ids: pl.Series) -> Passages:
    """Split each review into passages of similar length. The sentences of a review must be adjacent and in order."""
    sentence_offsets = tokens.offsets + np.arange(len(tokens.offsets))
    _, first_sentences = encode_runs(review_ids)
    sentence_counts = np.diff(first_sentences)
    review_offsets = sentence_offsets[first_sentences]
    review_lengths = np.repeat(np.diff(review_offsets), sentence_counts)
    token_indices = sentence_offsets[:-1] - np.repeat(review_offsets[:-1], sentence_counts)
    passage_counts = np.ceil(review_lengths / _PASSAGE_TOKEN_COUNT).astype(np.int64)
    passage_indices = token_indices * passage_counts // review_lengths
    starts_passage = (token_indices == 0) | (np.diff(passage_indices, prepend=0) != 0)
    word_types = np.insert(tokens.word, tokens.offsets[:-1], SEPARATOR)
    return Passages(
        word_types=word_types,
        is_word=tokens.compute_flags({1: IS_WORD}).astype(np.bool_)[word_types],
        sentence_offsets=sentence_offsets,
        first_sentences=np.append(np.flatnonzero(starts_passage), len(review_ids)),
    )


def to_rating_level(liking: pl.Expr) -> pl.Expr:
    """Convert a rating on the scale from 0 to 1 to the model's rating level."""
    stars = 1 + liking * (RATING_LEVEL_COUNT - 2)
    return stars.round().fill_null(0).cast(pl.Int64)
