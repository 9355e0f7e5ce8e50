"""The headings that reviewers and review forms put before a list of pros or cons."""

import polars as pl

from whyrec.nlp.tokens import tokenize

_CONS = (
    r"cons?|negatives?|(?:bad|weak|negative|low) (?:points?|things?|stuff|parts?|sides?)|dislikes?|downsides?"
    r"|minus(?:es)?|drawbacks?|disadvantages?|complaints?|what i (?:don'?t|didn'?t|did not|do not) like"
)
_OTHER_HEADINGS = (
    r"pros?|positives?|(?:good|strong|positive|high) (?:points?|things?|stuff|parts?|sides?)|likes?|plus(?:es)?"
    r"|advantages?|what i liked?|conclusion|verdict|summary|tl;?dr|final thoughts|bottom line"
)
_HEADING_END = r"\s*(?:[:=]|-+\s|[\s.!*-]*$)"
CONS_HEADING = rf"(?i)^(?:(?:the )?(?:{_CONS})|the (?:bad|ugly)){_HEADING_END}|^bad\s*:"
OTHER_HEADING = (
    rf"(?i)^(?:(?:the )?(?:{_OTHER_HEADINGS})|the good){_HEADING_END}|^(?:good\s*:|overall|all in all|in conclusion)"
)
_LABELS = (
    r"(?:dis)?liked|upsides?|strengths?|weakness(?:es)?|highlights?|benefits|overall|update|edit|note|title|review"
    r"|comments?|(?:best|worst) (?:things?|parts?|bits?)"
    r"|(?:what|things) (?:i|we) (?:\w+ )?(?:like|love|hate|dislike)d?(?: \w+)?"
)
# "Good" is a heading only before a colon: "Good - very good - coffee" is a sentence. A heading that names a topic, as
# in "Breakfast: excellent", is part of the statement.
_LEADING_HEADING = (
    rf"(?i)^(?:the )?(?:(?:{_CONS}|{_OTHER_HEADINGS}|{_LABELS})(?:\s*[:=]|\s*[–—·]|\s+-|-\s)|(?:good|bad|ugly)\s*:)"
    r"[\s:*+•·–—-]*"
)


def strip_headings(opinions: pl.DataFrame) -> pl.DataFrame:
    """Remove a leading heading from `text`, and its tokens from `tags` and from the index `token`."""
    headings = opinions["text"].str.extract(_LEADING_HEADING, 0)
    indices = headings.is_not_null().arg_true()
    token_counts = pl.zeros(len(opinions), pl.Int32, eager=True)
    token_counts.scatter(indices, pl.Series(tokenize(headings.gather(indices)).offsets).diff().drop_nulls())
    token = pl.col("token") - token_counts
    return opinions.with_columns(
        text=pl.col("text").str.strip_prefix(headings.fill_null("")),
        tags=pl.col("tags").str.slice(token_counts),
        token=pl.when(token >= 0).then(token),
    )
