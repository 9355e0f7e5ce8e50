"""Keyed digests of an item and a review's words, which recognise an erased review under any user id.

Case, punctuation, markup, a source note and a shop's reply do not change a digest. Digests are stored, so any other
change to how they are computed needs a migration.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import NamedTuple

import polars as pl

from whyrec.exclusions.sentence_digests import MAX_WORD_COUNT, hash_sentence_edges, hash_sentence_variants
from whyrec.nlp.lemmas import list_common_words
from whyrec.nlp.markup import strip_markup
from whyrec.util.digests import DigestKey, digest_text

# From this length, the same words about one item are a copy, whoever is named as the author.
_COPY_LETTER_COUNT = 60
# From this length, or with a rare word, two people are unlikely to write the same text about one item.
_DISTINCTIVE_WORD_COUNT = 5
_RARE_WORD_FREQUENCY = 1e-6
_OPENING_WORD_COUNT = 3  # a digest of these spares nearly all other reviews the comparison of every prefix
# Matching sentences identify a review if they are this share of its letters, and at least `_COPY_LETTER_COUNT`.
_MATCHED_LETTER_SHARE = 0.5
_SUFFICIENT_LETTER_COUNT = 200  # more than common sentences add up to, so the share is not required
_SENTENCE_PATTERN = r"[^.!?:;…。！？\n]+"  # a colon ends a prefix such as "Update after a month:"
_TIME_COLUMNS = ("reviewed_at", "month_first", "day_first")  # a staged row has both readings of its date
_NAME_COLUMNS = ("user_id", "shared_name")

CANDIDATE_SCHEMA = {
    "erasure": pl.String,
    "item": pl.String,
    "opening": pl.String,
    "text": pl.String,
    "needs_uniqueness": pl.Boolean,  # if so, it may be stored only if it matches no other person's review
}


@dataclass(frozen=True, repr=False)
class ErasureFilter:
    """What a stage needs to leave out erased users. It is sent to the workers with their tasks."""

    key: DigestKey = field(default=DigestKey(b""))
    digests: frozenset[str] = frozenset()  # one for each erasure
    content: Mapping[str, str] = field(default_factory=dict)  # the erasure that each content digest belongs to

    def __bool__(self) -> bool:
        return bool(self.digests)

    def __repr__(self) -> str:
        """A stage's fingerprint covers this."""
        return digest_text(repr([sorted(self.digests), sorted(self.content.items())]))


class _Review(NamedTuple):
    item_id: str
    words: list[str]
    body_words: list[str]  # without the first line, which may be a title that another export lacks
    days: list[str]
    name: str
    sentences: list[list[str]]

    def list_versions(self) -> list[list[str]]:
        has_body = _is_long(self.body_words) and self.body_words != self.words
        return [self.words, self.body_words] if has_body else [self.words]


def split_words(texts: pl.Series) -> pl.Series:
    """Return the lower-case words of each text. A text without a word, such as an emoji, is one word."""
    normalized = texts.str.normalize("NFKC").str.to_lowercase()
    words = normalized.str.extract_all(r"\w+")
    return words.zip_with(words.list.len() > 0, normalized.str.extract_all(r"(?s).+"))


def _count_letters(words: list[str]) -> int:
    return len("".join(words).encode())


def _is_long(words: list[str]) -> bool:
    return _count_letters(words) >= _COPY_LETTER_COUNT


def _split_sentences(texts: pl.Series) -> list[list[list[str]]]:
    """Return the words of each distinct sentence of each text, except incentive disclosures, which are common."""
    from whyrec.nlp.incentives import detect_incentives

    rows = texts.str.replace_all(r"\s[-–—]+\s", "\n").str.extract_all(_SENTENCE_PATTERN).to_frame("text")
    rows = rows.with_row_index().explode("text", empty_as_null=False).filter(pl.col("text").str.contains(r"\w"))
    rows = rows.filter(~detect_incentives(rows["text"]))
    sentences: list[list[list[str]]] = [[] for _ in range(len(texts))]
    for index, words in zip(rows["index"], split_words(rows["text"]).to_list(), strict=True):
        if words not in sentences[index]:
            sentences[index].append(words)
    return sentences


