"""python -m benchmarks.reading peers | formats | memory | cores | limits | inspect: time the reading of input files.

Run `peers` under `taskset -c 0`. The peers only parse; whyrec also maps, cleans and hashes each row.
"""

import gzip
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import polars as pl

from benchmarks.data import GAMES, HOTELS
from benchmarks.measure import run_command, time_call
from whyrec.config.sections import Ingest
from whyrec.io.layouts import make_review_layout
from whyrec.io.sources import find_sources
from whyrec.stages.ingest.first_pass import stage_sources
from whyrec.stages.ingest.staging import Stager
from whyrec.store.releases import Store

WHYREC = Path(sys.executable).with_name("whyrec")


def add_line_breaks(rows):
    return rows.with_columns(pl.col("text").str.replace_all(". ", '.\n"', literal=True))


def write_text_files(directory, rows):
    """Write `rows` in three text layouts, and yield the label and the path of each."""
    path = directory / "breaks.csv"
    add_line_breaks(rows).write_csv(path)
    yield "CSV with quoted line breaks", path
    path = directory / "one.jsonl.gz"
    with gzip.open(path, "wt", compresslevel=3) as lines:
        lines.write(rows.write_ndjson())
    yield "one gzipped JSON Lines file", path
    path = directory / "small"
    path.mkdir(exist_ok=True)
    for index, file_rows in enumerate(rows.iter_slices(len(rows) // 5000)):
        file_rows.write_ndjson(path / f"{index}.jsonl")
    yield "5,000 files", path


def run_first_pass(path, directory=None):
    stager = Stager(make_review_layout(Ingest()), {}, Ingest(), directory=directory and Path(directory))
    return stage_sources(
        find_sources([str(path)]).sources, stager, lambda stager, splits: [stager.read(splits)]
    ).row_count


def benchmark_peers(directory):
    database = duckdb.connect(config={"threads": 1})
    for corpus, row_count in ((HOTELS, 100_000), (GAMES, 400_000)):
        for name, path in write_text_files(directory, pl.read_parquet(corpus).head(row_count)):
            file_format = "csv" if path.suffix == ".csv" else "json"
            files = str(path / "*" if path.is_dir() else path)
            calls = {
                "whyrec": (run_first_pass, path),
                "DuckDB": (database.execute, f"CREATE OR REPLACE TABLE rows AS FROM read_{file_format}(?)", [files]),
                "Polars": (pl.read_csv if file_format == "csv" else pl.read_ndjson, files),
            }
            times = {reader: min(time_call(*call)[0] for _ in range(3)) for reader, call in calls.items()}
            summary = ", ".join(f"{reader} {seconds:.2f} s" for reader, seconds in times.items())
            print(f"{corpus.name}, {name}: {summary}; {times['whyrec'] / times['DuckDB']:.1f}x DuckDB", flush=True)


def benchmark_formats(directory):
    for corpus in (HOTELS, GAMES):
        rows = pl.read_parquet(corpus)
        times = {"csv": [], "parquet": []}
        rows.write_csv(directory / "reviews.csv")
        rows.write_parquet(directory / "reviews.parquet", row_group_size=20_000)
        for file_format in [*times] * 3:
            output_directory = tempfile.mkdtemp(dir=directory)
            usage = run_command(
                "whyrec", "run", directory / f"reviews.{file_format}", "--out", output_directory, "--to", "ingest"
            )
            times[file_format].append(usage.seconds)
        csv, parquet = map(statistics.median, times.values())
        print(f"{corpus.name}: CSV {csv:.1f} s, Parquet {parquet:.1f} s, {csv / parquet:.2f}x", flush=True)


def benchmark_memory(directory):
    program = "import sys; from benchmarks.reading import run_first_pass; run_first_pass(*sys.argv[1:])"
    for copies in (1, 4):
        for name, path in write_text_files(directory, pl.concat([pl.read_parquet(HOTELS)] * copies)):
            usage = run_command(sys.executable, "-c", program, path, directory / "staged", POLARS_MAX_THREADS="1")
            print(f"{name}, hotels x {copies}: {usage.peak_gb:.2f} GB", flush=True)


def write_large_csv(directory):
    rows = add_line_breaks(pl.read_parquet(HOTELS))
    pl.concat(rows.with_columns(item=pl.format("{}-{}", "item", copy)) for copy in range(6)).write_csv(
        directory / "large.csv"
    )
    return directory / "large.csv"


def benchmark_cores(directory):
    path = write_large_csv(directory)
    for cpu_list in ("0", "0,1"):
        output_directory = directory / cpu_list
        run_command("taskset", "-c", cpu_list, "whyrec", "run", path, "--out", output_directory, "--to", "ingest")
        seconds = Store(output_directory).require_published_release().results["ingest"].manifest.seconds
        print(f"{path.stat().st_size / 1e6:.0f} MB on cores {cpu_list}: the stage takes {seconds:.1f} s", flush=True)


def benchmark_inspect(directory):
    rows = pl.read_parquet(HOTELS)
    rows.write_parquet(directory / "one.parquet")
    (directory / "array.json").write_text(rows.write_json())
    for path in (
        write_large_csv(directory),
        directory / "one.parquet",
        directory / "array.json",
        *dict(write_text_files(directory, rows)).values(),
    ):
        print(f"{path.name}: {min(run_command('whyrec', 'inspect', path).seconds for _ in range(3)):.2f} s", flush=True)


def benchmark_limits(directory):
    contents = {
        "deep.json": "[" * 60_000 + "]" * 60_000,
        "value.json": '[\n{"item": "i", "text": "' + "a" * 200_000_000 + '"}]',
        "line.jsonl": '{"item": "i", "text": "Fine"}\n{"item": "i", "text": "' + "a" * 200_000_000 + '"}\n',
        "line.csv": "item,text\ni," + "a" * 200_000_000,
        "wide.csv": "item,text," + ",".join(map(str, range(1_000_000))),
        "keys.jsonl": "".join(f'{{"item": "i", "text": "t", "{key}": 1}}\n' for key in range(1_000_000)),
    }

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))

    for name, content in contents.items():
        path = directory / name
        path.write_text(content)
        command = [WHYREC, "run", path, "--out", directory / "out", "--to", "ingest"]
        seconds, process = time_call(
            lambda command: subprocess.run(command, preexec_fn=limit_memory, capture_output=True, text=True), command
        )
        error_tail = process.stderr.replace(f"{directory}{os.sep}", "")[-200:]
        print(f"{name}: {seconds:.1f} s, exit {process.returncode}: {error_tail}", end="")


BENCHMARKS = {
    "peers": benchmark_peers,
    "formats": benchmark_formats,
    "memory": benchmark_memory,
    "cores": benchmark_cores,
    "limits": benchmark_limits,
    "inspect": benchmark_inspect,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        BENCHMARKS[sys.argv[1]](Path(scratch))
