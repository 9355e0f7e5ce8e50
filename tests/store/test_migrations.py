"""Tables that earlier versions stored are read with the current schema."""

import tarfile

import duckdb
import polars as pl
import pytest

from tests.conftest import ROOT
from whyrec.schema.tables import TABLES
from whyrec.store.releases import Store
from whyrec.store.views import build_views_sql


def extract_tables(archive_name, directory):
    with tarfile.open(ROOT / "tests" / "data" / f"{archive_name}.tar.xz") as archive:
        archive.extractall(directory, filter="tar")
    tables = Store(directory / "out").read_latest_release().tables
    return {name: table for name, table in tables.items() if name in TABLES}


@pytest.fixture(scope="module")
def tables_by_version(tmp_path_factory):
    archive_names = {"0.1": "format_1", "0.2": "format_1_v0_2"}
    return {version: extract_tables(name, tmp_path_factory.mktemp(name)) for version, name in archive_names.items()}


@pytest.mark.parametrize("version", ["0.1", "0.2"])
def test_every_table_has_the_declared_schema_and_its_stored_values(tables_by_version, version):
    for name, table in tables_by_version[version].items():
        rows = table.read()
        stored_rows = pl.read_parquet(table.parts)
        assert list(rows.schema.items()) == list(TABLES[name].schema.items()), name
        assert rows.select(stored_rows.columns).equals(stored_rows), name


@pytest.mark.parametrize("version", ["0.1", "0.2"])
def test_every_review_counts_as_english(tables_by_version, version):
    tables = tables_by_version[version]
    assert tables["reviews"].select("is_english").read().to_series().unique().to_list() == [True]
    items = tables["items"].read()
    assert items["reviews_read"].to_list() == items["reviews"].to_list()


def test_a_default_applies_although_its_source_column_is_not_selected(tables_by_version):
    mentions = tables_by_version["0.1"]["mentions"]
    assert mentions.select("topic").read()["topic"].to_list() == mentions.read()["aspect"].to_list()


def test_a_column_without_a_default_is_null(tables_by_version):
    assert tables_by_version["0.2"]["reviews"].select("embedded_reply").read().to_series().unique().to_list() == [None]


def test_mention_counts_are_recovered_from_the_shares(tables_by_version):
    tastes = tables_by_version["0.1"]["tastes"].read().explode("topics", "shares", "complaints", empty_as_null=False)
    review_counts = tastes["shares"] * (tastes["mentions"] + 3)
    assert review_counts.min() == pytest.approx(1)
    assert review_counts.to_list() == pytest.approx(review_counts.round().to_list(), abs=1e-4)


def test_the_views_have_the_defaults(tables_by_version):
    tables = tables_by_version["0.1"]
    database = duckdb.connect().execute(build_views_sql(tables))
    assert database.sql("SELECT DISTINCT topic = aspect FROM mentions").fetchall() == [(True,)]
    assert database.sql("SELECT count(*) FROM reviews WHERE is_english").fetchall() == [(tables["reviews"].size.rows,)]
