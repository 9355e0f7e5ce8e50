"""A store that commit 047d7b5 wrote, with one erased user and a pull by sentence id, by passage and by review."""

import hashlib
import json
import tarfile
import tomllib

import mlflow.pyfunc
import pandas as pd
import polars as pl
import pytest

import whyrec as package
from tests.conftest import ROOT, Tables, find_traces
from tests.store.test_format_1 import assert_same_answers
from whyrec.store.releases import Store


@pytest.fixture
def shop_directory(tmp_path):
    with tarfile.open(ROOT / "tests" / "data" / "format_1_v0_2.tar.xz") as archive:
        archive.extractall(tmp_path, filter="tar")
    return tmp_path


def read_pulled_sentences(shop_directory):
    exclude = tomllib.loads((shop_directory / "exclude.toml").read_text())
    sentence_id, passage = exclude["sentences"]
    return Tables(shop_directory / "out", [])["sentences"].filter(
        (pl.col("sentence_id") == sentence_id)
        | pl.col("review_id").is_in(exclude["reviews"])
        | pl.col("text").str.contains(passage)
    )


def test_every_table_opens_and_the_stored_answers_are_served(shop_directory, whyrec):
    store = Store(shop_directory / "out")
    expected = json.loads((shop_directory / "answers.json").read_text())
    for number in (1, 2):
        tables = {name: table for name, table in store.read_release(number).tables.items() if name != "model"}
        assert {name: len(table.read()) for name, table in tables.items()} == {
            name: table.size.rows for name, table in tables.items()
        }
    opened = package.open(store.root)
    assert_same_answers([opened.explain("guest-001", "hotel-01")], [expected["explain"]])
    assert_same_answers(opened.recommend("guest-001"), expected["recommend"])
    assert_same_answers(opened.highlights("hotel-01"), expected["highlights"])
    status = whyrec("status", store.root).out
    assert "Erased users: 1" in status
    assert "about our tandem" in status


def test_a_new_run_keeps_the_stored_exclusions_in_force(shop_directory, whyrec, untracked):
    output_directory = shop_directory / "out"
    pulled_ids = set(read_pulled_sentences(shop_directory)["sentence_id"])
    inputs = shop_directory / "reviews.csv", "--items", shop_directory / "items.csv"
    whyrec("run", *inputs, "--out", output_directory, "--to", "justify")
    tables = Tables(output_directory, [])
    assert not find_traces(output_directory / "current", "guest-007", "marzipan")
    assert pulled_ids <= set(tables["sentences"]["sentence_id"])
    assert len(tables["quotes"]) > 100
    assert not pulled_ids & set(tables["quotes"]["sentence_id"])
    # A pulled passage stays in the source tables. `mentions` holds it if the model finds an opinion in it.
    assert find_traces(output_directory / "current", "about our tandem") - {"mentions"} == {"reviews", "sentences"}


def test_stored_exclusions_migrate_and_follow_new_ids_and_edits(shop_directory, whyrec, untracked):
    output_directory = shop_directory / "out"
    unkeyed_digest = hashlib.sha256(b"guest-007").hexdigest()[:16]
    assert {"exclusions", "erasures"} <= find_traces(output_directory, unkeyed_digest)
    pulled = read_pulled_sentences(shop_directory).select("item_id", "text")
    reviews = pl.read_csv(shop_directory / "reviews.csv")
    reviews = reviews.with_columns(
        pl.format("cust-{}", "user").alias("user"), pl.col("text") + " Edit: nothing has changed."
    )
    reviews.write_csv(path := shop_directory / "edited.csv")
    whyrec("run", path, "--items", shop_directory / "items.csv", "--out", output_directory, "--to", "justify")

    tables = Tables(output_directory, [])
    assert not find_traces(output_directory, unkeyed_digest)
    assert not find_traces(output_directory / "current", "guest-007", "marzipan")
    assert len(tables["reviews"]) == len(reviews.remove(user="cust-guest-007"))
    assert pulled.join(tables["sentences"], on=pulled.columns, how="anti").is_empty()
    assert tables["quotes"].join(pulled, on=pulled.columns).is_empty()
    whyrec("lift", output_directory, "--user", "guest-007")
    assert "Erased" not in whyrec("status", output_directory).out


@pytest.mark.slow
def test_erase_clears_a_moved_store_and_its_mlflow_artifacts(shop_directory, whyrec, monkeypatch):
    monkeypatch.setattr("whyrec.serving.snapshots.POLL_SECONDS", 0)
    output_directory = shop_directory / "out"
    opened = package.open(output_directory)
    needles = ("guest-011", "tandem")
    assert {"exclusions", "reviews", "model"} <= find_traces(output_directory, *needles)
    assert find_traces(output_directory / "whyrec-store" / "mlflow-artifacts", *needles)

    assert "Deleted 2 older releases" in whyrec("erase", output_directory, "--user", "guest-011").out
    assert not find_traces(output_directory, *needles, "guest-007", "marzipan")
    assert len(opened.recommend("guest-001")) == 10
    assert opened.table("tastes").filter(user_id="guest-011").collect().is_empty()
    client = mlflow.MlflowClient(f"sqlite:///{output_directory}/whyrec-store/mlflow.db")
    (version,) = client.search_model_versions()
    assert client.get_model_version_by_alias("whyrec", "champion").version == version.version
    assert len(mlflow.pyfunc.load_model(version.source).predict(pd.DataFrame({"item_id": ["hotel-01"]}))) == 1