def _extract_customer_texts(texts: pl.Series) -> pl.Series:
    """Reviews that an earlier version stored may still hold a reply."""
    from whyrec.nlp.copy_keys import remove_source_notes  # slow to import
    from whyrec.nlp.replies import split_replies

    replies = split_replies(texts)
    customer_texts = texts.clone().scatter(replies["index"], replies["customer_text"].fill_null(""))
    return remove_source_notes(strip_markup(customer_texts)).str.strip_chars()


def _parse_reviews(rows: pl.DataFrame) -> Iterator[_Review]:
    texts = _extract_customer_texts(rows["text"])
    days = [pl.col(name).cast(pl.String).str.head(len("2000-01-01")) for name in _TIME_COLUMNS if name in rows]
    parsed = rows.select(
        pl.col("item_id").fill_null(""),
        words=split_words(texts).list.head(MAX_WORD_COUNT),
        body_words=split_words(texts.str.replace(r"^.*\n", "")).list.head(MAX_WORD_COUNT),
        days=pl.concat_list(pl.lit(None, pl.String), *days).list.drop_nulls(),
        name=pl.coalesce(*(name for name in _NAME_COLUMNS if name in rows), pl.lit("")),
    )
    for row, sentences in zip(parsed.iter_rows(), _split_sentences(texts), strict=True):
        yield _Review._make((*row, sentences))


def _hash_words(key: DigestKey, kind: str, review: _Review, words: list[str], *context: str) -> str:
    return key.digest_values(kind, review.item_id, " ".join(words), *context)


def _hash_opening(key: DigestKey, review: _Review, words: list[str]) -> str:
    return _hash_words(key, "opening", review, words[:_OPENING_WORD_COUNT])


def _hash_with_days(key: DigestKey, review: _Review) -> list[str]:
    return [_hash_words(key, "dated", review, review.words, day) for day in review.days]


def _hash_with_name(key: DigestKey, review: _Review) -> list[str]:
    return [_hash_words(key, "named", review, review.words, review.name, day) for day in review.days or [""]]


def build_candidates(key: DigestKey, rows: pl.DataFrame, includes_name: bool = False) -> pl.DataFrame:
    """Return the digests that could recognise `rows`, which are reviews with the column `erasure`.

    With `includes_name`, a review is also recognised by the name that its author shares with other people.
    """
    rows = rows.drop_nulls(["item_id", "text"])
    candidates = []
    for erasure, review in zip(rows["erasure"], _parse_reviews(rows), strict=True):
        item_digest = key.digest_values("item", review.item_id)
        for words in review.list_versions():
            opening = _hash_opening(key, review, words)
            for text_digest, needs_uniqueness in _choose_digests(key, review, words, includes_name):
                candidates.append((erasure, item_digest, opening, text_digest, needs_uniqueness))
        for words in review.sentences if _is_long(review.words) else ():
            edges = hash_sentence_edges(key, review.item_id, words)
            variants = sorted(hash_sentence_variants(key, review.item_id, words))
            candidates += [(erasure, item_digest, edge, variant, True) for edge, variant in product(edges, variants)]
    return pl.DataFrame(candidates, CANDIDATE_SCHEMA, orient="row")


def _choose_digests(
    key: DigestKey, review: _Review, words: list[str], includes_name: bool
) -> Iterator[tuple[str, bool]]:
    if _is_long(words):
        yield _hash_words(key, "text", review, words), words != review.words
        yield _hash_words(key, "prefix", review, words), True  # for an appended edit or footer
        return
    if len(words) >= _DISTINCTIVE_WORD_COUNT or _has_rare_word(words):
        yield _hash_words(key, "text", review, words), True
    yield from ((dated_digest, True) for dated_digest in _hash_with_days(key, review))
    if includes_name:
        yield from ((named_digest, False) for named_digest in _hash_with_name(key, review))


@cache
def _load_common_words() -> frozenset[str]:
    return frozenset(list_common_words(_RARE_WORD_FREQUENCY).item())


def _has_rare_word(words: list[str]) -> bool:
    return any(word.isalpha() and word not in _load_common_words() for word in words)


