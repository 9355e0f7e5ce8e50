"""The paths in `views.sql`.

A DuckDB script cannot find its own location, so the paths are absolute. For a copy of a store, the script prefers
the working directory if that holds the release, and whyrec rewrites the script when it first opens the copy.
"""

import glob
from collections.abc import Sequence
from pathlib import Path

from whyrec.io.filesystem import format_address, is_local
from whyrec.store.results import MANIFEST_FILE

_VARIABLE = "whyrec_in_working_directory"
_TABLE_DEPTH = 4  # a table's directory is whyrec-store/results/RESULT/TABLE under the store's root


def format_location_probe(table_directories: Sequence[Path]) -> str:
    """Return SQL that records whether the working directory is a store that holds all of `table_directories`."""
    if not (table_directories and is_local(table_directories[0])):
        return ""
    manifests = sorted({f"'{_format_relative_path(path.parent / MANIFEST_FILE)}'" for path in table_directories})
    return f"SET VARIABLE {_VARIABLE} = (SELECT count(*) = {len(manifests)} FROM glob([{', '.join(manifests)}]));"


def format_parts_expression(table_directory: Path) -> str:
    """Return the SQL expression for the Parquet files in `table_directory`."""
    absolute_glob = f"'{_escape_path(table_directory)}/*.parquet'"
    if not is_local(table_directory):
        return absolute_glob
    relative_glob = f"'{_format_relative_path(table_directory)}/*.parquet'"
    return f"if(getvariable('{_VARIABLE}'), {relative_glob}, {absolute_glob})"


def has_location(sql: str, results_directory: Path) -> bool:
    """Return whether the views in `sql` read from `results_directory`."""
    return f"'{_escape_path(results_directory)}/" in sql


def _format_relative_path(path: Path) -> str:
    """Return `path`, which is a table or a manifest, relative to the store's root."""
    return "/".join(path.parts[-_TABLE_DEPTH:])


def _escape_path(path: Path) -> str:
    return glob.escape(format_address(path)).replace("'", "''")
