"""Recommend each user's top unseen items, each with its cause and a quote, and explain externally supplied pairs."""

from collections import ChainMap
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from whyrec.config.sections import Exclude, Recommend
from whyrec.engine.adapter import Context, shuffle_rows, union_frames
from whyrec.engine.calls import TASK, Join
from whyrec.io import filesystem
from whyrec.io.readers.batches import InputSplit
from whyrec.schema.served_tables import RECOMMENDATIONS
from whyrec.stages.ingest.plans import ReadPlan
from whyrec.stages.recommend import (
    explaining,
    history,
    neighbours,
    pagerank,
    pagerank_steps,
    published_model,
    ranking,
    similarity,
    user_praise,
)
from whyrec.stages.recommend.neighbours import BLENDS, Blend
from whyrec.stages.recommend.pairs import get_known_id_tables, write_result
from whyrec.stages.recommend.ranking import NeighbourRanker, PageRanker, Ranker
from whyrec.store.output import Output, Tables
from whyrec.store.results import StoredTable
from whyrec.util.hashing import add_task_column

SPLITS = ("train", "validation", "test")
BYTES_PER_ROW = 200
_BYTES_PER_USER_ID = 20
_PRAISE_BYTES_PER_MENTION = 4
_RESULT_BYTES_PER_PAIR_BYTE = 10
_TUNING_ROW_COUNT = 500_000  # approximate, since the history is sampled by user
_MIN_TUNING_USERS = 100  # users with a held-out like


class History(NamedTuple):
    rows: DataFrame  # each has the task of its user
    task_count: int
    size_bytes: int  # the estimated bytes of the downstream work
    items: StoredTable  # with the index `item`


class FittedRanker(NamedTuple):
    history: StoredTable  # each user's items, with one partition per task
    related: Join  # each item's neighbours
    ranker: Ranker


def recommend(context: Context, settings: Recommend, exclude: Exclude, **tables: StoredTable) -> None:
    """Fit the configured ranker, rank each user's items, and write `recommendations`."""
    row_count = settings.top * _count_distinct_users(context, tables)
    task_count = context.choose_partition_count(row_count * BYTES_PER_ROW)

    interactions = read_history(context, task_count, tables["items"], tables["reviews"], tables.get("events"))
    if settings.ranker == "pagerank":
        fitted = fit_pagerank(context, interactions)
    else:
        fitted = fit_neighbours(context, interactions, tables.get("mentions"), settings)
    with_neighbours = context.for_each_part(
        row_count * BYTES_PER_ROW, user_history=fitted.history, related=fitted.related
    )
    outputs = with_neighbours.write(partial(_rank_items, fitted.ranker, settings.top))
    _publish_ranker(context, fitted, settings.top)

    tastes = tables["tastes"]
    profiles = context.for_each_part(rows=tastes).map(
        partial(add_task_column, task_count), tastes.schema | {TASK: pl.Int32}
    )
    sentences = tables["sentences"].select(*user_praise.SENTENCE_COLUMNS)
    praise = context.for_each_part(
        mentions=tables["mentions"].select(*user_praise.MENTION_COLUMNS), sentences=sentences
    ).map(partial(user_praise.extract_user_praise, task_count, exclude), user_praise.USER_PRAISE_SCHEMA)
    with_evidence = context.for_each_part(
        row_count * BYTES_PER_ROW,
        ranked=outputs["top_items"],
        candidates=Join(tables["candidates"], ["item_id"]),
        profiles=profiles,
        user_praise=praise,
    )
    generated_share = settings.generate / max(1, row_count)
    with_evidence.write(partial(explaining.explain_ranked, tables, generated_share, settings.check_generated, exclude))


def _publish_ranker(context: Context, fitted: FittedRanker, top: int) -> None:
    """Write the tables of the ranker that do not depend on the user."""
    ranker = fitted.ranker
    context.write_output(
        Output({"popular_items": ranker.get_popular_items(top), "ranker_items": ranker.read_published_items()})
    )
    context.for_each_part(related=fitted.related.table).write(partial(published_model.store_neighbours, ranker))


