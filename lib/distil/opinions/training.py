"""The loss, the training loop and the prediction loop, which the teacher and the student share."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from distil.opinions.examples import DEVICE, Batch, Examples
from whyrec.nlp.opinion_labels import CLEAR_OUTPUT, TARGET_OUTPUT, TOPIC_OUTPUT, WORDS_OUTPUT
from whyrec.nlp.passages import SEPARATOR

logger = logging.getLogger(__name__)

_LOG_INTERVAL = 100  # steps
_WARMUP_SHARE = 0.06
_GRADE_WEIGHT = 0.3
_SENTENCE_WEIGHT = 1.5
_MAX_SENTENCE_COUNT = 32  # of a passage, in the sentence loss; further ones are pooled with the last
_PREDICTION_TOKEN_COUNT = 65_536 if DEVICE.type == "cuda" else 4096


class Schedule(NamedTuple):
    epoch_count: int
    batch_token_count: int
    learning_rate: float


class Network(nn.Module, ABC):
    """A network that gives each token of a batch the logits that `opinion_labels` names."""

    length_step: int  # the padding that it accepts: a batch's lengths differ by less than this
    hidden_rating_share: float  # of the training passages, so that it also works without a rating

    @abstractmethod
    def group_parameters(self, learning_rate: float) -> list[dict[str, Any]]:
        """Return the optimiser's parameter groups."""


def fit_network(network: Network, datasets: Sequence[Examples], schedule: Schedule) -> None:
    """Train `network` on the targets of `datasets`, whose batches are interleaved."""
    batch_counts = [dataset.count_batches(schedule.batch_token_count, network.length_step) for dataset in datasets]
    step_count = schedule.epoch_count * sum(batch_counts)
    warmup_count = _WARMUP_SHARE * step_count
    optimizer = torch.optim.AdamW(network.group_parameters(schedule.learning_rate), weight_decay=0.02, fused=True)
    scheduler = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / warmup_count, (step_count - step) / (step_count - warmup_count))
    )
    network.train()
    for step, (batch, targets) in enumerate(_iter_steps(datasets, batch_counts, schedule, network.length_step)):
        is_hidden = torch.rand(len(batch.rating_levels), device=DEVICE) < network.hidden_rating_share
        logits = network(replace(batch, rating_levels=batch.rating_levels.masked_fill(is_hidden, 0)))
        # A small batch of a rare length must not count as much as a full one.
        loss = compute_loss(logits.float(), targets.float(), batch) / schedule.batch_token_count
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
        if step % _LOG_INTERVAL == 0:
            logger.info("%s: step %d of %d, loss %.3f", type(network).__name__, step, step_count, loss.item())


def _iter_steps(
    datasets: Sequence[Examples], batch_counts: list[int], schedule: Schedule, length_step: int
) -> Iterator[tuple[Batch, Tensor]]:
    """Yield the batches of all epochs, each with its targets. `batch_counts` is each dataset's count in an epoch."""
    dataset_indices = torch.repeat_interleave(torch.tensor(batch_counts))
    for _ in range(schedule.epoch_count):
        iterators = [dataset.iter_batches(schedule.batch_token_count, length_step) for dataset in datasets]
        for index in dataset_indices[torch.randperm(len(dataset_indices))].tolist():
            batch = next(iterators[index])
            targets = datasets[index].targets
            assert targets is not None
            yield batch, targets[batch.token_indices]


def compute_loss(logits: Tensor, targets: Tensor, batch: Batch) -> Tensor:
    """Sum the losses of spans, grades and topics over tokens, and that of (topic, polarity) over sentences."""
    is_real = (batch.token_indices >= 0) & (batch.word_types != SEPARATOR)
    has_topics = ~targets[..., TOPIC_OUTPUT:].isnan().any(dim=(1, 2))
    targets = targets.nan_to_num() * is_real[..., None]
    entropies = functional.binary_cross_entropy_with_logits(
        logits[..., :TOPIC_OUTPUT], targets[..., :TOPIC_OUTPUT], reduction="none"
    )
    span_loss = (entropies[..., :CLEAR_OUTPUT].sum(-1) * is_real).sum()

    in_words = targets[..., WORDS_OUTPUT:TARGET_OUTPUT].amax(-1)
    grade_loss = (entropies[..., CLEAR_OUTPUT:].sum(-1) * in_words * has_topics[:, None]).sum()

    in_span = targets[..., :CLEAR_OUTPUT].amax(-1)
    topic_targets = functional.normalize(targets[..., TOPIC_OUTPUT:], p=1, dim=-1)
    topic_loss = -((logits[..., TOPIC_OUTPUT:].log_softmax(-1) * topic_targets).sum(-1) * in_span).sum()

    predicted_scores = _score_sentences(to_probabilities(logits) * is_real[..., None], batch)
    sentence_entropies = functional.binary_cross_entropy(
        predicted_scores.clip(1e-6, 1 - 1e-6), _score_sentences(targets, batch), reduction="none"
    )
    sentence_loss = (sentence_entropies.sum((1, 2)) * has_topics).sum()
    return span_loss + _GRADE_WEIGHT * grade_loss + topic_loss + _SENTENCE_WEIGHT * sentence_loss


def to_probabilities(logits: Tensor) -> Tensor:
    return torch.cat([logits[..., :TOPIC_OUTPUT].sigmoid(), logits[..., TOPIC_OUTPUT:].softmax(-1)], -1)


def _score_sentences(probabilities: Tensor, batch: Batch) -> Tensor:
    """Return the score of each (polarity, topic) in each sentence: the largest of its tokens' scores."""
    in_span = probabilities[..., WORDS_OUTPUT:TARGET_OUTPUT].maximum(probabilities[..., TARGET_OUTPUT:CLEAR_OUTPUT])
    scores = (in_span[..., :, None] * probabilities[..., None, TOPIC_OUTPUT:]).flatten(2)
    sentence_count = min(scores.shape[1], _MAX_SENTENCE_COUNT)
    sentence_indices = ((batch.word_types == SEPARATOR).cumsum(1) - 1).clip(max=sentence_count - 1)
    pooled = scores.new_zeros(len(scores), sentence_count, scores.shape[2])
    return pooled.scatter_reduce(1, sentence_indices[..., None].expand_as(scores), scores, "amax")


@torch.no_grad()
def predict_logits(network: Network, examples: Examples) -> Tensor:
    """Return the logits of every token. Those of a passage that is too long to be read say "no opinion"."""
    network.eval()
    logits = None
    for batch in examples.iter_batches(_PREDICTION_TOKEN_COUNT, network.length_step):
        batch_logits = network(batch).half()
        if logits is None:
            logits = batch_logits.new_full((len(examples.word_types) + 1, batch_logits.shape[-1]), -16)
        logits[batch.token_indices] = batch_logits  # padding goes to the extra last row
    assert logits is not None
    return logits[:-1]
