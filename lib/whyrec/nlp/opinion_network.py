"""The shipped opinion model: bidirectional GRUs over the features of words. `opinion_labels` names its outputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from whyrec.nlp import tagger
from whyrec.nlp.gru import BidirectionalGru, Linear, to_fixed_point
from whyrec.nlp.opinion_decoding import OPINION_RECORD, decode_opinions, to_frame
from whyrec.nlp.passages import Passages
from whyrec.nlp.tokens import Tokens
from whyrec.util.arrays import Array

MODEL = Path(__file__).parent / "models" / "opinion_network.npz"
_CHUNK_TOKEN_COUNT = 1 << 13  # so that the layers' outputs stay in the CPU's cache


def extract_word_features(tokens: Tokens) -> pl.DataFrame:
    return tagger.extract_features(tokens).drop("capital")


@dataclass(frozen=True)
class OpinionNetwork:
    features: pl.Series
    vectors: Array  # one for each feature, followed by zeros for an unknown one
    scale: float  # of `vectors`, which are 8-bit integers
    layers: tuple[BidirectionalGru, ...]
    head: Linear
    topics: pl.Series
    rating_biases: Array  # (rating level, polarity): what the rating adds to an opinion's logit

    @classmethod
    def from_weights(cls, weights: dict[str, Array]) -> Self:
        layer_count = len({name.split(".")[1] for name in weights if name.startswith("layers.")})
        return cls(
            features=pl.Series(weights["features"].tobytes().decode().split("\n")),
            vectors=np.pad(weights["vectors"], ((0, 1), (0, 0))),
            scale=float(weights["scale"]),
            layers=tuple(BidirectionalGru.from_weights(weights, f"layers.{index}.") for index in range(layer_count)),
            head=Linear.from_weights(weights["head.weight"], weights["head.bias"]),
            topics=pl.Series("topic", weights["topics"].tolist()),
            rating_biases=weights["rating_biases.weight"],
        )

    def read_passages(self, tokens: Tokens, passages: Passages) -> pl.DataFrame:
        """Return the candidate opinions of `passages`, as `decode_opinions` gives them. No rating is applied."""
        feature_rows = tagger.find_feature_rows(extract_word_features(tokens), self.features)
        embeddings = to_fixed_point(tagger.sum_rows(self.vectors, feature_rows) * np.float32(self.scale))
        word_gates = self.layers[0].compute_gates(embeddings)
        candidates = [np.empty(0, OPINION_RECORD)]
        for first_sentence, chunk in _iter_chunks(passages):
            logits = self._compute_logits(word_gates, chunk)
            records = decode_opinions(logits, len(self.topics), chunk.sentence_offsets, chunk.is_word)
            records["sentence"] += np.uint32(first_sentence)
            candidates.append(records)
        return to_frame(np.concatenate(candidates))

    def _compute_logits(self, word_gates: list[Array], passages: Passages) -> Array:
        offsets = passages.offsets
        states = self.layers[0].compute_states(word_gates, passages.word_types, offsets)
        token_indices = np.arange(len(states), dtype=passages.word_types.dtype)
        for layer in self.layers[1:]:
            states += layer.compute_states(layer.compute_gates(states), token_indices, offsets)
        return self.head(states)


def _iter_chunks(passages: Passages) -> Iterator[tuple[int, Passages]]:
    """Yield runs of consecutive passages, each with the index of its first sentence."""
    offsets = passages.offsets
    starts = offsets.searchsorted(np.arange(0, offsets[-1], _CHUNK_TOKEN_COUNT))
    for start, end in pairwise(np.unique([*starts, len(offsets) - 1])):
        yield passages.first_sentences[start], passages.slice(start, end)


@cache
def load_shipped_network() -> OpinionNetwork:
    with np.load(MODEL) as weights:
        return OpinionNetwork.from_weights(dict(weights))


@cache
def list_general_topics() -> list[str]:
    """Return the topics that the shipped model assigns, without loading its weights."""
    with np.load(MODEL) as weights:
        return weights["topics"].tolist()
