"""Shorten a sentence to the clause that contains an opinion, if that clause has the same meaning in isolation."""

import numpy as np
import polars as pl

from whyrec.nlp.lexicon import SUPPOSITIONS, parse_words
from whyrec.nlp.tagger import ADJECTIVE, ADVERB, AUXILIARY, DETERMINER, NAME, NOUN, VERB
from whyrec.nlp.tokens import IS_WORD, FlagRules, tokenize_with_tags
from whyrec.util.arrays import Array, kernel, take_ranges, to_string_column, to_utf8_buffers

_WORD, _BREAK, _COMMA, _CONTRAST, _AND, _SUBJECT, _SCOPE_MARKER, _TERMINATOR = (1 << bit for bit in range(8))
_FLAG_RULES: FlagRules = {
    _WORD: IS_WORD,
    _BREAK: pl.col("spelling").str.contains(r"^(?:[;–—…-]|\.\.)"),
    _COMMA: parse_words(","),
    _CONTRAST: parse_words("but however although though unfortunately"),
    _AND: parse_words("and"),
    _SUBJECT: parse_words("i we it it's they they're there there's"),
    # The text after one of these words is hypothetical, reported or about the past, even in a later clause.
    _SCOPE_MARKER: SUPPOSITIONS - {"need", "needs", "needed"}
    | parse_words("that said say says told heard read thought claim when until once old previous other another used"),
    _TERMINATOR: parse_words(". !"),
}
_MAX_SUBJECT_TOKENS = 4


def extract_opinion_clauses(opinions: pl.DataFrame) -> pl.DataFrame:
    """Return the `opinions` that have such a clause, with its `text` and `tags`, and the `rest` of the sentence."""
    tokens, tags = tokenize_with_tags(opinions)
    _, text_starts = to_utf8_buffers(opinions["text"])
    opinion_offset = pl.col("text").str.find(pl.col("opinion"), literal=True)
    begin = opinions.select(opinion_offset).to_series().fill_null(0).to_numpy() + text_starts[:-1]
    end = begin + opinions["opinion"].str.len_bytes().fill_null(1).to_numpy()
    opinion_first = tokens.end.searchsorted(begin, "right")
    opinion_last = tokens.start.searchsorted(end)
    target = opinions["token"].fill_null(-1).to_numpy()
    first, last = _find_clause_spans(
        tokens.offsets, tokens.compute_flags(_FLAG_RULES)[tokens.word], tags, opinion_first, opinion_last, target
    )
    is_shortened = (last > first) & (last - first < np.diff(tokens.offsets))
    first = first[is_shortened]
    last = last[is_shortened]
    sentence_end = tokens.offsets[1:][is_shortened]
    return opinions.filter(is_shortened).with_columns(
        text=tokens.get_span_texts(first, last),
        tags=to_string_column(*take_ranges(tags, first, last)),
        rest=to_string_column(*take_ranges(tokens.data, tokens.end[last - 1], tokens.end[sentence_end - 1])),
        token=pl.col("token") - pl.Series(first - tokens.offsets[:-1][is_shortened], dtype=pl.Int32),
    )


@kernel
def _is_statement_start(token_flags: Array, tags: Array, begin: int, end: int) -> bool:
    """Return whether a subject and its verb start at token `begin`."""
    if begin < end and token_flags[begin] & _SUBJECT:
        return True
    for index in range(begin, min(end, begin + _MAX_SUBJECT_TOKENS + 1)):
        tag = tags[index]
        if tag == AUXILIARY or tag == VERB:
            follows_noun = index > begin and (tags[index - 1] == NOUN or tags[index - 1] == NAME)
            return follows_noun and (tag == AUXILIARY or tags[begin] == DETERMINER)
        if tag != NOUN and tag != NAME and tag != ADJECTIVE and tag != DETERMINER and tag != ADVERB:
            break
    return False


@kernel
def _find_clause_spans(
    offsets: Array, token_flags: Array, tags: Array, opinion_first: Array, opinion_last: Array, target: Array
) -> tuple[Array, Array]:
    """Return the token span of the clause that contains each opinion and its target, or an empty span."""
    firsts = np.zeros(len(target), np.int64)
    lasts = np.zeros(len(target), np.int64)
    for row in range(len(target)):
        begin = offsets[row]
        end = offsets[row + 1]
        required_first = opinion_first[row]
        required_last = opinion_last[row]
        if target[row] >= 0:
            required_first = min(required_first, begin + target[row])
            required_last = max(required_last, begin + target[row] + 1)
        first = begin
        last = end
        has_verb = False
        is_in_scope = False
        is_independent = True
        for index in range(begin, end):
            # A comma or an "and" in a list of subjects has no verb before it.
            is_delimiter = token_flags[index] & (_BREAK | _CONTRAST) or (
                token_flags[index] & (_COMMA | _AND) and has_verb
            )
            starts_clause = is_delimiter and _is_statement_start(token_flags, tags, index + 1, end)
            if index < required_first:
                is_in_scope |= token_flags[index] & _SCOPE_MARKER > 0
                if starts_clause:
                    first = index + 1
                    has_verb = False
                    is_independent = not is_in_scope
            elif index >= required_last and (starts_clause or token_flags[index] & _CONTRAST):
                last = index
                break
            has_verb |= tags[index] == AUXILIARY or tags[index] == VERB
        while last > required_last and not token_flags[last - 1] & (_WORD | _TERMINATOR):
            last -= 1
        if is_independent:
            firsts[row] = first
            lasts[row] = last
    return firsts, lasts
