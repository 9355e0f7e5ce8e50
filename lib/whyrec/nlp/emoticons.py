"""Emoticons and emoji at the end of a sentence."""

import polars as pl

from whyrec.nlp.tokens import tokenize

_EMOJI_MODIFIERS = r"[\x{FE0F}\p{Emoji_Modifier}]*"
_POSITIVE_EMOJI = "[😀😁😃😄😊☺🙂😍🥰🤩😘😋😎🤗👍👌👏🙌❤♥💕💖💗💙💚💛💜✨]"
_POSITIVE = rf"(?:[:;=]-?(?:\)+|D+)|<3+|\b[xX]D+|\^_*\^|{_POSITIVE_EMOJI}{_EMOJI_MODIFIERS})"
_NEGATIVE = rf"(?:[:=]['-]?\(+|</3|[☹🙁😞😔😟😕😢😭😠😡🤢🤮👎💔]{_EMOJI_MODIFIERS})"
_OTHER = rf"(?:[:;=]-?[Pp]|\s[:;=]-?[/Oo3S]|-_+-|\p{{Extended_Pictographic}}{_EMOJI_MODIFIERS})"
FINAL_EMOTICON = f"(?:{_POSITIVE}|{_NEGATIVE}|{_OTHER})$"


def strip_final_emoticons(opinions: pl.DataFrame) -> pl.DataFrame:
    """Remove the final emoticons that agree with `polarity` from `text`, and their tokens from `tags`.

    Any other emoticon may mark sarcasm. It is kept, so that the eligibility rules reject the sentence.
    """
    text = pl.col("text")
    without_positive = text.str.replace(rf"(?:\s*{_POSITIVE})+$", "")
    without_negative = text.str.replace(rf"(?:\s*{_NEGATIVE})+$", "")
    stripped = opinions.select(pl.when(polarity="positive").then(without_positive).otherwise(without_negative))["text"]
    indices = (stripped != opinions["text"]).arg_true()
    if indices.is_empty():
        return opinions
    token_counts = pl.Series(tokenize(stripped.gather(indices)).offsets).diff().drop_nulls()
    tags = opinions["tags"].gather(indices).str.head(token_counts)
    return opinions.with_columns(stripped, opinions["tags"].clone().scatter(indices, tags))
