"""Export the explanation groups in the file format of EXTRA's authors."""

import json
import pickle
from pathlib import Path

import polars as pl

from whyrec.stages.evaluate.extra import TRIPLE_COLUMNS, get_test_mask
from whyrec.util.errors import UserError


def write_extra(
    members: pl.DataFrame, explanations: pl.DataFrame, reviews: pl.DataFrame, output_directory: Path
) -> int:
    """Write the files, and return the record count: one for each review with a user and an explanation."""
    members = members.drop_nulls("user_id").sort("review_id", "explanation_id", "sentence_id", "text")
    ids = pl.concat([members["user_id"], members["item_id"]])
    invalid_ids = ids.filter(ids.str.contains(r"::|:$|^:|[\r\n]"))
    if len(invalid_ids):
        raise UserError(f"EXTRA's files separate fields by :: and so cannot hold the id {invalid_ids[0]!r}.")
    numbered = explanations.sort("explanation_id").with_row_index("exp_idx")
    members = members.join(numbered.select("explanation_id", "exp_idx"), on="explanation_id", maintain_order="left")
    members = members.with_row_index("oexp_idx", len(numbered)).cast(dict.fromkeys(("exp_idx", "oexp_idx"), pl.String))
    texts = {str(number): text for number, text in enumerate([*numbered["text"], *members["text"]])}
    indexes_by_review = members.group_by("review_id", maintain_order=True).agg("exp_idx", "oexp_idx")
    records = indexes_by_review.join(reviews, on="review_id", maintain_order="left").select(
        "exp_idx",
        "oexp_idx",
        user="user_id",
        item="item_id",
        rating=pl.col("rating").fill_null(0),
        time=pl.col("reviewed_at").fill_null(pl.datetime(1970, 1, 1, time_zone="UTC")),
    )
    rating = pl.col("rating").cast(pl.String).str.strip_suffix(".0")
    indexes = pl.col("^o?exp_idx$").list.join(":")
    lines = records.select(pl.concat_str("user", "item", rating, pl.col("time").dt.epoch("s"), indexes, separator="::"))
    files = {
        "IDs.txt": "".join(f"{line}\n" for line in lines.to_series()),
        "id2exp.txt": "".join(f"{number}::{text}\n" for number, text in texts.items()),
        "id2exp.json": json.dumps(texts),
    }
    for seed in range(1, 6):
        by_review = members.with_columns(test=get_test_mask(members.select(TRIPLE_COLUMNS), seed))
        is_test = by_review.unique("review_id", keep="first", maintain_order=True)["test"]
        (output_directory / str(seed)).mkdir()
        for name, mask in {"train": ~is_test, "test": is_test}.items():
            files[f"{seed}/{name}.index"] = " ".join(map(str, mask.arg_true()))
    for name, text in files.items():
        (output_directory / name).write_text(text, encoding="utf-8")
    dated = records.with_columns(pl.col("time").dt.strftime("%Y-%m-%d"))
    (output_directory / "IDs.pickle").write_bytes(pickle.dumps(dated.to_dicts(), protocol=4))
    return len(records)
