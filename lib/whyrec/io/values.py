"""Parse ids, texts, ratings and flags in their common notations. An unparseable value becomes null."""

from collections.abc import Callable

import polars as pl

_MISSING = ["", "null", "none", "nan", "nat", "n/a", "#n/a", "na", "-", "\\n"]
_FLAGS = dict.fromkeys(("true", "t", "yes", "y"), True) | dict.fromkeys(("false", "f", "no", "n"), False)
_BINARY_RATINGS = _FLAGS | dict.fromkeys(("recommended", "positive", "up", "like", "fresh"), True)
_BINARY_RATINGS |= dict.fromkeys(("not recommended", "negative", "down", "dislike", "rotten"), False)
_NUMBER_WORDS = ("one", "two", "three", "four", "five")
_NUMBER = r"[+-]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[+-]?\d\d?)?"
_UNIT = r"(?:[ -]?(?:stars?|points?|bubbles|sterne?n?|étoiles?|estrellas?|[★*⭐]))?"
_DENOMINATOR = rf"\s*(?:/|out of|of|von|sur|de)\s*(?<out_of>{_NUMBER}){_UNIT}"
_RATING = rf"^(?:rated |rating:? )?(?<rating>{_NUMBER}){_UNIT}(?:{_DENOMINATOR})?\.?$"
_STARS = r"^[★⭐*]+[☆]*$"
JSON_OBJECT_PATTERN = r"""^(?:\{\s*["']|\[\s*[\[{"']).*[\]}]$"""


def map_distinct(values: pl.Series, convert: Callable[[pl.Series], pl.DataFrame]) -> pl.DataFrame:
    """Convert each distinct value once."""
    distinct = values.unique().alias("raw_value")
    converted = convert(distinct).with_columns(distinct)
    return (
        values.to_frame("raw_value")
        .join(converted, on="raw_value", how="left", nulls_equal=True, maintain_order="left")
        .drop("raw_value")
    )


def as_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():  # pandas turns a column of integers with a gap into floats
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = values.cast(pl.String).str.strip_chars()
    return set_null_where(text, text == "")


def as_id(values: pl.Series) -> pl.Series:
    """Return `values` as text, without the ".0" that pandas writes for an integer column with nulls."""
    text = as_text(values)
    if text.str.ends_with("\0").any():  # the padding of a fixed-width export
        text = as_text(text.str.strip_chars_end("\0"))
    return text.str.replace(r"^(\d+)\.0$", "$1") if text.str.ends_with(".0").any() else text


def is_rounded_id(ids: pl.Series) -> pl.Series:
    """Return which `ids` a spreadsheet has rounded, as in 1.23457E+11. Many distinct ids then collide."""
    return ids.str.contains(r"^\d(?:[.,]\d+)?E\+\d\d$").fill_null(False)


def as_prose(values: pl.Series) -> pl.Series:
    """Return `values` as text, with normalized line ends, spaces and Unicode composition."""
    if not (text := as_text(values)).count():
        return text
    may_need_cleaning = (text.str.len_chars() < text.str.len_bytes()) | text.str.contains(
        r"[\r\x00]"
    )  # a cheap pre-filter
    indices = may_need_cleaning.arg_true().filter(text.filter(may_need_cleaning).str.contains(r"[\r\x00\xa0\p{Mn}]"))
    composed = text.gather(indices).str.normalize("NFC")
    cleaned = composed.str.replace_many({"\r\n": "\n", "\r": "\n", "\xa0": " ", "\0": ""}, leftmost=True)
    return text.scatter(indices, cleaned)


def set_null_where(values: pl.Series, is_null: pl.Series) -> pl.Series:
    return values.set(is_null.fill_null(False), None) if is_null.any() else values


