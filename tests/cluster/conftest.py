"""Real services on loopback. `make test-cluster` installs them, and runs these tests in a network namespace."""

import os
from pathlib import Path

import boto3
import pytest
from botocore.exceptions import BotoCoreError, ClientError

from tests.conftest import ROOT, find_free_port, read_all_rows, run_command, start_process, wait_until
from whyrec import synthetic
from whyrec.pipeline.registry import select_stages
from whyrec.runner.execution import RunRequest, run_pipeline
from whyrec.store.releases import Store

TOOLS = Path(os.environ["WHYREC_TOOLS"])
SECRET = "not-to-be-logged-7f3a"
QUICK_SETTINGS = (
    "[train]\nwidth = 32\nmax_steps = 150\nlearning_rate = 0.01\nprecision = 'fp32'\n[recommend]\ngenerate = 100\n"
)

os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
# Any Spark setting makes `spark.engine=auto` choose Spark, which is what these tests are for.
os.environ["SPARK_SUBMIT_OPTS"] = os.environ.get("SPARK_SUBMIT_OPTS", "") + " -Dspark.ui.showConsoleProgress=false"


def assert_success(process):
    assert process.returncode == 0, process.stdout[-4000:] + process.stderr[-4000:]
    return process


@pytest.fixture(scope="session")
def reviews(tmp_path_factory):
    path = tmp_path_factory.mktemp("input") / "reviews.csv"
    synthetic.generate_corpus(guests=250)[0].write_csv(path)
    path.with_name("quick.toml").write_text(QUICK_SETTINGS)
    return path


@pytest.fixture(scope="session", autouse=True)
def class_archive(reviews, tmp_path_factory):
    """Archive Spark's classes, which shortens the start of each of about 70 JVMs by a third."""
    directory = tmp_path_factory.mktemp("classes")
    job = ("spark-submit", ROOT / "jobs" / "extract_explanations.py", reviews, "--out", directory / "out")
    jvm_options = os.environ["SPARK_SUBMIT_OPTS"]
    assert_success(run_command(*job, SPARK_SUBMIT_OPTS=f"{jvm_options} -XX:ArchiveClassesAtExit={directory}/spark.jsa"))
    # Executors inherit this. Other Java or Spark versions ignore the archive, and would log that to stdout.
    os.environ["JAVA_TOOL_OPTIONS"] = f"{jvm_options} -XX:SharedArchiveFile={directory}/spark.jsa -Xlog:disable"


@pytest.fixture(scope="session")
def local(pipeline, reviews):
    """Return the rows of each table of a run on local Spark without examples or a model."""
    out = pipeline(reviews, to="justify").out
    run_pipeline(RunRequest(Store(out), select_stages("recommend", None)))
    return read_all_rows(out)


@pytest.fixture(scope="session")
def mlflow_server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("mlflow")
    port = find_free_port()
    arguments = (
        "mlflow",
        "server",
        "--port",
        port,
        "--workers",
        1,
        "--backend-store-uri",
        f"sqlite:///{directory}/mlflow.db",
    )
    with start_process(arguments, port, directory / "log", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="session", autouse=True)
def bucket(tmp_path_factory):
    """Start an S3 server and yield a bucket's URL. It runs before Spark, so that workers inherit the credentials."""
    directory = tmp_path_factory.mktemp("s3")
    port = 8333
    os.environ |= {"AWS_ACCESS_KEY_ID": "whyrec", "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_REGION": "us-east-1"}
    os.environ |= {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "AWS_EC2_METADATA_DISABLED": "true"}
    arguments = (
        "server",
        "-s3",
        f"-dir={directory}",
        "-ip=127.0.0.1",
        "-volume.max=50",
        "-master.volumeSizeLimitMB=64",
    )
    arguments += ("-volume.minFreeSpace=200MiB",)  # by default it refuses writes below 1%, however large the disk

    def try_create_bucket():
        try:
            return boto3.client("s3").create_bucket(Bucket="shop")
        except (BotoCoreError, ClientError):
            return False

    with start_process(
        (TOOLS / "seaweedfs" / "bin" / "weed", *arguments, "-master.telemetry=false"), port, directory / "log"
    ):
        wait_until(try_create_bucket, (directory / "log").read_text)
        yield "s3://shop"
