"""Upload committed results to MLflow. They are in the store first, so an unavailable server loses nothing."""

import json
import logging
import os
import re
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import polars as pl

from whyrec.config.sections import Mlflow
from whyrec.io import filesystem
from whyrec.store.releases import Release, Store
from whyrec.store.results import Result
from whyrec.store.verdicts import Verdict, read_verdicts
from whyrec.util.digests import digest_text
from whyrec.util.errors import UserError
from whyrec.util.messages import log_warning

_SAMPLE_COUNT = 50
_QUIET_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
_VERBOSE_LOGGERS = ("mlflow", "alembic", "urllib3")
_ALREADY_EXISTS_CODES = ("RESOURCE_ALREADY_EXISTS", "ALREADY_EXISTS")  # Unity Catalog answers with the second
_ARTIFACT_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def upload_results(store: Store, settings: Mlflow, training: Result, evaluation: Result | None) -> None:
    """Upload `training` and `evaluation` to the model's MLflow run. An upload without a receipt is retried later."""
    settings = merge_saved_settings(store, settings)
    if unsent := _find_unsent_results(store, settings, training, evaluation):
        _upload_to_run(store, settings, training, lambda client, run_id: _log_results(client, run_id, unsent))


def upload_verdict(store: Store, settings: Mlflow, training: Result, verdict: Verdict) -> None:
    _upload_to_run(
        store,
        merge_saved_settings(store, settings),
        training,
        lambda client, run_id: _log_verdict(client, run_id, verdict),
    )


def _log_verdict(client: Any, run_id: str, verdict: Verdict) -> None:
    client.set_tag(run_id, "verdict", "promoted" if verdict.promoted else "rejected")
    client.log_text(run_id, verdict.model_dump_json(indent=2), "verdict.json")


def mark_champion(store: Store, settings: Mlflow, release: Release, ignore_receipt: bool = False) -> None:
    """Move the alias `champion` to the release's model, if the gate has promoted it.

    Unless `ignore_receipt` is set, MLflow is not contacted if the alias was last moved to this model.
    """
    training = release.results.get("train")
    if training is None:
        return
    verdict = read_verdicts(store).get(release.get_model_fingerprint(training))
    if not (verdict and verdict.promoted):
        return
    settings = merge_saved_settings(store, settings)
    name = settings.registered_model
    receipt = _get_receipt_path(store, "champion", name, os.environ.get("MLFLOW_REGISTRY_URI", ""))

    def move_alias(client: Any, run_id: str) -> None:
        from mlflow import MlflowException

        _log_results(client, run_id, _find_unsent_results(store, settings, training))
        if not any(file.path.endswith("MLmodel") for file in client.list_artifacts(run_id, "model")):
            _log_training(client, run_id, training)  # the run that it was sent to, or its files, have been deleted
            client.set_terminated(run_id)
        _log_verdict(client, run_id, verdict)  # the run may be new, or MLflow was down when the gate ran
        try:
            client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code not in _ALREADY_EXISTS_CODES:
                raise
        # Unity Catalog can search by name only.
        versions = [version for version in client.search_model_versions(f"name = '{name}'") if version.run_id == run_id]
        source = f"{client.get_run(run_id).info.artifact_uri}/model"
        version = versions[0] if versions else client.create_model_version(name, source, run_id)
        client.set_registered_model_alias(name, "champion", version.version)
        filesystem.write_text(receipt, training.directory.name)

    if ignore_receipt or not (receipt.exists() and receipt.read_text() == training.directory.name):
        _upload_to_run(store, settings, training, move_alias)


def merge_saved_settings(store: Store, settings: Mlflow) -> Mlflow:
    """Return the saved settings updated with `settings`, so that a command without any moves the same alias."""
    path = store.data_directory / "sent" / "names.json"
    saved = Mlflow.model_validate_json(path.read_bytes()) if path.exists() else Mlflow()
    merged = saved.model_copy(update=settings.model_dump(exclude_unset=True))
    if merged != saved:
        filesystem.write_text(path, merged.model_dump_json())
    return merged


def _get_receipt_path(store: Store, subject: str, *recipient: str) -> Path:
    """Return the file that records an upload. The address may hold a password, so only its digest is used."""
    destination = digest_text(repr([os.environ.get("MLFLOW_TRACKING_URI"), *recipient]))
    return store.data_directory / "sent" / f"{subject}-{destination}"


