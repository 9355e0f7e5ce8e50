"""PETER (Li, Zhang and Chen, 2021): a transformer over [user, item, (feature), <bos>, words].

The paper's three tasks read the final hidden states: rating prediction at the user position, context prediction (a bag
of words) at the item position, and explanation generation (the next word) from <bos> on. On a CPU the positions are
packed: only attention sees a padded batch, so no matrix product is spent on padding.

The names of submodules, parameters and persistent buffers are keys in saved models and checkpoints.
"""

import copy
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from whyrec.model import forward_pass
from whyrec.model.fast import Dropout, Packing, align_output_layer, compute_cross_entropy
from whyrec.model.forward_pass import ITEM, USER, Operation, PeterConfig
from whyrec.schema.types import BOS, EOS, PAD


class Batch(NamedTuple):
    user: Tensor
    item: Tensor
    feature: Tensor
    words: Tensor  # (example, slot), padded with <pad>
    rating: Tensor  # NaN if the example has no rating

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(field.to(device, non_blocking=True) for field in self))

    def mask_feature(self) -> "Batch":
        return self._replace(feature=torch.full_like(self.feature, PAD))

    def slice_rows(self, rows: slice) -> "Batch":
        return Batch(*(field[rows] for field in self))

    def get_targets(self) -> Tensor:
        """Return the target tokens, of shape (example, slot + 1): the words, <eos>, then padding."""
        lengths = (self.words != PAD).sum(1, keepdim=True)
        return F.pad(self.words, (0, 1), value=PAD).scatter(1, lengths, EOS)

    def count_targets(self) -> Tensor:
        """Return the number of targets of the explanation, context and rating losses."""
        is_target = self.get_targets() != PAD
        return torch.stack([is_target.sum(), is_target[:, :-1].sum(), self.rating.isfinite().sum()])


class SampledVocabulary(NamedTuple):
    """The sorted word ids of a sampled softmax, and the log of each word's importance weight."""

    words: Tensor
    log_weights: Tensor


class Layer(nn.Module):
    def __init__(self, config: PeterConfig) -> None:
        super().__init__()
        self.post_norm = config.published
        self.qkv = nn.Linear(config.width, 3 * config.width)
        self.attention_out = nn.Linear(config.width, config.width)
        self.ffn_in = nn.Linear(config.width, config.feed_forward)
        self.ffn_out = nn.Linear(config.feed_forward, config.width)
        self.attention_norm = nn.LayerNorm(config.width)
        self.ffn_norm = nn.LayerNorm(config.width)
        self.drop = Dropout(config.dropout)
        self.relu = nn.ReLU(inplace=True)
        nn.init.xavier_uniform_(self.qkv.weight)
        nn.init.zeros_(self.qkv.bias)
        nn.init.zeros_(self.attention_out.bias)

    def forward(self, x: Tensor, attend: Operation) -> Tensor:
        return forward_pass.apply_layer(self, x, attend)


