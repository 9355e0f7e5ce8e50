"""Distributed training: this process's rank and device, and the collective operations."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from whyrec.model.network import Batch

Task = TypeVar("Task")
Result = TypeVar("Result")
_BUCKET_MEGABYTES = 4  # the default is larger than the whole network, so no communication would overlap


def find_device() -> torch.device:
    return (
        torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if torch.cuda.is_available() else torch.device("cpu")
    )


def autocast(device: torch.device, precision: str) -> torch.autocast:
    """Return the autocast context. "auto" uses bf16 only where it is native; emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        has_native_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_native_bf16 = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast(
        device.type, torch.bfloat16, enabled=precision == "bf16" or (precision == "auto" and has_native_bf16)
    )


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    rank: int = 0
    count: int = 1

    def get_shard(self, batch: Batch) -> Batch:
        """Return this rank's shard of `batch`, on its device."""
        return batch.slice_rows(slice(self.rank, None, self.count)).to(self.device)

    def reduce_sum(self, values: Tensor) -> Tensor:
        """Sum `values` over all ranks, in place."""
        if self.count > 1:
            dist.all_reduce(values)
        return values

    def wrap_module(self, module: nn.Module) -> nn.Module:
        """Wrap `module` so that its gradients are averaged over the ranks during the backward pass."""
        if self.count == 1:
            return module
        return DistributedDataParallel(module, bucket_cap_mb=_BUCKET_MEGABYTES, gradient_as_bucket_view=True)

    def map_sharded(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
        """Return `function(task)` for all `tasks`, in order. Each rank computes a shard and gathers the rest."""
        if self.count == 1:
            return list(map(function, tasks))
        shards: list[Any] = [None] * self.count
        dist.all_gather_object(shards, list(map(function, tasks[self.rank :: self.count])))
        return [shards[index % self.count][index // self.count] for index in range(len(tasks))]

    def gather_rows(self, local_rows: Tensor, batch_size: int) -> Tensor:
        """Combine each rank's `local_rows`, one per example of its shard, into the rows of the full batch."""
        if self.count == 1:
            return local_rows
        rows = local_rows.new_zeros(batch_size, local_rows.shape[1])
        rows[self.rank :: self.count] = local_rows
        return self.reduce_sum(rows)


def get_gradient(parameter: Tensor) -> Tensor:
    assert parameter.grad is not None, "every parameter is in every loss, if only with weight 0"
    return parameter.grad


@contextmanager
def join_process_group() -> Iterator[Ranks]:
    """Join the group that torchrun or TorchDistributor describes in the environment, if there is one."""
    device = find_device()
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Ranks(device)
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Ranks(device, dist.get_rank(), dist.get_world_size())
    finally:
        dist.destroy_process_group()
