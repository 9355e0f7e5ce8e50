"""A plain PETER from the paper: torch's built-in transformer, padded batches, dense SGD, fp32, no cache."""

import math
import time

import torch
from torch import nn
from torch.nn import functional as F

from whyrec.schema.types import BOS, EOS, PAD


class PlainPeter(nn.Module):
    def __init__(self, users, items, vocabulary, width=512):
        super().__init__()
        self.users, self.items, self.words = (nn.Embedding(count, width) for count in (users, items, vocabulary))
        layer = nn.TransformerEncoderLayer(width, 2, 4 * width, 0.2, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.output = nn.Linear(width, vocabulary)
        self.drop = nn.Dropout(0.2)
        self.rating = nn.Sequential(nn.Linear(width, width), nn.Sigmoid(), nn.Linear(width, 1))
        for module in (self.users, self.items, self.words, self.output, self.rating[0], self.rating[2]):
            nn.init.uniform_(module.weight, -0.1, 0.1)
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)
        angles = torch.arange(20)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
        self.register_buffer("positions", torch.stack([angles.sin(), angles.cos()], -1).flatten(1), persistent=False)
        self.register_buffer("blocked_attention", torch.ones(20, 20, dtype=torch.bool).triu(1), persistent=False)
        self.blocked_attention[0, 1] = False

    def forward(self, user, item, words):
        x = torch.cat(
            [self.users(user[:, None]), self.items(item[:, None]), self.words(F.pad(words, (1, 0), value=BOS))], 1
        )
        length = x.shape[1]
        return self.encoder(
            self.drop(x * math.sqrt(x.shape[2]) + self.positions[:length]), self.blocked_attention[:length, :length]
        )

    def compute_losses(self, batch):
        hidden = self(batch.user, batch.item, batch.words)
        targets = batch.get_targets()
        explanation = F.cross_entropy(self.output(hidden[:, 2:]).flatten(0, 1), targets.flatten(), ignore_index=PAD)
        context_log_probs = self.output(hidden[:, 1]).log_softmax(-1)[:, None].repeat(1, batch.words.shape[1], 1)
        context = F.nll_loss(context_log_probs.flatten(0, 1), targets[:, :-1].flatten(), ignore_index=PAD)
        return explanation, context, F.mse_loss(self.rating(hidden[:, 0]).squeeze(1), batch.rating)


def run_step(model, optimizer, batch):
    optimizer.zero_grad()
    explanation, context, rating = model.train().compute_losses(batch)
    (explanation + context + 0.1 * rating).backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()


def train(model, data, seed):
    """Yield after each epoch: the elapsed seconds, the validation perplexity, and whether the loss is a new best."""
    optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
    validation = data.to_batch(data.sample_rows("validation", 10_000))
    started = time.perf_counter()
    best = math.inf
    plateaus = 0
    for epoch in range(100):
        for batch in data.iter_epoch(128, (seed, epoch)):
            run_step(model, optimizer, batch)
        with torch.no_grad():
            nll, _, mse = model.eval().compute_losses(validation)
        yield time.perf_counter() - started, math.exp(nll), bool(nll + mse < best)
        if nll + mse < best:
            best = nll + mse
            continue
        plateaus += 1
        if plateaus == 5:
            return
        optimizer.param_groups[0]["lr"] *= 0.25


@torch.inference_mode()
def decode(model, output, user, item, max_words):
    """Decode greedily, recomputing the full sequence for each word."""
    words = user.new_empty(len(user), 0)
    for _ in range(max_words):
        words = torch.cat([words, output(model(user, item, words)[:, -1]).argmax(-1, keepdim=True)], 1)
    return words.masked_fill((words == EOS).cumsum(1) > 0, PAD)


def with_weights_of(network):
    """Return a plain model with the weights of `network`, a `Peter`."""
    model = PlainPeter(network.config.users, network.config.items, network.config.vocabulary, network.config.width)
    names = {"user_embedding": "users", "item_embedding": "items", "word_embedding": "words", "output_": "output."}
    names |= {
        "rating_hidden": "rating.0",
        "rating_out": "rating.2",
        "layers": "encoder.layers",
        "qkv.": "self_attn.in_proj_",
    }
    names |= {"attention_out": "self_attn.out_proj", "ffn_in": "linear1", "ffn_out": "linear2"}
    names |= {"attention_norm": "norm1", "ffn_norm": "norm2"}
    weights = {}
    for name, weight in network.named_parameters():
        for our_name, plain_name in names.items():
            name = name.replace(our_name, plain_name)
        weights[name] = weight
    model.load_state_dict(weights)
    return model.to(network.mask.device).eval()
