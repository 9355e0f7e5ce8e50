"""The store's record of erased users and pulled quotes. The highest numbered file holds all of it."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar

from pydantic import BaseModel, ConfigDict

from whyrec.config.sections import Exclude
from whyrec.io import filesystem
from whyrec.store.digest_key import open_key
from whyrec.store.migrations import digests as digest_migrations
from whyrec.store.releases import Store
from whyrec.store.results import Result
from whyrec.util.digests import DigestKey, digest_text

PULL_KINDS = ("words", "sentences", "reviews", "items")
HASHED = "hashed "  # prefixes the kind of a word or passage that is stored as a digest, as an erased user wrote it
Pull = tuple[str, int | str]  # a list of `exclude`, and one of its entries


class _Target(BaseModel):
    """What an exclusion has matched so far."""

    model_config = ConfigDict(frozen=True)

    is_searched: bool = False  # whether the results that were stored when it was recorded have been searched
    content_digests: frozenset[str] = frozenset()  # see `nlp.content_digests`
    sentence_ids: frozenset[int] = frozenset()  # by which stages and readers apply it without the key

    def merge(self, other: Self) -> Self:
        return self.model_copy(
            update={
                name: value | getattr(other, name) if isinstance(value, frozenset | bool) else value
                for name, value in self
            }
        )


class Erasure(_Target):
    user_digest: str
    review_ids: frozenset[int] = frozenset()


class PullTarget(_Target):
    item_ids: frozenset[str] = frozenset()
    word_counts: frozenset[int] = frozenset()  # of the pulled sentence, and of the clauses that were quoted from it
    # For a hashed entry: a few of its characters, their offset in it, and its length.
    anchor: tuple[str, int, int] | None = None


class _Record(BaseModel):
    """Version 0.2 fails on it, and so cannot take keyed digests for unkeyed ones and publish erased users."""

    is_migrated: bool = True
    key_id: str | None = None
    erasures: dict[str, Erasure] = {}
    pulls: list[tuple[str, int | str, PullTarget]] = []


_Key = TypeVar("_Key")
_Value = TypeVar("_Value", bound=_Target)


def _merge_targets(first: Mapping[_Key, _Value], second: Mapping[_Key, _Value]) -> dict[_Key, _Value]:
    return {**first, **second, **{key: first[key].merge(second[key]) for key in first.keys() & second.keys()}}


def list_pulls(exclude: Exclude) -> list[Pull]:
    return [(kind, entry) for kind in PULL_KINDS for entry in getattr(exclude, kind)]


def build_exclude(pulls: Iterable[Pull]) -> Exclude:
    sorted_pulls = sorted(pulls, key=repr)
    return Exclude.model_validate(
        {kind: [entry for pull_kind, entry in sorted_pulls if pull_kind == kind] for kind in PULL_KINDS}
    )


def select_text_pulls(pulls: Iterable[Pull]) -> set[tuple[str, str]]:
    """Return the words and passages among `pulls`."""
    return {(kind, entry) for kind, entry in pulls if kind in ("words", "sentences") and isinstance(entry, str)}


def is_content_pull(pull: Pull) -> bool:
    """Return whether `pull` is matched by keyed digests: a sentence id, a review id or a hashed entry."""
    kind, entry = pull
    return isinstance(entry, int) or kind.startswith(HASHED)


def hash_pull(key: DigestKey, kind: str, text: str) -> Pull:
    return HASHED + kind, key.digest_values("pulled text", text.lower())


@dataclass(frozen=True)
class Exclusions:
    # By the user's digest, or by a digest of one review if several people share the user's name.
    erasures: Mapping[str, Erasure] = field(default_factory=dict)
    pulls: Mapping[Pull, PullTarget] = field(default_factory=dict)
    key_id: str | None = None

    def merge(self, other: "Exclusions") -> "Exclusions":
        erasures = _merge_targets(self.erasures, other.erasures)
        return Exclusions(erasures, _merge_targets(self.pulls, other.pulls), self.key_id or other.key_id)

    def extend_targets(self, other: "Exclusions") -> "Exclusions":
        """Merge only those entries of `other` that are still in force, as one may have been lifted meanwhile."""
        return self.merge(other.remove_entries(other.erased - self.erased, other.pulled - self.pulled))

    def remove_entries(self, erased: Collection[str] = (), pulled: Collection[Pull] = ()) -> "Exclusions":
        erasures = {key: erasure for key, erasure in self.erasures.items() if key not in erased}
        pulls = {pull: target for pull, target in self.pulls.items() if pull not in pulled}
        return Exclusions(erasures, pulls, self.key_id if erasures or any(map(is_content_pull, pulls)) else None)

    def is_erased_from(self, result: Result) -> bool:
        """Return whether `result` was computed without any of the erased users."""
        return self.erased.issubset(result.manifest.forgotten)

    @cached_property
    def erased(self) -> frozenset[str]:
        return frozenset(self.erasures)

    @cached_property
    def pulled(self) -> frozenset[Pull]:
        return frozenset(self.pulls)

    @cached_property
    def quotes(self) -> Exclude:
        """The pulls as settings, in a fixed order, with the id of every sentence that has matched one by content."""
        matched_ids = {sentence_id for target in self.pulls.values() for sentence_id in target.sentence_ids}
        return build_exclude(self.pulled | {("sentences", sentence_id) for sentence_id in matched_ids})

    @cached_property
    def pull_digests(self) -> frozenset[str]:
        """The digests that a manifest lists, since a release must not hold a pulled passage."""
        return frozenset(digest_text(repr(pull)) for pull in self.pulls)


def list_exclusion_files(store: Store) -> list[Path]:
    return sorted(store.data_directory.glob("exclusions/[0-9]*.json"))


def _read_record(store: Store) -> tuple[int, _Record]:
    while paths := list_exclusion_files(store):
        with suppress(FileNotFoundError):  # a newer version has replaced it
            record = digest_migrations.upgrade_exclusions_record(json.loads(paths[-1].read_bytes()))
            return int(paths[-1].stem), _Record.model_validate(record)
    return 0, _Record(is_migrated=False)


def _parse_record(record: _Record) -> Exclusions:
    return Exclusions(record.erasures, {(kind, entry): target for kind, entry, target in record.pulls}, record.key_id)


def read_exclusions(store: Store) -> Exclusions:
    """Return the recorded exclusions. This needs neither the key nor write access."""
    return _parse_record(_read_record(store)[1])


def update_exclusions(store: Store, change: Callable[[Exclusions], Exclusions] = replace) -> Exclusions:
    """Migrate the record, apply `change` and return the result. `change` is repeated after a concurrent write."""
    number, record = _read_record(store)
    if not number and (digests := digest_migrations.find_manifest_erasures(store)):
        _write_record(store, 1, _Record.model_validate(digest_migrations.build_exclusions_record(store, digests)))
        number, record = _read_record(store)
    while True:
        stored = _parse_record(record)
        updated = change(stored if record.is_migrated else _migrate_exclusions(store, stored))
        if updated == stored and (record.is_migrated or not number):
            return updated
        _write_record(store, number + 1, _build_record(updated))
        number, record = _read_record(store)


def _migrate_exclusions(store: Store, stored: Exclusions) -> Exclusions:
    digests = digest_migrations.migrate_user_digests(store, set(stored.erased))
    erasures = {user_digest: Erasure(user_digest=user_digest) for user_digest in digests}
    return Exclusions(erasures, stored.pulls, open_key(store, None).key_id if erasures else None)


def _build_record(exclusions: Exclusions) -> _Record:
    pulls = [(*pull, exclusions.pulls[pull]) for pull in sorted(exclusions.pulls, key=repr)]
    return _Record(key_id=exclusions.key_id, erasures=dict(exclusions.erasures), pulls=pulls)


def _write_record(store: Store, number: int, record: _Record) -> None:
    path = store.data_directory / "exclusions" / f"{number:09}.json"
    with store.lock(), suppress(FileExistsError):
        filesystem.create_exclusive(path, record.model_dump_json(exclude_defaults=True))
    for superseded_path in list_exclusion_files(store)[
        :-1
    ]:  # it may hold an unkeyed digest, or a passage that is now hashed
        filesystem.try_remove_path(superseded_path)
