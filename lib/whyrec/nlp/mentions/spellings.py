"""Normalise the variant spellings of an aspect: "wi-fi" and "wifi", "mini bar" and "minibar", "colour" and "color"."""

from collections.abc import Sequence

import polars as pl

from whyrec.nlp.lemmas import lemmatize_nouns


def to_key(aspects: pl.Expr) -> pl.Expr:
    """Return the key that all spellings of an aspect share: its American spelling, without separators."""
    american = aspects.str.replace_all(r"(\w\w)our", "${1}or").str.replace_all(r"([tb])re\b", "${1}er")
    return american.str.replace_all(r"[ '-]", "")


def to_aspects(phrases: pl.Series) -> pl.Series:
    """Return each of `phrases` in the form of an aspect: lower-case, with its last word in the singular."""
    parts = phrases.str.to_lowercase().str.extract_groups(r"^(?<modifiers>.* |)(?<head>\S+)$").struct.unnest()
    return (parts["modifiers"] + lemmatize_nouns(parts["head"])).alias("aspect")


def build_topic_table(topics: Sequence[str]) -> pl.DataFrame:
    """Return each `topic` with the `aspect` of the same name ("side effect" for `side effects`), and its `key`."""
    names = pl.Series("topic", topics, pl.String)
    return pl.DataFrame([names, to_aspects(names)]).with_columns(key=to_key(pl.col("aspect")))
