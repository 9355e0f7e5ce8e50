"""Resolve a run's inputs to sources: files and tables, each with its version."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from whyrec.io import filesystem
from whyrec.io.sources import TABLE_PREFIX, FrameSource, Source, find_sources
from whyrec.store.runs import Run
from whyrec.util.errors import UserError
from whyrec.util.messages import log_info

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Input = Any  # a path, a glob, `table:` and a name, or a Spark DataFrame
Sources = dict[str, list[Source]]  # by the argument of the stage `ingest`


def list_sources(
    inputs_by_kind: Mapping[str, Sequence[Input]], run: Run, reuse_listing: bool, spark: "SparkSession | None"
) -> Sources:
    """Resolve `inputs_by_kind` and record the sources in `run`.

    With `reuse_listing`, return the sources that the run's first call recorded, if there are any.
    """
    for input_spec in chain.from_iterable(inputs_by_kind.values()):
        if not (isinstance(input_spec, str | PathLike) or hasattr(input_spec, "sparkSession")):
            raise UserError(f"An input is a Spark DataFrame, a path or {TABLE_PREFIX}NAME, and not {type(input_spec)}.")
    arguments = [*map(_format_input, inputs_by_kind["catalogue"] or [""]), *map(_format_input, inputs_by_kind["files"])]
    arguments += [f"events {_format_input(input_spec)}" for input_spec in inputs_by_kind["event_files"]]
    if reuse_listing and run.record.inputs:
        return _restore_recorded_sources(inputs_by_kind, run, arguments)
    run.record.arguments = arguments
    run.record.listed_at = datetime.now(UTC)
    sources = Sources()
    listed_paths = set[Path]()
    for kind in ("catalogue", "event_files", "files"):  # the first two may be inside the reviews' directory
        inputs = inputs_by_kind[kind]
        files, notes = find_sources(
            [str(input_spec) for input_spec in inputs if _is_path(input_spec)], run.store.data_directory
        )
        frames = [
            _create_frame_source(input_spec, argument_index, spark)
            for argument_index, input_spec in enumerate(inputs)
            if not _is_path(input_spec)
        ]
        sources[kind] = [file for file in files if file.path not in listed_paths] + frames
        listed_paths.update(file.path for file in files)
        for note in notes:
            log_info(note)
    run.record.inputs = {
        kind: [(str(source.path), source.input_index, source.version) for source in entries]
        for kind, entries in sources.items()
    }
    return sources


def _is_path(input_spec: Input) -> bool:
    return not hasattr(input_spec, "sparkSession") and not str(input_spec).startswith(TABLE_PREFIX)


def _format_input(input_spec: Input) -> str:
    return (
        filesystem.format_address(filesystem.resolve_path(str(input_spec)))
        if _is_path(input_spec) and input_spec
        else str(input_spec)
    )


def _create_frame_source(input_spec: Input, argument_index: int, spark: "SparkSession | None") -> Source:
    from whyrec.engine import catalog
    from whyrec.engine.session import start_spark

    if not isinstance(input_spec, str):
        return FrameSource(Path("DataFrame"), argument_index, (0, catalog.create_unknown_version()), frame=input_spec)
    version = catalog.get_current_version(spark or start_spark(), input_spec.removeprefix(TABLE_PREFIX))
    return FrameSource(Path(input_spec), argument_index, (0, version))


def _restore_recorded_sources(inputs_by_kind: Mapping[str, Sequence[Input]], run: Run, arguments: list[str]) -> Sources:
    restart_hint = f"Use another name, or first give that run up: {run.format_command('publish')} --discard"
    if arguments != run.record.arguments:
        raise UserError(f"The run {run.name!r} is waiting, and was started on other input. {restart_hint}")
    log_info(f"The run {run.name!r} keeps to its input as it was at its first call. For newer input: {restart_hint}")

    def restore_source(kind: str, path: str, argument_index: int, file_version: tuple[int, str]) -> Source:
        if not _is_path(path):
            return FrameSource(Path(path), argument_index, file_version)
        input_spec = list(filter(_is_path, inputs_by_kind[kind]))[argument_index]
        return Source(
            filesystem.make_path_like(filesystem.resolve_path(input_spec), path), argument_index, file_version
        )

    return {
        kind: [restore_source(kind, *entry) for entry in entries] for kind, entries in (run.record.inputs or {}).items()
    }
