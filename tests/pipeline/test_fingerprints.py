"""Changes that invalidate a stage's fingerprint, tested on an edited copy of the package."""

import ast
import shutil
from dataclasses import replace
from importlib.metadata import packages_distributions

import pytest

from whyrec.config.loading import load_config
from whyrec.config.sections import Config
from whyrec.pipeline import fingerprints
from whyrec.pipeline.registry import STAGE_NAMES, STAGES
from whyrec.schema.tables import TABLES
from whyrec.util import source_hashes


def clear_source_caches():
    for value in vars(source_hashes).values():
        if hasattr(value, "cache_clear"):
            value.cache_clear()


@pytest.fixture
def package(tmp_path, monkeypatch):
    ignored = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(source_hashes.PACKAGE_DIRECTORY, tmp_path / "whyrec", ignore=ignored)
    monkeypatch.setattr(source_hashes, "PACKAGE_DIRECTORY", copy)
    yield copy
    clear_source_caches()


@pytest.fixture
def find_changed_stages(package):
    """Return a function that applies `change` and returns the stages whose fingerprint it changes directly.

    Downstream stages are invalidated through their inputs, and are not included.
    """

    def compute_fingerprints(config):
        clear_source_caches()
        return {
            stage.name: fingerprints.compute_fingerprint(stage, getattr(config, stage.name), {}) for stage in STAGES
        }

    def compare_fingerprints(change, config=Config()):  # noqa: B008
        before = compute_fingerprints(config)
        change()
        return {stage for stage, fingerprint in compute_fingerprints(config).items() if fingerprint != before[stage]}

    return compare_fingerprints


@pytest.mark.parametrize(
    ("file", "expected_stages"),
    [
        ("cli/running.py", set()),
        ("report/page/main.js", set()),
        ("stages/group/stars.py", {"group"}),
        ("stages/evaluate/text_metrics.py", {"evaluate"}),
        ("model/training.py", {"train", "evaluate"}),
        ("store/output.py", set(STAGE_NAMES)),
        ("io/filesystem.py", set(STAGE_NAMES)),
        ("engine/arrow.py", set(STAGE_NAMES)),
        ("engine/session.py", set(STAGE_NAMES)),
    ],
)
def test_an_edit_changes_the_stages_that_import_the_file(package, find_changed_stages, file, expected_stages):
    source = (package / file).read_bytes()
    assert find_changed_stages(lambda: (package / file).write_bytes(source + b"EDITED = True\n")) == expected_stages


def test_the_import_scan_finds_every_import_that_pythons_parser_finds():
    for path in source_hashes.PACKAGE_DIRECTORY.rglob("*.py"):
        expected = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                expected |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                expected |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        assert expected <= source_hashes.list_imports(path), path


def test_the_version_of_every_installed_library_of_a_stage_is_found():
    modules = [stage.function.partition(":")[0] for stage in STAGES]
    libraries = {name for module in modules for name in source_hashes.hash_module_sources(module).libraries}
    installed = libraries & packages_distributions().keys()
    assert "polars" in installed
    assert {
        name
        for name in installed
        if not fingerprints._get_library_version(fingerprints.DISTRIBUTION_NAMES.get(name, name))
    } == set()


def test_a_tables_columns_invalidate_the_stage_that_writes_it(find_changed_stages, monkeypatch):
    narrower_table = replace(TABLES["sentences"], columns=TABLES["sentences"].columns[:-1])
    assert find_changed_stages(lambda: monkeypatch.setitem(TABLES, "sentences", narrower_table)) == {"annotate"}


def test_new_shipped_weights_invalidate_the_stages_that_load_them(package, find_changed_stages):
    changed = find_changed_stages(lambda: (package / "nlp" / "models" / "polarity.parquet").write_bytes(b"other"))
    assert "annotate" in changed
    assert "train" not in changed


@pytest.mark.parametrize(
    ("library", "changed", "unchanged_stage"), [("wordfreq", "annotate", "train"), ("torch", "train", "group")]
)
def test_a_librarys_version_invalidates_the_stages_that_use_it(
    find_changed_stages, monkeypatch, library, changed, unchanged_stage
):
    def upgrade_library(version=fingerprints._get_library_version):
        monkeypatch.setattr(
            fingerprints, "_get_library_version", lambda name: "99" if name == library else version(name)
        )

    stages = find_changed_stages(upgrade_library)
    assert (changed in stages, unchanged_stage in stages) == (True, False)


def test_a_changed_spacy_model_invalidates_annotate(find_changed_stages, tmp_path):
    weights = tmp_path / "spacy" / "weights"
    weights.parent.mkdir()
    weights.write_text("first")
    config = load_config(None, [f"annotate.spacy_model={weights.parent}"])
    assert find_changed_stages(lambda: weights.write_text("second"), config) == {"annotate"}
