"""Turns reviews into explained recommendations, in real reviewers' words."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from whyrec.serving.reader import ReleaseReader

Location: TypeAlias = str | PathLike[str]
Inputs: TypeAlias = "DataFrame | Location | Sequence[DataFrame | Location]"


def run(
    reviews: "Inputs | None",
    out: Location,
    items: "Inputs | None" = None,
    events: "Inputs | None" = None,
    config: Location | None = None,
    settings: Mapping[str, Any] | None = None,
    first: str | None = None,
    last: str | None = None,
    force: bool = False,
) -> "ReleaseReader":
    """Run the stages from `first` to `last` and publish them, as `whyrec run` does. Return a release reader.

    An input is a Spark DataFrame, a path or `table:catalog.db.name`, or a list of those. `config` is a TOML file or
    "paper", and `settings` is like {"group.min_size": 3}. The active session is used as it is, and is left running.
    With `force`, publish even if a check or the model gate fails. Messages go to the logger "whyrec".
    """
    from whyrec.config.loading import load_config
    from whyrec.pipeline.registry import select_stages
    from whyrec.runner import execution
    from whyrec.serving.reader import ReleaseReader
    from whyrec.store.releases import Store

    store = Store(str(out))
    loaded_config = load_config(str(config) if config else None, settings=settings)
    stages = select_stages(first, last)
    request = execution.RunRequest(
        store,
        stages,
        _as_sequence(reviews),
        _as_sequence(items),
        loaded_config,
        may_end_early=last is None,
        events=_as_sequence(events),
        force=force,
    )
    execution.run_pipeline(request)
    return ReleaseReader.from_release(store, store.require_published_release())


def open(output_directory: Location) -> "ReleaseReader":
    """Open the latest release in `output_directory`, to read tables, explain and recommend without Java."""
    from whyrec.serving.reader import ReleaseReader
    from whyrec.store.releases import Store

    store = Store(str(output_directory))
    return ReleaseReader.from_release(store, store.require_published_release()).preload_tables()


def _as_sequence(inputs: "Inputs | None") -> Sequence[Any]:
    if inputs is None:
        return []
    return inputs if isinstance(inputs, list | tuple) else [inputs]
