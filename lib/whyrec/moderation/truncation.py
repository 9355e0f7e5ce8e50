"""Sentences that an export cut off, at a fixed length or before a "Read more" link."""

import polars as pl

from whyrec.nlp.emoticons import FINAL_EMOTICON

# Exports cut at 100 characters or more; the margin is for trimmed spaces and markup. A longer review that only lacks
# its last stop cannot be told from a cut one, so it loses its last sentence too.
_MIN_TRUNCATED_BYTES = 95
_UNTERMINATED = r"(?:[\w,;:(&/'’–—…�-]|\.\.)$"
_LINK_LABEL = r"(?i:(?:read|see|show|view) (?:more|all|(?:the )?full review)|continue reading)"
_ONLY_LINK = rf"^\W*(?:{_LINK_LABEL}|(?i:more))\W*$"
_ENDS_WITH_LINK = (
    rf"(?:(?:…|\.\.)\W*(?:{_LINK_LABEL}|(?i:more))\W*|(?:Read|See|Show) [Mm]ore|[(\[](?i:more|…|\.+)[)\]])$"
)


def detect_truncation(sentences: pl.DataFrame) -> pl.Series:
    """Return whether each sentence is cut off. `sentences` has `review_id` and `text`, of whole reviews, in order."""
    text = pl.col("text")
    review_id = pl.col("review_id")
    byte_count = (text.str.len_bytes().cast(pl.Int64) + 1).cum_sum()
    is_last = review_id.ne_missing(review_id.shift(-1))
    numbered = sentences.select("review_id", "text", byte_count=byte_count).with_row_index()
    last = numbered.filter(is_last)
    is_long = pl.col("byte_count").diff().fill_null(pl.col("byte_count")) >= _MIN_TRUNCATED_BYTES
    is_unterminated = text.str.contains(_UNTERMINATED) & ~text.str.contains(FINAL_EMOTICON)
    cut = last.filter((is_long & is_unterminated) | text.str.contains(_ENDS_WITH_LINK))

    links = last.filter(text.str.contains(_ONLY_LINK), pl.col("index") > 0)
    preceding = numbered[links["index"] - 1]
    before_link = preceding.filter(review_id == links["review_id"], is_unterminated)
    return numbered["index"].is_in(pl.concat([cut["index"], before_link["index"]]).implode())
