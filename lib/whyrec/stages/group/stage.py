"""Build `explanations` and `explanation_members` from `sentences`, by EXTRA's Algorithm 1.

The clauses stay in working tables. Only their hashes are shuffled until the group members are known.
"""

from functools import partial
from itertools import count

import polars as pl
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from whyrec.config.sections import Exclude, Group
from whyrec.engine.adapter import Context, shuffle_rows, sort_merge_join, union_frames
from whyrec.engine.calls import Join
from whyrec.stages.group import groups, stars
from whyrec.stages.group.clauses import SENTENCE_COLUMNS, find_clauses
from whyrec.stages.group.minhash import choose_bands
from whyrec.store.results import StoredTable

ONE_TASK_BYTES = 512 << 20  # about 25 million links
_KEY_BYTES = 20
_LINK_BYTES = 24
_LINKED_SHARE = {"statements": 0.1, "words": 1}  # of the clauses


def group(context: Context, settings: Group, exclude: Exclude, sentences: StoredTable) -> None:
    """Group the clauses of `sentences` that many reviewers wrote."""
    sentences = sentences.select("text", "tags", "english", *SENTENCE_COLUMNS)
    clauses = context.for_each_part(sentences=sentences).write(partial(find_clauses, settings, exclude))["clauses"]
    bands = choose_bands(settings.threshold, settings.permutations)
    partition_count = context.choose_partition_count(clauses.size.rows * _KEY_BYTES)

    # All clauses of a group have the same guard, so guards with too few clauses (the majority) are dropped.
    guards = context.for_each_part(clauses=clauses.select("guard")).map(
        groups.count_guards, {"guard": pl.Int64, "clauses": pl.Int64}
    )
    guards = shuffle_rows(guards, partition_count, "guard").groupBy("guard").agg(F.sum("clauses").alias("clauses"))
    frequent_guards = context.write_working_table(
        "common_guards", guards.where(F.col("clauses") >= settings.min_size).select("guard")
    )
    shingles = context.for_each_part(clauses=clauses, guards=Join(frequent_guards, ["guard"])).map(
        groups.filter_by_guards, groups.SHINGLE_SCHEMA
    )

    # Equal clauses are one node. Leaders are selected among the nodes that share an LSH bucket.
    links = context.group_by_key("node", partition_count, clauses=shingles).map(
        partial(groups.link_nodes, settings, bands), stars.LINK_SCHEMA
    )
    link_partition_count = context.choose_partition_count(
        clauses.size.rows * bands.count * _LINK_BYTES * _LINKED_SHARE[settings.compare]
    )
    outputs = context.group_by_key("bucket", link_partition_count, links=links).write(stars.store_shared_buckets)
    leaders = context.write_working_table("leaders", assign_leaders(context, outputs["links"]))

    candidates = outputs["candidate_clauses"]
    members = context.for_each_part(
        clauses=candidates, leaders=Join(leaders, ["node"]), large_nodes=Join(outputs["large_nodes"], ["node"])
    ).map(groups.attach_leaders, candidates.schema | {"leader": pl.Int64})
    context.group_by_key("leader", context.choose_partition_count(candidates.size.bytes), clauses=members).write(
        partial(groups.build_explanations, settings)
    )


def assign_leaders(context: Context, links: StoredTable, one_task_bytes: int = ONE_TASK_BYTES) -> DataFrame:
    """Return each node in `links` with its leader. Distributed rounds run until the remainder fits `one_task_bytes`."""
    partition_count = context.choose_partition_count(links.size.bytes)
    active_links = links
    leader_links = []
    for round_index in count():
        if active_links.size.bytes <= one_task_bytes:
            break
        marked_links = _run_leader_round(context.read_table(active_links), partition_count)
        outputs = context.for_each_partition(marked_links).write(partial(stars.split_round, round_index))
        active_links = outputs[f"live-{round_index}"]
        leader_links.append(context.read_table(outputs[f"leading-{round_index}"]))
    leader_links.append(
        context.gather_rows(context.read_table(active_links)).map(stars.select_leaders, stars.LINK_SCHEMA)
    )

    priority = F.struct((-F.col("weight")).alias("weight"), F.col("node").alias("leader"))
    bucket_leaders = union_frames(leader_links).select("bucket", priority.alias("priority"))
    candidate_leaders = sort_merge_join(context.read_table(links), bucket_leaders, ["bucket"], "inner", partition_count)
    return (
        shuffle_rows(candidate_leaders, partition_count, "node")
        .groupBy("node")
        .agg(F.min("priority")["leader"].alias("leader"))
    )


def _run_leader_round(links: DataFrame, partition_count: int) -> DataFrame:
    """Mark the links of each new leader (`leads`), and of each node that shares a bucket with one (`taken`).

    A node that ranks first in all its buckets is a leader. The paper's sequential loop would also select it.
    """
    bucket = Window.partitionBy("bucket")
    node = Window.partitionBy("node")
    is_first = F.row_number().over(bucket.orderBy(F.desc("weight"), "node")) == 1
    links = shuffle_rows(links, partition_count, "bucket").withColumn("leads", is_first)
    links = shuffle_rows(links, partition_count, "node").withColumn("leads", F.min("leads").over(node))
    links = shuffle_rows(links, partition_count, "bucket").withColumn("taken", F.max("leads").over(bucket))
    return shuffle_rows(links, partition_count, "node").withColumn("taken", F.max("taken").over(node))
