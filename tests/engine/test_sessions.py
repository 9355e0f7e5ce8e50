"""whyrec inside the user's own Spark program."""

import sys

import polars as pl
import pytest
from pyspark.sql import functions as F

import whyrec
from tests.conftest import read_all_rows, run_command
from whyrec import synthetic
from whyrec.util.errors import UserError


@pytest.fixture(scope="module")
def reviews(tmp_path_factory):
    synthetic.generate_corpus(guests=60)[0].write_parquet(path := tmp_path_factory.mktemp("input") / "reviews.parquet")
    return path


@pytest.mark.slow
def test_a_dataframe_gives_the_same_tables_as_its_file_and_leaves_the_session_unchanged(jvm_spark, reviews, tmp_path):
    jvm_spark.conf.set("spark.sql.session.timeZone", "Asia/Kolkata")
    try:
        original_settings = jvm_spark.sql("SET").collect()
        nested = (
            jvm_spark.read.parquet(str(reviews))
            .repartition(3)
            .withColumn("author", F.struct(F.col("user").alias("id")))
        )
        release = whyrec.run(
            nested.drop("user").withColumn("odd.name", F.array()), tmp_path / "frame [1]", last="ingest"
        )
        assert jvm_spark.sql("SET").collect() == original_settings
    finally:
        jvm_spark.conf.unset("spark.sql.session.timeZone")
    whyrec.run(reviews, tmp_path / "file", last="ingest")
    assert read_all_rows(tmp_path / "frame [1]") == read_all_rows(tmp_path / "file")
    assert release.table("reviews", jvm_spark).count() == len(release.table("reviews").collect()) > 100
    with pytest.raises(UserError, match=r"no table `sentences`. It has: reviews"):
        release.table("sentences")


@pytest.mark.slow
def test_a_dataframe_or_a_table_without_snapshots_is_read_again(jvm_spark, tmp_path):
    for text in ("Soft.", "Firm."):
        (tmp_path / "in.csv").write_text(f"item,text\np,{text}\n")
        frame = jvm_spark.read.csv(str(tmp_path / "in.csv"), header=True)
        frame.createOrReplaceTempView("shop_reviews")
        for source in (frame, "table:shop_reviews"):
            assert whyrec.run(source, tmp_path / "out", last="ingest").table("reviews").collect()["text"].to_list() == [
                text
            ]
    with pytest.raises(UserError, match="Cannot read the table no_such"):
        whyrec.run("table:no_such", tmp_path / "out", last="ingest")


@pytest.mark.slow
def test_items_and_events_may_be_dataframes_too_and_settings_a_dict(jvm_spark, reviews, tmp_path):
    items = jvm_spark.sql("SELECT 'hotel-00' AS item_id, 'Harbour Inn' AS title")
    events = jvm_spark.sql("SELECT 7 AS who, 'hotel-00' AS item_id")
    release = whyrec.run(
        [reviews], tmp_path, items, events, settings={"ingest.event_columns.user": "who"}, last="ingest"
    )
    assert release.table("items").drop_nulls("title").select("item_id", "title").collect().rows() == [
        ("hotel-00", "Harbour Inn")
    ]
    assert release.table("events").select("user_id").collect().rows() == [("7",)]


@pytest.mark.slow
def test_binary_and_decimal_columns_are_read_as_in_parquet(jvm_spark, tmp_path):
    frame = jvm_spark.sql(
        "SELECT CAST(10 AS DECIMAL(38, 10)) AS item_id, X'00FF' AS user_id, X'FFD8' AS photo, "
        "CAST('A quiet café.' AS BINARY) AS text, CAST(4.5 AS DECIMAL(2, 1)) AS rating"
    )
    reviews = whyrec.run(frame, tmp_path, last="ingest").table("reviews").collect()
    assert reviews.select("item_id", "user_id", "rating", "text").rows() == [("10", "00ff", 4.5, "A quiet café.")]


@pytest.mark.slow
def test_a_shuffled_join_equals_a_direct_read(reviews, tmp_path, monkeypatch):
    for name in ("read", "joined"):
        whyrec.run(reviews, tmp_path / name, settings={"spark.partitions": 2}, last="examples")
        release = whyrec.run(None, tmp_path / name, settings={"spark.partitions": 2}, first="recommend")
        monkeypatch.setattr("whyrec.engine.adapter.SMALL_TABLE_BYTES", 0)
    assert read_all_rows(tmp_path / "joined") == read_all_rows(tmp_path / "read")
    first_row = (
        release.table("recommendations").filter(pl.col("explanation").is_not_null()).collect().row(0, named=True)
    )
    assert first_row in release.recommend(first_row["user_id"])


@pytest.mark.slow
def test_local_spark_authenticates_and_prints_no_start_up_messages():
    script = """
import sys, threading
from whyrec.engine.session import start_spark
spark = start_spark()
print(spark.conf.get("spark.authenticate"))
is_forwarded = threading.Event()
sys.stderr.write = lambda text, write=sys.stderr.write: (write(text), is_forwarded.set())
spark._jvm.System.err.println("Another message.")
is_forwarded.wait(60)
"""
    process = run_command(sys.executable, "-c", script)
    assert (process.stdout, process.stderr) == ("true\n", "Another message.\n")
