"""A saved model's metadata, and the mapping from its user and item ids to embedding rows."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl
from pydantic import BaseModel

from whyrec.io.filesystem import read_parquet
from whyrec.model.forward_pass import PeterConfig
from whyrec.util.arrays import Array
from whyrec.util.errors import UserError
from whyrec.util.hashing import HashIndex

FORMAT = 1
WEIGHTS_FILE = "weights.safetensors"


class ModelMetadata(BaseModel):
    format: int
    shape: PeterConfig
    rating_range: tuple[float, float] | None

    @classmethod
    def read(cls, directory: Path) -> "ModelMetadata":
        description = cls.model_validate_json((directory / "model.json").read_bytes())
        if description.format != FORMAT:
            raise UserError(
                f"{directory} has model format {description.format}; this whyrec reads {FORMAT}. Upgrade whyrec."
            )
        return description


@dataclass(frozen=True)
class Ids:
    users: pl.Series  # the id of each embedding row from 1; row 0 is for unknown ids
    items: pl.Series

    @classmethod
    def read(cls, directory: Path) -> "Ids":
        return cls(*(read_parquet(directory / f"{name}.parquet").to_series() for name in ("users", "items")))

    @cached_property
    def _lookups(self) -> tuple[HashIndex, HashIndex]:
        return HashIndex(self.users), HashIndex(self.items)

    def find_rows(self, users: pl.Series, items: pl.Series) -> tuple[Array, Array]:
        """Return the embedding rows of `users` and of `items`, with 0 for an unknown id."""
        user_lookup, item_lookup = self._lookups
        return user_lookup.find(users) + 1, item_lookup.find(items) + 1
