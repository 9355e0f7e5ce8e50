"""Run the stages: reuse the stored results, compute the others, and publish at the end."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from importlib.util import find_spec
from pkgutil import resolve_name

import polars as pl

from whyrec.config.sections import Config
from whyrec.config.taxonomy import read_taxonomy
from whyrec.io.sources import TABLE_PREFIX
from whyrec.pipeline.computing import get_or_compute_result
from whyrec.pipeline.inputs import Input, Sources, list_sources
from whyrec.pipeline.job import Job
from whyrec.pipeline.registry import EVALUATE, IMPORT, STAGE_NAMES, STAGES, TRAIN, Stage
from whyrec.publish.publishing import publish_run
from whyrec.publish.repair import repair_release
from whyrec.runner.ingestion import ingest_without_erased_users
from whyrec.runner.unmatched import describe_unmatched_entries
from whyrec.store.releases import Release, Store
from whyrec.store.results import Recency, Result
from whyrec.store.runs import UNNAMED_RUN, Run, RunRecord
from whyrec.tracking.uploads import upload_results
from whyrec.util.errors import InsufficientDataError, UserError
from whyrec.util.messages import log_info


@dataclass(frozen=True)
class RunRequest:
    store: Store
    stages: Sequence[Stage] = STAGES
    inputs: Sequence[Input] = ()
    catalogue: Sequence[Input] = ()
    config: Config = field(default_factory=Config)
    publish: bool = True
    may_end_early: bool = False  # if so, skip the stages that have too little data
    events: Sequence[Input] = ()
    name: str | None = None  # calls of one name are one run, with one set of input files and one release to build on
    force: bool = False  # publish although a check or the gate fails


def run_pipeline(request: RunRequest) -> list[Result]:
    """Run `request.stages`, publish unless `request.publish` is false, and return the stages' results."""
    config = request.config
    _validate_request(request)
    inputs_by_kind = {"files": request.inputs, "catalogue": request.catalogue, "event_files": request.events}
    dataframes = (each for inputs in inputs_by_kind.values() for each in inputs if hasattr(each, "sparkSession"))
    spark = next((dataframe.sparkSession for dataframe in dataframes), None)
    with Job.start(request.store, config, spark, _find_spark_feature(request)) as job:
        for stage in request.stages:
            if stage.prepare_function:
                resolve_name(stage.prepare_function)(getattr(config, stage.name), job.spark)
        current_run = _open_run(job, request)
        sources = Sources()
        if request.stages[0].reads_files:
            sources = list_sources(inputs_by_kind, current_run, bool(request.name), job.spark)
        if current_run.record.base is None or not request.name:
            current_run.set_base_release(job.lease.hold_latest())
        results, release = _run_stages(job, request, current_run, sources)
        for message in describe_unmatched_entries(job, config.exclude, release):
            log_info(message)
        if request.publish:
            publish_run(job, current_run, config, force=request.force)
        _upload_model_results(job, current_run, results)
    return results


def _find_spark_feature(request: RunRequest) -> str | None:
    """Return a feature that `request` uses and that the embedded engine lacks, if there is one."""
    inputs = (*request.inputs, *request.catalogue, *request.events)
    if any(isinstance(name, str) and name.startswith(TABLE_PREFIX) for name in inputs):
        return f"a {TABLE_PREFIX} input"
    features = (getattr(request.config, stage.name).get_spark_feature() for stage in request.stages)
    return next(filter(None, features), None)


def _upload_model_results(job: Job, run: Run, results: Sequence[Result]) -> None:
    """Send the model and its scores to MLflow, if `results` include either."""
    stage_names = {result.manifest.stage for result in results}
    if stage_names & {TRAIN.name, EVALUATE.name}:
        run_results = run.build_release().results
        evaluation = run_results[EVALUATE.name] if EVALUATE.name in stage_names else None
        upload_results(job.store, job.mlflow, run_results[TRAIN.name], evaluation)


