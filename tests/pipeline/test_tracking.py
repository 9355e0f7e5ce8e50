"""Model tracking and registration in a real MLflow with a SQLite backend."""

import logging
import os
import shutil
import socket
import warnings
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from mlflow import MlflowClient, MlflowException
from mlflow.protos.databricks_pb2 import ALREADY_EXISTS

from tests.conftest import Tables
from tests.model.test_training import TINY_SETTINGS, read_test_metrics, to_set_arguments


@pytest.fixture
def promote_model(whyrec):
    def train_gate_and_publish(out, *settings):
        lenient_options = to_set_arguments(
            "gate.min_usr=0", "gate.min_fcr=0", "gate.text_tolerance=9", "gate.rating_tolerance=9", *settings
        )
        stderr = whyrec(
            "run", "--out", out, "--from", "train", "--no-publish", *to_set_arguments(*TINY_SETTINGS), *lenient_options
        ).err
        return stderr + whyrec("gate", out, *lenient_options).err + whyrec("publish", out, *lenient_options).err

    return train_gate_and_publish


def get_database_uri(out):
    return f"sqlite:///{out}/whyrec-store/mlflow.db"


def test_mlflow_gets_the_run_and_a_server_that_is_down_loses_nothing(out, whyrec, monkeypatch):
    run = ("run", "--out", out, "--from", "train", *to_set_arguments(*TINY_SETTINGS))
    with socket.socket() as bound_socket:  # bound, but not listening
        bound_socket.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{bound_socket.getsockname()[1]}")
        stderr = whyrec(*run).err
        assert ("MLflow could not be reached" in stderr, "hunter2" in stderr) == (True, False)
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    for _ in range(2):
        assert whyrec(*run).err.count("unchanged") == 2
    client = MlflowClient(get_database_uri(out))
    (logged_run,) = client.search_runs([client.get_experiment_by_name("whyrec").experiment_id])
    assert (logged_run.data.params["width"], logged_run.info.status) == ("32", "FINISHED")
    assert logged_run.data.metrics["peter/test/BLEU-1"] == read_test_metrics(out)["peter", "BLEU-1"]
    assert logged_run.data.tags["data_fingerprint"] in str((out / "current" / "examples").resolve())
    curve = client.get_metric_history(logged_run.info.run_id, "validation_perplexity")
    assert [point.value for point in curve] == Tables(out, [])["training_curve"]["validation_perplexity"].to_list()
    assert {file.path for file in client.list_artifacts(logged_run.info.run_id)} == {
        "model",
        "samples.json",
        "verdict.json",
    }


@pytest.mark.slow
def test_the_champion_loads_and_predicts_and_moves_to_a_run_that_is_also_registered_under_another_name(
    out, whyrec, promote_model, monkeypatch
):
    promote_model(out)
    client = MlflowClient(get_database_uri(out), get_database_uri(out))
    first_version = client.get_model_version_by_alias("whyrec", "champion")
    whyrec("run", "--out", out, "--from", "train", "--no-publish", *to_set_arguments(*TINY_SETTINGS, "train.seed=2"))
    (second_run,) = [run.info for run in client.search_runs(["1"]) if run.info.run_id != first_version.run_id]
    client.create_registered_model("another")
    client.create_model_version("another", f"{second_run.artifact_uri}/model", second_run.run_id)
    promote_model(out, "train.seed=2")
    assert client.get_model_version_by_alias("whyrec", "champion").run_id == second_run.run_id

    monkeypatch.setenv("MLFLOW_TRACKING_URI", get_database_uri(out))
    expected = Tables(out, [])["predictions"].filter(system="peter").head(3)
    pairs = pd.DataFrame(expected.select("user_id", "item_id").to_dicts())
    predicted = mlflow.pyfunc.load_model("models:/whyrec@champion").predict(pairs)
    assert list(predicted["generated"]) == list(expected["generated"])
    assert list(predicted["predicted_rating"]) == pytest.approx(list(expected["predicted_rating"]), abs=1e-4)


@pytest.mark.slow
def test_a_rollback_uses_the_configured_names_and_registry(out, whyrec, promote_model, monkeypatch):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", registry := f"sqlite:///{out.parent}/registry.db")
    names = "mlflow.experiment=/Shared/reviews", "mlflow.registered_model=main.reviews.peter"
    for seed in (1, 2):
        promote_model(out, *names, f"train.seed={seed}")
    whyrec("rollback", out)
    client = MlflowClient(get_database_uri(out), registry)
    champion = client.get_run(client.get_model_version_by_alias("main.reviews.peter", "champion").run_id)
    assert champion.data.params["seed"] == "1"
    assert client.get_experiment(champion.info.experiment_id).name == "/Shared/reviews"
    assert not MlflowClient(get_database_uri(out), get_database_uri(out)).search_registered_models()


@pytest.mark.slow
def test_a_copied_store_has_separate_models_and_a_deleted_experiment_is_reported(out, promote_model, tmp_path):
    promote_model(out)
    initial_paths = sorted(out.rglob("*"))
    promote_model(copy := shutil.copytree(out, tmp_path / "copy", symlinks=True), "train.seed=2")
    assert sorted(out.rglob("*")) == initial_paths
    assert len(list(copy.glob("whyrec-store/mlflow-artifacts/*/artifacts/model/MLmodel"))) == 2
    client = MlflowClient(get_database_uri(copy), get_database_uri(copy))
    assert all(version.source.startswith(copy.as_uri()) for version in client.search_model_versions())

    client.delete_experiment("1")
    assert "'whyrec' has been deleted. Restore it with" in promote_model(copy, "train.seed=3")
    assert (copy / "current" / "model").resolve().parent.name not in {path.name for path in initial_paths}


@pytest.mark.slow
def test_a_rollback_uploads_a_model_again_if_its_run_was_deleted(out, whyrec, promote_model, monkeypatch):
    def report_existing_model(*_):
        raise MlflowException("The model exists.", ALREADY_EXISTS)  # as Unity Catalog does

    promote_model(out)
    client = MlflowClient(get_database_uri(out), get_database_uri(out))
    deleted_run = client.get_model_version_by_alias("whyrec", "champion").run_id
    monkeypatch.setattr(MlflowClient, "create_registered_model", report_existing_model)
    promote_model(out, "train.seed=2")
    client.delete_run(deleted_run)
    shutil.rmtree(out / "whyrec-store" / "mlflow-artifacts" / deleted_run)

    for name in ("MLFLOW_HTTP_REQUEST_TIMEOUT", "MLFLOW_HTTP_REQUEST_MAX_RETRIES"):
        monkeypatch.delenv(name, raising=False)
    loggers = [logging.getLogger(name) for name in ("mlflow", "alembic", "urllib3")]
    for logger in loggers:
        monkeypatch.setattr(logger, "level", logging.INFO)
    environment = dict(os.environ)
    with warnings.catch_warnings(record=True, action="always") as caught:
        whyrec("rollback", out)
    assert dict(os.environ) == environment
    assert {logger.level for logger in loggers} == {logging.INFO}
    assert not [warning for warning in caught if "input_example" in str(warning.message)]

    champion = client.get_model_version_by_alias("whyrec", "champion")
    assert client.get_run(champion.run_id).data.params["seed"] == "1"
    assert len(mlflow.pyfunc.load_model(champion.source).predict(pd.DataFrame({"item_id": ["i1"]}))) == 1
    assert "torch==" in Path(mlflow.pyfunc.get_model_dependencies(champion.source)).read_text()
