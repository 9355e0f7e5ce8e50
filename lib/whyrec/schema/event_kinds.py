"""Classify event kinds as likes or dislikes. The patterns match a kind in lower case."""

import polars as pl

_POSITIVE = (
    r"purchas|buy|bought|order|transaction|checkout|sale|paid|payment|conver(?:t|sion)|book|reserv|rent|borrow|stay|"
    r"cart|basket|bag|wish|like|love|fav|save|follow|subscri|share|interested|thumbs?.?up|up.?vot|vote.?up|positive|"
    r"view|click|visit|detail|brows|select|watch|(?:^|[^s])play|listen|stream|download|install|complet|finish|rating|rated?$|"
    r"(?:^|[^a-z])(?:pv|read|open|tap|use|add|pin|star)(?:s|d|ed|ped|ned|red)?(?:$|[^a-z])"
)
_NEGATIVE = (
    r"return|refund|cancel|remove|delete|chargeback|complain|reject|declin|abandon|dismiss|ignor|negative|"
    r"thumbs?.?down|down.?vot|vote.?down|dis.?(?:like|interest)|"
    r"(?:^|[^a-z])(?:un|not?|never|don.?t|didn.?t)[^a-z]?(?:" + _POSITIVE + r")|"
    r"(?:^|[^a-z])(?:not|no|never|less|fewer|hide|hidden|hate|skip|skipped|block|blocked|mute|muted|report|reported|"
    r"flag|flagged|fail|failed)(?:$|[^a-z])"
)


def classify_kinds(kinds: pl.Series) -> pl.Series:
    """Return true for a like, false for a dislike, and null for an unknown kind. An event without a kind is a like."""
    distinct = kinds.unique()
    is_negative = distinct.str.contains(_NEGATIVE)
    is_positive = distinct.is_null() | distinct.str.contains(_POSITIVE)
    polarity = pl.when(is_negative).then(False).when(is_positive).then(True)
    return kinds.replace_strict(distinct, pl.select(polarity).to_series(), default=None, return_dtype=pl.Boolean)
