"""python -m benchmarks.training busy | driver: training beside other work, and the driver's memory on a cluster."""

import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

import polars as pl
import pyspark

from benchmarks.data import DATA_DIRECTORY
from benchmarks.measure import run_command
from benchmarks.peter import import_instruments
from whyrec.stages.examples.files import read_examples
from whyrec.store.releases import Store

EXAMPLES_OF_SIX_MILLION_REVIEWS = 4_500_000


def benchmark_contention(directory):
    store = Store(directory / "out")
    import_instruments(store)
    seeds = count()

    def time_training(steps):
        """Time `steps` through the CLI, because this process has loaded torch with different settings."""
        settings = "--set", f"train.max_steps={steps}", "--set", f"train.seed={next(seeds)}"
        run_command("whyrec", "run", "--out", store.root, "--from", "train", "--to", "train", "--force", *settings)
        return store.require_published_release().get_table("training_curve").read()["seconds"][-1]

    for _ in range(2):
        idle = time_training(200)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy_process:
            try:
                contended = time_training(200)
            finally:
                busy_process.kill()
        print(
            f"200 steps: {idle:.1f} s idle, {contended:.1f} s beside a busy process, {contended / idle:.2f}x",
            flush=True,
        )


def benchmark_driver_memory(directory):
    """Measure the driver's memory on replicated Instruments examples, with an executor in a separate process."""
    rows = read_examples(DATA_DIRECTORY / "peter" / "instruments.jsonl.gz", None, 1)
    copies = pl.select(copy=pl.int_range(EXAMPLES_OF_SIX_MILLION_REVIEWS // len(rows)).cast(pl.String))
    replicated = rows.join(copies, how="cross").with_columns(pl.col("user_id", "item_id") + "-" + pl.col("copy"))
    path = directory / "examples.parquet"
    replicated.drop("copy", "example_id", "sentence_id", "reviewed_at").write_parquet(path)
    out = directory / "out"
    run_command("whyrec", "import", path, "--out", out)
    (directory / "spark-defaults.conf").write_text(
        "spark.master local-cluster[1,1,1024]\nspark.driver.host 127.0.0.1\n"
    )
    variables = {
        "SPARK_CONF_DIR": directory,
        "SPARK_HOME": Path(pyspark.__file__).parent,
        "SPARK_SCALA_VERSION": "2.13",
    }
    variables |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    for stage in ("train", "evaluate"):
        arguments = "whyrec", "run", "--out", out, "--from", stage, "--to", stage, "--set", "train.max_steps=50"
        usage = run_command(*arguments, **variables)
        print(
            f"{stage}: the driver's Python {usage.root_peak_gb:.2f} GB, all processes {usage.peak_gb:.1f} GB",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"busy": benchmark_contention, "driver": benchmark_driver_memory}[sys.argv[1]](Path(scratch))
