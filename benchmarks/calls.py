"""python -m benchmarks.calls dags | commands DIR | small: wall time of each task, command and Python call."""

import json
import sqlite3
import statistics
import sys
import tempfile
from pathlib import Path

import polars as pl

import whyrec
from benchmarks.data import HOTELS, INSTRUMENTS
from benchmarks.measure import ROOT, run_command, submit_job, time_call
from whyrec.store.releases import Store

PAIR_COUNT = 10_000
TRIVIAL_SPARK_SCRIPT = """
from pyspark.sql import SparkSession
spark = SparkSession.builder.config("spark.driver.host", "127.0.0.1").config("spark.ui.enabled", "false").getOrCreate()
spark.range(1, numPartitions=1).mapInArrow(lambda batches: batches, "id long").collect()
"""


def write_thirty_reviews(work_directory):
    path = work_directory / "thirty.csv"
    pl.read_parquet(HOTELS).head(30).write_csv(path)
    return path


def benchmark_dags(work_directory):
    """Print Airflow's duration for each task. Paper training is limited to 10 steps, and the gate always passes."""
    paper = (ROOT / "conf" / "paper.toml").read_text().replace("max_steps = 0", "max_steps = 10")
    paper = paper.replace("cover = true", "")  # it would move all of thirty examples to training
    config_path = work_directory / "settings.toml"
    for reviews in (write_thirty_reviews(work_directory), INSTRUMENTS):
        for preset, settings in {"defaults": "", "paper": paper}.items():
            config_path.write_text(f"{settings}\n[gate]\nmin_usr = 0\nmin_fcr = 0\n")
            out = work_directory / f"{reviews.name}-{preset}"
            params = {"out": str(out), "config": str(config_path)}
            print(f"{reviews.name}, {preset}")
            benchmark_dag(work_directory, "whyrec_nightly", params | {"inputs": [str(reviews)]})
            benchmark_dag(work_directory, "whyrec_weekly", params)
            benchmark_commands(work_directory, out)


def benchmark_dag(airflow_home, dag_id, params):
    arguments = "dags", "test", dag_id, "--conf", json.dumps(params)
    run_command(ROOT / "scripts" / "airflow.sh", *arguments, AIRFLOW_HOME=str(airflow_home), WHYREC_RETRY_SECONDS="0")
    tasks = sqlite3.connect(airflow_home / "airflow.db").execute(
        "SELECT task_id, duration FROM task_instance "
        "WHERE run_id = (SELECT run_id FROM dag_run ORDER BY id DESC) ORDER BY start_date"
    )
    print(f"  {dag_id}: " + ", ".join(f"{task} {seconds:.1f}" for task, seconds in tasks), flush=True)


def benchmark_commands(work_directory, out):
    """Time each command once on the output directory `out`, which must have every table."""
    work_directory = Path(tempfile.mkdtemp(dir=work_directory))
    tables = Store(out).require_published_release().tables
    reviews = tables["reviews"].scan().select("user_id", "item_id").drop_nulls().head(PAIR_COUNT).collect()
    pairs = reviews.select(pl.all().sample(PAIR_COUNT, with_replacement=True, seed=0))
    pairs_path = work_directory / "pairs.csv"
    pairs.write_csv(pairs_path)
    user, item = pairs.row(0)
    commands = {
        "status": ("status", out),
        "show ITEM": ("show", out, item),
        "show --user": ("show", out, "--user", user),
        "show ITEM --user": ("show", out, item, "--user", user),
        "report": ("report", out),
        "gc": ("gc", out),
        "explain": ("explain", out, pairs_path, work_directory / "explained.csv"),
        "score": ("score", tables["predictions"].directory),
        **{f"export {kind}": ("export", out, kind, work_directory / kind) for kind in ("extra", "peter", "mlflow")},
        "import": ("import", work_directory / "peter" / "reviews.pickle", "--out", work_directory / "imported"),
    }
    times = {name: run_command("whyrec", *arguments).seconds for name, arguments in commands.items()}
    times["explain_pairs.py"] = submit_job(
        "explain_pairs.py", out, pairs_path, work_directory / "explained.parquet"
    ).seconds
    times["open"] = run_command(sys.executable, "-c", f"import whyrec; whyrec.open({str(out)!r})").seconds
    print("  " + ", ".join(f"{name} {seconds:.1f}" for name, seconds in times.items()))
    reader = whyrec.open(out)
    sample_pairs = pairs.head(21).rows()
    calls = {"explain": reader.explain, "recommend": lambda user, _: reader.recommend(user)}
    for name, call in calls.items():
        median_seconds = statistics.median(time_call(call, *pair)[0] for pair in sample_pairs)
        print(f"  {name}(): {median_seconds * 1000:.1f} ms", flush=True)


def print_median_time(name, *command):
    """Run `command` three times. `{}` in an argument is replaced with the index of the repetition."""
    times = [run_command(*(str(argument).format(index) for argument in command)).seconds for index in range(3)]
    print(f"{name}: {statistics.median(times):.2f} s", flush=True)


def benchmark_small_inputs(work_directory):
    print_median_time("Spark's start and a trivial Arrow job", sys.executable, "-c", TRIVIAL_SPARK_SCRIPT)
    reviews = write_thirty_reviews(work_directory)
    print_median_time("30 reviews", "whyrec", "run", reviews, "--to", "justify", "--out", work_directory / "thirty{}")
    print_median_time("demo", "whyrec", "demo", "--out", work_directory / "demo{}")
    out = work_directory / "demo0"
    corpus = out / "synthetic"
    print_median_time(
        "a rerun", "whyrec", "run", corpus / "reviews.csv", "--items", corpus / "hotels.csv", "--out", out
    )
    print_median_time("--help", "whyrec", "--help")
    print_median_time("doctor", "whyrec", "doctor", out)


BENCHMARKS = {"dags": benchmark_dags, "commands": benchmark_commands, "small": benchmark_small_inputs}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        BENCHMARKS[sys.argv[1]](Path(temporary_directory), *sys.argv[2:])
