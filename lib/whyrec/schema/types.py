"""The classes that declare a table, and the constants that several tables share."""

from dataclasses import dataclass
from typing import Any

import polars as pl

DataType = pl.DataType | type[pl.DataType]
Schema = dict[Any, Any]  # a Polars type for each column's name
TIME = pl.Datetime("us", "UTC")
SPECIAL_TOKENS = ("<bos>", "<eos>", "<pad>", "<unk>")  # the first tokens of every vocabulary
BOS, EOS, PAD, UNK = range(len(SPECIAL_TOKENS))
UNCATEGORISED = "all"  # the category of the items that have none
EXPLANATION_SOURCES = ("none", "general", "personal")
IS_LIKED = pl.col("liking") > 2 / 3
# The denominator of a rate is the English reviews.
IS_READ = pl.col("is_english")  # of `reviews`
READ_REVIEW_COUNT = pl.col("reviews_read")  # of `items`
# Of `items`. Shops list one review under each size or colour, so most reviews of such a variant are pasted by design.
_MIN_VARIANT_REVIEWS = 3
IS_VARIANT = pl.col("reviews_pasted") >= (READ_REVIEW_COUNT / 2).clip(_MIN_VARIANT_REVIEWS)


@dataclass(frozen=True)
class Column:
    name: str
    type: DataType
    description: str


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    columns: tuple[Column, ...]
    allows_extra_columns: bool = False
    omits_arrow_metadata: bool = False  # written without Arrow's "large" type metadata, which Petastorm cannot read

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def schema(self) -> Schema:
        return {column.name: column.type for column in self.columns}

    @property
    def empty(self) -> pl.DataFrame:
        return pl.DataFrame(schema=self.schema)

    def list_extra_columns(self, stored_schema: Schema) -> list[str]:
        """Return the columns of `stored_schema` that the table does not declare."""
        return [name for name in stored_schema if name not in self.names]

    def conform(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Select and cast the declared columns of `rows`, in order. A missing column raises an error."""
        extras = [pl.exclude(self.names)] if self.allows_extra_columns else []
        return rows.select(*(pl.col(column.name).cast(column.type) for column in self.columns), *extras)
