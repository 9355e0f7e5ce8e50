"""Split tokenised reviews into sentences, even where the space or the terminator between two is missing."""

import numpy as np
import polars as pl

from whyrec.nlp.lexicon import parse_words
from whyrec.nlp.tagger import SCALE, WINDOW_SIZE, get_word_id
from whyrec.nlp.tokens import IS_WORD, NEW_LINE, NO_SPACE, SPACE, WIDE_SPACE, FlagRules, Tokens
from whyrec.util.arrays import Array, kernel

_WORD, _LETTERS, _CAPITAL, _ALWAYS_CAPITAL, _TERMINATOR, _DOT, _ELLIPSIS = (1 << bit for bit in range(7))
_CLOSER, _OPENER, _HONORIFIC, _ABBREVIATION, _DOMAIN, _RESTRICTIVE, _SAINT, _NAME_LIKE = (
    1 << bit for bit in range(7, 15)
)
_word_type = pl.col("spelling")
_lower = pl.col("lower")
STARTS_CAPITAL = _word_type.str.contains(r"^\p{Lu}")
_FLAG_RULES: FlagRules = {
    _WORD: IS_WORD,
    _LETTERS: _word_type.str.contains(r"\p{L}|\d/\d"),
    _CAPITAL: STARTS_CAPITAL,
    _ALWAYS_CAPITAL: _word_type.str.contains(r"^I(?:$|['’])|^\p{Lu}{2}"),
    _TERMINATOR: _word_type.str.contains(r"^[.!?…。！？]"),
    _DOT: _word_type == ".",
    _ELLIPSIS: _word_type.str.contains(r"^(?:\.[.…]+|…[.…]*)$"),
    _CLOSER: _word_type.str.contains(r"^[)\]\"'”’]"),
    _OPENER: _word_type.str.contains(r"^[(\[\"'“‘$£€#¿¡]"),
    _HONORIFIC: parse_words("mr mrs ms dr drs prof vs mt approx incl esp"),
    _ABBREVIATION: _lower.str.contains(
        r"^(?:[a-z]|etc|st|sts|ave|blvd|rd|ft|sq|min|mins|hr|hrs|wk|wks|yr|yrs|oz|lb|lbs|inc|ltd|co|jr|sr|bros|vol|ie|eg"
        r"|dept|apt|jan|feb|apr|aug|sep|sept|oct|nov|dec)$"
    ),
    _RESTRICTIVE: _lower.str.contains(r"^(?:the|a|an|worst|most|only|first|every|any|\w+est)$"),
    _SAINT: parse_words("st"),
    _NAME_LIKE: _word_type.str.contains(r"^(?:\p{Lu}\w{3}|\d)"),
    _DOMAIN: parse_words("com net org co uk io gov edu exe dll ini txt jpg png html"),
}

# The log odds that the boundary model must give a capitalised word with no terminator before it. A review's title is
# often concatenated with its body, so the threshold is low for one boundary near the start.
_MAX_TITLE_TOKENS = 20
_TITLE_THRESHOLD = 0 * SCALE
_BODY_THRESHOLD = 4 * SCALE
_ABBREVIATION_THRESHOLD = 1 * SCALE
_IRREGULAR_GAP_BONUS = 3 * SCALE
_ALWAYS_CAPITAL_PENALTY = 1 * SCALE
_RESTRICTIVE_PENALTY = 3 * SCALE
_MIN_LOG_ODDS = -1 << 20


def split_sentences(tokens: Tokens, boundary_weights: Array) -> tuple[Array, Array, Array]:
    """Return each sentence's text row, and its `first` and `last` token."""
    return _find_sentence_spans(
        tokens.offsets, tokens.word, tokens.gap, tokens.compute_flags(_FLAG_RULES), boundary_weights
    )


@kernel
def _score_boundary(word: Array, previous_index: int, index: int, first: int, last: int, weights: Array) -> int:
    """Return the model's log odds that a sentence ends at `previous_index` and the next starts at `index`."""
    log_odds = 0
    for window_index in range(WINDOW_SIZE):
        token_index = previous_index + window_index - 1 if window_index < 2 else index + window_index - 2
        log_odds += weights[get_word_id(word, token_index, first, last), window_index]
    return log_odds


@kernel
def _score_unpunctuated_boundary(
    word: Array, gap: Array, word_flags: Array, index: int, first: int, last: int, weights: Array
) -> int:
    """Return the log odds that a sentence starts at `index`, although no terminator precedes it."""
    current_flags = word_flags[word[index]]
    previous_flags = word_flags[word[index - 1]]
    if not (
        current_flags & _CAPITAL
        and (
            previous_flags & _WORD
            or (previous_flags & _CLOSER and gap[index - 1] == NO_SPACE and gap[index] != NO_SPACE)
        )
    ):
        return _MIN_LOG_ODDS
    next_flags = (
        word_flags[get_word_id(word, index + 1, first, last)],
        word_flags[get_word_id(word, index + 2, first, last)],
    )
    if next_flags[0] & (_WORD | _CAPITAL) != _WORD and next_flags[1] & (_WORD | _CAPITAL) != _WORD:
        return _MIN_LOG_ODDS  # in a Title Like This, capitals are no evidence
    log_odds = _score_boundary(word, index - 1, index, first, last, weights)
    if current_flags & _ALWAYS_CAPITAL:
        log_odds -= _ALWAYS_CAPITAL_PENALTY
        for previous_index in range(max(first, index - 4), index):  # "the best game I have played" is one sentence
            log_odds -= _RESTRICTIVE_PENALTY * (word_flags[word[previous_index]] & _RESTRICTIVE > 0)
    return log_odds + _IRREGULAR_GAP_BONUS * (gap[index] != SPACE)


