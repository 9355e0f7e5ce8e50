from collections import Counter
from itertools import chain

import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyspark.sql import functions as F

from whyrec.engine.adapter import Context, shuffle_rows
from whyrec.engine.arrow import iter_complete_groups
from whyrec.engine.calls import Join
from whyrec.engine.partitioning import compute_spark_partition_keys, get_partition_key
from whyrec.engine.selection import EngineSelector
from whyrec.store.output import Output
from whyrec.store.results import UncommittedResult


@given(st.lists(st.none() | st.integers(0, 5), max_size=40), st.integers(1, 6), st.integers(1, 80))
def test_streaming_never_splits_a_group(keys, batch_rows, min_bytes):
    keys = pl.Series(keys, dtype=pl.Int64).sort()
    frames = list(iter_complete_groups(pa.table({"key": keys.to_arrow()}).to_batches(batch_rows), "key", min_bytes))
    assert [key for frame in frames for key in frame["key"]] == keys.to_list()
    assert sum(frame["key"].n_unique() for frame in frames) == len(set(keys))


@pytest.fixture(params=["auto", pytest.param("spark", marks=pytest.mark.slow)])
def context(request, tmp_path):
    engine = EngineSelector(request.param).create_engine()
    with engine.activate():
        yield Context(UncommittedResult(tmp_path, "test"), engine)


@pytest.mark.slow
@pytest.mark.parametrize("task_count", [1, 7, 300])
def test_spark_hashes_each_task_to_its_own_partition(jvm_spark, task_count):
    key = get_partition_key(F.col("id").cast("int"), compute_spark_partition_keys(task_count))
    partitions = jvm_spark.range(task_count).select(F.pmod(F.hash(key), task_count))
    assert [row[0] for row in partitions.collect()] == list(range(task_count))


def test_each_task_with_inputs_gets_its_own_partition(context):
    rows = context.for_each_task(
        range(7), rows=context.spark.range(7).select(F.col("id").cast("int").alias("task"))
    ).rows
    assert sorted(context.for_each_partition(rows).collect(lambda _, frames: pl.concat(frames)["task"].to_list())) == [
        [index, index] for index in range(7)
    ]


def test_a_group_is_complete_in_a_partition_that_needs_several_calls(context, monkeypatch):
    monkeypatch.setattr("whyrec.engine.adapter.PARTITION_BYTES", 1)
    rows = context.spark.range(0, 240_000, 1, 3).select((F.col("id") % 1000).alias("key"))
    counts = context.group_by_key("key", 2, frame=rows).collect(lambda frame: frame["key"].value_counts().rows())
    assert len(counts) > 2
    assert sorted(chain.from_iterable(counts)) == [(key, 240) for key in range(1000)]


@pytest.mark.parametrize("small_table_bytes", [0, 1 << 20], ids=["shuffled join", "join in the task"])
def test_a_kernel_receives_each_input_under_its_name(context, monkeypatch, small_table_bytes):
    def list_values(addressed, part, joined):
        return addressed["n"].to_list(), part["key"].to_list(), joined["value"].to_list()

    monkeypatch.setattr("whyrec.engine.adapter.SMALL_TABLE_BYTES", small_table_bytes)
    lookup = pl.DataFrame({"key": ["a", "b"], "value": [1, 2]})
    tables = context.write_output(Output({"keys": pl.DataFrame({"key": ["b"]}), "lookup": lookup}))
    addressed = context.spark.range(1).select(F.lit(0).alias("task"), F.lit(7).alias("n"))
    inputs = context.for_each_part(joined=Join(tables["lookup"], ["key"]), part=tables["keys"], addressed=addressed)
    assert inputs.collect(list_values) == [([7], ["b"], [2])]


def write_numbers(row_count):
    rows = pl.DataFrame({"n": range(row_count)})
    return Output({"work": rows}, {"calls": 1}, rows)


def test_a_step_that_the_engine_runs_twice_counts_once(context):
    rows = context.for_each_task([3, 4]).map(write_numbers, {"n": pl.Int64})
    assert context.gather_rows(rows).collect(len) == [7]
    assert context.for_each_partition(rows).collect(lambda partition, _unread_frames: partition) == [0, 1]
    assert (len(context.writer.get_tables()["work"].read()), context.writer.get_counts()) == (7, Counter(calls=2))


def test_only_the_attempts_whose_rows_reach_the_driver_are_committed(context, tmp_path):
    first_step = context.for_each_task([3, 4]).map(write_numbers, {"n": pl.Int64})
    second_step = context.group_by_key("n", 2, rows=first_step).map(
        lambda rows: Output({"copy": rows}, rows=rows), {"n": pl.Int64}
    )
    second_step.count()  # these attempts write their files, and their receipts are discarded
    assert context.writer.get_tables() == {}
    assert context.for_each_task([0], rows=second_step.withColumn("task", F.lit(0))).collect(
        lambda _, rows: len(rows)
    ) == [7]
    assert len(list(tmp_path.glob("scratch/work/*.parquet"))) == 4
    for name in ("work", "copy"):
        assert sorted(context.writer.get_tables()[name].read()["n"]) == [0, 0, 1, 1, 2, 2, 3]


def test_spark_sql_cannot_drop_a_receipt_silently(context):
    rows = context.for_each_task([3]).map(write_numbers, {"n": pl.Int64})
    with pytest.raises(Exception, match="must go to another kernel"):
        shuffle_rows(rows, 2, "n").groupBy("n").count().collect()
