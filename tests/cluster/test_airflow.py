"""Both DAGs in a real Airflow. The tests share one directory and depend on their order."""

import json
import sqlite3

import pytest
from mlflow import MlflowClient

from tests.cluster.conftest import QUICK_SETTINGS, assert_success
from tests.conftest import BIN, ROOT, Tables, run_command
from whyrec.store.releases import Store
from whyrec.store.runs import Run
from whyrec.store.verdicts import Verdict

FAIL_ONCE_SCRIPT = """#!/bin/sh
echo "$@" >>"$0.calls"
unset SPARK_CONF_DIR  # it would head the class path, which the archive of classes must match
{real} "$@" || exit
case "$*" in *extract_explanations*) [ -e "$0.failed" ] || {{
  touch "$0.failed"; printf 'item,text\\nlate,Too late.\\n' >{inputs}/late.csv; exit 1; }};; esac
"""


@pytest.fixture(scope="module")
def directory(tmp_path_factory, reviews):
    directory = tmp_path_factory.mktemp("airflow")
    for name in ("bin", "in"):
        (directory / name).mkdir()
    (directory / "in" / "reviews.csv").write_bytes(reviews.read_bytes())
    flaky_submit = directory / "bin" / "spark-submit"
    flaky_submit.write_text(FAIL_ONCE_SCRIPT.format(real=BIN / "spark-submit", inputs=directory / "in"))
    flaky_submit.chmod(0o755)
    (directory / "spark-defaults.conf").write_text("spark.master local[2]\n")
    return directory


def run_dag(directory, name, settings=QUICK_SETTINGS):
    (directory / "settings.toml").write_text(settings)
    params = {"out": str(directory / "out"), "config": str(directory / "settings.toml"), "keep": 1}
    params |= {"inputs": [str(directory / "in")]} if name == "nightly" else {}
    return run_command(
        *(ROOT / "scripts" / "airflow.sh", "dags", "test", f"whyrec_{name}", "--conf", json.dumps(params)),
        AIRFLOW_HOME=directory / "home",
        WHYREC_BIN=directory / "bin",
        WHYREC_RETRY_SECONDS=0,
        SPARK_CONF_DIR=directory,
    )


def get_champion_result(directory):
    uri = f"sqlite:///{directory}/out/whyrec-store/mlflow.db"
    client = MlflowClient(uri, uri)
    return client.get_run(client.get_model_version_by_alias("whyrec", "champion").run_id).data.tags["result"]


def test_the_first_nightly_run_retries_on_the_same_files_and_publishes_once_without_a_model(directory):
    log = assert_success(run_dag(directory, "nightly")).stdout
    assert "group: unchanged" in log
    tables = Tables(directory / "out", [])
    assert "late" not in tables["items"]["item_id"]
    assert tables["recommendations"]["explanation"].count() > 0 == tables["recommendations"]["predicted_rating"].count()
    assert Store(directory / "out").list_release_numbers() == [1]
    assert sqlite3.connect(directory / "home" / "airflow.db").execute(
        "SELECT count(*) FROM asset_event"
    ).fetchone() == (1,)


def test_every_job_gets_the_master_of_spark_defaults_in_client_mode(directory):
    calls = (directory / "bin" / "spark-submit.calls").read_text().splitlines()
    assert all(call.startswith("--master local[2] ") and "cluster" not in call.split() for call in calls)
    assert "collect_garbage.py" in calls[-1]


def test_every_task_and_every_dag_run_has_a_timeout(directory):
    script = """
import json, whyrec_dags
for dag in (whyrec_dags.nightly, whyrec_dags.weekly):
    hours = {task.task_id: task.execution_timeout.total_seconds() / 3600 for task in dag.tasks}
    print(json.dumps([dag.dagrun_timeout.total_seconds() / 3600, hours]))
"""
    python = ROOT / ".venv-airflow" / "bin" / "python"
    output = assert_success(
        run_command(python, "-B", "-c", script, cwd=ROOT / "airflow_dags", AIRFLOW_HOME=directory / "home")
    ).stdout
    nightly, weekly = map(json.loads, output.splitlines()[-2:])
    assert nightly == [20, dict.fromkeys(["extract", "justify", "recommend", "publish", "gc"], 5)]
    assert weekly == [144, dict.fromkeys(["examples", "evaluate", "gate", "publish", "gc"], 5) | {"train": 36}]


def test_a_good_model_is_promoted(directory):
    assert_success(run_dag(directory, "weekly"))
    assert Store(directory / "out").list_release_numbers() == [2]
    assert (
        get_champion_result(directory)
        == Store(directory / "out").require_published_release().results["train"].directory.name
    )


def test_a_poor_model_is_recorded_as_rejected_and_the_champion_is_unchanged(directory):
    initial_release = Store(directory / "out").require_published_release()
    assert_success(run_dag(directory, "weekly", QUICK_SETTINGS.replace("150", "1")))
    assert Store(directory / "out").require_published_release() == initial_release
    assert get_champion_result(directory) == initial_release.results["train"].directory.name
    verdicts = [Verdict.model_validate_json(path.read_text()) for path in directory.glob("out/*/verdicts/*.json")]
    (rejected,) = [verdict for verdict in verdicts if not verdict.promoted]
    assert any("against the champion's" in reason for reason in rejected.reasons)


def test_the_next_nightly_run_reads_the_new_file_and_uses_the_champion(directory):
    assert_success(run_dag(directory, "nightly"))
    tables = Tables(directory / "out", [])
    assert "late" in tables["items"]["item_id"]
    assert not tables["recommendations"]["predicted_rating"].has_nulls()
    store = Store(directory / "out")
    assert (store.list_release_numbers(), [run for run in Run.list_all(store) if run.is_waiting]) == ([3], [])
    assert {path.name for path in store.results_directory.iterdir()} == set(
        store.read_latest_release().directory_names.values()
    )
