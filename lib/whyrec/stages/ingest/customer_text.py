"""Derive the columns of a review that depend on its text alone."""

import polars as pl

from whyrec.nlp.copy_keys import compute_copy_keys
from whyrec.nlp.incentives import detect_incentives
from whyrec.nlp.replies import split_replies
from whyrec.stages.ingest import texts


def build_text_columns(fields: pl.DataFrame, deduplicate_texts: bool) -> pl.DataFrame:
    """Return `text`, joined from `title`, `body`, `pros` and `cons` without any reply, and its derived columns.

    `id_text` is the text from which the review's id is computed, or null if that is `text`. Pulled quotes are listed by
    id, so neither removing a reply nor adding pros and cons to a body changes the id.
    """
    titled = texts.join_title(fields["title"], fields["body"])
    text = texts.append_pros_and_cons(titled, fields["pros"], fields["cons"])
    has_pros_or_cons = pl.col("pros").is_not_null() | pl.col("cons").is_not_null()
    id_text = fields.select(pl.when(pl.col("body").is_not_null() & has_pros_or_cons).then(titled)).to_series()

    fields, replies = _remove_replies(fields)
    indices = replies.is_not_null().arg_true()
    if len(indices):
        id_text = id_text.scatter(indices, id_text.gather(indices).fill_null(text.gather(indices)))
        title, body, pros, cons = fields[indices].select("title", "body", "pros", "cons")
        text = text.clone().scatter(indices, texts.append_pros_and_cons(texts.join_title(title, body), pros, cons))

    columns = pl.DataFrame({"text": text, "id_text": id_text, "embedded_reply": replies})
    # A site that syndicates a review often changes its title.
    untitled = texts.append_pros_and_cons(fields["body"], fields["pros"], fields["cons"]).fill_null(text)
    return columns.with_columns(
        has_incentive=detect_incentives(text),
        copy_key=compute_copy_keys(untitled) if deduplicate_texts else pl.lit(None, pl.Int64),
    )


def _remove_replies(fields: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """Return `fields` with only the customer's text, and each row's reply or null."""
    replies = pl.repeat(None, len(fields), dtype=pl.String, eager=True)
    for name in ("body", "pros", "cons"):
        if not fields[name].count():
            continue
        indices, customer_texts, field_replies = split_replies(fields[name]).select("index", "customer_text", "reply")
        fields = fields.with_columns(fields[name].clone().scatter(indices, customer_texts))
        preceding = (replies.gather(indices) + "\n").fill_null("")
        replies = replies.scatter(indices, preceding + field_replies)
    return fields, replies
