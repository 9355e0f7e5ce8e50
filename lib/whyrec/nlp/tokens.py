"""Tokenise a batch of texts.

A token is an index into the batch's word types (its distinct token strings). A word's properties, such as its
features, its lemma and whether it is a negation, are computed once per word type and then looked up.
"""

import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import polars as pl

from whyrec.util.arrays import Array, kernel, take_ranges, to_string_column, to_utf8_buffers
from whyrec.util.errors import UserError
from whyrec.util.hashing import FNV_BASIS, FNV_PRIME, finalize_hash, hash_column, update_hash

FlagRules = Mapping[int, Collection[str] | pl.Expr]
IS_WORD = pl.col("spelling").str.contains(r"[\p{L}\p{Nd}]")

# The whitespace before a token.
NO_SPACE, SPACE, TWO_SPACES, WIDE_SPACE, NEW_LINE = range(5)

_LOWER, _UPPER, _DIGIT, _JOINER, _TERMINATOR, _SYMBOL, _WHITESPACE, _LINE_BREAK = range(8)
_NUMBER_JOINERS = tuple(b".,:/")
_URL_PREFIXES = tuple(np.frombuffer(start, np.uint8) for start in (b"http://", b"https://", b"www."))
_LOWER_A, _LOWER_Z, _ZERO, _NINE, _DOT, _SPACE_BYTE, _DELETE = b"az09. \x7f"
_MAX_CODE_POINT = 0xFFFF  # beyond it are emoji and rare scripts, which count as symbols


@dataclass(frozen=True)
class Tokens:
    data: Array  # the texts' bytes
    offsets: Array  # text i has tokens offsets[i] to offsets[i + 1]
    start: Array  # of each token, in `data`
    end: Array
    gap: Array
    word: Array  # each token's word type id
    word_types: pl.Series  # the first is "", the padding beyond either end of a text

    @cached_property
    def lower(self) -> pl.Series:
        return self.word_types.str.to_lowercase().str.replace_all("’", "'", literal=True)

    @cached_property
    def lower_hash(self) -> Array:
        return hash_column(self.lower)

    def compute_flags(self, rules: FlagRules) -> Array:
        """Return a bit mask for each word type.

        `rules` maps a bit to a collection of lower-case words, or to a predicate on the columns `spelling` and `lower`.
        """
        predicates = [
            rule if isinstance(rule, pl.Expr) else pl.col("lower").is_in(list(rule)) for rule in rules.values()
        ]
        mask = pl.sum_horizontal(
            predicate.cast(pl.Int32) * bit for predicate, bit in zip(predicates, rules, strict=True)
        )
        word_types = pl.DataFrame({"spelling": self.word_types, "lower": self.lower})
        return word_types.select(mask).to_series().to_numpy(writable=True)

    def get_span_texts(self, first: Array, last: Array) -> pl.Series:
        """Return the text of each token span. Throughout the package, `last` is exclusive."""
        return to_string_column(*take_ranges(self.data, self.start[first], self.end[last - 1]))


def tokenize(texts: pl.Series) -> Tokens:
    data, text_offsets = to_utf8_buffers(texts)
    if len(data) > np.iinfo(np.int32).max:
        raise UserError("One partition holds over 2 GB of text. Raise spark.partitions, or leave it unset.")
    offsets, start, end, gap, hashes = _scan_tokens(data, text_offsets, _build_character_classes())
    word, first_occurrences = intern_hashes(hashes)
    word_types = to_string_column(*take_ranges(data, start[first_occurrences], end[first_occurrences]))
    return Tokens(data, offsets, start, end, gap, word, pl.concat([pl.Series([""]), word_types], rechunk=True))


def tokenize_with_tags(sentences: pl.DataFrame) -> tuple[Tokens, Array]:
    """Return the tokens of stored `sentences`, and each token's tag.

    A sentence's tags are padded or truncated to its token count, so a mismatch does not affect other sentences.
    """
    tokens = tokenize(sentences["text"])
    tags = sentences["tags"]
    lengths = pl.Series(np.diff(tokens.offsets))
    if (tags.str.len_bytes() != lengths).any():
        tags = tags.str.pad_end(lengths, ".").str.head(lengths)
    return tokens, to_utf8_buffers(tags)[0]


@cache
def _build_character_classes() -> Array:
    by_category = {"Lu": _UPPER, "Nd": _DIGIT, "Zs": _WHITESPACE, "Cc": _WHITESPACE, "Cf": _WHITESPACE}
    by_category |= dict.fromkeys(("Ll", "Lt", "Lm", "Lo", "Mn", "Mc"), _LOWER)
    classes = np.array(
        [by_category.get(unicodedata.category(chr(code)), _SYMBOL) for code in range(_MAX_CODE_POINT + 1)], np.uint8
    )
    for characters, character_class in (
        ("'’-", _JOINER),
        (".!?…。！？", _TERMINATOR),
        ("\n\r\x0b\x0c\u2028\u2029", _LINE_BREAK),
    ):
        classes[[ord(character) for character in characters]] = character_class
    return classes


@kernel
def _decode_code_point(data: Array, index: int) -> tuple[int, int]:
    """Return the UTF-8 code point at byte `index`, and its length in bytes."""
    lead_byte = int(data[np.uint64(index)])
    if lead_byte < 0x80:
        return lead_byte, 1
    if lead_byte < 0xE0:
        return (lead_byte & 0x1F) << 6 | data[index + 1] & 0x3F, 2
    if lead_byte < 0xF0:
        return (lead_byte & 0x0F) << 12 | (data[index + 1] & 0x3F) << 6 | data[index + 2] & 0x3F, 3
    return _MAX_CODE_POINT, 4


