"""Batches, streamed from the token table in bounded memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import torch

from whyrec.config.sections import Train
from whyrec.io.filesystem import read_parquet, scan_parquet
from whyrec.model.network import Batch
from whyrec.model.ranks import Ranks
from whyrec.schema.types import PAD, SPECIAL_TOKENS, UNK
from whyrec.store.results import filter_by_keys
from whyrec.util.arrays import Array, flatten_lists

_SHUFFLE_BUFFER_GROUPS = 16  # row groups shuffled together, each of up to 32,768 rows
_COLUMNS = ("example_id", "user", "item", "rating", "feature", "tokens")


@dataclass(frozen=True)
class ExampleFiles:
    tokens: list[Path]
    vocabulary: list[Path]
    users: list[Path]
    items: list[Path]

    def scan_ids(self, entity: str) -> pl.LazyFrame:
        """Scan the `number` and `id` of each user or item. `entity` is "user" or "item"."""
        return scan_parquet(self.users if entity == "user" else self.items).select("number", id=f"{entity}_id")


@dataclass(frozen=True)
class Vocabularies:
    """The words and ids that a model embeds, in row order. User and item row 0 is reserved for unknown ids."""

    words: pl.Series
    users: pl.Series
    items: pl.Series


def choose_words(files: ExampleFiles, settings: Train) -> pl.DataFrame:
    """Return the model's rows of `vocabulary`: the special tokens, then the most frequent words."""
    all_words = read_parquet(*files.vocabulary).sort("word_id")
    count_column = "count" if settings.vocabulary_from == "all" else "train_count"
    by_frequency = (
        all_words.slice(len(SPECIAL_TOKENS))
        .filter(pl.col(count_column) > 0)
        .sort(count_column, "word", descending=[True, False])
    )
    return pl.concat([all_words.head(len(SPECIAL_TOKENS)), by_frequency.head(settings.vocabulary)])


def choose_ids(files: ExampleFiles, entity: str, max_count: int) -> pl.Series:
    """Return at most `max_count` user or item ids with the most training examples. Ties break at random."""
    ids = files.scan_ids(entity)
    id_count = _count_frame_rows(ids)
    if id_count > max_count:
        example_counts = np.zeros(id_count + 1, np.int64)
        for path in files.tokens:
            np.add.at(example_counts, scan_parquet([path]).filter(split="train").select(entity).collect().to_numpy(), 1)
        tie_break = np.random.default_rng(0).permutation(id_count)
        top_numbers = np.lexsort((tie_break, -example_counts[1:]))[:max_count] + 1
        ids = filter_by_keys(ids, "number", pl.Series(top_numbers, dtype=pl.Int32))
    return ids.sort("number").collect()["id"].alias(f"{entity}_id")


def _count_frame_rows(rows: pl.LazyFrame) -> int:
    return rows.select(pl.len()).collect().item()


def _map_to_embedding_rows(ids: pl.LazyFrame, model_ids: pl.Series) -> Array:
    """Return an array that maps each number of the token table to its embedding row, or to 0."""
    matched = ids.join(model_ids.to_frame("id").lazy().with_row_index("row", 1), on="id", how="inner").collect()
    rows = np.zeros(_count_frame_rows(ids) + 1, np.int32)
    rows[matched["number"]] = matched["row"]
    return rows


def count_rows(files: ExampleFiles) -> dict[str, int]:
    """Return the number of examples in each split."""
    return dict(scan_parquet(files.tokens).group_by("split").len().collect().rows())


