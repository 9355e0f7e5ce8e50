"""Compute one stage's result, or reuse the stored result that has the same fingerprint."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pkgutil import resolve_name
from typing import Any

from whyrec.config.sections import Section
from whyrec.exclusions.erased_reviews import build_erasure_filter
from whyrec.exclusions.pulled_sentences import resolve_pulled_quotes
from whyrec.io.sources import FORMATS, Source
from whyrec.pipeline import progress
from whyrec.pipeline.fingerprints import compute_fingerprint
from whyrec.pipeline.job import Job
from whyrec.pipeline.registry import IMPORT, INGEST, STAGES, Stage
from whyrec.report.diagnostics import iter_stage_diagnostics
from whyrec.schema.tables import TABLES
from whyrec.store.output import Output, Tables
from whyrec.store.releases import Release
from whyrec.store.results import CACHE_PREFIX, InputSummary, Manifest, Result, UncommittedResult
from whyrec.store.reuse import PreviousResultCache
from whyrec.tracking.live import track_training
from whyrec.util.digests import digest_text
from whyrec.util.errors import UserError
from whyrec.util.messages import log_info

_COMPRESSION_RATIO = 4  # of review text in gzip, Parquet or Excel
_QUOTING_TABLES = {name for stage in STAGES if stage.holds_quotes for name in stage.outputs}


@dataclass(frozen=True)
class _Lineage:
    """The fields of `Manifest` that record what a result was computed from."""

    fingerprint_afresh: str
    method: str
    inputs: dict[str, str]
    forgotten: list[str]
    pulled: list[str]
    model: str


@dataclass(frozen=True)
class _StageCall:
    """A stage with all that its function is called with."""

    stage: Stage
    settings: Section
    arguments: dict[str, Any]
    previous_result: Result | None
    base_fingerprint: str  # excludes the stage's previous outputs
    fingerprint: str


def get_or_compute_result(job: Job, stage: Stage, settings: Section, release: Release, **arguments: Any) -> Result:
    """Return the stored result of `stage` that has the same fingerprint, or compute a new one.

    The stage's function receives `arguments`, its input tables from `release`, and the exclusions of `job`.
    """
    call = _prepare_call(job, stage, settings, release, arguments)
    result = job.find_result(stage.name, call.fingerprint)
    if result:
        log_info(f"{stage.name}: unchanged")
    else:
        result = _compute_result(job, call, release)
    for message in iter_stage_diagnostics(result):
        log_info(f"{stage.name}: {message}")
    return result


def _prepare_call(
    job: Job, stage: Stage, settings: Section, release: Release, extra_arguments: dict[str, Any]
) -> _StageCall:
    tables = release.tables
    arguments = extra_arguments | {name: tables[name] for name in _list_input_tables(stage, tables)}
    if stage.applies_erasures:
        arguments["erased"] = build_erasure_filter(job.store, job.exclusions)
    if stage.applies_pulls:
        arguments["exclude"] = resolve_pulled_quotes(job.store, job.exclusions, tables)

    base_fingerprint = compute_fingerprint(stage, settings, arguments)
    full_fingerprint = base_fingerprint
    previous_result = release.results.get(stage.name)
    if previous_result and stage.previous_outputs and settings.is_compatible_with(previous_result.manifest.settings):
        arguments |= {name: table for name, table in previous_result.tables.items() if name in stage.previous_outputs}
        full_fingerprint = _chain_fingerprint(base_fingerprint, previous_result.manifest)
    return _StageCall(stage, settings, arguments, previous_result, base_fingerprint, full_fingerprint)


def _list_input_tables(stage: Stage, tables: Tables) -> list[str]:
    return [name for name in stage.inputs + stage.optional_inputs if name in tables]


def _chain_fingerprint(base_fingerprint: str, previous_manifest: Manifest) -> str:
    """Return the fingerprint of a result whose inputs include the outputs of the stage's previous result."""
    if previous_manifest.fingerprint_afresh == base_fingerprint:  # a rerun, which must not build on its own result
        return previous_manifest.fingerprint
    return digest_text(base_fingerprint + previous_manifest.fingerprint)


def _trace_lineage(job: Job, call: _StageCall, release: Release) -> _Lineage:
    """Return the lineage of the call's result. It honours an exclusion only if all of its input tables do."""
    stage = call.stage
    producers = {name: release.producers[name] for name in _list_input_tables(stage, release.tables)}

    erased_digests: list[Iterable[str]] = [producer.manifest.forgotten for producer in producers.values()]
    if stage.applies_erasures:
        erased_digests = [job.exclusions.erased]

    pull_digests: list[Iterable[str]] = []
    if stage.holds_quotes:
        pull_digests += [producer.manifest.pulled for name, producer in producers.items() if name in _QUOTING_TABLES]
    if stage.applies_pulls:
        pull_digests.append(job.exclusions.pull_digests)

    model_fingerprint = ""
    if stage.produces_model:
        model_fingerprint = call.fingerprint
    elif "model" in producers:
        model_fingerprint = release.get_model_fingerprint(producers["model"])

    recorded_inputs = () if stage.rewrites_previous_result else stage.inputs
    return _Lineage(
        fingerprint_afresh=call.base_fingerprint,
        method=compute_fingerprint(stage, call.settings, {}),
        inputs={name: producers[name].manifest.fingerprint for name in recorded_inputs},
        forgotten=_intersect_digests(erased_digests),
        pulled=_intersect_digests(pull_digests),
        model=model_fingerprint,
    )


