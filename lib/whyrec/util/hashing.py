"""Hashes that are the same on every machine and in every release: ids and splits depend on them."""

from typing import Any

import numpy as np
import polars as pl

from whyrec.util.arrays import Array, compute_offsets, kernel, to_utf8_buffers

FNV_BASIS = np.uint64(0xCBF29CE484222325)
FNV_PRIME = np.uint64(0x100000001B3)
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


@kernel
def finalize_hash(value: Any) -> Any:
    """Apply MurmurHash3's 64-bit finaliser to a number or an array."""
    value = (value ^ (value >> np.uint64(33))) * np.uint64(0xFF51AFD7ED558CCD)
    value = (value ^ (value >> np.uint64(33))) * np.uint64(0xC4CEB9FE1A85EC53)
    return value ^ (value >> np.uint64(33))


@kernel
def combine_hashes(first: Any, second: Any) -> Any:
    """Return the hash of an ordered pair of hashes."""
    return finalize_hash(first * GOLDEN_RATIO + second + np.uint64(1))


@kernel
def update_hash(value: np.uint64, data: Array, begin: int, end: int) -> np.uint64:
    """Return the FNV-1a state `value`, updated with `data[begin:end]`."""
    for index in range(np.uint64(begin), np.uint64(end)):
        value = (value ^ np.uint64(data[index])) * FNV_PRIME
    return value


@kernel
def _hash_strings(data: Array, offsets: Array) -> Array:
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(hashes)):
        hashes[row] = finalize_hash(update_hash(FNV_BASIS, data, offsets[row], offsets[row + 1]))
    return hashes


def hash_column(column: pl.Series) -> Array:
    if column.dtype == pl.String:
        return _hash_strings(*to_utf8_buffers(column))
    return finalize_hash(column.to_numpy().astype(np.uint64))


def hash_lists(column: pl.Series) -> tuple[Array, Array]:
    """Return the hash of every value in the lists of `column`, and the lists' offsets."""
    return hash_column(column.explode(empty_as_null=False)), compute_offsets(column.list.len().to_numpy())


def compute_content_id(*columns: pl.Series) -> pl.Series:
    """Return a non-negative 64-bit id for each row, from `columns` of strings or integers."""
    combined = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        combined = combine_hashes(combined, hash_column(column))
    return pl.Series((combined >> np.uint64(1)).astype(np.int64))


def compute_partition(keys: pl.DataFrame, partition_count: int) -> pl.Series:
    """Return each row's shuffle partition, which is also its file's index in a table written from that shuffle."""
    return compute_content_id(*keys) % partition_count


def add_task_column(task_count: int, rows: pl.DataFrame) -> pl.DataFrame:
    """Add the partition of `user_id` as `task`. The hash is not Spark's, so a reader can compute a user's file."""
    return rows.with_columns(task=compute_partition(rows.select("user_id"), task_count))


class HashIndex:
    """An index of a fixed list of strings or integers. A lookup is a binary search, and does not scan the list."""

    def __init__(self, keys: pl.Series) -> None:
        hashes = hash_column(keys)
        self._indices = np.append(np.argsort(hashes, kind="stable"), -1)
        self._hashes = np.append(hashes[self._indices[:-1]], ~np.uint64(0))

    def find(self, keys: pl.Series) -> Array:
        """Return the index of each of `keys`, or -1 for an unknown or null key."""
        hashes = hash_column(keys)
        index = self._hashes.searchsorted(hashes)
        indices = np.where(self._hashes[index] == hashes, self._indices[index], -1)
        return np.where(keys.is_null().to_numpy(), -1, indices) if keys.has_nulls() else indices
