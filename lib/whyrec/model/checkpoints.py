"""The state that an interrupted training run needs to resume to identical weights, in one safetensors file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from whyrec.io.filesystem import open_local_copy, replace_atomically


class Progress(BaseModel):
    step: int = 0
    plateaus: int = 0  # validations without a new best
    steps_cut: int = 0  # planned steps that `train.max_steps` removed
    best_loss: float | None = None
    curve: list[dict[str, float | None]] = []


@dataclass
class Checkpoint:
    path: Path
    network: nn.Module
    optimizers: Sequence[torch.optim.Optimizer]
    best: dict[str, Tensor] = field(default_factory=dict)
    progress: Progress = field(default_factory=Progress)

    def save(self) -> None:
        tensors = {f"latest/{name}": weight for name, weight in self.network.state_dict().items()}
        tensors |= {f"best/{name}": weight for name, weight in self.best.items()}
        for optimizer_index, optimizer in enumerate(self.optimizers):
            for parameter, state in optimizer.state_dict()["state"].items():
                tensors |= {
                    f"{optimizer_index}/{parameter}/{name}": torch.as_tensor(value) for name, value in state.items()
                }
        with replace_atomically(self.path) as path:
            save_file(tensors, path, {"progress": self.progress.model_dump_json()})

    def restore(self) -> None:
        """Load the weights, optimizer states and progress from `path`, if it exists."""
        if not self.path.exists():
            return
        tensor_groups: dict[str, dict[str, Tensor]] = {}
        with open_local_copy(self.path) as path, safe_open(path, "pt") as file:
            self.progress = Progress.model_validate_json(file.metadata()["progress"])
            for key in file.keys():  # noqa: SIM118
                group, _, name = key.rpartition("/")
                tensor_groups.setdefault(group, {})[name] = file.get_tensor(key)
        self.network.load_state_dict(tensor_groups["latest"])
        self.best = tensor_groups.get("best", {})
        for optimizer_index, optimizer in enumerate(self.optimizers):
            states: dict[int, dict[str, Any]] = {
                int(group.partition("/")[2]): state
                for group, state in tensor_groups.items()
                if group.startswith(f"{optimizer_index}/")
            }
            optimizer.load_state_dict(optimizer.state_dict() | {"state": states})