def find_erased_items(item_ids: pl.Series, erased: ErasureFilter) -> list[str]:
    """Return those of the `item_ids` that have an erased review."""
    distinct_ids = item_ids.drop_nulls().unique().to_list() if erased.content else []
    return [item_id for item_id in distinct_ids if erased.key.digest_values("item", item_id) in erased.content]


def _parse_reviews_of_erased_items(rows: pl.DataFrame, erased: ErasureFilter) -> Iterator[tuple[int, _Review]]:
    if "text" not in rows or not (item_ids := find_erased_items(rows["item_id"], erased)):
        return
    indices = (rows["item_id"].is_in(item_ids) & rows["text"].is_not_null()).arg_true()
    yield from zip(indices, _parse_reviews(rows[indices]), strict=True)


def _match_text(review: _Review, erased: ErasureFilter) -> list[str]:
    """Return the digests in `erased` that match the whole text of `review`, or a prefix of it."""
    return [
        digest
        for words in review.list_versions()
        if _hash_opening(erased.key, review, words) in erased.content
        for digest in _list_possible_digests(erased.key, review, words)
        if digest in erased.content
    ]


def _match_sentences(review: _Review, erased: ErasureFilter) -> Iterator[tuple[int, list[str]]]:
    """Yield the letter count of each sentence of `review` that matches `erased`, with the digests that match."""
    for words in review.sentences:
        if any(edge in erased.content for edge in hash_sentence_edges(erased.key, review.item_id, words)):
            variants = hash_sentence_variants(erased.key, review.item_id, words)
            if digests := [digest for digest in variants if digest in erased.content]:
                yield _count_letters(words), sorted(digests)


def _match_edited_text(review: _Review, erased: ErasureFilter) -> list[str]:
    """Return the digests of the longest matching sentence, if enough of `review` matches to be an edited copy."""
    matches = list(_match_sentences(review, erased))
    matched_count = sum(letter_count for letter_count, _ in matches)
    total_count = sum(map(_count_letters, review.sentences))
    required_count = max(_COPY_LETTER_COUNT, min(_MATCHED_LETTER_SHARE * total_count, _SUFFICIENT_LETTER_COUNT))
    return max(matches)[1] if matched_count >= required_count else []


def find_shared_digests(rows: pl.DataFrame, erased: ErasureFilter, copy_digests: set[str]) -> set[str]:
    """Return the digests in `erased` that match any of the `rows` or any one of their sentences.

    A row that matches one of the `copy_digests` is erased too, so its sentences do not count as shared.
    """
    shared_digests = set[str]()
    for _, review in _parse_reviews_of_erased_items(rows, erased):
        text_digests = _match_text(review, erased)
        shared_digests.update(text_digests)
        if copy_digests.isdisjoint(text_digests):
            shared_digests.update(*(digests for _, digests in _match_sentences(review, erased)))
    return shared_digests


def _list_possible_digests(key: DigestKey, review: _Review, words: list[str]) -> list[str]:
    prefixes = filter(_is_long, (words[:word_count] for word_count in range(len(words))))
    return [
        _hash_words(key, "text", review, words),
        *(_hash_words(key, "prefix", review, prefix) for prefix in prefixes),
        *_hash_with_days(key, review),
        *_hash_with_name(key, review),
    ]


def find_erasures_by_content(rows: pl.DataFrame, erased: ErasureFilter) -> pl.Series:
    """Return for each of the `rows` the erasure whose review it matches, or null."""
    matches = {
        index: erased.content[digest]
        for index, review in _parse_reviews_of_erased_items(rows, erased)
        for digest in _match_text(review, erased) or _match_edited_text(review, erased)
    }
    erasures = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
    return erasures.scatter(list(matches), list(matches.values())) if matches else erasures


def find_erasures_by_user(user_ids: pl.Series, erased: ErasureFilter) -> pl.Series:
    """Return for each of the `user_ids` its digest if it is erased, or null."""
    distinct_ids = user_ids.drop_nulls().unique().to_list() if erased else []
    digests = ((user_id, erased.key.digest_user(user_id)) for user_id in distinct_ids)
    matches = {user_id: user_digest for user_id, user_digest in digests if user_digest in erased.digests}
    if not matches:
        return pl.repeat(None, len(user_ids), dtype=pl.String, eager=True)
    return user_ids.replace_strict(matches, default=None, return_dtype=pl.String)
