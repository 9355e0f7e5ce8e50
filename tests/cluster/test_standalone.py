"""A standalone master and two workers, which share no disk with the driver: the tables are on S3."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyspark
import pytest
from mlflow import MlflowClient

from tests.cluster.conftest import SECRET, assert_success
from tests.conftest import BIN, ROOT, find_free_port, read_all_rows, run_command, start_process, wait_until
from whyrec.io import filesystem
from whyrec.store.releases import Store
from whyrec.store.runs import UNNAMED_RUN, Run

ARCHIVE = ROOT / "dist" / "whyrec-env.tar.gz"
PACKED = ("--archives", f"{ARCHIVE}#env", "--conf", "spark.pyspark.python=./env/bin/python")
FAKE_GPU_DISCOVERY_SCRIPT = """#!/bin/sh\necho '{"name": "gpu", "addresses": ["7"]}'\n"""
INSTALLED = ("--conf", f"spark.pyspark.python={BIN / 'python'}")
ACCEPTS_FRACTIONAL_CPUS = tuple(map(int, pyspark.__version__.split(".")[:2])) >= (4, 3)


def format_conf(settings):
    return [argument for key, value in settings.items() for argument in ("--conf", f"spark.{key}={value}")]


def log_events_to(directory):
    settings = {"enabled": "true", "dir": directory, "compress": "false", "rolling.enabled": "false"}
    return format_conf({f"eventLog.{key}": value for key, value in settings.items()})


def read_events(directory, name):
    events = (json.loads(line) for log in directory.glob("app-*") for line in log.read_text().splitlines())
    return [event for event in events if event["Event"] == f"SparkListener{name}"]


def count_tasks_of_gpu_stages(directory):
    """Return the task count of each stage that requested a GPU, and assert that the session's default does not."""
    profiles = read_events(directory, "ResourceProfileAdded")
    gpu_profile_ids = {
        profile["Resource Profile Id"] for profile in profiles if "gpu" in profile["Task Resource Requests"]
    }
    assert 0 not in gpu_profile_ids
    stages = (event["Stage Info"] for event in read_events(directory, "StageSubmitted"))
    return [stage["Number of Tasks"] for stage in stages if stage["Resource Profile Id"] in gpu_profile_ids]


