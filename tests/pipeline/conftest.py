import pytest

from tests.model.test_training import create_examples


@pytest.fixture
def out(whyrec, tmp_path):
    """Return the path of a store with imported examples, ready for training."""
    create_examples().write_parquet(tmp_path / "examples.parquet")
    whyrec("import", tmp_path / "examples.parquet", "--out", tmp_path / "out")
    return tmp_path / "out"
