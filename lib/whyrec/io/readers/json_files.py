"""The reader of JSON files. A JSON document is converted to JSON Lines, so both forms share one parser."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from whyrec.io.layouts import Layout
from whyrec.io.readers import json_documents, json_lines, streams, text_splits
from whyrec.io.readers.batches import Batch, Block, Header, InputSplit, Projection
from whyrec.io.readers.json_streams import CHUNK_BYTES
from whyrec.io.readers.truncation import check_json_end
from whyrec.io.sources import Source
from whyrec.util.errors import UserError

_DOCUMENT_BLOCK_ROWS = 2000


class JsonReader(text_splits.TextReader[None]):
    def read_header(self, source: Source, partial_header: Header, layout: Layout) -> tuple[Header, bytes]:
        head, encoding = streams.read_head(source, layout.encoding)
        names, rows_path = json_documents.find_rows(head, layout)
        if head.strip() and not names and rows_path is None:
            raise UserError(
                f"No line at the start of {source} is a JSON object. Save it as JSON Lines: one row a line."
            )
        return replace(partial_header, names=names, rows_path=rows_path, encoding=encoding), head

    def read_blocks(
        self, split: InputSplit, header: Header, head: bytes, names: Sequence[str], block_bytes: int
    ) -> Iterator[tuple[Block, None]]:
        source = split.source
        if header.rows_path is None:
            span = text_splits.align_span(split, header)
            lines = text_splits.read_lines(source, header, head, span, block_bytes)
        else:
            chunks = streams.read_utf8_chunks(source, header.encoding, chunk_bytes=CHUNK_BYTES)
            rows = json_documents.convert_to_lines(head, chunks, header.rows_path, split.byte_count, source)
            lines = iter(lambda: b"".join(islice(rows, _DOCUMENT_BLOCK_ROWS)), b"")
        blocks = ((data, None) for data in check_json_end(lines, source))
        yield from text_splits.assign_line_numbers(blocks, split, first_line=1)

    def parse_blocks(self, blocks: Sequence[tuple[Block, None]], header: Header, projection: Projection) -> Batch:
        return json_lines.parse_lines([block for block, _ in blocks], projection)
