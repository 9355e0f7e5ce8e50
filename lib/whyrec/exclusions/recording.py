"""Add entries to the store's exclusions, with the content that they match, and lift them."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import polars as pl

from whyrec.config.sections import Exclude
from whyrec.store.digest_key import open_key
from whyrec.store.exclusions import (
    HASHED,
    Erasure,
    Exclusions,
    Pull,
    PullTarget,
    build_exclude,
    hash_pull,
    is_content_pull,
    list_pulls,
    select_text_pulls,
    update_exclusions,
)
from whyrec.store.inventory import list_results, map_existing
from whyrec.store.releases import Store
from whyrec.store.results import Result
from whyrec.util.digests import DigestKey
from whyrec.util.errors import UserError


def record_exclusions(
    store: Store, exclude: Exclude, chosen_reviews: Mapping[int, str] | None = None
) -> tuple[Exclusions, Exclusions]:
    """Return all of the store's exclusions, and those that are new.

    `chosen_reviews` maps the id of each single review to erase to the shared name that it stands under.
    """
    stored = update_exclusions(store)
    pulls = [pull for pull in list_pulls(exclude) if pull not in stored.pulls]
    additions = Exclusions(pulls=dict.fromkeys(pulls, PullTarget()))
    if stored.key_id or exclude.users or chosen_reviews or any(map(is_content_pull, [*pulls, *stored.pulls])):
        key = open_key(store, stored.key_id)
        additions = additions.remove_entries(pulled={pull for pull in pulls if _find_hashed(key, stored, pull)})
        erasures = _build_erasures(store, key, stored, exclude.users, chosen_reviews or {})
        additions = replace(additions, erasures=erasures, key_id=key.key_id)
        additions, hashed_pulls = _search_results(store, key, stored.merge(additions), additions, exclude.users)
    else:
        hashed_pulls = set()
    if not (additions.erasures or additions.pulls):
        return stored, Exclusions()
    updated = update_exclusions(store, lambda current: current.merge(additions).remove_entries(pulled=hashed_pulls))
    return updated, updated.remove_entries(stored.erased, stored.pulled)


def lift_exclusions(store: Store, exclude: Exclude) -> None:
    """Remove every entry of `exclude`, or none if the store lacks one of them."""
    stored = update_exclusions(store)
    has_hashed_pulls = any(kind.startswith(HASHED) for kind, _ in stored.pulls)
    key = open_key(store, stored.key_id) if has_hashed_pulls or (exclude.users and stored.erasures) else None
    erased = set[str]()
    for user_id in exclude.users:
        user_digest = key and key.digest_user(user_id)
        if not (names := {name for name, erasure in stored.erasures.items() if erasure.user_digest == user_digest}):
            raise _build_unknown_entry_error("users", user_id)
        erased |= names
    pulled = set[Pull]()
    for pull in list_pulls(exclude):
        if not (stored_pull := pull if pull in stored.pulls else key and _find_hashed(key, stored, pull)):
            raise _build_unknown_entry_error(*pull)
        pulled.add(stored_pull)
    update_exclusions(store, lambda current: current.remove_entries(erased, pulled))


def _build_unknown_entry_error(kind: str, entry: int | str) -> UserError:
    return UserError(f"{entry!r} is not among the excluded {kind}, so nothing was lifted. See `whyrec status`.")


def _find_hashed(key: DigestKey, stored: Exclusions, pull: Pull) -> Pull | None:
    kind, entry = pull
    hashed_pull = hash_pull(key, kind, entry) if isinstance(entry, str) else None
    return hashed_pull if hashed_pull in stored.pulls else None


def _build_erasures(
    store: Store, key: DigestKey, stored: Exclusions, user_ids: Collection[str], chosen_reviews: Mapping[int, str]
) -> dict[str, Erasure]:
    new_ids = [user_id for user_id in user_ids if key.digest_user(user_id) not in stored.erasures]
    if new_ids:
        from whyrec.exclusions.shared_names import build_shared_name_error, find_shared_name_reviews  # slow to import

        for name, reviews in find_shared_name_reviews(store, new_ids).items():
            raise build_shared_name_error(store, name, reviews)
    erasures = {user_digest: Erasure(user_digest=user_digest) for user_digest in map(key.digest_user, new_ids)}
    for review_id, name in chosen_reviews.items():
        erasure = Erasure(user_digest=key.digest_user(name), review_ids=frozenset([review_id]))
        erasures[key.digest_values("review", str(review_id))] = erasure
    return erasures


def _search_results(
    store: Store, key: DigestKey, combined: Exclusions, additions: Exclusions, user_ids: Collection[str]
) -> tuple[Exclusions, set[Pull]]:
    """Return `additions` with the content of each entry that has not been searched for, and the pulls to unlist."""
    erasures = {name: erasure for name, erasure in combined.erasures.items() if not erasure.is_searched}
    pulls = {
        pull: target for pull, target in combined.pulls.items() if is_content_pull(pull) and not target.is_searched
    }
    if not (erasures or pulls):
        return additions, set()
    from whyrec.exclusions.erased_reviews import search_erased_reviews  # slow to import
    from whyrec.exclusions.pulled_sentences import build_hashed_entry, search_pulled_sentences

    hashed_pulls = set[tuple[str, str]]()
    if erasures:
        erasures, texts = search_erased_reviews(store, key, erasures)
        hashed_pulls = _find_personal_entries(store, combined.merge(Exclusions(erasures)), texts, user_ids)
        pulls |= dict(build_hashed_entry(key, *pull) for pull in hashed_pulls)
    sentences = [result.tables["sentences"] for result in list_results(store, "annotate")]
    quotes = [result.tables["quotes"] for result in list_results(store, "justify")]
    pulls = {
        pull: target.merge(PullTarget(is_searched=True))
        for pull, target in search_pulled_sentences(key, pulls, sentences, quotes).items()
    }
    return additions.merge(Exclusions(erasures, pulls, key.key_id)), {*hashed_pulls}


def _find_personal_entries(
    store: Store, exclusions: Exclusions, erased_texts: pl.Series, user_ids: Collection[str]
) -> set[tuple[str, str]]:
    """Return the pulled words and passages that hold one of the `user_ids`, or that only erased users wrote."""
    from whyrec.exclusions.matching import find_matching_entries, is_excluded
    from whyrec.nlp.markup import strip_markup

    text_pulls = list(select_text_pulls(exclusions.pulls))
    if not text_pulls:
        return set()
    entries = pl.DataFrame(text_pulls, ["kind", "text"], orient="row")
    personal_entries = set(entries.filter(is_excluded(Exclude(words=tuple(user_ids)))).rows())
    erased_rows = strip_markup(erased_texts).str.replace_all(r"\s+", " ").to_frame("text").lazy()
    personal_entries |= find_matching_entries(erased_rows, exclusions.quotes)
    exclude = build_exclude(personal_entries)
    erased_ids = [review_id for erasure in exclusions.erasures.values() for review_id in erasure.review_ids]

    def find_common_entries(result: Result) -> set[tuple[str, str]]:
        other_reviews = result.tables["reviews"].scan().remove(pl.col("review_id").is_in(erased_ids))
        return find_matching_entries(other_reviews, exclude)

    return personal_entries.difference(*map_existing(find_common_entries, list_results(store, "ingest")))
