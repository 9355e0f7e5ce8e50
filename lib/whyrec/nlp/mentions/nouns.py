"""Find every noun of a batch of sentences, with its modifier and the cues that its neighbouring words give."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from whyrec.nlp.lemmas import lemmatize_nouns
from whyrec.nlp.lexicon import NON_DESCRIPTIVE_ADJECTIVES, parse_words
from whyrec.nlp.tagger import ADJECTIVE, ADVERB, AUXILIARY, DETERMINER, NAME, NOUN, PREPOSITION, VERB
from whyrec.nlp.tokens import FlagRules, Tokens, tokenize_with_tags
from whyrec.util.arrays import Array, kernel

# The cues of a noun, as bits.
PROPER_NAME = 1
ITEM_REFERENCE = 2  # it stands for the item: "this hotel", "my Dell", "in Rome"
NON_PERSON = 4  # it follows a word that a person's name seldom follows: "the Louvre", "near Soho"
AFTER_ADJECTIVE = 8
AFTER_GRADED_ADJECTIVE = 16  # the adjective has an adverb: "very friendly staff", but never "very hot tub"
DESTINATION = 32  # "to the Louvre"
OPINION_TARGET = 64  # "a quiet pool", "the pool is", "loved the pool"; `link_opinions` replaces it with the model's

# The flags of a word type, as bits.
_DEMONSTRATIVE = 1
_PRECEDES_ITEM_NAME = 2
_PRECEDES_NON_PERSON = 4
_PRECEDES_DESTINATION = 8
_NON_DESCRIPTIVE = 16
_OPINION_VERB = 32
_ACRONYM = 64  # capitalised, but no name
_WORD_FLAGS: FlagRules = {
    _DEMONSTRATIVE: parse_words("this these"),
    _PRECEDES_ITEM_NAME: parse_words("my a an another in at"),
    _PRECEDES_NON_PERSON: parse_words("the to from near on of"),
    _PRECEDES_DESTINATION: parse_words("to from near overlooking"),
    _NON_DESCRIPTIVE: NON_DESCRIPTIVE_ADJECTIVES,
    _OPINION_VERB: parse_words("love loved loves like liked enjoy enjoyed hate hated dislike disliked"),
    _ACRONYM: pl.col("spelling").str.contains(r"^\p{Lu}{2,4}s?$")
    | pl.col("lower").is_in(["wifi", "wi-fi", "internet"]),
}
_MAX_COMPOUND_LENGTH = 4  # nouns; it bounds the search for a compound's start


@dataclass(frozen=True)
class Nouns:
    """The nouns of `tokens`. `sentence` and the fields after it have one element for each noun."""

    tokens: Tokens
    tags: Array  # for each token
    lemmas: pl.Series  # for each word type
    sentence: Array
    token: Array  # its index in `tokens`
    head: Array  # its word type
    modifier: Array  # the word type of the noun or adjective before it, or 0
    cues: Array

    def count_before(self, sentence_indices: Array, positions: Array) -> Array:
        """Return the number of nouns in the batch before each token, which is at `positions` in its sentence."""
        token_indices = self.tokens.offsets[sentence_indices] + positions
        return self.token.searchsorted(token_indices.astype(self.token.dtype))


def find_nouns(sentences: pl.DataFrame) -> Nouns:
    """Return the nouns of `sentences`, which has `text` and `tags`."""
    tokens, tags = tokenize_with_tags(sentences)
    noun_arrays = _scan_nouns(tokens.offsets, tokens.word, tags, tokens.compute_flags(_WORD_FLAGS))
    return Nouns(tokens, tags, lemmatize_nouns(tokens.lower), *noun_arrays)


@kernel
def _is_noun(tag: int) -> bool:
    return tag == NOUN or tag == NAME


@kernel
def _is_subject(tags: Array, index: int, end: int, starts_sentence: bool) -> bool:
    """Return whether a predicate follows the noun at `index`: "the pool is", "Pool really lovely"."""
    following = index + 1 + (index + 2 < end and tags[index + 1] == ADVERB)
    if following >= end:
        return False
    tag = tags[following]
    return tag == AUXILIARY or (starts_sentence and (tag == VERB or tag == PREPOSITION or tag == ADJECTIVE))


@kernel
def _compute_cues(word_types: Array, tags: Array, flags: Array, index: int, start: int, end: int) -> int:
    """Return the cues of the noun at `index`, whose sentence has the tokens from `start` to `end`."""
    previous = index - 1  # the word before the noun's compound: "the" in "near the pool bar"
    while previous >= start and index - previous < _MAX_COMPOUND_LENGTH and _is_noun(tags[previous]):
        previous -= 1
    previous_flags = flags[word_types[previous]] if previous >= start else 0
    previous_tag = tags[previous] if previous >= start else 0
    governor = previous - (previous_tag == DETERMINER)  # the word before its article: "near"
    governor_flags = flags[word_types[governor]] if governor >= start else 0
    ends_compound = index + 1 == end or not _is_noun(tags[index + 1])
    is_name = tags[index] == NAME and not flags[word_types[index]] & _ACRONYM

    cues = PROPER_NAME * is_name
    if previous_flags & _PRECEDES_NON_PERSON:
        cues |= NON_PERSON
    if previous_flags & _DEMONSTRATIVE and ends_compound:
        cues |= ITEM_REFERENCE
    if is_name and governor >= start and (previous_flags | governor_flags) & _PRECEDES_ITEM_NAME:
        cues |= ITEM_REFERENCE
    if governor_flags & _PRECEDES_DESTINATION:
        cues |= DESTINATION
    if index > start and tags[index - 1] == ADJECTIVE:
        cues |= AFTER_ADJECTIVE
        if index - 1 > start and tags[index - 2] == ADVERB:
            cues |= AFTER_GRADED_ADJECTIVE

    is_described = previous_tag == ADJECTIVE and not previous_flags & _NON_DESCRIPTIVE
    follows_preposition = governor >= start and tags[governor] == PREPOSITION
    is_subject = not follows_preposition and _is_subject(tags, index, end, governor < start)
    if ends_compound and (is_described or is_subject or governor_flags & _OPINION_VERB):
        cues |= OPINION_TARGET
    return cues


@kernel
def _scan_nouns(
    offsets: Array, word_types: Array, tags: Array, flags: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """Return the fields of `Nouns` from `sentence` on."""
    sentence = np.empty(len(word_types), np.uint32)
    token = np.empty(len(word_types), np.uint32)
    head = np.empty(len(word_types), np.uint32)
    modifier = np.empty(len(word_types), np.uint32)
    cues = np.empty(len(word_types), np.uint8)
    count = 0
    for sentence_index in range(len(offsets) - 1):
        start = offsets[sentence_index]
        end = offsets[sentence_index + 1]
        for index in range(start, end):
            if _is_noun(tags[index]):
                has_modifier = index > start and (_is_noun(tags[index - 1]) or tags[index - 1] == ADJECTIVE)
                sentence[count] = sentence_index
                token[count] = index
                head[count] = word_types[index]
                modifier[count] = word_types[index - 1] if has_modifier else 0
                cues[count] = _compute_cues(word_types, tags, flags, index, start, end)
                count += 1
    return sentence[:count], token[:count], head[:count], modifier[:count], cues[:count]
