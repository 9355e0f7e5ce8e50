"""Follow a store's latest release and exclusions, for a server that must answer without interruption."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TypeVar

from whyrec.serving.json_values import encode_json
from whyrec.serving.reader import ReleaseReader
from whyrec.serving.snapshots import Snapshot, apply_exclusions, open_snapshot
from whyrec.store.exclusions import list_exclusion_files, read_exclusions
from whyrec.store.releases import RELEASE_FILE, Release, Store
from whyrec.util.errors import ReleaseDeletedError, UserError
from whyrec.util.messages import log_info, log_warning

POLL_SECONDS = 1.0  # leaves four of the five documented seconds for loading a release
_CACHED_PAGE_COUNT = 4096  # about 20 MB
_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class LoadedRelease:
    """One release under one state of the exclusions. A response reads exactly one instance."""

    release: Release
    record: bytes  # identifies the release, even if the store is replaced by one with the same numbers
    exclusion_paths: list[Path]  # the applied record of exclusions, if any
    snapshot: Snapshot

    @property
    def reader(self) -> ReleaseReader:
        snapshot = self.snapshot  # a reference to `self` would form a cycle, and delay freeing an old release
        return ReleaseReader(lambda _: snapshot)

    @cached_property
    def encode_page(self) -> Callable[[str], bytes | None]:
        """A function that returns an item's page as JSON, or None for an unknown item. It caches recent results."""
        reader = self.reader

        @lru_cache(_CACHED_PAGE_COUNT)
        def encode_page(item_id: str) -> bytes | None:
            page = reader.get_page(item_id)
            return None if page is None else encode_json(page)

        return encode_page


class ReleaseFollower:
    """Holds the latest release in memory. A new one replaces it only when completely loaded. It never writes."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self.error: str | None = None  # of the last poll
        self.current = self._load_latest_release()

    def read(self, read_release: Callable[[LoadedRelease], _Result]) -> _Result:
        """Return `read_release(self.current)`. If `gc` has deleted its files, repeat it on the latest release."""
        while True:
            loaded = self.current
            try:
                return read_release(loaded)
            except ReleaseDeletedError:
                self.poll_store()
                if self.current is loaded:
                    raise

    def poll_store(self) -> None:
        """Apply new exclusions, and then switch to the latest release. On a failure, keep serving the current one."""
        with self._lock:
            try:
                self._refresh_exclusions()
                if self._read_latest_record() != self.current.record:
                    self.current = self._load_latest_release()
                    log_info(f"Serving release {self.current.release.number}.")
            except Exception as error:  # each file system has its own exception types
                if str(error) != self.error:
                    log_warning(f"Still serving release {self.current.release.number}: {error}")
                self.error = str(error)
            else:
                self.error = None

    @contextmanager
    def poll_in_background(self) -> Iterator[None]:
        """Poll the store in a thread every `POLL_SECONDS`, until the block ends."""
        stopped = threading.Event()

        def poll_until_stopped() -> None:
            while not stopped.wait(POLL_SECONDS):
                self.poll_store()

        thread = threading.Thread(target=poll_until_stopped, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()

    def _refresh_exclusions(self) -> None:
        current = self.current
        paths = list_exclusion_files(self._store)[-1:]
        if paths not in ([], current.exclusion_paths):  # a store that has been emptied lifts nothing
            snapshot = apply_exclusions(current.snapshot, current.release, read_exclusions(self._store))
            self.current = replace(current, exclusion_paths=paths, snapshot=snapshot)
            _preload_release(self.current)

    def _read_latest_record(self) -> bytes:
        numbers = self._store.list_release_numbers()
        if not numbers:
            raise UserError(f"Nothing has been published in {self._store.root}. Run `whyrec run INPUT --out DIR`.")
        return (self._store.get_release_directory(numbers[-1]) / RELEASE_FILE).read_bytes()

    def _load_latest_release(self) -> LoadedRelease:
        while True:
            record = self._read_latest_record()
            try:
                release = self._store.read_latest_release()
                exclusion_paths = list_exclusion_files(self._store)[-1:]
                snapshot = apply_exclusions(open_snapshot(release), release, read_exclusions(self._store))
                return _preload_release(LoadedRelease(release, record, exclusion_paths, snapshot))
            except ReleaseDeletedError:
                if self._read_latest_record() == record:  # otherwise a newer release has replaced it during the load
                    raise


def _preload_release(loaded: LoadedRelease) -> LoadedRelease:
    """Load the tables and the compiled kernels, so that no request waits for them."""
    loaded.snapshot.load_tables()
    if loaded.snapshot.has_ranking_model:
        loaded.reader.recommend_for_items([])
    return loaded
