"""Make `repartition` assign each task its own partition. This affects only the load balance, not the results."""

from collections.abc import Sequence

import numpy as np
from pyspark.sql import Column
from pyspark.sql import functions as F

CANDIDATES_PER_PARTITION = 50  # the probability that no candidate key hashes to a given partition is e ** -50
_MURMUR3_SEED = 42
_KEY_BYTES = 4


def get_partition_key(task_index: Column, partition_keys: Sequence[int]) -> Column:
    """Return the key that spreads tasks round-robin. Hashing `task_index` itself leaves a third of the cores idle."""
    keys = F.split(F.lit(" ".join(map(str, partition_keys))), " ").cast("array<int>")  # one literal plans fastest
    return F.element_at(keys, task_index % len(partition_keys) + 1)


def compute_spark_partition_keys(partition_count: int) -> list[int]:
    """Return the smallest integer that Spark hashes to each partition."""
    candidates = np.arange(CANDIDATES_PER_PARTITION * partition_count, dtype=np.uint32)
    _, first_indexes = np.unique(_hash_murmur3(candidates) % partition_count, return_index=True)
    return first_indexes.tolist()


def _hash_murmur3(values: np.ndarray) -> np.ndarray:
    """Return Spark SQL's `hash` of the 32-bit integers `values`."""
    block = _rotate_left(values * 0xCC9E2D51, 15) * 0x1B873593
    state = (_rotate_left(_MURMUR3_SEED ^ block, 13) * 5 + 0xE6546B64) ^ _KEY_BYTES
    state = (state ^ state >> 16) * 0x85EBCA6B
    state = (state ^ state >> 13) * 0xC2B2AE35
    return (state ^ state >> 16).view(np.int32)


def _rotate_left(values: np.ndarray, bit_count: int) -> np.ndarray:
    return values << bit_count | values >> (32 - bit_count)
