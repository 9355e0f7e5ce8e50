import pytest

from tests.ingest.reading import IngestResult, as_csv


@pytest.fixture
def save(tmp_path):
    """Return a function that writes a file: text or bytes unchanged, and a list of rows as CSV."""

    def write_file(content, name="reviews.csv"):
        content = as_csv(content) if isinstance(content, list) else content
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def read(save):
    return lambda content, name="reviews.csv", **settings: IngestResult(save(content, name), **settings)
