"""Encode a phrase as a set of concepts, so that "pricey rooms" and "room was not cheap" are equal.

A concept is a set of synonyms with their inflections and misspellings. `distil.concepts` builds the shipped table.
A word that the table lacks is a concept of its own.
"""

from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from whyrec.nlp.tokens import IS_WORD, Tokens, tokenize
from whyrec.util.arrays import Array, compute_offsets, kernel
from whyrec.util.hashing import finalize_hash, hash_column

MODEL_PATH = Path(__file__).parent / "models" / "concepts.parquet"


class Role(IntEnum):
    CONTENT = 0
    IGNORED = 1  # a function word, an intensifier, a light verb or a name for the item itself
    VERDICT = 2  # "great" or "awful", which adds nothing to the opinion's polarity
    NEGATION = 3  # "not"
    ABSENCE = 4  # "no": "no wifi" and "wifi is not working" are different complaints
    WISH = 5  # "could be bigger" means "small"


NO_CONCEPT = 0
_NEGATION_ID = 1
_ABSENCE_ID = 2
FIRST_WORD_ID = 3


class ConceptSets(NamedTuple):
    """Phrase i has the distinct concepts `ids[offsets[i]:offsets[i + 1]]`, in the order of its words."""

    ids: Array
    offsets: Array

    @property
    def last_ids(self) -> Array:
        """The last concept of each phrase, which in a noun phrase is the head's; `NO_CONCEPT` if it has none."""
        padded_ids = np.append(self.ids, np.int32(NO_CONCEPT))
        return np.where(np.diff(self.offsets) > 0, padded_ids[self.offsets[1:] - 1], np.int32(NO_CONCEPT))

    def count_word_concepts(self) -> Array:
        """Return the size of each set, without its negations."""
        return np.diff(compute_offsets(self.ids >= FIRST_WORD_ID)[self.offsets])

    def compute_hashes(self) -> Array:
        """Return a hash of each set, which does not depend on the order of its concepts."""
        sums = np.append(np.uint64(0), finalize_hash(self.ids.astype(np.uint64)).cumsum())
        return np.diff(sums[self.offsets]).view(np.int64)


@cache
def load_concept_table() -> pl.DataFrame:
    """Return each lower-case `word` or idiom with its `concept`, `opposite`, `role`, `is_misspelt` and `is_acronym`."""
    return pl.read_parquet(MODEL_PATH)


def look_up_word_types(tokens: Tokens) -> pl.DataFrame:
    """Return the table's row for each word type of `tokens`, with nulls for an unknown one."""
    word_types = pl.DataFrame({"spelling": tokens.word_types, "word": tokens.lower})
    return word_types.join(load_concept_table(), on="word", how="left", maintain_order="left")


def encode_phrases(phrases: pl.Series, is_praise: pl.Series) -> ConceptSets:
    """Return the concepts of each of `phrases`. A null phrase has none."""
    tokens = tokenize(_replace_idioms(phrases))
    word_types = look_up_word_types(tokens)
    default_role = pl.when(IS_WORD).then(Role.CONTENT.value).otherwise(Role.IGNORED.value)
    roles = word_types.select(pl.col("role").fill_null(default_role).cast(pl.UInt8)).to_series().to_numpy()
    concepts = _compute_concept_ids(word_types["concept"].fill_null(word_types["word"]))
    opposites = _compute_concept_ids(word_types["opposite"])
    return ConceptSets(
        *_encode_tokens(tokens.word, tokens.offsets, roles, concepts, opposites, is_praise.to_numpy(writable=True))
    )


def _replace_idioms(phrases: pl.Series) -> pl.Series:
    """Replace each idiom, such as "fell apart", with one word of its concept."""
    idioms = load_concept_table().filter(pl.col("word").str.contains("[ /]"))
    padded = " " + phrases.str.to_lowercase() + " "
    return padded.str.replace_many(
        {f" {idiom} ": f" {word} " for idiom, word in idioms.select("word", "concept").rows()}
    )


def _compute_concept_ids(names: pl.Series) -> Array:
    ids = (hash_column(names) >> np.uint64(34)).astype(np.int32) + FIRST_WORD_ID
    return np.where(names.is_null().to_numpy(), np.int32(NO_CONCEPT), ids)


@kernel
def contains_concept(ids: Array, start: int, end: int, concept: int) -> bool:
    for index in range(start, end):  # noqa: SIM110  Numba does not compile generator expressions
        if ids[index] == concept:
            return True
    return False


@kernel
def _encode_tokens(
    words: Array, token_offsets: Array, roles: Array, concepts: Array, opposites: Array, is_praise: Array
) -> tuple[Array, Array]:
    """A negation turns the next word into its opposite. If that word has none, the negation is a concept itself."""
    ids = np.empty(len(words), np.int32)
    offsets = np.zeros(len(token_offsets), np.int64)
    count = 0
    for phrase in range(len(token_offsets) - 1):
        negation = NO_CONCEPT
        is_wish = False
        for word in words[token_offsets[phrase] : token_offsets[phrase + 1]]:
            role = roles[word]
            if role == Role.NEGATION or role == Role.ABSENCE:
                negation = _ABSENCE_ID if role == Role.ABSENCE and not is_praise[phrase] else _NEGATION_ID
            elif role == Role.WISH:
                is_wish = not is_praise[phrase]
            elif role == Role.VERDICT:
                negation = NO_CONCEPT
                is_wish = False
            elif role == Role.CONTENT:
                concept = concepts[word]
                if (negation != NO_CONCEPT or is_wish) and opposites[word] != NO_CONCEPT:
                    concept = opposites[word]
                elif negation != NO_CONCEPT or is_wish:
                    count = _append_concept(ids, offsets[phrase], count, negation or _ABSENCE_ID)
                count = _append_concept(ids, offsets[phrase], count, concept)
                negation = NO_CONCEPT
                is_wish = False
        if negation != NO_CONCEPT:  # "remote was missing"
            count = _append_concept(ids, offsets[phrase], count, negation)
        offsets[phrase + 1] = count
    return ids[:count], offsets


@kernel
def _append_concept(ids: Array, start: int, count: int, concept: int) -> int:
    """Write `concept` at `count` unless `ids[start:count]` has it, and return the new count."""
    ids[count] = concept
    return count + (not contains_concept(ids, start, count, concept))
