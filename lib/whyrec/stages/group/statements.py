"""Normalise clauses to statements, so that paraphrases compare equal.

"The staff were very friendly" and "friendly staff" become the same two words. Only filler words are dropped, and the
guard hashes every content word, so no threshold can merge "impeccable" with "appalling" or ignore a "not".
"""

import numpy as np
import polars as pl

from whyrec.nlp import lexicon
from whyrec.nlp.clauses import split_clauses
from whyrec.nlp.lemmas import lemmatize_nouns
from whyrec.nlp.lexicon import parse_words
from whyrec.nlp.tagger import ADJECTIVE, ADVERB, AUXILIARY, CONJUNCTION, DETERMINER, NAME, NOUN, PREPOSITION, VERB
from whyrec.nlp.tokens import IS_WORD, FlagRules, Tokens
from whyrec.schema.drop_reasons import ClauseDropReason
from whyrec.stages.group.extracted_clauses import ExtractedClauses, filter_clauses
from whyrec.util.arrays import Array, kernel
from whyrec.util.hashing import finalize_hash, hash_column

_FILLER_WORDS = parse_words(
    "a an the this these that it its it's they they're there there's is are was were be been has have had and & also "
    "very really so such extremely absolutely super truly incredibly totally quite just simply definitely "
    "exceptionally all always overall both itself here that's bit rather fairly somewhat reasonably relatively "
    "slightly certainly particularly perfectly spotlessly wonderfully surprisingly"
)
_SYNONYMS = {
    "not": "isn't aren't wasn't weren't isnt arent wasnt werent",
    "great": "excellent fantastic wonderful amazing awesome superb outstanding terrific fabulous",
    "terrible": "awful horrible dreadful appalling atrocious horrendous",
    "large": "big",
    "comfortable": "comfy",
    "helpful": "helpfull",
    "ok": "okay",
    "center": "centre",
    "colorful": "colourful",
    "humor": "humour",
}
_MAX_REORDERED_WORDS = 8  # a longer clause keeps its word order
_CANONICAL_WORDS = {variant: word for word, variants in _SYNONYMS.items() for variant in variants.split()}

# Flags of a word type.
_FILLER = 1 << 0
_UNGUARDED = 1 << 1  # compared, but not part of the guard
_LEAD_IN = 1 << 2  # trimmed from the start of a clause
_FIRST_PERSON = 1 << 3
_SUBORDINATOR = 1 << 4
_NEGATION_OR_CONDITION = 1 << 5
_ARTICLE = 1 << 6
_PLAIN_ADJECTIVE = 1 << 7
_QUESTION = 1 << 8
_COLON = 1 << 9
_TOO = 1 << 10
_AS = 1 << 11
_WELL = 1 << 12
_AND = 1 << 13
_DEGREE = 1 << 14
# Flags of a clause, which also has the flags of all its words.
_NOUN = 1 << 15
_DESCRIPTIVE_ADJECTIVE = 1 << 16
_VERB = 1 << 17
_FRAGMENT = 1 << 18
_UNASSERTED = 1 << 19  # a question, or in the scope of a negation or a condition

_FLAG_RULES: FlagRules = {
    _FILLER: pl.col("lower").is_in(list(_FILLER_WORDS)) | ~(IS_WORD | pl.col("spelling").str.contains(r"\p{Sc}")),
    _UNGUARDED: parse_words("of in at on for you your their"),
    _LEAD_IN: pl.col("lower").is_in("and & with plus also overall".split())
    | pl.col("spelling").str.contains(r"^[\"“+]"),
    _FIRST_PERSON: lexicon.FIRST_PERSON | lexicon.FIRST_PERSON_CONTRACTED,
    _SUBORDINATOR: parse_words(
        "which who where when while whilst what how why because although though or nor then even especially"
    ),
    _NEGATION_OR_CONDITION: lexicon.NEGATIONS | lexicon.SUPPOSITIONS,
    _ARTICLE: parse_words("a an"),
    _PLAIN_ADJECTIVE: lexicon.NON_DESCRIPTIVE_ADJECTIVES,
    _QUESTION: pl.col("spelling").str.contains("?", literal=True),
    _TOO: parse_words("too though"),
    _AND: parse_words("and &"),
    _DEGREE: parse_words("pretty little real"),  # filler only as adverbs
    _AS: parse_words("as"),
    _WELL: parse_words("well"),
    _COLON: pl.col("spelling") == ":",
}


def extract_statements(tokens: Tokens, tags: Array) -> ExtractedClauses:
    """Split `tokens` into clauses, drop those that state no opinion, and normalise the words of the others."""
    type_flags = tokens.compute_flags(_FLAG_RULES)
    sentences, starts, ends = split_clauses(tokens, tags)
    starts, ends, clause_flags = _classify_clauses(
        tokens.offsets, tokens.word, tags, type_flags, sentences, starts, ends
    )
    required = {ClauseDropReason.NO_NOUN: _NOUN, ClauseDropReason.NO_ADJECTIVE: _DESCRIPTIVE_ADJECTIVE}
    forbidden = {
        ClauseDropReason.FIRST_PERSON: _FIRST_PERSON,
        ClauseDropReason.UNASSERTED: _UNASSERTED,
        ClauseDropReason.FRAGMENT: _FRAGMENT,
    }
    indices, drop_counts = filter_clauses(clause_flags, required, forbidden)
    stems = hash_column(lemmatize_nouns(tokens.lower.replace(_CANONICAL_WORDS)))
    word_hashes, offsets, guards = _extract_content_words(
        tokens.word, tags, type_flags, stems, starts[indices], ends[indices]
    )
    return ExtractedClauses(
        sentences[indices], starts[indices], ends[indices], word_hashes, offsets, guards, drop_counts
    )


