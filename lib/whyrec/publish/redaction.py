"""Copy a result without its excluded data, for the stages that would take too long to recompute."""

from dataclasses import replace
from pkgutil import resolve_name

from whyrec.exclusions.erased_reviews import build_erasure_filter
from whyrec.io import filesystem
from whyrec.pipeline.job import Job
from whyrec.pipeline.registry import Redaction, Stage
from whyrec.store.releases import Release
from whyrec.store.results import Result
from whyrec.util.digests import digest_text


def redact_result(job: Job, release: Release, stage: Stage, redaction: Redaction) -> Result:
    """Return a copy of the result of `stage` in `release`, with `redaction` applied for the job's exclusions."""
    result = release.results[stage.name]
    erased_digests = sorted(job.exclusions.erased)
    pull_digests = sorted(job.exclusions.pull_digests) if stage.holds_quotes else []
    fingerprint = digest_text(repr([result.manifest.fingerprint, erased_digests, pull_digests]))
    if existing_copy := job.find_result(stage.name, fingerprint):
        return replace(existing_copy, recency=result.recency)

    uncommitted = job.store.create_uncommitted_result(stage.name, fingerprint)
    table_sizes = {name: size for name, size in result.manifest.tables.items() if name not in redaction.dropped_tables}
    for name in table_sizes:
        filesystem.copy_files(
            result.directory / name, uncommitted.directory / name, leave_out=redaction.rewritten_files
        )
    if redaction.rewrite_function:
        erasure_filter = build_erasure_filter(job.store, job.exclusions)
        resolve_name(redaction.rewrite_function)(
            result.directory, uncommitted.directory, erasure_filter, release.tables
        )
    manifest = result.manifest.model_copy(
        update={
            "fingerprint": fingerprint,
            "forgotten": erased_digests,
            "pulled": pull_digests,
            "tables": table_sizes,
            "model": release.get_model_fingerprint(result),
        }
    )
    return replace(uncommitted.commit(manifest), recency=result.recency)
