import errno
import os
import re
from pathlib import Path

import duckdb
import polars as pl
import pytest

import whyrec
from tests import fakes
from whyrec.cli import app
from whyrec.io import filesystem
from whyrec.store.output import write_part
from whyrec.store.releases import Store
from whyrec.util.errors import UserError


def test_tables_round_trip_through_an_fsspec_address(tmp_path):
    directory = filesystem.resolve_path(f"memory:/{tmp_path}")
    for number in range(2):
        write_part(pl.DataFrame({"n": [number], "words": [["a"]]}), directory / "table" / f"{number}.parquet")
    files = filesystem.list_files(directory)
    assert files == filesystem.expand_glob(directory / "*" / "*.parquet")
    assert filesystem.scan_parquet(files).filter(n=1).collect().rows() == [(1, ["a"])]
    filesystem.remove_path(directory)
    assert not filesystem.list_files(directory)


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("memory://out", "memory:// cannot create a file only if it is absent"),
        ("nosuch://out", "cannot open nosuch://"),
    ],
)
def test_an_unsafe_or_unknown_store_protocol_is_refused(address, message):
    with pytest.raises(UserError, match=message):
        Store(address).prepare()


@pytest.mark.parametrize("error_number", [errno.EPERM, errno.ENOSYS, errno.EOPNOTSUPP])
def test_a_mount_without_links_is_published_as_a_remote_store_is(tmp_path, monkeypatch, error_number):
    def refuse_link(*_, **__):
        raise OSError(error_number, os.strerror(error_number))

    def publish_text(text):
        (tmp_path / "reviews.csv").write_text(f"user,item,text\nann,tent,{text}\n")
        whyrec.run(tmp_path / "reviews.csv", output_directory, last="annotate")

    def query_text():
        return (
            duckdb.connect()
            .execute((output_directory / "views.sql").read_text())
            .sql("SELECT text FROM reviews")
            .pl()
            .item()
        )

    output_directory = tmp_path / "out"
    fakes.install_fake_stages(monkeypatch)
    publish_text("From a host with links.")
    monkeypatch.setattr(os, "symlink", refuse_link)
    monkeypatch.setattr(os, "link", refuse_link)
    publish_text("It kept us dry.")
    publish_text("The zip broke.")
    assert query_text() == "The zip broke."
    assert Store(output_directory).address == str(output_directory / "views.sql")
    assert not os.path.lexists(output_directory / "current")
    app(["rollback", str(output_directory)], standalone_mode=False)
    app(["gc", str(output_directory), "--keep", "1", "--yes"], standalone_mode=False)
    assert query_text() == "It kept us dry."


def test_no_module_imports_a_posix_only_module_unconditionally():
    """Windows lacks these modules."""
    posix_modules = "resource|fcntl|pwd|grp|termios|tty|pty|syslog|posix"
    import_statement = re.compile(rf"^(import|from) ({posix_modules})\b", re.MULTILINE)
    sources = list(Path(whyrec.__file__).parent.rglob("*.py"))
    assert sources
    assert [path.name for path in sources if import_statement.search(path.read_text(encoding="utf-8"))] == []
