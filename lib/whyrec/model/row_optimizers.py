"""Optimizers for the user and item embeddings. A step updates only its batch's rows, regardless of the user count.

torch's sparse optimizers first merge repeated ids. That changes a shape, so they cannot be part of a CUDA graph.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

_BETAS = (0.9, 0.999)
_EPSILON = 1e-8


class RowGradients(NamedTuple):
    ids: Tensor  # one for each example, so an id may be repeated
    summed: Tensor  # (example, width): the total gradient of the example's id
    norm: Tensor  # of the table's gradient, in which each id counts once


def sum_by_id(ids: Tensor, gradients: Tensor) -> RowGradients:
    same_id = (ids[:, None] == ids).to(gradients.dtype)
    summed = same_id @ gradients
    return RowGradients(ids, summed, (summed.square().sum(1) / same_id.sum(1)).sum().sqrt())


class RowSGD(torch.optim.Optimizer):
    def __init__(self, tables: Sequence[Tensor]) -> None:
        super().__init__(tables, {})

    @torch.no_grad()
    def update(self, gradients: Sequence[RowGradients], learning_rate: Tensor) -> None:
        for table, rows in zip(self.param_groups[0]["params"], gradients, strict=True):
            # A repeated id writes the same new row each time.
            table.index_copy_(0, rows.ids, table[rows.ids] - learning_rate * self._compute_direction(table, rows))

    def _compute_direction(self, table: Tensor, rows: RowGradients) -> Tensor:
        return rows.summed


class RowAdam(RowSGD):
    """Adam with the update rule of `torch.optim.SparseAdam`."""

    def _compute_direction(self, table: Tensor, rows: RowGradients) -> Tensor:
        state: dict[str, Any] = self.state[table]
        if not state:
            state.update(steps=table.new_zeros(()), mean=torch.zeros_like(table), square=torch.zeros_like(table))
        steps = state["steps"].add_(1)
        mean = state["mean"][rows.ids].lerp_(rows.summed, 1 - _BETAS[0])
        square = state["square"][rows.ids].lerp_(rows.summed.square(), 1 - _BETAS[1])
        state["mean"].index_copy_(0, rows.ids, mean)
        state["square"].index_copy_(0, rows.ids, square)
        bias_correction = (1 - _BETAS[1] ** steps).sqrt() / (1 - _BETAS[0] ** steps)
        return bias_correction * mean / (square.sqrt() + _EPSILON)
