"""Clauses as the paper defines them: split at . , : ? and !, lower-cased, and tokenised at white space."""

import numpy as np
import polars as pl

from whyrec.nlp.lexicon import FIRST_PERSON
from whyrec.nlp.tagger import ADJECTIVE, NAME, NOUN
from whyrec.nlp.tokens import NO_SPACE, FlagRules, Tokens
from whyrec.schema.drop_reasons import ClauseDropReason
from whyrec.stages.group.extracted_clauses import ExtractedClauses, filter_clauses
from whyrec.util.arrays import Array, kernel, take_ranges
from whyrec.util.hashing import combine_hashes

_DELIMITER = 1 << 0
_FIRST_PERSON = 1 << 1
_NOUN = 1 << 2
_ADJECTIVE = 1 << 3
_FLAG_RULES: FlagRules = {_DELIMITER: pl.col("spelling").str.contains(r"^[.,:?!]"), _FIRST_PERSON: FIRST_PERSON}


def extract_verbatim_clauses(tokens: Tokens, tags: Array) -> ExtractedClauses:
    """Split `tokens` into clauses, and keep those with a noun, an adjective and no first-person pronoun."""
    type_flags = tokens.compute_flags(_FLAG_RULES)
    clauses, words = _split_at_delimiters(tokens.offsets, tokens.word, tokens.gap, tags, type_flags, tokens.lower_hash)
    required = {ClauseDropReason.NO_NOUN: _NOUN, ClauseDropReason.NO_ADJECTIVE: _ADJECTIVE}
    indices, drop_counts = filter_clauses(clauses[:, -1], required, {ClauseDropReason.FIRST_PERSON: _FIRST_PERSON})
    sentences, starts, ends, word_starts, word_ends, _ = clauses[indices].T
    word_hashes, offsets = take_ranges(words, word_starts, word_ends)
    guards = np.zeros_like(indices)
    return ExtractedClauses(sentences, starts, ends, word_hashes, offsets, guards, drop_counts)


@kernel
def _split_at_delimiters(
    offsets: Array, word_types: Array, gaps: Array, tags: Array, type_flags: Array, type_hashes: Array
) -> tuple[Array, Array]:
    """Return the clauses and the word hashes. Tokens without white space between them form one word.

    A clause is a row of (sentence, start token, end token, start word, end word, flags).
    """
    clauses = np.empty((len(word_types), 6), np.int64)
    words = np.empty(len(word_types), np.uint64)
    clause_count = 0
    word_count = 0
    for sentence in range(len(offsets) - 1):
        start = offsets[sentence]
        word_start = word_count
        flags = 0
        for token in range(offsets[sentence], offsets[sentence + 1] + 1):
            if token == offsets[sentence + 1] or type_flags[word_types[token]] & _DELIMITER:
                if token > start:
                    clauses[clause_count] = sentence, start, token, word_start, word_count, flags
                    clause_count += 1
                start = token + 1
                word_start = word_count
                flags = 0
                continue
            word_type = word_types[token]
            if token > start and gaps[token] == NO_SPACE:
                words[word_count - 1] = combine_hashes(words[word_count - 1], type_hashes[word_type])
            else:
                words[word_count] = type_hashes[word_type]
                word_count += 1
            is_noun = tags[token] == NOUN or tags[token] == NAME
            flags |= type_flags[word_type] | _NOUN * is_noun | _ADJECTIVE * (tags[token] == ADJECTIVE)
    return clauses[:clause_count], words[:word_count]
