"""Hash a module together with everything in the package that it imports, directly or transitively.

Stage fingerprints and the kernel cache both use this hash. It covers whole files, so it may change when the behaviour
does not, but never the reverse.
"""

import hashlib
import re
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).parents[1]
PACKAGE_NAME = "whyrec"
# Also matches imports inside functions. Every Spark worker runs this, and `ast.parse` would delay each one's start.
_IMPORT = re.compile(r"^ *(?:import ([\w.]+)|from ([\w.]+) import (\([^)]*\)|.*))", re.MULTILINE)


@dataclass(frozen=True)
class SourceHash:
    digest: str  # of the package's modules and their data files
    libraries: frozenset[str]  # the import names of the third-party libraries that those modules import


@cache
def hash_module_sources(module: str) -> SourceHash:
    """Hash `module`, the package modules that it imports transitively, and the data files in their directories."""
    pending = [module]
    source_files = set[Path]()
    libraries = set[str]()
    while pending:
        name = pending.pop()
        if (top_level_name := name.partition(".")[0]) != PACKAGE_NAME:
            libraries.add(top_level_name)
        elif (path := find_source_file(name)) and path not in source_files:
            source_files.add(path)
            pending += list_imports(path)
    directories = {path.parent for path in source_files}
    data_files = {file for directory in directories for file in _list_data_files(directory)}
    entries = sorted(map(_hash_file, source_files | data_files))
    digest = hashlib.sha256("\n".join([module, *entries]).encode()).hexdigest()
    return SourceHash(digest, frozenset(libraries - sys.stdlib_module_names))


@cache
def find_source_file(module: str) -> Path | None:
    """Return the file of `module`, or None if that is not the name of a module of this package."""
    top_level_name, *parts = module.split(".")
    if top_level_name != PACKAGE_NAME:
        return None
    path = PACKAGE_DIRECTORY.joinpath(*parts)
    return next(filter(Path.is_file, (path / "__init__.py", path.with_suffix(".py"))), None)


@cache
def list_imports(path: Path) -> frozenset[str]:
    """Return the names that the file imports. `from a import b` gives `a` and `a.b`, as `b` may be a module."""
    names = set[str]()
    for plain_module, parent_module, members in _IMPORT.findall(path.read_text(encoding="utf-8")):
        names.add(plain_module or parent_module)
        names.update(f"{parent_module}.{member}" for member in re.findall(r"\w+", members))
    return frozenset(names)


@cache
def _list_data_files(directory: Path) -> tuple[Path, ...]:
    """Return the files under `directory` that are not Python code, such as weights, leaving out subpackages."""
    files = list[Path]()
    for path in directory.iterdir():
        if path.name.startswith((".", "__pycache__")) or path.suffix == ".py":
            continue
        if path.is_file():
            files.append(path)
        elif not (path / "__init__.py").exists():
            files += _list_data_files(path)
    return tuple(files)


@cache
def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return f"{path.relative_to(PACKAGE_DIRECTORY).as_posix()} {hashlib.file_digest(file, 'sha256').hexdigest()}"
