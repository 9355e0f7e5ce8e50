"""Shingles, MinHash and LSH bands. The permutations and the choice of bands equal datasketch's."""

from dataclasses import dataclass

import numpy as np

from whyrec.util.arrays import Array, kernel
from whyrec.util.hashing import combine_hashes, finalize_hash

_PERMUTATION_SEED = 1  # datasketch's default
_DEDUPLICATION_WINDOW = 64  # in shingles; a longer clause is sorted first, so that duplicates are adjacent


@dataclass(frozen=True)
class Bands:
    """The LSH parameters: `count` bands of `rows` MinHash values each."""

    count: int
    rows: int
    multipliers: Array  # permutation k is h -> multipliers[k] * h + increments[k], modulo 2**32
    increments: Array


def choose_bands(threshold: float, permutations: int) -> Bands:
    """Return the bands that have the least error at the Jaccard `threshold`, with `permutations` hash functions.

    The result equals that of datasketch, whose import would add half a second to every run.
    """
    shapes = [(count, rows) for count in range(1, permutations + 1) for rows in range(1, permutations // count + 1)]
    count, rows = shapes[np.argmin(_compute_band_errors(threshold, np.array(shapes)))]
    if count == 1:
        count = int(threshold < 1)  # a threshold of 1 needs no band, since equal sets are already one node
        rows = permutations
    generator = np.random.RandomState(_PERMUTATION_SEED)
    odd_multipliers = 2 * generator.randint(0, 2**31, permutations, dtype=np.uint32) + 1
    return Bands(count, rows, odd_multipliers, generator.randint(0, 2**32, permutations, dtype=np.uint32))


def _compute_band_errors(threshold: float, shapes: Array) -> Array:
    """Return the false positive plus the false negative area under the S-curve of each (count, rows) in `shapes`.

    The curve is a polynomial of degree count * rows, so Gauss-Legendre quadrature is exact.
    """
    nodes, weights = np.polynomial.legendre.leggauss(shapes.prod(axis=1).max() // 2 + 1)

    def integrate_miss_probability(low: float, high: float) -> Array:
        similarities = low + (high - low) * (nodes + 1) / 2
        return (1 - similarities ** shapes[:, 1:]) ** shapes[:, :1] @ weights * (high - low) / 2

    return threshold - integrate_miss_probability(0, threshold) + integrate_miss_probability(threshold, 1)


@kernel
def compute_shingle_sets(words: Array, offsets: Array, size: int) -> tuple[Array, Array, Array]:
    """Return each clause's distinct shingles of `size` words, their offsets, and the fingerprint of each set.

    Clause i has the word hashes `words[offsets[i] : offsets[i + 1]]`.
    """
    shingles = np.empty(len(words), np.uint32)
    shingle_offsets = np.zeros(len(offsets), np.int64)
    fingerprints = np.empty(len(offsets) - 1, np.int64)
    count = 0
    for clause in range(len(fingerprints)):
        start = count
        for index in range(offsets[clause], offsets[clause + 1] - size + 1):
            shingle = words[index]
            for word_offset in range(1, size):
                shingle = combine_hashes(shingle, words[index + word_offset])
            shingles[count] = shingle >> np.uint64(32)
            count += 1
        if count - start > _DEDUPLICATION_WINDOW:
            _sort_shingles(shingles[start:count])

        # Remove the duplicates in place.
        end = count
        count = start
        fingerprint = np.uint64(0)
        for index in range(np.uint64(start), np.uint64(end)):
            value = shingles[index]
            is_new = True
            for previous in range(np.uint64(max(start, count - _DEDUPLICATION_WINDOW)), np.uint64(count)):
                is_new &= shingles[previous] != value
            shingles[count] = value
            count += is_new
            fingerprint += finalize_hash(np.uint64(value) + np.uint64(1)) * np.uint64(
                is_new
            )  # a sum, because a set has no order
        shingle_offsets[clause + 1] = count
        fingerprints[clause] = fingerprint >> np.uint64(1)
    return shingles[:count], shingle_offsets, fingerprints


@kernel
def _sort_shingles(values: Array) -> None:
    """Sort `values` in place by Shell sort. Numba's built-in sort takes seconds to compile."""
    step = len(values)
    while step > 1:
        step = max(1, step * 4 // 9)
        for index in range(step, len(values)):
            value = values[index]
            while index >= step and values[index - step] > value:
                values[index] = values[index - step]
                index -= step
            values[index] = value


def compute_band_keys(shingles: Array, offsets: Array, bands: Bands) -> Array:
    """Return LSH keys of shape (clause, band). Two keys are equal if the signatures are equal in that band."""
    hash_multipliers = finalize_hash(np.arange(1, len(bands.multipliers) + 1, dtype=np.uint64)) | np.uint64(1)
    return _hash_bands(
        shingles, offsets, bands.multipliers, bands.increments, hash_multipliers, bands.count, bands.rows
    )


@kernel
def _hash_bands(
    shingles: Array,
    offsets: Array,
    multipliers: Array,
    increments: Array,
    hash_multipliers: Array,
    band_count: int,
    rows_per_band: int,
) -> Array:
    keys = np.empty((len(offsets) - 1, band_count), np.uint64)
    signature = np.empty(len(multipliers), np.uint32)
    hashed_signature = np.empty(len(multipliers), np.uint64)
    for clause in range(len(keys)):
        signature[:] = 0xFFFFFFFF
        for index in range(offsets[clause], offsets[clause + 1]):
            value = _apply_murmur_finalizer(shingles[index])
            for k in range(len(signature)):
                signature[k] = min(signature[k], np.uint32(multipliers[k] * value + increments[k]))
        for k in range(len(signature)):
            hashed_signature[k] = signature[k] * hash_multipliers[k]
        for band in range(band_count):
            key = np.uint64(0)
            for k in range(np.uint64(band * rows_per_band), np.uint64((band + 1) * rows_per_band)):
                key += hashed_signature[k]
            keys[clause, band] = key
    return keys


@kernel
def _apply_murmur_finalizer(value: np.uint32) -> np.uint32:
    """Apply MurmurHash3's 32-bit finaliser, as datasketch does before its permutations."""
    value = np.uint32((value ^ (value >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    value = np.uint32((value ^ (value >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(value ^ (value >> np.uint32(16)))
