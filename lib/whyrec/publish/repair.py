"""Replace each result that holds an erased user, a pulled quote or an unavailable item, or uses a rejected model."""

from dataclasses import replace

import polars as pl

from whyrec.config.sections import Config, Section
from whyrec.pipeline.computing import get_or_compute_result
from whyrec.pipeline.job import Job
from whyrec.pipeline.registry import EVALUATE, REPAIR_VARIANTS, STAGES, TRAIN, Stage
from whyrec.publish.redaction import redact_result
from whyrec.store.migrations.manifests import get_applied_erasures
from whyrec.store.releases import Release
from whyrec.store.results import Result, filter_by_keys
from whyrec.util.messages import log_info

_MODEL_STAGES = (TRAIN.name, EVALUATE.name)


def repair_release(job: Job, release: Release, before: Stage | None = None) -> Release:
    """Return `release` with every invalid result replaced, or only those of the stages that precede `before`."""
    stages = STAGES[: STAGES.index(before)] if before else STAGES
    for stage in stages:
        if stage.produces_model:
            release = _replace_rejected_model(job, release)
        if stage.name not in release.results:
            continue
        reason = _find_repair_reason(job, release, stage)
        if reason:
            log_info(f"{stage.name}: {reason}, so it is {_describe_repair_action(job, stage)}")
            release = _replace_result(job, release, stage)
    return release


def _find_repair_reason(job: Job, release: Release, stage: Stage) -> str | None:
    """Return why the result of `stage` may not be published, or None if it is valid."""
    result = release.results[stage.name]
    if job.exclusions.erased - get_applied_erasures(result.manifest):
        return "made before a user was erased"
    if stage.holds_quotes and job.exclusions.pull_digests - set(result.manifest.pulled):
        return "made before a quote was pulled"
    if release.get_model_fingerprint(result) in job.rejected_models:
        return "made with a model that the gate has rejected"
    if _has_unavailable_items(release, stage):
        return "made before an item was marked unavailable"
    return None


def _has_unavailable_items(release: Release, stage: Stage) -> bool:
    """Return whether one of `stage.recommended_item_columns` lists an item that `release` marks as unavailable."""
    if not stage.recommended_item_columns:
        return False
    result = release.results[stage.name]
    items = release.tables.get("items")
    if items is None or result.manifest.inputs.get("items") == items.fingerprint:
        return False
    unavailable_ids = items.scan().filter(available=False).select("item_id").collect().to_series()
    if unavailable_ids.is_empty():
        return False
    matches = (
        filter_by_keys(result.tables[name].select(column).scan(), column, unavailable_ids)
        for name, column in stage.recommended_item_columns
        if name in result.tables  # an earlier version wrote fewer tables
    )
    return any(len(rows.head(1).collect()) for rows in matches)


def _describe_repair_action(job: Job, stage: Stage) -> str:
    if stage.redaction:
        return stage.redaction.description.format(root=job.store.quoted_root)
    return "made again from the stored tables"


def _replace_result(job: Job, release: Release, stage: Stage) -> Release:
    """Return `release` with the result of `stage` redacted, or recomputed from the stored tables."""
    if stage.redaction:
        return release.merge_results([redact_result(job, release, stage, stage.redaction)])
    old_result = release.results[stage.name]
    release = _replace_stale_inputs(job, release, old_result)
    settings = _restore_settings(old_result)
    if old_result.manifest.inputs:
        new_result = get_or_compute_result(job, stage, settings, release)
        recency = old_result.recency._replace(data_at=release.get_data_time(stage.inputs))
    else:
        new_result = _recompute_from_outputs(job, release, old_result, settings)
        recency = old_result.recency
    return release.merge_results([replace(new_result, recency=recency)])


def _replace_stale_inputs(job: Job, release: Release, result: Result) -> Release:
    for producer in STAGES:
        is_input = not set(producer.outputs).isdisjoint(result.manifest.inputs)
        if is_input and release.is_stale(release.results[producer.name]):
            log_info(f"{producer.name}: stale, and needed by {result.manifest.stage}, so it is made again")
            release = _replace_result(job, release, producer)
    return release


def _restore_settings(result: Result) -> Section:
    """Return the settings that `result` was computed with, except those that no longer exist."""
    section_type: type[Section] = type(getattr(Config(), result.manifest.stage))
    values = {key: value for key, value in result.manifest.settings.items() if key in section_type.model_fields}
    return section_type.model_validate(values)


def _recompute_from_outputs(job: Job, release: Release, result: Result, settings: Section) -> Result:
    """Recompute an ingested or imported `result` from its own tables, since the store does not hold its input."""
    variant = REPAIR_VARIANTS[result.manifest.stage]
    if variant.imported_table:
        rows = result.tables[variant.imported_table].read().with_columns(reviewed_at=pl.lit(None))
        return get_or_compute_result(job, variant, settings, release, rows=rows)
    return get_or_compute_result(job, variant, settings, release)


def _replace_rejected_model(job: Job, release: Release) -> Release:
    """Replace a rejected model and its scores with the last published ones that are not rejected, if any."""
    rejected_stages = _list_rejected_stages(job, release)
    if not rejected_stages:
        return release
    # Without the model's result, the other results must record which model they were computed from.
    release = release.merge_results(map(release.attach_model_fingerprint, release.results.values()))
    release = release.drop_stages(*rejected_stages)
    if TRAIN.name not in rejected_stages:
        return release
    fallback_results = _find_accepted_model_results(job)
    replacement = "the last good one" if TRAIN.name in fallback_results else "none"
    log_info(f"train: the gate has rejected this model, so {replacement} is used")
    return release.merge_results(fallback_results.values())


def _find_accepted_model_results(job: Job) -> dict[str, Result]:
    """Return, by stage, the model and scores of the newest release whose model is not rejected."""
    release = job.lease.hold_latest()
    while TRAIN.name in _list_rejected_stages(job, release):
        release = job.lease.hold_release(release.previous) or Release({})
    accepted_results = release.drop_stages(*_list_rejected_stages(job, release)).results
    return {name: accepted_results[name] for name in _MODEL_STAGES if name in accepted_results}


def _list_rejected_stages(job: Job, release: Release) -> list[str]:
    stage_names = [name for name in _MODEL_STAGES if name in release.results]
    return [name for name in stage_names if release.get_model_fingerprint(release.results[name]) in job.rejected_models]
