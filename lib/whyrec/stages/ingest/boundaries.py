"""Compute the partition boundaries of the staged rows. Downstream stages run one task per partition."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from whyrec.stages.ingest.staging import StagedFile
from whyrec.util.arrays import Array, compute_offsets

_MAX_SIZE_RATIO = 1.5  # of the largest content-defined partition to the target size


class FileSlice(NamedTuple):
    file: StagedFile
    start: int
    stop: int


def partition_staged_files(files: Sequence[StagedFile], count: int, by_content: bool = False) -> list[list[FileSlice]]:
    """Split `files` into `count` partitions of equal size, regardless of the input's file layout.

    With `by_content`, the boundaries are content-defined, so a new row changes only its own partition. The count and
    the sizes are then approximate.
    """
    row_offsets = compute_offsets(np.array([file.row_count for file in files]))
    byte_offsets = compute_offsets(np.array([file.byte_count for file in files]))
    total_bytes = byte_offsets[-1]
    if by_content:
        rows = np.concatenate(
            [offset + file.boundary_candidates["row"] for offset, file in zip(row_offsets, files, strict=False)]
        )
        keys = np.concatenate([file.boundary_candidates["key"] for file in files])
        # The target is rounded to a power of two, so that a growing input rarely changes it.
        max_bytes = _MAX_SIZE_RATIO * 2 ** round(math.log2(total_bytes / count))
        positions = np.interp(rows, row_offsets, byte_offsets)
        selected = _select_boundaries(positions, keys, 0, total_bytes, max_bytes)
        boundaries = [0, *rows[selected], row_offsets[-1]]
    else:
        positions = np.linspace(0, total_bytes, count + 1)
        boundaries = list(np.interp(positions, byte_offsets, row_offsets).round())
    return [
        _slice_files(files, row_offsets, int(start), int(stop)) for start, stop in pairwise(boundaries) if start < stop
    ]


def _select_boundaries(positions: Array, keys: Array, start: float, stop: float, max_bytes: float) -> list[int]:
    """Return the indices of the candidates that split the byte range from `start` to `stop`.

    The range is split recursively at the minimum key in its middle half, so no partition is under `max_bytes` / 4.
    """
    margin = (stop - start) / 4
    first, end = positions.searchsorted([start + margin, stop - margin])
    if stop - start <= max_bytes or first == end:
        return []
    index = int(first + keys[first:end].argmin())
    left = _select_boundaries(positions, keys, start, positions[index], max_bytes)
    right = _select_boundaries(positions, keys, positions[index], stop, max_bytes)
    return [*left, index, *right]


def _slice_files(files: Sequence[StagedFile], row_offsets: Array, start: int, stop: int) -> list[FileSlice]:
    """Return the slices of `files` that cover the global rows from `start` to `stop`."""
    slices = []
    for index in range(row_offsets.searchsorted(start, "right") - 1, row_offsets.searchsorted(stop)):
        file = files[index]
        offset = int(row_offsets[index])
        slices.append(FileSlice(file, max(0, start - offset), min(file.row_count, stop - offset)))
    return slices
