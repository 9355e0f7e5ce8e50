"""A result is one stage's tables in their own directory. It is committed once its manifest exists."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl
from pydantic import BaseModel

from whyrec.io import filesystem
from whyrec.schema.tables import TABLES
from whyrec.schema.types import Schema
from whyrec.store.migrations.columns import add_missing_columns
from whyrec.store.sharing import link_identical_parts
from whyrec.util.errors import ReleaseDeletedError

if TYPE_CHECKING:
    import pyarrow as pa

MANIFEST_FILE = "manifest.json"
DELETION_MARKER_PREFIX = "deleting-"  # name prefix of the marker file that gc writes into a result before deleting it
CACHE_PREFIX = "cache/"  # name prefix of a cache table, which affects speed only
MEMORY_MAPPED_PREFIX = (
    f"{CACHE_PREFIX}mapped/"  # name prefix of a cache table that serving memory-maps: uncompressed Arrow
)
_TEXT_COLUMNS = {"text", "sentence"}
_BYTES_PER_NON_TEXT_VALUE = 10  # an estimate, for sizing partitions
MIN_DATETIME = datetime.min.replace(tzinfo=UTC)


class TableSize(BaseModel):
    rows: int = 0
    bytes: int = 0  # in memory, which is what partitions are sized by
    parts: int = 0


class InputSummary(BaseModel):
    """How a group of input files with the same header was read."""

    kind: str  # reviews, events or catalogue
    example: str
    files: int
    rows: int
    columns: dict[str, str]  # by role
    item_id: str | None
    rating_scales: list[str]
    encodings: list[str]  # other than UTF-8

    def __str__(self) -> str:
        more_files = f" and {self.files - 1:,} more" if self.files > 1 else ""
        encodings = f", read as {' and '.join(self.encodings)}" if self.encodings else ""
        mappings = [f"item: {self.item_id} (ingest.item_id)"] if self.item_id else []
        for role, column in self.columns.items():
            scales = f" ({', '.join(self.rating_scales)})" if role == "rating" and self.rating_scales else ""
            mappings.append(f"{role}: {column!r}{scales}")
        return f"{self.rows:,} rows of {self.kind} in {self.example}{more_files}{encodings}. " + ", ".join(mappings)


class Manifest(BaseModel):
    """A result's `manifest.json`. The field names are part of the store format."""

    stage: str
    fingerprint: str
    fingerprint_afresh: str = ""  # without the previous release's tables
    method: str = ""  # the fingerprint without any inputs
    inputs: dict[str, str]  # the fingerprint of each table that was read
    forgotten: list[str]  # a digest of each erased user who is excluded
    pulled: list[str] = []  # a digest of each pull that is applied
    model: str | None = None  # the fingerprint of the training that it derives from, or ""; see `migrations`
    settings: dict[str, Any]
    tables: dict[str, TableSize]
    cache: dict[str, TableSize] = {}
    counts: dict[str, int]
    sources: list[InputSummary] = []
    input_files: dict[str, int] = {}  # the size of each file of reviews, in bytes
    notes: list[str] = []  # on input that was skipped, and pins that match nothing
    seconds: float
    finished_at: datetime


@dataclass(frozen=True)
class StoredTable:
    directory: Path
    size: TableSize
    fingerprint: str
    columns: tuple[str, ...] = ()  # if any, the only ones that are read

    def select(self, *columns: str) -> "StoredTable":
        return replace(self, columns=columns)

    @property
    def selected_bytes(self) -> int:
        """The estimated in-memory size of the selected columns."""
        if not self.columns or _TEXT_COLUMNS.intersection(self.columns):
            return self.size.bytes
        return min(self.size.bytes, self.size.rows * len(self.columns) * _BYTES_PER_NON_TEXT_VALUE)

    @property
    def schema(self) -> Schema:
        return dict(self.scan(self.parts[:1]).collect_schema())

    def stores_column(self, name: str) -> bool:
        """Return whether the files hold the column `name`, as opposed to `scan` adding it."""
        return name in filesystem.scan_parquet(self.parts[:1]).collect_schema()

    def find_parts(self) -> list[Path]:
        parts = self.directory.glob(f"*{_get_part_suffix(self.directory)}")
        return sorted(parts, key=lambda part: (len(part.name), part.name))  # by number

    @property
    def is_complete(self) -> bool:
        return len(self.find_parts()) == self.size.parts

    def require_complete(self) -> list[Path]:
        """Return the paths of the parts. Raise `ReleaseDeletedError` if one is missing."""
        parts = self.find_parts()
        if len(parts) < self.size.parts:
            raise ReleaseDeletedError(self.directory)
        return parts

    @property
    def parts(self) -> list[Path]:
        return self.require_complete()

    def scan(self, parts: Sequence[Path] = ()) -> pl.LazyFrame:
        """Scan the selected columns of `parts`, or of all parts if none is specified, with the current schema."""
        rows = add_missing_columns(self.directory.name, filesystem.scan_parquet(parts or self.parts))
        return rows.select(self.columns) if self.columns else rows

    def read(self) -> pl.DataFrame:
        return self.scan().collect()

    @property
    def can_be_mapped(self) -> bool:
        return filesystem.is_local(self.directory) and self.is_complete

    def memory_map_parts(self) -> Iterator["pa.Table"]:
        """Yield each part as a memory-mapped table, which stays readable after its file is deleted."""
        import pyarrow as pa  # slow to import, for the commands that read no table

        for part in self.parts:
            with pa.memory_map(str(part)) as file:
                yield pa.ipc.open_file(file).read_all()


