"""The output directory: all results, and the numbered releases that list them. The highest number is the latest."""

import os
import secrets
import shlex
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from whyrec.io import filesystem
from whyrec.store.migrations import manifests
from whyrec.store.results import DELETION_MARKER_PREFIX, Recency, Result, StoredTable, UncommittedResult
from whyrec.store.view_paths import has_location
from whyrec.store.views import VIEWS_HEADER, build_views_sql
from whyrec.util.errors import ReleaseDeletedError, UserError

STORE_FORMAT = 1
DATA_DIRECTORY = "whyrec-store"
RELEASE_FILE = "release.json"


class _FormatHeader(BaseModel):
    format: int


class _ReleaseRecord(_FormatHeader):
    published_at: datetime
    previous: int | None  # the release that a rollback returns to
    results: dict[str, str]  # each stage's directory name
    recency: dict[str, Recency] = {}
    retention: dict[str, float] = {}


@dataclass(frozen=True)
class Release:
    """One result for each stage. An unpublished release describes a run's or a repair's current state."""

    results: dict[str, Result]  # by stage
    number: int = 0  # 0 unless it is published
    published_at: datetime | None = None
    previous: int | None = None
    # Each measure of the input that is below its highest value in earlier releases, as a share of that value.
    retention: dict[str, float] = field(default_factory=dict)

    @property
    def tables(self) -> dict[str, StoredTable]:
        return {name: table for result in self.results.values() for name, table in result.tables.items()}

    @property
    def directory_names(self) -> dict[str, str]:
        return {stage: result.directory.name for stage, result in self.results.items()}

    @property
    def recency(self) -> dict[str, Recency]:
        return {stage: result.recency for stage, result in self.results.items()}

    @property
    def producers(self) -> dict[str, Result]:
        """Return the result that holds each table, by table name."""
        return {name: result for result in self.results.values() for name in result.manifest.tables}

    def get_table(self, name: str) -> StoredTable:
        if name not in self.tables:
            raise UserError(f"The latest release has no table `{name}`. Run the stage that writes it.")
        return self.tables[name]

    def merge_results(self, results: Iterable[Result]) -> "Release":
        """Return an unpublished release in which `results` replace those of the same stages."""
        return Release(self.results | {result.manifest.stage: result for result in results})

    def drop_stages(self, *stages: str) -> "Release":
        return Release({stage: result for stage, result in self.results.items() if stage not in stages})

    def supersedes(self, result: Result) -> bool:
        """Return whether this release has a newer result of the same stage as `result`."""
        current = self.results.get(result.manifest.stage)
        return current is not None and current.key != result.key and current.recency > result.recency

    def get_data_time(self, tables: Iterable[str]) -> datetime:
        """Return the latest time at which the input files behind `tables` were listed."""
        return max(self.producers[name].recency.data_at for name in tables)

    def get_model_fingerprint(self, result: Result) -> str:
        """Return the fingerprint of the training that `result` derives from, or "" if it uses no model."""
        training = self.results.get("train")
        return manifests.get_model_fingerprint(result.manifest, training.manifest if training else None)

    def attach_model_fingerprint(self, result: Result) -> Result:
        """Return `result` with its model's fingerprint in the manifest, so that it holds in another release too."""
        return replace(
            result, manifest=result.manifest.model_copy(update={"model": self.get_model_fingerprint(result)})
        )

    def is_stale(self, result: Result) -> bool:
        """Return whether a direct or transitive input of `result` has been replaced in this release."""
        producers = self.producers
        return any(
            name not in producers
            or producers[name].manifest.fingerprint != fingerprint
            or self.is_stale(producers[name])
            for name, fingerprint in result.manifest.inputs.items()
        )


def _build_foreign_file_error(path: Path) -> UserError:
    return UserError(f"{path} was not written by whyrec. Move it away, or choose another --out.")


