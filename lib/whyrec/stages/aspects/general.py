"""Load the word frequencies of general English, with which the reviews' nouns are compared."""

from pathlib import Path

import polars as pl

from whyrec.nlp.lemmas import lemmatize_nouns, load_general_frequencies
from whyrec.util.errors import UserError

_COUNT = r"(?<frequency>\d+(?:\.\d+)?(?:e-?\d+)?)"
_LINE_FORMATS = (
    rf"^\s*(?<word>[^\s,;]+)[\s,;]+{_COUNT}[\s,;]*$",
    rf"^\s*{_COUNT}[\s,;]+(?<word>[^\s,;!]+)",  # as in the BNC's lists
)


def load_general_corpus(path: str | None) -> pl.DataFrame:
    """Return each lemma (`word`) with its relative `frequency`, from the frequency list at `path` or from wordfreq."""
    frequencies = load_general_frequencies() if path is None else _read_frequencies(path)
    return frequencies.group_by(word=lemmatize_nouns(frequencies["word"])).agg(pl.sum("frequency"))


def _read_frequencies(path: str) -> pl.DataFrame:
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise UserError(f"Cannot read aspects.general_corpus: {error}") from None
    lines = pl.Series(text.lower().replace('"', "").splitlines(), dtype=pl.String)
    entries = max(
        (lines.str.extract_groups(pattern).struct.unnest().drop_nulls() for pattern in _LINE_FORMATS), key=len
    )
    nonblank_line_count = lines.str.contains(r"\w").sum()
    if len(entries) < max(1, nonblank_line_count / 2):
        raise UserError(f"{path} is not a frequency list. Each line must hold a word and its count.")
    count = pl.col("frequency").cast(pl.Float64)
    return entries.filter(count > 0).select("word", frequency=count / count.sum())
