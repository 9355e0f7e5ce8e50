"""The state that an open reader serves, and the polling that applies new exclusions to it."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from time import monotonic
from typing import NamedTuple

import polars as pl

from whyrec.config.sections import Exclude
from whyrec.explain.explainer import Explainer, load_mix
from whyrec.explain.profiles import PROFILES_TABLE, Profiles
from whyrec.model.ratings import RatingPredictor
from whyrec.serving.pages import PageTables
from whyrec.serving.ranking_model import RankingModel
from whyrec.serving.tables import (
    detect_deleted_files,
    read_unavailable_ids,
    require_candidates,
    require_ranker_table,
    should_check_generated,
)
from whyrec.serving.withholding import Withholding, build_withholding
from whyrec.store.exclusions import Exclusions, list_exclusion_files, read_exclusions
from whyrec.store.releases import Release, Store
from whyrec.store.results import StoredTable, filter_by_keys
from whyrec.util.errors import ReleaseDeletedError, UserError

POLL_SECONDS = 2.0  # each poll lists two directories


class _ExplainerInputs(NamedTuple):
    candidates: pl.DataFrame
    profiles: Profiles
    rater: RatingPredictor | None
    mix: Mapping[str, float]


@dataclass(frozen=True)
class Snapshot:
    """One release's tables. Each is loaded on first use."""

    tables: Mapping[str, StoredTable]
    exclude: Exclude
    user_ids: pl.Series | None = None  # if set, load only these profiles, unless profiles are memory-mapped
    should_check_generated: bool = True
    withholding: Withholding | None = None
    unfiltered: "Snapshot | None" = None  # retains the loaded tables, as `gc` may have deleted the files since
    unavailable_ids: frozenset[str] = frozenset()  # the items that a later release marks as unavailable

    @cached_property
    def explainer(self) -> Explainer:
        inputs = (self.unfiltered or self)._explainer_inputs
        return Explainer(self.filter_rows("candidates", inputs.candidates), inputs.profiles, inputs.rater, inputs.mix)

    @cached_property
    def _explainer_inputs(self) -> _ExplainerInputs:
        tables = require_candidates(self.tables)
        with detect_deleted_files(tables):
            rater = RatingPredictor(tables["model"].directory) if "model" in tables else None
            return _ExplainerInputs(tables["candidates"].read(), self._load_profiles(), rater, load_mix(tables))

    def _load_profiles(self) -> Profiles:
        if PROFILES_TABLE in self.tables:
            return Profiles.from_stored_table(self.tables[PROFILES_TABLE])
        tastes = self.tables["tastes"].scan()
        if self.user_ids is not None:
            tastes = filter_by_keys(tastes, "user_id", self.user_ids)
        return Profiles.from_tastes(tastes.collect())

    @cached_property
    def pages(self) -> PageTables:
        if self.unfiltered:
            pages = self.unfiltered.pages
            return pages.withhold_text(self.withholding) if self.withholding else pages
        if not self.has_pages:
            raise UserError("This release has no highlights. Run the stage justify.")
        with detect_deleted_files(self.tables):
            return PageTables.read(self.tables)

    @property
    def has_pages(self) -> bool:
        return "highlights" in self.tables or "justifications" in self.tables

    @cached_property
    def ranking_model(self) -> RankingModel:
        if self.unfiltered:
            return self.unfiltered.ranking_model.remove_items(self.unavailable_ids)
        require_ranker_table(self.tables, "ranker_items")
        with detect_deleted_files(self.tables):  # `items` is newer than the model if `recommend` has not run since
            return RankingModel.read(self.tables).remove_items(read_unavailable_ids(self.tables))

    @property
    def has_ranking_model(self) -> bool:
        return "ranker_items" in self.tables

    def load_tables(self) -> None:
        """Evaluate the cached properties, so that the first query does not pay for loading."""
        if "candidates" in self.tables:
            self.explainer  # noqa: B018
        if self.has_pages:
            self.pages  # noqa: B018

    def filter_rows(self, table_name: str, rows: pl.DataFrame) -> pl.DataFrame:
        return self.withholding.filter_table(table_name, rows.lazy()).collect() if self.withholding else rows


def open_snapshot(release: Release, user_ids: pl.Series | None = None) -> Snapshot:
    """Return the snapshot of `release`, without any exclusions. It loads nothing yet."""
    cache = release.results["justify"].cache if "justify" in release.results else {}
    tables = release.tables | {name: table for name, table in cache.items() if table.can_be_mapped}
    return Snapshot(tables, Exclude(), user_ids, should_check_generated(release))


def apply_exclusions(snapshot: Snapshot, release: Release, exclusions: Exclusions) -> Snapshot:
    """Return a copy of `snapshot`, which is of `release`, that withholds `exclusions` instead of any earlier ones."""
    withholding = build_withholding(release, exclusions)
    return replace(
        snapshot, exclude=exclusions.quotes, withholding=withholding, unfiltered=snapshot.unfiltered or snapshot
    )


class ExclusionWatcher:
    """Stays on one release until it contains text that was excluded after it was published.

    It then withholds the text, and switches to the next published release. It also stops recommending the items that
    the latest release marks as unavailable. It needs only read access.
    """

    def __init__(self, store: Store, release: Release, user_ids: pl.Series | None) -> None:
        self._store = store
        self._user_ids = user_ids
        self._lock = threading.Lock()
        self._polled_at = monotonic()
        self._open_release(release)

    def get_snapshot(self, poll_now: bool) -> Snapshot:
        """Return the current snapshot. Poll the store first if `poll_now` is set or `POLL_SECONDS` have passed."""
        interval = 0 if poll_now else POLL_SECONDS
        if monotonic() - self._polled_at >= interval:
            with self._lock:  # so that no thread reads the old snapshot while another one polls
                if monotonic() - self._polled_at >= interval:
                    with suppress(OSError, ReleaseDeletedError):  # the next poll tries again
                        self._poll_store()
                    self._polled_at = monotonic()
        return self._snapshot

    def _poll_store(self) -> None:
        if self._list_record_paths() not in ([], self._record_paths):
            self._apply_exclusions(self._release, self._snapshot)
        latest_number = max(self._store.list_release_numbers(), default=0)
        if self._snapshot.withholding and latest_number > self._release.number:
            self._open_release(self._store.read_latest_release())
            self._snapshot.load_tables()
        elif latest_number > self._availability_number:
            self._apply_availability(self._store.read_latest_release())

    def _list_record_paths(self) -> list[Path]:
        return list_exclusion_files(self._store)[-1:]

    def _open_release(self, release: Release) -> None:
        self._apply_exclusions(release, open_snapshot(release, self._user_ids))
        self._availability_number = release.number  # the release whose unavailable items are applied

    def _apply_exclusions(self, release: Release, snapshot: Snapshot) -> None:
        record_paths = self._list_record_paths()
        self._snapshot = apply_exclusions(snapshot, release, read_exclusions(self._store))
        self._release = release
        self._record_paths = record_paths

    def _apply_availability(self, latest: Release) -> None:
        unavailable_ids = read_unavailable_ids(latest.tables)
        if unavailable_ids != self._snapshot.unavailable_ids:
            self._snapshot = replace(self._snapshot, unavailable_ids=unavailable_ids)
        self._availability_number = latest.number
