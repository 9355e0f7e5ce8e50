"""The same code under Spark Connect, and on Spark 3.5 with Iceberg and Spark NLP."""

import sys

import pytest

from tests.cluster.conftest import TOOLS, assert_success
from tests.cluster.test_installed import run_installed
from tests.conftest import ROOT, Tables, read_all_rows, run_command

PROGRAMS = ROOT / "tests" / "cluster" / "spark35"
CONNECT_SCRIPT = """
import sys, whyrec
from pyspark.sql import SparkSession
reviews, out = sys.argv[1:]
spark = SparkSession.builder.config("spark.connect.grpc.binding.address", "127.0.0.1").remote("local[2]").getOrCreate()
assert "connect" in type(spark).__module__
frame = spark.read.csv(reviews, header=True, multiLine=True, escape='"')
whyrec.run(frame, out, settings={"spark.partitions": 2}, last="justify")
release = whyrec.run(None, out, first="recommend")
assert release.table("recommendations", spark).count() == len(release.table("recommendations").collect())
"""


def test_spark_connect_gives_the_local_tables(reviews, local, tmp_path):
    assert_success(run_command(sys.executable, "-c", CONNECT_SCRIPT, reviews, tmp_path / "out", cwd=tmp_path))
    assert read_all_rows(tmp_path / "out") == local


@pytest.fixture
def run_on_spark35(tmp_path):
    python = TOOLS / "spark35" / "bin" / "python"
    jars = ",".join(map(str, (TOOLS / "jars").iterdir()))
    common_variables = {"PYSPARK_PYTHON": python, "PYSPARK_SUBMIT_ARGS": f"--jars {jars} pyspark-shell"}
    return lambda *arguments, **variables: assert_success(
        run_installed("spark35", *arguments, cwd=tmp_path, **common_variables, **variables)
    )


def test_spark_3_5_gives_the_local_tables_from_iceberg_and_follows_a_delete(run_on_spark35, reviews, local, tmp_path):
    run_on_spark35("python", PROGRAMS / "session.py", reviews, tmp_path)
    assert read_all_rows(tmp_path / "out") == local


def test_a_spark_nlp_pipeline_keeps_the_annotators_contract_and_runs_in_the_stage(
    run_on_spark35, reviews, local, tmp_path
):
    run_on_spark35("python", PROGRAMS / "train_spark_nlp.py", pipeline := tmp_path / "pipeline")
    contract = ROOT / "tests" / "nlp" / "test_annotator_contract.py"
    run_on_spark35("pytest", "--noconftest", "-p", "no:cacheprovider", contract, WHYREC_SPARK_NLP_PIPELINE=pipeline)
    run_on_spark35(
        "whyrec", "run", reviews, "--out", "out", "--to", "annotate", "--set", f"annotate.spark_nlp_pipeline={pipeline}"
    )
    actual_sentences = set(Tables(tmp_path / "out", [])["sentences"]["text"])
    expected_sentences = {row[3] for row in local["sentences"]}
    assert len(actual_sentences & expected_sentences) > 0.9 * len(expected_sentences)
