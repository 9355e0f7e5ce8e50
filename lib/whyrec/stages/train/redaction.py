"""Remove erased users, and the words that only they used, from a copy of a trained model."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from whyrec.exclusions.content_digests import ErasureFilter
from whyrec.exclusions.matching import is_erased
from whyrec.io import filesystem
from whyrec.nlp.tokens import tokenize
from whyrec.schema.types import SPECIAL_TOKENS
from whyrec.store.output import Tables


def redact_model(source_directory: Path, target_directory: Path, erased: ErasureFilter, tables: Tables) -> None:
    """Write the model's user and word lists, without the `erased` users and the words that `tables` no longer hold.

    Values become null and their rows remain, because a row's index is its index in the weights.
    """
    user_ids = filesystem.read_parquet(source_directory / "model" / "users.parquet").to_series()
    words = filesystem.read_parquet(source_directory / "model" / "words.parquet")
    is_used = ~pl.col("word").is_in(_find_unused_words(words["word"], tables))
    redacted_tables = {
        "users": user_ids.set(is_erased(user_ids, erased), None).to_frame(),
        "words": words.with_columns(word=pl.when(is_used).then("word"), feature=pl.col("feature") & is_used),
    }
    for name, rows in redacted_tables.items():
        with filesystem.replace_atomically(target_directory / "model" / f"{name}.parquet") as path:
            rows.write_parquet(path)


def _find_unused_words(model_words: pl.Series, tables: Tables) -> list[str]:
    unused_words = set(model_words.drop_nulls()) - set(SPECIAL_TOKENS)
    for used_words in _read_words_by_part(tables):
        unused_words = unused_words.difference(used_words)
        if not unused_words:
            break
    return list(unused_words)


def _read_words_by_part(tables: Tables) -> Iterator[pl.Series]:
    """Yield the distinct words of each part of the texts in `tables`, which already exclude the erased users."""
    if "vocabulary" in tables:  # the fastest source, and the only one that imported examples have
        yield tables["vocabulary"].read()["word"]
    if "sentences" in tables:
        for part in tables["sentences"].parts:
            yield tokenize(filesystem.scan_parquet([part]).select("text").collect().to_series()).lower
