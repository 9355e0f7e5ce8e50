"""whyrec outside its checkout, and third-party libraries that read its tables."""

import json
import os
import re

import pytest

from tests.cluster.conftest import TOOLS, assert_success
from tests.conftest import ROOT, Tables, read_all_rows, run_command
from whyrec.schema.types import PAD

OLDEST_JAVA_ENVIRONMENTS = ("wheel", "spark35")  # Spark 3.5 does not start on Java 25


def run_installed(environment, *arguments, cwd, **variables):
    bin_directory = TOOLS / environment / "bin"
    if environment in OLDEST_JAVA_ENVIRONMENTS:
        variables["JAVA_HOME"] = TOOLS / "oldest" / "lib" / "jvm"
    return run_command(
        bin_directory / arguments[0], *arguments[1:], cwd=cwd, PATH=f"{bin_directory}:{os.environ['PATH']}", **variables
    )


def test_a_wheel_runs_on_the_oldest_libraries_without_torch_and_names_the_missing_extra(reviews, local, tmp_path):
    assert (
        "For guest-" in assert_success(run_installed("wheel", "whyrec", "demo", "--out", "demo", cwd=tmp_path)).stdout
    )
    for arguments in ((), ("run",), ("export",), ("lift",)):
        assert "Usage" in assert_success(run_installed("wheel", "whyrec", *arguments, "--help", cwd=tmp_path)).stdout
    failed_process = run_installed("wheel", "whyrec", "run", reviews, "--out", "out", cwd=tmp_path)
    assert (failed_process.returncode, "[train]" in failed_process.stderr, (tmp_path / "out").exists()) == (
        2,
        True,
        False,
    )
    for arguments in ((reviews, "--to", "justify"), ("--from", "recommend")):
        assert_success(run_installed("wheel", "whyrec", "run", *arguments, "--out", "out", cwd=tmp_path))
    assert read_all_rows(tmp_path / "out") == local
    assert list((TOOLS / "wheel").glob("lib/*/site-packages/pyspark-3.5.1*"))
    assert list((TOOLS / "wheel").glob("lib/*/site-packages/whyrec/py.typed"))


def test_an_install_from_git_has_the_papers_preset_and_the_shipped_models(reviews, tmp_path):
    output = assert_success(
        run_installed("git", "whyrec", "inspect", reviews, "--config", "paper", cwd=tmp_path)
    ).stdout
    assert "1 to 5" in output
    models = next((TOOLS / "git").glob("lib/*/site-packages/whyrec/nlp/models"))
    shipped = ROOT / "lib/whyrec/nlp/models"
    assert {path.name for path in models.iterdir()} == {path.name for path in shipped.iterdir()}


def test_an_install_with_pyspark_4_3_runs_on_spark_and_says_why(reviews, local, tmp_path):
    arguments = ("run", reviews, "--out", "out", "--to", "ingest")
    process = assert_success(run_installed("git", "whyrec", *arguments, cwd=tmp_path, SPARK_SUBMIT_OPTS=""))
    assert "engine: Spark, because the embedded engine needs PySpark 4.2, not 4.3.0" in process.stderr
    assert read_all_rows(tmp_path / "out")["reviews"] == local["reviews"]


@pytest.fixture(scope="module")
def spacy_model():
    (meta,) = (TOOLS / "spacy").glob("**/en_core_web_sm/*/meta.json")
    return meta.parent


def test_the_papers_preset_runs_with_spacy(reviews, spacy_model, tmp_path):
    settings = ("--config", "paper", "--set", "train.max_steps=2", "--set", "recommend.generate=0")
    arguments = ("run", reviews, "--out", "out", *settings, "--set", f"annotate.spacy_model={spacy_model}")
    assert_success(run_installed("extras", "whyrec", *arguments, cwd=tmp_path))
    tables = Tables(tmp_path / "out", [])
    assert len(tables["explanations"]) > 0
    assert tables["recommendations"]["explanation"].count() > 0.9 * len(tables["recommendations"])


def test_spacy_keeps_the_annotators_contract(spacy_model, tmp_path):
    arguments = (
        "pytest",
        "--noconftest",
        "-p",
        "no:cacheprovider",
        ROOT / "tests" / "nlp" / "test_annotator_contract.py",
    )
    assert_success(run_installed("extras", *arguments, cwd=tmp_path, WHYREC_SPACY_MODEL=spacy_model))


def test_petastorm_reads_every_row_of_the_token_table_with_the_manuals_snippet(pipeline, reviews, tmp_path):
    tables = pipeline(reviews, "spark.partitions=3", to="examples")
    (snippet,) = re.findall(
        r"```python\n(import numpy as np\nfrom petastorm.*?)```", (ROOT / "docs" / "training.md").read_text(), re.DOTALL
    )
    script = f"""
import json
rows, folder, workers = [], {str(tables.out)!r}, 2
def use(batch): rows.extend(zip(batch.example_id.tolist(), map(list, batch.tokens)))
for rank in range(workers): exec({snippet!r})
print(json.dumps(rows, default=int))
"""
    actual_rows = json.loads(assert_success(run_installed("petastorm", "python", "-c", script, cwd=tmp_path)).stdout)
    stored = tables["example_tokens"].select("example_id", "tokens").rows()
    assert sorted(actual_rows) == sorted([key, (tokens + [PAD] * 15)[:15]] for key, tokens in stored)


def test_local_spark_listens_on_loopback_only_and_submitted_settings_take_precedence(tmp_path):
    (script := tmp_path / "listen.py").write_text("""
import psutil
from whyrec.engine.session import start_spark
spark = start_spark().sparkContext
spark.range(2).count()
jvm = psutil.Process().parent()
print(spark.master, spark.getConf().get("spark.driver.memory"), spark.defaultParallelism, *{
    each.laddr.ip.removeprefix("::ffff:") for process in [jvm, *jvm.children(True)]
    for each in process.net_connections() if each.status == psutil.CONN_LISTEN})
""")
    arguments = ("--master", "local[3]", "--driver-memory", "700m", "--conf", "spark.default.parallelism=5", script)
    process = assert_success(run_command("env", "-u", "SPARK_LOCAL_IP", "spark-submit", *arguments))
    assert process.stdout.split()[-4:] == ["local[3]", "700m", "5", "127.0.0.1"]
