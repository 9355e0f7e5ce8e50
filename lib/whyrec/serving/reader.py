"""The reader that `whyrec.open` and `whyrec.run` return."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, overload

import polars as pl

from whyrec.io.values import as_id
from whyrec.schema.tables import TABLES
from whyrec.serving.arguments import Id, parse_id, parse_ids, parse_name, parse_top
from whyrec.serving.forks import require_unforked_process
from whyrec.serving.pages import Page, PageTables, find_item_rows
from whyrec.serving.ranking_model import ListOptions
from whyrec.serving.recommending import recommend_for_basket, recommend_for_user
from whyrec.serving.rivals import compare_with_rivals
from whyrec.serving.similar_items import find_substitutes
from whyrec.serving.snapshots import ExclusionWatcher, Snapshot
from whyrec.serving.tables import detect_deleted_files
from whyrec.store.releases import Release, Store
from whyrec.store.results import filter_by_keys
from whyrec.util.errors import ReleaseDeletedError, UserError
from whyrec.util.messages import log_warning

if TYPE_CHECKING:
    import pandas
    from pyspark.sql import DataFrame, SparkSession

_Result = TypeVar("_Result")
SERVED_TABLES = (
    "candidates",
    "tastes",
    "model",
    "mix",
    "recommendations",
    "popular_items",
    "exhausted_users",
)


class ReleaseReader:
    """Serves one release from memory. It switches to a later release only to stop serving excluded text."""

    def __init__(self, get_snapshot: Callable[[bool], Snapshot]) -> None:
        require_unforked_process()
        self._snapshot_source = get_snapshot

    def _get_snapshot(self, poll_now: bool = False) -> Snapshot:
        """Return the current snapshot. Each query uses a single snapshot, so it reads a single release."""
        require_unforked_process()
        return self._snapshot_source(poll_now)

    def _read_snapshot(self, read: Callable[[Snapshot], _Result]) -> _Result:
        """Return `read(snapshot)`, and retry once with the latest snapshot if the release has been deleted.

        `whyrec erase` deletes a release right after replacing it, which may happen between two polls.
        """
        snapshot = self._get_snapshot()
        try:
            return read(snapshot)
        except ReleaseDeletedError:
            latest_snapshot = self._get_snapshot(poll_now=True)
            if latest_snapshot is snapshot:
                raise
        return read(latest_snapshot)

    def preload_tables(self) -> "ReleaseReader":
        """Load the tables of `explain` and of the pages now instead of at their first use, and return `self`."""
        self._get_snapshot().load_tables()
        return self

    @overload
    def table(self, name: str) -> pl.LazyFrame: ...
    @overload
    def table(self, name: str, spark: "SparkSession") -> "DataFrame": ...
    def table(self, name: str, spark: "SparkSession | None" = None) -> "pl.LazyFrame | DataFrame":
        """Return the table `name` as a Polars LazyFrame or, if `spark` is passed, as a Spark DataFrame."""
        return self._read_snapshot(partial(_read_table, name, spark))

    @classmethod
    def from_release(cls, store: Store, release: Release, user_ids: pl.Series | None = None) -> "ReleaseReader":
        """Open `release`. With `user_ids`, load only their profiles, unless profiles can be memory-mapped."""
        return cls(ExclusionWatcher(store, release, user_ids).get_snapshot)

    def highlights(self, item: Id) -> list[dict[str, Any]]:
        """Return the rows of `highlights` for `item` in rank order, or an empty list if it is unknown."""
        return find_item_rows(self._read_snapshot(_get_pages).highlights, parse_id(item, "item") or "")

    def get_page(self, item_id: Id) -> Page | None:
        """Return the summary, review counts and highlights of `item_id` as plain values, or None if it is unknown."""
        return self._read_snapshot(_get_pages).get_page(parse_id(item_id, "item_id") or "")

    def compare(self, item_id: Id, rival_ids: Sequence[Id]) -> list[dict[str, Any]]:
        """Return the praise and complaints of `item_id` on each topic, against `rival_ids` together and each alone."""
        ids = [parse_id(raw_id, "item_id") or "" for raw_id in (item_id, *rival_ids)]
        return self._read_snapshot(lambda snapshot: compare_with_rivals(snapshot.tables, ids[0], ids[1:]).to_dicts())

    def explain(self, user: Id, item: Id, generate: bool = False) -> dict[str, Any]:
        """Return a row of `recommendations` for any `user` and `item`. With `generate`, add PETER's sentence."""
        return self._read_snapshot(partial(_explain_pair, user, item, generate))

    def explain_pairs(self, pairs: "pl.DataFrame | pandas.DataFrame", generate: int = 0) -> pl.DataFrame:
        """Explain each `user_id` and `item_id` of `pairs`, in order. The first `generate` get PETER's sentence."""
        return self._read_snapshot(lambda snapshot: _explain_pairs(snapshot, _parse_pairs(pairs), generate))

    def recommend(
        self, user_id: Id, category: str | None = None, exclude: Iterable[Id] = (), top: int | None = None
    ) -> list[dict[str, Any]]:
        """Return the `recommendations` for `user_id` in rank order. An unknown user gets the most popular items.

        The list has the best `top` items (default: `recommend.top`) that are in `category` and not in `exclude`.
        """
        recommend = partial(
            recommend_for_user,
            user_id=parse_id(user_id, "user_id"),
            category=parse_name(category, "category"),
            excluded_ids=parse_ids(exclude, "exclude"),
            top=None if top is None else parse_top(top),
        )
        return self._read_snapshot(recommend)

    def recommend_for_items(
        self, item_ids: Iterable[Id], category: str | None = None, exclude: Iterable[Id] = (), top: int = 10
    ) -> list[dict[str, Any]]:
        """Return rows like those of `recommend`, for a visitor who likes `item_ids`. Unknown items are ignored."""
        basket = parse_ids(item_ids, "item_ids")
        options = ListOptions(parse_name(category, "category"), parse_ids(exclude, "exclude"), parse_top(top))
        return self._read_snapshot(partial(recommend_for_basket, item_ids=basket, options=options))

    def find_similar_items(self, item_id: Id, better_on: str | None = None, top: int = 10) -> list[dict[str, Any]]:
        """Return the best `top` substitutes for `item_id`, each with a quote, or an empty list if it is unknown.

        With `better_on`, a topic, return only those that are significantly better on it, with both items' counts.
        """
        find = partial(
            find_substitutes,
            item_id=parse_id(item_id, "item_id") or "",
            better_on=parse_name(better_on, "better_on"),
            top=parse_top(top),
        )
        return self._read_snapshot(find)


