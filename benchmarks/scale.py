"""python -m benchmarks.scale DIR REVIEWS...: each stage's time, memory and shuffled bytes on corpora of these sizes."""

import re
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import run_command
from benchmarks.scaled_corpus import write_scaled_corpus
from whyrec.pipeline.registry import STAGE_NAMES
from whyrec.store.releases import Store


def run_stage(stage, corpus, out):
    with tempfile.TemporaryDirectory() as log_directory:
        log_settings = {"enabled": "true", "dir": log_directory, "compress": "false", "rolling.enabled": "false"}
        lines = (f"spark.eventLog.{key} {value}\n" for key, value in log_settings.items())
        Path(log_directory, "spark-defaults.conf").write_text("".join(lines))
        input_args = [corpus] if stage == STAGE_NAMES[0] else ["--from", stage]
        options = ["--to", stage, "--out", out, "--set", "train.max_steps=500"]
        usage = run_command("whyrec", "run", *input_args, *options, SPARK_CONF_DIR=log_directory)
        events = "".join(log.read_text() for log in Path(log_directory).glob("local-*"))
    shuffled_bytes = sum(map(int, re.findall(r'"Shuffle Bytes Written":(\d+)', events)))
    print(
        f"  {stage}: {Store(out).require_published_release().results[stage].manifest.seconds:.1f} s "
        f"of {usage.seconds:.1f}; "
        f"peak {usage.peak_gb:.1f} GB, the driver {usage.root_peak_gb:.1f}; {shuffled_bytes / 1e9:.2f} GB shuffled",
        flush=True,
    )


def main(directory, *sizes):
    for size in map(int, sizes):
        corpus = Path(directory, f"reviews-{size}")
        out = Path(directory, f"out-{size}")
        if not corpus.exists():
            write_scaled_corpus(corpus, size)
        print(f"{size:,} reviews")
        for stage in STAGE_NAMES:
            run_stage(stage, corpus, out)
        tables = Store(out).require_published_release().tables
        stored_bytes = sum(part.stat().st_size for table in tables.values() for part in table.parts)
        member_count = tables["explanation_members"].size.rows
        print(f"  {member_count / size:.2f} members of groups for each review; {stored_bytes / 1e9:.2f} GB stored")


if __name__ == "__main__":
    main(*sys.argv[1:])
