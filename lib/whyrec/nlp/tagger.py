"""The bundled tagger: a linear model over a five-word window, for tags, sentence boundaries and English detection."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from whyrec.nlp.tokens import IS_WORD, Tokens
from whyrec.util.arrays import Array, kernel

MODEL_PATH = Path(__file__).parent / "models" / "tagger.parquet"
WINDOW_SIZE = 5
SCALE = 16  # weights are stored as 8-bit integers, in sixteenths

# One letter for each token, as in the `tags` column.
TAGS = b"NPAVXRDIOCM."
NOUN, NAME, ADJECTIVE, VERB, AUXILIARY, ADVERB, DETERMINER, PREPOSITION, PRONOUN, CONJUNCTION, NUMBER, OTHER = TAGS
UNIVERSAL_TAGS = {
    "NOUN": "N", "PROPN": "P", "ADJ": "A", "VERB": "V", "AUX": "X", "ADV": "R", "DET": "D", "ADP": "I", "SCONJ": "I",
    "PRON": "O", "CCONJ": "C", "NUM": "M",
}  # fmt: skip
_TAG_CODES = np.frombuffer(TAGS, np.uint8)
_LANES = 16  # the tag axis is padded to the width of a vector register
_NO_TAG = -4000  # the weight of a padding lane, and of an impossible tag


@dataclass(frozen=True)
class WordWeights:
    """The contribution of each word type of a batch to each score."""

    tag: Array  # (word type, window index, tag)
    boundary: Array  # (word type, window index): log odds that a sentence starts at the middle word
    english: Array  # (word type,): log odds against other languages


def extract_features(tokens: Tokens) -> pl.DataFrame:
    """Return one row per word type and one column per feature template."""
    word_type = pl.col("spelling")
    lower = pl.col("lower")
    shape = word_type.str.head(12)
    for pattern, symbol in ((r"\p{Lu}+", "X"), (r"[\p{Ll}\p{Lo}]+", "x"), (r"\d+", "d")):
        shape = shape.str.replace_all(pattern, symbol)
    expressions = {
        "word": lower,
        "capital": pl.when(word_type != lower).then(word_type),
        "shape": shape,
        "head": lower.str.head(3),
        **{f"tail{size}": lower.str.tail(size) for size in (1, 2, 3, 4)},
    }
    word_types = pl.DataFrame({"spelling": tokens.word_types, "lower": tokens.lower})
    return word_types.select(**{name: f"{name} " + value for name, value in expressions.items()})


def find_feature_rows(features: pl.DataFrame, vocabulary: pl.Series) -> Array:
    """Return the index of each feature in `vocabulary`, or `len(vocabulary)` for an unknown feature."""
    rows = features.unpivot()["value"].replace_strict(vocabulary, np.arange(len(vocabulary)), default=len(vocabulary))
    return np.ascontiguousarray(rows.to_numpy().reshape(features.width, -1).T)


@cache
def _load_model() -> tuple[pl.Series, Array]:
    table = pl.read_parquet(MODEL_PATH)
    weights = np.column_stack([table[name].to_numpy() for name in ("tag", "seam", "english")])
    return table["feature"], np.pad(weights, ((0, 1), (0, 0)))


def compute_word_weights(tokens: Tokens) -> WordWeights:
    """Sum the feature weights of each word type in `tokens`."""
    vocabulary, weights = _load_model()
    summed = sum_rows(weights, find_feature_rows(extract_features(tokens), vocabulary))
    tag, boundary, english = (np.ascontiguousarray(part) for part in np.split(summed, [-WINDOW_SIZE - 1, -1], axis=1))
    tag_weights = np.full((len(tag), WINDOW_SIZE, _LANES), _NO_TAG, np.int16)
    tag_weights[:, :, : len(TAGS)] = tag.reshape(-1, WINDOW_SIZE, len(TAGS))
    is_punctuation = tokens.compute_flags({1: IS_WORD}) == 0
    tag_weights[is_punctuation, WINDOW_SIZE // 2, : TAGS.index(CONJUNCTION)] = _NO_TAG  # rule out the tags of words
    return WordWeights(tag_weights, boundary, english.ravel())


@kernel
def sum_rows(weights: Array, rows: Array) -> Array:
    summed = np.zeros((len(rows), weights.shape[1]), np.int16)
    for word in range(len(rows)):
        for row in rows[word]:
            for column in range(weights.shape[1]):
                summed[word, column] += weights[row, column]
    return summed


@kernel
def get_word_id(word: Array, index: int, first: int, last: int) -> np.uint32:
    """Return the word type id of token `index`, or the padding id 0 outside the span from `first` to `last`."""
    return np.uint32(word[index] if first <= index < last else 0)


@kernel
def tag_spans(word: Array, first: Array, last: Array, weights: Array) -> Array:
    """Return a letter of `TAGS` for each token. Tokens outside every span get `OTHER`."""
    tags = np.full(len(word), OTHER, np.uint8)
    for span in range(len(first)):
        begin = first[span]
        end = last[span]
        previous_2 = previous_1 = np.uint32(0)
        current = get_word_id(word, begin, begin, end)
        next_1 = get_word_id(word, begin + 1, begin, end)
        for index in range(begin, end):
            next_2 = get_word_id(word, index + 2, begin, end)
            best_packed = np.int32(-(1 << 30))
            for tag in range(weights.shape[2]):
                score = np.int16(
                    weights[previous_2, 0, tag]
                    + weights[previous_1, 1, tag]
                    + weights[current, 2, tag]
                    + weights[next_1, 3, tag]
                    + weights[next_2, 4, tag]
                )
                # The low bits hold the tag, so the argmax needs no branch.
                best_packed = max(best_packed, np.int32(np.int32(score) * _LANES + np.int32(tag)))
            tags[index] = _TAG_CODES[best_packed & (_LANES - 1)]
            previous_2 = previous_1
            previous_1 = current
            current = next_1
            next_1 = next_2
    return tags