class Store:
    def __init__(self, root: Path | str) -> None:
        self.root = filesystem.resolve_path(root)
        self.data_directory = self.root / DATA_DIRECTORY
        self.results_directory = self.data_directory / "results"
        self._current_link = self.root / "current"
        self._views_path = self.root / "views.sql"

    @property
    def address(self) -> str:
        """The path or URL at which readers find the latest release."""
        has_link = filesystem.is_local(self.root) and self._current_link.is_symlink()
        return filesystem.format_address(self._current_link if has_link else self._views_path)

    @property
    def quoted_root(self) -> str:
        """The root's address, shell-quoted for a command in a message."""
        return shlex.quote(filesystem.format_address(self.root))

    def require_existing(self) -> "Store":
        if not self.data_directory.exists():
            raise UserError(
                f"{self.root} holds no results of whyrec's. Name the directory that a run was given as --out."
            )
        return self

    def prepare(self) -> None:
        """Create the directory. Raise `UserError` if a publish would replace a file that whyrec did not write."""
        filesystem.require_exclusive_create(self.root)
        try:
            self._reject_foreign_files()
            filesystem.make_directory(self.results_directory)
            self.read_latest_release()
            self._relocate_views()
        except OSError as error:
            raise UserError(f"Cannot write to {self.root}: {error.strerror or error}. Choose another --out.") from None

    def _reject_foreign_files(self) -> None:
        views = self._views_path
        if views.exists() and not (views.is_file() and views.read_bytes().startswith(VIEWS_HEADER)):
            raise _build_foreign_file_error(views)
        link = self._current_link
        # Existence is tested first, because a concurrent first publish may create the link at any moment.
        has_entry = filesystem.is_local(self.root) and os.path.lexists(link)
        if has_entry and not (link.is_symlink() and link.readlink().parts[0] == DATA_DIRECTORY):
            raise _build_foreign_file_error(link)

    def find_result(self, key: str) -> Result | None:
        """Return a committed, complete result with `key`, if any. The caller must hold a lease on `key`."""
        for directory in sorted(self.results_directory.glob(f"{key}-*")):
            with suppress(FileNotFoundError):  # it is unfinished, or being deleted
                if any(directory.glob(f"{DELETION_MARKER_PREFIX}*")):
                    continue
                result = Result.open(directory)
                if result.is_complete:
                    return result
        return None

    def create_uncommitted_result(self, stage: str, fingerprint: str) -> UncommittedResult:
        return UncommittedResult(self.results_directory / f"{stage}-{fingerprint}-{secrets.token_hex(4)}", fingerprint)

    def open_results(self, directories: Mapping[str, str], recency: Mapping[str, Recency]) -> dict[str, Result]:
        try:
            return {
                stage: Result.open(self.results_directory / name, recency.get(stage))
                for stage, name in directories.items()
            }
        except FileNotFoundError as error:
            raise ReleaseDeletedError(error.filename or error) from None

    def get_release_directory(self, number: int) -> Path:
        return self.data_directory / "releases" / f"{number:06}"

    def list_release_numbers(self) -> list[int]:
        return sorted(int(path.parent.name) for path in self.data_directory.glob(f"releases/[0-9]*/{RELEASE_FILE}"))

    def read_release(self, number: int) -> Release:
        path = self.get_release_directory(number) / RELEASE_FILE
        try:
            content = path.read_bytes()
            version = _FormatHeader.model_validate_json(content).format
            if version != STORE_FORMAT:
                raise UserError(
                    f"{self.root} has store format {version}; this whyrec reads {STORE_FORMAT}. Upgrade whyrec."
                )
            record = _ReleaseRecord.model_validate_json(content)
        except FileNotFoundError:
            raise ReleaseDeletedError(path.parent) from None
        except ValidationError:
            raise UserError(f"{path} is damaged. Restore it, or delete it to return to the release before.") from None
        results = self.open_results(record.results, record.recency)
        return Release(results, number, record.published_at, record.previous, record.retention)

    def read_latest_release(self) -> Release:
        """Return the latest release, which is empty before the first publish."""
        while numbers := self.list_release_numbers():
            try:
                return self.read_release(numbers[-1])
            except ReleaseDeletedError:
                if self.list_release_numbers() == numbers:  # else a newer one has replaced it meanwhile
                    raise
        return Release({})

    def read_preceding_release(self, release: Release) -> Release | None:
        """Return the release that was the latest until `release` was published, unless gc has deleted it."""
        with suppress(ReleaseDeletedError):
            return self.read_release(release.number - 1)
        return None

    def require_published_release(self) -> Release:
        """Return the latest release. Raise `UserError` if there is none."""
        release = self.read_latest_release()
        if release.number:
            self._relocate_views()
            return release
        raise UserError(f"Nothing has been published in {self.root}. Run `whyrec run INPUT --out DIR` first.")

    def _relocate_views(self) -> None:
        """Write the views again if they name another directory, as they do in a copy or after a move."""
        with suppress(OSError):  # a reader may have no permission to write
            if not has_location(self._views_path.read_text(encoding="utf-8"), self.results_directory):
                self.expose_latest_release()

    def lock(self) -> AbstractContextManager[object]:
        """Return the publish lock, which the OS frees if its holder dies. On S3, conditional writes replace it."""
        return FileLock(self.data_directory / "publish.lock") if filesystem.is_local(self.root) else nullcontext()

    def append_release(self, release: Release) -> bool:
        """Write `release`, or return False if a concurrent job has taken its number.

        Only `publish.publishing` calls this, while it holds the lock.
        """
        if max(self.list_release_numbers(), default=0) >= release.number:
            return False
        for result in release.results.values():
            if not result.is_complete:
                raise UserError(
                    f"Files are missing from {result.directory}. Run the stage {result.manifest.stage} again."
                )
        directory = self.get_release_directory(release.number)
        if filesystem.is_local(directory):
            filesystem.remove_path(directory)  # the links of a publish that was killed
            filesystem.make_directory(directory)
            with suppress(filesystem.SymlinksUnsupportedError):
                for name, table in release.tables.items():  # relative, so that the store can be moved
                    target = Path("../..") / table.directory.relative_to(self.data_directory)
                    filesystem.create_symlink(directory / name, target)
        record = _ReleaseRecord(
            format=STORE_FORMAT,
            published_at=datetime.now(UTC),
            previous=release.previous,
            results=release.directory_names,
            recency=release.recency,
            retention=release.retention,
        )
        with suppress(FileExistsError):
            filesystem.create_exclusive(directory / RELEASE_FILE, record.model_dump_json(indent=2))
            return True
        return False

    def is_exposed(self, path: Path) -> bool:
        """Return whether `current` or the views lead to `path`, which after a failed publish may be an old release."""
        if filesystem.is_local(self.root) and self._current_link.resolve() == path:
            return True
        return self._views_path.exists() and f"/{path.name}/" in self._views_path.read_text(encoding="utf-8")

    def expose_latest_release(self) -> Release:
        """Point `current` and the views at the latest release, and return it."""
        with self.lock():
            latest = self.read_latest_release()
            while latest.number:
                if filesystem.is_local(self.root):
                    self._link_current(latest)
                filesystem.write_text(self._views_path, build_views_sql(latest.tables))
                if (
                    self.list_release_numbers()[-1] == latest.number
                ):  # on S3, a concurrent job may have published meanwhile
                    break
                latest = self.read_latest_release()
        return latest

    def _link_current(self, release: Release) -> None:
        try:
            with filesystem.replace_atomically(self._current_link) as path:
                filesystem.create_symlink(path, self.get_release_directory(release.number).relative_to(self.root))
        except filesystem.SymlinksUnsupportedError:
            self._current_link.unlink(missing_ok=True)  # if another host made one, it would serve an older release
