"""Helpers that build regular expressions and apply them to many texts."""

import polars as pl


def join_alternatives(alternatives: str) -> str:
    """Return a group that matches any of the whitespace-separated `alternatives`, in which `_` is a space."""
    return "(?:" + "|".join(alternatives.split()).replace("_", " ") + ")"


def find_candidates(texts: pl.Series, substrings: str) -> pl.Series:
    """Return the indices of the `texts` that contain one of the `substrings`, in lower or upper case.

    This is a pre-filter for a slow pattern. Up to 64 case-sensitive literals are searched with SIMD instructions, five
    times faster than a case-insensitive search. So omit a word's first letter, which may be a capital.
    """
    return texts.str.contains(join_alternatives(f"{substrings} {substrings.upper()}")).arg_true()
