"""A trained model with its vocabulary and ids, stored as self-contained safetensors, JSON and Parquet files."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from whyrec.io.filesystem import open_local_copy, read_parquet, replace_atomically, resolve_path, write_text
from whyrec.model.decoding import encode_pairs, generate_words, predict_context, sample_top_k
from whyrec.model.fast import argmax
from whyrec.model.files import FORMAT, WEIGHTS_FILE, Ids, ModelMetadata
from whyrec.model.network import Peter
from whyrec.model.ranks import find_device
from whyrec.schema.types import PAD, SPECIAL_TOKENS, UNK
from whyrec.util.arrays import Array
from whyrec.util.hashing import HashIndex, combine_hashes, compute_content_id

_CONTEXT_WORDS = 15
# Greedy decoding gives nearly the same sentence for every pair, so both the feature and the words are sampled.
_FEATURE_TOP_K = 20
_FEATURE_TEMPERATURE = 1.0
_WORD_TOP_K = 4
_WORD_TEMPERATURE = 0.65
_BATCH_SIZE = {"cpu": 128, "cuda": 4096}  # each pair holds a score for every word


@dataclass(frozen=True)
class Model:
    network: Peter
    words: pl.DataFrame  # word, and whether it is a feature; the row index is its token id
    users: pl.Series  # the id of each embedding row from 1; row 0 is for unknown ids
    items: pl.Series
    rating_range: tuple[float, float] | None

    def save(self, directory: Path) -> None:
        with replace_atomically(directory / WEIGHTS_FILE) as path:
            save_file(self.network.state_dict(), path)
        tables = {"words": self.words, "users": self.users.to_frame(), "items": self.items.to_frame()}
        for name, table in tables.items():
            with replace_atomically(directory / f"{name}.parquet") as path:
                table.write_parquet(path)
        description = ModelMetadata(format=FORMAT, shape=self.network.config, rating_range=self.rating_range)
        write_text(directory / "model.json", description.model_dump_json(indent=2))

    @classmethod
    def load(cls, directory: Path | str, device: str | None = None) -> "Model":
        with open_local_copy(
            resolve_path(directory)
        ) as directory:  # resolved once, so that a concurrent publish cannot mix two models
            description = ModelMetadata.read(directory)
            ids = Ids.read(directory)
            network = Peter(description.shape, load_file(directory / WEIGHTS_FILE))
            words = read_parquet(directory / "words.parquet")
        network = network.to(device or find_device()).eval()
        return cls(network, words, ids.users, ids.items, description.rating_range)

    @cached_property
    def _ids(self) -> Ids:
        return Ids(self.users, self.items)

    def _iter_batches(self, batch_size: int, *arrays: Array) -> Iterator[tuple[Tensor, ...]]:
        return zip(
            *(torch.from_numpy(array).to(self.network.mask.device).split(batch_size) for array in arrays), strict=True
        )

    def _clip_ratings(self, ratings: Tensor) -> pl.Series:
        if self.rating_range is None:
            return pl.Series(dtype=pl.Float64).clear(len(ratings))
        return pl.Series(ratings.cpu().numpy().astype(float).clip(*self.rating_range))

    def predict(self, pairs: pl.DataFrame, guarded: bool = True, attempt: int = 0) -> pl.DataFrame:
        """Return `generated`, `context` and `predicted_rating` for each `user_id` and `item_id` of `pairs`.

        A model that takes a feature uses the `feature` column if there is one, and otherwise predicts the feature.
        Sampling depends only on the pair and on `attempt`. `guarded` blocks special tokens and repetition.
        """
        users, items = (pairs[name].cast(pl.String) for name in ("user_id", "item_id"))
        feature = np.full(len(pairs), -1)
        if "feature" in pairs.columns:
            feature = HashIndex(self.words["word"]).find(pairs["feature"].cast(pl.String))
            feature = np.where(feature < 0, UNK, feature)
        seeds = compute_content_id(users, items, pl.repeat(attempt, len(pairs), eager=True)).to_numpy(writable=True)
        batches = self._iter_batches(
            _BATCH_SIZE[self.network.mask.device.type], *self._ids.find_rows(users, items), feature, seeds
        )
        return pl.concat(self._predict_batch(guarded, *batch) for batch in batches)

    @torch.inference_mode()
    def _predict_batch(self, guarded: bool, user: Tensor, item: Tensor, feature: Tensor, seeds: Tensor) -> pl.DataFrame:
        encoding = encode_pairs(self.network, user, item)
        context_scores = predict_context(self.network, encoding.state).index_fill_(
            1, torch.arange(len(SPECIAL_TOKENS)).to(user), -torch.inf
        )
        feature_scores = context_scores.masked_fill(~self.words["feature"].to_torch().to(user.device), -torch.inf)
        if guarded and self.network.config.optional_feature:
            noise = _generate_gumbel_noise(seeds, 1 + self.network.config.words, _FEATURE_TOP_K)
            predicted_feature = sample_top_k(feature_scores, noise[:, 0] * _FEATURE_TEMPERATURE)
            noise = noise[:, 1:, :_WORD_TOP_K] * _WORD_TEMPERATURE
        else:
            predicted_feature = argmax(feature_scores)
            noise = None
        feature = feature.where(feature >= 0, predicted_feature)
        return pl.DataFrame(
            {
                "generated": self.decode_words(generate_words(self.network, user, item, feature, guarded, noise)),
                "context": self.decode_words(
                    context_scores.topk(min(_CONTEXT_WORDS, len(self.words) - len(SPECIAL_TOKENS))).indices
                ),
                "predicted_rating": self._clip_ratings(encoding.rating),
            }
        )

    def decode_words(self, words: Tensor) -> pl.Series:
        """Convert token ids of shape (row, slot) to one string per row, without padding."""
        tokens = self.words["word"].clone().scatter(PAD, None).gather(words.cpu().numpy().ravel())
        return tokens.reshape((-1, words.shape[1])).arr.join(" ", ignore_nulls=True)


def _generate_gumbel_noise(seeds: Tensor, *shape: int) -> Tensor:
    """Return deterministic Gumbel noise of `shape` for each of `seeds`."""
    indices = np.arange(np.prod(shape), dtype=np.uint64).reshape(1, *shape)
    bits = combine_hashes(seeds.cpu().numpy().astype(np.uint64).reshape(-1, *(1 for _ in shape)), indices) >> np.uint64(
        40
    )
    return torch.from_numpy(-np.log(-np.log((bits + 0.5) / 2**24))).float().to(seeds.device)
