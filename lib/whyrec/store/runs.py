"""A run that waits to be published: its base release, its input files and its results."""

import shlex
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote, unquote

from pydantic import BaseModel, Field

from whyrec.io import filesystem
from whyrec.store.releases import Release, Store
from whyrec.store.results import Recency, Result

UNNAMED_RUN = "held"  # the file name of the run that waits without a --run
REFUSED_RUN = "refused"  # the name under which a run without one waits after a check has failed


class RunRecord(BaseModel):
    """A run's JSON file. The field names are part of the store format."""

    base: dict[str, str] | None = None  # by stage, the directory name of the base release's result
    made: dict[str, str] = {}  # by stage, the directory name of the run's own result
    base_recency: dict[str, Recency] = {}
    made_recency: dict[str, Recency] = {}
    arguments: list[str] | None = None  # the inputs as the user specified them
    inputs: dict[str, list[tuple[str, int, tuple[int, str]]]] | None = None  # the sources that they resolved to
    listed_at: datetime | None = None
    published: bool = False
    saved_at: datetime = Field(default_factory=lambda: datetime.now(UTC))


@dataclass
class Run:
    store: Store
    name: str | None  # None for a run that publishes when it ends, and so is never saved
    record: RunRecord

    @classmethod
    def open(cls, store: Store, name: str | None) -> "Run":
        run = cls(store, name, RunRecord())
        if name:
            with suppress(FileNotFoundError):
                run.record = RunRecord.model_validate_json(run.path.read_bytes())
        return run

    @classmethod
    def list_all(cls, store: Store) -> list["Run"]:
        return [cls.open(store, unquote(path.stem)) for path in sorted(store.data_directory.glob("runs/*.json"))]

    @property
    def path(self) -> Path:
        return self.store.data_directory / "runs" / f"{quote(self.name or '', safe='')}.json"

    @property
    def is_waiting(self) -> bool:
        return bool(self.record.made) and not self.record.published

    @property
    def directory_names(self) -> set[str]:
        """The directory names of the results that the run still needs."""
        return set() if self.record.published else {*self.record.made.values(), *(self.record.base or {}).values()}

    def format_command(self, subcommand: str) -> str:
        """Return the command line that applies `subcommand` to this run."""
        run_option = f" --run {shlex.quote(self.name)}" if self.name and self.name != UNNAMED_RUN else ""
        return f"whyrec {subcommand} {self.store.quoted_root}{run_option}"

    def open_results(self) -> dict[str, Result]:
        """Open the run's own results, by stage."""
        return self.store.open_results(self.record.made, self.record.made_recency)

    def build_release(self) -> Release:
        """Return the base release with the run's own results merged in."""
        return Release(self.store.open_results(self.record.base or {}, self.record.base_recency) | self.open_results())

    def set_base_release(self, release: Release) -> None:
        self.record.base = release.directory_names
        self.record.base_recency = release.recency
        self.save()

    def add_result(self, result: Result) -> None:
        stage = result.manifest.stage
        self.record.made[stage] = result.directory.name
        self.record.made_recency[stage] = result.recency
        self.save()

    def drop_stages(self, *stages: str) -> None:
        self.record.made = {stage: name for stage, name in self.record.made.items() if stage not in stages}
        self.save()

    def save(self) -> None:
        if self.name:
            self.record.saved_at = datetime.now(UTC)
            filesystem.write_text(self.path, self.record.model_dump_json(indent=2))
