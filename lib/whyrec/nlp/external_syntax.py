"""Sentence starts and tags from spaCy or Spark NLP, aligned with whyrec's tokens, which the later stages read."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from whyrec.nlp.tagger import OTHER, UNIVERSAL_TAGS
from whyrec.nlp.tokens import IS_WORD, NEW_LINE, Tokens
from whyrec.util.arrays import Array, compute_offsets
from whyrec.util.errors import UserError

_PENN_TAGS = {
    "N": "NN NNS", "P": "NNP NNPS", "A": "JJ JJR JJS", "V": "VB VBD VBG VBN VBP VBZ", "X": "MD", "R": "RB RBR RBS WRB",
    "D": "DT PDT WDT", "I": "IN RP", "O": "PRP PRP$ WP WP$ EX", "C": "CC", "M": "CD",
}  # fmt: skip
_TAG_CODES = {tag: ord(letter) for letter, tags in _PENN_TAGS.items() for tag in tags.split()}
_TAG_CODES |= {tag: ord(letter) for tag, letter in UNIVERSAL_TAGS.items()}
_AUXILIARIES = "am is are was were be been being".split()  # the Penn Treebank tags these as main verbs


class Syntax(NamedTuple):
    """An external annotator's output. Positions are in its code units, from the start of the batch's first text."""

    sentence_starts: Array
    token_starts: Array
    tags: pl.Series
    unit_offsets: Array  # the position of each byte of the batch


@cache
def _load_spacy_model(name: str) -> Any:
    import spacy

    try:
        nlp = spacy.load(name, exclude=["ner", "lemmatizer"])
    except OSError:
        raise UserError(f"spaCy has no model {name} here. Install it: python -m spacy download {name}") from None
    if nlp.has_pipe("parser") and "senter" in nlp.disabled:  # ten times as fast, in a tenth of the memory
        nlp.disable_pipe("parser")
        nlp.enable_pipe("senter")
    nlp.max_length = 1 << 22
    return nlp


def _is_character_start(tokens: Tokens) -> Array:
    return tokens.data & 0xC0 != 0x80


def parse_with_spacy(texts: pl.Series, tokens: Tokens, model: str) -> Syntax:
    """Run the spaCy pipeline `model` on `texts`. Positions are in characters."""
    nlp = _load_spacy_model(model)
    texts = texts.fill_null("")
    documents = [doc.to_array(["IDX", "POS", "SENT_START"]).astype(np.int64) for doc in nlp.pipe(texts, batch_size=64)]
    starts, tags, sentence_start_flags = np.concatenate([np.empty((0, 3), np.int64), *documents]).T
    text_starts = compute_offsets(texts.str.len_chars().to_numpy())[:-1]
    starts = starts + text_starts.repeat([len(document) for document in documents])
    tag_names = pl.Series(tags).replace_strict(
        {nlp.vocab.strings[name]: name for name in UNIVERSAL_TAGS}, default="", return_dtype=pl.String
    )
    return Syntax(starts[sentence_start_flags == 1], starts, tag_names, compute_offsets(_is_character_start(tokens)))


def convert_spark_nlp_annotations(texts: pl.Series, tokens: Tokens, annotations: pl.DataFrame) -> Syntax:
    """Convert `annotations` to batch positions. These are UTF-16 code units, so a four-byte character takes two."""
    unit_offsets = compute_offsets(_is_character_start(tokens).astype(np.int64) + (tokens.data >= 0xF0))
    text_starts = unit_offsets[compute_offsets(texts.fill_null("").str.len_bytes().to_numpy())[:-1]]
    annotations = annotations.sort("row").with_columns(pl.col("sentence_starts", "starts") + pl.Series(text_starts))
    sentences, starts, tags = (
        annotations[name].explode(empty_as_null=False) for name in ("sentence_starts", "starts", "tags")
    )
    return Syntax(sentences.to_numpy(), starts.to_numpy(), tags, unit_offsets)


def align_syntax(tokens: Tokens, syntax: Syntax) -> tuple[Array, Array, Array, Array]:
    """Return each sentence's text row, its `first` and `last` token, and each token's tag."""
    token_positions = syntax.unit_offsets[tokens.start]
    tag_codes = syntax.tags.replace_strict(_TAG_CODES, default=OTHER, return_dtype=pl.UInt8).to_numpy()
    tags = np.append(tag_codes, np.uint8(OTHER))[syntax.token_starts.searchsorted(token_positions, "right") - 1]
    if syntax.tags.str.starts_with("VB").any():
        tags[tokens.compute_flags({1: _AUXILIARIES})[tokens.word] > 0] = _TAG_CODES["AUX"]

    sentence = syntax.sentence_starts.searchsorted(token_positions, "right")
    # After a split in or after `[hidden]`, the words that follow would be classified without that marker.
    follows_hidden_token = np.roll(tokens.compute_flags({1: ["[", "hidden", "]"]})[tokens.word], 1) != 0
    first = np.flatnonzero((np.diff(sentence, prepend=-1) != 0) & ~follows_hidden_token | (tokens.gap == NEW_LINE))
    last = np.append(first, len(tags))[1:]
    word_offsets = compute_offsets(tokens.compute_flags({1: IS_WORD})[tokens.word])
    has_word = word_offsets[last] > word_offsets[first]
    first = first[has_word]
    last = last[has_word]
    return tokens.offsets.searchsorted(first, "right") - 1, first, last, tags
