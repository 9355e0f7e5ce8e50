"""python -m benchmarks.grouping [--mllib]: time the grouping on one core, against rensa, datasketch and MLlib.

All start from the same clauses in memory, with 5 bands of 25 rows. Each gets the input format of its own pipeline:
Python lists of words for the baselines, and an Arrow list column for whyrec.
"""

import os

os.environ["POLARS_MAX_THREADS"] = os.environ["RAYON_NUM_THREADS"] = "1"  # read when the libraries load

import gc
import sys
from itertools import pairwise

import numpy as np
import polars as pl
import rensa

from benchmarks import plain_extra
from benchmarks.data import HOTELS
from benchmarks.measure import time_call
from whyrec.config.loading import load_config
from whyrec.stages.group import groups, stars
from whyrec.stages.group.minhash import choose_bands, compute_shingle_sets
from whyrec.util.arrays import compute_offsets, to_list_column
from whyrec.util.hashing import hash_column

PAPER = load_config("paper").group
BANDS = choose_bands(PAPER.threshold, PAPER.permutations)


def load_hotel_clauses():
    clauses = pl.read_parquet(HOTELS)["text"].str.to_lowercase().str.extract_all(r"[^.,:?!\n]+").explode()
    words = clauses.str.extract_all(r"\S+")
    return words.filter(
        (words.list.len() >= 2) & (words.list.set_intersection(list(plain_extra.FIRST_PERSON)).list.len() == 0)
    )


def group_with_whyrec(clauses):
    words = hash_column(clauses.explode())
    shingles, offsets, nodes = compute_shingle_sets(
        words, compute_offsets(clauses.list.len().to_numpy()), PAPER.shingle
    )
    frame = pl.DataFrame({"node": nodes, "guard": np.zeros_like(nodes), "shingles": to_list_column(shingles, offsets)})
    collapsed = groups.collapse_to_nodes(frame, PAPER)
    links = stars.filter_shared_buckets(stars.build_links(collapsed, BANDS))
    # The stage leaves these two joins to Spark.
    candidate_leaders = links.join(
        stars.select_leaders(links).select("bucket", leader="node", priority=-pl.col("weight").cast(pl.Int64)),
        on="bucket",
    )
    leaders = candidate_leaders.sort("priority", "leader").unique("node", keep="first").select("node", "leader")
    large_nodes = collapsed.select("node").filter(collapsed["weight"] >= PAPER.min_size)
    with_leaders = groups.attach_leaders(frame.select("node").with_row_index(), leaders, large_nodes)
    return with_leaders.group_by("leader").agg("index").filter(pl.col("index").list.len() >= PAPER.min_size)["index"]


def group_with_rensa(clauses):
    permutations = BANDS.count * BANDS.rows
    shingles = [list(map(" ".join, pairwise(words))) for words in clauses]
    signatures = rensa.RMinHash.from_token_sets(shingles, permutations, 1)
    index = rensa.RMinHashLSH(PAPER.threshold, permutations, BANDS.count)
    index.insert_many(signatures)
    return plain_extra.group_sequentially(index, signatures)


def benchmark_mllib(clauses):
    """Time MLlib's similarity join. It has no bands: each table is one hash, and it lists every colliding pair."""
    import threading

    from pyspark.ml.feature import HashingTF, MinHashLSH, NGram
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.master("local[1]").config("spark.driver.host", "127.0.0.1")
    spark = spark.config("spark.driver.memory", "8g").config("spark.sql.shuffle.partitions", 4).getOrCreate()
    for size in (1000, 10_000, 30_000, 100_000, 300_000):
        words = spark.createDataFrame(
            clauses.head(size).to_frame("words").with_row_index("id").cast({"id": int}).to_arrow()
        )
        pairs = NGram(inputCol="words", outputCol="pairs").transform(words)
        vectors = HashingTF(inputCol="pairs", outputCol="set", binary=True).transform(pairs).select("id", "set")
        model = MinHashLSH(inputCol="set", outputCol="hashes", numHashTables=BANDS.count, seed=1).fit(vectors)
        timeout_timer = threading.Timer(60, spark.sparkContext.cancelAllJobs)
        timeout_timer.start()
        try:
            seconds, _ = time_call(model.approxSimilarityJoin(vectors, vectors, 1 - PAPER.threshold).count)
        except Exception as error:
            if "cancel" not in str(error):
                raise
            print(f"MLlib: {size:,} clauses do not finish in 60 s")
            return
        finally:
            timeout_timer.cancel()
        print(f"MLlib: {size:,} clauses in {seconds:.1f} s, for the pairs alone")


def main():
    clauses = load_hotel_clauses().rechunk()
    if "--mllib" in sys.argv:
        return benchmark_mllib(clauses)
    group_with_whyrec(clauses.head(1000))  # loads the compiled kernels
    whyrec_seconds, result = min((time_call(group_with_whyrec, clauses) for _ in range(3)), key=lambda run: run[0])
    summary = f"{len(result):,} groups, {result.list.len().sum():,} members"
    print(f"whyrec: {len(clauses):,} clauses in {whyrec_seconds:.2f} s; {summary}")
    as_lists = clauses.to_list()
    gc.disable()  # millions of live lists would make garbage collection dominate the baselines' times
    for name, baseline, run_count in (
        ("rensa", group_with_rensa, 3),
        ("datasketch", plain_extra.group_with_datasketch, 1),
    ):
        seconds, result = min((time_call(baseline, as_lists) for _ in range(run_count)), key=lambda run: run[0])
        summary = f"{len(result):,} groups, {sum(map(len, result)):,} members"
        print(f"{name}: {seconds:.1f} s, {seconds / whyrec_seconds:.1f}x; {summary}")
    return None


if __name__ == "__main__":
    main()
