"""The teacher: a pretrained encoder, fine-tuned to label each token of a passage."""

from typing import Any

import polars as pl
import torch
import transformers
from torch import Tensor, nn

from distil.opinions.examples import DEVICE, Batch
from distil.opinions.training import Network
from whyrec.nlp.opinion_labels import RATING_LEVEL_COUNT, TOPIC_OUTPUT

_MAX_WORD_PIECE_COUNT = 4
_MAX_PIECE_COUNT = 384
_HEAD_LEARNING_RATE_FACTOR = 30
# On a CPU, dropout and the fused attention kernel are slow, and the schedule is too short to overfit.
_CPU_OPTIONS = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0, "attn_implementation": "eager"}
_RATING_WORDS = ("Review", "Terrible", "Bad", "Average", "Good", "Excellent")  # the first piece, by rating level


class Teacher(Network):
    length_step = 8
    hidden_rating_share = 0.2

    def __init__(self, encoder_name: str, vocabulary: pl.Series, topic_count: int) -> None:
        super().__init__()
        torch.backends.cuda.enable_cudnn_sdp(False)  # it builds a plan for each batch shape, and shapes vary
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(encoder_name)
        options = _CPU_OPTIONS if DEVICE.type == "cpu" else {}
        self.encoder = transformers.AutoModel.from_pretrained(encoder_name, add_pooling_layer=False, **options)
        # Otherwise only the words of the labelled domains would move.
        self.encoder.embeddings.requires_grad_(False)
        self.head = nn.Linear(self.encoder.config.hidden_size, TOPIC_OUTPUT + topic_count)
        nn.init.constant_(self.head.bias[:TOPIC_OUTPUT], -3)
        self.word_pieces = self._split_words(vocabulary)
        self.rating_pieces = self._split_words(pl.Series(_RATING_WORDS))[:RATING_LEVEL_COUNT, 0]
        self.to(DEVICE)

    def group_parameters(self, learning_rate: float) -> list[dict[str, Any]]:
        return [
            {"params": self.encoder.parameters(), "lr": learning_rate},
            {"params": self.head.parameters(), "lr": learning_rate * _HEAD_LEARNING_RATE_FACTOR},
        ]

    def forward(self, batch: Batch) -> Tensor:
        """Return each token's logits, which are those of its first piece."""
        padding_id = self.tokenizer.pad_token_id
        pieces = self.word_pieces[batch.word_types].masked_fill(batch.token_indices[..., None] < 0, padding_id)
        pieces = torch.cat([self.rating_pieces[batch.rating_levels, None], pieces.flatten(1)], 1)
        states, piece_indices = self._encode_pieces(pieces)
        first_pieces = piece_indices[:, 1::_MAX_WORD_PIECE_COUNT]
        return self.head(states.take_along_dim(first_pieces[..., None], 1).float())

    def _split_words(self, words: pl.Series) -> Tensor:
        spaced = words.str.replace_all("’", "'").str.replace(r"^([^.,!?:;)])", " $1").replace("", "\n")
        encoded = self.tokenizer(
            spaced.to_list(),
            add_special_tokens=False,
            truncation=True,
            padding="max_length",
            max_length=_MAX_WORD_PIECE_COUNT,
        )
        return torch.tensor(encoded.input_ids, device=DEVICE)

    def _encode_pieces(self, pieces: Tensor) -> tuple[Tensor, Tensor]:
        """Remove the padding between words and encode. Return the states, and each piece's index in them."""
        padding_id = self.tokenizer.pad_token_id
        pieces = nn.functional.pad(pieces, (1, 1), value=self.tokenizer.sep_token_id)
        pieces[:, 0] = self.tokenizer.cls_token_id
        is_real = pieces != padding_id
        length = min(int(is_real.sum(1).max()), _MAX_PIECE_COUNT)
        packed = pieces.gather(1, (~is_real).byte().argsort(dim=1, stable=True))[:, :length]
        with torch.autocast(DEVICE.type, torch.bfloat16):
            states = self.encoder(packed, packed != padding_id).last_hidden_state
        return states, (is_real.cumsum(1) - 1)[:, 1:-1].clip(max=length - 1)
