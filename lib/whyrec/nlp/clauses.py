"""Split tagged sentences into clauses: at punctuation, at "but", and at an "and" that starts a new subject."""

import numpy as np
import polars as pl

from whyrec.nlp.lexicon import parse_words
from whyrec.nlp.tagger import ADJECTIVE, AUXILIARY, DETERMINER, NAME, NOUN
from whyrec.nlp.tokens import FlagRules, Tokens
from whyrec.util.arrays import Array, kernel

_DELIMITER = 1
_AND = 2
_FLAG_RULES: FlagRules = {
    _DELIMITER: pl.col("spelling").str.contains(r"^[.,:;?!…()\[\]{}|–—•*=~>-]")
    | pl.col("lower").is_in(["but", "however"]),
    _AND: parse_words("and &"),
}
_MAX_SUBJECT_TOKENS = 5


def split_clauses(tokens: Tokens, tags: Array) -> tuple[Array, Array, Array]:
    """Return each clause's sentence row, and its `first` and `last` token. A delimiter belongs to no clause."""
    return _find_clause_spans(tokens.offsets, tokens.word, tags, tokens.compute_flags(_FLAG_RULES))


@kernel
def _is_subject_start(tags: Array, begin: int, limit: int) -> bool:
    """Return whether a noun phrase followed by an auxiliary verb, such as "was", starts at `begin`."""
    for index in range(begin, min(limit, begin + _MAX_SUBJECT_TOKENS + 1)):
        if tags[index] == AUXILIARY:
            return index > begin and (tags[index - 1] == NOUN or tags[index - 1] == NAME)
        if tags[index] != NOUN and tags[index] != NAME and tags[index] != ADJECTIVE and tags[index] != DETERMINER:
            break
    return False


@kernel
def _find_clause_spans(offsets: Array, word: Array, tags: Array, word_flags: Array) -> tuple[Array, Array, Array]:
    rows = np.empty(len(word), np.int64)
    firsts = np.empty(len(word), np.int64)
    lasts = np.empty(len(word), np.int64)
    count = 0
    for row in range(len(offsets) - 1):
        begin = offsets[row]
        limit = offsets[row + 1]
        has_verb = False
        for index in range(begin, limit + 1):
            current_flags = word_flags[np.uint32(word[index])] if index < limit else _DELIMITER
            if current_flags & _DELIMITER or (
                current_flags & _AND and has_verb and _is_subject_start(tags, index + 1, limit)
            ):
                if index > begin:
                    rows[count] = row
                    firsts[count] = begin
                    lasts[count] = index
                    count += 1
                begin = index + 1
                has_verb = False
            else:
                has_verb |= tags[index] == AUXILIARY
    return rows[:count], firsts[:count], lasts[:count]
