"""Read the lines of a split of a text file. A byte span is first aligned to record boundaries."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import count
from typing import TypeVar

import numpy as np

from whyrec.io.readers import streams
from whyrec.io.readers.base import BlockExtent, FormatReader
from whyrec.io.readers.batches import Block, Header, InputSplit
from whyrec.io.sources import Source

_BOUNDARY_WINDOW_BYTES = 1 << 21  # no accepted review is longer
_MAX_BOUNDARY_CANDIDATES = 200  # line starts
_SHORT_WINDOW_BYTES = 1 << 16  # tested first, since it rules out most wrong candidates

ScanResult = TypeVar("ScanResult")
# Takes the header, the lines from a candidate boundary on, and whether they reach the end of the file.
BoundaryTest = Callable[[Header, bytes, bool], bool]


class TextReader(FormatReader[tuple[Block, ScanResult]]):
    """The base class for a line-based format. Each block is paired with the result of scanning it for record ends."""

    def measure_block(self, block: tuple[Block, ScanResult], split: InputSplit) -> BlockExtent:
        lines, _ = block
        last_line = lines.first_line - 1 + _count_lines(lines.data) if split.span else 0
        return BlockExtent(len(lines.data), last_line)


def read_lines(source: Source, header: Header, head: bytes, span: range | None, block_bytes: int) -> Iterator[bytes]:
    """Return blocks of complete lines from `span`, or from the entire file. A small file is served from `head`."""
    if source.is_seekable and span is None and source.byte_count <= streams.HEAD_BYTES:
        chunks = iter([head])
    else:
        chunks = streams.read_utf8_chunks(source, header.encoding, span, block_bytes)
    return streams.align_to_lines(chunks, source)


def skip_lines(blocks: Iterable[bytes], line_count: int) -> Iterator[bytes]:
    """Yield `blocks` without their first `line_count` lines."""
    for data in blocks:
        if line_count:
            *skipped_lines, data = data.split(b"\n", line_count)
            line_count -= len(skipped_lines)
        if data and not line_count:
            yield data


def assign_line_numbers(
    blocks: Iterable[tuple[bytes, ScanResult]], split: InputSplit, first_line: int
) -> Iterator[tuple[Block, ScanResult]]:
    """Wrap each of `blocks` in a `Block`. The lines of the last one are never counted, as no number depends on them."""
    previous_data = b""
    for data, scan_result in blocks:
        first_line += _count_lines(previous_data)
        yield Block(split.number, first_line, data), scan_result
        previous_data = data


def _count_lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))  # ten times as fast as bytes.count


def align_span(split: InputSplit, header: Header, is_boundary: BoundaryTest | None = None) -> range | None:
    """Return the byte range of the records that start in `split.span`, or None if `split` is an entire file.

    Without `is_boundary`, every line starts a record. A span with no certain record start joins the previous span.
    """
    if not (span := split.span):
        return None
    start = _find_record_start(split.source, header, span.start, is_boundary)
    if start is None:
        return range(span.start, span.start)
    later_offsets = count(span.stop, len(span))
    ends = (_find_record_start(split.source, header, offset, is_boundary) for offset in later_offsets)
    return range(start, next(end for end in ends if end is not None))


@lru_cache(2)  # the end of one span is the start of the next
def _find_record_start(source: Source, header: Header, offset: int, is_boundary: BoundaryTest | None) -> int | None:
    """Return the position of the first record that starts at or after `offset`, or None if none is certain."""
    if not 0 < offset < source.byte_count:
        return min(offset, source.byte_count)
    with source.path.open("rb") as file:
        file.seek(offset - 1)
        window = file.read(_BOUNDARY_WINDOW_BYTES)
    start = window.find(b"\n") + 1
    end = window.rfind(b"\n") + 1
    reaches_end = len(window) < _BOUNDARY_WINDOW_BYTES
    for _ in range(_MAX_BOUNDARY_CANDIDATES):
        if not 0 < start < end:
            break
        short_end = window.rfind(b"\n", start, start + _SHORT_WINDOW_BYTES) + 1 or end
        if is_boundary is None or all(
            is_boundary(header, streams.normalize_line_ends(window[start:stop]), stop == end and reaches_end)
            for stop in (short_end, end)
        ):
            return offset - 1 + start
        start = window.find(b"\n", start) + 1
    return None