def _find_unsent_results(store: Store, settings: Mlflow, *results: Result | None) -> dict[Path, Result]:
    receipts = {
        _get_receipt_path(store, result.directory.name, settings.experiment): result for result in results if result
    }
    return {receipt: result for receipt, result in receipts.items() if not receipt.exists()}


def _log_results(client: Any, run_id: str, unsent: dict[Path, Result]) -> None:
    for receipt, result in unsent.items():
        log_result = _log_training if "model" in result.manifest.tables else _log_evaluation
        log_result(client, run_id, result)
        client.set_terminated(run_id)
        filesystem.write_text(receipt, "")


def _upload_to_run(store: Store, settings: Mlflow, training: Result, upload: Callable[[Any, str], None]) -> None:
    """Call `upload` with a client and the id of the MLflow run of `training`. Failures are logged, not raised."""
    if not can_track(store):
        log_warning(
            "Nothing was sent to MLflow. It needs the extra `train` and, with --out on S3, MLFLOW_TRACKING_URI."
        )
        return
    try:
        with silence_mlflow():
            client, experiment_id = connect_client(store, settings)
            manifest = training.manifest
            run_id = find_or_create_run(
                client, experiment_id, training.directory.name, manifest.fingerprint, manifest.inputs
            )
            upload(client, run_id)
    except Exception as error:  # each artifact store has errors of its own, and none may fail a finished training
        log_warning(f"MLflow {_describe_error(error)}. The results are safe; rerun to send them.")


def can_track(store: Store) -> bool:
    return bool(find_spec("mlflow") and (os.environ.get("MLFLOW_TRACKING_URI") or filesystem.is_local(store.root)))


@contextmanager
def silence_mlflow() -> Iterator[None]:
    """Give MLflow short timeouts and silence it, and then restore the caller's environment and log levels."""
    added_variables = {name: value for name, value in _QUIET_ENVIRONMENT.items() if name not in os.environ}
    levels = dict[logging.Logger, int]()
    os.environ.update(added_variables)
    try:
        import mlflow  # noqa: F401  # the import sets the log levels that its users expect

        levels = {logger: logger.level for logger in map(logging.getLogger, _VERBOSE_LOGGERS)}
        for logger in levels:
            logger.setLevel(logging.ERROR)
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
        for name in added_variables:
            os.environ.pop(name, None)


def connect_client(store: Store, settings: Mlflow) -> tuple[Any, str]:
    """Return a client and the experiment's id. Call it, and use the client, inside `silence_mlflow`."""
    from mlflow import MlflowClient

    address = os.environ.get("MLFLOW_TRACKING_URI")
    database = store.data_directory / "mlflow.db"
    artifacts = None if address else store.data_directory / "mlflow-artifacts"
    # With a server, MLflow finds its registry itself: MLFLOW_REGISTRY_URI, Unity Catalog, or that server.
    uri = address or f"sqlite:///{database}"
    client = MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI") or (None if address else uri))
    if artifacts:
        _relocate_artifact_uris(client, database, artifacts)
    return client, _get_or_create_experiment(client, settings.experiment, artifacts)


def _describe_error(error: Exception) -> str:
    from requests import ConnectionError, Timeout

    if isinstance(error.__cause__ or error.__context__, ConnectionError | Timeout):
        return "could not be reached"
    without_secrets = re.sub(r"(?<=://)\S*@|(?<=\?)\S+=\S+", "...", str(error).partition("\n")[0])
    return f"did not take the results: {without_secrets.rstrip('.') or type(error).__name__}"


def _relocate_artifact_uris(client: Any, database: Path, artifacts: Path) -> None:
    """Rewrite the absolute paths in `database`, so that a copy of a store does not write to the original.

    MLflow has no API for this.
    """
    recorded_uris = {experiment.artifact_location for experiment in client.search_experiments()}
    old_uris = {uri for uri in recorded_uris if uri.endswith(f"/{artifacts.name}")} - {artifacts.as_uri()}
    for old_uri in old_uris:
        with closing(sqlite3.connect(database)) as connection, connection:
            for table, column in _ARTIFACT_COLUMNS:
                connection.execute(
                    f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old_uri, artifacts.as_uri())
                )


