"""Delete the models and samples that a store sent to MLflow before an erasure. Metrics and parameters stay."""

import os
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any

from whyrec.config.sections import Mlflow
from whyrec.io import filesystem
from whyrec.store.releases import Release, Store
from whyrec.tracking import uploads

_PERSONAL_ARTIFACTS = ("model", "samples.json")


def delete_outdated_artifacts(
    store: Store, settings: Mlflow, release: Release, clean_results: Collection[str]
) -> list[str]:
    """Keep only the artifacts of `clean_results`. Return a description of each that could not be deleted."""
    receipts = _list_outdated_receipts(store, clean_results)
    local_directories = set(store.data_directory.glob("mlflow-artifacts/*"))
    failures = []
    if (receipts or local_directories) and uploads.can_track(store):
        try:
            with uploads.silence_mlflow():
                client, _ = uploads.connect_client(store, uploads.merge_saved_settings(store, settings))
                clean_run_ids = {run.info.run_id for result in clean_results for run in _find_runs(client, result)}
                local_directories = {path for path in local_directories if path.name not in clean_run_ids}
                for result in [result for result in receipts if _delete_runs_artifacts(client, result)]:
                    for receipt in receipts.pop(result):
                        filesystem.remove_path(receipt)
        except Exception as error:  # each tracking server and artifact store has errors of its own
            failures.append(f"MLflow failed with {type(error).__name__}.")
        if not failures and "train" in release.results:
            uploads.upload_results(store, settings, release.results["train"], None)
    # By their path in this store, because MLflow's own paths may lead to where it was before a move.
    for directory in local_directories:
        for name in _PERSONAL_ARTIFACTS:
            filesystem.remove_path(directory / "artifacts" / name)
    if receipts:
        server = (
            "the server in MLFLOW_TRACKING_URI" if os.environ.get("MLFLOW_TRACKING_URI") else "the store's own MLflow"
        )
        failures.append(
            f"The MLflow runs {', '.join(sorted(receipts))} could not be cleared in {server}. "
            "Set MLFLOW_TRACKING_URI as it was when they were sent."
        )
    return failures


def _list_outdated_receipts(store: Store, clean_results: Collection[str]) -> dict[str, list[Path]]:
    """Return the receipts by training result. They tell this store's runs from others' in a shared experiment."""
    receipts = defaultdict(list)
    for path in store.data_directory.glob("sent/train-*"):
        if (result := path.name.rpartition("-")[0]) not in clean_results:
            receipts[result].append(path)
    return dict(receipts)


def _find_runs(client: Any, result: str) -> list[Any]:
    """Deleted runs and experiments are included, as MLflow keeps their files."""
    from mlflow.entities import ViewType

    if not result.startswith("train-"):
        return []
    experiment_ids = [experiment.experiment_id for experiment in client.search_experiments(ViewType.ALL)]
    return list(client.search_runs(experiment_ids, f"tags.result = '{result}'", ViewType.ALL))


def _delete_runs_artifacts(client: Any, result: str) -> bool:
    """Return whether `result` has a run, and its artifacts are now gone."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    runs = _find_runs(client, result)
    for run in runs:
        repository = get_artifact_repository(run.info.artifact_uri, client.tracking_uri)
        for artifact in repository.list_artifacts():
            if artifact.path in _PERSONAL_ARTIFACTS:
                repository.delete_artifacts(artifact.path)
        for version in client.search_model_versions(f"run_id = '{run.info.run_id}'"):
            client.delete_model_version(version.name, version.version)
    return bool(runs)
