"""The table `tastes` as flat arrays for quote selection. The stored form is memory-mapped, so it needs no loading."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from whyrec.store.results import MEMORY_MAPPED_PREFIX, StoredTable
from whyrec.util.arrays import Array, to_list_column
from whyrec.util.hashing import compute_content_id, hash_lists

PROFILES_TABLE = f"{MEMORY_MAPPED_PREFIX}profiles"  # stored in releases, so a new layout needs a new name


class ProfilePartition(NamedTuple):
    """The profiles of the users in one partition."""

    user_keys: Array  # sorted content ids
    mention_counts: Array  # each user's total mention count
    offsets: Array  # user i has the entries offsets[i] to offsets[i + 1] of the arrays below
    topic_hashes: Array  # hashes
    shares: Array
    complaint_counts: Array

    @classmethod
    def from_arrow(cls, encoded: pa.Table) -> "ProfilePartition":
        """Wrap the output of `encode_tastes` without copying it, and without `to_numpy`, which imports pandas."""
        users, mentions, *list_columns = (
            column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in encoded.columns
        )
        values = (column.values[column.offsets[0].as_py() : column.offsets[-1].as_py()] for column in list_columns)
        return cls(*map(np.from_dlpack, (users, mentions, list_columns[0].offsets, *values)))


class Profiles(NamedTuple):
    partitions: Sequence[ProfilePartition]  # a user's partition is their content id modulo the partition count

    @classmethod
    def from_tastes(cls, tastes: pl.DataFrame) -> "Profiles":
        return cls([ProfilePartition.from_arrow(encode_tastes(tastes).to_arrow())])

    @classmethod
    def from_stored_table(cls, stored: StoredTable) -> "Profiles":
        return cls(list(map(ProfilePartition.from_arrow, stored.memory_map_parts())))

    def find_users(self, user_keys: Array) -> Iterator[tuple[ProfilePartition, Array, Array]]:
        """Look up `user_keys` (content ids).

        Yield each partition that contains any of them, their indices in `user_keys`, and their rows in the partition.
        """
        partition_indices = user_keys % len(self.partitions)
        for partition_index in np.flatnonzero(np.bincount(partition_indices)).tolist():
            partition = self.partitions[partition_index]
            key_indices = np.flatnonzero(partition_indices == partition_index)
            keys = user_keys[key_indices]
            rows = partition.user_keys.searchsorted(keys, "left")
            has_profile = rows < partition.user_keys.searchsorted(keys, "right")
            if has_profile.any():
                yield partition, key_indices[has_profile], rows[has_profile]


def encode_tastes(tastes: pl.DataFrame) -> pl.DataFrame:
    """Return `tastes` with the columns of `ProfilePartition`, sorted by user and in one chunk."""
    encoded = tastes.select(
        user=compute_content_id(tastes["user_id"]),
        mentions=pl.col("mentions").cast(pl.Float64),
        topics=to_list_column(*hash_lists(tastes["topics"])),
        shares="shares",
        complaints="complaints",
    )
    return encoded.sort("user").rechunk()
