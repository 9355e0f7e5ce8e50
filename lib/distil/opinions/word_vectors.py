"""Pretrained vectors of words in isolation, from which the student's word vectors start."""

import polars as pl
import torch
import transformers
from torch import Tensor

from distil.opinions.examples import DEVICE

# RoBERTa's input embedding has a word's identity and its sixth layer composes the pieces; MiniLM groups synonyms.
_ENCODER_LAYERS = {"FacebookAI/roberta-base": (0, 6), "sentence-transformers/all-MiniLM-L6-v2": (6,)}
_WIDTH = 384
_BATCH_SIZE = 1024
_MAX_PIECE_COUNT = 6  # with the two special pieces


def embed_words(words: pl.Series) -> Tensor:
    """Return a vector for each of `words`: the principal components of several encoders' states."""
    vectors = torch.cat([_encode_words(words, name, layers) for name, layers in _ENCODER_LAYERS.items()], 1)
    standardized = (vectors - vectors.mean(0)) / vectors.std(0)
    components = torch.linalg.eigh(standardized.T @ standardized).eigenvectors[:, -_WIDTH:]
    reduced = standardized @ components
    return reduced / reduced.std()


@torch.no_grad()
def _encode_words(words: pl.Series, encoder_name: str, layers: tuple[int, ...]) -> Tensor:
    """Return each word's mean state in each of `layers`, concatenated."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder_name)
    encoder = transformers.AutoModel.from_pretrained(encoder_name, num_hidden_layers=max(layers))
    encoder = encoder.to(DEVICE, torch.bfloat16)
    pieces = tokenizer((" " + words).to_list(), truncation=True, max_length=_MAX_PIECE_COUNT).input_ids
    lengths = torch.tensor([len(word_pieces) for word_pieces in pieces])
    vectors = torch.zeros(len(words), len(layers) * encoder.config.hidden_size, device=DEVICE)
    for length in lengths[lengths > 2].unique().tolist():
        for indices in (lengths == length).nonzero()[:, 0].split(_BATCH_SIZE):
            batch = torch.tensor([pieces[index] for index in indices.tolist()], device=DEVICE)
            states = encoder(batch, output_hidden_states=True).hidden_states
            vectors[indices] = torch.cat([states[layer][:, 1:-1].float().mean(1) for layer in layers], 1)
    return vectors
