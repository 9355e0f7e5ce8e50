"""Find the input files, and report the files of a directory that are skipped."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

from whyrec.io import filesystem
from whyrec.util.errors import UserError

FORMATS = {".parquet": "parquet", ".pq": "parquet", ".csv": "csv", ".tsv": "csv", ".txt": "csv"}
FORMATS |= dict.fromkeys((".json", ".jsonl", ".ndjson"), "json")
FORMATS |= dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "workbook") | {".zip": "zip"}
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd", ".lz4": "lz4", ".xz": "xz"}
_SUPPORTED_EXTENSIONS = f"{', '.join(FORMATS)} (perhaps followed by {', '.join(COMPRESSIONS)})"
_TABLE_FORMATS = {"Delta": "_delta_log/*", "Iceberg": "metadata/*.metadata.json", "Hudi": ".hoodie/*"}
_PARTITION = re.compile(r"/([^/=]+)=([^/]*)(?=/)")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_MAX_ANCESTORS = 3  # searched for a table format's metadata
_MAX_LISTED_FILES = 5
TABLE_PREFIX = "table:"  # the prefix of an input that names a table in Spark's catalog


@dataclass(frozen=True)
class Source:
    path: Path
    input_index: int  # the index of the input argument that matched this file
    version: tuple[int, str]  # the size, and a token that changes whenever the file does
    member: str | None = None  # the path inside a zip archive
    sheet: str | None = None

    def __str__(self) -> str:
        return self.file_name + (f", sheet {self.sheet!r}" if self.sheet else "")

    @property
    def file_name(self) -> str:
        address = filesystem.format_address(self.path)
        return f"{address}/{self.member}" if self.member else address

    @property
    def byte_count(self) -> int:
        return self.version[0]

    @property
    def compression(self) -> str | None:
        return split_file_name(self.file_name).compression

    @property
    def format(self) -> str:
        return FORMATS[split_file_name(self.file_name).extension]

    @property
    def is_seekable(self) -> bool:
        return not (self.compression or self.member)

    @property
    def partition_values(self) -> dict[str, str | None]:
        """The column values that directories such as `country=US/` encode."""
        pairs = _PARTITION.findall(self.file_name)
        return {unquote(name): None if value == _NULL_PARTITION else unquote(value) for name, value in pairs}

    def require_unchanged(self) -> None:
        if not self.path.exists() or filesystem.get_file_version(self.path) != self.version:
            raise UserError(f"{self.path} has changed since this run began. Start a new run once it is complete.")


@dataclass(frozen=True)
class FrameSource(Source):
    """A catalog table or a DataFrame. Its path is only a name, and its version holds the snapshot id."""

    frame: Any = field(default=None, compare=False, repr=False)  # None for a catalog table


class FileName(NamedTuple):
    stem: str
    extension: str
    compression: str | None


def split_file_name(path: str) -> FileName:
    stem, dot, extension = path.rpartition("/")[2].rpartition(".")
    if compression := COMPRESSIONS.get(f".{extension.lower()}"):
        stem, dot, extension = stem.rpartition(".")
    return FileName(stem, dot + extension.lower(), compression)


class SourceListing(NamedTuple):
    sources: list[Source]
    notes: list[str]  # messages about skipped files


def find_sources(arguments: Sequence[str], excluded_directory: Path | None = None) -> SourceListing:
    """Return the distinct files that the paths, directories and globs in `arguments` match.

    Files in `excluded_directory` are left out, unless an argument points into it.
    """
    sources = dict[Path, Source]()
    notes = list[str]()
    for index, argument in enumerate(arguments):
        path = filesystem.resolve_path(argument)
        try:
            files, skipped = _select_files(path, None if _is_within(path, excluded_directory) else excluded_directory)
            for file in files:
                sources.setdefault(file.resolve(), Source(file, index, filesystem.get_file_version(file)))
        except OSError as error:
            raise UserError(f"Cannot read {argument}: {error}.") from None
        argument_notes = describe_skipped_files(argument, skipped)
        notes += argument_notes
        if not files:
            message = f"No file at {argument}. Give a path, directory or glob of {_SUPPORTED_EXTENSIONS}."
            raise UserError(" ".join([message, *argument_notes]))
    return SourceListing(list(sources.values()), notes)


def _is_within(path: Path, directory: Path | None) -> bool:
    if directory is None:
        return False
    return f"{filesystem.format_address(path)}/".startswith(f"{filesystem.format_address(directory)}/")


def _select_files(path: Path, excluded_directory: Path | None) -> tuple[list[Path], list[str]]:
    """Return the files to read at `path`, and the names of the skipped files."""
    if path.is_file():
        if split_file_name(path.name).extension not in FORMATS:
            raise UserError(f"Cannot tell the format of {path} from its name. It must end in {_SUPPORTED_EXTENSIONS}.")
        return [path], []
    names = dict(_iter_named_files(path))
    _refuse_table_formats(path, list(names))
    names = {file: name for file, name in names.items() if not _is_within(file.resolve(), excluded_directory)}
    readable = {file for file, name in names.items() if is_table_file(name)}
    return sorted(readable), [name or file.name for file, name in names.items() if file not in readable]


def _iter_named_files(path: Path) -> Iterator[tuple[Path, str]]:
    """Yield each file with its name relative to the searched directory.

    A file that a glob matches directly gets a name that is neither hidden nor `.txt`, so that it is not skipped.
    """
    for match in [path] if path.exists() else filesystem.expand_glob(path):
        if match.is_dir():
            start = len(filesystem.format_address(match).rstrip("/")) + 1
            for file in filesystem.list_files(match, follow_links=True):
                yield file, filesystem.format_address(file)[start:]
        else:
            yield match, "file.csv" if split_file_name(match.name).extension == ".txt" else match.name.lstrip("._")


def _is_hidden(name: str) -> bool:
    return any(component.startswith((".", "_", "~$")) and "=" not in component for component in name.split("/"))


def is_table_file(name: str) -> bool:
    """Return whether to read the file `name` of a directory. A `.txt` is more often a README than a table."""
    return not _is_hidden(name) and split_file_name(name).extension in FORMATS.keys() - {".txt"}


def describe_skipped_files(directory: object, names: Sequence[str]) -> list[str]:
    """Return a message that lists the skipped `names`. Markers such as `_SUCCESS` hold no rows, and are omitted."""
    reportable_names = [name for name in names if not _is_hidden(name) or split_file_name(name).extension in FORMATS]
    if not reportable_names:
        return []
    listed_names = ", ".join(reportable_names[:_MAX_LISTED_FILES])
    omitted_count = len(reportable_names) - _MAX_LISTED_FILES
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return [f"Skipped in {directory}, as hidden or of an unsupported type: {listed_names}{suffix}."]


def _refuse_table_formats(path: Path, files: Sequence[Path]) -> None:
    """Refuse input that contains or lies inside a Delta, Iceberg or Hudi table, whose files also hold deleted rows."""
    ancestors = [directory for directory in path.parents if len(directory.parts) > 1][:_MAX_ANCESTORS]
    for table_format, marker in _TABLE_FORMATS.items():
        directory, pattern = marker.split("/")
        tables_below = (
            file.parents[1]
            for file in files
            if file.parent.name == directory and PurePosixPath(file.name).match(pattern)
        )
        tables_above = (parent for parent in ancestors if filesystem.has_match(parent / directory, pattern))
        if table := next(tables_below, None) or next(tables_above, None):
            raise UserError(
                f"{table} is a table in the {table_format} format, and its files also hold deleted rows. "
                f"Read it through Spark's catalog, as {TABLE_PREFIX}catalog.db.name."
            )