class Dataset:
    """The examples, renumbered for a model's vocabularies and truncated to `max_words`."""

    def __init__(
        self, files: ExampleFiles, vocabularies: Vocabularies, max_words: int, ranks: Ranks | None = None
    ) -> None:
        """Each rank reads a shard of the row groups. The ranks exchange them, so the order equals a single rank's."""
        self._ranks = ranks or Ranks(torch.device("cpu"))
        self.files = files
        self.rows = count_rows(files)
        self._max_words = max_words
        all_words = read_parquet(*files.vocabulary).sort("word_id")["word"]
        self._word_rows = all_words.replace_strict(
            vocabularies.words, np.arange(len(vocabularies.words)), default=UNK
        ).to_numpy()
        ids_by_entity = {"user": vocabularies.users, "item": vocabularies.items}
        self._embedding_rows = {
            entity: _map_to_embedding_rows(files.scan_ids(entity), ids) for entity, ids in ids_by_entity.items()
        }
        self._row_groups: list[tuple[Path, int]] = []
        for path in files.tokens:
            with path.open("rb") as file:
                self._row_groups += [(path, group) for group in range(pq.read_metadata(file).num_row_groups)]

    def _renumber_ids(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(
            **{entity: model_rows[rows[entity].to_numpy()] for entity, model_rows in self._embedding_rows.items()}
        )

    def _read_training_rows(self, groups: Sequence[int], columns: Sequence[str] = _COLUMNS) -> pl.DataFrame:
        def read_training_group(group_index: int) -> pl.DataFrame:
            return self._renumber_ids(
                _read_group(*self._row_groups[group_index], columns).filter(split="train").drop("split")
            )

        return pl.concat(self._ranks.map_sharded(read_training_group, groups))

    def iter_ratings(self) -> Iterator[pl.DataFrame]:
        """Yield batches of `user`, `item` and `rating` for the training rows that have a rating."""
        groups = range(len(self._row_groups))
        for start in groups[::_SHUFFLE_BUFFER_GROUPS]:
            yield self._read_training_rows(
                groups[start : start + _SHUFFLE_BUFFER_GROUPS], ("user", "item", "rating")
            ).drop_nulls()

    def sample_rows(self, split: str, max_rows: int) -> pl.DataFrame:
        """Return the `max_rows` rows of `split` with the lowest ids. Ids are hashes, so the sample is uniform."""
        rows = scan_parquet(self.files.tokens).filter(split=split)
        return self._renumber_ids(
            rows.bottom_k(max_rows, by="example_id").sort("example_id").collect(engine="streaming")
        )

    def to_batch(self, rows: pl.DataFrame) -> Batch:
        token_ids, offsets = flatten_lists(rows["tokens"].list.head(self._max_words))
        words = np.full((len(rows), self._max_words), PAD)
        words[np.arange(self._max_words) < np.diff(offsets)[:, None]] = self._word_rows[token_ids]
        user, item = (rows[name].to_numpy().astype(np.int64) for name in ("user", "item"))
        fields: list[Array] = [
            user,
            item,
            self._word_rows[rows["feature"].to_numpy()],
            words,
            rows["rating"].to_numpy(writable=True),
        ]
        return Batch(*map(torch.from_numpy, fields))

    def iter_epoch(self, batch_size: int, seed: Sequence[int]) -> Iterator[Batch]:
        """Yield every training row once, in an order that depends only on `seed`. All ranks get the same batches."""
        rng = np.random.default_rng(seed)
        order = rng.permutation(len(self._row_groups)).tolist()
        remainder: list[pl.DataFrame] = []
        for start in range(0, len(order), _SHUFFLE_BUFFER_GROUPS):
            buffer = self._read_training_rows(order[start : start + _SHUFFLE_BUFFER_GROUPS]).sort("example_id")
            rows = pl.concat([*remainder, buffer[rng.permutation(len(buffer))]])
            batched_row_count = (
                len(rows) if start + _SHUFFLE_BUFFER_GROUPS >= len(order) else len(rows) // batch_size * batch_size
            )
            yield from iter_batches(self.to_batch(rows.head(batched_row_count)), batch_size)
            remainder = [rows.slice(batched_row_count)]


def _read_group(path: Path, group: int, columns: Sequence[str]) -> pl.DataFrame:
    with path.open("rb") as file:
        return pl.DataFrame(pq.ParquetFile(file).read_row_group(group, [*columns, "split"], use_threads=False))


def iter_batches(rows: Batch, batch_size: int) -> Iterator[Batch]:
    return (rows.slice_rows(slice(start, start + batch_size)) for start in range(0, len(rows.user), batch_size))
