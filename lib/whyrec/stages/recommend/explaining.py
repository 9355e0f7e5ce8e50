"""Kernels that explain ranked items, or the pairs of an external recommender."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import polars as pl

from whyrec.config.sections import Exclude
from whyrec.explain.causes import add_user_praise
from whyrec.explain.explainer import Explainer, load_mix
from whyrec.explain.generation import add_generated_sentences, can_generate
from whyrec.explain.profiles import Profiles
from whyrec.io.readers.batches import InputSplit
from whyrec.model.ratings import RatingPredictor
from whyrec.schema.counters import LABEL_BY_SOURCE, CounterLabel
from whyrec.schema.served_tables import RECOMMENDATIONS
from whyrec.schema.types import Schema
from whyrec.stages.ingest.plans import ReadPlan
from whyrec.stages.recommend.pairs import EMPTY_PAIRS, count_unknown, read_pairs
from whyrec.stages.recommend.user_praise import deduplicate_praise
from whyrec.store.output import Output, Tables, create_attempt_id, write_part
from whyrec.util.filters import count_by_label
from whyrec.util.hashing import compute_content_id

_POSITION_SCHEMA: Schema = {"block": pl.Int64, "position": pl.Int32}  # each batch of the input is a block
PAIR_SCHEMA: Schema = {**EMPTY_PAIRS.schema, **_POSITION_SCHEMA, "user_key": pl.String}
EXPLAINED_PAIR_SCHEMA = RECOMMENDATIONS.schema | _POSITION_SCHEMA


_load_cached_rater = lru_cache(1)(RatingPredictor)  # a worker runs many tasks, and a result's directory is immutable


def _create_explainer(tables: Tables, candidates: pl.DataFrame, profiles: pl.DataFrame) -> Explainer:
    rater = _load_cached_rater(tables["model"].directory) if "model" in tables else None
    return Explainer(candidates, Profiles.from_tastes(profiles), rater, load_mix(tables))


def explain_ranked(
    tables: Tables,
    generated_share: float,
    check_agreement: bool,
    exclude: Exclude,
    ranked: pl.DataFrame,
    candidates: pl.DataFrame,
    profiles: pl.DataFrame,
    user_praise: pl.DataFrame,
) -> Output:
    """Write `user_praise`, and `recommendations` for the `ranked` items. The input must be partitioned by user.

    `generated_share` is the fraction of users, sampled by id, who also get generated sentences.
    """
    explainer = _create_explainer(tables, candidates, profiles)
    praise = deduplicate_praise(user_praise)
    rows = add_user_praise(explainer.explain(ranked), praise)
    is_requested = (compute_content_id(rows["user_id"]) / 2**63 < generated_share) & ("model" in tables)
    rows = add_generated_sentences(rows, is_requested, tables, profiles, exclude, check_agreement)
    counts = count_by_label(rows["source"], LABEL_BY_SOURCE.__getitem__)
    generated_count = rows["generated"].count()
    counts[CounterLabel.GENERATED] = generated_count
    missing_label = CounterLabel.GENERATED_WITHHELD if can_generate(tables) else CounterLabel.WITHOUT_TORCH
    counts[missing_label] = int(is_requested.sum()) - generated_count
    return Output({"recommendations": rows, "user_praise": praise}, counts)


def read_blocks(task: tuple[int, tuple[InputSplit, ReadPlan]]) -> Iterator[pl.DataFrame]:
    """Yield each batch of pairs with its `block`, each row's `position`, and the shuffle key `user_key`.

    The key of a pair without a user is its position, which spreads such pairs over all partitions.
    """
    task_index, planned_split = task
    for batch_index, rows in enumerate(read_pairs(*planned_split)):
        positioned = rows.with_row_index("position").with_columns(
            block=pl.lit(task_index << 32 | batch_index, pl.Int64)
        )
        yield positioned.with_columns(user_key=pl.coalesce("user_id", pl.col("position").cast(pl.String)))


def store_pairs(pairs: pl.DataFrame, profiles: pl.DataFrame) -> Output:
    """Store `pairs` in input order, with the `profiles` of their users. The input must be partitioned by user."""
    return Output(
        {"pairs": pairs.sort("block", "position"), "pair_tastes": profiles.join(pairs, on="user_id", how="semi")}
    )


def explain_pairs(
    tables: Tables,
    generate_count: int,
    check_agreement: bool,
    exclude: Exclude,
    pairs: pl.DataFrame,
    profiles: pl.DataFrame,
    candidates: pl.DataFrame,
    **known_id_tables: pl.DataFrame,
) -> Output:
    """Explain `pairs`, which must be partitioned by user.

    The first `generate_count` pairs of the first block also get generated sentences.
    """
    explainer = _create_explainer(tables, candidates, profiles)
    is_requested = (pairs["block"] == 0) & (pairs["position"] < generate_count)
    rows = add_generated_sentences(explainer.explain(pairs), is_requested, tables, profiles, exclude, check_agreement)
    return Output(
        counts=count_unknown(pairs, list(known_id_tables.values())), rows=rows.hstack(pairs.select(*_POSITION_SCHEMA))
    )


def write_blocks(directory: Path, rows: pl.DataFrame) -> dict[int, Path]:
    """Write each block of `rows` to a file of this attempt in `directory`. Return the files by block."""
    paths = {}
    for (block,), explained in rows.sort("position").partition_by("block", as_dict=True).items():
        paths[block] = directory / f"{block}-{create_attempt_id()}.parquet"
        write_part(explained.drop(*_POSITION_SCHEMA), paths[block])
    return paths
