import hashlib

import polars as pl
import pytest

from whyrec.config.sections import Exclude
from whyrec.exclusions.content_digests import build_candidates
from whyrec.exclusions.matching import contains_excluded_text, find_matching_entries, is_excluded
from whyrec.util.digests import DigestKey

MANY_WORDS = tuple(f"brand{number}x" for number in range(20_000))


@pytest.mark.parametrize(
    ("word", "text", "expected"),
    [
        ("bed bug", "We found BED BUGS.", True),
        ("box", "Two boxes came", True),
        ("ass", "A class assistant.", False),
        ("rat", "(rat)", True),
        ("rat", "The rate was fine.", False),
        ("c++", "I write C++ daily.", True),
        ("a.b", "It says axb.", False),
        ("#ad", "Lovely #ad", True),
        ("Café", "The CAFÉ was shut.", True),
        ("蟑螂", "房间有蟑螂啊", True),
    ],
)
def test_a_word_matches_at_word_boundaries_in_any_case_and_in_the_plural(word, text, expected):
    exclude = Exclude(words=(word,))
    rows = pl.DataFrame({"text": [text, None]})
    assert rows.select(is_excluded(exclude)).to_series().to_list() == [expected, False]
    assert find_matching_entries(rows.lazy(), exclude) == ({("words", word)} if expected else set())


def test_20_000_words_and_5_000_passages_are_applied_and_reported_in_one_pass():
    exclude = Exclude(words=MANY_WORDS, sentences=tuple(f"passage {number} here" for number in range(5_000)))
    rows = pl.DataFrame({"item_id": "inn", "text": ["Brand19999xs rock.", "Brand1 is fine.", "A passage 17 here."]})
    for expression in (is_excluded(exclude), contains_excluded_text("text", exclude)):
        assert rows.select(expression).to_series().to_list() == [True, False, True]
    assert find_matching_entries(rows.lazy(), exclude) == {("words", "brand19999x"), ("sentences", "passage 17 here")}


def test_content_digests_are_stable_and_ignore_a_reply_that_a_previous_version_stored():
    key = DigestKey(b"key")
    texts = ["The lift was <b>out</b> of order!", "The lift was out of order.\nResponse from the owner: We are sorry."]
    candidates = build_candidates(key, pl.DataFrame({"erasure": "ann", "item_id": "inn", "text": texts}))
    expected = hashlib.blake2b(b"text\0inn\0the lift was out of order", key=b"key", digest_size=16).hexdigest()
    assert candidates["text"].to_list() == [expected, expected]


def test_empty_exclusions_keep_every_row_of_a_frame_that_polars_splits_across_threads():
    sentences = pl.DataFrame({"sentence_id": range(200_000), "text": "The bed is soft."})
    assert sentences.remove(is_excluded(Exclude())).equals(sentences)