def _count_distinct_users(context: Context, tables: Tables) -> int:
    """Return the number of users who have a review or an event."""
    activity = [tables[name] for name in ("reviews", "events") if name in tables and tables[name].size.rows]
    user_ids = union_frames(
        context.for_each_part(rows=table.select("user_id")).map(lambda rows: rows.unique(), {"user_id": pl.String})
        for table in activity
    )
    partition_count = context.choose_partition_count(sum(table.size.rows for table in activity) * _BYTES_PER_USER_ID)
    return shuffle_rows(user_ids.dropna(subset="user_id"), partition_count, "user_id").distinct().count()


def read_history(
    context: Context,
    task_count: int,
    items: StoredTable,
    reviews: StoredTable,
    events: StoredTable | None,
    splits: Sequence[str] = SPLITS,
) -> History:
    """Return the history of all `events` and of the `reviews` in `splits`, assigned to `task_count` tasks by user."""
    item_columns = items.select("item_id", "category", "available", "favourable", "unfavourable")
    indexed_items = context.gather_rows(context.read_table(item_columns)).write(history.index_items)["numbered_items"]
    index_join = Join(indexed_items.select("item_id", "item"), ["item_id"])
    review_partitions = context.for_each_part(
        reviews=reviews.select("user_id", "item_id", "liking", "reviewed_at", "split"), items=index_join
    )
    rows = review_partitions.map(partial(history.build_review_history, task_count, splits), history.HISTORY_SCHEMA)
    if events and events.size.rows:
        event_rows = context.for_each_part(events=events, items=index_join).map(
            partial(history.build_event_history, task_count), history.HISTORY_SCHEMA
        )
        rows = rows.unionByName(event_rows)
    row_count = reviews.size.rows + (events.size.rows if events else 0)
    return History(rows, task_count, row_count * BYTES_PER_ROW, indexed_items)


def fit_neighbours(
    context: Context,
    interactions: History,
    mentions: StoredTable | None,
    settings: Recommend,
    splits: Sequence[str] = SPLITS,
) -> FittedRanker:
    """Fit the item-to-item ranker to `interactions`. Topic similarity uses only the `mentions` in `splits`."""
    counts = context.for_each_task(range(interactions.task_count), rows=interactions.rows).map(
        _count_users, neighbours.ITEM_COUNT_SCHEMA
    )
    outputs = context.gather_rows(counts).write(partial(_compute_item_statistics, interactions.items))
    user_history = outputs["history"]
    items = outputs["described_items"]

    pair_frames = {
        "shared": context.for_each_part(interactions.size_bytes, history=user_history).map(
            partial(neighbours.count_shared_users, items.size.rows), neighbours.SHARED_USER_SCHEMA
        )
    }
    if mentions:
        index_join = Join(interactions.items.select("item_id", "item", "category"), ["item_id"])
        indexed_mentions = context.for_each_part(
            mentions=mentions.select(*similarity.MENTION_COLUMNS), items=index_join
        )
        praise = indexed_mentions.map(partial(similarity.count_praise, splits), similarity.PRAISE_SCHEMA)
        by_category = context.group_by_key(
            "category", context.choose_partition_count(mentions.size.rows * _PRAISE_BYTES_PER_MENTION), praise=praise
        )
        pair_frames["similar_pairs"] = by_category.map(similarity.find_similar_items, similarity.SIMILARITY_SCHEMA)
    outputs = context.group_by_key(
        "item", context.choose_partition_count(interactions.size_bytes), **pair_frames
    ).write(partial(_find_neighbours, items))
    related = Join(outputs["neighbours"], ["item"])
    return FittedRanker(
        user_history,
        related,
        NeighbourRanker(items, blend=_tune_blend(context, user_history, related, items, settings)),
    )


def _count_users(_: int, rows: pl.DataFrame) -> Output:
    pairs = history.deduplicate_history(rows)
    return Output({"history": pairs}, rows=neighbours.count_users(pairs))


def _compute_item_statistics(items: StoredTable, counts: pl.DataFrame) -> Output:
    return Output({"described_items": neighbours.add_item_statistics(items.read(), counts)})


def _find_neighbours(items: StoredTable, shared: pl.DataFrame, similar_pairs: pl.DataFrame | None = None) -> Output:
    similar_pairs = pl.DataFrame(schema=similarity.SIMILARITY_SCHEMA) if similar_pairs is None else similar_pairs
    return Output(
        {
            "neighbours": neighbours.find_nearest_neighbours(
                items.select("users", "general").read(), shared, similar_pairs
            )
        }
    )


