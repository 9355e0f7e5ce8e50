"""Resolve user identities, and find the rows that are copies or older versions of another row.

A name that several people share is not an identity: all its reviews are kept, with a null user.
"""

import re

import polars as pl

from whyrec.io.column_names import normalize_words
from whyrec.schema.drop_reasons import RejectReason
from whyrec.schema.types import Schema

COPY = RejectReason.COPY.value
SUPERSEDED = RejectReason.SUPERSEDED.value
PLACEHOLDER, DISPLAY_NAME, NAME, ID = range(4)  # the trust levels of a user value, in ascending order

_HASH_COLUMNS = dict.fromkeys(("group", "user_key", "item_key", "text_key", "content_key"), pl.Int64)
KEY_SCHEMA: Schema = {**_HASH_COLUMNS, "trust": pl.Int8, "is_review": pl.Boolean, "is_long": pl.Boolean}
VERDICT_SCHEMA: Schema = {
    "piece": pl.Int32,
    "row": pl.Int64,
    "is_shared": pl.Boolean,
    "duplicate": pl.String,
    "ordinal": pl.Int32,
}

_PLACEHOLDER = (
    r"(?i)^[\[(<]?(?:anon|anonym\w*|guest|gast|unknown|deleted|removed|undefined|no.?name|none|someone|"
    r"(?:an? )?(?:[\w.]+ ){0,2}(?:user|customer|buyer|shopper|guest|member|reviewer|purchaser|"
    r"travell?er|kunde|cliente?))[\])>]?$"
)
_PROPER_NAME = r"^\p{Lu}\p{Ll}+(?:[ .'’-]+\p{L}+)*\.?$|^\p{L}+\.?(?: [\p{L}.'’-]+)+$"
_FULL_NAME = r"\p{L}{2}.* \S*\p{L}{2}$"  # with a surname, not only its initial
_LETTERS = r"^[\p{L} .'’-]{1,12}$"
_DEFAULT_IDS = ["0", "-1"]  # database defaults for a guest, although 0 may also be the first real id
# Limits on one person's reviews of one item. A person may review each of its variants on one day.
_MAX_VERSIONS = 20
_MAX_DATES = 5
_MAX_UNDATED_VERSIONS = 2
_MICROSECONDS_PER_DAY = 86_400_000_000
_LONG_TEXT = r"^(?:\S+\s+){4}\S"  # two people rarely write the same five words about one item


def is_placeholder(users: pl.Series) -> pl.Series:
    return users.str.contains(_PLACEHOLDER).fill_null(True)


def compute_trust_levels(users: pl.Series, column: str, is_mapped: bool) -> pl.Expr:
    """Return the trust level of each of `users`, from its format and the name of its `column`.

    `is_mapped` is true if the settings name the column, which is then assumed to hold ids.
    """
    holds_ids = is_mapped or bool(re.search(r"\b(?:id|uid|uuid|key|number)\b", normalize_words(column)))
    holds_names = not holds_ids and "name" in normalize_words(column)
    is_name = users.str.contains(_PROPER_NAME if holds_ids else f"{_PROPER_NAME}|{_LETTERS}")
    is_partial_name = is_name & holds_names & ~users.str.contains(_FULL_NAME)
    trust = pl.when(is_partial_name).then(DISPLAY_NAME).when(is_name | holds_names | users.is_in(_DEFAULT_IDS))
    return trust.then(NAME).otherwise(ID)


def add_hash_keys(rows: pl.DataFrame, content_columns: list[str]) -> pl.DataFrame:
    """Add hashes of the text and of the `content_columns`. Duplicates always have the same `group`."""

    def hash_columns(*columns: str | pl.Expr) -> pl.Expr:
        return pl.struct(*columns).hash().reinterpret(signed=True)

    is_review = pl.col("text").is_not_null()
    rows = rows.with_columns(
        user_key=hash_columns("user_id"),
        item_key=hash_columns("item_id"),
        text_key=pl.when(is_review)
        .then(pl.coalesce("id_text", "text").hash().reinterpret(signed=True))
        .otherwise(hash_columns(*content_columns)),
        is_review=is_review,
        is_long=pl.col("text").str.head(200).str.contains(_LONG_TEXT).fill_null(False),
    )
    return rows.with_columns(
        content_key=hash_columns("text_key", *content_columns),
        group=pl.when(pl.col("trust") == PLACEHOLDER).then(hash_columns("text_key", "item_key")).otherwise("user_key"),
    )