class Peter(nn.Module):
    positions: Tensor
    mask: Tensor
    user_bias: Tensor
    item_bias: Tensor
    rating_trust: Tensor

    def __init__(self, config: PeterConfig, weights: dict[str, Tensor] | None = None) -> None:
        """`weights` are used without a copy, so a memory-mapped user embedding is read only when it is accessed."""
        super().__init__()
        self.config = config
        self.prefix_length = 2 + config.feature
        # Sparse gradients: a step updates only the rows of its batch, regardless of the user count.
        self.user_embedding = (
            nn.Embedding.from_pretrained(weights["user_embedding.weight"], freeze=False, sparse=True)
            if weights
            else nn.Embedding(config.users, config.width, sparse=True)
        )
        self.item_embedding = nn.Embedding(config.items, config.width, sparse=True)
        self.word_embedding = nn.Embedding(config.vocabulary, config.width)
        first_layer = Layer(config)
        self.layers = nn.ModuleList(
            copy.deepcopy(first_layer) if config.published else Layer(config) for _ in range(config.layers)
        )
        self.norm = nn.Identity() if config.published else nn.LayerNorm(config.width)
        self.output_weight = nn.Parameter(torch.empty(config.vocabulary, config.width)) if config.published else None
        self.output_bias = nn.Parameter(torch.zeros(config.vocabulary))
        self.rating_hidden = nn.Linear(config.width, config.width)
        self.rating_out = nn.Linear(config.width, 1)
        self.drop = Dropout(config.dropout)
        self.sigmoid = nn.Sigmoid()
        # rating = user_bias + item_bias + rating_trust * MLP output. The published model leaves the biases at zero.
        self.register_buffer("user_bias", torch.zeros(config.users))
        self.register_buffer("item_bias", torch.zeros(config.items))
        self.register_buffer("rating_trust", torch.ones(()))

        positions, mask = forward_pass.build_positions_and_mask(torch, config, self.prefix_length + 1 + config.words)
        self.register_buffer("positions", positions, persistent=False)
        self.register_buffer("mask", mask, persistent=False)
        if weights:
            self.load_state_dict(weights, assign=True)
        else:
            self._initialize_weights()

    def _initialize_weights(self) -> None:
        """Initialize the weights uniformly in [-bound, bound]. The paper uses a bound of 0.1 throughout."""
        published = self.config.published
        id_bound = 0.1 if published else 0.01
        bounds = [
            (self.user_embedding.weight, id_bound),
            (self.item_embedding.weight, id_bound),
            (self.word_embedding.weight, 0.1 if published else 0.06),
        ]
        if self.output_weight is not None:
            bounds.append((self.output_weight, 0.1))
        bounds.append((self.rating_hidden.weight, 0.1))
        bounds.append((self.rating_out.weight, 0.1 if published else 0))
        for weight, bound in bounds:
            nn.init.uniform_(weight, -bound, bound)
        nn.init.zeros_(self.rating_hidden.bias)
        nn.init.zeros_(self.rating_out.bias)

    def embed(self, user: Tensor, item: Tensor, feature: Tensor, words: Tensor) -> Tensor:
        """Embed [user, item, (feature), <bos>, words] as a tensor of shape (example, position, width)."""
        tokens = F.pad(words, (1, 0), value=BOS)
        if self.config.feature:
            tokens = torch.cat([feature[:, None], tokens], 1)
        x = torch.cat(
            [self.user_embedding(user[:, None]), self.item_embedding(item[:, None]), self.word_embedding(tokens)], 1
        )
        return self.add_positions(x, 0)

    def add_positions(self, embedded: Tensor, first_position: int) -> Tensor:
        return forward_pass.add_positions(self, embedded, first_position)

    def split_heads(self, qkv: Tensor) -> Tensor:
        """Reshape (example, position, 3 x width) to (3, example, head, position, head width)."""
        return qkv.unflatten(-1, (3, self.config.heads, -1)).permute(2, 0, 3, 1, 4)

    @property
    def word_vectors(self) -> Tensor:
        return self.word_embedding.weight if self.output_weight is None else self.output_weight

    def compute_logits(self, hidden: Tensor) -> Tensor:
        return F.linear(hidden, self.word_vectors, self.output_bias)

    def predict_rating(self, hidden: Tensor, user: Tensor, item: Tensor) -> Tensor:
        with torch.autocast(hidden.device.type, enabled=False):  # bf16 cannot tell 4.50 from 4.51
            return forward_pass.predict_rating(self, hidden.float(), user, item)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Return the final hidden states at the user position, the item position, and the positions from <bos> on."""
        packing = Packing(F.pad(batch.get_targets() != PAD, (self.prefix_length, 0), value=True))
        dropout = self.config.dropout if self.training else 0.0

        def attend(qkv: Tensor) -> Tensor:
            # Padding comes last, so the causal mask already hides it.
            queries, keys, values = self.split_heads(packing.unpack(qkv))
            attended = F.scaled_dot_product_attention(queries, keys, values, self.mask, dropout)
            return packing.pack(attended.transpose(1, 2).flatten(2))

        x = self.drop(packing.pack(self.embed(batch.user, batch.item, batch.feature, batch.words)))
        for layer in self.layers:
            x = layer(x, attend)
        x = packing.unpack(self.norm(x))
        return x[:, USER], x[:, ITEM], x[:, self.prefix_length :]

    def compute_losses(self, batch: Batch, sampled_words: SampledVocabulary | None = None) -> Tensor:
        """Return the summed explanation, context and rating losses. Divide by `Batch.count_targets` for the means."""
        user_states, item_states, word_states = self(batch)
        targets = batch.get_targets()
        is_target = targets != PAD
        weight, bias = align_output_layer(self.word_vectors, self.output_bias)
        if sampled_words:
            targets = torch.searchsorted(sampled_words.words, targets)
            weight = weight.index_select(0, sampled_words.words)
            bias = bias.index_select(0, sampled_words.words) + sampled_words.log_weights

        pack = Packing(is_target).pack
        word_losses = compute_cross_entropy(F.linear(pack(word_states), weight, bias), pack(targets))
        explanation_loss = (word_losses * pack(is_target)).sum()

        context_log_probs = F.linear(item_states, weight, bias).float().log_softmax(-1)
        context_loss = -(context_log_probs.gather(1, targets[:, :-1]) * is_target[:, :-1]).sum()

        ratings = self.predict_rating(user_states, batch.user, batch.item)
        rating_errors = (ratings - batch.rating.nan_to_num()) * batch.rating.isfinite()
        return torch.stack([explanation_loss, context_loss, rating_errors.square().sum()])
