"""A hash that is equal for copies of one long text, despite case, spacing, punctuation, markup and a source note."""

import numpy as np
import polars as pl

from whyrec.nlp.patterns import find_candidates, join_alternatives
from whyrec.util.arrays import Array, kernel, to_string_column, to_utf8_buffers

MIN_LETTER_COUNT = 60  # about 14 words; independent reviewers do write the same shorter texts

_SUBSTRINGS = "riginally yndicat osted_ ublished_ ollected_ mported_ eviewed_ ource:"
_SOURCE_VERB = join_alternatives("""
    (?:originally|first)_(?:posted|published|reviewed|written|submitted|appeared) syndicated reposted
""")
_GENERIC_VERB = "(?:posted|published|collected|imported|reviewed)"
_SUBJECT = "(?:(?:this )?review (?:was )?)?"
_PREPOSITION = "(?:on|at|from|by|in|via|for)"
_MARKUP = r"</?[A-Za-z][^<>]*>|&#?[A-Za-z0-9]+;"
_SOURCE_NOTE = "(?i)" + "|".join(
    (
        r"this review was collected as part of a promotion",
        # A note at the start ends with its punctuation. One at the end may name a site, a product and a date.
        rf"^[ \n\[(*]*{_SUBJECT}{_SOURCE_VERB} {_PREPOSITION} (?:[^\n.:\])–—-]|[.-][a-z0-9])+",
        rf"{_SUBJECT}{_SOURCE_VERB} {_PREPOSITION}(?: +[^ \n]+){{1,20}}\s*$",
        rf"(?:{_SUBJECT}{_GENERIC_VERB} {_PREPOSITION}|source:)(?: [^ \n]+){{1,5}}\s*$",
    )
)
_ASCII = np.array([ord(chr(code).lower()) if chr(code).isalnum() else 0 for code in range(128)], np.uint8)
# The first bytes, in UTF-8, of Latin-1's punctuation, of the blocks of punctuation and symbols, and of emoji.
_LATIN_SYMBOL, _PUNCTUATION, _EMOJI = 0xC2, 0xE2, 0xF0
_LATIN_LETTER = 0xC3
_LOWER_CASE_BIT = 0x20


def compute_copy_keys(texts: pl.Series) -> pl.Series:
    """Return the hash of each text's letters and digits, or null if they take under `MIN_LETTER_COUNT` bytes."""
    letters = normalize_texts(texts)
    key = (pl.lit(letters).hash() // 2).cast(pl.Int64)
    return pl.select(pl.when(letters.str.len_bytes() >= MIN_LETTER_COUNT).then(key)).to_series()


def normalize_texts(texts: pl.Series) -> pl.Series:
    """Return each text's lower-case letters and digits, without markup and source notes. A null becomes empty."""
    return to_string_column(*_extract_letters(*to_utf8_buffers(remove_source_notes(texts)), _ASCII))


def remove_source_notes(texts: pl.Series) -> pl.Series:
    """Return `texts` without HTML tags and entities, and without notes such as "Originally posted on ..."."""
    stripped = texts.clone()
    indices = stripped.str.contains("[<&]").arg_true()
    stripped.scatter(indices, stripped.gather(indices).str.replace_all(_MARKUP, " "))
    indices = find_candidates(stripped, _SUBSTRINGS)
    return stripped.scatter(indices, stripped.gather(indices).str.replace_all(_SOURCE_NOTE, ""))


@kernel
def _extract_letters(data: Array, offsets: Array, ascii_table: Array) -> tuple[Array, Array]:
    """Return the lower-case letters and digits of each UTF-8 text, and their offsets."""
    letters = np.empty(offsets[-1] - offsets[0] + 1, np.uint8)
    letter_offsets = np.zeros(len(offsets), np.int64)
    one = np.uint64(1)
    length = np.uint64(0)
    for row in range(len(offsets) - 1):
        index = np.uint64(offsets[row])
        end = np.uint64(offsets[row + 1])
        while index < end:
            byte = data[index]
            index += one
            if byte < 128:  # no branch depends on the character, as it would often be mispredicted
                letter = ascii_table[byte]
                letters[length] = letter
                length += np.uint64(letter != 0)
            elif byte in (_LATIN_SYMBOL, _PUNCTUATION, _EMOJI):
                index += np.uint64(1 + (byte >= _PUNCTUATION) + (byte == _EMOJI))
            else:
                is_latin = length > 0 and letters[length - one] == _LATIN_LETTER
                letters[length] = byte | _LOWER_CASE_BIT * is_latin
                length += one
        letter_offsets[row + 1] = length
    return letters[:length], letter_offsets
