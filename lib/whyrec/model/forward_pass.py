"""PETER's forward pass, shared by torch and NumPy. Each backend supplies its own linear layers and norms."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

USER = 0  # positions
ITEM = 1
Values = Any  # a tensor or an array
Operation = Callable[[Values], Values]


@dataclass(frozen=True)
class PeterConfig:
    users: int
    items: int
    vocabulary: int
    words: int  # maximum explanation length
    width: int  # d in the paper
    feed_forward: int
    layers: int
    heads: int
    dropout: float
    feature: bool  # PETER+
    user_sees_item: bool  # the PETER mask; without it, left to right
    published: bool  # post-norm, with a separate output layer; otherwise pre-norm, with tied weights
    optional_feature: bool = False  # also trained with <pad> as the feature, so the feature may be omitted


def build_positions_and_mask(backend: ModuleType, config: PeterConfig, length: int) -> tuple[Values, Values]:
    """Return the sinusoidal positional encodings and the attention mask (True where attention is allowed)."""
    positions = backend.arange(length)
    angles = positions[:, None] * 10_000 ** (-backend.arange(0, config.width, 2) / config.width)
    mask = positions[:, None] >= positions
    mask[USER, ITEM] = config.user_sees_item
    return backend.stack([backend.sin(angles), backend.cos(angles)], -1).reshape(length, -1), mask


def add_positions(network: Any, embedded: Values, first_position: int) -> Values:
    """Scale `embedded` by sqrt(d) and add the positional encodings from `first_position` on."""
    return (
        embedded * math.sqrt(network.config.width)
        + network.positions[first_position : first_position + embedded.shape[1]]
    )


def apply_layer(layer: Any, x: Values, attend: Operation) -> Values:
    """Apply one transformer layer. `attend` maps the stacked queries, keys and values to the attention output."""

    def apply_residual(x: Values, norm: Operation, sublayer: Operation) -> Values:
        return norm(x + layer.drop(sublayer(x))) if layer.post_norm else x + layer.drop(sublayer(norm(x)))

    x = apply_residual(x, layer.attention_norm, lambda x: layer.attention_out(attend(layer.qkv(x))))
    return apply_residual(x, layer.ffn_norm, lambda x: layer.ffn_out(layer.drop(layer.relu(layer.ffn_in(x)))))


def predict_rating(network: Any, user_state: Values | None, user: Values, item: Values) -> Values:
    """Predict ratings from the user position's hidden state. `user_state` may be None if `rating_trust` is zero."""
    biases = network.user_bias[user] + network.item_bias[item]
    if user_state is None:
        return biases
    hidden = network.sigmoid(network.rating_hidden(user_state))
    return biases + network.rating_trust * network.rating_out(hidden)[:, 0]
