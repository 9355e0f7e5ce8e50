"""The bundled polarity classifier: a linear model over hashed words and word pairs."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from whyrec.nlp.lexicon import CONTRASTS, NEGATIONS, SUPPOSITIONS
from whyrec.nlp.tokens import IS_WORD, FlagRules, Tokens, tokenize
from whyrec.util.arrays import Array, kernel
from whyrec.util.hashing import GOLDEN_RATIO

MODEL_PATH = Path(__file__).parent / "models" / "polarity.parquet"
BUCKET_BITS = 19
SCALE = 8  # weights are stored as 8-bit integers, in eighths
FEATURES_PER_TOKEN = 3

_NEGATION = 1
_SUPPOSITION = 2
_CONTRAST = 4
_PUNCTUATION = 8
_FLAG_RULES: FlagRules = {
    _NEGATION: NEGATIONS,
    _SUPPOSITION: SUPPOSITIONS,
    _CONTRAST: CONTRASTS,
    _PUNCTUATION: ~IS_WORD,
}
# A longer sentence is more likely to have mixed content. The penalties are in log odds: positive, then negative.
_UNPENALISED_TOKENS = 10
_PENALTY_PER_TOKEN = np.array([[0.1], [0.04]], np.float32)
_MAX_LOGIT = 30  # prevents overflow in `exp`
_SHIFT = np.uint64(64 - BUCKET_BITS)


@dataclass(frozen=True)
class PolarityScores:
    """The probabilities that each span is positive and that it is negative."""

    positive: Array
    negative: Array
    has_contrast: Array  # whether the span contains a word such as "but"


def compute_feature_buckets(tokens: Tokens, first: Array, last: Array) -> tuple[Array, Array]:
    """Return the hash buckets of each token's features, and whether each span contains a contrast word."""
    return _hash_features(tokens.word, first, last, tokens.lower_hash, tokens.compute_flags(_FLAG_RULES))


@kernel
def _hash_features(word: Array, first: Array, last: Array, hashes: Array, word_flags: Array) -> tuple[Array, Array]:
    buckets = np.empty((len(word), FEATURES_PER_TOKEN), np.uint32)
    has_contrast = np.zeros(len(first), np.bool_)
    for span in range(len(first)):
        previous = second_previous = np.uint64(1)
        scope_flags = span_flags = 0
        for index in range(np.uint64(first[span]), np.uint64(last[span])):
            word_id = np.uint32(word[index])
            current = hashes[word_id]
            flags = word_flags[word_id]
            buckets[index, 0] = (
                current + np.uint64(scope_flags)
            ) * GOLDEN_RATIO >> _SHIFT  # "good" differs after "not"
            buckets[index, 1] = (previous * GOLDEN_RATIO + current) * GOLDEN_RATIO >> _SHIFT
            buckets[index, 2] = (second_previous * np.uint64(3) ^ current) * GOLDEN_RATIO >> _SHIFT
            scope_flags = 0 if flags & (_CONTRAST | _PUNCTUATION) else scope_flags | flags
            span_flags |= flags
            previous, second_previous = current, previous
        has_contrast[span] = span_flags & _CONTRAST > 0
    return buckets, has_contrast


def compute_length_discount(lengths: Array) -> Array:
    """Return the factor that makes a span's score grow sublinearly with its token count."""
    return ((lengths + 2) ** -0.5).astype(np.float32)


@kernel
def _sum_weights(buckets: Array, first: Array, last: Array, weights: Array) -> Array:
    sums = np.empty((2, len(first)), np.float32)
    for span in range(len(first)):
        positive = negative = 0
        for index in range(np.uint64(first[span]), np.uint64(last[span])):
            for feature in range(FEATURES_PER_TOKEN):
                positive += weights[buckets[index, feature], 0]
                negative += weights[buckets[index, feature], 1]
        sums[0, span], sums[1, span] = positive, negative
    return sums


@cache
def _load_weights() -> Array:
    return pl.read_parquet(MODEL_PATH).to_numpy(order="c")


def score_spans(tokens: Tokens, first: Array, last: Array) -> PolarityScores:
    """Score the polarity of the token spans from `first` to `last`. The logit of the neutral class is 0."""
    buckets, has_contrast = compute_feature_buckets(tokens, first, last)
    logits = _sum_weights(buckets, first, last, _load_weights()) * compute_length_discount(last - first) / SCALE
    length_penalty = _PENALTY_PER_TOKEN * (last - first - _UNPENALISED_TOKENS).clip(0).astype(np.float32)
    odds = np.exp((logits - length_penalty).clip(-_MAX_LOGIT, _MAX_LOGIT))
    positive, negative = odds / (1 + odds.sum(axis=0))
    return PolarityScores(positive, negative, has_contrast)


def score_texts(texts: pl.Series) -> PolarityScores:
    """Score the polarity of each of `texts` as one span."""
    tokens = tokenize(texts)
    return score_spans(tokens, tokens.offsets[:-1], tokens.offsets[1:])
