"""Live tracking in a real MLflow, for training jobs that finish, fail or are killed."""

import os
import signal
import socket

import pytest
from mlflow import MlflowClient

from tests.conftest import start_process, wait_until
from tests.model.test_training import TINY_SETTINGS, to_set_arguments
from tests.pipeline.test_tracking import get_database_uri
from whyrec.model.recipes import Stepper
from whyrec.tracking import live as live_tracking


@pytest.fixture
def out(out):
    MlflowClient(get_database_uri(out)).search_experiments()  # two processes must not create its tables concurrently
    return out


def list_runs(out):
    return MlflowClient(get_database_uri(out)).search_runs(["1"])


def build_train_arguments(out, *settings):
    return "run", "--out", out, "--from", "train", "--to", "train", *to_set_arguments(*TINY_SETTINGS, *settings)


def test_the_run_is_live_then_fails_with_the_job_and_a_resumed_job_continues_it(out, whyrec, monkeypatch):
    original_step = Stepper.step
    live_runs = []

    def step_or_fail(self, batch, number, plateaus):
        if number == 15 and not live_runs:
            wait_until(
                lambda: any("examples_per_second" in run.data.metrics for run in list_runs(out)), lambda: list_runs(out)
            )
            live_runs.extend(list_runs(out))
            raise RuntimeError("out of memory")
        return original_step(self, batch, number, plateaus)

    monkeypatch.setattr(Stepper, "step", step_or_fail)
    with pytest.raises(RuntimeError, match="out of memory"):
        whyrec(*build_train_arguments(out, "train.checkpoint_seconds=0"))
    (live_run,) = live_runs
    assert (live_run.info.status, live_run.data.params["width"]) == ("RUNNING", "32")
    assert {"validation_perplexity", "system/peak_memory_megabytes"} <= live_run.data.metrics.keys()
    assert "example_tokens" in {dataset_input.dataset.name for dataset_input in live_run.inputs.dataset_inputs}
    assert [run.info.status for run in list_runs(out)] == ["FAILED"]
    whyrec(*build_train_arguments(out))
    assert [(run.info.run_id, run.info.status) for run in list_runs(out)] == [(live_run.info.run_id, "FINISHED")]


@pytest.mark.slow
def test_the_run_of_a_killed_job_ends_as_killed(out, tmp_path):
    def has_status(status):
        return lambda: [run.info.status for run in list_runs(out)] == [status]

    endless_arguments = build_train_arguments(out, "train.epochs=100000", "train.max_steps=0", "train.recipe=published")
    with start_process(("whyrec", *endless_arguments), None, log := tmp_path / "log") as job:
        wait_until(has_status("RUNNING"), log.read_text)
        os.killpg(job.pid, signal.SIGKILL)
    wait_until(has_status("KILLED"), lambda: list_runs(out))


@pytest.mark.slow
def test_a_server_that_never_responds_does_not_block_training(out, whyrec, monkeypatch):
    monkeypatch.setattr(live_tracking, "_SHUTDOWN_TIMEOUT_SECONDS", 0)
    monkeypatch.setattr("whyrec.tracking.uploads._upload_to_run", lambda *_: None)  # skip the upload after training
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{unresponsive_server.getsockname()[1]}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "100000")
        whyrec(*build_train_arguments(out))
    assert (out / "current" / "model" / "weights.safetensors").exists()