def find_duplicates(keys: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of `keys` that are duplicates, have a shared name, or need a nonzero `ordinal`.

    `keys` must be partitioned by `group`, and must include `time`, `rating` and `file`.
    """
    keys = keys.filter(pl.col("group").is_duplicated())
    is_repeat = pl.struct("user_key", "item_key").is_duplicated()
    is_shared = pl.col("user_key").is_in(_find_shared_names(keys, keys.filter(is_repeat)).implode())
    keys = keys.with_columns(is_shared=is_shared & (pl.col("trust") != PLACEHOLDER), is_repeat=is_repeat)
    is_unidentified = pl.col("is_shared") | (pl.col("trust") == PLACEHOLDER)
    verdicts = [
        _mark_older_versions(keys.filter("is_repeat", ~is_unidentified)),
        _mark_unidentified_copies(keys.filter("is_repeat", is_unidentified)),
        keys.filter("is_shared", ~pl.col("is_repeat")).with_columns(duplicate=pl.lit(None, pl.String), ordinal=0),
    ]
    needs_verdict = pl.col("is_shared") | pl.col("duplicate").is_not_null() | (pl.col("ordinal") > 0)
    return pl.concat(verdicts, how="vertical_relaxed").filter(needs_verdict)


def _find_shared_names(keys: pl.DataFrame, repeats: pl.DataFrame) -> pl.Series:
    """Return each `user_key` that several people use. `repeats` are the rows with a repeated user and item."""
    text_count = pl.col("text_key").n_unique()
    undated_text_count = pl.col("text_key").filter(pl.col("time").is_null()).n_unique()
    date_count = pl.col("time").n_unique()
    exceeds_limit = (
        (text_count > _MAX_VERSIONS) | (date_count > _MAX_DATES) | (undated_text_count > _MAX_UNDATED_VERSIONS)
    )
    display_names = keys.filter(trust=DISPLAY_NAME).group_by("user_key").agg(is_shared=text_count > 1)
    repeated_names = repeats.group_by("user_key", "item_key", "is_review").agg(
        is_shared=exceeds_limit | ((text_count > 1) & (pl.min("trust") < ID))
    )
    return pl.concat(names.filter("is_shared")["user_key"] for names in (display_names, repeated_names))


def _mark_older_versions(keys: pl.DataFrame) -> pl.DataFrame:
    """Mark all but a user's latest row for an item. Ties are broken by content, not by row order."""
    version_columns = ["user_key", "item_key", "is_review"]
    latest_first = keys.sort(-pl.col("time"), "rating", "content_key", "piece", "row", nulls_last=True)
    is_copy = pl.col("content_key") == pl.col("content_key").first().over(version_columns)
    reason = pl.when(is_copy).then(pl.lit(COPY)).otherwise(pl.lit(SUPERSEDED))
    return latest_first.with_columns(
        duplicate=pl.when(~pl.struct(version_columns).is_first_distinct()).then(reason), ordinal=0
    )


def _mark_unidentified_copies(keys: pl.DataFrame) -> pl.DataFrame:
    """Mark the copies among rows without an identity, and assign an `ordinal` to the others.

    Many people write "Good" on one day, so a short text without a time of day is a copy only of a row in another file,
    where exports overlap.
    """
    same_text_columns = ["user_key", "item_key", "text_key"]
    has_time_of_day = (pl.col("time") % _MICROSECONDS_PER_DAY > 0).fill_null(False)
    index_in_file = pl.int_range(pl.len()).over(*same_text_columns, "content_key", "file")
    content = pl.when(~pl.col("is_long")).then("content_key")
    occurrence = pl.when(~pl.col("is_long") & ~has_time_of_day).then(index_in_file)
    oldest_first = keys.sort("time", "rating", "content_key", "piece", "row", nulls_last=True)
    is_kept = pl.struct(*same_text_columns, content=content, occurrence=occurrence).is_first_distinct()
    marked = oldest_first.with_columns(duplicate=pl.when(~is_kept).then(pl.lit(COPY)))
    return marked.with_columns(ordinal=pl.col("duplicate").is_null().cum_sum().over(same_text_columns) - 1)
