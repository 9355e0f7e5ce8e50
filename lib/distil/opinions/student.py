"""The student: bidirectional GRUs over the features of words. `whyrec.nlp.opinion_network` runs its weights."""

from typing import Any, cast

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from distil.opinions.examples import DEVICE, Batch, to_tensor
from distil.opinions.recurrence import run_gru
from distil.opinions.training import Network
from distil.opinions.word_vectors import embed_words
from whyrec.nlp import tagger
from whyrec.nlp.opinion_labels import CLEAR_OUTPUT, POLARITIES, RATING_LEVEL_COUNT, TOPIC_OUTPUT
from whyrec.util.arrays import Array

_EMBEDDING_WIDTH = 128
_WIDTH = 128  # of each direction; the speed budget allows two layers of it
_LAYER_COUNT = 2
_MIN_FEATURE_COUNT = 6  # occurrences, for a feature that is not a common word
_DROPOUT = 0.03
_PRETRAINED_SCALE = 0.3
_LEARNED_SCALE = 0.5  # below the optimiser's step, so that a rare word stays near its pretrained vector


class Student(Network):
    """A word's vector is partly a projection of a pretrained one, so that a word which no review used has a meaning.

    The rating only adds a bias to the outputs, so one pass gives the result both with and without it.
    """

    length_step = 1  # a backward GRU cannot skip padding
    hidden_rating_share = 0.5
    feature_dropout = 0.03  # so that prefixes and suffixes learn to represent unknown words

    def __init__(
        self,
        word_features: pl.DataFrame,
        word_counts: Array,
        common_words: pl.Series,
        topic_count: int,
    ) -> None:
        super().__init__()
        counts = (
            word_features.with_columns(count=word_counts).unpivot(index="count").group_by("value").agg(pl.sum("count"))
        )
        frequent_features = counts.filter(pl.col("count") >= _MIN_FEATURE_COUNT)["value"]
        self.features = pl.concat([frequent_features, "word " + common_words]).unique().sort().alias("feature")
        self.feature_rows = to_tensor(tagger.find_feature_rows(word_features, self.features).astype(np.int64))

        is_word = self.features.str.starts_with("word ")
        word_vectors = embed_words(self.features.filter(is_word).str.strip_prefix("word "))
        self.pretrained = word_vectors.new_zeros(len(self.features), word_vectors.shape[1])
        self.pretrained[to_tensor(is_word.to_numpy())] = word_vectors
        self.projection = nn.Linear(self.pretrained.shape[1], _EMBEDDING_WIDTH, bias=False)
        self.learned = nn.Parameter(torch.zeros(len(self.features), _EMBEDDING_WIDTH))
        input_widths = [_EMBEDDING_WIDTH] + [2 * _WIDTH] * (_LAYER_COUNT - 1)
        self.layers = nn.ModuleList(nn.GRU(size, _WIDTH, batch_first=True, bidirectional=True) for size in input_widths)
        self.head = nn.Linear(2 * _WIDTH, TOPIC_OUTPUT + topic_count)
        nn.init.constant_(self.head.bias[:TOPIC_OUTPUT], -3)
        self.rating_biases = nn.Embedding(RATING_LEVEL_COUNT, len(POLARITIES), padding_idx=0)
        nn.init.zeros_(self.rating_biases.weight)
        self.to(DEVICE)

    def group_parameters(self, learning_rate: float) -> list[dict[str, Any]]:
        return [{"params": self.parameters(), "lr": learning_rate}]

    def forward(self, batch: Batch) -> Tensor:
        first_layer, *other_layers = cast(list[nn.GRU], self.layers)
        states = run_gru(first_layer, self._drop_features(self._embed_tokens(batch.word_types)))
        for layer in other_layers:
            states = states + run_gru(layer, self._drop_features(states))
        logits = self.head(states)
        span_biases = self.rating_biases(batch.rating_levels).repeat(1, 2)
        return logits + nn.functional.pad(span_biases, (0, logits.shape[-1] - CLEAR_OUTPUT))[:, None]

    @torch.no_grad()
    def export_weights(self, topics: list[str]) -> dict[str, Array]:
        """Return the feature vectors as 8-bit integers with one scale, and the other weights as they are."""
        vectors = self._compute_feature_vectors(torch.arange(len(self.features), device=DEVICE))
        scale = vectors.abs().flatten()[::7].quantile(0.9999) / 127
        prefixes = ("layers", "head", "rating_biases")
        weights = {name: value for name, value in self.state_dict().items() if name.startswith(prefixes)}
        weights["vectors"] = (vectors / scale).round().clip(-127, 127).to(torch.int8)
        weights["scale"] = scale
        arrays = {name: value.cpu().numpy() for name, value in weights.items()}
        arrays["features"] = np.frombuffer("\n".join(self.features).encode(), np.uint8)
        arrays["topics"] = np.array(topics)
        return arrays

    def _drop_features(self, values: Tensor) -> Tensor:
        """Apply dropout with one mask for all the tokens of a passage."""
        return values * nn.functional.dropout(torch.ones_like(values[:, :1]), _DROPOUT, self.training)

    def _compute_feature_vectors(self, rows: Tensor) -> Tensor:
        learned = nn.functional.embedding(rows, self.learned)
        return _LEARNED_SCALE * learned + _PRETRAINED_SCALE * self.projection(self.pretrained[rows])

    def _embed_tokens(self, word_types: Tensor) -> Tensor:
        rows = self.feature_rows[word_types]
        is_used = rows < len(self.features)
        if self.training:
            is_used &= torch.rand(rows.shape, device=DEVICE) > self.feature_dropout
        distinct_rows, indices = rows.clip(max=len(self.features) - 1).unique(return_inverse=True)
        vectors = self._compute_feature_vectors(distinct_rows)
        weights = is_used.flatten(0, 1).float()
        sums = nn.functional.embedding_bag(indices.flatten(0, 1), vectors, mode="sum", per_sample_weights=weights)
        return sums.unflatten(0, word_types.shape)
