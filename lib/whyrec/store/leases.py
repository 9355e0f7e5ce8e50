"""Leases list the results that each running job needs, so that `gc` does not delete them.

A job writes its lease and then looks for the files. `gc` marks or unlists files and then reads the leases. So one of
the two always sees the other, with no lock.
"""

import secrets
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import BaseModel

from whyrec.io import filesystem
from whyrec.store.releases import Release, Store
from whyrec.store.results import get_result_key
from whyrec.store.runs import Run
from whyrec.util.errors import ReleaseDeletedError

_HEARTBEAT_INTERVAL = timedelta(minutes=1)
_HEARTBEAT_TIMEOUT = 5 * _HEARTBEAT_INTERVAL


class LeaseRecord(BaseModel):
    keys: set[str]  # as `Result.key`
    renewed_at: datetime
    is_running: bool

    def is_live(self, grace: timedelta) -> bool:
        timeout = max(grace, _HEARTBEAT_TIMEOUT) if self.is_running else grace
        return datetime.now(UTC) - self.renewed_at < timeout


class Lease:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._path = store.data_directory / "leases" / f"{secrets.token_hex(8)}.json"
        self._input_keys = set[str]()
        self._output_keys = set[str]()
        self._write_lock = threading.Lock()

    def hold_output(self, key: str) -> None:
        """Protect the results with `key`. Call it before looking for such a result or starting to write one."""
        self._output_keys = self._output_keys | {key}
        self._renew()

    def _hold_inputs(self, directory_names: Iterable[str]) -> None:
        keys = set(map(get_result_key, directory_names))
        if not keys.issubset(self._input_keys | self._output_keys):
            self._input_keys = self._input_keys | keys
            self._renew()

    def hold_run(self, name: str) -> Run:
        """Open the run `name`, and protect its results and those of its base release."""
        while True:
            run = Run.open(self._store, name)
            self._hold_inputs(run.directory_names)
            if Run.open(self._store, name).directory_names == run.directory_names:
                return run

    def hold_release(self, number: int | None) -> Release | None:
        """Return release `number` and protect its results. Return None if it does not exist, or was just deleted."""
        with suppress(ReleaseDeletedError):
            if number and number in self._store.list_release_numbers():
                release = self._store.read_release(number)
                self._hold_inputs(release.directory_names.values())
                return release if number in self._store.list_release_numbers() else None
        return None

    def hold_latest(self) -> Release:
        """Return the latest release and protect its results."""
        while True:
            release = self._store.read_latest_release()
            self._hold_inputs(release.directory_names.values())
            if release.number in (self._store.list_release_numbers() or [0]):
                return release

    def _renew(self) -> None:
        self._save(is_running=True)

    def _save(self, is_running: bool) -> None:
        with self._write_lock:
            keys = self._output_keys | self._input_keys if is_running else self._output_keys
            record = LeaseRecord(keys=keys, renewed_at=datetime.now(UTC), is_running=is_running)
            filesystem.write_text(self._path, record.model_dump_json())

    @classmethod
    @contextmanager
    def acquire(cls, store: Store) -> Iterator["Lease"]:
        """Yield a lease that a background thread renews.

        After a failure, the job's results stay protected for the grace period, so that a retry can reuse them.
        """
        lease = cls(store)
        stop_event = threading.Event()

        def send_heartbeats() -> None:
            while not stop_event.wait(_HEARTBEAT_INTERVAL.total_seconds()):
                with suppress(Exception):  # the next attempt may succeed; each file system has its own error classes
                    lease._renew()

        heartbeat = threading.Thread(target=send_heartbeats, daemon=True)
        heartbeat.start()
        try:
            yield lease
            lease._output_keys = set()
        finally:
            stop_event.set()
            heartbeat.join()
            with suppress(Exception):  # a lease that is left behind expires
                if lease._output_keys:
                    lease._save(is_running=False)
                else:
                    filesystem.remove_path(lease._path)


def read_leases(store: Store) -> dict[Path, LeaseRecord]:
    records = {}
    for path in store.data_directory.glob("leases/*.json"):
        with suppress(FileNotFoundError):  # its job has just ended
            records[path] = LeaseRecord.model_validate_json(path.read_bytes())
    return records
