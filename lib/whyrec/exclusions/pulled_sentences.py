"""Follow a pulled sentence through edits of its review, which change its id.

The store keeps a keyed digest of the item and the sentence's words. Here they are resolved to the ids of today's
sentences, so stages and readers apply a pull by id and need no key.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

import polars as pl

from whyrec.config.sections import Exclude
from whyrec.exclusions.content_digests import split_words
from whyrec.exclusions.matching import is_excluded
from whyrec.exclusions.sentence_digests import hash_sentence_variants
from whyrec.store.digest_key import open_key
from whyrec.store.exclusions import (
    HASHED,
    Exclusions,
    Pull,
    PullTarget,
    hash_pull,
    is_content_pull,
    read_exclusions,
    update_exclusions,
)
from whyrec.store.inventory import map_existing
from whyrec.store.releases import Store
from whyrec.store.results import StoredTable, filter_by_keys
from whyrec.util.digests import DigestKey

Pulls = Mapping[Pull, PullTarget]

_COLUMNS = ("sentence_id", "review_id", "item_id", "author", "text")
_ID_COLUMNS = {"sentences": "sentence_id", "reviews": "review_id"}
_ANCHOR_LENGTH = 4  # enough to skip most sentences with a literal search, and too little to identify anybody


def resolve_pulled_quotes(store: Store, exclusions: Exclusions, tables: Mapping[str, StoredTable]) -> Exclude:
    """Return the pulls of `exclusions` as settings that apply to `tables`, and record what they match there."""
    if "sentences" not in tables or not any(map(is_content_pull, exclusions.pulls)):
        return exclusions.quotes
    exclusions = exclusions.extend_targets(read_exclusions(store))
    key = open_key(store, exclusions.key_id)
    matched = Exclusions(pulls=search_pulled_sentences(key, exclusions.pulls, [tables["sentences"]]))
    update_exclusions(store, lambda stored: stored.extend_targets(matched))
    return exclusions.merge(matched).quotes


def search_pulled_sentences(
    key: DigestKey, pulls: Pulls, sentences: Sequence[StoredTable], quotes: Sequence[StoredTable] = ()
) -> Pulls:
    """Return the content pulls among `pulls` with what they match in the `sentences` and `quotes` tables."""
    searched = Exclusions(pulls={pull: target for pull, target in pulls.items() if is_content_pull(pull)})
    unknown_pulls = [pull for pull, target in searched.pulls.items() if not target.content_digests]
    for targets in map_existing(partial(_hash_pulled_ids, key, unknown_pulls), [*sentences, *quotes]):
        searched = searched.merge(Exclusions(pulls=targets))
    for match in (_match_digests, _match_hashed_entries):
        for targets in map_existing(partial(match, key, searched.pulls), sentences):
            searched = searched.merge(Exclusions(pulls=targets))
    return searched.pulls


def build_hashed_entry(key: DigestKey, kind: str, text: str) -> tuple[Pull, PullTarget]:
    """Return the form in which a pulled word or passage stays in force without its `text` being stored."""
    lower_case = text.lower()
    length = min(_ANCHOR_LENGTH, (len(lower_case) + 1) // 2)
    offset = (len(lower_case) - length) // 2
    return hash_pull(key, kind, text), PullTarget(
        anchor=(lower_case[offset : offset + length], offset, len(lower_case))
    )


def _hash_sentence(key: DigestKey, item_id: str, words: Iterable[str]) -> str:
    return key.digest_values("sentence", item_id, " ".join(words))


def _hash_author(key: DigestKey, item_id: str, author: int) -> str:
    return key.digest_values("author", item_id, str(author))


def _iterate_sentences(rows: pl.LazyFrame) -> Iterator[tuple[int, int, str, int, list[str]]]:
    sentences = rows.collect()
    return sentences.with_columns(text=split_words(sentences["text"])).iter_rows()


def _hash_pulled_ids(key: DigestKey, pulls: Sequence[Pull], table: StoredTable) -> Pulls:
    targets = defaultdict[Pull, PullTarget](PullTarget)
    for kind, column in _ID_COLUMNS.items():
        if not (ids := [entry for pull_kind, entry in pulls if pull_kind == kind]):
            continue
        rows = filter_by_keys(table.select(*_COLUMNS).scan(), column, pl.Series(ids))
        for sentence_id, review_id, item_id, author, words in _iterate_sentences(rows):
            pull = (kind, sentence_id if kind == "sentences" else review_id)
            digests = frozenset([_hash_sentence(key, item_id, words), _hash_author(key, item_id, author)])
            if kind == "sentences":
                digests |= hash_sentence_variants(key, item_id, words)
            target = PullTarget(
                content_digests=digests, item_ids=frozenset([item_id]), word_counts=frozenset([len(words)])
            )
            targets[pull] = targets[pull].merge(target)
    return targets


def _match_digests(key: DigestKey, pulls: Pulls, table: StoredTable) -> Pulls:
    """A sentence matches if it has a pulled one's words, or if that one's author wrote it and it repeats them.

    That author's version may differ by one word. A pulled review also covers whatever else its author now writes
    about the item.
    """
    if not (item_ids := [item_id for target in pulls.values() for item_id in target.item_ids]):
        return {}
    pulls_by_digest = defaultdict(list)
    for pull, target in pulls.items():
        for digest in target.content_digests:
            pulls_by_digest[digest].append(pull)
    sentence_ids = defaultdict[Pull, set[int]](set)
    rows = filter_by_keys(table.select(*_COLUMNS).scan(), "item_id", pl.Series(item_ids))
    for sentence_id, _, item_id, author, words in _iterate_sentences(rows):
        for pull in pulls_by_digest.get(_hash_sentence(key, item_id, words), ()):
            sentence_ids[pull].add(sentence_id)
        for pull in pulls_by_digest.get(_hash_author(key, item_id, author), ()):
            if pull[0] == "reviews" or _contains_pulled_words(key, pulls[pull], item_id, words):
                sentence_ids[pull].add(sentence_id)
    return {pull: PullTarget(sentence_ids=frozenset(ids)) for pull, ids in sentence_ids.items()}


def _contains_pulled_words(key: DigestKey, target: PullTarget, item_id: str, words: list[str]) -> bool:
    if not target.content_digests.isdisjoint(hash_sentence_variants(key, item_id, words)):
        return True
    windows = (words[start : start + count] for count in target.word_counts for start in range(len(words) - count + 1))
    return any(_hash_sentence(key, item_id, window) in target.content_digests for window in windows)


def _match_hashed_entries(key: DigestKey, pulls: Pulls, table: StoredTable) -> Pulls:
    """A sentence that holds a hashed entry reveals its text, which is then applied as any other."""
    anchors = {pull: target.anchor for pull, target in pulls.items() if target.anchor}
    if not anchors:
        return {}
    rows = table.select("sentence_id", "text").scan().with_columns(pl.col("text").str.to_lowercase())
    rows_with_anchor = rows.filter(pl.col("text").str.contains_any([text for text, _, _ in anchors.values()])).collect()
    targets = {}
    for pull, anchor in anchors.items():
        kind = pull[0].removeprefix(HASHED)
        texts = rows_with_anchor["text"].filter(rows_with_anchor["text"].str.contains(anchor[0], literal=True))
        substrings = (substring for text in texts for substring in _list_substrings(text, *anchor))
        if entry := next((substring for substring in substrings if hash_pull(key, kind, substring) == pull), None):
            matching_rows = rows_with_anchor.filter(is_excluded(Exclude.model_validate({kind: [entry]})))
            targets[pull] = PullTarget(sentence_ids=frozenset(matching_rows["sentence_id"]))
    return targets


def _list_substrings(text: str, anchor: str, offset: int, length: int) -> Iterator[str]:
    """Yield each substring of `length` characters that has `anchor` at `offset`."""
    index = text.find(anchor, offset)
    while index >= 0:
        yield text[index - offset : index - offset + length]
        index = text.find(anchor, index + 1)
