"""Encode the report's data. Each chunk is compressed separately, so that a view decompresses only its own."""

import base64
import gzip
import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import polars as pl

Chunks = dict[str, str]  # gzipped JSON in Base64, by name
_GZIP_LEVEL = 4  # the report is written at every publish, and higher levels take twice as long to save 4%


def encode_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def encode_values(values: Mapping[str, Any]) -> Chunks:
    """Return a chunk for each of `values`, which is a frame or can be serialised as JSON."""
    with ThreadPoolExecutor() as pool:
        return dict(zip(values, pool.map(_encode_value, values.values()), strict=True))


def encode_rows(prefix: str, rows: pl.DataFrame) -> Chunks:
    """Return the chunk `prefix`-N for each value N of the column `chunk` of `rows`, in their order."""
    groups = rows.partition_by("chunk", include_key=False, as_dict=True)
    return encode_values({f"{prefix}-{number}": group for (number,), group in groups.items()})


def count_bytes(chunks: Chunks) -> int:
    return sum(map(len, chunks.values()))


def _encode_value(value: Any) -> str:
    text = value.write_json() if isinstance(value, pl.DataFrame) else json.dumps(value, ensure_ascii=False, default=str)
    return encode_base64(gzip.compress(text.encode(), _GZIP_LEVEL, mtime=0))
