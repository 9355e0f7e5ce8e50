"""Build `quotes`, the tables of the item pages, and the inputs of quote selection from `mentions`."""

from collections.abc import Mapping
from functools import partial

import polars as pl

from whyrec.config.sections import Exclude, Justify
from whyrec.engine.adapter import Context
from whyrec.engine.calls import TASK, Join
from whyrec.explain import evidence
from whyrec.explain.profiles import PROFILES_TABLE, encode_tastes
from whyrec.io.filesystem import is_local
from whyrec.schema.served_tables import TASTES
from whyrec.stages.justify import near_copies
from whyrec.stages.justify.page_kernel import INPUT_COLUMNS, build_pages
from whyrec.stages.justify.partition_kernel import JOINED_COLUMNS, PARTITION_COLUMNS, process_partition
from whyrec.stages.justify.vectors import WordVectors, train_vectors
from whyrec.store.output import Output, Tables
from whyrec.store.results import StoredTable, filter_by_keys
from whyrec.util.hashing import add_task_column

_WORD2VEC_SENTENCES = 200_000
_BYTES_PER_ROW = 40
_PREVIOUS_TABLES = ("highlights", "justifications", "page_counts")


def build_item_pages(context: Context, settings: Justify, exclude: Exclude, **tables: StoredTable) -> None:
    """Run the stage. Any of `_PREVIOUS_TABLES` in `tables` is that of the previous release."""
    if all(name in tables for name in _PREVIOUS_TABLES):
        tables |= {f"previous_{name}": tables[name] for name in _PREVIOUS_TABLES}

    # Count each partition's opinions and filter its sentences.
    pulled = _collect_pulled_quotes(context, tables["sentences"], exclude)
    joins = {name: Join(table, ["item_id"]) for name, table in _select_columns(tables, JOINED_COLUMNS).items()}
    partitions = context.for_each_part(**_select_columns(tables, PARTITION_COLUMNS), **joins)
    outputs = partitions.write(partial(process_partition, settings, exclude, pulled))
    context.notes += _describe_unmatched_pins(settings, outputs["quotes"])
    context.notes += _describe_unmatched_corrections(settings, outputs["matched_corrections"])

    # Build each item's page.
    vectors = _train_vectors(context, tables["sentences"]) if settings.summary == "centroid" else None
    by_item = _select_columns(tables, INPUT_COLUMNS)
    by_item |= {name: outputs[name] for name in ("languages", "sides", "shortlist")}
    partition_count = context.choose_partition_count(sum(table.selected_bytes for table in by_item.values()))
    item_rows = {name: context.read_table(table) for name, table in by_item.items()}
    context.group_by_key("item_id", partition_count, **item_rows).write(
        partial(build_pages, settings, exclude, vectors, tables.get("topics"))
    )

    # Build each user's topic profile.
    task_count = context.choose_partition_count(tables["mentions"].size.rows * _BYTES_PER_ROW)
    topics = outputs["user_topics"]
    by_user = context.for_each_part(rows=topics).map(
        partial(add_task_column, task_count), topics.schema | {TASK: pl.Int32}
    )
    context.for_each_task(range(task_count), topics=by_user).write(
        partial(_build_user_profiles, is_local(context.draft.directory))
    )


def _select_columns(tables: Tables, columns_by_table: Mapping[str, list[str]]) -> dict[str, StoredTable]:
    """Return the listed tables that exist. A kernel has a default for each optional one."""
    return {name: tables[name].select(*columns) for name, columns in columns_by_table.items() if name in tables}


def _collect_pulled_quotes(context: Context, sentences: StoredTable, exclude: Exclude) -> pl.DataFrame:
    """Return the pulled quotes of all partitions, because a near copy may be in any of them."""
    columns = sentences.select(*near_copies.PULLED_COLUMNS)
    select_pulled = partial(near_copies.select_pulled_quotes, exclude)
    if not exclude.sentences:
        return select_pulled(pl.DataFrame(schema=columns.schema))
    return pl.concat(context.for_each_part(sentences=columns).collect(select_pulled))


def _describe_unmatched_pins(settings: Justify, quotes: StoredTable) -> list[str]:
    if not settings.pinned:
        return []
    matched = filter_by_keys(quotes.scan(), "sentence_id", pl.Series(settings.pinned)).select("sentence_id").collect()
    explanation = "It is pulled, harmful, cut off or hidden, or is no sentence of these reviews, or holds no opinion"
    return [
        f"justify.pinned: {pin} is not shown. {explanation}."
        for pin in sorted({*settings.pinned} - {*matched.to_series()})
    ]


def _describe_unmatched_corrections(settings: Justify, matched: StoredTable) -> list[str]:
    matched_indices = set(matched.read()["index"]) if settings.corrections else set()
    return [
        f"justify.corrections: the {correction.format_target()} does not exist, so it is not corrected. "
        "Name a topic as in `mentions`, and a key point as in `key_points`."
        for index, correction in enumerate(settings.corrections)
        if index not in matched_indices
    ]


def _train_vectors(context: Context, sentences: StoredTable) -> WordVectors:
    in_sample = pl.col("english") & (pl.col("sentence_id") % max(1, sentences.size.rows) < _WORD2VEC_SENTENCES)
    columns = sentences.select("sentence_id", "text", "english")
    sample = context.for_each_part(rows=columns).map(lambda rows: rows.filter(in_sample), columns.schema)
    return context.gather_rows(sample).collect(train_vectors)[0]


def _build_user_profiles(can_be_mapped: bool, _: int, topics: pl.DataFrame) -> Output:
    tastes = evidence.build_user_profiles(topics.explode("topic", "negative", empty_as_null=False))
    return Output(
        {"tastes": tastes} | ({PROFILES_TABLE: encode_tastes(TASTES.conform(tastes))} if can_be_mapped else {})
    )