def normalize_missing(values: pl.Series) -> pl.Series:
    """Return `values` as text, with markers of a missing value, such as "N/A", replaced by null."""
    text = as_text(values)
    short_indices = (text.str.len_bytes() <= max(map(len, _MISSING))).arg_true()
    missing_indices = short_indices.filter(text.gather(short_indices).str.to_lowercase().is_in(_MISSING))
    return text.scatter(missing_indices, None) if len(missing_indices) else text


def is_unreadable(values: pl.Series, converted: pl.Series) -> pl.Series:
    """Return which `values` were present and became null in `converted`."""
    if converted.null_count() > values.null_count() and values.dtype == pl.String:
        values = normalize_missing(values)
    return converted.is_null() & values.is_not_null()


def as_flag(values: pl.Series) -> pl.Series:
    flags = _FLAGS | {"1": True, "0": False}
    return as_id(values).str.to_lowercase().replace_strict(flags, default=None, return_dtype=pl.Boolean)


def as_number(values: pl.Series) -> pl.Series:
    return as_ratings(values)["rating"]


def remove_digit_grouping(values: pl.Series) -> pl.Series:
    """Convert 1,200 and 1 200 to 1200; also 1.200, if other values show that the comma is the decimal separator."""
    text = as_text(values).str.replace_all(r"(\d)[\s'’](\d{3})", "$1$2")
    has_decimal_commas = text.str.contains(r"\d,(?:\d\d?|\d{4,})$|^-?0,").any()
    group_separator = r"\." if has_decimal_commas else ","
    is_grouped = text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}(?:{group_separator}\d{{3}})+(?:\D\d*)?$").fill_null(False)
    return text.str.replace_all(group_separator, "").zip_with(is_grouped, text)


def as_amount(values: pl.Series) -> pl.Series:
    """Parse signed numbers. A negative one may have a Unicode minus sign, a trailing minus or parentheses."""
    if values.dtype != pl.String:
        return values.cast(pl.Float64, strict=False).fill_nan(None)
    signed = as_text(values).str.replace(r"^(?:−(.+)|\((.+)\)|(.+)-)$", "-$1$2$3")
    return as_number(remove_digit_grouping(signed))


def as_ratings(values: pl.Series) -> pl.DataFrame:
    """Parse `rating` and, if stated, `out_of`: 4, "4,5", "4/5", "Rated 4 out of 5 stars", "★★★★☆", "80%", true."""
    return map_distinct(values, _parse_ratings)


def _parse_ratings(values: pl.Series) -> pl.DataFrame:
    text = (
        normalize_missing(values)
        .str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace_all("\ufe0f", "")
        .str.replace(r"\s*%$", "/100")
    )
    for number, word in enumerate(_NUMBER_WORDS, 1):
        text = text.str.replace(rf"^{word}\b", str(number))
    numbers = (
        text.str.extract_groups(_RATING)
        .struct.unnest()
        .select(pl.all().str.replace(",", ".").cast(pl.Float64, strict=False))
    )
    binary_rating = pl.lit(text.replace_strict(_BINARY_RATINGS, default=None, return_dtype=pl.Boolean))
    stars = pl.when(text.str.contains(_STARS)).then(text.str.count_matches("[★⭐*]"))
    return numbers.select(
        rating=pl.coalesce("rating", stars, binary_rating.cast(pl.Float64)),
        out_of=pl.when(binary_rating.is_not_null()).then(1.0).otherwise(pl.when(pl.col("out_of") > 0).then("out_of")),
    )


def as_availability(values: pl.Series) -> pl.Series:
    """Parse availability from a flag, a stock count, or the keywords of a product feed."""
    words = {
        "instock": True,
        "available": True,
        "outofstock": False,
        "unavailable": False,
        "soldout": False,
        "discontinued": False,
    }
    from_words = (
        as_text(values)
        .str.to_lowercase()
        .str.replace_all(r"[ _-]", "")
        .replace_strict(words, default=None, return_dtype=pl.Boolean)
    )
    return (as_number(values) > 0).fill_null(from_words)
