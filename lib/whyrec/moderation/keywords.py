"""Derive the literals that a `build_regex` term requires, for the pre-filter of `WordIndex.find_keywords`.

A keyword is a substring of a word. A leading or trailing space anchors it to that end of the word.
"""

import re
import string
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from whyrec.moderation.word_index import SYMBOLS
from whyrec.nlp.lemmas import list_common_words

_TOKEN = re.compile(r"(\(\?:|\[(?:\\.|[^\]])+\]|\\x[0-9a-f]{2}|\\.|<\d>|.)([?*+]|\{[\d,]+\})?")
_COMMON_WORD_FREQUENCY = 3e-4  # a keyword that occurs in a more frequent word selects too many texts
_SYMBOL_ATOM = re.compile(rf"@|\\\*|\[(?:[{re.escape(SYMBOLS)}]|\\\[|[α-я]-[α-я])+\]")  # matches only `SYMBOLS`
_SEPARATORS = ("_", "[_-]", "-", "'", r"\.")


class _Atom(NamedTuple):
    text: str
    quantifier: str
    alternatives: list[list["_Atom"]]  # empty unless the atom is a group


def derive_keywords(term: str) -> list[str]:
    """Return keywords of which every match of `term` contains at least one. Raise `ValueError` if there are none."""
    alternatives, _ = _parse_group(_TOKEN.finditer(term))
    keywords = _derive_from_group(alternatives, " ", " ")
    if not keywords:
        raise ValueError(f"An alternative of term={term!r} requires no letter, digit or symbol.")
    return sorted(set(keywords))


def _parse_group(tokens: Iterator[re.Match[str]]) -> tuple[list[list[_Atom]], str]:
    """Consume `tokens` up to the group's closing parenthesis. Return its alternatives and its quantifier."""
    alternatives: list[list[_Atom]] = [[]]
    for token in tokens:
        text, quantifier = token.groups("")
        if text == ")":
            return alternatives, quantifier
        if text == "|":
            alternatives.append([])
        elif text.startswith("("):
            nested, quantifier = _parse_group(tokens)
            alternatives[-1].append(_Atom(text, quantifier, nested))
        else:
            alternatives[-1].append(_Atom(text, quantifier, []))
    return alternatives, ""


def _derive_from_group(alternatives: list[list[_Atom]], start_anchor: str, end_anchor: str) -> list[str]:
    keyword_lists = [
        max(_iter_keyword_lists(atoms, start_anchor, end_anchor), key=_estimate_selectivity, default=[])
        for atoms in alternatives
    ]
    return [keyword for keywords in keyword_lists for keyword in keywords] if all(keyword_lists) else []


@cache
def _load_common_words() -> str:
    return f" {' '.join(list_common_words(_COMMON_WORD_FREQUENCY).item())} "


def _estimate_selectivity(keywords: list[str]) -> tuple[bool, bool, int]:
    """Return a sort key that is greater for `keywords` that fewer texts are expected to contain."""
    is_rare = not any(keyword in _load_common_words() for keyword in keywords)
    return bool(keywords), is_rare, min(map(len, keywords), default=0)


def _iter_keyword_lists(atoms: list[_Atom], start_anchor: str, end_anchor: str) -> Iterator[list[str]]:
    """Yield the keywords of each required group, digit, symbol and run of letters in the sequence `atoms`."""
    anchors = [start_anchor, *(" " * (atom.text in _SEPARATORS and not atom.quantifier) for atom in atoms), end_anchor]
    literal = ""
    for index, atom in enumerate(atoms):
        if atom.text in string.ascii_lowercase and not atom.quantifier:
            literal = (literal or anchors[index]) + atom.text
            continue
        if literal:
            yield [literal + anchors[index + 1]]
        literal = atom.text if atom.text in string.ascii_lowercase and atom.quantifier == "+" else ""
        if atom.quantifier.startswith(("?", "*", "{0")):
            continue
        if atom.text == r"\d":
            yield list(string.digits)
        elif atom.alternatives and atom.quantifier:
            yield _derive_from_group(atom.alternatives, "", "")
        elif atom.alternatives:
            yield _derive_from_group(atom.alternatives, anchors[index], anchors[index + 2])
        elif _SYMBOL_ATOM.fullmatch(atom.text):
            yield re.findall(atom.text, SYMBOLS)
    if literal:
        yield [literal + end_anchor]
