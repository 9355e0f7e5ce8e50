"""Passages as tensors, with their target outputs, in batches of similar length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor

from whyrec.nlp import opinion_labels as labels
from whyrec.nlp.passages import Passages, build_passages, to_rating_level
from whyrec.nlp.tokens import Tokens, tokenize
from whyrec.util.arrays import Array, compute_offsets

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
_MAX_TOKEN_COUNT = 230  # longer passages are mostly text without punctuation, and may exceed the encoder's positions


@dataclass(frozen=True)
class Batch:
    token_indices: Tensor  # (passage, token): indices into the examples' tokens; -1 is padding
    word_types: Tensor  # (passage, token)
    rating_levels: Tensor  # (passage,)


@dataclass(frozen=True)
class Examples:
    sentences: pl.DataFrame
    tokens: Tokens
    passages: Passages
    word_types: Tensor  # indices into the vocabulary that all examples share
    rating_levels: Tensor  # for each passage
    targets: Tensor | None = None  # (token, output): probabilities; NaN where they are unknown

    @classmethod
    def from_sentences(cls, sentences: pl.DataFrame, vocabulary: pl.Series) -> Self:
        """Tokenise `sentences`, which has the columns `review`, `liking` and `text`."""
        tokens = tokenize(sentences["text"])
        passages = build_passages(tokens, sentences["review"])
        indices = tokens.word_types.replace_strict(vocabulary, np.arange(len(vocabulary))).to_numpy()
        levels = sentences.select(to_rating_level(pl.col("liking"))).to_series().to_numpy()
        word_types = to_tensor(indices[passages.word_types])
        return cls(sentences, tokens, passages, word_types, to_tensor(levels[passages.first_sentences[:-1]]))

    def with_label_targets(self, topics: Sequence[str]) -> Self:
        """Return these examples with the targets that the column `opinions` gives."""
        targets = np.zeros((len(self.word_types), labels.TOPIC_OUTPUT + len(topics)), np.float16)
        text_offsets = compute_offsets(self.sentences["text"].str.len_bytes().to_numpy())
        for row, (text, opinions) in enumerate(self.sentences.select("text", "opinions").iter_rows()):
            token_range = slice(*self.tokens.offsets[row : row + 2])
            starts = self.tokens.start[token_range] - text_offsets[row]
            ends = self.tokens.end[token_range] - text_offsets[row]
            sentence_targets = targets[
                self.passages.sentence_offsets[row] + 1 : self.passages.sentence_offsets[row + 1]
            ]
            for opinion in opinions:
                in_words = _mask_span(text, opinion["words_start"], opinion["words_end"], starts, ends)
                in_target = _mask_span(text, opinion["target_start"], opinion["target_end"], starts, ends)
                _mark_opinion(sentence_targets, opinion, in_words, in_target, topics)
        return replace(self, targets=to_tensor(targets))

    def iter_batches(self, token_count: int, length_step: int = 1) -> Iterator[Batch]:
        """Yield each passage once, in random order, in batches of about `token_count` tokens.

        A batch's lengths differ by less than `length_step`, so with a step of 1 there is no padding.
        """
        groups = []
        for length, members, batch_count in self._group_by_length(token_count, length_step):
            shuffled = to_tensor(members[torch.randperm(len(members)).numpy()])
            groups += [(length, passages) for passages in shuffled.tensor_split(batch_count)]
        offsets = to_tensor(self.passages.offsets)
        for group_index in torch.randperm(len(groups)).tolist():
            length, passages = groups[group_index]
            indices = offsets[passages, None] + torch.arange(length, device=DEVICE)
            indices = indices.where(indices < offsets[passages + 1, None], -1)
            yield Batch(indices, self.word_types[indices], self.rating_levels[passages])

    def count_batches(self, token_count: int, length_step: int) -> int:
        return sum(batch_count for _, _, batch_count in self._group_by_length(token_count, length_step))

    def _group_by_length(self, token_count: int, length_step: int) -> Iterator[tuple[int, Array, int]]:
        """Yield each padded length, with the indices of its passages and the number of batches that they fill."""
        lengths = np.ceil(np.diff(self.passages.offsets) / length_step).astype(np.int64) * length_step
        for length in np.unique(lengths[lengths <= _MAX_TOKEN_COUNT]).tolist():
            members = np.flatnonzero(lengths == length)
            yield length, members, max(1, round(len(members) * length / token_count))


def to_tensor(values: Array) -> Tensor:
    return torch.tensor(values, device=DEVICE)


def _mask_span(text: str, start: int | None, end: int | None, token_starts: Array, token_ends: Array) -> Array:
    """Return which tokens overlap the characters from `start` to `end`. Token offsets are in bytes."""
    start_byte = len(text[: start or 0].encode())
    end_byte = len(text[: end or 0].encode())
    return (token_ends > start_byte) & (token_starts < end_byte)


def _mark_opinion(
    targets: Array, opinion: dict[str, Any], in_words: Array, in_target: Array, topics: Sequence[str]
) -> None:
    polarity_index = labels.POLARITIES.index(opinion["polarity"])
    targets[in_words, labels.WORDS_OUTPUT + polarity_index] = 1
    targets[in_target, labels.TARGET_OUTPUT + polarity_index] = 1
    if opinion["topic"] is None:  # people's labels have neither topics nor grades
        targets[:, labels.CLEAR_OUTPUT :] = np.nan
        return
    topic = opinion["topic"] if opinion["topic"] in topics else labels.OTHER
    targets[in_words | in_target, labels.TOPIC_OUTPUT + topics.index(topic)] = 1
    targets[in_words, labels.CLEAR_OUTPUT] = opinion["grade"] >= 1
    targets[in_words, labels.SPECIFIC_OUTPUT] = opinion["grade"] >= 2
