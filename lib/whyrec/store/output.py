"""The output of a stage's tasks, and the protocol that commits it to an uncommitted result.

Spark may run a task several times, also concurrently, and an attempt that it kills sees a clean end of its input. So
an attempt writes only to the result's scratch directory, under a random id, and returns a `Receipt` among its rows.
Spark delivers the rows of accepted attempts only, and the driver commits the files that their receipts name.
"""

import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel

from whyrec.io import filesystem
from whyrec.schema.tables import TABLES
from whyrec.schema.types import Table
from whyrec.store.results import CACHE_PREFIX, StoredTable, TableSize, UncommittedResult

Tables = Mapping[str, StoredTable]

_ROW_GROUP_SIZE = 1 << 15
_MAX_PARTS_PER_STEP = 1_000_000


@dataclass(frozen=True)
class Output:
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    counts: Mapping[str, int] = field(default_factory=dict)
    rows: pl.DataFrame | None = None  # for the next step of the stage


class Receipt(BaseModel):
    """What one attempt wrote: a part of each table in `sizes`, and its counters."""

    part_number: int
    attempt_id: str
    sizes: dict[str, TableSize] = {}
    counts: dict[str, int] = {}


@dataclass(frozen=True)
class _WorkingTable(StoredTable):
    """Its parts stay where their attempts wrote them, beside those of rejected attempts, so it is never globbed."""

    part_names: tuple[str, ...] = ()

    def find_parts(self) -> list[Path]:
        return [self.directory / name for name in self.part_names]


def create_attempt_id() -> str:
    """Return an id for the files of one attempt. It is random, so it needs no task context."""
    return secrets.token_hex(8)


def write_attempt(result: UncommittedResult, step: int, partition: int, outputs: Sequence[Output]) -> Receipt:
    """Write a task's `outputs` to the scratch directory of `result`. They have no effect until they are committed."""
    return _write_outputs(step, partition, outputs, partial(_get_attempt_path, result))


class ResultWriter:
    """The driver's record of the attempts that are committed to `result`."""

    def __init__(self, result: UncommittedResult) -> None:
        self._result = result
        self._receipts: dict[int, Receipt] = {}  # by part number
        self._directories: dict[str, TableSize] = {}

    def commit(self, receipts: Iterable[Receipt]) -> None:
        """Commit one attempt for each part number. A step that feeds two Spark jobs has two accepted attempts."""
        new_receipts = {
            receipt.part_number: receipt for receipt in receipts if receipt.part_number not in self._receipts
        }
        targets = {
            _get_attempt_path(self._result, name, receipt): self._result.get_part_path(name, receipt.part_number)
            for receipt in new_receipts.values()
            for name in receipt.sizes
            if not self._is_working_table(name)
        }
        filesystem.promote_files(targets)
        self._receipts |= new_receipts

    def write(self, step: int, output: Output) -> None:
        """Write and commit the driver's own `output`. It has no concurrent attempt, so no file needs to be moved."""
        receipt = _write_outputs(step, 0, [output], self._get_committed_path)
        self._receipts[receipt.part_number] = receipt

    def add_directory(self, name: str) -> None:
        """Register the directory `name`, which the stage has written itself, as one of its tables."""
        self._directories[name] = TableSize(parts=len(self._result.get_table(name, TableSize()).parts))

    def get_tables(self) -> Tables:
        receipts_by_table = defaultdict(list)
        for _, receipt in sorted(self._receipts.items()):
            for name in receipt.sizes:
                receipts_by_table[name].append(receipt)
        tables = {name: self._build_table(name, receipts) for name, receipts in receipts_by_table.items()}
        return tables | {name: self._result.get_table(name, size) for name, size in self._directories.items()}

    def get_counts(self) -> Counter[str]:
        return sum((Counter(receipt.counts) for _, receipt in sorted(self._receipts.items())), Counter[str]())

    def _build_table(self, name: str, receipts: Sequence[Receipt]) -> StoredTable:
        size = TableSize(
            rows=sum(receipt.sizes[name].rows for receipt in receipts),
            bytes=sum(receipt.sizes[name].bytes for receipt in receipts),
            parts=len(receipts),
        )
        table = self._result.get_table(name, size)
        if not self._is_working_table(name):
            return table
        part_names = tuple(_format_part_name(receipt) for receipt in receipts)
        return _WorkingTable(table.directory, size, table.fingerprint, part_names=part_names)

    def _is_working_table(self, name: str) -> bool:
        return self._result.get_table(name, TableSize()).directory == self._result.scratch_directory / name

    def _get_committed_path(self, name: str, receipt: Receipt) -> Path:
        if self._is_working_table(name):
            return _get_attempt_path(self._result, name, receipt)
        return self._result.get_part_path(name, receipt.part_number)


def _format_part_name(receipt: Receipt, suffix: str = ".parquet") -> str:
    return f"part-{receipt.part_number}-{receipt.attempt_id}{suffix}"


def _get_attempt_path(result: UncommittedResult, name: str, receipt: Receipt) -> Path:
    return (
        result.scratch_directory
        / name
        / _format_part_name(receipt, result.get_part_path(name, receipt.part_number).suffix)
    )


def _write_outputs(
    step: int, partition: int, outputs: Sequence[Output], get_path: Callable[[str, Receipt], Path]
) -> Receipt:
    frames_by_table = defaultdict(list)
    counts = Counter[str]()
    for output in outputs:
        counts.update(output.counts)
        for name, rows in output.tables.items():
            frames_by_table[name].append(TABLES[name].conform(rows) if name in TABLES else rows)
    part_number = step * _MAX_PARTS_PER_STEP + partition
    receipt = Receipt(part_number=part_number, attempt_id=create_attempt_id(), counts=counts)
    for name, frames in frames_by_table.items():
        rows = pl.concat(frames)
        write_part(rows, get_path(name, receipt), TABLES.get(name), is_persistent=name.startswith(CACHE_PREFIX))
        receipt.sizes[name] = TableSize(rows=len(rows), bytes=int(rows.estimated_size()), parts=1)
    return receipt


def write_part(rows: pl.DataFrame, target: Path, table: Table | None = None, is_persistent: bool = False) -> None:
    """Write `rows` to `target`, durably if `table` is declared or `is_persistent` is set.

    Any other file is a working file, which is read once or twice and need not survive a crash.
    """
    is_persistent |= table is not None
    options: dict[str, Any] = {"compression_level": 1} if is_persistent else {"compression": "lz4"}
    if table and table.omits_arrow_metadata:
        options |= {"use_pyarrow": True, "pyarrow_options": {"store_schema": False}}
    with filesystem.replace_atomically(target, durable=is_persistent) as path:
        if target.suffix == ".arrow":
            rows.write_ipc(path, compression="uncompressed", record_batch_size=max(1, len(rows)))
        else:
            rows.write_parquet(path, row_group_size=_ROW_GROUP_SIZE, **options)
