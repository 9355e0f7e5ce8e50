"""Open a source as a decompressed byte stream, and read it as complete lines of UTF-8."""

import codecs
import io
import lzma
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from typing import IO, Any, cast

import chardet
import pyarrow as pa
from isal import igzip

from whyrec.io.readers.batches import BLOCK_BYTES, MAX_LINE_BYTES, make_long_line_error
from whyrec.io.sources import Source

HEAD_BYTES = 4 << 20
# ISA-L is twice as fast as zlib.
_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {"gzip": igzip.open, "xz": lzma.open}
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_CODECS = {"ascii": "utf-8", "utf-8-sig": "utf-8"}  # their text is UTF-8, which needs no conversion
_MAX_SAMPLED_RUNS = 200  # enough to outnumber those of a few damaged rows
_LEADING_BYTES = re.compile(rb"[\xef\xbb\xbf\xfe\xff]{0,3}(?:[\0-\x7f]{2}){0,100}")  # a byte-order mark, then ASCII
_NON_ASCII_RUN = re.compile(rb"[\x80-\xff]++(?=[\0-\x7f])")

# Undecodable bytes become a lone surrogate. That is invalid in UTF-8, so only their row is rejected.
codecs.register_error("whyrec", lambda error: ("\ud800", cast(UnicodeDecodeError, error).end))


@contextmanager
def open_bytes(source: Source) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        file: Any = stack.enter_context(source.path.open("rb"))
        if source.member:
            file = stack.enter_context(zipfile.ZipFile(file).open(source.member))
        if compression := source.compression:
            file = _DECOMPRESSORS.get(compression, partial(pa.CompressedInputStream, compression=compression))(file)
        yield file


@contextmanager
def open_seekable(source: Source) -> Iterator[IO[bytes]]:
    """Open `source` for random access. A compressed file or an archive member is loaded into memory."""
    with open_bytes(source) as file:
        yield file if source.is_seekable else io.BytesIO(file.read())


def read_head(source: Source, encoding: str | None) -> tuple[bytes, str]:
    """Return the head of a text file in UTF-8, and the file's encoding, which is detected if `encoding` is None."""
    with open_bytes(source) as file:
        head = file.read(HEAD_BYTES)
    encoding = encoding or chardet.detect(_sample_bytes(head), include_encodings=_ENCODINGS)["encoding"]
    codec = codecs.lookup(encoding or "utf-8").name
    codec = _CODECS.get(codec, codec)
    return normalize_line_ends(b"".join(_transcode_to_utf8(iter([head]), codec))), codec


def _sample_bytes(head: bytes) -> bytes:
    """Return the start of `head` and its most frequent non-ASCII run.

    chardet rules out an encoding at the first invalid byte, so it is given typical bytes and not all of them.
    """
    leading_bytes = b"".join(_LEADING_BYTES.findall(head[:256])[:1])
    if head.isascii() or b"\0" in leading_bytes:  # there is no run, or one would be half of a 16-bit unit
        return leading_bytes
    runs = islice(_NON_ASCII_RUN.finditer(head), _MAX_SAMPLED_RUNS)
    run_counts = Counter(run[0] for run in runs)
    typical_run = max(run_counts, key=lambda run: (run_counts[run], len(run)), default=b"")
    return leading_bytes + typical_run + b" "


def normalize_line_ends(data: bytes) -> bytes:
    data = data.removeprefix(codecs.BOM_UTF8)
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _transcode_to_utf8(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    if encoding == "utf-8":
        return chunks
    return (text.encode(errors="surrogatepass") for text in codecs.iterdecode(chunks, encoding, "whyrec"))


def read_utf8_chunks(
    source: Source, encoding: str, span: range | None = None, chunk_bytes: int = BLOCK_BYTES
) -> Iterator[bytes]:
    with open_bytes(source) as file:
        if span is None:
            yield from _transcode_to_utf8(iter(lambda: file.read(chunk_bytes), b""), encoding)
        else:
            file.seek(span.start)
            yield from _transcode_to_utf8(
                (file.read(min(chunk_bytes, span.stop - start)) for start in span[::chunk_bytes]), encoding
            )


def align_to_lines(chunks: Iterator[bytes], file: object) -> Iterator[bytes]:
    """Regroup `chunks` to end at line ends, and normalize those to LF. The last line may be unterminated."""
    remainder = b""
    for chunk in chunks:
        end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
        if len(remainder) + (chunk.find(b"\n") if end else len(chunk)) >= MAX_LINE_BYTES:
            raise make_long_line_error(file)
        if end:
            yield normalize_line_ends(b"".join((remainder, memoryview(chunk)[:end])))
        remainder = chunk[end:] if end else remainder + chunk
    if remainder:
        yield normalize_line_ends(remainder)
