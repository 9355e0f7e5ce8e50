"""Time a call, or a command with all the processes that it starts."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import psutil

ROOT = Path(__file__).parents[1]


def time_call(function, *arguments):
    """Return the duration in seconds and the result of `function(*arguments)`."""
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


class ResourceUsage(NamedTuple):
    seconds: float
    peak_gb: float  # of the summed resident memory, in GB
    root_peak_gb: float  # of the root process alone, in GB


def run_command(*command, **variables):
    """Run `command` with the extra environment `variables`, and return its `ResourceUsage`. Exit if it fails."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"} | variables
    started = time.perf_counter()
    peak_bytes = 0
    root_peak_bytes = 0
    process = psutil.Popen(list(map(str, command)), env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    while True:
        try:
            _, stderr = process.communicate(timeout=0.25)
            break
        except subprocess.TimeoutExpired:
            with contextlib.suppress(psutil.Error):
                sizes = [member.memory_info().rss for member in [process, *process.children(recursive=True)]]
                peak_bytes = max(peak_bytes, sum(sizes))
                root_peak_bytes = max(root_peak_bytes, sizes[0])
    if process.returncode:
        sys.exit(stderr.decode())
    return ResourceUsage(time.perf_counter() - started, peak_bytes / 1e9, root_peak_bytes / 1e9)


def submit_job(job, *arguments):
    return run_command("spark-submit", ROOT / "jobs" / job, *arguments)
