"""Join the fragments of a sentence that was split at a wrapped line or an abbreviation.

A sentence's id derives from the index of its first fragment. A new rule here therefore changes no other sentence's id,
and a quote that is excluded by id stays excluded.
"""

import numpy as np
import polars as pl

from whyrec.nlp.lexicon import NEGATIONS, parse_words
from whyrec.nlp.sentences import STARTS_CAPITAL
from whyrec.nlp.tokens import IS_WORD, NEW_LINE, FlagRules, Tokens
from whyrec.util.arrays import Array, kernel

_WORD, _CAPITAL, _LOWER_CASE, _NUMBER, _DOT, _NEVER_LAST, _RARELY_LAST = (1 << bit for bit in range(7))
_ABBREVIATION, _BEFORE_NUMBER, _TIME_SUFFIX, _AFTER_TIME = (1 << bit for bit in range(7, 11))
_word_type = pl.col("spelling")
_FLAG_RULES: FlagRules = {
    _WORD: IS_WORD,
    _CAPITAL: STARTS_CAPITAL,
    _LOWER_CASE: _word_type.str.contains(r"^\p{Ll}"),
    _NUMBER: _word_type.str.contains(r"^[\d$£€]"),
    _DOT: _word_type == ".",
    _NEVER_LAST: parse_words("the an and or but because than very my our your their whose"),
    _RARELY_LAST: NEGATIONS
    | parse_words(
        ", a that to of in on at for with from by as if when is are was were be been has have had so too really"
    ),
    _ABBREVIATION: parse_words(
        "appx aprox apprx excl ca cf sec secs km kms mi cm mm kg ml mo mos pcs pt qty avg nr tel misc amt pkg hwy pp "
        "mon tue tues thurs fri"
    ),
    _BEFORE_NUMBER: parse_words("no nos fig rm max"),
    _TIME_SUFFIX: parse_words("m"),
    _AFTER_TIME: _word_type.str.contains(
        r"^(?:(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)days?|Mon|[ECMP][SD]?T|GMT|UTC)$"
    ),
}
_MIN_LINE_TOKENS = 3  # a shorter line is a heading
_MIN_FIRST_LINE_TOKENS = 9  # a shorter first line is a title
_LINE_FEED = ord("\n")


def join_fragments(tokens: Tokens, row: Array, first: Array, last: Array) -> tuple[Array, Array]:
    """Return the indices of each sentence's first and last fragment, both inclusive."""
    word_flags = tokens.compute_flags(_FLAG_RULES)
    is_continuation = _detect_continuations(
        row, first, last, tokens.data, tokens.start, tokens.end, tokens.word, tokens.gap, word_flags
    )
    starts = np.flatnonzero(~is_continuation)
    return starts, np.append(starts, len(row))[1:] - 1


@kernel
def _is_abbreviation_period(previous_flags: int, next_flags: int) -> bool:
    return bool(
        (previous_flags & _ABBREVIATION and next_flags & (_LOWER_CASE | _NUMBER))
        or (previous_flags & _BEFORE_NUMBER and next_flags & _NUMBER)
        or (previous_flags & _TIME_SUFFIX and next_flags & _AFTER_TIME)
    )


@kernel
def _detect_continuations(
    row: Array,
    first: Array,
    last: Array,
    data: Array,
    start: Array,
    end: Array,
    word: Array,
    gap: Array,
    word_flags: Array,
) -> Array:
    """Return whether each fragment continues the sentence of the previous fragment."""
    is_continuation = np.zeros(len(row), np.bool_)
    first_fragment = 0
    for fragment in range(1, len(row)):
        index = first[fragment]
        if row[fragment] == row[fragment - 1] and index == last[fragment - 1]:
            previous_flags = word_flags[word[index - 1]]
            current_flags = word_flags[word[index]]
            if gap[index] != NEW_LINE:
                is_continuation[fragment] = (
                    previous_flags & _DOT
                    and index > 1
                    and _is_abbreviation_period(word_flags[word[index - 2]], current_flags)
                )
            elif (data[end[index - 1] : start[index]] == _LINE_FEED).sum() <= 1:  # an empty line ends any sentence
                may_be_title = first_fragment == 0 or row[first_fragment - 1] != row[first_fragment]
                is_long = index - first[first_fragment] >= (
                    _MIN_FIRST_LINE_TOKENS if may_be_title else _MIN_LINE_TOKENS
                )
                is_prose = is_long and word_flags[word[first[first_fragment]]] & _CAPITAL and previous_flags & _WORD
                continues_in_lower_case = current_flags & _LOWER_CASE and (previous_flags & _RARELY_LAST or is_prose)
                is_continuation[fragment] = bool(
                    continues_in_lower_case or (previous_flags & _NEVER_LAST and current_flags & _WORD)
                )
        if not is_continuation[fragment]:
            first_fragment = fragment
    return is_continuation
