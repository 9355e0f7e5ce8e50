"""Import and export examples: generic tables, and the file format of PETER's authors."""

import pickle
from pathlib import Path
from typing import Any, NoReturn

import polars as pl

from whyrec.io import values
from whyrec.io.layouts import make_table_layout
from whyrec.stages.examples.splits import ensure_training_coverage
from whyrec.stages.ingest.ids import split_by_hash
from whyrec.stages.ingest.tables import read_table
from whyrec.util.errors import UserError
from whyrec.util.hashing import compute_content_id

SPLITS = ("train", "validation", "test")
_COLUMN_ALIASES = {"user_id": "user_id user", "item_id": "item_id item"}
_COLUMN_ALIASES |= {name: name for name in ("rating", "feature", "opinion", "sentence", "split")}
_SPLIT_ALIASES = {
    "training": "train",
    "valid": "validation",
    "val": "validation",
    "dev": "validation",
    "testing": "test",
}


def read_examples(path: Path, index: Path | None, split_seed: int) -> pl.DataFrame:
    rows = (
        _read_pickle(path, index)
        if path.suffix in (".pickle", ".pkl")
        else read_table(path, make_table_layout(_COLUMN_ALIASES, ("item_id", "sentence")))
    )
    rating = values.normalize_missing(rows["rating"])
    rows = rows.with_columns(
        rating=values.as_number(rating), split=pl.col("split").str.to_lowercase().replace(_SPLIT_ALIASES)
    )
    if not rows["split"].count():
        rows = rows.with_columns(
            split=split_by_hash(compute_content_id(rows["user_id"]), compute_content_id(rows["sentence"]), split_seed)
        )
    checks = {
        "has no item": rows["item_id"].is_null(),
        "has no sentence": rows["sentence"].is_null(),
        "has a rating that is not a number": rows["rating"].is_null() & rating.is_not_null(),
        "has a split that is not train, validation or test": ~rows["split"].is_in(SPLITS).fill_null(False),
    }
    for problem, is_invalid in checks.items():
        if is_invalid.any():
            row = is_invalid.arg_true()[0] + 1
            raise UserError(f"Example {row} of {path} {problem} ({is_invalid.sum():,} in all). Fix or remove it.")
    if rows.is_empty():
        raise UserError(f"{path} holds no example.")
    content = compute_content_id(*rows.select("user_id", "item_id", "sentence", "feature", "split"))
    contents = pl.select(pl.int_range(len(rows))).with_columns(content=content)
    duplicate_index = contents.select(pl.int_range(pl.len()).over("content"))
    return rows.with_columns(
        example_id=compute_content_id(content, duplicate_index.to_series()),
        sentence_id=pl.lit(None, pl.Int64),
        reviewed_at=None,
    )


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it names {module}.{name}, and only lists, dicts, strings and numbers are loaded")


def _read_pickle(path: Path, index: Path | None) -> pl.DataFrame:
    try:
        with path.open("rb") as file:
            records = _PlainUnpickler(file).load()
        fields = [(record["user"], record["item"], record["rating"], *record["template"][:3]) for record in records]
    except (OSError, EOFError, pickle.UnpicklingError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"Cannot read {path} as PETER's reviews.pickle: {error!s}.") from None
    as_text = [[None if value is None else str(value) for value in row] for row in fields]
    rows = pl.DataFrame(as_text, dict.fromkeys(list(_COLUMN_ALIASES)[:-1], pl.String), orient="row")
    index_directory = index or path.parent / "1"
    try:
        split_rows = [
            rows[[int(position) for position in (index_directory / f"{split}.index").read_text().split()]].with_columns(
                split=pl.lit(split)
            )
            for split in SPLITS
        ]
    except (OSError, ValueError, IndexError, pl.exceptions.OutOfBoundsError) as error:
        raise UserError(
            f"Cannot read the split from {index_directory}: {error}. Pass its directory with --index."
        ) from None
    return pl.concat(split_rows)


def write_peter(examples: pl.DataFrame, predictions: pl.DataFrame | None, output_directory: Path) -> None:
    """Write the authors' files. Directory 1 has the stored split; 2 to 5 use that number as the hash seed."""
    examples = examples.sort("example_id")
    sentiment = pl.col("polarity").replace_strict({"positive": 1, "negative": -1}, default=0)
    fields = examples.select(
        pl.col("user_id").fill_null(""),
        "item_id",
        "rating",
        pl.col("feature", "opinion").fill_null(""),
        "sentence",
        sentiment,
    )
    records: list[dict[str, Any]] = [
        {"user": user, "item": item, "rating": rating, "template": tuple(template)}
        for user, item, rating, *template in fields.rows()
    ]
    (output_directory / "reviews.pickle").write_bytes(pickle.dumps(records, protocol=4))
    for seed in range(1, 6):
        resplit = split_by_hash(compute_content_id(examples["user_id"]), compute_content_id(examples["sentence"]), seed)
        splits = (examples if seed == 1 else ensure_training_coverage(examples.with_columns(split=resplit)))["split"]
        (output_directory / str(seed)).mkdir()
        for split in SPLITS:
            (output_directory / str(seed) / f"{split}.index").write_text(
                " ".join(map(str, (splits == split).arg_true()))
            )
    if predictions is not None:
        generated = predictions.filter(system="peter").sort("example_id").select("reference", "context", "generated")
        (output_directory / "generated.txt").write_text(
            "".join("\n".join(row) + "\n\n" for row in generated.rows()), encoding="utf-8"
        )
