"""Rank 0 periodically writes the training status to a file, which the driver can poll from any host."""

import sys
import time
from contextlib import suppress
from pathlib import Path

import torch

from whyrec.io.filesystem import replace_atomically
from whyrec.model.checkpoints import Progress
from whyrec.schema.training_status import TrainingStatus

_INTERVAL_SECONDS = 10
_MAXRSS_PER_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e3


class StatusWriter:
    def __init__(self, path: Path | None, device: torch.device, batch_size: int, step: int) -> None:
        self._path = path
        self._device = device
        self._batch_size = batch_size
        self._start_interval(step, 0)

    def _start_interval(self, step: int, curve_length: int) -> None:
        self._step = step
        self._curve_length = curve_length
        self._start_time = time.monotonic()
        self._start_cpu_time = time.process_time()

    def update(self, progress: Progress) -> None:
        seconds = time.monotonic() - self._start_time
        cpu_seconds = time.process_time() - self._start_cpu_time
        if not self._path or (seconds < _INTERVAL_SECONDS and len(progress.curve) == self._curve_length):
            return
        gauges = {
            "examples_per_second": (progress.step - self._step) * self._batch_size / seconds,
            "system/cpu_cores_in_use": cpu_seconds / seconds,
        }
        if sys.platform != "win32":
            import resource  # Windows has no such module

            peak_memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            gauges["system/peak_memory_megabytes"] = peak_memory / _MAXRSS_PER_MEGABYTE
        if self._device.type == "cuda":
            gauges["system/gpu_memory_megabytes"] = torch.cuda.memory_reserved(self._device) / 1e6
        with (
            suppress(Exception),
            replace_atomically(self._path, durable=False) as path,
        ):  # a failure must not stop training
            path.write_text(TrainingStatus(step=progress.step, curve=progress.curve, gauges=gauges).model_dump_json())
        self._start_interval(progress.step, len(progress.curve))
