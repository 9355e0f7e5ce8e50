"""The keyword pre-filter of the moderation rules."""

import polars as pl
import pytest

from whyrec.moderation.keywords import derive_keywords
from whyrec.moderation.word_index import WordIndex


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("crooks?", [" crook"]),
        ("(?:my|our)_(?:liver|kidney)", [" kidney ", " liver "]),
        ("(?:hypo)?thyroid~", ["thyroid"]),
        ("[a-z]+@[a-z]+", ["@"]),
        ("[a-z](?:[*#][a-z])+", ["#", "*"]),
        (r"\d{4}", list("0123456789")),
    ],
)
def test_only_required_literals_are_keywords(term, expected):
    assert derive_keywords(term) == expected


def test_a_term_with_an_unconstrained_alternative_is_rejected():
    with pytest.raises(ValueError, match="requires no letter"):
        derive_keywords("(?:crook|[a-z]+)")


def test_keywords_match_words_in_any_case_and_respect_anchors():
    index = WordIndex(pl.Series(["", "Two rooms", "My MS, sadly", "...", "pat@home", "ms"]))
    assert index.find_keywords([" ms ", "@"]).to_list() == [2, 4, 5]
