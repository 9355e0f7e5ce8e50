"""Training recipes (sizes, optimizers and schedules): the published one, and one that converges much faster."""

import math
import sys
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from whyrec.config.sections import Train
from whyrec.model.cuda_graph import GraphedStep
from whyrec.model.forward_pass import PeterConfig
from whyrec.model.network import Batch, Peter, SampledVocabulary
from whyrec.model.ranks import Ranks, autocast, get_gradient
from whyrec.model.row_optimizers import RowAdam, RowGradients, RowSGD, sum_by_id
from whyrec.schema.types import PAD

_DEVICE_DEFAULTS = {
    "cpu": {"width": 128, "batch": 64, "max_steps": 4000, "ids": 250_000},
    "cuda": {"width": 256, "batch": 512, "max_steps": 200_000, "ids": sys.maxsize},
}
_MAX_GRADIENT_NORM = 1.0
_PLATEAU_FACTOR = 0.25
_WARM_UP_FRACTION = 0.05
_ID_DROPOUT = {"user": 0.3, "item": 0.1}  # share of ids masked in training, so row 0 learns the unknown id
_FEATURE_DROPOUT = 0.4  # share of examples whose feature is masked, if the feature is optional
_WEIGHT_DECAY = 0.1
_MIN_SAMPLED_VOCABULARY = 8000  # smaller vocabularies use the full softmax
_FREQUENT_WORD_COUNT = 1500  # the most frequent words, which the sampled softmax always includes
_INVERSE_SAMPLING_RATE = 16  # each other word is sampled with probability 1 / 16


@dataclass(frozen=True)
class Plan:
    """The training settings, with unset values resolved for the device and the data."""

    settings: Train
    network: PeterConfig
    batch: int
    steps: int  # upper limit
    steps_per_epoch: int


def resolve_sizes(settings: Train, device: torch.device) -> dict[str, int]:
    return _DEVICE_DEFAULTS[device.type] | settings.model_dump(include=set(_DEVICE_DEFAULTS["cpu"]), exclude_none=True)


def make_plan(settings: Train, device: torch.device, rows: int, users: int, items: int, vocabulary: int) -> Plan:
    sizes = resolve_sizes(settings, device)
    takes_topics = settings.topics and settings.recipe == "fast" and not settings.feature
    config = PeterConfig(
        users=users,
        items=items,
        vocabulary=vocabulary,
        words=settings.words,
        width=sizes["width"],
        feed_forward=4 * sizes["width"],
        layers=settings.layers,
        heads=settings.heads,
        dropout=settings.dropout,
        feature=settings.feature or takes_topics,
        optional_feature=takes_topics,
        user_sees_item=settings.mask == "peter",
        published=settings.recipe == "published",
    )
    steps_per_epoch = math.ceil(rows / sizes["batch"])
    steps = min(settings.epochs * steps_per_epoch, sizes["max_steps"] or sys.maxsize)
    return Plan(settings, config, sizes["batch"], steps, steps_per_epoch)


def sample_vocabulary(batch: Batch, config: PeterConfig) -> SampledVocabulary | None:
    """Select the words of a sampled softmax: the most frequent, those in `batch`, and a sample of the rest.

    With a large vocabulary, the full softmax would dominate a CPU step. Return None to use the full softmax.
    """
    if config.published or config.vocabulary < _MIN_SAMPLED_VOCABULARY:
        return None
    weights = (torch.rand(config.vocabulary) < 1 / _INVERSE_SAMPLING_RATE) * float(_INVERSE_SAMPLING_RATE)
    weights[:_FREQUENT_WORD_COUNT] = weights[batch.words.flatten()] = 1
    words = weights.nonzero().squeeze(1)
    return SampledVocabulary(words, weights[words].log())


class _LossModule(nn.Module):
    """Registers only the dense parameters, so that DistributedDataParallel does not reduce the sparse embeddings."""

    def __init__(self, network: Peter, dense: list[nn.Parameter]) -> None:
        super().__init__()
        self.dense = nn.ParameterList(dense)
        self._set_mode = network.train
        self._compute_losses = network.compute_losses

    def forward(self, batch: Batch, sampled_words: SampledVocabulary | None) -> Tensor:
        self._set_mode(True)
        return self._compute_losses(batch, sampled_words)


