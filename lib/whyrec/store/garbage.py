"""Find and delete what no retained release, waiting run or running job needs."""

import errno
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from whyrec.io import filesystem
from whyrec.store import exclusions
from whyrec.store.leases import LeaseRecord, read_leases
from whyrec.store.releases import RELEASE_FILE, Release, Store
from whyrec.store.results import DELETION_MARKER_PREFIX, MANIFEST_FILE, get_result_key
from whyrec.store.runs import Run
from whyrec.util.errors import ReleaseDeletedError, UserError

_SUPERSEDED_RUN_RETENTION = timedelta(days=14)
_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT)


def find_garbage(store: Store, keep: int, grace: timedelta) -> list[Path]:
    """Return the paths to delete, retaining the latest release and those that `keep - 1` rollbacks reach.

    Unfinished work is retained until it has been idle for `grace`.
    """
    # Listed first, so that a result that is created from now on is not a candidate.
    result_directories = sorted(store.results_directory.glob("*"))
    leases = read_leases(store)
    runs = Run.list_all(store)
    now = datetime.now(UTC)
    retained_releases = _list_retained_releases(store, keep)
    ended_runs = [run for run in runs if _has_ended(run, retained_releases[0], now - run.record.saved_at, grace)]
    active_runs = [run for run in runs if run not in ended_runs]

    garbage = _find_expired_releases(store, retained_releases)
    garbage += [run.path for run in ended_runs]
    garbage += [path for path, lease in leases.items() if not lease.is_live(grace)]
    garbage += exclusions.list_exclusion_files(store)[:-1]

    idle_since = now - grace
    leased_keys = _collect_leased_keys(leases.values(), grace)
    referenced_names = _collect_referenced_names(active_runs, retained_releases)
    for directory in result_directories:
        is_needed = directory.name in referenced_names or get_result_key(directory.name) in leased_keys
        if not is_needed and ((directory / MANIFEST_FILE).exists() or _is_idle(directory, idle_since)):
            garbage.append(directory)
    for checkpoint in sorted(store.data_directory.glob("checkpoints/*.safetensors")):
        if f"train-{checkpoint.stem}" not in leased_keys and _is_idle(checkpoint, idle_since):
            garbage.append(checkpoint)
    return garbage


def _list_retained_releases(store: Store, max_count: int) -> list[Release]:
    """Return the latest release, followed by those that successive rollbacks reach."""
    releases = [store.read_latest_release()]
    while len(releases) < max_count and releases[-1].previous in store.list_release_numbers():
        releases.append(store.read_release(releases[-1].previous or 0))
    return releases


def _find_expired_releases(store: Store, retained_releases: list[Release]) -> list[Path]:
    latest_number = retained_releases[0].number
    retained_directories = {store.get_release_directory(release.number) for release in retained_releases}
    directories = sorted(store.data_directory.glob("releases/[0-9]*"))
    return [path for path in directories if int(path.name) < latest_number and path not in retained_directories]


def _is_idle(path: Path, since: datetime) -> bool:
    """Return whether nothing at or under `path` has been modified at or after `since`."""
    files = [path] if path.is_file() else filesystem.list_files(path)
    return all(filesystem.get_modified_time(file) < since.timestamp() for file in files or [path])


def _has_ended(run: Run, latest: Release, age: timedelta, grace: timedelta) -> bool:
    if not run.is_waiting:
        return age >= grace
    # Such as a scheduled run that failed: later runs have superseded all its results, so its publish would be refused.
    return age > _SUPERSEDED_RUN_RETENTION and all(map(latest.supersedes, run.open_results().values()))


def _collect_leased_keys(leases: Iterable[LeaseRecord], grace: timedelta) -> set[str]:
    return {key for lease in leases if lease.is_live(grace) for key in lease.keys}


def _collect_referenced_names(runs: Iterable[Run], releases: Iterable[Release]) -> set[str]:
    """Return the directory names of the results that `runs` and `releases` list."""
    return set().union(
        *(run.directory_names for run in runs), *(release.directory_names.values() for release in releases)
    )


def delete_garbage(store: Store, garbage: list[Path], grace: timedelta) -> list[Path]:
    """Delete `garbage`, except the results that a job has leased since it was found. Return the deleted paths."""
    marker_name = f"{DELETION_MARKER_PREFIX}{secrets.token_hex(4)}"
    try:
        if _try_mark_results(store, garbage, marker_name):
            return _delete_unreferenced(store, garbage, grace, marker_name)
        # Markers protect a job that reuses a result meanwhile, and on a full disk no job can write its lease.
        deleted = _delete_unreferenced(
            store, [path for path in garbage if not store.is_exposed(path)], grace, marker_name
        )
        remaining = [path for path in garbage if path not in deleted]
        if _try_mark_results(store, remaining, marker_name):
            deleted += _delete_unreferenced(store, remaining, grace, marker_name)
        return deleted
    except PermissionError as error:
        raise UserError(f"{error} gc has stopped there.") from None


def _try_mark_results(store: Store, garbage: list[Path], marker_name: str) -> bool:
    """Make all the writes that precede a deletion. Return False if the disk is full."""
    try:
        store.expose_latest_release()  # a publish may have been killed before it moved `current`
        for directory in (path for path in garbage if path.parent == store.results_directory):
            with suppress(FileNotFoundError):  # a concurrent gc has just deleted it
                filesystem.write_text(directory / marker_name, "")
    except OSError as error:
        if error.errno not in _DISK_FULL_ERRNOS:
            raise
        return False
    return True


def _delete_unreferenced(store: Store, garbage: list[Path], grace: timedelta, marker_name: str) -> list[Path]:
    results = [path for path in garbage if path.parent == store.results_directory]
    deleted = [path for path in garbage if path not in results]
    for path in deleted:
        if path.is_dir():
            filesystem.remove_path(
                path / RELEASE_FILE
            )  # first, so that a partly deleted release is never read as complete
        filesystem.remove_path(path)
    # Read the holders in the order in which a result passes from one holder to the next.
    leased_keys = _collect_leased_keys(read_leases(store).values(), grace)
    referenced_names = _collect_referenced_names(Run.list_all(store), _read_all_releases(store))
    for directory in results:
        if directory.name in referenced_names or get_result_key(directory.name) in leased_keys:
            filesystem.remove_path(directory / marker_name)
        else:
            filesystem.remove_path(_hide_result(directory))
            deleted.append(directory)
    return deleted


def _hide_result(directory: Path) -> Path:
    """Rename a result before its deletion, so that a reader's glob never matches only some of a table's parts."""
    filesystem.remove_path(directory / MANIFEST_FILE)
    if filesystem.is_local(directory):
        with suppress(OSError):  # a concurrent gc has renamed it, or the disk is too full
            return directory.rename(directory.with_name(f"{directory.name}.deleted"))
    return directory


def _read_all_releases(store: Store) -> Iterator[Release]:
    for number in store.list_release_numbers():
        with suppress(ReleaseDeletedError):  # by a concurrent gc
            yield store.read_release(number)