def _intersect_digests(digest_lists: Sequence[Iterable[str]]) -> list[str]:
    return sorted(set(digest_lists[0]).intersection(*digest_lists[1:])) if digest_lists else []


def _compute_result(job: Job, call: _StageCall, release: Release) -> Result:
    """Run the stage's function and commit what it writes. A declared output that it does not write is empty."""
    stage = call.stage
    lineage = _trace_lineage(job, call, release)
    engine = job.engine_selector.create_engine(_estimate_input_bytes(call, release))
    # A stage without input tables validates its input files before it starts Spark.
    if stage.inputs and stage.starts_spark_early:
        engine.start_in_background()
    from whyrec.engine.adapter import Context  # slow to import, and not needed if everything is reused

    start_time = time.monotonic()
    uncommitted = job.store.create_uncommitted_result(stage.name, call.fingerprint)
    context = Context(uncommitted, engine, job.partitions)
    context.previous_cache = PreviousResultCache.from_result(call.previous_result, lineage.method)
    settings_json = call.settings.model_dump(mode="json")
    with (
        discard_on_failure(uncommitted),
        engine.activate(),
        progress.show_progress(stage.name, lambda: context.session),
    ):
        tracking = track_training(job.store, job.mlflow, uncommitted, settings_json, lineage.inputs)
        with tracking if stage.produces_model else nullcontext():
            resolve_name(stage.function)(context, call.settings, **call.arguments)
        written_tables = context.writer.get_tables()
        empty_tables = {name: TABLES[name].empty for name in stage.outputs if name not in written_tables}
        tables = context.write_output(Output(empty_tables))
        manifest = Manifest(
            stage=stage.name,
            fingerprint=call.fingerprint,
            **asdict(lineage),
            settings=settings_json,
            tables={name: tables[name].size for name in stage.outputs},
            cache={name: table.size for name, table in tables.items() if name.startswith(CACHE_PREFIX)},
            counts=context.writer.get_counts(),
            **_describe_input(call, context.sources),
            notes=context.notes,
            seconds=round(time.monotonic() - start_time - context.startup_seconds, 2),
            finished_at=datetime.now(UTC),
        )
        return uncommitted.commit(manifest, call.previous_result)


def _estimate_input_bytes(call: _StageCall, release: Release) -> int:
    """Return the uncompressed size of the job's input: the call's files, or else what `release` was computed from."""
    if call.stage.reads_files:
        sources = (source for kind in ("files", "catalogue", "event_files") for source in call.arguments.get(kind, ()))
        return sum(map(_estimate_source_bytes, sources))
    first_stage = INGEST if INGEST.name in release.results else IMPORT
    return sum(table.size.bytes for name, table in release.tables.items() if name in first_stage.outputs)


def _estimate_source_bytes(source: Source) -> int:
    is_plain_text = FORMATS.get(source.path.suffix.lower()) in ("csv", "json")
    return source.byte_count * (1 if is_plain_text else _COMPRESSION_RATIO)


def _describe_input(call: _StageCall, summaries: list[InputSummary]) -> dict[str, Any]:
    """Return the manifest's fields that the next publish checks its input against. An erasure reads no files."""
    if call.stage.rewrites_previous_result and call.previous_result:
        manifest = call.previous_result.manifest
        return {"sources": manifest.sources, "input_files": manifest.input_files}
    files: Sequence[Source] = call.arguments.get("files", ())
    return {"sources": summaries, "input_files": {str(file): file.version[0] for file in files}}


@contextmanager
def discard_on_failure(uncommitted: UncommittedResult) -> Iterator[None]:
    """Discard `uncommitted` if the block raises. Report a worker's `UserError` or a full disk as a `UserError`."""
    try:
        yield
    except BaseException as error:
        uncommitted.discard()
        worker_error = re.search(r"errors\.UserError: (.*)", str(error))  # the JVM passes on only an error's text
        if worker_error and not isinstance(error, UserError):
            raise UserError(worker_error[1]) from None
        if re.search("No space left on device|Disk quota exceeded", str(error)):
            store_root = uncommitted.directory.parents[2]
            raise UserError(
                f"The disk is full: that of {store_root}, or Spark's scratch space (spark.local.dir). "
                "The last release is intact. Free some space, for example with `whyrec gc`, and run again."
            ) from None
        raise
