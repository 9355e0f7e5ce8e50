"""Every committed result in a store, whether or not a release or a run lists it."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from whyrec.store.releases import Store
from whyrec.store.results import MANIFEST_FILE, Result
from whyrec.util.errors import ReleaseDeletedError

Source = TypeVar("Source")
Value = TypeVar("Value")


def map_existing(read: Callable[[Source], Value], sources: Iterable[Source]) -> list[Value]:
    """Apply `read` to each of the `sources`, and skip those whose files a concurrent `gc` has deleted."""
    values = []
    for source in sources:
        with suppress(ReleaseDeletedError, FileNotFoundError):
            values.append(read(source))
    return values


def list_results(store: Store, stage: str = "*") -> list[Result]:
    return map_existing(
        Result.open, sorted(path.parent for path in store.results_directory.glob(f"{stage}-*/{MANIFEST_FILE}"))
    )
