"""The stage `examples`: build `examples` and PETER's training tables from reviews, or from imported examples."""

from functools import partial

import polars as pl
from pyspark.sql import functions as F

from whyrec.config.sections import Examples, Exclude
from whyrec.engine.adapter import Context, shuffle_rows
from whyrec.engine.calls import TASK, Join
from whyrec.exclusions.content_digests import ErasureFilter
from whyrec.exclusions.matching import contains_excluded_text, is_erased, is_excluded
from whyrec.moderation.classifier import remove_harmful
from whyrec.schema.drop_reasons import DropUnit, ExampleDropReason, ReviewDropReason
from whyrec.schema.types import TIME
from whyrec.stages.examples import extraction, numbering, splits
from whyrec.store.output import Output
from whyrec.store.results import StoredTable

_ID_MAPS = {"user_ids": "user_id", "item_ids": "item_id"}
_COUNT_BYTES_PER_EXAMPLE = 4
_IMPORTED_PART_ROWS = 100_000


def examples(
    context: Context, settings: Examples, exclude: Exclude, sentences: StoredTable, mentions: StoredTable
) -> None:
    written = context.for_each_part(
        sentences=sentences.select(*extraction.SENTENCE_COLUMNS), mentions=mentions.select(*extraction.MENTION_COLUMNS)
    ).write(partial(_extract_partition, _get_initial_table_name(settings), exclude))
    _split_and_number(context, settings, written[_get_initial_table_name(settings)])


def imported_examples(
    context: Context, settings: Examples, rows: pl.DataFrame, erased: ErasureFilter, exclude: Exclude
) -> None:
    retained = rows.remove(is_erased(rows["user_id"], erased)).remove(contains_excluded_text("sentence", exclude))
    retained = retained.with_columns(polarity=pl.lit(None, pl.String), reviewed_at=pl.lit(None, TIME))
    for part in list(retained.iter_slices(_IMPORTED_PART_ROWS)) or [retained]:
        written = context.write_output(Output({_get_initial_table_name(settings): part.sort("example_id")}))
    _split_and_number(context, settings, written[_get_initial_table_name(settings)])


def _get_initial_table_name(settings: Examples) -> str:
    return "unsplit_examples" if splits.is_needed(settings) else "examples"


def _extract_partition(table: str, exclude: Exclude, sentences: pl.DataFrame, mentions: pl.DataFrame) -> Output:
    extracted = extraction.extract_examples(sentences.remove(is_excluded(exclude)), mentions)
    counts = {ReviewDropReason.NO_OPINION_CLAUSE.label: sentences["review_id"].n_unique() - len(extracted)}
    # Another sentence may contain an excluded clause.
    retained = extracted.remove(contains_excluded_text("sentence", exclude))
    # PETER reproduces its training text.
    harmless, harm_counts = remove_harmful(retained, "sentence", DropUnit.EXAMPLES)
    return Output({table: harmless.sort("example_id")}, counts | harm_counts)


def _split_and_number(context: Context, settings: Examples, examples: StoredTable) -> None:
    if splits.is_needed(settings):
        keys = examples.select(*splits.COLUMNS)
        all_keys = (
            context.for_each_part(rows=keys)
            .map(lambda rows: rows, keys.schema | {TASK: pl.Int32})
            .withColumnRenamed(TASK, "part")
        )
        assignments = context.gather_rows(all_keys).map(
            partial(_assign_splits, settings), {TASK: pl.Int32, "example_id": pl.Int64, "split": pl.String}
        )
        examples = context.for_each_part(examples=examples, assignments=assignments).write(_apply_splits)["examples"]
    partitions = context.choose_partition_count(examples.size.rows * _COUNT_BYTES_PER_EXAMPLE)

    word_counts = context.for_each_part(examples=examples.select("feature", "sentence", "split")).map(
        numbering.count_words, numbering.WORD_COUNTS
    )
    totals = (
        F.sum("count").alias("count"),
        F.sum("train_count").alias("train_count"),
        F.max("train_feature").alias("train_feature"),
    )
    words = shuffle_rows(word_counts, partitions, "word").groupBy("word").agg(*totals)
    top_words = words.orderBy(F.desc("train_count"), F.desc("count"), "word").limit(numbering.MAX_WORDS)
    written = context.gather_rows(top_words).write(
        lambda words: Output({"vocabulary": numbering.build_vocabulary(words)})
    )

    for table, column in _ID_MAPS.items():
        schema = {column: pl.String, "tie_break": pl.Int64, "count": pl.Int64}
        counts = context.for_each_part(examples=examples.select(column, "split")).map(
            partial(numbering.count_ids, column), schema
        )
        ids = shuffle_rows(counts, partitions, column).groupBy(column, "tie_break").agg(F.sum("count").alias("count"))
        if examples.size.rows > numbering.MAX_IDS:
            ids = ids.orderBy(F.desc("count"), F.desc("tie_break")).limit(numbering.MAX_IDS)
        written = context.gather_rows(ids.select(column)).write(partial(_assign_id_numbers, table))

    context.for_each_part(
        examples=examples, users=Join(written["user_ids"], ["user_id"]), items=Join(written["item_ids"], ["item_id"])
    ).write(partial(_encode_partition, written["vocabulary"]))


def _assign_splits(settings: Examples, keys: pl.DataFrame) -> pl.DataFrame:
    return splits.assign_splits(keys, settings).rename({"part": TASK})


def _apply_splits(examples: pl.DataFrame, assignments: pl.DataFrame) -> Output:
    retained = examples.drop("split").join(assignments, on="example_id", how="inner", maintain_order="left")
    return Output({"examples": retained}, {ExampleDropReason.OUTSIDE_K_CORE.label: len(examples) - len(retained)})


def _assign_id_numbers(table: str, ids: pl.DataFrame) -> Output:
    return Output({table: ids.sort(_ID_MAPS[table]).with_row_index("number", 1)})


def _encode_partition(
    vocabulary: StoredTable, examples: pl.DataFrame, users: pl.DataFrame, items: pl.DataFrame
) -> Output:
    return Output({"example_tokens": numbering.encode_examples(examples, vocabulary.read(), users, items)})
