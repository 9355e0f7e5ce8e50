"""The complete erasure: a new release, repaired waiting runs, and no older copy in the store or in MLflow."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import polars as pl

from whyrec.config.sections import Config
from whyrec.exclusions.recording import record_exclusions
from whyrec.io import filesystem
from whyrec.pipeline.job import Job
from whyrec.publish.publishing import create_release
from whyrec.publish.repair import repair_release
from whyrec.store import garbage
from whyrec.store.digest_key import open_key
from whyrec.store.exclusions import Exclusions, update_exclusions
from whyrec.store.inventory import list_results, map_existing
from whyrec.store.releases import Release, Store
from whyrec.store.results import MANIFEST_FILE, Result
from whyrec.store.runs import Run
from whyrec.tracking.mlflow_erasure import delete_outdated_artifacts

_USER_TABLES = ("reviews", "events", "rejects", "examples", "user_ids")
_NO_GRACE = timedelta(0)


@dataclass(frozen=True)
class ErasureReport:
    release: Release
    deleted_release_count: int
    failures: list[str]  # copies that whyrec wrote and could not delete, each with its cause
    external_copies: list[str]  # copies that are not whyrec's to delete


def find_unknown_users(store: Store, user_ids: Collection[str]) -> list[str]:
    """Return those of the `user_ids` that no stored result holds, and that have not been erased before."""

    def read_user_ids(result: Result) -> set[str]:
        tables = (table.select("user_id") for name, table in result.tables.items() if name in _USER_TABLES)
        matches = (table.scan().filter(pl.col("user_id").is_in(list(user_ids))).collect() for table in tables)
        return {user_id for rows in matches for user_id in rows["user_id"]}

    unknown_ids = set(user_ids).difference(*map_existing(read_user_ids, list_results(store)))
    exclusions = update_exclusions(store)
    if exclusions.erasures:
        key = open_key(store, exclusions.key_id)
        erased_users = {erasure.user_digest for erasure in exclusions.erasures.values()}
        unknown_ids = {user_id for user_id in unknown_ids if key.digest_user(user_id) not in erased_users}
    return sorted(unknown_ids)


def erase_users(
    store: Store, config: Config, user_ids: Collection[str], chosen_reviews: Mapping[int, str]
) -> ErasureReport:
    """Erase `user_ids` and `chosen_reviews` (see `record_exclusions`). A repeated call finishes an interrupted one."""
    store.prepare()
    exclude = config.exclude.model_copy(update={"users": (*config.exclude.users, *user_ids)})
    record_exclusions(store, exclude, chosen_reviews)
    with Job.start(store, config) as job:
        release = create_release(job, config, lambda latest: replace(latest, previous=latest.number or None))
        for name in [run.name for run in Run.list_all(store) if run.is_waiting]:
            _repair_run(job, job.lease.hold_run(name or ""))
    release_count = len(store.list_release_numbers())
    unneeded_paths = garbage.find_garbage(store, _count_clean_releases(store, job.exclusions), _NO_GRACE)
    garbage.delete_garbage(store, unneeded_paths, _NO_GRACE)
    clean_results = {result.directory.name for result in list_results(store) if job.exclusions.is_erased_from(result)}
    failures = [
        f"{directory} is held by a running job, or by one that was killed in the last 5 minutes."
        for directory in _list_result_directories(store)
        if directory.name not in clean_results
    ]
    failures += delete_outdated_artifacts(store, config.mlflow, release, clean_results)
    return ErasureReport(
        release, release_count - len(store.list_release_numbers()), failures, list(_list_external_copies(store))
    )


def _repair_run(job: Job, run: Run) -> None:
    """Repair the results of a waiting `run`, which keeps waiting. Its publish handles a rejected model."""
    job = replace(job, rejected_models=frozenset())
    repaired = repair_release(job, run.build_release())
    for stage in run.record.made:
        run.record.made[stage] = repaired.directory_names[stage]
        run.record.made_recency[stage] = repaired.recency[stage]  # a result may now derive from older reviews
    run.set_base_release(repaired.drop_stages(*run.record.made))


def _count_clean_releases(store: Store, exclusions: Exclusions) -> int:
    """Return how many releases, from the latest back through its rollbacks, already honour every erasure."""
    count = 1
    release = store.read_latest_release()
    while release.previous in store.list_release_numbers():
        release = store.read_release(release.previous or 0)
        if not all(map(exclusions.is_erased_from, release.results.values())):
            break
        count += 1
    return count


def _list_result_directories(store: Store) -> list[Path]:
    """A bucket has no empty directories, but a disk may keep one."""
    directories = sorted(store.results_directory.glob("*"))
    return [path for path in directories if (path / MANIFEST_FILE).exists() or filesystem.list_files(path)]


def _list_external_copies(store: Store) -> Iterator[str]:
    yield "their rows in your input files and tables"
    yield "what you exported or copied from this store before now"
    if not filesystem.is_local(store.root):
        yield "noncurrent object versions, if the bucket is versioned"
