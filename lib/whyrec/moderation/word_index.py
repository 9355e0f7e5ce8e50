"""Index a batch of texts by word, so that a pre-filter tests each distinct word once instead of every text."""

import string
from collections.abc import Sequence

import numpy as np
import polars as pl

from whyrec.nlp.tokens import intern_hashes
from whyrec.util.arrays import Array, kernel, take_ranges, to_string_column, to_utf8_buffers
from whyrec.util.hashing import FNV_BASIS, FNV_PRIME, finalize_hash

# The rare characters that some rules require. Greek and Cyrillic letters can imitate Latin ones.
SYMBOLS = "@*#%([{<" + "".join(map(chr, range(ord("Ͱ"), ord("ӿ") + 1)))
_SEPARATOR, _LETTER, _DIGIT, _SYMBOL = range(4)
_BYTE_CLASSES = np.full(256, _SEPARATOR, np.uint8)
_BYTE_CLASSES[list(string.ascii_letters.encode())] = _LETTER
_BYTE_CLASSES[list(string.digits.encode())] = _DIGIT
_BYTE_CLASSES[[*SYMBOLS.encode(), *range(0x80, 0x100)]] = _SYMBOL


class WordIndex:
    """The words of `texts`. A word is a run of ASCII letters, of digits, or of `SYMBOLS` and non-ASCII text."""

    def __init__(self, texts: pl.Series) -> None:
        self.texts = texts
        self.lower_texts = texts.str.to_lowercase()
        data, text_offsets = to_utf8_buffers(texts)
        self._offsets, start, end, hashes = _scan_words(data, text_offsets, _BYTE_CLASSES)
        self._word_ids, first_occurrences = intern_hashes(hashes)
        self.words = to_string_column(*take_ranges(data, start[first_occurrences], end[first_occurrences]))
        self._padded_words = " " + self.words.str.to_lowercase() + " "

    def find_words(self, is_selected: pl.Series) -> pl.Series:
        """Return the indices of the texts that have one of the `words` for which `is_selected` is true."""
        return pl.Series(_find_texts(self._offsets, self._word_ids, is_selected.to_numpy(writable=True))).arg_true()

    def find_keywords(self, keywords: Sequence[str]) -> pl.Series:
        """Return the indices of the texts that have one of the lower-case `keywords`, as `derive_keywords` returns."""
        return self.find_words(self._padded_words.str.contains_any(list(keywords)))


@kernel
def _scan_words(data: Array, text_offsets: Array, classes: Array) -> tuple[Array, Array, Array, Array]:
    """Return each text's word offsets, and each word's start, end and hash."""
    capacity = text_offsets[-1] - text_offsets[0]  # untouched memory pages are never allocated
    offsets = np.zeros(len(text_offsets), np.int64)
    start = np.empty(capacity, np.uint32)
    end = np.empty(capacity, np.uint32)
    hashes = np.empty(capacity, np.uint64)
    count = 0
    for row in range(len(text_offsets) - 1):
        index = text_offsets[row]
        limit = text_offsets[row + 1]
        while index < limit:
            byte_class = classes[data[np.uint64(index)]]
            if byte_class == _SEPARATOR:
                index += 1
                continue
            start[count] = index
            word_hash = FNV_BASIS
            while index < limit and classes[data[np.uint64(index)]] == byte_class:
                word_hash = (word_hash ^ np.uint64(data[np.uint64(index)])) * FNV_PRIME
                index += 1
            end[count] = index
            hashes[count] = finalize_hash(word_hash)
            count += 1
        offsets[row + 1] = count
    return offsets, start[:count], end[:count], hashes[:count]


@kernel
def _find_texts(offsets: Array, word_ids: Array, is_selected: Array) -> Array:
    """Return whether each text has a selected word. `word_ids` start at 1."""
    has_word = np.zeros(len(offsets) - 1, np.bool_)
    row = 0
    for index in range(len(word_ids)):
        if is_selected[np.uint32(word_ids[index] - 1)]:
            while offsets[row + 1] <= index:
                row += 1
            has_word[row] = True
    return has_word
