"""Assemble a review's text from its title, its body, and its optional pros and cons."""

import polars as pl

RATING_TITLE = r"(?i)^(?:one|two|three|four|five|[1-5])[ -]stars?[.!]*$"
# Booking.com, for example, writes a placeholder for empty pros or cons.
_EMPTY_SECTION = r"(?i)^(?:no (?:negative|positive)s?|none|nothing|n/?a|nil|null|nan|-+)[.!]*$"


def join_title(titles: pl.Series, bodies: pl.Series) -> pl.Series:
    """Prepend `titles` to `bodies`, except generated titles: the rating in words, or the truncated body."""
    title = pl.lit(titles)
    body = pl.lit(bodies)
    is_truncated_body = title.str.contains(r"^\.\.\.|\.\.\.$") & body.str.contains(
        title.str.strip_chars(". "), literal=True
    )
    is_generated = title.str.contains(RATING_TITLE) | is_truncated_body.fill_null(False)
    return _join_lines(pl.when(~is_generated).then(title), body) if titles.count() else bodies


def append_pros_and_cons(texts: pl.Series, pros: pl.Series, cons: pl.Series) -> pl.Series:
    """Append `pros` and `cons` to `texts` under headings, so that cons are never classified as praise."""
    if not (pros.count() or cons.count()):
        return texts
    sections = (
        pl.when(~section.str.contains(_EMPTY_SECTION)).then(f"{heading}:\n" + section)
        for heading, section in (("Pros", pros), ("Cons", cons))
    )
    return _join_lines(pl.lit(texts), *sections)


def _join_lines(*lines: pl.Expr) -> pl.Series:
    return pl.select(pl.concat_str(lines, separator="\n", ignore_nulls=True).replace("", None)).to_series()
