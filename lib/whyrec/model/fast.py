"""The operations whose fastest form depends on the device.

On a CPU, torch's own dropout, cross-entropy and argmax take as long as all the matrix products together.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_TENSOR_CORE_ROWS = 64


class Packing:
    """Removes a batch's padding on a CPU. On a GPU the padding stays, because a CUDA graph needs static shapes."""

    def __init__(self, is_token: Tensor) -> None:
        self._is_token = is_token
        self._token_indices = is_token.flatten().nonzero().squeeze(1) if is_token.is_cpu else None

    def pack(self, padded: Tensor) -> Tensor:
        """Reshape (example, position, ...) to (position, ...)."""
        rows = padded.flatten(0, 1)
        return rows if self._token_indices is None else rows.index_select(0, self._token_indices)

    def unpack(self, rows: Tensor) -> Tensor:
        if self._token_indices is not None:
            rows = rows.new_zeros(self._is_token.numel(), rows.shape[1]).index_copy_(0, self._token_indices, rows)
        return rows.unflatten(0, self._is_token.shape)


def align_output_layer(weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """Pad the output layer with zero-probability words on a GPU, where unaligned sizes get much slower kernels."""
    if weight.is_cpu:
        return weight, bias
    if torch.is_autocast_enabled("cuda"):
        weight = weight.to(torch.get_autocast_dtype("cuda"))  # once for both heads
    padding_rows = -len(bias) % _TENSOR_CORE_ROWS
    return F.pad(weight, (0, 0, 0, padding_rows)), F.pad(bias, (0, padding_rows), value=-torch.inf)


class Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        random_bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(1 << 63), None)  # 4 int16 each
        highest_dropped = round((self.p - 0.5) * (1 << 16))
        # Arithmetic, because booleans are slow to convert.
        keep_mask = (
            random_bits.view(torch.int16)[: x.numel()]
            .clamp_(highest_dropped, highest_dropped + 1)
            .sub_(highest_dropped)
        )
        return x * keep_mask.view(x.shape).to(x.dtype).div_(1 - self.p)


class _CrossEntropy(torch.autograd.Function):
    """Cross-entropy that saves the probabilities and converts them to the gradient in place."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor) -> Tensor:
        with torch.autocast(logits.device.type, enabled=False):
            ctx.probabilities = logits.softmax(-1)
            ctx.targets = targets[:, None]
        return -ctx.probabilities.gather(1, ctx.targets).float().clamp(min=1e-37).log().squeeze(1)

    @staticmethod
    def backward(ctx: Any, output_gradient: Tensor) -> tuple[Tensor, None]:
        gradient = ctx.probabilities
        ctx.probabilities = None
        gradient.scatter_(1, ctx.targets, gradient.gather(1, ctx.targets) - 1)
        return gradient.mul_(output_gradient[:, None].to(gradient.dtype)), None


def compute_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the cross-entropy of each row of `logits`."""
    return _CrossEntropy.apply(logits, targets)


def argmax(scores: Tensor) -> Tensor:
    """Return the index of the maximum along the last axis."""
    return torch.from_numpy(scores.numpy().argmax(-1)) if scores.is_cpu else scores.argmax(-1)