def _open_run(job: Job, request: RunRequest) -> Run:
    """Return the waiting run that `request` continues, or a new run."""
    name = request.name or (None if request.publish else UNNAMED_RUN)
    run = job.lease.hold_run(name) if name else Run.open(job.store, None)
    if not run.is_waiting:  # a name can be reused
        run.record = RunRecord()
    if run.name is not None:
        return run
    unnamed_run = job.lease.hold_run(UNNAMED_RUN)
    if unnamed_run.is_waiting:  # continue from the stages that ran with --no-publish
        preceding_stages = STAGE_NAMES[: STAGE_NAMES.index(request.stages[0].name)]
        for stage, result in unnamed_run.open_results().items():
            if stage in preceding_stages:
                run.add_result(result)
    return run


def _run_stages(job: Job, request: RunRequest, run: Run, sources: Sources) -> tuple[list[Result], Release]:
    """Return the results of `request.stages`, and the unpublished release that includes them."""
    release = run.build_release()
    results = list[Result]()
    missing_tables = set[str]()
    if request.force:  # the publish will promote the run's model, so `recommend` must use it
        job = replace(job, rejected_models=frozenset())
    for stage in request.stages:
        if missing_tables & set(stage.inputs):
            continue
        if stage.repairs_inputs:
            release = repair_release(job, release, before=stage)
        if stage == request.stages[0]:
            _require_input_results(request, release)
        try:
            if stage.reads_files:
                job, result = ingest_without_erased_users(job, request.config, release, sources)
            else:
                result = get_or_compute_result(job, stage, getattr(request.config, stage.name), release)
        except InsufficientDataError as error:
            if not (request.may_end_early and results):
                raise
            log_info(f"{stage.name}: left out. {error}")
            missing_tables |= set(stage.outputs)
            continue
        data_at = release.get_data_time(stage.inputs) if stage.inputs else run.record.listed_at
        result = _assign_recency(result, data_at, release)
        run.add_result(result)
        release = release.merge_results([result])
        results.append(result)
    return results, release


def _assign_recency(result: Result, data_at: datetime | None, release: Release) -> Result:
    """Return `result` with a recency no lower than that of the result it replaces in `release`, despite clock skew."""
    now = datetime.now(UTC)
    recency = Recency(data_at or now, now)
    replaced_recency = release.recency.get(result.manifest.stage, recency)
    return replace(result, recency=Recency(*map(max, recency, replaced_recency)))


def import_examples(store: Store, rows: pl.DataFrame, config: Config, force: bool = False) -> Result:
    """Publish `rows` as the result of the stage `examples`."""
    with Job.start(store, config) as job:
        run = Run.open(store, None)
        latest = job.lease.hold_latest()
        result = get_or_compute_result(job, IMPORT, config.examples, latest, rows=rows)
        result = _assign_recency(result, None, latest)
        run.add_result(result)
        publish_run(job, run, config, force=force)
    return result


def can_train() -> bool:
    return all(map(find_spec, ("torch", "safetensors", "mlflow")))


def _validate_request(request: RunRequest) -> None:
    """Raise `UserError` for a missing library or an invalid argument, before any work is done."""
    if any(stage.needs_train_extra for stage in request.stages) and not can_train():
        raise UserError(
            "Training needs an extra: pip install '.[train]' in whyrec's directory. "
            "Or run --to justify, and then --from recommend."
        )
    for stage in request.stages:
        if stage.validate_function:
            resolve_name(stage.validate_function)(getattr(request.config, stage.name))
    _require_inputs(request)
    read_taxonomy(request.config.aspects.taxonomy)


def _require_inputs(request: RunRequest) -> None:
    if not request.stages[0].reads_files and (request.inputs or request.catalogue or request.events):
        raise UserError(f"A run from {request.stages[0].name} reads the tables in --out. Leave the input out.")
    if request.stages[0].reads_files and not request.inputs:
        raise UserError("Name the reviews to read, or give --from STAGE to go on from the tables in --out.")


def _require_input_results(request: RunRequest, release: Release) -> None:
    """Raise unless `release` has a current version of each table that the stages read and do not write."""
    output_tables = {name for stage in request.stages for name in stage.outputs}
    required_tables = {name for stage in request.stages for name in stage.inputs} - output_tables
    for producer in (stage for stage in STAGES if required_tables & set(stage.outputs)):
        result = release.results.get(producer.name)
        if result is None or release.is_stale(result):
            state = "has no result" if result is None else "has only a stale result"
            raise UserError(
                f"{request.store.root} {state} of {producer.name}. Start the run at {producer.name} or before it."
            )
