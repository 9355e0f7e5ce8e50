import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from filelock import FileLock
from typer.testing import CliRunner

from whyrec.cli import app
from whyrec.config.loading import load_config
from whyrec.config.sections import Config
from whyrec.engine.selection import EngineSelector
from whyrec.engine.session import start_spark
from whyrec.pipeline.job import Job
from whyrec.pipeline.registry import select_stages
from whyrec.publish.publishing import create_release
from whyrec.runner.execution import RunRequest, run_pipeline
from whyrec.store.releases import Store
from whyrec.util.garbage_collector import tune_garbage_collector
from whyrec.util.messages import log_to_stderr

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[1]


def pytest_configure():
    """Set up the process as the commands do. Otherwise pytest's root log handlers would capture the messages."""
    log_to_stderr()
    tune_garbage_collector()


def _build_environment(changes):
    defaults = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "MLFLOW_DISABLE_TELEMETRY": "true"}
    return os.environ | defaults | {name: str(value) for name, value in changes.items()}


def run_command(*arguments, cwd=None, **environment):
    return subprocess.run(
        list(map(str, arguments)),
        cwd=cwd,
        env=_build_environment(environment),
        capture_output=True,
        text=True,
        check=False,
    )


def find_traces(directory, *needles):
    """Return the names of the directories under `directory`, following links, whose files contain one of `needles`."""

    def read_content(path):
        return pl.read_parquet(path).write_ndjson() if path.suffix == ".parquet" else path.read_text(errors="ignore")

    files = [Path(parent, name) for parent, _, names in os.walk(directory, followlinks=True) for name in names]
    return {file.parent.name for file in files if any(needle in read_content(file) for needle in needles)}


def read_all_rows(out):
    """Return each table's sorted rows. Scores are rounded, as library versions differ in the last digits."""
    rounded = pl.selectors.by_name("score", require_all=False).round(6)
    tables = Store(out).require_published_release().tables
    return {name: sorted(table.read().with_columns(rounded).rows(), key=repr) for name, table in tables.items()}


def publish_results(store, results):
    with Job.start(store, Config()) as job:
        create_release(
            job, Config(), lambda latest: replace(latest.merge_results(results), previous=latest.number or None)
        )


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def wait_until(is_ready, describe_failure, seconds=180):
    deadline = time.monotonic() + seconds
    while not is_ready():
        assert time.monotonic() < deadline, describe_failure()
        time.sleep(0.1)


@contextmanager
def start_process(words, port, log, **environment):
    """Yield the process once it listens on `port`, if any. Kill its process group afterwards."""

    def is_listening():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with log.open("w") as written:
        options = {
            "env": _build_environment(environment),
            "stdout": written,
            "stderr": written,
            "start_new_session": True,
        }
        process = subprocess.Popen(list(map(str, words)), cwd=log.parent, **options)
    try:
        wait_until(lambda: port is None or is_listening(), log.read_text)
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def whyrec(spark, capsys):
    def call(*words):
        app(list(map(str, words)), standalone_mode=False)
        return capsys.readouterr()

    return call


@pytest.fixture(scope="session")
def spark():
    """The default engine's session: Sail's, unless this environment cannot run it."""
    return EngineSelector(is_quiet=True).create_engine().get_session()


@pytest.fixture(scope="session")
def jvm_spark():
    """A local Apache Spark session. A test that uses it must be marked `slow`."""
    return start_spark()


class Tables:
    """A published store, read as an analyst would."""

    def __init__(self, out, results):
        self.out = out
        self.counts = {result.manifest.stage: result.manifest.counts for result in results}

    def __getitem__(self, name):
        return pl.read_parquet(self.out / "current" / name / "*.parquet")

    def read_sorted_rows(self, name):
        return sorted(self[name].rows(), key=repr)


@pytest.fixture(scope="session")
def pipeline(spark, tmp_path_factory):
    """Run the stages on files, or on rows, which are written as JSON Lines."""

    def run_stages(reviews, *settings, to="group", config=None, items=None, training=True):
        directory = tmp_path_factory.mktemp("run")
        if isinstance(reviews, list) and isinstance(reviews[0], dict):
            (directory / "reviews.jsonl").write_text("".join(json.dumps(row) + "\n" for row in reviews))
            reviews = directory / "reviews.jsonl"
        inputs = [str(path) for path in (reviews if isinstance(reviews, list) else [reviews])]
        stages = [stage for stage in select_stages(None, to) if training or not stage.needs_train_extra]
        request = RunRequest(
            Store(directory / "out"), stages, inputs, [items] if items else [], load_config(config, settings)
        )
        return Tables(directory / "out", run_pipeline(request))

    return run_stages


@pytest.fixture(scope="session")
def demo(spark, tmp_path_factory):
    """Every table, made once for all of pytest's workers. No test may change it."""
    base_directory = tmp_path_factory.getbasetemp()
    shared = base_directory.parent if "PYTEST_XDIST_WORKER" in os.environ else base_directory
    tables, printed = Tables(shared / "demo", []), shared / "demo.txt"
    with FileLock(shared / "demo.lock"):
        if not printed.exists():
            printed.write_text(
                CliRunner().invoke(app, ["demo", "--out", str(tables.out)], catch_exceptions=False).stdout
            )
    tables.printed = printed.read_text()
    return tables


@pytest.fixture
def untracked(monkeypatch):
    """Disable MLflow, which takes seconds to set up and has tests of its own."""
    monkeypatch.setattr("whyrec.tracking.uploads._upload_to_run", lambda *_: None)
    monkeypatch.setattr("whyrec.tracking.uploads.can_track", lambda _: False)


@pytest.fixture
def unreported(monkeypatch):
    """Disable the report, for releases that are assembled from parts and may lack a table that it needs."""
    monkeypatch.setattr("whyrec.publish.publishing.write_report", lambda *_: None)
