"""Hash all that can change a stage's tables: its code, models, libraries, settings and inputs."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import polars as pl

from whyrec.config.sections import Annotate, Aspects, Section, Train
from whyrec.io import filesystem
from whyrec.pipeline.registry import Stage
from whyrec.schema.tables import TABLES
from whyrec.store.results import StoredTable
from whyrec.util.digests import digest_text
from whyrec.util.source_hashes import hash_module_sources

_SESSION_MODULE = "whyrec.engine.session"  # its settings apply to every stage
# Spark and pydantic do not determine a table's values. spaCy counts only with `annotate.spacy_model`.
_UNVERSIONED_LIBRARIES = {"pyspark", "pysail", "py4j", "pydantic", "pydantic_core", "spacy", "sparknlp"}
# The libraries whose distribution has another name than the import. A lookup would read every installed file list.
DISTRIBUTION_NAMES = {"dateutil": "python-dateutil", "upath": "universal-pathlib"}


def compute_fingerprint(stage: Stage, settings: Section, arguments: dict[str, Any]) -> str:
    """Hash the stage's modules, library versions and output schemas, with `settings` and `arguments`."""
    sources = [hash_module_sources(module) for module in (stage.function.partition(":")[0], _SESSION_MODULE)]
    code = [stage.function, *(source.digest for source in sources)]
    libraries = {name for source in sources for name in source.libraries} - _UNVERSIONED_LIBRARIES
    versions = {name: _get_library_version(DISTRIBUTION_NAMES.get(name, name)) for name in libraries}
    outputs = [TABLES[name] for name in stage.outputs if name in TABLES]
    schemas = [
        (table.name, table.omits_arrow_metadata, [(column.name, column.type) for column in table.columns])
        for table in outputs
    ]
    return digest_text(
        json.dumps([code, versions, schemas, settings, arguments], sort_keys=True, default=_serialize_value)
    )


def _hash_files(directory: Path, files: Iterable[Path]) -> str:
    hasher = hashlib.sha256()
    for path in sorted(filter(Path.is_file, files)):
        hasher.update(path.relative_to(directory).as_posix().encode() + path.read_bytes())
    return hasher.hexdigest()


@cache
def _get_library_version(library: str) -> str | None:
    with suppress(PackageNotFoundError):
        return version(library)
    return None


def _serialize_value(value: Any) -> Any:
    """Return what the fingerprint includes of a `value` that JSON cannot encode."""
    if isinstance(value, StoredTable):
        return value.fingerprint
    if isinstance(value, Annotate) and value.spacy_model:
        directory = Path(value.spacy_model)
        model = (
            _hash_files(directory, directory.rglob("*"))
            if directory.is_dir()
            else _get_library_version(value.spacy_model)
        )
        return [value.model_dump(), _get_library_version("spacy"), model]
    if isinstance(value, Annotate) and value.spark_nlp_pipeline:
        files = filesystem.list_files(filesystem.resolve_path(value.spark_nlp_pipeline))
        return [value.model_dump(), _get_library_version("spark-nlp"), list(map(filesystem.get_file_version, files))]
    if isinstance(value, Aspects):
        paths = (Path(name) for name in (value.general_corpus, value.taxonomy) if name)
        return [value.model_dump(), *(hashlib.sha256(path.read_bytes()).hexdigest() for path in paths)]
    if isinstance(value, pl.DataFrame):
        return digest_text(value.write_ndjson())
    if isinstance(value, Train):
        return value.model_dump(exclude={"checkpoint_seconds", "in_driver"})
    return repr(value)
