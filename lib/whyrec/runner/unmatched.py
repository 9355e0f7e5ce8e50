"""Find the entries of `exclude` that match nothing, since a mistyped one protects nobody."""

from collections.abc import Iterator

import polars as pl

from whyrec.config.sections import Exclude
from whyrec.pipeline.job import Job
from whyrec.store.digest_key import open_key
from whyrec.store.exclusions import build_exclude, read_exclusions, select_text_pulls
from whyrec.store.releases import Release
from whyrec.store.results import filter_by_keys

_ID_COLUMNS = {"sentences": "sentence_id", "reviews": "review_id", "items": "item_id"}  # each is named as its table
_MAX_NAMED_ENTRIES = 10


def describe_unmatched_entries(job: Job, exclude: Exclude, release: Release) -> Iterator[str]:
    unmatched = {"users": _find_unmatched_users(job, exclude, release)} | _find_unmatched_ids(job, exclude, release)
    for kind, entry in _find_unmatched_texts(job, release):
        unmatched.setdefault(kind, []).append(entry)
    for kind, entries in unmatched.items():
        if entries:
            names = ", ".join(map(repr, entries[:_MAX_NAMED_ENTRIES]))
            names += ", ..." if len(entries) > _MAX_NAMED_ENTRIES else ""
            yield (
                f"exclude.{kind}: {len(entries):,} of the entries match nothing: {names}. Check their spelling. "
                "They stay in force until `whyrec lift`."
            )


def _find_unmatched_users(job: Job, exclude: Exclude, release: Release) -> list[int | str]:
    if not (exclude.users and "erasures" in release.tables):
        return []
    key = open_key(job.store, job.exclusions.key_id)
    matched_digests = set(release.tables["erasures"].read().filter(pl.col("rows") > 0)["digest"])
    return [user_id for user_id in exclude.users if key.digest_user(user_id) not in matched_digests]


def _find_unmatched_ids(job: Job, exclude: Exclude, release: Release) -> dict[str, list[int | str]]:
    """An id that has matched before is content_pulls by its content, so it is not reported."""
    unmatched = {}
    for kind, column in _ID_COLUMNS.items():
        ids = [entry for entry in getattr(exclude, kind) if kind != "sentences" or isinstance(entry, int)]
        if ids and kind in release.tables:
            rows = filter_by_keys(release.tables[kind].scan().select(column), column, pl.Series(ids)).collect()
            content_pulls = {
                pull for pull, target in read_exclusions(job.store).pulls.items() if target.content_digests
            }
            matched_ids = set(rows[column])
            unmatched[kind] = [
                entry for entry in ids if entry not in matched_ids and (kind, entry) not in content_pulls
            ]
    return unmatched


def _find_unmatched_texts(job: Job, release: Release) -> list[tuple[str, str]]:
    """The search reads every review, so it is made only for new entries."""
    entries = select_text_pulls(job.new_exclusions.pulled)
    if not (entries and (table := release.tables.get("sentences") or release.tables.get("reviews"))):
        return []
    from whyrec.exclusions.matching import find_matching_entries

    return sorted(entries - find_matching_entries(table.scan(), build_exclude(entries)))
