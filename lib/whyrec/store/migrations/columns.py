"""Give a table that an earlier version stored the columns that its declaration has gained since.

A new column is null in such a table, unless `_DEFAULTS` has an entry for it. The stored files do not change.
"""

import polars as pl

from whyrec.schema.tables import TABLES

_TOPIC_COUNT = pl.col("topics").list.len()
_BASELINE_SHARES = pl.lit(0.02).repeat_by(_TOPIC_COUNT)  # as in a category with 50 equally frequent topics
_PRIOR_MENTION_COUNT = 3  # version 0.1 added it to the denominator of `tastes.shares`

# A default may refer to stored columns only. A string is an SQL expression, and applies in `views.sql` too.
_DEFAULTS: dict[tuple[str, str], str | pl.Expr] = {
    # Added in version 0.2.
    ("aspects", "topic"): "aspect",
    ("mentions", "topic"): "aspect",
    ("mentions", "confidence"): "CASE WHEN polarity <> 'neutral' THEN 0.85 END",  # a confident opinion
    ("item_aspects", "topic"): "aspect",
    ("quotes", "topic"): "aspect",
    ("recommendations", "topic"): "aspect",
    ("candidates", "weights"): (pl.col("crowd") / _TOPIC_COUNT).repeat_by(_TOPIC_COUNT),
    ("candidates", "usual_shares"): _BASELINE_SHARES,
    ("candidates", "usual_complaint_shares"): _BASELINE_SHARES,
    ("candidates", "is_approved"): "false",
    ("tastes", "complaints"): pl.lit(0).repeat_by(_TOPIC_COUNT),
    ("tastes", "mentions"): (_PRIOR_MENTION_COUNT / (1 - pl.col("shares").list.sum()) - _PRIOR_MENTION_COUNT).round(),
    # Added in version 0.3.
    ("reviews", "is_english"): "true",
    ("items", "reviews_read"): "reviews",
    ("mentions", "text_polarity"): "polarity",
    ("rising_complaints", "kind"): "'rise'",
    ("rising_complaints", "basis"): "'topic'",
    ("rising_complaints", "expected_rate"): "CAST(earlier_complaining AS DOUBLE) / earlier_reviews",
}


def add_missing_columns(table_name: str, rows: pl.LazyFrame) -> pl.LazyFrame:
    """Return the stored `rows` of `table_name` with every declared column, in the declared order."""
    if table_name not in TABLES:
        return rows
    table = TABLES[table_name]
    stored_schema = rows.collect_schema()
    defaults = {
        column.name: _build_default(table_name, column.name).cast(column.type)
        for column in table.columns
        if column.name not in stored_schema
    }
    if not defaults:
        return rows
    return rows.with_columns(**defaults).select(*table.names, pl.exclude(table.names))


def _build_default(table_name: str, column_name: str) -> pl.Expr:
    default = _DEFAULTS.get((table_name, column_name), pl.lit(None))
    return pl.sql_expr(default) if isinstance(default, str) else default


def get_sql_defaults(table_name: str) -> dict[str, str]:
    """Return, by column, the defaults of `table_name` that a view can compute."""
    return {
        column: default
        for (table, column), default in _DEFAULTS.items()
        if table == table_name and isinstance(default, str)
    }
