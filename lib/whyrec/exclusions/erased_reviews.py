"""Record the content digests of erased users' reviews, so that the reviews stay erased under another user id."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import partial

import polars as pl

from whyrec.exclusions.content_digests import (
    ErasureFilter,
    build_candidates,
    find_erased_items,
    find_erasures_by_content,
    find_erasures_by_user,
    find_shared_digests,
)
from whyrec.exclusions.erased_rows import ERASED_REVIEWS, parse_rejects
from whyrec.store.digest_key import open_key
from whyrec.store.exclusions import Erasure, Exclusions, read_exclusions, update_exclusions
from whyrec.store.inventory import list_results, map_existing
from whyrec.store.releases import Store
from whyrec.store.results import Result, StoredTable, filter_by_keys
from whyrec.util.digests import DigestKey

REVIEW_COLUMNS = ("review_id", "user_id", "shared_name", "item_id", "text", "reviewed_at")
_DIGEST_COLUMNS = ("item", "opening", "text")


def build_erasure_filter(store: Store, exclusions: Exclusions) -> ErasureFilter:
    if not exclusions.erasures:
        return ErasureFilter()
    erasures = sorted(exclusions.erasures.items())
    content = {digest: name for name, erasure in erasures for digest in erasure.content_digests}
    return ErasureFilter(open_key(store, exclusions.key_id), exclusions.erased, content)


def search_erased_reviews(
    store: Store, key: DigestKey, erasures: Mapping[str, Erasure]
) -> tuple[dict[str, Erasure], pl.Series]:
    """Return `erasures` with what they match in every stored result, and the texts of those reviews."""
    results = list_results(store, "ingest")
    candidates = map_existing(partial(_build_result_candidates, key, erasures), results)
    content = _group_digests(candidates)
    erased = ErasureFilter(key, frozenset(erasures), {digest: name for name in content for digest in content[name]})
    matches = map_existing(partial(_find_erased_reviews, erased, erasures), results)
    reviews = pl.concat(
        [pl.DataFrame(schema={"erasure": pl.String, "review_id": pl.Int64, "text": pl.String}), *matches]
    )
    review_ids = dict(reviews.group_by("erasure").agg("review_id").rows())
    sentence_ids = defaultdict[int, set[int]](set)
    for rows in map_existing(partial(_read_sentence_ids, reviews["review_id"]), list_results(store, "annotate")):
        for review_id, sentence_id in rows.iter_rows():
            sentence_ids[review_id].add(sentence_id)
    searched = {
        name: Erasure(
            user_digest=erasure.user_digest,
            is_searched=True,
            content_digests=frozenset(content.get(name, ())),
            review_ids=frozenset(review_ids.get(name, ())),
            sentence_ids=frozenset().union(*(sentence_ids[review_id] for review_id in review_ids.get(name, ()))),
        )
        for name, erasure in erasures.items()
    }
    return searched, reviews["text"].unique()


def record_ingested_erasures(store: Store, ingested: Result) -> bool:
    """Record the reviews that `ingested` left out by user id alone. Return whether any digest is new."""
    table = ingested.cache.get(ERASED_REVIEWS)
    exclusions = read_exclusions(store)
    if table is None or not table.is_complete or not exclusions.erasures:
        return False
    content = _group_digests([_remove_ambiguous(open_key(store, exclusions.key_id), table.read(), ingested)])
    additions = {
        name: erasure.model_copy(update={"content_digests": frozenset(content[name])})
        for name, erasure in exclusions.erasures.items()
        if not content.get(name, set()) <= erasure.content_digests
    }
    if additions:
        update_exclusions(store, lambda stored: stored.extend_targets(Exclusions(additions)))
    return bool(additions)


def _scan_reviews(result: Result) -> pl.LazyFrame:
    return result.tables["reviews"].select(*REVIEW_COLUMNS).scan()


def _read_rows_of_users(table: StoredTable, erased: ErasureFilter, name_columns: Collection[str]) -> pl.DataFrame:
    """Read one part at a time, and only its names unless one of them is erased."""
    frames = []
    for part in table.parts:
        rows = table.scan([part])
        names = rows.select(name_columns).collect()
        erasures = pl.select(pl.coalesce(find_erasures_by_user(column, erased) for column in names)).to_series()
        matching_rows = rows.collect().filter(erasures.is_not_null()) if erasures.count() else rows.head(0).collect()
        frames.append(matching_rows.with_columns(erasure=erasures.drop_nulls()))
    return pl.concat(frames)


def _read_user_reviews(result: Result, key: DigestKey, erasures: Mapping[str, Erasure]) -> pl.DataFrame:
    reviews = result.tables["reviews"].select(*REVIEW_COLUMNS)
    return _read_rows_of_users(reviews, ErasureFilter(key, frozenset(erasures)), ("user_id", "shared_name"))


def _read_chosen_reviews(result: Result, erasures: Mapping[str, Erasure]) -> pl.DataFrame:
    """The reviews that were chosen by id from those under a shared name."""
    chosen = [(name, review_id) for name, erasure in erasures.items() for review_id in erasure.review_ids]
    ids = pl.DataFrame(chosen, {"erasure": pl.String, "review_id": pl.Int64}, orient="row")
    return filter_by_keys(_scan_reviews(result), "review_id", ids["review_id"]).collect().join(ids, on="review_id")


def _build_result_candidates(key: DigestKey, erasures: Mapping[str, Erasure], result: Result) -> pl.DataFrame:
    user_reviews = _read_user_reviews(result, key, erasures)
    chosen_reviews = _read_chosen_reviews(result, erasures)
    rejects = result.tables["rejects"].select("user_id", "record")
    user_rejects = _read_rows_of_users(rejects, ErasureFilter(key, frozenset(erasures)), ["user_id"])
    candidates = [
        build_candidates(key, user_reviews),
        build_candidates(key, parse_rejects(user_rejects)),
        build_candidates(key, chosen_reviews, includes_name=True),
    ]
    erased_ids = [*user_reviews["review_id"], *chosen_reviews["review_id"]]
    return _remove_ambiguous(key, pl.concat(candidates), result, erased_ids)


def _read_reviews_of_items(result: Result, erased: ErasureFilter) -> pl.DataFrame:
    item_ids = find_erased_items(result.tables["items"].select("item_id").read().to_series(), erased)
    return filter_by_keys(_scan_reviews(result), "item_id", pl.Series(item_ids, dtype=pl.String)).collect()


def _remove_ambiguous(
    key: DigestKey, candidates: pl.DataFrame, result: Result, erased_ids: Collection[int] = ()
) -> pl.DataFrame:
    """Remove the `candidates` that would also erase a review of another person in `result`."""
    erased = ErasureFilter(key, content={digest: "" for name in _DIGEST_COLUMNS for digest in candidates[name]})
    other_reviews = _read_reviews_of_items(result, erased).remove(pl.col("review_id").is_in(list(erased_ids)))
    copy_digests = set(candidates.remove(pl.col("needs_uniqueness"))["text"])
    ambiguous_digests = list(find_shared_digests(other_reviews, erased, copy_digests))
    return candidates.remove(pl.col("needs_uniqueness") & pl.col("text").is_in(ambiguous_digests))


def _group_digests(candidates: list[pl.DataFrame]) -> dict[str, set[str]]:
    content = defaultdict[str, set[str]](set)
    for rows in candidates:
        for name, *digests in rows.select("erasure", *_DIGEST_COLUMNS).iter_rows():
            content[name].update(digests)
    return dict(content)


def _find_erased_reviews(erased: ErasureFilter, erasures: Mapping[str, Erasure], result: Result) -> pl.DataFrame:
    reviews = _read_reviews_of_items(result, erased)
    by_content = reviews.with_columns(erasure=find_erasures_by_content(reviews, erased)).drop_nulls("erasure")
    matches = (by_content, _read_user_reviews(result, erased.key, erasures))
    return pl.concat(rows.select("erasure", "review_id", "text") for rows in matches)


def _read_sentence_ids(review_ids: pl.Series, result: Result) -> pl.DataFrame:
    return filter_by_keys(
        result.tables["sentences"].select("review_id", "sentence_id").scan(), "review_id", review_ids
    ).collect()
