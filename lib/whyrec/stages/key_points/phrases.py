"""Extract from an opinion's sentence a short, complete phrase that can label a key point."""

import numpy as np
import polars as pl

from whyrec.nlp.lexicon import NEGATIONS, SUPPOSITIONS, parse_words
from whyrec.nlp.tagger import ADJECTIVE, AUXILIARY, NAME, NOUN, PREPOSITION, VERB
from whyrec.nlp.tokens import IS_WORD, FlagRules, Tokens, tokenize_with_tags
from whyrec.stages.key_points.concepts import Role, look_up_word_types
from whyrec.util.arrays import Array, kernel

MAX_WORDS = 6
_REVERSAL_WINDOW = 3  # tokens before a phrase: "does not really leave streaks"

_WORD, _LEADING, _LINK, _BAD_START, _BAD_END, _CLAUSE_END, _ADJUNCT, _REVERSAL = (1 << bit for bit in range(8))
_UNPRINTABLE, _ACRONYM, _CONTENT, _VERDICT, _NEEDS_COMPLEMENT, _INFLECTED = (1 << bit for bit in range(8, 14))
_NOT, _DO, _QUANTITY, _INDEFINITE_ARTICLE = (1 << bit for bit in range(14, 18))

_INTENSIFIERS = parse_words(
    "very really so quite pretty super extremely incredibly absolutely totally rather fairly somewhat slightly just "
    "also always still definitely truly highly especially exceptionally amazingly surprisingly simply actually all "
    "much kinda"
)
_ARTICLES = parse_words("a an the")
_COPULAS = parse_words("is are was were")
_SUBJECTS = parse_words("it it's its they they're this that these i we you he she")
_CONJUNCTIONS = parse_words("and but or because although though however while whereas yet which plus")
_PREPOSITIONS = parse_words("of to for with in on at by from as than about into after before without like")
_DETERMINERS = _ARTICLES | parse_words("my your our their his her its any some no every another such")
_AUXILIARIES = _COPULAS | parse_words("be been being has have had do does did will would can could should get gets got")
_WORD_FLAGS: FlagRules = {
    _WORD: IS_WORD,
    _LEADING: _INTENSIFIERS | _ARTICLES | _COPULAS | _SUBJECTS | _CONJUNCTIONS,
    _LINK: _INTENSIFIERS | _ARTICLES | _COPULAS | parse_words("bit little way too"),
    _BAD_START: _PREPOSITIONS | parse_words("if when be been being my our your their his her me them us there"),
    _BAD_END: (_INTENSIFIERS - {"all", "much"})
    | _DETERMINERS
    | _AUXILIARIES
    | _CONJUNCTIONS
    | (_PREPOSITIONS - {"in", "on"})
    | (_SUBJECTS - {"it"})
    | parse_words("not never too more most less if when"),
    _CLAUSE_END: pl.col("lower").is_in([*_CONJUNCTIONS, "so", "too", "when", "as", "&"])
    | pl.col("lower").str.contains(r"^[.,;:!()…–—-]+$"),
    _ADJUNCT: parse_words("on in at after for with from during every everywhere"),
    _REVERSAL: NEGATIONS | SUPPOSITIONS | parse_words("than less used"),
    _NEEDS_COMPLEMENT: parse_words(
        "easy easier simple hard harder difficult impossible close near far able worth full"
    ),
    _INFLECTED: pl.col("lower").str.contains("(?:s|ed|broke|froze)$"),
    _NOT: {"not"},
    _DO: parse_words("do does did will would can could"),
    _QUANTITY: parse_words("bit little lot few tad"),
    _INDEFINITE_ARTICLE: {"a"},
}


