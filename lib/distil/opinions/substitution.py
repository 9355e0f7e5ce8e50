"""Replace words by similar ones of general English, so that the teacher labels domains that the corpus lacks."""

from dataclasses import replace

import numpy as np
import polars as pl
import torch
from torch import Tensor

from distil.opinions.examples import DEVICE, Examples, to_tensor
from distil.opinions.word_vectors import embed_words

_FUNCTION_WORD_COUNT = 300  # the commonest words carry the syntax, and are never substituted
_SUBSTITUTION_SHARE = 0.35
_NEIGHBOUR_COUNT = 40


def find_substitutes(common_words: pl.Series, vocabulary: pl.Series) -> Tensor:
    """Return the substitutes of each word type of `vocabulary`. `common_words` has the commonest first."""
    words = common_words[_FUNCTION_WORD_COUNT:]
    word_types = to_tensor(words.replace_strict(vocabulary, np.arange(len(vocabulary))).to_numpy())
    vectors = torch.nn.functional.normalize(embed_words(words))
    neighbours = torch.cat([(rows @ vectors.T).topk(_NEIGHBOUR_COUNT + 1).indices for rows in vectors.split(2048)])
    substitutes = torch.arange(len(vocabulary), device=DEVICE)[:, None].repeat(1, _NEIGHBOUR_COUNT)
    substitutes[word_types] = word_types[neighbours[:, 1:]]
    return substitutes


def substitute_words(examples: Examples, substitutes: Tensor, seed: int) -> Examples:
    """Return `examples` with a random share of their words replaced."""
    generator = torch.Generator(DEVICE).manual_seed(seed)
    shape = examples.word_types.shape
    choices = torch.randint(_NEIGHBOUR_COUNT, shape, device=DEVICE, generator=generator)
    is_substituted = torch.rand(shape, device=DEVICE, generator=generator) < _SUBSTITUTION_SHARE
    word_types = substitutes[examples.word_types, choices].where(is_substituted, examples.word_types)
    return replace(examples, word_types=word_types)
