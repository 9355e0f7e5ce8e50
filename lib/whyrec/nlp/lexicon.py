"""The closed word classes that several stages share."""

from collections.abc import Iterable


def build_word_regex(patterns: Iterable[str]) -> str:
    """Return a case-insensitive regex that matches any of `patterns` between word boundaries."""
    # ASCII boundaries keep the regex engine on its fast path.
    return rf"(?i)(?-u:\b{{start-half}})(?:{'|'.join(sorted(patterns))})(?-u:\b{{end-half}})"


def parse_words(word_list: str) -> frozenset[str]:
    """Return the set of the whitespace-separated words in `word_list`."""
    return frozenset(word_list.split())


FIRST_PERSON = parse_words("i me my mine myself we us our ours ourselves")
FIRST_PERSON_CONTRACTED = parse_words("i'm i've i'd i'll im ive we're we've we'd we'll")

_NEGATED_VERBS = parse_words("isn wasn aren weren don doesn didn couldn wouldn shouldn hasn haven hadn can won ain")
NEGATIONS = (
    parse_words("no not never none nothing nobody nowhere neither nor without cannot hardly barely scarcely")
    | {verb + "'t" for verb in _NEGATED_VERBS}
    | {verb + "t" for verb in _NEGATED_VERBS}
)
CONTRASTS = parse_words(
    "but however although though tho except despite yet while whereas unfortunately albeit otherwise aside nevertheless"
)
# The text after one of these words is hypothetical, not factual.
SUPPOSITIONS = parse_words(
    "if unless whether wish wished hope hoped hoping hopefully expect expected expecting want wanted wanting looking "
    "supposed supposedly promised advertised claims claimed need needs needed should would could might imagine"
)
# Adjectives that identify or quantify, and express no opinion.
NON_DESCRIPTIVE_ADJECTIVES = parse_words(
    "first second third last next other only same own many much more most few fewer less least several various "
    "whole entire main front final such due previous following certain particular sure able double single half"
)