def _get_pages(snapshot: Snapshot) -> PageTables:
    return snapshot.pages


def _explain_pairs(snapshot: Snapshot, pairs: pl.DataFrame, generate_count: int) -> pl.DataFrame:
    rows = snapshot.explainer.explain(pairs)
    if not generate_count:
        return rows
    from whyrec.explain.generation import add_generated_sentences, can_generate  # slow to import

    if "model" in snapshot.tables and not can_generate(snapshot.tables):
        log_warning("torch is not installed, so `generated` is null.")
    is_generated = pl.int_range(len(rows), eager=True) < generate_count
    tables = snapshot.tables
    with detect_deleted_files(tables):
        profiles = filter_by_keys(tables["tastes"].scan(), "user_id", rows["user_id"].head(generate_count)).collect()
        rows = add_generated_sentences(
            rows, is_generated, tables, profiles, snapshot.exclude, snapshot.should_check_generated
        )
    return snapshot.filter_rows("recommendations", rows)


def _read_table(name: str, spark: "SparkSession | None", snapshot: Snapshot) -> "pl.LazyFrame | DataFrame":
    table_names = [table for table in TABLES if table in snapshot.tables]
    if name not in table_names:
        raise UserError(f"This release has no table `{name}`. It has: {', '.join(table_names)}.")
    if spark is None:
        rows = snapshot.tables[name].scan()
        return snapshot.withholding.filter_table(name, rows) if snapshot.withholding else rows
    from whyrec.engine.catalog import read_stored_table

    if snapshot.withholding:
        snapshot.withholding.require_no_text(name)
    return read_stored_table(spark, snapshot.tables[name])


def _explain_pair(user: Id, item: Id, generate: bool, snapshot: Snapshot) -> dict[str, Any]:
    ids = pl.Series([parse_id(user, "user"), parse_id(item, "item")], dtype=pl.String)
    pairs = pl.DataFrame({"user_id": ids[:1], "item_id": ids[1:]})
    return _explain_pairs(snapshot, pairs, int(generate)).row(0, named=True)


def _parse_pairs(pairs: "pl.DataFrame | pandas.DataFrame") -> pl.DataFrame:
    pairs = pairs if isinstance(pairs, pl.DataFrame) else pl.from_pandas(pairs)
    ids = [as_id(pairs[name]).alias(name) for name in ("user_id", "item_id")]
    passthrough_columns = (pairs[name] for name in {"rank", "score"} & {*pairs.columns})
    return pl.DataFrame([*ids, *passthrough_columns])
