"""The columns of `ingest.levels`, from the catalogue or the reviews to `items`."""

import polars as pl
import pytest

from whyrec.schema.tables import ITEMS
from whyrec.util.errors import UserError

REVIEWS = [
    {"user": f"u{index}", "item": item_id, "text": f"Review {index}.", "Brand": brand, "shop": {"country": "NZ"}}
    for index, (item_id, brand) in enumerate([("a", None), ("a", "Alder"), ("b", "Birch"), ("c", "N/A")])
]


def test_levels_come_from_the_catalogue_then_the_reviews_and_outlast_an_erasure(pipeline, whyrec, tmp_path):
    catalogue = tmp_path / "catalogue.csv"
    catalogue.write_text("item_id,title,brand,price band\na,Kettle,,low\nb,Toaster,Cedar,high\nd,Fan,Cedar,007\n")
    levels = 'ingest.levels=["brand", "price band", "shop.country"]'
    tables = pipeline(REVIEWS, levels, to="ingest", items=str(catalogue))
    expected = [("a", "Alder", "low", "NZ"), ("b", "Cedar", "high", "NZ"), ("c", None, None, "NZ")]
    expected.append(("d", "Cedar", "007", None))
    assert sorted(tables["items"].select("item_id", pl.exclude(ITEMS.names)).rows()) == expected
    whyrec("erase", tables.out, "--user", "u0")
    assert len(tables["reviews"]) == 3
    assert sorted(tables["items"].select("item_id", pl.exclude(ITEMS.names)).rows()) == expected


@pytest.mark.parametrize(
    ("level", "message"),
    [("maker", "'maker', which neither the reviews nor the catalogue has.*'Brand'"), ("Title", "`items` already has")],
)
def test_unknown_or_conflicting_level_is_refused(pipeline, level, message):
    with pytest.raises(UserError, match=message):
        pipeline(REVIEWS, f'ingest.levels=["{level}"]', to="ingest")
