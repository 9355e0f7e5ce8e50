"""Detect the rows that are replies, from a parent id, a flag, a type or an author role."""

import re
from collections.abc import Mapping

import polars as pl

from whyrec.io import values
from whyrec.io.column_names import normalize_words
from whyrec.io.readers.batches import Batch
from whyrec.schema.drop_reasons import RejectReason
from whyrec.stages.ingest.profiles import ColumnProfile

REPLY = RejectReason.REPLY.value

# Patterns of column names, after splitting into words.
_PARENT_REVIEW_NAME = r"(?:(?:comment|review) parent|parent (?:comment|review)|(?:in )?reply to(?: \w+)?)(?: id)?"
_PARENT_NAME = r"parent(?: id)?"  # which may also be the parent of a product's variant
_SHOP = "merchant|seller|vendor|staff|admin|host|shop|store|brand|business|company|manager|moderator|support|owner"
_FLAG_NAME = rf"is (?:(?:{_SHOP}) )?(?:reply|response|answer)|(?:author )?is (?:from )?(?:merchant|seller|shop owner)"
_TYPE_NAME = r"(?:(?:review|comment|message|post|entry|record|row|content|author|user|sender) )?(?:type|kind|role)"

# Patterns of values.
_NONZERO_ID = r"^[^-]*[^0.\-]"  # a row without a parent has 0, -1 or no value
_TRUE = r"(?i)^(?:true|t|yes|y|1|1\.0)$"
_REPLY_TYPE = r"(?i)^(?:[a-z]*[ _-]?(?:reply|response|answer)|merchant|order_note)$"
_REPLY_OR_SHOP_TYPE = rf"{_REPLY_TYPE}|(?i)^(?:(?:{_SHOP})[ _-]?){{1,2}}$"
_CUSTOMER_TYPE = r"(?i)^(?:verified[ _-]?)?(?:review|comment|customer|reviewer|buyer|shopper|guest|user|consumer)$"


def find_reply_columns(profiles: Mapping[str, ColumnProfile], items: pl.Series) -> dict[str, str]:
    """Return each column that marks replies, with the pattern of the values that do. `items` are the sample's ids."""
    patterns = {name: _choose_pattern(normalize_words(name), profile, items) for name, profile in profiles.items()}
    return {name: pattern for name, pattern in patterns.items() if pattern}


def choose_mapped_pattern(profile: ColumnProfile) -> str:
    """Return the pattern of replies in the column that `ingest.columns.reply` names."""
    if profile.is_flag:
        return _TRUE
    return (
        _REPLY_OR_SHOP_TYPE
        if profile.compute_match_fraction(f"{_CUSTOMER_TYPE}|{_REPLY_OR_SHOP_TYPE}")
        else _NONZERO_ID
    )


def mark_replies(batch: Batch, patterns: Mapping[str, str]) -> pl.Series:
    """Return whether each row of `batch` is a reply."""
    is_reply = pl.repeat(False, len(batch), eager=True)
    for name, pattern in patterns.items():
        is_reply |= values.normalize_missing(batch.get_column(name)).str.contains(pattern).fill_null(False)
    return is_reply


def _choose_pattern(words: str, profile: ColumnProfile, items: pl.Series) -> str | None:
    is_parent = re.fullmatch(_PARENT_REVIEW_NAME, words) or (
        re.fullmatch(_PARENT_NAME, words) and _is_review_reference(profile, items)
    )
    if is_parent or re.fullmatch(_FLAG_NAME, words):
        return _NONZERO_ID if is_parent and not profile.is_flag else _TRUE
    if not re.fullmatch(_TYPE_NAME, words):
        return None
    # "owner" or "business" marks the shop only where other rows hold "customer": it may also describe a reviewer.
    customer_fraction = profile.compute_match_fraction(_CUSTOMER_TYPE)
    if customer_fraction and profile.compute_match_fraction(f"{_CUSTOMER_TYPE}|{_REPLY_OR_SHOP_TYPE}") == 1:
        return _REPLY_OR_SHOP_TYPE
    return _REPLY_TYPE if customer_fraction or 0 < profile.compute_match_fraction(_REPLY_TYPE) < 1 else None


def _is_review_reference(parents: ColumnProfile, items: pl.Series) -> bool:
    """Return whether `parents` refer to reviews, and not to the parent product of a variant.

    A reply's item also has a row without a parent, whereas all the rows of a variant have one.
    """
    has_parent = parents.text.str.contains(_NONZERO_ID).fill_null(False)
    has_review = items.filter(has_parent).is_in(items.filter(~has_parent).implode()).fill_null(True)
    return 2 * has_review.sum() >= len(has_review)
