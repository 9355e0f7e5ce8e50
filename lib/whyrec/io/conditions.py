"""`ingest.where`: a SQL condition on a file's own columns.

Text files have no types, so a column takes the type of what it is compared with. That type is the same in every batch.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import polars as pl
import sqlglot
from sqlglot import exp

from whyrec.io import times, values
from whyrec.util.errors import UserError

_ORDERING = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg, exp.Abs, exp.Round, exp.Floor, exp.Ceil)
_NUMBER = pl.Decimal(38, 9)  # a float would round a long id


def _as_number(column: pl.Series) -> pl.Series:
    ungrouped = values.remove_digit_grouping(column.cast(pl.Int8) if column.dtype == pl.Boolean else column)
    return ungrouped.cast(_NUMBER, strict=False).fill_null(values.as_number(ungrouped).cast(_NUMBER, strict=False))


def _as_time(column: pl.Series, day_first: bool | None) -> pl.Series:
    candidates = times.parse_times(column)
    if day_first is None and (candidates["month_first"] != candidates["day_first"]).any():
        raise UserError(
            f"ingest.where compares the dates in {column.name!r}, which could start with the day or the month. "
            "Give --set ingest.day_first=true or false."
        )
    return candidates.select(
        times.select_date_order(pl.lit(day_first, pl.Boolean)).dt.replace_time_zone(None)
    ).to_series()


@dataclass(frozen=True)
class Condition:
    sql: str
    predicate: pl.Expr  # refers to the columns as c0, c1, ...
    typed_columns: tuple[tuple[str, str], ...]  # the name and the inferred type of c0, c1, ...

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.typed_columns]

    @staticmethod
    @cache
    def parse(sql: str) -> "Condition":
        try:
            tree = exp.Paren(this=sqlglot.parse_one(re.sub(r"`([^`']*)`", r'"\1"', sql)))
            columns = list(tree.find_all(exp.Column))
            column_types = tuple(
                (".".join(part.name for part in column.parts), _infer_column_type(column)) for column in columns
            )
            for index, column in enumerate(columns):
                column.replace(exp.column(f"c{index}"))
            return Condition(sql, pl.sql_expr(tree.sql()), column_types)
        except (sqlglot.errors.SqlglotError, pl.exceptions.PolarsError) as error:
            raise UserError(f"Cannot read ingest.where = {sql!r}: {str(error).splitlines()[0]}") from None

    def evaluate(self, get_column: Callable[[str], pl.Series], row_count: int, day_first: bool | None) -> pl.Series:
        """Return whether each row satisfies the condition. Null counts as false."""
        converters: dict[str, Callable[[pl.Series], pl.Series]] = {
            "text": values.as_text,
            "number": _as_number,
            "flag": values.as_flag,
            "time": lambda column: _as_time(column, day_first),
        }
        typed_columns = {
            f"c{index}": converters[type_name](get_column(name))
            for index, (name, type_name) in enumerate(self.typed_columns)
        }
        try:
            return (
                pl.DataFrame({"row": range(row_count), **typed_columns})
                .with_columns(passes=self.predicate.cast(pl.Boolean))["passes"]
                .fill_null(False)
            )
        except pl.exceptions.PolarsError as error:
            raise UserError(f"Cannot apply ingest.where = {self.sql!r}: {str(error).splitlines()[0]}") from None


def _infer_column_type(column: exp.Expr) -> str:
    """Return the type that the expression around `column` requires: "flag", "number", "time" or "text"."""
    consumer = column.parent or column
    while isinstance(consumer, exp.Paren | exp.Coalesce) and consumer.parent:
        if isinstance(consumer, exp.Coalesce):
            default_types = set(map(_infer_constant_type, consumer.iter_expressions())) - {None}
            if default_types:
                return str(default_types.pop())
        consumer = consumer.parent
    if isinstance(consumer, exp.Paren | exp.And | exp.Or | exp.Not):
        return "flag"
    if isinstance(consumer, _ARITHMETIC) or (
        isinstance(consumer, exp.Cast) and consumer.to.is_type(*exp.DataType.NUMERIC_TYPES)
    ):
        return "number"
    if isinstance(consumer, exp.Extract | exp.Year | exp.Month) or _infer_constant_type(consumer) == "time":
        return "time"
    if not isinstance(consumer, exp.Predicate) or isinstance(consumer, exp.Like | exp.ILike):
        return "text"
    operands = [operand.unnest() for operand in consumer.iter_expressions()]
    if isinstance(consumer, _ORDERING):
        for operand in operands:  # as in SQL, a quoted number or date takes the type that an ordering needs
            if operand.is_string and re.fullmatch(r"-?[\d.]+", operand.name):
                operand.set("is_string", False)
            elif operand.is_string and re.match(r"\d{4}-\d\d-\d\d", operand.name):
                operand.replace(exp.cast(operand.copy(), "timestamp"))
        operands = [operand.unnest() for operand in consumer.iter_expressions()]
    type_names = {_infer_constant_type(operand) for operand in operands} - {None}
    if not type_names and isinstance(consumer, _ORDERING):  # two columns
        return "number"
    return min(map(str, type_names), default="text")


def _infer_constant_type(node: exp.Expr) -> str | None:
    if isinstance(node, exp.Boolean):
        return "flag"
    if isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.TEMPORAL_TYPES):
        return "time"
    if node.is_string:
        return "text"
    return "number" if node.is_number or isinstance(node, _ARITHMETIC) else None
