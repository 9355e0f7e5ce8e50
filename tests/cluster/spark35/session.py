"""A user's own Spark 3.5 program, with an Iceberg catalog: python session.py REVIEWS DIRECTORY."""

import sys
from pathlib import Path

import pytest
from pyspark.sql import SparkSession

import whyrec
from whyrec.cli import app
from whyrec.store.releases import Store
from whyrec.util.errors import UserError

reviews = sys.argv[1]
directory = Path(sys.argv[2])
catalog = {"": "org.apache.iceberg.spark.SparkCatalog", ".type": "hadoop", ".warehouse": str(directory / "warehouse")}
builder = SparkSession.builder.master("local[2]").config(
    map={f"spark.sql.catalog.lake{key}": value for key, value in catalog.items()}
)
spark = builder.config(
    "spark.sql.extensions", "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions"
).getOrCreate()
assert spark.version.startswith("3.5")

spark.read.csv(reviews, header=True, multiLine=True, escape='"').writeTo("lake.shop.reviews").create()
whyrec.run("table:lake.shop.reviews", directory / "out", last="justify")
whyrec.run(None, directory / "out", first="recommend")


def ingest_and_export():
    release = whyrec.run("table:lake.shop.reviews", directory / "nightly", last="ingest")
    app(["export", str(directory / "nightly"), "catalog", "lake.whyrec"], standalone_mode=False)
    assert spark.table("lake.whyrec.reviews").exceptAll(release.table("reviews", spark)).isEmpty()
    return Store(directory / "nightly").read_latest_release().results["ingest"].directory, spark.table(
        "lake.whyrec.reviews"
    ).where("user_id = 'guest-000'").count()


first_result, user_review_count = ingest_and_export()
assert user_review_count > 0
assert ingest_and_export()[0] == first_result, "the same snapshot is reused"
spark.sql("DELETE FROM lake.shop.reviews WHERE user = 'guest-000'")
result_before_rename, user_review_count = ingest_and_export()
assert user_review_count == 0
spark.sql("ALTER TABLE lake.shop.reviews RENAME COLUMN user TO writer")
renamed = whyrec.run(
    "table:lake.shop.reviews", directory / "renamed", settings={"ingest.columns.user": "writer"}, last="ingest"
)
assert renamed.table("reviews").collect()["user_id"].count() > 0
spark.sql("ALTER TABLE lake.shop.reviews RENAME COLUMN writer TO reviewer_id")
assert ingest_and_export()[0] != result_before_rename, "a rename changes the version, although not the snapshot"

with pytest.raises(UserError, match=r"Iceberg.*table:"):
    whyrec.run(directory / "warehouse" / "shop" / "reviews", directory / "refused", last="ingest")
with pytest.raises(UserError, match="did not make: reviews"):
    app(["export", str(directory / "nightly"), "catalog", "lake.shop"], standalone_mode=False)
