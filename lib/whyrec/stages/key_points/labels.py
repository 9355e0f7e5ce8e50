"""Test whether a phrase can be printed alone as a label."""

import polars as pl

from whyrec.moderation.classifier import classify_harm
from whyrec.nlp import unfit
from whyrec.nlp.lexicon import NEGATIONS, build_word_regex
from whyrec.nlp.opinions import find_opinions
from whyrec.nlp.tokens import tokenize
from whyrec.schema.drop_reasons import SentenceDropReason

# The rules for quotes that also apply to a part of a sentence.
_REJECT_REASONS = (
    SentenceDropReason.CONTACT_DETAILS,
    SentenceDropReason.PRICE,
    SentenceDropReason.INVALID_CHARACTERS,
    SentenceDropReason.PROFANITY,
    SentenceDropReason.SENSITIVE_SUBJECT,
    SentenceDropReason.STAR_RATING,
)


def is_negated(column: str) -> pl.Expr:
    return pl.col(column).str.contains(build_word_regex(NEGATIONS))


def format_labels(phrases: pl.Expr) -> pl.Expr:
    """Lower-case `phrases`, unless one has an acronym such as "TV": then only a capitalised first word."""
    first_word = phrases.str.extract(r"^([A-Z][a-z'’-]*(?: |$))").fill_null("")
    with_acronym = first_word.str.to_lowercase() + phrases.str.strip_prefix(first_word)
    return pl.when(phrases.str.contains(r"\w[A-Z]| I\b")).then(with_acronym).otherwise(phrases.str.to_lowercase())


def filter_printable(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the `rows` whose `phrase` passes moderation, and has the polarity of `is_praise` when it is read alone."""
    phrases = rows.select("is_praise", text="phrase").unique(maintain_order=True)
    phrases = phrases.remove(pl.any_horizontal(unfit.REJECT_RULES[reason] for reason in _REJECT_REASONS))
    phrases = phrases.filter(classify_harm(phrases["text"], ~phrases["is_praise"]).is_null())
    phrases = phrases.filter(_has_expected_polarity(phrases))
    return rows.join(phrases.rename({"text": "phrase"}), on=["is_praise", "phrase"], how="semi", maintain_order="left")


def _has_expected_polarity(phrases: pl.DataFrame) -> pl.Series:
    """Return whether the opinion model finds only opinions of the polarity of `is_praise` in each `text`.

    A phrase in which it finds none passes only as a negated complaint, such as "no parking".
    """
    indices = pl.int_range(len(phrases), dtype=pl.UInt32, eager=True)
    text = pl.col("text")
    as_sentence = text.str.head(1).str.to_uppercase() + text.str.slice(1) + "."  # as in the model's training data
    sentences = phrases.select(text=as_sentence, review_id=indices, liking=pl.lit(None, pl.Float32))
    opinions = find_opinions(sentences, tokenize(sentences["text"])).opinions
    agrees = (pl.col("polarity") == "positive") == phrases["is_praise"].gather(opinions["sentence"])
    verdicts = opinions.with_columns(agrees=agrees).group_by("sentence").agg(pl.all("agrees"))
    aligned = indices.to_frame("sentence").join(verdicts, on="sentence", how="left", maintain_order="left")
    return aligned["agrees"].fill_null(~phrases["is_praise"] & phrases.select(is_negated("text")).to_series())
