"""Stream a training's progress to MLflow while it runs.

A subprocess does this, so that a slow server cannot block training, and a killed job is still marked as KILLED.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any

from pydantic import BaseModel

from whyrec.config.sections import Mlflow
from whyrec.io.filesystem import format_address
from whyrec.schema.training_status import STATUS_FILE, TrainingStatus
from whyrec.store.releases import Store
from whyrec.store.results import UncommittedResult
from whyrec.tracking import uploads

_POLL_SECONDS = 1
_RETRY_SECONDS = 30
_SHUTDOWN_TIMEOUT_SECONDS = 20  # how long the job waits for the subprocess to send the final status


class _Training(BaseModel):
    root: str
    mlflow: Mlflow
    result_name: str
    fingerprint: str
    settings: dict[str, Any]
    inputs: dict[str, str]


@contextmanager
def track_training(
    store: Store, mlflow: Mlflow, uncommitted: UncommittedResult, settings: dict[str, Any], inputs: dict[str, str]
) -> Iterator[None]:
    """Stream the status of the training that writes `uncommitted`, for the duration of the block."""
    if not uploads.can_track(store) or os.environ.get("RANK", "0") != "0":
        yield
        return
    mlflow = uploads.merge_saved_settings(store, mlflow)
    training = _Training(
        root=format_address(store.root),
        mlflow=mlflow,
        result_name=uncommitted.directory.name,
        fingerprint=uncommitted.fingerprint,
        settings=settings,
        inputs=inputs,
    )
    # A new session, so that the subprocess survives a signal to the job's process group.
    options: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
    process = subprocess.Popen(
        [sys.executable, "-m", __name__, training.model_dump_json()], stdin=subprocess.PIPE, **options
    )
    final_status = "KILLED"
    try:
        yield
        final_status = "FINISHED"
    except Exception:
        final_status = "FAILED"
        raise
    finally:
        with suppress(subprocess.TimeoutExpired):
            process.communicate(final_status.encode(), _SHUTDOWN_TIMEOUT_SECONDS)
        process.kill()  # what it has not sent is sent with the results
        process.wait()


def _stream_status(training: _Training) -> None:
    """Poll the status file until the job writes its final status to stdin, or dies and so closes stdin."""
    store = Store(training.root)
    status_path = (
        UncommittedResult(store.results_directory / training.result_name, training.fingerprint).scratch_directory
        / STATUS_FILE
    )
    client: Any = None
    run_id = ""
    sent_status = TrainingStatus()
    delay_seconds = 0
    final_status = ""
    stdin_future = ThreadPoolExecutor(1).submit(sys.stdin.read)  # Windows cannot `select` on a pipe
    while not final_status:
        if wait([stdin_future], delay_seconds).done:
            final_status = stdin_future.result() or "KILLED"
        try:
            if not run_id:
                client, experiment_id = uploads.connect_client(store, training.mlflow)
                new_run_id = uploads.find_or_create_run(
                    client, experiment_id, training.result_name, training.fingerprint, training.inputs
                )
                client.update_run(new_run_id, "RUNNING")
                uploads.log_start(client, new_run_id, training.settings, training.inputs)
                run_id = new_run_id
            status = (
                TrainingStatus.model_validate_json(status_path.read_bytes()) if status_path.exists() else sent_status
            )
            if status != sent_status:
                uploads.log_curve(client, run_id, status.curve)
                gauges = [(name, value, status.step) for name, value in status.gauges.items()]
                uploads.log_metrics(client, run_id, gauges)
                sent_status = status
            if final_status:
                client.set_terminated(run_id, final_status)
            delay_seconds = _POLL_SECONDS
        except Exception:  # the job reports the cause when it uploads the results
            delay_seconds = _RETRY_SECONDS


if __name__ == "__main__":
    with uploads.silence_mlflow():
        _stream_status(_Training.model_validate_json(sys.argv[1]))
