"""The interface that the reader of each file format implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from whyrec.io.layouts import Layout
from whyrec.io.readers.batches import Batch, Header, InputSplit, Projection
from whyrec.io.sources import Source

BlockType = TypeVar("BlockType")


class BlockExtent(NamedTuple):
    byte_count: int
    last_line: int  # relative to the split; it offsets the row numbers of the file's next split


class FormatReader(ABC, Generic[BlockType]):
    """A stateless reader of one format. Reading and parsing are separate, so small files can be parsed together."""

    @abstractmethod
    def read_header(self, source: Source, partial_header: Header, layout: Layout) -> tuple[Header, bytes]:
        """Return `partial_header` completed from the file, and the head of a text file in UTF-8 (else `b""`)."""

    @abstractmethod
    def read_blocks(
        self, split: InputSplit, header: Header, head: bytes, names: Sequence[str], block_bytes: int
    ) -> Iterator[BlockType]:
        """Yield the blocks of `split`: about `block_bytes` of text, or the columns `names` of a binary format."""

    @abstractmethod
    def measure_block(self, block: BlockType, split: InputSplit) -> BlockExtent:
        """Return the size and the last line number of `block`, which was read from `split`."""

    @abstractmethod
    def parse_blocks(self, blocks: Sequence[BlockType], header: Header, projection: Projection) -> Batch:
        """Parse `blocks`, which may come from several files with the same `header`, into one batch."""


class BinaryReader(FormatReader[Batch]):
    """The base class for a format whose library parses while it reads, so that each block is already a batch."""

    def measure_block(self, block: Batch, split: InputSplit) -> BlockExtent:
        last_row = block.rows["row"][-1] if len(block) else 0
        return BlockExtent(int(block.columns.estimated_size()), last_row)

    def parse_blocks(self, blocks: Sequence[Batch], header: Header, projection: Projection) -> Batch:
        return Batch.concat(blocks)
