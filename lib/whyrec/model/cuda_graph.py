"""Capture a training step as a CUDA graph and replay it. Python's kernel launches take longer than the kernels."""

from collections.abc import Callable

import torch
from torch import Tensor

from whyrec.model.network import Batch

_WARM_UP_STEPS = 2  # eager steps, in which the optimizers and libraries allocate persistent buffers


class GraphedStep:
    def __init__(self, step: Callable[[Batch], Tensor], batch_size: int, device: torch.device) -> None:
        self._step = step
        self._batch_size = batch_size
        self._device = device
        self._graph = torch.cuda.CUDAGraph()
        self._stream = torch.cuda.Stream(device)
        self._step_count = 0

    def __call__(self, batch: Batch) -> Tensor:
        if len(batch.user) != self._batch_size:  # the last batch of an epoch
            return self._step(batch.to(self._device))
        self._step_count += 1
        if self._step_count <= _WARM_UP_STEPS:
            return self._warm_up(batch)
        if self._step_count == _WARM_UP_STEPS + 1:
            self._input = batch.to(self._device)
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._output = self._step(self._input)
        for static_input, batch_input in zip(self._input, batch, strict=True):
            static_input.copy_(batch_input, non_blocking=True)
        self._graph.replay()
        return self._output.clone()

    def _warm_up(self, batch: Batch) -> Tensor:
        torch.cuda.synchronize(self._device)
        with torch.cuda.stream(self._stream):
            losses = self._step(batch.to(self._device))
        torch.cuda.synchronize(self._device)
        return losses
