"""A store, a model and an MLflow export that commit 000da16 wrote. Every later version must pass this unchanged."""

import json
import tarfile

import duckdb
import mlflow.pyfunc
import pandas as pd
import polars as pl
import pytest

import whyrec as package
from tests.conftest import ROOT, Tables, find_traces
from whyrec.model.saved import Model

# The ten queries of that commit's manual.
QUERIES = (ROOT / "tests" / "data" / "format_1_queries.sql").read_text().strip().split("\n\n")


@pytest.fixture
def shop_directory(tmp_path):
    """Extract the store to a path other than its original one, like a restored backup."""
    with tarfile.open(ROOT / "tests" / "data" / "format_1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="tar")
    return tmp_path


def assert_same_answers(rows, expected):
    """Later versions may add columns."""
    assert len(rows) == len(expected)
    for row, expected_row in zip(rows, expected, strict=True):
        assert {name: row[name] for name in expected_row} == {
            name: pytest.approx(value, abs=0.011) if isinstance(value, float) else value
            for name, value in expected_row.items()
        }


def assert_queries_return_rows(views):
    database = duckdb.connect().execute(views)
    assert [len(database.sql(query).pl()) > 0 for query in QUERIES] == [True] * 10


def test_the_documented_programs_work_and_give_what_was_stored(shop_directory, whyrec):
    out = shop_directory / "out"
    answers = json.loads((shop_directory / "answers.json").read_text())
    reader = package.open(out)
    pair = pl.DataFrame({"user_id": ["guest-001"], "item_id": ["hotel-01"]})
    explained = reader.explain("guest-001", "hotel-01")  # the current selector, on the stored candidates
    assert explained["explanation"] in reader.table("candidates").filter(item_id="hotel-01").collect()["text"]
    assert explained.keys() >= answers["explain"].keys()
    assert explained["predicted_rating"] == pytest.approx(answers["explain"]["predicted_rating"], abs=0.011)
    assert reader.explain_pairs(pair).to_dicts() == [explained]
    assert_same_answers(reader.recommend("guest-001"), answers["recommend"])
    assert_same_answers(Model.load(out / "current" / "model").predict(pair).to_dicts(), answers["predict"])
    served = mlflow.pyfunc.load_model(str(shop_directory / "served"))
    assert served.predict(pair.to_pandas())[0]["explanation"] == explained["explanation"]
    recommended = served.predict(pd.DataFrame({"user_id": ["guest-001"]}))
    assert [row["item_id"] for row in recommended] == [row["item_id"] for row in answers["recommend"]]
    assert_queries_return_rows((out / "views.sql").read_text().replace("/tmp/shop", str(shop_directory)))

    assert "Release 2" in whyrec("status", out).out
    output = whyrec("show", out, "hotel-01", "--user", "guest-001").out
    assert explained["explanation"] in " ".join(output.split())
    whyrec("report", out, "--no-open")
    pair.write_csv(shop_directory / "pairs.csv")
    whyrec("explain", out, shop_directory / "pairs.csv", shop_directory / "explained.csv")
    assert pl.read_csv(shop_directory / "explained.csv")["explanation"].to_list() == [explained["explanation"]]
    for kind in ("peter", "extra", "mlflow"):
        whyrec("export", out, kind, shop_directory / kind)
        assert any((shop_directory / kind).iterdir())


def test_an_incremental_run_builds_on_the_store_and_can_be_rolled_back(shop_directory, whyrec):
    tables = Tables(out := shop_directory / "out", [])
    initial_rows = {
        name: tables.read_sorted_rows(name) for name in ("reviews", "justifications", "recommendations", "metrics")
    }
    complaints = "".join(f"critic-{n},hotel-02,1,The view was ugly.\n" for n in range(20))  # one query needs 20
    complaints += "critic-99,,1,No item.\n"  # another one needs a reject
    (shop_directory / "new.csv").write_text(
        "user,item,rating,text\nnewcomer,hotel-01,5,The pool was lovely.\n" + complaints
    )
    reviews = (
        shop_directory / "reviews.csv"
    )  # its last row is cut inside a quoted field, and such a file is refused as truncated
    row_without_item = "guest-003,,5,A fine stay.,,\n"  # one query needs a row in `rejects`
    reviews.write_text(reviews.read_text().replace('guest-003,"cut off', row_without_item))
    run_options = ("--out", out, "--no-publish", "--run", "night")
    whyrec(
        "run",
        shop_directory / "reviews.csv",
        shop_directory / "new.csv",
        "--items",
        shop_directory / "items.csv",
        "--to",
        "justify",
        *run_options,
    )
    whyrec("run", "--from", "recommend", *run_options)
    whyrec("publish", out, "--run", "night", "--check")
    whyrec("gc", out, "--yes")
    assert tables["recommendations"].filter(user_id="newcomer")["predicted_rating"].count() == 10
    assert not find_traces(out / "current", "guest-007", "@example.com")  # that user was erased by the old version
    assert_queries_return_rows((out / "views.sql").read_text())
    champion = mlflow.MlflowClient(f"sqlite:///{out}/whyrec-store/mlflow.db").get_model_version_by_alias(
        "whyrec", "champion"
    )
    assert len(mlflow.pyfunc.load_model(champion.source).predict(pd.DataFrame({"item_id": ["hotel-01"]}))) == 1

    whyrec("rollback", out)
    assert {name: tables.read_sorted_rows(name) for name in initial_rows} == initial_rows
    assert_queries_return_rows((out / "views.sql").read_text())


def test_a_user_can_be_erased_from_the_store_without_the_input_files(shop_directory, whyrec):
    whyrec("run", "--out", out := shop_directory / "out", "--from", "recommend", "--set", 'exclude.users=["guest-003"]')
    assert not find_traces(out / "current", "guest-003", "guest-007", "cut off")
    assert not Tables(out, [])["recommendations"]["predicted_rating"].has_nulls()
