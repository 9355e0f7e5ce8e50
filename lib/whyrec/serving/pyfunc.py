"""A release as an MLflow pyfunc model. It holds Parquet and safetensors, and no pickle."""

import tempfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from whyrec.config.sections import Exclude
from whyrec.io.filesystem import copy_files
from whyrec.serving.json_values import stringify_ids
from whyrec.serving.pages import PageTables
from whyrec.serving.reader import SERVED_TABLES, ReleaseReader
from whyrec.serving.snapshots import Snapshot
from whyrec.serving.tables import detect_deleted_files, require_candidates
from whyrec.store.output import write_part
from whyrec.store.results import StoredTable, TableSize

_REQUEST_FIELDS = ("user_id", "item_id")


def save_pyfunc(tables: Mapping[str, StoredTable], target: Path) -> None:
    """Save the served subset of `tables` as an MLflow model in the directory `target`."""
    import mlflow.pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    require_candidates(tables)
    input_schema = Schema([ColSpec("string", name, required=False) for name in _REQUEST_FIELDS])
    with tempfile.TemporaryDirectory() as staging_directory, detect_deleted_files(tables):
        for name in tables.keys() & SERVED_TABLES:
            copy_files(tables[name].directory, Path(staging_directory, "tables", name))
            tables[name].require_complete()
        for name, rows in vars(PageTables.read(tables)).items():
            write_part(rows, Path(staging_directory, "tables", name, "part-0.parquet"))
        mlflow.pyfunc.save_model(
            str(target),
            loader_module=__name__,
            data_path=f"{staging_directory}/tables",
            signature=ModelSignature(input_schema),
            input_example=[{"user_id": "someone", "item_id": "something"}],
            # whyrec is not on PyPI, so listing it could install a third party's package of the same name.
            pip_requirements=[f"{name}=={version(name)}" for name in ("polars", "numba")],
        )


class _ReleaseModel:
    def __init__(self, reader: ReleaseReader, has_pages: bool) -> None:
        self._reader = reader
        self._has_pages = has_pages

    def predict(self, model_input: Any, params: Any = None) -> list[dict[str, Any]]:
        """Explain each row of `model_input` or, if it has no `item_id` column, return each user's recommendations.

        If it has no `user_id` column, each prediction also has the item's `page` and its `highlights` rows.
        """
        request = _parse_request(model_input)
        rows = pl.concat([pl.DataFrame(schema={"user_id": pl.String}), request], how="diagonal_relaxed")
        if "item_id" not in request:
            return [stringify_ids(row) for user_id in rows["user_id"] for row in self._reader.recommend(user_id)]
        predictions = list(map(stringify_ids, self._reader.explain_pairs(rows).to_dicts()))
        if self._has_pages and "user_id" not in request:
            for prediction in predictions:
                prediction["page"] = stringify_ids(self._reader.get_page(prediction["item_id"]))
                prediction["highlights"] = stringify_ids(self._reader.highlights(prediction["item_id"]))
        return predictions


def _parse_request(model_input: Any) -> pl.DataFrame:
    """Return `model_input` as a frame. If it is malformed, raise an exception that MLflow's server reports as 400."""
    import pandas as pd
    from mlflow.exceptions import MlflowException

    request = pd.DataFrame(model_input).filter(_REQUEST_FIELDS)
    for name, values in request.items():
        if not values.map(pd.api.types.is_scalar).all():
            raise MlflowException.invalid_parameter_value(f"`{name}` must be a single id in each record.")
    if request.columns.empty or (len(request) and request.isna().all(axis=None)):
        raise MlflowException.invalid_parameter_value("A request needs the field `user_id`, `item_id`, or both.")
    return pl.DataFrame(request)


def _load_pyfunc(path: str) -> _ReleaseModel:
    """Load the model at `path`. MLflow calls this function by name."""
    tables = {directory.name: StoredTable(directory, TableSize(), "") for directory in Path(path).iterdir()}
    snapshot = Snapshot(tables, Exclude())  # this model generates no sentences, so it needs no exclusions
    reader = ReleaseReader(lambda _: snapshot)
    return _ReleaseModel(reader.preload_tables(), snapshot.has_pages)
