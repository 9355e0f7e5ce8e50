"""The DuckDB views over a release."""

from collections.abc import Mapping

from whyrec.schema.tables import TABLES
from whyrec.store.migrations.columns import get_sql_defaults
from whyrec.store.results import StoredTable
from whyrec.store.view_paths import format_location_probe, format_parts_expression

VIEWS_HEADER = b"-- Written by whyrec at each publish. Open it with: duckdb -init views.sql\n"

OPINION_BY_QUARTER = """
-- Of a category's reviews in a quarter that mention an aspect, the shares that praise and criticise it, with 95% Wilson
-- intervals.
CREATE OR REPLACE MACRO wilson(hits, total, z) AS
    (hits + z * z / 2 + z * sqrt(hits * (total - hits) / total + z * z / 4)) / (total + z * z);
CREATE OR REPLACE VIEW opinion_by_quarter AS
WITH placed AS (
    SELECT review_id, coalesce(category, 'all') AS category,
        date_trunc('quarter', reviewed_at AT TIME ZONE 'UTC')::DATE AS quarter
    FROM reviews JOIN items USING (item_id) WHERE is_english
), votes AS (
    SELECT review_id, aspect, bool_or(polarity = 'positive') AS praises, bool_or(polarity = 'negative') AS complains
    FROM mentions GROUP BY ALL
), counted AS (
    SELECT category, aspect, quarter, reviews, count(*) AS mentioning,
        count(*) FILTER (praises) AS praising, count(*) FILTER (complains) AS complaining
    FROM votes JOIN (SELECT *, count(*) OVER (PARTITION BY category, quarter) AS reviews FROM placed) USING (review_id)
    GROUP BY ALL
)
SELECT *,
    praising / mentioning AS praise_share,
    wilson(praising, mentioning, -1.96) AS praise_low, wilson(praising, mentioning, 1.96) AS praise_high,
    complaining / mentioning AS complaint_share,
    wilson(complaining, mentioning, -1.96) AS complaint_low, wilson(complaining, mentioning, 1.96) AS complaint_high
FROM counted;"""


def build_views_sql(tables: Mapping[str, StoredTable]) -> str:
    """Return the SQL of the views. They name the results' directories, so a session keeps reading one release."""
    lines = [VIEWS_HEADER.decode()]
    names = [name for name in TABLES if name in tables]
    lines.append(format_location_probe([tables[name].directory for name in names]))
    for name in names:
        parts = format_parts_expression(tables[name].directory)
        lines.append(f"-- {TABLES[name].description}")
        # A query that joins a recommendation to its sentence would otherwise have two columns of one name.
        columns = "* RENAME (review_id AS quote_review_id)" if name == "recommendations" else "*"
        for column, default in get_sql_defaults(name).items():
            if not tables[name].stores_column(column):
                columns += f", {default} AS {column}"
        source = f"read_parquet({parts}, hive_partitioning = false)"
        lines.append(f"CREATE OR REPLACE VIEW {name} AS SELECT {columns} FROM {source};")
    if {"reviews", "mentions"} <= tables.keys():
        lines.append(OPINION_BY_QUARTER)
    return "\n".join(lines) + "\n"
