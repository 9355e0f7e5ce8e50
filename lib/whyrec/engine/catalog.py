"""Read the user's catalog tables and DataFrames, and export a release's tables to a catalog."""

import hashlib
import re
import secrets
from collections.abc import Iterator
from contextlib import suppress

from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import Column, DataFrame, SparkSession, types
from pyspark.sql import functions as F

from whyrec.io.filesystem import format_address
from whyrec.schema.tables import TABLES
from whyrec.store.output import Tables
from whyrec.store.results import StoredTable
from whyrec.util.errors import UserError

_RELEASE_PROPERTY = "whyrec.release"  # the table property that marks an exported table
_SUPPORTED_TYPES = (
    types.StringType,
    types.BinaryType,
    types.BooleanType,
    types.IntegralType,
    types.DoubleType,
    types.DecimalType,
    types.TimestampType,
)
_SNAPSHOT_QUERIES = (
    "SELECT snapshot_id, snapshot_id FROM {}.refs WHERE name = 'main' AND type = 'BRANCH'",  # Iceberg
    "DESCRIBE HISTORY {} LIMIT 1",  # Delta: the version, and its time, as a recreated table restarts at 0
)


def create_unknown_version() -> str:
    """Return a unique version, for data that may have changed since any earlier run."""
    return f"unknown {secrets.token_hex(8)}"


def get_current_version(spark: SparkSession, name: str) -> str:
    """Identify the table's snapshot and its schema: Iceberg renames a column without a new snapshot."""
    schema = read_table(spark, name, create_unknown_version()).schema
    for query in _SNAPSHOT_QUERIES:
        with suppress(PySparkException):  # the table has another format
            for row in spark.sql(query.format(name)).collect():
                return f"{row[0]} {row[1]} {hashlib.sha256(schema.json().encode()).hexdigest()[:16]}"
    return create_unknown_version()


def read_table(spark: SparkSession, name: str, version: str) -> DataFrame:
    """Return the rows of `version`, under the table's current schema."""
    snapshot = version.partition(" ")[0]
    try:
        table = spark.table(name)  # this also validates the identifier, which prevents SQL injection
        table.columns  # noqa: B018  Spark Connect resolves the table only now
        if snapshot == "unknown":
            return table
        pinned_table = spark.sql(f"SELECT * FROM {name} VERSION AS OF {int(snapshot)}")
    except AnalysisException as error:
        raise UserError(f"Cannot read the table {name}: {str(error).splitlines()[0]}") from None
    if pinned_table.schema == table.schema:
        return pinned_table
    # VERSION AS OF gives the schema that the snapshot was written with, so the current snapshot is read unpinned.
    if get_current_version(spark, name) != version:
        raise UserError(f"The table {name} has changed since this run began. Start a new run.")
    return table


def flatten_columns(schema: types.StructType, parent_path: tuple[str, ...] = ()) -> Iterator[tuple[str, Column]]:
    """Yield the dotted name and the column of each leaf field, cast to a type that the readers support."""
    for field in schema:
        path = (*parent_path, field.name)
        data_type = field.dataType
        column = F.col(".".join(map(_quote_identifier, path)))
        if isinstance(data_type, types.StructType):
            yield from flatten_columns(data_type, path)
        elif isinstance(data_type, types.ArrayType | types.MapType):
            yield ".".join(path), F.to_json(column)
        else:
            yield ".".join(path), column if isinstance(data_type, _SUPPORTED_TYPES) else column.cast("string")


def _quote_identifier(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def read_stored_table(spark: SparkSession, table: StoredTable) -> DataFrame:
    """Read `table` with Spark's Parquet reader, which treats each path as a glob and uses the scheme s3a for S3."""
    paths = (re.sub(r"[][{}*?\\]", r"\\\g<0>", format_address(part)) for part in table.parts)
    return spark.read.parquet(*(re.sub("^s3:", "s3a:", path) if "://" in path else f"file:{path}" for path in paths))


def export_tables(spark: SparkSession, tables: Tables, namespace: str, release: int) -> list[str]:
    """Replace the tables of the last export, and drop those that this release lacks. No other table is touched."""
    try:
        spark.catalog.databaseExists(namespace)  # this also validates the identifier, which prevents SQL injection
        spark.sql(f"CREATE NAMESPACE IF NOT EXISTS {namespace}")
    except AnalysisException as error:
        raise UserError(f"Cannot use the namespace {namespace}: {str(error).splitlines()[0]}") from None
    existing_names = {
        row.tableName for row in spark.sql(f"SHOW TABLES IN {namespace}").collect() if not row.isTemporary
    }
    previous_names = {name for name in existing_names & TABLES.keys() if _is_exported(spark, f"{namespace}.{name}")}
    exported = [name for name in TABLES if name in tables]
    conflicting_names = sorted((existing_names - previous_names) & set(exported))
    if conflicting_names:
        raise UserError(
            f"{namespace} has tables that whyrec did not make: {', '.join(conflicting_names)}. Name another namespace."
        )
    for name in exported:
        writer = read_stored_table(spark, tables[name]).write.mode("overwrite").option("overwriteSchema", "true")
        writer.saveAsTable(f"{namespace}.{name}")
        spark.sql(f"ALTER TABLE {namespace}.{name} SET TBLPROPERTIES ('{_RELEASE_PROPERTY}' = '{release}')")
    for name in previous_names - set(exported):
        spark.sql(f"DROP TABLE {namespace}.{name}")
    return exported


def _is_exported(spark: SparkSession, table: str) -> bool:
    return any(row.key == _RELEASE_PROPERTY for row in spark.sql(f"SHOW TBLPROPERTIES {table}").collect())
