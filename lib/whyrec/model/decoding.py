"""Autoregressive decoding with a key-value cache. Finished sequences are removed from the batch."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from whyrec.model.fast import argmax
from whyrec.model.forward_pass import ITEM, USER
from whyrec.model.network import Peter
from whyrec.schema.types import BOS, EOS, PAD, UNK

_MIN_WORDS = 3  # words before <eos> is allowed
_REPEATABLE_TOKEN_COUNT = (
    8  # lower token ids may repeat: the special tokens and the most frequent words, such as "the" and "and"
)
_CONTEXT_BONUS_WEIGHT = 0.5  # weight of the pair's context lift in a word's score, in guarded decoding


@dataclass(frozen=True)
class PairEncoding:
    rating: Tensor
    state: Tensor  # hidden state at the item position, the input of context prediction


class _KeyValueCache:
    """Runs one batch through the network incrementally, caching each layer's keys and values."""

    def __init__(self, network: Peter) -> None:
        self._network = network
        self.length = 0
        self._keys_and_values: dict[int, Tensor] = {}  # by layer: (pair, keys or values, head, position, head width)

    def advance(self, x: Tensor) -> Tensor:
        for layer_index, layer in enumerate(self._network.layers):
            x = layer(x, partial(self._attend, layer_index))
        self.length += x.shape[1]
        return self._network.norm(x)

    def _attend(self, layer: int, qkv: Tensor) -> Tensor:
        heads = self._network.split_heads(qkv)
        end = self.length + qkv.shape[1]
        if layer not in self._keys_and_values:
            self._keys_and_values[layer] = qkv.new_empty(
                len(qkv), 2, heads.shape[2], len(self._network.mask), heads.shape[-1]
            )
        layer_cache = self._keys_and_values[layer].transpose(0, 1)
        layer_cache[:, :, :, self.length : end] = heads[1:]
        keys, values = layer_cache[:, :, :, :end]
        attended = F.scaled_dot_product_attention(heads[0], keys, values, self._network.mask[self.length : end, :end])
        return attended.transpose(1, 2).flatten(2)

    def retain_rows(self, rows: Tensor) -> None:
        self._keys_and_values = {
            layer: _select_rows_in_place(layer_cache, rows) for layer, layer_cache in self._keys_and_values.items()
        }


@torch.inference_mode()
def encode_pairs(network: Peter, user: Tensor, item: Tensor) -> PairEncoding:
    """Run the user and item positions only. Neither attends to the feature or to any word."""
    no_words = user.new_empty(len(user), 0)
    embedded = network.embed(user, item, user * 0, no_words)
    hidden = _KeyValueCache(network).advance(embedded[:, : ITEM + 1])
    return PairEncoding(network.predict_rating(hidden[:, USER], user, item), hidden[:, ITEM])


@torch.inference_mode()
def predict_context(network: Peter, item_state: Tensor) -> Tensor:
    """Return the context prediction: log probabilities of shape (pair, word)."""
    return network.compute_logits(item_state).float().log_softmax(-1)


@torch.inference_mode()
def generate_words(
    network: Peter, user: Tensor, item: Tensor, feature: Tensor, guarded: bool, noise: Tensor | None = None
) -> Tensor:
    """Return token ids of shape (pair, slot), padded with <pad>.

    Decoding is greedy, or top-k sampling if Gumbel `noise` of shape (pair, slot, k) is passed. `guarded` blocks special
    tokens and repetition.
    """
    words = user.new_full((len(user), network.config.words), PAD)
    cache = _KeyValueCache(network)
    active_rows = torch.arange(len(user), device=user.device)
    hidden = cache.advance(network.embed(user, item, feature, words[:, :0]))
    context_bonus = _compute_context_bonus(network, hidden[:, ITEM]) if guarded and not network.config.feature else None
    for step in range(network.config.words):
        scores = network.compute_logits(hidden[:, -1]).float()
        if context_bonus is not None:
            _mask_blocked_tokens(scores.add_(context_bonus), words[active_rows, :step])
        elif guarded:
            _mask_blocked_tokens(scores, words[active_rows, :step])
        if noise is not None:  # sampled sentences tend to repeat their topic: "the suite was a suite"
            previous_words = words[active_rows, :step]
            scores.scatter_(1, previous_words.where(previous_words >= _REPEATABLE_TOKEN_COUNT, PAD), -torch.inf)
        next_words = argmax(scores) if noise is None else sample_top_k(scores, noise[active_rows, step])
        unfinished_rows = _compact_indices(next_words != EOS)
        active_rows = active_rows[unfinished_rows]
        next_words = next_words[unfinished_rows]
        words[active_rows, step] = next_words
        if not len(active_rows) or step + 1 == network.config.words:
            break
        cache.retain_rows(unfinished_rows)
        if context_bonus is not None:  # a word gets its bonus only once
            context_bonus = _select_rows_in_place(context_bonus, unfinished_rows).scatter_(1, next_words[:, None], -1.0)
        hidden = cache.advance(network.add_positions(network.word_embedding(next_words[:, None]), cache.length))
    return words


def sample_top_k(scores: Tensor, noise: Tensor) -> Tensor:
    """Select one of each row's top-k `scores` after adding `noise`. With Gumbel noise, this is top-k sampling."""
    top_k = scores.topk(min(noise.shape[1], scores.shape[1]))
    return top_k.indices.gather(1, (top_k.values + noise[:, : top_k.values.shape[1]]).argmax(1, keepdim=True)).squeeze(
        1
    )


def _compact_indices(is_unfinished: Tensor) -> Tensor:
    """Return the indices of the unfinished rows, ordered so that as few rows as possible change position."""
    rows = torch.arange(len(is_unfinished), device=is_unfinished.device)
    count = int(is_unfinished.sum())
    rows[:count][~is_unfinished[:count]] = rows[count:][is_unfinished[count:]]
    return rows[:count]


def _select_rows_in_place(values: Tensor, rows: Tensor) -> Tensor:
    """Compute `values[rows]` in place. With `rows` from `_compact_indices`, only rows that fill a gap are copied."""
    moved = (rows != torch.arange(len(rows), device=rows.device)).nonzero().squeeze(1)
    values[moved] = values[rows[moved]]
    return values[: len(rows)]


def _compute_context_bonus(network: Peter, item_state: Tensor) -> Tensor:
    """Return a bonus for each word: its weighted context log-probability lift over an unknown user and item."""
    unknown_id = torch.zeros(1, dtype=torch.long, device=item_state.device)
    lift = predict_context(network, item_state).sub_(
        predict_context(network, encode_pairs(network, unknown_id, unknown_id).state)
    )
    return lift.clamp_(min=0).mul_(_CONTEXT_BONUS_WEIGHT)


def _mask_blocked_tokens(scores: Tensor, previous_words: Tensor) -> None:
    """Mask `scores` in place to block special tokens, repeated bigrams and immediately repeated words."""
    if previous_words.shape[1]:
        bigram_successors = torch.where(previous_words[:, :-1] == previous_words[:, -1:], previous_words[:, 1:], PAD)
        scores.scatter_(1, torch.cat([bigram_successors, previous_words[:, -1:]], 1), -torch.inf)
    scores[:, [BOS, PAD, UNK, *([EOS] if previous_words.shape[1] < _MIN_WORDS else [])]] = -torch.inf
    scores[:, EOS].clamp_(min=-1e9)  # <eos> wins if every word is masked
