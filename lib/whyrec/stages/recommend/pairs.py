"""Read an external recommender's pairs and write their explanations. The file extension determines the format."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from whyrec.io import column_names, filesystem, values
from whyrec.io.layouts import Layout
from whyrec.io.readers.batches import InputSplit
from whyrec.io.sources import FORMATS
from whyrec.schema.counters import CounterLabel
from whyrec.stages.ingest.plans import ReadPlan
from whyrec.stages.ingest.tables import plan_table, read_frames
from whyrec.store.output import Tables
from whyrec.store.releases import Store
from whyrec.util.errors import UserError
from whyrec.util.messages import log_info

EMPTY_PAIRS = pl.DataFrame(schema={"user_id": pl.String, "item_id": pl.String, "rank": pl.Int32, "score": pl.Float64})
_LAYOUT = Layout(
    "pairs",
    (
        column_names.ITEM,
        column_names.USER,
        column_names.ColumnRole("rank", "rank"),
        column_names.ColumnRole("score", "score"),
    ),
    ("user", "item"),
)
_OUTPUT_EXTENSIONS = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet")
_IDS_AS_TEXT = pl.col("sentence_ids").cast(pl.List(pl.String))  # JavaScript and spreadsheets round a 64-bit number
_FORMULA_PATTERN = r"^\s*[=+\-@]"
_SAFE_ID_PATTERN = r"^[+\-@][\w.-]*$"  # many of Yelp's ids start with a dash, and must stay as they are


def plan_pairs(store: Store, pairs: str, result: str) -> tuple[list[tuple[InputSplit, ReadPlan]], Path]:
    """Return the input splits of the path `pairs`, and the resolved path of `result`.

    Raise `UserError` if `result` has an unsupported extension, or would overwrite the input or a table of `store`.
    """
    input_splits = plan_table(pairs, _LAYOUT)
    output_path = filesystem.resolve_path(result)
    if output_path.suffix.lower() not in _OUTPUT_EXTENSIONS or output_path.is_dir():
        raise UserError(f"The result, {result}, must be a file that ends in {', '.join(_OUTPUT_EXTENSIONS)}.")
    is_input = output_path in [split.source.path for split, _ in input_splits]
    if is_input or str(output_path).startswith(f"{store.data_directory}/"):
        raise UserError(f"{result} is the file of pairs, or is inside whyrec's store. Use another path for the result.")
    return input_splits, output_path


def read_pairs(split: InputSplit, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yield the pairs in `split`, in batches. The input's `rank` and `score` are passed through."""
    for rows in read_frames(split, plan):
        numbers = {name: values.as_amount(rows[name]) for name in ("rank", "score")}
        pairs = rows.select(user_id=values.as_id(rows["user"]), item_id=values.as_id(rows["item"]), **numbers)
        yield pairs.cast(EMPTY_PAIRS.schema, strict=False)


def get_known_id_tables(tables: Tables) -> Tables:
    """Return the single-column tables that contain the known item ids and user ids."""
    columns = {"items": "item_id", "reviews": "user_id", "events": "user_id"}
    return {name: tables[name].select(column) for name, column in columns.items() if name in tables}


def count_unknown(pairs: pl.DataFrame, known_id_tables: Sequence[pl.DataFrame]) -> Counter[str]:
    """Count the `pairs` with an unknown user, an unknown item or no item.

    `known_id_tables` must contain at least the known ids that occur in `pairs`.
    """
    counts = Counter[str]()
    labels = {"user_id": CounterLabel.PAIRS_WITH_UNKNOWN_USER, "item_id": CounterLabel.PAIRS_WITH_UNKNOWN_ITEM}
    for column, label in labels.items():
        ids = pl.concat(rows[column] for rows in known_id_tables if column in rows)
        counts[label] = int((~pairs[column].is_in(ids.implode())).sum())
    counts[CounterLabel.PAIRS_WITHOUT_ITEM] = pairs["item_id"].null_count()  # such as a spreadsheet's row of totals
    return counts


def log_unknown_counts(counts: Counter[str]) -> None:
    for label, count in (+counts).items():
        log_info(f"{count:,} {label}.")


def write_result(rows: pl.LazyFrame, output_path: Path) -> None:
    """Replace the file `output_path` with `rows`, in the format of its extension."""
    extension = output_path.suffix.lower()
    with filesystem.replace_atomically(output_path) as path:
        if FORMATS[extension] == "parquet":
            rows.sink_parquet(path)
        elif FORMATS[extension] == "json":
            rows.with_columns(_IDS_AS_TEXT, pl.col("^.*_id$").cast(pl.String)).sink_ndjson(path)
        else:
            _escape_for_spreadsheet(rows).sink_csv(path, separator="\t" if extension == ".tsv" else ",")


def _escape_for_spreadsheet(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Prefix formula-like cells with an apostrophe, and bracket `sentence_ids` so that they are not rounded."""

    def escape_formulas(name: str) -> pl.Expr:
        cell = pl.col(name)
        is_safe_id = cell.str.contains(_SAFE_ID_PATTERN) & name.endswith("_id")
        return pl.when(cell.str.contains(_FORMULA_PATTERN) & ~is_safe_id).then("'" + cell).otherwise(cell).alias(name)

    text_columns = [name for name, dtype in rows.collect_schema().items() if dtype == pl.String]
    joined_ids = _IDS_AS_TEXT.list.join(", ")
    return rows.with_columns(*map(escape_formulas, text_columns), sentence_ids=pl.format("[{}]", joined_ids))
