"""Time both engines from start to exit: python -m benchmarks.engines [REPEAT_COUNT | memory]

Each measurement is one `whyrec` process that runs every stage but training. An untimed run fills Numba's cache first.
`memory` runs hotels and games once, with the default choice of engine and no Java.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.data import GAMES, HOTELS, INSTRUMENTS
from benchmarks.measure import ResourceUsage, run_command
from whyrec import synthetic

ENGINES = ("spark", "sail")
SCRIPT = """
import sys
from whyrec.cli import app, main

def run_stages():
    output_directory, engine, *inputs = sys.argv[1:]
    options = ["--out", output_directory, "--set", f"spark.engine={engine}"]
    app(["run", *inputs, *options, "--to", "justify", "--no-publish"], standalone_mode=False)
    app(["run", *options, "--from", "recommend"], standalone_mode=False)

main(run_stages)
"""


def measure_run(engine: str, *inputs: Path, **environment: str) -> ResourceUsage:
    with tempfile.TemporaryDirectory() as output_directory:
        return run_command(sys.executable, "-c", SCRIPT, output_directory, engine, *inputs, **environment)


def print_comparison(name: str, reviews: Path, repeat_count: int) -> None:
    """Print a table row with each engine's median time and peak memory. The engines alternate."""
    measure_run("sail", reviews)
    rounds = [{engine: measure_run(engine, reviews) for engine in ENGINES} for _ in range(repeat_count)]
    seconds = {engine: statistics.median(usages[engine].seconds for usages in rounds) for engine in ENGINES}
    peaks = {engine: max(usages[engine].peak_gb for usages in rounds) for engine in ENGINES}
    cells = [f"{seconds[engine]:.1f} s, {peaks[engine]:.1f} GB" for engine in ENGINES]
    print(f"| {name} | {' | '.join(cells)} | {seconds['spark'] / seconds['sail']:.1f}x |", flush=True)


def print_memory() -> None:
    usage = measure_run("auto", HOTELS, GAMES, JAVA_HOME="/nonexistent")
    print(f"hotels and games on the embedded engine: {usage.seconds:.0f} s, {usage.peak_gb:.1f} GB")


def main(repeat_count: int = 3) -> None:
    print("| To `recommend` | Local Spark | Sail | Speed-up |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as directory:
        small_input = Path(directory, "reviews.csv")
        synthetic.generate_corpus(guests=30)[0].head(30).write_csv(small_input)
        print_comparison("30 reviews", small_input, repeat_count)
    print_comparison("instruments", INSTRUMENTS, repeat_count)


if __name__ == "__main__":
    if sys.argv[1:] == ["memory"]:
        print_memory()
    else:
        main(*map(int, sys.argv[1:]))
