"""Show progress on stderr: a progress bar in a terminal, and periodic lines in a log."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, Progress, TimeElapsedColumn

from whyrec.util.messages import log_info

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_POLL_SECONDS = 0.5
_LOG_SECONDS = 10

_console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


@contextmanager
def show_progress(stage: str, get_session: Callable[[], "SparkSession | None"]) -> Iterator[None]:
    """Show the task counts of the active Spark stages, once `get_session` returns a session."""
    start_time = time.monotonic()
    finished = threading.Event()
    columns = stage, BarColumn(), "{task.description}", TimeElapsedColumn()
    bar = Progress(*columns, console=_console, transient=True, disable=not _console.is_terminal)

    def poll_tasks() -> None:
        task = bar.add_task("", total=None)
        last_log_time = start_time
        while not finished.wait(_POLL_SECONDS):
            completed, total = _count_tasks(get_session())
            bar.update(
                task,
                completed=completed,
                total=total or None,
                description=f"{completed}/{total} tasks" if total else "",
            )
            if not _console.is_terminal and total and time.monotonic() - last_log_time > _LOG_SECONDS:
                last_log_time = time.monotonic()
                log_info(
                    f"{stage}: {completed}/{total} tasks of the current step, after {last_log_time - start_time:.0f} s"
                )

    poller = threading.Thread(target=poll_tasks, daemon=True)
    with bar:
        poller.start()
        try:
            yield
        finally:
            finished.set()
            poller.join()
    log_info(f"{stage}: done in {time.monotonic() - start_time:.1f} s")


def _count_tasks(spark: "SparkSession | None") -> tuple[int, int]:
    """Return the completed and the total task count of the active Spark stages."""
    with suppress(AttributeError, NotImplementedError):  # there is no session yet, or it is Spark Connect's
        tracker = spark.sparkContext.statusTracker()  # type: ignore[union-attr]
        steps = list(filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds())))
        return sum(step.numCompletedTasks for step in steps), sum(step.numTasks for step in steps)
    return 0, 0