def extract_phrases(opinions: pl.DataFrame) -> pl.DataFrame:
    """Return a `phrase` or null, and `is_generic`, for each row of `opinions`.

    `opinions` has `target` and `opinion`, and the `text` and `tags` of its sentence. A phrase is a contiguous span of
    the text that has both, and that means the same without the rest of the sentence.
    """
    tokens, tags = tokenize_with_tags(opinions)
    opinion_spans = _locate_spans(opinions["text"], opinions["opinion"], tokens)
    target_spans = _locate_spans(opinions["text"], opinions["target"].fill_null(opinions["opinion"]), tokens)
    flags = _compute_word_flags(tokens)[tokens.word]
    spans, is_generic = _select_spans(flags, tags, tokens.offsets, opinion_spans, target_spans)
    has_phrase = spans[:, 1] > spans[:, 0]
    phrases = pl.repeat(None, len(opinions), dtype=pl.String, eager=True)
    phrases.scatter(np.flatnonzero(has_phrase), tokens.get_span_texts(spans[has_phrase, 0], spans[has_phrase, 1]))
    phrases = phrases.scatter(phrases.str.contains("  ", literal=True).arg_true(), None)  # a symbol was lost there
    return pl.DataFrame({"phrase": phrases, "is_generic": is_generic})


def _locate_spans(texts: pl.Series, substrings: pl.Series, tokens: Tokens) -> Array:
    """Return the token range of each substring's first occurrence, or an empty one if that is part of a word."""
    prefixes = pl.lit(texts).str.head(pl.lit(texts).str.find(pl.lit(substrings), literal=True))
    offsets = pl.select(prefixes.str.len_bytes()).to_series().fill_null(0)
    text_lengths = texts.str.len_bytes().to_numpy().astype(np.int64)
    starts = text_lengths.cumsum() - text_lengths + offsets.to_numpy()
    ends = starts + substrings.str.len_bytes().to_numpy()
    first = tokens.start.searchsorted(starts.astype(np.int32)).clip(max=len(tokens.start) - 1)
    last = tokens.end.searchsorted(ends.astype(np.int32)).clip(max=len(tokens.end) - 1)
    is_aligned = (tokens.start[first] == starts) & (tokens.end[last] == ends)
    return np.column_stack([first, np.where(is_aligned, last + 1, first)])


def _compute_word_flags(tokens: Tokens) -> Array:
    word_types = look_up_word_types(tokens)
    spelling = pl.col("spelling")
    role = pl.col("role").fill_null(Role.CONTENT.value)
    is_acronym = spelling.str.contains(".[A-Z]") & pl.col("is_acronym").fill_null(spelling.str.len_chars() <= 4)
    is_shouted = spelling.str.contains(".[A-Z]") & ~is_acronym
    lacks_apostrophe = pl.col("word").is_in([word.replace("'", "") for word in NEGATIONS if "'" in word])
    is_third_person = pl.col("word").is_in(["he", "him", "his", "she", "her"])  # unclear without its sentence
    table_flags = {
        _UNPRINTABLE: pl.col("is_misspelt").fill_null(False) | is_shouted | lacks_apostrophe | is_third_person,
        _ACRONYM: is_acronym | pl.col("word").is_in(["internet", "wifi", "wi-fi", "tv"]),
        _CONTENT: role == Role.CONTENT.value,
        _VERDICT: role == Role.VERDICT.value,
    }
    masks = {bit: pl.lit(word_types.select(test).to_series()) for bit, test in table_flags.items()}
    return tokens.compute_flags({**_WORD_FLAGS, **masks})


@kernel
def _select_spans(
    flags: Array, tags: Array, offsets: Array, opinion_spans: Array, target_spans: Array
) -> tuple[Array, Array]:
    spans = np.zeros((len(opinion_spans), 2), np.int64)
    is_generic = np.zeros(len(opinion_spans), np.bool_)
    for row in range(len(spans)):
        first, last = _join_spans(flags, opinion_spans[row], target_spans[row])
        first = _adjust_start(flags, offsets[row], first, last)
        if not 0 < last - first <= MAX_WORDS:
            continue
        phrase_flags = flags[first:last]
        phrase_tags = tags[first:last]
        if not (_is_printable(phrase_flags, phrase_tags) and _is_well_formed(phrase_flags, phrase_tags)):
            continue
        if _is_reversed(flags[offsets[row] : first]) or _is_cut_short(flags[last : offsets[row + 1]], tags[last - 1]):
            continue
        spans[row, 0] = first
        spans[row, 1] = last
        is_generic[row] = _is_generic(phrase_flags, phrase_tags)
    return spans, is_generic


