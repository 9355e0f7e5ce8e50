"""Run `ingest`, and complete the erasures whose reviews the store sees for the first time."""

import re
from dataclasses import replace
from datetime import timedelta

import polars as pl

from whyrec.config.sections import Config
from whyrec.exclusions.erased_reviews import record_ingested_erasures
from whyrec.exclusions.shared_names import build_shared_name_error, find_shared_name_reviews
from whyrec.pipeline.computing import get_or_compute_result
from whyrec.pipeline.inputs import Sources
from whyrec.pipeline.job import Job
from whyrec.pipeline.registry import INGEST
from whyrec.store.digest_key import open_key
from whyrec.store.exclusions import update_exclusions
from whyrec.store.garbage import delete_garbage
from whyrec.store.leases import Lease
from whyrec.store.releases import Release
from whyrec.store.results import Result

_NAME = re.compile(r"[^\d@_]+")


def ingest_without_erased_users(job: Job, config: Config, release: Release, sources: Sources) -> tuple[Job, Result]:
    """Return the result, and `job` with the content digests that it has added to the exclusions."""
    result = get_or_compute_result(job, INGEST, config.ingest, release, **sources)
    if names := _find_unchecked_names(job, config, result):
        _reject_shared_names(job, config, release, sources, names)
    if record_ingested_erasures(job.store, result):  # copies of those reviews may exist under other names
        job = job.reload_shared_state()
        result = get_or_compute_result(job, INGEST, config.ingest, release, **sources)
    return job, result


def _find_unchecked_names(job: Job, config: Config, result: Result) -> dict[str, str]:
    """Return, with its digest, each newly erased name that has several input rows and had no stored review."""
    unseen_digests = {digest for digest, erasure in job.new_exclusions.erasures.items() if not erasure.review_ids}
    if not unseen_digests:
        return {}
    key = open_key(job.store, job.exclusions.key_id)
    digests = unseen_digests.intersection(result.tables["erasures"].read().filter(pl.col("rows") > 1)["digest"])
    names = filter(_NAME.fullmatch, config.exclude.users)
    return {name: digest for name in names if (digest := key.digest_user(name)) in digests}


def _reject_shared_names(job: Job, config: Config, release: Release, sources: Sources, names: dict[str, str]) -> None:
    """Only an ingest with their rows shows whether `names` are shared. If so, `whyrec erase` chooses from it."""
    with Lease.acquire(job.store) as lease:
        trial_job = replace(job, lease=lease, exclusions=job.exclusions.remove_entries(set(names.values())))
        trial_result = get_or_compute_result(trial_job, INGEST, config.ingest, release, **sources)
        if shared_names := find_shared_name_reviews(job.store, names):
            update_exclusions(job.store, lambda stored: stored.remove_entries({names[name] for name in shared_names}))
            raise build_shared_name_error(job.store, *shared_names.popitem())
    delete_garbage(job.store, [trial_result.directory], timedelta(0))