def _get_part_suffix(directory: Path) -> str:
    return ".arrow" if f"{directory.parent.as_posix()}/".endswith(MEMORY_MAPPED_PREFIX) else ".parquet"


def scan_or_empty(tables: Mapping[str, StoredTable], name: str) -> pl.LazyFrame:
    """Scan the declared table `name`, which has no rows if it is not in `tables`."""
    return tables[name].scan() if name in tables else TABLES[name].empty.lazy()


def filter_by_keys(rows: pl.LazyFrame, column: str, keys: pl.Series) -> pl.LazyFrame:
    """Keep the `rows` whose `column` is in `keys`: a semi-join that Polars can push down into the scan."""
    return rows.filter(pl.col(column).is_in(keys.unique().implode()))


class Recency(NamedTuple):
    """The sort key of a result: of two results of one stage, the newer has the greater key."""

    data_at: datetime  # when the reviews behind it were listed
    asked_at: datetime  # when a run requested it


def get_result_key(directory_name: str) -> str:
    """Return `STAGE-FINGERPRINT`, the prefix that the directories of all attempts at one result share."""
    return directory_name.rpartition("-")[0]


@dataclass(frozen=True)
class Result:
    directory: Path
    manifest: Manifest
    recency: Recency = field(compare=False)  # stored by the run or release that lists it, as results are reused

    @classmethod
    def open(cls, directory: Path, recency: Recency | None = None) -> "Result":
        manifest = Manifest.model_validate_json((directory / MANIFEST_FILE).read_bytes())
        return cls(directory, manifest, recency or Recency(MIN_DATETIME, manifest.finished_at))

    @property
    def key(self) -> str:
        return get_result_key(self.directory.name)

    @property
    def tables(self) -> dict[str, StoredTable]:
        return self._build_tables(self.manifest.tables)

    @property
    def cache(self) -> dict[str, StoredTable]:
        return self._build_tables(self.manifest.cache)

    def _build_tables(self, sizes: dict[str, TableSize]) -> dict[str, StoredTable]:
        return {
            name: StoredTable(self.directory / name, size, self.manifest.fingerprint) for name, size in sizes.items()
        }

    @property
    def is_complete(self) -> bool:
        return all(table.is_complete for table in self.tables.values())


@dataclass(frozen=True)
class UncommittedResult:
    """A result that is being written. It has no manifest until `commit`."""

    directory: Path
    fingerprint: str

    def get_table(self, name: str, size: TableSize) -> StoredTable:
        return StoredTable(self._get_table_directory(name), size, self.fingerprint)

    def _get_table_directory(self, table: str) -> Path:
        """Return the directory of `table`. An undeclared one is a working table, deleted when the stage ends."""
        is_persistent = table in (*TABLES, "model") or table.startswith(CACHE_PREFIX)
        return (self.directory if is_persistent else self.scratch_directory) / table

    @property
    def scratch_directory(self) -> Path:
        return self.directory / "scratch"

    @property
    def checkpoint_path(self) -> Path:
        """The training checkpoint's path. It is outside this result, so that a retry finds it by the fingerprint."""
        return self.directory.parents[1] / "checkpoints" / f"{self.fingerprint}.safetensors"

    def get_part_path(self, table: str, number: int) -> Path:
        # No two results share a part's name, so a read that overlaps a publish cannot mix them.
        directory = self._get_table_directory(table)
        result_id = self.directory.name.rpartition("-")[2]
        return directory / f"part-{number:05}-{result_id}{_get_part_suffix(directory)}"

    def commit(self, manifest: Manifest, previous: Result | None = None) -> Result:
        """Delete the temporary files, hard-link the parts that equal those of `previous`, and write `manifest`."""
        filesystem.try_remove_path(self.scratch_directory)
        for pending_file in self.directory.glob("**/.*.pending"):  # left by tasks that were killed
            filesystem.try_remove_path(pending_file)
        if previous:
            link_identical_parts(self.directory, previous.directory)
        filesystem.write_text(self.directory / MANIFEST_FILE, manifest.model_dump_json(indent=2))
        filesystem.try_remove_path(self.checkpoint_path)
        return Result.open(self.directory)

    def discard(self) -> None:
        filesystem.try_remove_path(self.directory)