@kernel
def _join_spans(flags: Array, opinion_span: Array, target_span: Array) -> tuple[int, int]:
    """Return the span that covers both, or an empty one unless only words such as "was very" are between them."""
    if opinion_span[0] == opinion_span[1] or target_span[0] == target_span[1]:
        return 0, 0
    for index in range(min(opinion_span[1], target_span[1]), max(opinion_span[0], target_span[0])):
        if not flags[index] & _LINK:
            return 0, 0
    return min(opinion_span[0], target_span[0]), max(opinion_span[1], target_span[1])


@kernel
def _adjust_start(flags: Array, sentence_start: int, first: int, last: int) -> int:
    """Drop leading words such as "it is very", and complete "not work" and "bit slow" with the word before them."""
    while first < last and flags[first] & _LEADING:
        first += 1
    if not sentence_start < first < last:
        return first
    lacks_auxiliary = flags[first] & _NOT and flags[first - 1] & _DO
    lacks_article = flags[first] & _QUANTITY and flags[first - 1] & _INDEFINITE_ARTICLE
    return first - 1 if lacks_auxiliary or lacks_article else first


@kernel
def _is_printable(flags: Array, tags: Array) -> bool:
    """Return whether a phrase has only correctly spelt words, and no name."""
    for index in range(len(flags)):
        is_name = tags[index] == NAME and not flags[index] & _ACRONYM
        if is_name or flags[index] & _UNPRINTABLE or not flags[index] & _WORD:
            return False
    return True


@kernel
def _is_well_formed(flags: Array, tags: Array) -> bool:
    """Return whether a phrase is more than a noun or a fragment."""
    if flags[0] & _BAD_START or flags[-1] & _BAD_END:
        return False
    if len(flags) == 1:
        return not flags[0] & _NEEDS_COMPLEMENT and (
            tags[0] == ADJECTIVE or (tags[0] == VERB and flags[0] & _INFLECTED > 0)
        )
    has_meaning = False
    has_noun = False
    has_verb = False
    has_judgement = False
    for index in range(len(flags)):
        if tags[index] == PREPOSITION and flags[index] & _BAD_START and not has_meaning:  # "leaves on the glass"
            return False
        has_meaning |= flags[index] & (_CONTENT | _VERDICT | _REVERSAL) > 0
        has_noun |= tags[index] == NOUN and not flags[index] & _QUANTITY
        has_verb |= tags[index] == VERB or tags[index] == AUXILIARY
        has_judgement |= tags[index] == ADJECTIVE or tags[index] == VERB or flags[index] & (_REVERSAL | _VERDICT) > 0
    lacks_copula = has_noun and not has_verb and tags[-1] == ADJECTIVE  # "staff rude"
    return has_judgement and not lacks_copula


@kernel
def _is_reversed(preceding_flags: Array) -> bool:
    """Return whether a negation or a condition precedes the phrase in its clause."""
    for flag in preceding_flags[::-1][:_REVERSAL_WINDOW]:
        if flag & _CLAUSE_END:
            return False
        if flag & _REVERSAL:
            return True
    return False


@kernel
def _is_cut_short(following_flags: Array, last_tag: int) -> bool:
    """A phrase must end its clause. After a noun, an adjunct may follow: "leaves streaks" and "on glass"."""
    if len(following_flags) == 0 or following_flags[0] & _CLAUSE_END:
        return False
    return not (last_tag == NOUN and following_flags[0] & _ADJUNCT)


@kernel
def _is_generic(flags: Array, tags: Array) -> bool:
    """Return whether a phrase has a verdict and no detail: "great room", not "nice big room" or "great for kids"."""
    has_verdict = False
    for index in range(len(flags)):
        is_description = flags[index] & _CONTENT > 0 and tags[index] == ADJECTIVE
        if is_description or (tags[index] == PREPOSITION and has_verdict and not flags[index] & _VERDICT):
            return False
        has_verdict |= flags[index] & _VERDICT > 0
    return has_verdict
