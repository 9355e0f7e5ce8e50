"""python -m benchmarks.extraction: time the extraction job on hotels and games, against the plain script."""

import statistics
import tempfile

import polars as pl

from benchmarks import plain_extra
from benchmarks.data import GAMES, HOTELS
from benchmarks.measure import ROOT, run_command, submit_job, time_call

SAMPLE_FRACTION = 0.02


def main():
    texts = pl.concat(pl.read_parquet(corpus, columns=["text"])["text"] for corpus in (HOTELS, GAMES))
    sample = texts.sample(fraction=SAMPLE_FRACTION, seed=0)
    megabytes = texts.str.len_bytes().sum() / 1e6
    sample_megabytes = sample.str.len_bytes().sum() / 1e6
    seconds, _ = time_call(plain_extra.extract_groups, sample.to_list())
    baseline_seconds = seconds * megabytes / sample_megabytes
    print(
        f"plain script: {sample_megabytes:.1f} MB in {seconds:.1f} s, so {megabytes:.0f} MB in {baseline_seconds:.0f} s"
    )
    for name, options in (("paper", ("--config", "paper")), ("defaults", ())):
        runs = []
        for _ in range(3):
            with tempfile.TemporaryDirectory() as output_directory:
                runs.append(submit_job("extract_explanations.py", HOTELS, GAMES, "--out", output_directory, *options))
        times, peaks, _ = zip(*runs, strict=True)
        median = statistics.median(times)
        time_range = f"{min(times):.1f} to {max(times):.1f}"
        print(
            f"whyrec, {name}: {median:.1f} s ({time_range}), {baseline_seconds / median:.1f}x, peak {max(peaks):.1f} GB"
        )
    with tempfile.TemporaryDirectory() as output_directory:
        job = ROOT / "jobs" / "extract_explanations.py"
        one_core_seconds = run_command(
            "taskset", "--cpu-list", "0", "spark-submit", job, HOTELS, GAMES, "--out", output_directory
        ).seconds
    print(f"whyrec, defaults, on one core: {one_core_seconds:.1f} s, {one_core_seconds / median:.2f}x as long")


if __name__ == "__main__":
    main()