class Stepper:
    """Runs optimizer steps. Each step is seeded from its index, so a checkpoint needs no random state."""

    def __init__(self, network: Peter, plan: Plan, ranks: Ranks) -> None:
        self._network = network
        self._plan = plan
        self._ranks = ranks
        settings = plan.settings
        device = ranks.device
        self._loss_weights = torch.tensor([1, settings.context_weight, settings.rating_weight], device=device)
        self._learning_rate = torch.zeros((), device=device)  # a tensor, so that a CUDA graph sees it change
        self._tables = [network.user_embedding.weight, network.item_embedding.weight]
        self._dense = [
            parameter for parameter in network.parameters() if not any(parameter is table for table in self._tables)
        ]
        self.optimizers: tuple[torch.optim.Optimizer, RowSGD]
        if plan.network.published:
            self.optimizers = torch.optim.SGD(self._dense, fused=True), RowSGD(self._tables)
        else:
            matrices = [parameter for parameter in self._dense if parameter.dim() > 1]
            vectors = [parameter for parameter in self._dense if parameter.dim() == 1]
            groups = [{"params": matrices, "weight_decay": _WEIGHT_DECAY}, {"params": vectors, "weight_decay": 0.0}]
            adam = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True, capturable=device.type == "cuda")
            self.optimizers = adam, RowAdam(self._tables)
        self._compute_losses = ranks.wrap_module(_LossModule(network, self._dense))
        is_graphed = device.type == "cuda" and ranks.count == 1
        self._graphed_step = GraphedStep(self._update, plan.batch, device) if is_graphed else None

    def get_learning_rate(self, step: int, plateaus: int) -> float:
        peak = self._plan.settings.learning_rate
        progress = (step + 1) / (self._plan.steps + 1)
        if self._plan.network.published:
            return peak * _PLATEAU_FACTOR**plateaus
        return peak * min(progress / _WARM_UP_FRACTION, (1 - progress) / (1 - _WARM_UP_FRACTION))

    def step(self, batch: Batch, step: int, plateaus: int) -> Tensor:
        """Run one update on `batch`, and return the losses of this rank's shard."""
        ranks = self._ranks
        seed = self._plan.settings.seed
        torch.default_generator.manual_seed(hash((seed, step)))  # the same on every rank
        if not self._plan.network.published:
            ids = {
                entity: getattr(batch, entity) * (torch.rand(len(batch.user)) >= dropout)
                for entity, dropout in _ID_DROPOUT.items()
            }
            batch = batch._replace(**ids)
        if self._plan.network.optional_feature:
            batch = batch._replace(
                feature=batch.feature.masked_fill(torch.rand(len(batch.user)) < _FEATURE_DROPOUT, PAD)
            )
        sampled_words = sample_vocabulary(batch, self._plan.network) if ranks.device.type == "cpu" else None
        seed_dropout = torch.cuda.manual_seed if ranks.device.type == "cuda" else torch.default_generator.manual_seed
        seed_dropout(hash((seed, step, ranks.rank)))
        self._learning_rate.fill_(self.get_learning_rate(step, plateaus))
        return self._graphed_step(batch) if self._graphed_step else self._update(batch.to(ranks.device), sampled_words)

    def _update(self, batch: Batch, sampled_words: SampledVocabulary | None = None) -> Tensor:
        ranks = self._ranks
        dense_optimizer, row_optimizer = self.optimizers
        with autocast(ranks.device, self._plan.settings.precision):
            losses = self._compute_losses(ranks.get_shard(batch), sampled_words) / batch.count_targets().clamp(min=1)
        ((losses * self._loss_weights).sum() * ranks.count).backward()  # undo the averaging over ranks
        rows = [
            # An embedding's sparse gradient has a row for each example, until it is coalesced.
            sum_by_id(ids, ranks.gather_rows(get_gradient(table)._values() / ranks.count, len(ids)))
            for table, ids in zip(self._tables, (batch.user, batch.item), strict=True)
        ]
        self._clip_gradients(rows)
        for group in dense_optimizer.param_groups:
            group["lr"] = self._learning_rate
        dense_optimizer.step()
        row_optimizer.update(rows, self._learning_rate)
        self._network.zero_grad()
        return losses.detach()

    def _clip_gradients(self, rows: list[RowGradients]) -> None:
        dense = [get_gradient(parameter) for parameter in self._dense]
        norm = nn.utils.get_total_norm([*dense, *(table.norm for table in rows)], foreach=True)
        nn.utils.clip_grads_with_norm_(self._dense, _MAX_GRADIENT_NORM, norm, foreach=True)
        for table in rows:
            table.summed.mul_((_MAX_GRADIENT_NORM / norm).clamp(max=1))
