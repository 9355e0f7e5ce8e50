"""The byte stream that ijson parses: limited in value size and depth, and rewritten as strict JSON."""

import codecs
import re
from collections.abc import Iterable, Iterator

from whyrec.io.readers.batches import MAX_LINE_BYTES
from whyrec.util.errors import UserError

CHUNK_BYTES = 1 << 12  # so that the limits are checked before the parser has gone far past them
INVALID_BYTE_MARKER = "\uffff"  # a noncharacter, which no text contains
_MAX_DEPTH = 10_000  # the parser's memory grows with the square of the depth
_STRING = rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?'
_STRINGS = re.compile(_STRING, re.DOTALL)
_STRING_OR_NON_FINITE = re.compile(rb"(%b)|NaN|-?Infinity" % _STRING, re.DOTALL)
_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_TOKEN_BYTES = b"-InfinityNa\\"  # a chunk that ends with one of these may end inside a number or an escape


def convert_to_strict_json(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Replace `NaN` and `Infinity` with `null`, and invalid UTF-8 with a marker: either would stop the parser."""
    texts = codecs.iterdecode(chunks, "utf-8-sig", "whyrec")
    pending = b""
    open_quote = b""
    for text in texts:
        data = pending + text.replace("\ud800", INVALID_BYTE_MARKER).encode()
        end = len(data.rstrip(_TOKEN_BYTES))
        if len(data) - end > CHUNK_BYTES:  # such a run is inside a string; an even length keeps escapes in pairs
            end += CHUNK_BYTES
        pending = data[end:]
        data = open_quote + data[:end]
        if b"NaN" in data or b"Infinity" in data:
            data = _STRING_OR_NON_FINITE.sub(lambda match: match[1] or b"null", data)
        if converted := data[len(open_quote) :]:
            yield converted
        open_quote = b'"' * (_ESCAPE.sub(b"", data).count(b'"') % 2)
    yield pending


class LimitedStream:
    """Refuses a value that is too long or too deep, before the parser receives it."""

    def __init__(self, chunks: Iterator[bytes], file: object) -> None:
        self._chunks = chunks
        self._file = file
        self.start_value()

    def start_value(self) -> None:
        self._value_chunks = list[bytes]()
        self._size = 0
        self._depth = 0

    def read(self, size: int) -> bytes:
        """The parser scans an unfinished string again at each read, so reads grow with the value."""
        chunk_count = 1 + self._size // CHUNK_BYTES // 4 if size else 0  # with 0, ijson asks whether this gives bytes
        return b"".join(self._read_chunk() for _ in range(chunk_count))

    def _read_chunk(self) -> bytes:
        chunk = next(self._chunks, b"")
        self._value_chunks.append(chunk)
        self._size += len(chunk)
        self._depth += _count_open_brackets(chunk)
        if self._depth > _MAX_DEPTH:  # unless they are in a review's text
            self._depth = _count_open_brackets(_STRINGS.sub(b"", b"".join(self._value_chunks)))
        if self._size > MAX_LINE_BYTES or self._depth > _MAX_DEPTH:
            raise UserError(
                f"{self._file} has a JSON value of over {MAX_LINE_BYTES >> 20} MB, or nested over {_MAX_DEPTH:,} deep. "
                "Save it as JSON Lines, with one review a line."
            )
        return chunk


def _count_open_brackets(data: bytes) -> int:
    return data.count(b"[") + data.count(b"{") - data.count(b"]") - data.count(b"}")