@dataclass
class Cluster:
    address: str
    workers: list
    directory: Path

    def try_submit(self, environment, job, *job_arguments, **variables):
        options = ("--master", self.address, "--conf", f"spark.pyspark.driver.python={BIN / 'python'}", *environment)
        return run_command(
            "spark-submit", *options, ROOT / "jobs" / job, *job_arguments, cwd=self.directory, **variables
        )

    def submit(self, *job_arguments, **variables):
        return assert_success(self.try_submit(*job_arguments, **variables))

    def count_started_tasks(self, worker):
        """Return the number of tasks that the executors of worker number `worker` have started."""
        return sum(log.read_text().count("Running task") for log in self.directory.glob(f"worker{worker}/*/*/stderr"))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The workers have different addresses, because Spark starts a speculative attempt only on another host."""
    tmp_path = tmp_path_factory.mktemp("cluster")
    port = find_free_port()
    log = tmp_path / "master.log"
    launcher = (BIN / "spark-class",)
    address = f"spark://127.0.0.1:{port}"
    spark_variables = {"SPARK_HOME": Path(pyspark.__file__).parent, "SPARK_LOCAL_DIRS": tmp_path / "scratch"}
    with ExitStack() as processes:
        master = ("org.apache.spark.deploy.master.Master", "--host", "127.0.0.1", "--port", port)
        processes.enter_context(start_process((*launcher, *master), port, log, **spark_variables))
        discovery = tmp_path / "find-gpus.sh"
        discovery.write_text(FAKE_GPU_DISCOVERY_SCRIPT)
        discovery.chmod(0o755)
        spark_variables["SPARK_WORKER_OPTS"] = (
            f"-Dspark.worker.resource.gpu.amount=1 -Dspark.worker.resource.gpu.discoveryScript={discovery}"
        )
        worker = (*launcher, "org.apache.spark.deploy.worker.Worker", "--cores", 1, "--memory", "1g", "--work-dir")
        workers = [
            processes.enter_context(
                start_process(
                    (*worker, tmp_path / f"worker{n}", "--host", f"127.0.0.{n + 1}", address),
                    None,
                    tmp_path / f"{n}.log",
                    **spark_variables,
                )
            )
            for n in range(2)
        ]
        wait_until(lambda: log.read_text().count("Registering worker") == 2, log.read_text)
        yield Cluster(address, workers, tmp_path)


def test_peter_trains_across_both_workers_and_logs_to_a_server(
    cluster, bucket, reviews, whyrec, mlflow_server, tmp_path
):
    whyrec("run", reviews.resolve(), "--out", out := f"{bucket}/training", "--to", "examples")
    assert "same packages" in cluster.submit(INSTALLED, "doctor.py", out).stdout
    initial_counts = list(map(cluster.count_started_tasks, (0, 1)))
    options = ("--out", out, "--config", reviews.with_name("quick.toml"), "--set", "train.workers=2")
    with_gpus = (*INSTALLED, *format_conf({"executor.resource.gpu.amount": 1}), *log_events_to(tmp_path))
    cluster.submit(with_gpus, "train_peter.py", *options, MLFLOW_TRACKING_URI=mlflow_server)
    assert count_tasks_of_gpu_stages(tmp_path) == [2, 1]  # training, and the generation of `evaluate`
    assert all(cluster.count_started_tasks(worker) > initial_counts[worker] for worker in (0, 1))
    training = Store(out).require_published_release().results["train"]
    client = MlflowClient(mlflow_server)
    (run,) = client.search_runs(
        [client.get_experiment_by_name("whyrec").experiment_id], f"tags.result = '{training.directory.name}'"
    )
    assert run.data.params["workers"] == "2"
    assert run.data.metrics["peter/test/perplexity"] < 20  # a uniform guess has about 170
    assert "model/weights.safetensors" in {file.path for file in client.list_artifacts(run.info.run_id, "model")}
    without_torch = cluster.submit(PACKED, "recommend.py", "--out", out)
    assert "Spark's workers have no torch" in without_torch.stdout + without_torch.stderr
    rows = Store(out).require_published_release().get_table("recommendations").read()
    assert (rows["predicted_rating"].null_count(), rows["generated"].count()) == (0, 0)


def test_one_worker_is_scheduled_on_a_gpu_and_stops_if_it_is_not_there(cluster, reviews, tmp_path):
    """The GPU address is fake, so this tests only scheduling. The stages before `train` request no GPU."""
    options = (*INSTALLED, *format_conf({"task.maxFailures": 1}), *log_events_to(tmp_path))
    arguments = (reviews, "--out", tmp_path / "out", "--to", "train", "--set", "train.gpus=1")
    failed_process = cluster.try_submit(options, "build_examples.py", *arguments)
    assert count_tasks_of_gpu_stages(tmp_path) == [1]
    error_lines = [
        line for line in (failed_process.stdout + failed_process.stderr).splitlines() if line.startswith("whyrec")
    ]
    assert failed_process.returncode == 2, failed_process.stderr[-4000:]
    assert "finds no GPU on the worker" in error_lines[-1]
    assert "CUDA_VISIBLE_DEVICES=7" in error_lines[-1]


def test_one_worker_trains_under_dynamic_allocation_with_tls_and_fractional_resources(
    cluster, reviews, whyrec, mlflow_server, tmp_path
):
    whyrec("run", reviews, "--out", out := tmp_path / "out", "--to", "examples")
    settings = {
        "dynamicAllocation.enabled": "true",
        "dynamicAllocation.maxExecutors": 1,
        "executor.cores": 1,
        "executor.resource.gpu.amount": 1,
        "task.resource.gpu.amount": 0.25,
        "task.cpus": 0.5 if ACCEPTS_FRACTIONAL_CPUS else 1,
        "ssl.enabled": "true",
        "ui.enabled": "false",  # it would need a key store
    }
    options = (*INSTALLED, *format_conf(settings), *log_events_to(tmp_path))
    arguments = ("--out", out, "--config", reviews.with_name("quick.toml"), "--to", "train", "--no-publish")
    cluster.submit(options, "train_peter.py", *arguments, MLFLOW_TRACKING_URI=mlflow_server)
    assert len(read_events(tmp_path, "TaskEnd")) == 1
    model = Run.open(Store(out), UNNAMED_RUN).build_release().get_table("model")
    assert (model.directory / "weights.safetensors").exists()


def test_speculative_attempts_lose_no_rows(cluster, bucket, reviews, local, tmp_path):
    """The program asserts on a step whose killed attempt writes late. Then every straggler of a run is speculated."""
    settings = {
        "speculation": "true",
        "speculation.interval": "10ms",
        "speculation.minTaskRuntime": "1ms",
        "speculation.multiplier": 0.01,
        "speculation.quantile": 0.01,
        "speculation.efficiency.enabled": "false",
        "python.task.killTimeout": "120s",  # the killed attempt's Python worker survives until it has written
    }
    options = (*INSTALLED, *format_conf(settings), *log_events_to(tmp_path))
    out = f"{bucket}/speculation"
    cluster.submit(options, ROOT / "tests" / "cluster" / "speculating.py", tmp_path, reviews, out)
    assert sum(event["Task Info"]["Speculative"] for event in read_events(tmp_path, "TaskStart")) > 1
    tables = read_all_rows(out)
    assert tables == {name: local[name] for name in tables}


def test_a_packed_environment_gives_the_local_tables_though_a_worker_is_killed(cluster, bucket, reviews, local):
    """This must be the module's last test, because it leaves the cluster with one worker."""
    initial_counts = list(map(cluster.count_started_tasks, (0, 1)))
    input_url = f"{bucket}/cluster/reviews.csv"
    filesystem.resolve_path(input_url).write_bytes(reviews.read_bytes())
    out = f"{bucket}/cluster/out"
    with ThreadPoolExecutor() as pool:
        job = pool.submit(
            cluster.submit, PACKED, "justify_items.py", input_url, "--out", out, "--set", "spark.partitions=4"
        )
        wait_until(
            lambda: job.done() or all(cluster.count_started_tasks(n) >= initial_counts[n] + 12 for n in (0, 1)),
            lambda: "no tasks",
        )
        assert not job.done(), job.result().stdout
        worker_process = psutil.Process(cluster.workers[0].pid)
        for process in [worker_process, *worker_process.children(recursive=True)]:
            process.kill()
    assert "Lost executor" in job.result().stderr
    assert SECRET not in job.result().stderr + job.result().stdout
    cluster.submit(PACKED, "recommend.py", "--out", out)
    assert read_all_rows(out) == local
