"""The stage `train`: the numbered examples become `model` and `training_curve`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from whyrec.config.sections import Train
from whyrec.engine import placement
from whyrec.engine.adapter import Context
from whyrec.io import filesystem
from whyrec.model import training
from whyrec.model.checkpoints import Progress
from whyrec.model.data import ExampleFiles
from whyrec.model.ranks import find_device
from whyrec.schema.counters import CounterLabel
from whyrec.schema.model_tables import TRAINING_TABLES
from whyrec.schema.training_status import STATUS_FILE
from whyrec.store.output import Output, create_attempt_id
from whyrec.store.results import StoredTable, UncommittedResult
from whyrec.util.errors import UserError


class _Attempt(NamedTuple):
    model_directory: Path
    progress: Progress | None  # None on every rank but the first


def train(context: Context, settings: Train, **tables: StoredTable) -> None:
    files = ExampleFiles(*(tables[name].parts for name in TRAINING_TABLES))
    training.check_examples(files)
    attempt = _schedule_training(context, settings, partial(_run_attempt, files, settings, context.draft))
    if attempt.progress is None:
        raise SystemExit(0)  # under torchrun, the first rank alone continues
    model_files = filesystem.list_files(attempt.model_directory)
    filesystem.promote_files({file: context.draft.directory / "model" / file.name for file in model_files})
    context.writer.add_directory("model")
    curve = pl.DataFrame(attempt.progress.curve)
    context.write_output(Output({"training_curve": curve}, {CounterLabel.STEPS_CUT: attempt.progress.steps_cut}))


def _run_attempt(files: ExampleFiles, settings: Train, draft: UncommittedResult) -> _Attempt:
    model_directory = draft.scratch_directory / f"model-{create_attempt_id()}"
    progress = training.train(
        files, settings, draft.checkpoint_path, model_directory, draft.scratch_directory / STATUS_FILE
    )
    return _Attempt(model_directory, progress)


def _schedule_training(context: Context, settings: Train, run_attempt: Callable[[], _Attempt]) -> _Attempt:
    if placement.is_under_torchrun():
        return run_attempt()
    if settings.workers > 1:
        return _train_on_workers(context, settings.workers, run_attempt)
    if settings.in_driver or (settings.in_driver is None and not context.is_on_cluster):
        return run_attempt()
    task, kernel = placement.create_model_task(context, run_attempt)
    return task.collect(kernel)[0]


def _train_on_workers(context: Context, worker_count: int, run_attempt: Callable[[], _Attempt]) -> _Attempt:
    if not (context.is_on_cluster or placement.has_gpus(context.spark)) and find_device().type == "cuda":
        raise UserError(
            "This host has a GPU, which the local Spark session cannot assign to its workers. "
            "Start the job with torchrun, or set train.workers=1."
        )
    error_path = context.draft.scratch_directory / "user-error.txt"
    try:
        return placement.run_on_workers(context, partial(_record_user_error, run_attempt, error_path), worker_count)
    except Exception:
        if error_path.exists():
            raise UserError(error_path.read_text(encoding="utf-8")) from None
        raise


def _record_user_error(run_attempt: Callable[[], _Attempt], error_path: Path) -> _Attempt:
    """Write a `UserError` to `error_path`, because TorchDistributor reports only that a worker failed."""
    try:
        return run_attempt()
    except UserError as error:
        filesystem.write_text(error_path, str(error))
        raise