@kernel
def _find_url_end(data: Array, begin: int, limit: int) -> int:
    """Return the end of the URL that starts at `begin`, without a trailing period, or `begin` if there is none."""
    for prefix in _URL_PREFIXES:
        index = begin
        while index < limit and index - begin < len(prefix) and data[index] == prefix[index - begin]:
            index += 1
        if index - begin == len(prefix):
            while index < limit and _SPACE_BYTE < data[index] < _DELETE:
                index += 1
            return index - (data[index - 1] == _DOT)
    return begin


@kernel
def _find_word_end(data: Array, begin: int, index: int, limit: int, classes: Array) -> int:
    """Return the end of the word at `begin`, scanning from `index`.

    A word contains letters, digits, inner apostrophes and hyphens, and the punctuation of 2.5 and 9/10.
    """
    while index < limit:
        code, size = _decode_code_point(data, index)
        character_class = classes[code]
        next_class = classes[_decode_code_point(data, index + size)[0]] if index + size < limit else _WHITESPACE
        after_lower_case = (
            index - begin >= 3 and _LOWER_A <= data[begin] <= _LOWER_Z and _LOWER_A <= data[index - 1] <= _LOWER_Z
        )
        if after_lower_case and character_class == _UPPER and next_class == _LOWER:
            break  # "a lovely stayThe room", where a line break was lost
        in_number = code in _NUMBER_JOINERS and next_class == _DIGIT and _ZERO <= data[index - 1] <= _NINE
        if not (character_class <= _DIGIT or (character_class == _JOINER and next_class <= _DIGIT) or in_number):
            break
        index += size
    if index < limit and 3 <= index - begin <= 5:
        return max(index, _find_url_end(data, begin, limit))
    return index


@kernel
def _find_punctuation_end(data: Array, code: int, index: int, limit: int, classes: Array) -> int:
    """Return the end of a punctuation token. A run such as "?!" or "---" is one token."""
    while index < limit:
        next_code, size = _decode_code_point(data, index)
        if next_code != code and not (classes[code] == _TERMINATOR and classes[next_code] == _TERMINATOR):
            break
        index += size
    return index


@kernel
def _scan_tokens(data: Array, text_offsets: Array, classes: Array) -> tuple[Array, Array, Array, Array, Array]:
    """Return each text's token offsets, and each token's start, end, preceding gap and hash."""
    capacity = text_offsets[-1] - text_offsets[0]  # untouched memory pages are never allocated
    offsets = np.zeros(len(text_offsets), np.int64)
    start = np.empty(capacity, np.int32)
    end = np.empty(capacity, np.int32)
    gaps = np.empty(capacity, np.uint8)
    hashes = np.empty(capacity, np.uint64)
    count = 0
    for row in range(len(text_offsets) - 1):
        index = text_offsets[row]
        limit = text_offsets[row + 1]
        gap = NEW_LINE
        while index < limit:
            begin = index
            code, size = _decode_code_point(data, index)
            character_class = classes[np.uint32(code)]
            index += size
            if character_class >= _WHITESPACE:
                gap = NEW_LINE if character_class == _LINE_BREAK else max(gap, min(gap + 1, WIDE_SPACE))
                continue
            token_hash = update_hash(FNV_BASIS, data, begin, index)
            if character_class <= _DIGIT:
                while index < limit and _LOWER_A <= data[np.uint64(index)] <= _LOWER_Z:  # the hot path
                    token_hash = (token_hash ^ np.uint64(data[np.uint64(index)])) * FNV_PRIME
                    index += 1
            has_trailing_space = index < limit and data[np.uint64(index)] == _SPACE_BYTE
            if not has_trailing_space:
                unhashed_start = index
                index = (
                    _find_word_end(data, begin, index, limit, classes)
                    if character_class <= _DIGIT
                    else _find_punctuation_end(data, code, index, limit, classes)
                )
                token_hash = update_hash(token_hash, data, unhashed_start, index)
            slot = np.uint64(count)
            start[slot] = begin
            end[slot] = index
            gaps[slot] = gap
            hashes[slot] = finalize_hash(token_hash)
            count += 1
            index += has_trailing_space
            gap = SPACE if has_trailing_space else NO_SPACE
        offsets[row + 1] = count
    return offsets, start[:count], end[:count], gaps[:count], hashes[:count]


@kernel
def intern_hashes(hashes: Array) -> tuple[Array, Array]:
    """Assign ids from 1 to the distinct `hashes`. Return each element's id, and each id's first index."""
    ids = np.empty(len(hashes), np.int32)
    first_occurrences = np.empty(len(hashes), np.int64)
    count = 0
    processed_count = 0
    table_size = 1 << 14
    while processed_count < len(hashes):
        table_size *= 4
        mask = np.uint64(table_size - 1)
        keys = np.zeros(table_size, np.uint64)
        values = np.zeros(table_size, np.int32)
        rehash_count = count
        for step in range(rehash_count + len(hashes) - processed_count):  # rehash the existing ids first
            index = first_occurrences[step] if step < rehash_count else processed_count
            key = hashes[index]
            slot = key & mask
            while keys[slot] != key and values[slot]:
                slot = (slot + np.uint64(1)) & mask
            if step < rehash_count:
                keys[slot] = key
                values[slot] = step + 1
                continue
            if not values[slot]:
                if 2 * count > table_size:
                    break
                first_occurrences[count] = index
                count += 1
                keys[slot] = key
                values[slot] = count
            ids[index] = values[slot]
            processed_count += 1
    return ids, first_occurrences[:count]
