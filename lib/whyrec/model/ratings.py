"""A saved model's ratings in NumPy, so that serving and Spark's workers need no torch."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl

from whyrec.io.filesystem import open_local_copy
from whyrec.model import forward_pass
from whyrec.model.files import WEIGHTS_FILE, Ids, ModelMetadata
from whyrec.model.forward_pass import ITEM, USER, Operation
from whyrec.util.arrays import Array

_BATCH_SIZE = 256
_NORM_EPSILON = 1e-5  # the default of torch.nn.LayerNorm


class RatingPredictor:
    def __init__(self, directory: Path) -> None:
        with open_local_copy(directory) as directory:
            description = ModelMetadata.read(directory)
            self._ids = Ids.read(directory)
            weights = _map_weights(directory / WEIGHTS_FILE)
        self.config = description.shape
        self._rating_range = description.rating_range
        self._embeddings = weights["user_embedding.weight"], weights["item_embedding.weight"]
        positions, self._mask = forward_pass.build_positions_and_mask(np, self.config, ITEM + 1)
        self.positions = positions.astype(np.float32)
        self._layers = [
            _load_layer(weights, f"layers.{index}", self.config.published) for index in range(self.config.layers)
        ]
        self._norm = np.asarray if self.config.published else _load_layer_norm(weights, "norm")
        self.rating_hidden = _load_linear(weights, "rating_hidden")
        self.rating_out = _load_linear(weights, "rating_out")
        self.user_bias = weights["user_bias"]
        self.item_bias = weights["item_bias"]
        self.rating_trust = weights["rating_trust"]

    def predict_ratings(self, users: pl.Series, items: pl.Series) -> Array:
        """Predict each pair's rating: NaN for an unknown item, or if the model was trained without ratings."""
        if self._rating_range is None or not len(users):
            return np.full(len(users), np.nan)
        user, item = self._ids.find_rows(users, items)
        if self.rating_trust == 0:
            ratings = forward_pass.predict_rating(self, None, user, item)
        else:  # deduplicate, because all unknown users share row 0
            pairs, inverse = np.unique(user * self.config.items + item, return_inverse=True)
            batches = np.array_split(pairs, -(-len(pairs) // _BATCH_SIZE))
            ratings = np.concatenate([self._predict_batch(*np.divmod(batch, self.config.items)) for batch in batches])[
                inverse
            ]
        return np.where(item > 0, ratings.astype(float).clip(*self._rating_range), np.nan)

    def _predict_batch(self, user: Array, item: Array) -> Array:
        """Run the user and item positions only. Neither attends to the feature or to any word."""
        x = forward_pass.add_positions(
            self, np.stack([self._embeddings[USER][user], self._embeddings[ITEM][item]], 1), 0
        )
        for layer in self._layers:
            x = forward_pass.apply_layer(layer, x, self._attend)
        return forward_pass.predict_rating(self, self._norm(x[:, USER]), user, item)

    def _attend(self, qkv: Array) -> Array:
        queries, keys, values = qkv.reshape(*qkv.shape[:2], 3, self.config.heads, -1).transpose(2, 0, 3, 1, 4)
        scores = np.where(self._mask, queries @ keys.swapaxes(-1, -2) * queries.shape[-1] ** -0.5, -np.inf)
        exp_scores = np.exp(scores - scores.max(-1, keepdims=True))
        return (exp_scores / exp_scores.sum(-1, keepdims=True) @ values).swapaxes(1, 2).reshape(*qkv.shape[:2], -1)

    @staticmethod
    def sigmoid(x: Array) -> Array:
        return (1 + np.tanh(x / 2)) / 2


def _map_weights(file: Path) -> dict[str, Array]:
    """Memory-map a safetensors file. The library's NumPy reader would copy the embeddings of millions of users."""
    content = np.asarray(np.memmap(file, mode="r"))
    start = 8 + int(content[:8].view("<u8")[0])
    header = json.loads(content[8:start].tobytes())
    return {
        name: content[start:][slice(*entry["data_offsets"])].view("<f4").reshape(entry["shape"])
        for name, entry in header.items()
    }


def _load_linear(weights: Mapping[str, Array], name: str) -> Operation:
    weight = weights[f"{name}.weight"]
    bias = weights[f"{name}.bias"]
    return lambda x: (x.reshape(-1, x.shape[-1]) @ weight.T + bias).reshape(*x.shape[:-1], -1)


def _load_layer_norm(weights: Mapping[str, Array], name: str) -> Operation:
    weight = weights[f"{name}.weight"]
    bias = weights[f"{name}.bias"]

    def apply_layer_norm(x: Array) -> Array:
        centred = x - x.mean(-1, keepdims=True)
        return centred / np.sqrt(np.vecdot(centred, centred)[..., None] / x.shape[-1] + _NORM_EPSILON) * weight + bias

    return apply_layer_norm


def _load_layer(weights: Mapping[str, Array], name: str, post_norm: bool) -> SimpleNamespace:
    linear = {
        sublayer: _load_linear(weights, f"{name}.{sublayer}")
        for sublayer in ("qkv", "attention_out", "ffn_in", "ffn_out")
    }
    norms = {sublayer: _load_layer_norm(weights, f"{name}.{sublayer}") for sublayer in ("attention_norm", "ffn_norm")}
    return SimpleNamespace(**linear, **norms, relu=partial(np.maximum, 0), drop=np.asarray, post_norm=post_norm)