@kernel
def _find_title_end(word: Array, gap: Array, word_flags: Array, first: int, last: int, weights: Array) -> int:
    """Return the index of the body's first token if a title is concatenated with it, or else -1."""
    title_end = -1
    best_log_odds = _TITLE_THRESHOLD
    for index in range(first + 1, min(last, first + _MAX_TITLE_TOKENS)):
        if gap[index] == NEW_LINE:
            return -1
        if word_flags[word[index]] & _TERMINATOR or gap[index] == WIDE_SPACE:
            break
        log_odds = _score_unpunctuated_boundary(word, gap, word_flags, index, first, last, weights)
        if log_odds > best_log_odds:
            title_end = index
            best_log_odds = log_odds
    return title_end


@kernel
def _is_sentence_end(
    word: Array, gap: Array, word_flags: Array, terminator_index: int, index: int, first: int, last: int, weights: Array
) -> bool:
    """Return whether the token at `terminator_index` ends its sentence, given that the next would start at `index`."""
    terminator_flags = word_flags[word[terminator_index]]
    next_flags = word_flags[word[index]]
    previous_flags = word_flags[get_word_id(word, terminator_index - 1, first, last)]
    is_capitalised = next_flags & _CAPITAL > 0
    if terminator_flags & _ELLIPSIS or index > terminator_index + 1:  # "(and cheap!) too" is one sentence
        return is_capitalised or (
            next_flags & _WORD == 0 and terminator_flags & _ELLIPSIS == 0 and gap[index] != NO_SPACE
        )
    if not terminator_flags & _DOT:
        return gap[index] != NO_SPACE or next_flags & (_WORD | _OPENER) > 0
    if previous_flags & _HONORIFIC or (
        previous_flags & _SAINT and not word_flags[get_word_id(word, terminator_index - 2, first, last)] & _NAME_LIKE
    ):
        return False  # "of St. Louis", but not "on Main St. The"
    in_domain = (next_flags | word_flags[get_word_id(word, index + 2, first, last)]) & _DOMAIN
    if gap[index] == NO_SPACE and (in_domain or not next_flags & (_LETTERS | _OPENER)):
        return False
    if previous_flags & _ABBREVIATION:
        is_initial = gap[index] == NO_SPACE and next_flags & _ABBREVIATION > 0
        return (
            is_capitalised
            and not is_initial
            and _score_boundary(word, terminator_index - 1, index, first, last, weights) > _ABBREVIATION_THRESHOLD
        )
    return True


@kernel
def _find_sentence_spans(
    offsets: Array, word: Array, gap: Array, word_flags: Array, weights: Array
) -> tuple[Array, Array, Array]:
    rows = np.empty(len(word), np.int64)
    firsts = np.empty(len(word), np.int64)
    lasts = np.empty(len(word), np.int64)
    count = 0
    for row in range(len(offsets) - 1):
        first = offsets[row]
        last = offsets[row + 1]
        title_end = _find_title_end(word, gap, word_flags, first, last, weights)
        begin = first
        terminator_index = -1
        sentence_flags = 0
        for index in range(first, last + 1):
            current_flags = word_flags[np.uint32(word[np.uint64(index)])] if index < last else 0
            if index == last or gap[index] >= WIDE_SPACE or index == title_end:
                is_boundary = True
            elif terminator_index >= 0:
                if current_flags & _CLOSER and gap[index] == NO_SPACE:
                    continue
                is_boundary = _is_sentence_end(word, gap, word_flags, terminator_index, index, first, last, weights)
            else:
                is_boundary = (
                    current_flags & _CAPITAL > 0
                    and _score_unpunctuated_boundary(word, gap, word_flags, index, first, last, weights)
                    > _BODY_THRESHOLD
                )
            if is_boundary:
                if sentence_flags & _LETTERS:
                    while not (
                        word_flags[word[begin]] & _WORD
                        or (word_flags[word[begin]] & _OPENER and gap[begin + 1] == NO_SPACE)
                    ):
                        begin += 1  # skip bullets and horizontal rules
                    rows[count] = row
                    firsts[count] = begin
                    lasts[count] = index
                    count += 1
                begin = index
                sentence_flags = 0
            sentence_flags |= current_flags
            terminator_index = index if current_flags & _TERMINATOR else -1
    return rows[:count], firsts[:count], lasts[:count]