@kernel
def _is_fragment(word_types: Array, tags: Array, type_flags: Array, start: int, end: int) -> bool:
    """Return whether the clause of the tokens `start` to `end` is grammatically incomplete."""
    if tags[start] == PREPOSITION or type_flags[word_types[start]] & _SUBORDINATOR:
        return True
    last_tag = tags[end - 1]
    if last_tag == DETERMINER or last_tag == CONJUNCTION or last_tag == AUXILIARY:
        return True
    token = end - 1
    while token > start and (tags[token] == ADJECTIVE or tags[token] == ADVERB):
        token -= 1
    # For example, "the hotel is a small", split at a comma.
    return last_tag == ADJECTIVE and type_flags[word_types[token]] & _ARTICLE > 0


@kernel
def _classify_clauses(
    offsets: Array, word_types: Array, tags: Array, type_flags: Array, sentences: Array, starts: Array, ends: Array
) -> tuple[Array, Array, Array]:
    """Trim a leading "and" and a trailing "too" or "as well" from each clause. Return its start, end and flags."""
    trimmed_starts = np.empty_like(starts)
    trimmed_ends = np.empty_like(ends)
    clause_flags = np.empty(len(starts), np.int32)
    is_in_scope = False  # of a negation or a condition in a previous clause
    for clause in range(len(starts)):
        start = starts[clause]
        end = ends[clause]
        sentence_end = offsets[sentences[clause] + 1]
        while start + 1 < end and type_flags[word_types[start]] & _LEAD_IN:
            start += 1
        if end - start > 2:
            last_flags = type_flags[word_types[end - 1]]
            ends_with_too = last_flags & _TOO > 0
            ends_with_as_well = last_flags & _WELL > 0 and type_flags[word_types[end - 2]] & _AS > 0
            end -= ends_with_too + 2 * ends_with_as_well

        flags = 0
        for token in range(start, end):
            token_flags = type_flags[np.uint32(word_types[token])]
            tag = tags[token]
            flags |= token_flags | _NOUN * (tag == NOUN) | _VERB * ((tag == VERB) | (tag == AUXILIARY))
            flags |= _DESCRIPTIVE_ADJECTIVE * ((tag == ADJECTIVE) & (token_flags & (_PLAIN_ADJECTIVE | _FILLER) == 0))
        precedes_colon = end < sentence_end and type_flags[word_types[end]] & _COLON > 0
        if _is_fragment(word_types, tags, type_flags, start, end) or precedes_colon:
            flags |= _FRAGMENT
        # "Don't expect a big, clean room": a clause without a verb stays in the scope of a previous "not" or "if".
        is_in_scope = is_in_scope and sentences[clause] == sentences[clause - 1] and not flags & _VERB
        if is_in_scope or type_flags[word_types[sentence_end - 1]] & _QUESTION:
            flags |= _UNASSERTED
        is_in_scope = is_in_scope or flags & _NEGATION_OR_CONDITION > 0

        trimmed_starts[clause] = start
        trimmed_ends[clause] = end
        clause_flags[clause] = flags
    return trimmed_starts, trimmed_ends, clause_flags


@kernel
def _extract_content_words(
    word_types: Array, tags: Array, type_flags: Array, stems: Array, starts: Array, ends: Array
) -> tuple[Array, Array, Array]:
    """Return the stem hashes of each clause's non-filler words, their offsets, and each clause's guard."""
    word_hashes = np.empty(len(word_types), np.uint64)
    is_adjective = np.empty(len(word_types), np.bool_)
    offsets = np.zeros(len(starts) + 1, np.int64)
    guards = np.empty(len(starts), np.int64)
    word_count = 0
    for clause in range(len(starts)):
        start = starts[clause]
        end = ends[clause]
        first_word = word_count
        guard = np.uint64(0)
        subject_count = 0
        is_reorderable = True
        for token in range(start, end):
            flags = type_flags[word_types[token]]
            # An "and" between nouns is kept: "good hotel and staff" differs from "good hotel staff".
            joins_nouns = flags & _AND and start < token < end - 1 and tags[token - 1] == tags[token + 1] == NOUN
            if (flags & _FILLER and not joins_nouns) or (flags & _DEGREE and tags[token] == ADVERB):
                continue
            is_noun = tags[token] == NOUN or tags[token] == NAME
            subject_count += is_noun and (token == start or (tags[token - 1] != NOUN and tags[token - 1] != NAME))
            is_reorderable &= (is_noun or tags[token] == ADJECTIVE) and not flags & (
                _NEGATION_OR_CONDITION | _PLAIN_ADJECTIVE
            )
            word_hashes[word_count] = stems[word_types[token]]
            is_adjective[word_count] = tags[token] == ADJECTIVE
            if not flags & _UNGUARDED:
                guard += finalize_hash(word_hashes[word_count])
            word_count += 1
        if is_reorderable and subject_count == 1 and word_count - first_word <= _MAX_REORDERED_WORDS:
            _sort_adjectives_first(word_hashes[first_word:word_count], is_adjective[first_word:word_count])
        offsets[clause + 1] = word_count
        guards[clause] = guard >> np.uint64(1)
    return word_hashes[:word_count], offsets, guards


@kernel
def _sort_adjectives_first(stems: Array, is_adjective: Array) -> None:
    """Move the adjectives in `stems` to the front, sorted by hash.

    With one subject, word order has no meaning: "staff friendly helpful" equals "helpful friendly staff".
    """
    for index in range(1, len(stems)):
        while index > 0 and is_adjective[index] and (not is_adjective[index - 1] or stems[index - 1] > stems[index]):
            stems[index - 1], stems[index] = stems[index], stems[index - 1]
            is_adjective[index - 1], is_adjective[index] = is_adjective[index], is_adjective[index - 1]
            index -= 1
