"""`views.sql` in a store that has been copied or moved."""

import shutil

import duckdb
import pytest

import whyrec
from tests import fakes
from tests.pipeline.test_releases import Shop
from whyrec.cli import app


@pytest.fixture
def shop(tmp_path, monkeypatch, capsys):
    fakes.install_fake_stages(monkeypatch)
    return Shop(tmp_path, capsys)


def query_item_ids(store_directory):
    database = duckdb.connect().execute((store_directory / "views.sql").read_text())
    return database.sql("SELECT DISTINCT item_id FROM reviews JOIN quotes USING (item_id)").fetchall()


@pytest.mark.parametrize("trigger", ["working directory", "status", "open"])
def test_the_views_of_a_copy_read_the_copy(shop, tmp_path, monkeypatch, trigger):
    copy = shutil.copytree(shop.out, tmp_path / "Ann's [copy]", symlinks=True)
    original_views = (shop.out / "views.sql").read_text()
    if trigger == "working directory":
        monkeypatch.chdir(copy)
    elif trigger == "status":
        app(["status", str(copy)], standalone_mode=False)
    else:
        whyrec.open(copy)
    assert (shop.out / "views.sql").read_text() == original_views
    shutil.rmtree(shop.out)
    assert query_item_ids(copy) == [("1",)]


def test_an_older_copy_in_the_working_directory_is_not_read_instead_of_the_store(shop, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(shop.out, tmp_path / "copy", symlinks=True))
    shop("run", "--from", "justify", "--to", "justify", "--set", "justify.words=9")
    assert query_item_ids(shop.out) == [("1",)]
    shop.run_day(2)
    assert query_item_ids(shop.out) == [("2",)]
