"""Convert between Polars columns and the flat arrays that Numba kernels take."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
import polars as pl
import pyarrow as pa
from numba.extending import is_jitted
from numpy.typing import NDArray

from whyrec.util.kernel_cache import enable_cache

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile `function` with Numba on first use, and cache the machine code on disk."""
    dispatcher = numba.njit(function, nogil=True, error_model="numpy")
    if is_jitted(dispatcher):  # with NUMBA_DISABLE_JIT it is the plain function
        enable_cache(dispatcher)
    return cast(Function, dispatcher)


def to_utf8_buffers(texts: pl.Series) -> tuple[Array, Array]:
    """Return the concatenated bytes of `texts`, and the offset of each. A null counts as an empty string."""
    non_null_texts = texts.fill_null("") if texts.has_nulls() else texts
    array = non_null_texts.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    _, offsets, data = array.buffers()
    text_offsets = np.frombuffer(offsets, np.int64, len(array) + 1, array.offset * 8)
    return np.frombuffer(data, np.uint8), text_offsets.copy()


def compute_offsets(lengths: Array) -> Array:
    """Return the start offsets of consecutive runs with these `lengths`, followed by the total length."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def encode_runs(column: pl.Series) -> tuple[pl.Series, Array]:
    """Run-length encode `column`: return the value of each run, and the runs' offsets."""
    runs = column.rle().struct.unnest()
    return runs["value"], compute_offsets(runs["len"].to_numpy())


@kernel
def _copy_ranges(values: Array, start: Array, offsets: Array) -> Array:
    copied = np.empty(offsets[-1], values.dtype)
    for run in range(len(start)):
        source = values[start[run] :]
        target = copied[offsets[run] : offsets[run + 1]]
        for index in range(len(target)):
            target[index] = source[index]
    return copied


def take_ranges(values: Array, start: Array, end: Array) -> tuple[Array, Array]:
    """Return the concatenation of `values[start[i]:end[i]]` for every i, and the offsets of those ranges."""
    offsets = compute_offsets(end - start)
    return _copy_ranges(values, start.astype(np.int64), offsets), offsets


def to_string_column(data: Array, offsets: Array) -> pl.Series:
    return pl.Series(pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data)))


def to_list_column(values: Array | pl.Series, offsets: Array) -> pl.Series:
    flat = pl.Series(values).rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
    arrow_offsets = pl.Series(offsets, dtype=pl.Int64).to_arrow()  # pyarrow would import pandas to convert them
    return pl.Series(pa.LargeListArray.from_arrays(arrow_offsets, flat))


def flatten_lists(column: pl.Series) -> tuple[Array, Array]:
    """Return the concatenated values of a `column` of numeric lists, and the lists' offsets."""
    values = column.explode(empty_as_null=False).to_numpy(writable=True)
    return values, compute_offsets(column.list.len().to_numpy())


def pack_lists(values: Array, offsets: Array) -> pl.Series:
    """Return each list as one binary value, which Spark copies in one operation instead of element by element."""
    buffers = [None, pa.py_buffer(offsets * values.itemsize), pa.py_buffer(values)]
    return pl.Series(pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers))


def unpack_lists(column: pl.Series, dtype: type[np.generic]) -> tuple[Array, Array]:
    """Return the values and the offsets of a `column` of packed lists."""
    data, offsets = to_utf8_buffers(column)
    return data[offsets[0] : offsets[-1]].view(dtype), (offsets - offsets[0]) // np.dtype(dtype).itemsize