def _get_or_create_experiment(client: Any, name: str, artifacts: Path | None) -> str:
    experiment = client.get_experiment_by_name(name)
    if experiment and experiment.lifecycle_stage == "deleted":
        raise UserError(
            f"the experiment {name!r} has been deleted. Restore it with `mlflow experiments restore "
            f"--experiment-id {experiment.experiment_id}`, or name another in mlflow.experiment"
        )
    return experiment.experiment_id if experiment else client.create_experiment(name, artifacts and artifacts.as_uri())


def find_or_create_run(
    client: Any, experiment_id: str, result_name: str, fingerprint: str, inputs: Mapping[str, str]
) -> str:
    """Return the id of the MLflow run for `result_name`. A resumed training continues the unfinished one."""
    if matching_runs := client.search_runs([experiment_id], f"tags.result = '{result_name}'"):
        return matching_runs[0].info.run_id
    unfinished_filter = f"tags.fingerprint = '{fingerprint}' AND attributes.status != 'FINISHED'"
    if unfinished_runs := client.search_runs([experiment_id], unfinished_filter):
        run_id = unfinished_runs[0].info.run_id
        client.set_tag(run_id, "result", result_name)
        client.update_run(run_id, name=result_name)
        return run_id
    tags = {"result": result_name, "fingerprint": fingerprint, "data_fingerprint": inputs["example_tokens"]}
    return client.create_run(experiment_id, tags=tags, run_name=result_name).info.run_id


def log_metrics(client: Any, run_id: str, points: Iterable[tuple[str, float, int]]) -> None:
    from mlflow.entities import Metric

    now = int(time.time() * 1000)
    client.log_batch(run_id, [Metric(re.sub(r"[^\w./ -]", "", name), value, now, step) for name, value, step in points])


def log_start(client: Any, run_id: str, settings: Mapping[str, Any], inputs: Mapping[str, str]) -> None:
    """Log `settings` as parameters, and each of the `inputs` as a dataset."""
    from mlflow.entities import Dataset, DatasetInput, InputTag, Param

    logged = client.get_run(run_id).data.params  # a resumed job may differ in settings that change no weight
    client.log_batch(run_id, params=[Param(name, str(value)) for name, value in settings.items() if name not in logged])
    datasets = (
        Dataset(name, fingerprint, "code", json.dumps({"tags": {"table": name}}))
        for name, fingerprint in inputs.items()
    )
    client.log_inputs(
        run_id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "training")]) for dataset in datasets]
    )


def log_curve(client: Any, run_id: str, curve: Iterable[Mapping[str, Any]]) -> None:
    """Log the points of `curve` that the run does not have yet."""
    logged_steps = {point.step for point in client.get_metric_history(run_id, "validation_perplexity")}
    points = (point for point in curve if point["step"] not in logged_steps)
    metrics = ((name, point[name], int(point["step"])) for point in points for name in point if name != "step")
    log_metrics(client, run_id, metrics)


def _log_training(client: Any, run_id: str, training: Result) -> None:
    from whyrec.serving.peter_pyfunc import write_mlflow_metadata

    log_start(client, run_id, training.manifest.settings, training.manifest.inputs)
    log_curve(client, run_id, training.tables["training_curve"].read().to_dicts())
    with (
        filesystem.open_local_copy(training.tables["model"].directory) as model_directory,
        tempfile.TemporaryDirectory() as metadata_directory,
    ):
        write_mlflow_metadata(Path(metadata_directory))
        for directory in (str(model_directory), metadata_directory):
            client.log_artifacts(run_id, directory, "model")


def _log_evaluation(client: Any, run_id: str, evaluation: Result) -> None:
    from whyrec.moderation.classifier import mask_harmful

    name = pl.concat_str("system", "split", "metric", separator="/")
    log_metrics(client, run_id, evaluation.tables["metrics"].read().select(name, "value", 0).rows())
    samples = evaluation.tables["predictions"].read().filter(system="peter").head(_SAMPLE_COUNT)
    samples = mask_harmful(samples, "feature", "reference", "generated")
    client.log_dict(
        run_id, {"samples": samples.select("item_id", "feature", "reference", "generated").to_dicts()}, "samples.json"
    )
