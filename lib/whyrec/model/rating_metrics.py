"""Rating errors, and the baseline of a mean plus a bias for each user and item."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from whyrec.util.arrays import Array

_SHRINKAGE = {"item": 10, "user": 15}  # ridge penalties: pseudo-counts of ratings at the mean
_SWEEPS = 4


@dataclass(frozen=True)
class Biases:
    mean: float
    user: Array  # row 0 is for unknown ids
    item: Array

    def predict(self, user: Array, item: Array) -> Array:
        return self.mean + self.user[user] + self.item[item]


def fit_biases(batches: Callable[[], Iterable[pl.DataFrame]], users: int, items: int) -> Biases:
    """Fit by alternating least squares. `batches` yields (user, item, rating) and is reread each half sweep."""

    def iter_columns() -> Iterable[list[Array]]:
        return ([column.to_numpy() for column in rows] for rows in batches())

    total, count = np.sum(
        [(0, 0), *((rating.sum(dtype=float), len(rating)) for _, _, rating in iter_columns())], axis=0
    )
    biases = Biases(float(total / max(1, count)), np.zeros(users), np.zeros(items))
    for entity in [*_SHRINKAGE] * _SWEEPS:
        entity_biases = getattr(biases, entity)
        entity_biases[:] = 0
        sums = np.zeros_like(entity_biases)
        counts = np.full_like(entity_biases, _SHRINKAGE[entity])
        for user, item, rating in iter_columns():
            ids = user if entity == "user" else item
            np.add.at(sums, ids, rating - biases.predict(user, item))
            np.add.at(counts, ids, 1)
        entity_biases[1:] = (sums / counts)[1:]
    return biases


def compute_rating_metrics(rows: pl.DataFrame) -> dict[str, float]:
    """Return RMSE and MAE over the rows that have both `rating` and `predicted_rating`."""
    errors = (rows["predicted_rating"] - rows["rating"]).drop_nulls().cast(pl.Float64).to_numpy()
    return {"RMSE": float(np.sqrt(np.mean(errors**2))), "MAE": float(np.abs(errors).mean())} if len(errors) else {}