def _tune_blend(
    context: Context, user_history: StoredTable, related: Join, items: StoredTable, settings: Recommend
) -> Blend:
    """Return the blend with the best held-out NDCG. Parameters that `settings` specifies stay fixed."""
    configured = settings.model_dump(include=set(Blend._fields), exclude_none=True)
    blends = list(dict.fromkeys(blend._replace(**configured) for blend in BLENDS))
    if len(blends) == 1:
        return blends[0]
    score_blends = partial(ranking.score_blends, items, blends, _TUNING_ROW_COUNT / max(1, user_history.size.rows))
    scores = pl.concat(context.for_each_part(history=user_history, related=related).collect(score_blends))
    if len(scores) < _MIN_TUNING_USERS:
        return Blend(**configured)
    best_blend = blends[int(np.argmax(scores.mean().to_numpy().round(9)))]
    description = " and ".join(f"recommend.{name} = {value}" for name, value in best_blend._asdict().items())
    context.notes.append(f"The held-out likes of {len(scores):,} users chose {description}.")
    return best_blend


def fit_pagerank(context: Context, interactions: History) -> FittedRanker:
    """Fit the Personalized PageRank ranker to `interactions`."""
    shared = context.for_each_task(range(interactions.task_count), history=interactions.rows).map(
        partial(pagerank_steps.emit_shared_likes, interactions.items.size.rows), pagerank.SHARED_LIKE_SCHEMA
    )
    outputs = context.group_by_key(
        "item", context.choose_partition_count(interactions.size_bytes), shared=shared
    ).write(pagerank_steps.store_transitions)
    transitions = outputs["transitions"]
    context.for_each_part(interactions.size_bytes, source_transitions=transitions).write(
        partial(pagerank_steps.store_related_items, transitions, interactions.items)
    )
    outputs = context.for_each_part(items=interactions.items).write(
        partial(pagerank_steps.store_global_ranks, transitions, outputs["likers"])
    )
    ranker = PageRanker(outputs["ranked_items"], node_count=outputs["nodes"].read().item())
    return FittedRanker(outputs["liking_history"], Join(outputs["related_items"], ["item"]), ranker)


def _rank_items(ranker: Ranker, top: int, user_history: pl.DataFrame, related: pl.DataFrame) -> Output:
    """Store each user's history and top items, and the users with no item left. The input is partitioned by user."""
    ranked = ranker.select_top_items(user_history, related, top)
    exhausted = user_history.select("user_id").unique().join(ranked, on="user_id", how="anti").sort("user_id")
    return Output({"top_items": ranked, "exhausted_users": exhausted, "ranker_histories": user_history})


def explain_pairs(
    context: Context,
    tables: Tables,
    exclude: Exclude,
    input_splits: Sequence[tuple[InputSplit, ReadPlan]],
    output_path: Path,
    generate_count: int,
    check_agreement: bool,
) -> None:
    """Explain the pairs in `input_splits`, and write the result to `output_path`.

    The pairs are shuffled by user, and then restored to their input order.
    """
    partition_count = context.choose_partition_count(
        sum(split.byte_count for split, _ in input_splits) * _RESULT_BYTES_PER_PAIR_BYTE
    )
    pairs = context.for_each_task(list(enumerate(input_splits))).map(explaining.read_blocks, explaining.PAIR_SCHEMA)
    profiles = context.read_table(tables["tastes"]).withColumn("user_key", F.col("user_id"))
    outputs = context.group_by_key("user_key", partition_count, pairs=pairs, profiles=profiles).write(
        explaining.store_pairs
    )

    known_ids = {name: Join(ids, list(ids.schema)) for name, ids in get_known_id_tables(tables).items()}
    with_evidence = context.for_each_part(
        pairs=outputs["pairs"],
        profiles=outputs["pair_tastes"],
        candidates=Join(tables["candidates"], ["item_id"]),
        **known_ids,
    )
    explained = with_evidence.map(
        partial(explaining.explain_pairs, tables, generate_count, check_agreement, exclude),
        explaining.EXPLAINED_PAIR_SCHEMA,
    )
    write_blocks = partial(explaining.write_blocks, context.draft.scratch_directory / "blocks")
    paths_by_block = ChainMap(*context.group_by_key("block", partition_count, rows=explained).collect(write_blocks))
    blocks = [paths_by_block[block] for block in sorted(paths_by_block)]
    write_result(filesystem.scan_parquet(blocks) if blocks else RECOMMENDATIONS.empty.lazy(), output_path)
