"""The releases of versions 0.1 and 0.2 have pages, without key points or a summary."""

import json
import tarfile

import polars as pl
import pytest

import whyrec as package
from tests.conftest import ROOT
from whyrec.serving.pyfunc import _load_pyfunc, save_pyfunc
from whyrec.store.releases import Store


@pytest.fixture(params=["format_1.tar.xz", "format_1_v0_2.tar.xz"])
def store(request, tmp_path):
    with tarfile.open(ROOT / "tests" / "data" / request.param) as archive:
        archive.extractall(tmp_path, filter="tar")
    return Store(tmp_path / "out")


def test_each_quote_of_an_old_page_has_its_reviews_rating_and_date(store):
    reader = package.open(store.root)
    reviews = reader.table("reviews").collect()
    item_id = reader.table("justifications").drop_nulls("text").collect()["item_id"].min()
    page = reader.get_page(item_id)
    assert json.loads(json.dumps(page)) == page
    assert (page["reviews"], page["summary"]) == (len(reviews.filter(item_id=item_id)), None)
    assert [row["rank"] for row in page["highlights"]] == list(range(1, len(page["highlights"]) + 1))
    assert not any(row["key_points"] for row in page["highlights"])
    quotes = [quote for row in page["highlights"] for quote in row["quotes"]]
    assert quotes
    for quote in quotes:
        review = reviews.row(by_predicate=pl.col("review_id") == quote["review_id"], named=True)
        assert quote["text"] in review["text"]
        assert (quote["rating"], quote["date"]) == (review["rating"], f"{review['reviewed_at']:%F}")


@pytest.mark.slow
def test_an_mlflow_model_of_an_old_release_returns_its_page(store, tmp_path):
    save_pyfunc(store.require_published_release().tables, tmp_path / "model")
    (prediction,) = _load_pyfunc(tmp_path / "model" / "data" / "tables").predict({"item_id": ["hotel-01"]})
    expected = package.open(store.root).get_page("hotel-01")
    for quote in (quote for row in expected["highlights"] for quote in row["quotes"]):
        quote.update(review_id=str(quote["review_id"]), sentence_id=str(quote["sentence_id"]))
    assert prediction["page"] == expected
    assert expected["highlights"]
