"""Classify and mask harmful text. Every table, page and report that quotes a review calls this module."""

from collections import Counter
from enum import StrEnum

import polars as pl

from whyrec.moderation import (
    accusations,
    health,
    offensive_words,
    person_names,
    personal_abuse,
    personal_data,
    protected_groups,
)
from whyrec.moderation.rules import find_rule_matches, normalize_texts
from whyrec.moderation.word_index import WordIndex
from whyrec.schema.drop_reasons import DropUnit
from whyrec.util.filters import count_by_label


class Harm(StrEnum):
    """Each value completes the label of a count, as in "sentences with a diagnosis"."""

    OFFENSIVE_WORD = "with a slur or an obscenity"
    PROTECTED_GROUP = "about a protected group"
    ACCUSATION = "with an accusation of a crime"
    CREDENTIAL = "with a password or an access code"
    CONTACT = "with contact details"
    ADDRESS = "with a street address"
    HEALTH_CLAIM = "with a health or safety claim"
    DIAGNOSIS = "with a diagnosis"
    PERSONAL_ABUSE = "with personal abuse"
    PERSON_NAME = "with a person's name"


_RULES = {
    Harm.OFFENSIVE_WORD: offensive_words.RULES,
    Harm.PROTECTED_GROUP: protected_groups.RULES,
    Harm.ACCUSATION: accusations.RULES,
    Harm.CREDENTIAL: personal_data.CREDENTIAL_RULES,
    Harm.CONTACT: personal_data.CONTACT_RULES,
    Harm.ADDRESS: personal_data.ADDRESS_RULES,
    Harm.HEALTH_CLAIM: health.CLAIM_RULES,
    Harm.DIAGNOSIS: health.DIAGNOSIS_RULES,
    Harm.PERSONAL_ABUSE: personal_abuse.RULES,
    Harm.PERSON_NAME: person_names.RULES,
}
_PERSONAL_DATA_HARMS = (Harm.CREDENTIAL, Harm.CONTACT, Harm.ADDRESS)
# A stop after a lower-case word and before a capital. "Mr. Smith" and "14 Elm St. North" stay whole.
_SENTENCE_BOUNDARY = r"( [a-z]{3,}[.!?]+) ([A-Z])"
_SEPARATOR = "\x1f"


def classify_harm(texts: pl.Series, is_complaint: pl.Series | None = None) -> pl.Series:
    """Return the first `Harm` of each of the `texts`, or null for a harmless or null text.

    A health or safety claim is allowed where `is_complaint` is true: "It did not ease the pain" advertises nothing.
    """
    harms = pl.repeat(None, len(texts), dtype=pl.String, eager=True).alias("harm")
    if texts.is_empty():
        return harms
    matches = _find_matches(normalize_texts(texts.cast(pl.String).fill_null("")))
    if is_complaint is not None:
        claims = matches[Harm.HEALTH_CLAIM]
        matches[Harm.HEALTH_CLAIM] = claims.filter(~is_complaint.gather(claims).fill_null(False))
    for harm in reversed(Harm):
        harms.scatter(matches[harm].unique().sort(), harm.value)
    return harms


def _find_matches(texts: pl.Series) -> dict[Harm, pl.Series]:
    """Return the indices of the `texts` that have each harm."""
    index = WordIndex(texts)
    matches = {harm: find_rule_matches(index, rules) for harm, rules in _RULES.items()}
    matches[Harm.OFFENSIVE_WORD].append(offensive_words.find_offensive_words(index))
    matches[Harm.PERSON_NAME].append(person_names.find_person_names(index))
    return matches


def find_personal_data(texts: pl.Series) -> pl.Series:
    """Return the indices of the `texts` that have a credential, contact details or a street address."""
    if texts.is_empty():
        return pl.Series(dtype=pl.UInt32)
    rules = tuple(rule for harm in _PERSONAL_DATA_HARMS for rule in _RULES[harm])
    return find_rule_matches(WordIndex(normalize_texts(texts)), rules).unique().sort()


def remove_harmful(rows: pl.DataFrame, column: str, unit: DropUnit) -> tuple[pl.DataFrame, Counter[str]]:
    """Return the `rows` whose `column` is harmless, and the others' count for each harm, labelled with `unit`."""
    harms = classify_harm(rows[column], _get_is_complaint(rows))
    return rows.filter(harms.is_null()), count_by_label(harms, unit.format_label)


def mask_harmful(rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """Replace each name in `columns` with "[name]", and any other harmful sentence with a note of its harm."""
    polarity = pl.col("polarity") if "polarity" in rows else pl.lit(None, pl.String)
    cells = rows.with_columns(polarity=polarity).select(*columns, "polarity").with_row_index()
    cells = cells.unpivot(list(columns), index=["index", "polarity"])
    split = pl.col("value").str.replace_all(_SENTENCE_BOUNDARY, f"$1{_SEPARATOR}$2").str.split(_SEPARATOR)
    sentences = cells.with_columns(split).explode("value", empty_as_null=False).drop_nulls("value")
    masked = sentences.with_columns(value=_mask_sentences(sentences["value"], _get_is_complaint(sentences)))
    joined = masked.group_by("variable", "index").agg(pl.col("value").str.join(" ")).sort("index")
    for column in columns:
        column_cells = joined.filter(variable=column)
        rows = rows.with_columns(rows[column].clone().scatter(column_cells["index"], column_cells["value"]))
    return rows


def _mask_sentences(texts: pl.Series, is_complaint: pl.Series | None) -> pl.Series:
    harms = classify_harm(texts, is_complaint)
    masked = ("[withheld: text " + harms + "]").fill_null(texts)
    with_name = (harms == Harm.PERSON_NAME.value).arg_true()  # it is the last harm, so these texts have no other
    if with_name.is_empty():
        return masked
    return masked.scatter(with_name, person_names.mask_person_names(normalize_texts(texts.gather(with_name))))


def find_harmful_topics(topics: pl.Series) -> list[str]:
    """Return the distinct `topics` that insult someone. An analyst must still see "asthma" or "scam"."""
    distinct = topics.unique()
    return distinct.filter(classify_harm(distinct).is_in([Harm.OFFENSIVE_WORD, Harm.PROTECTED_GROUP])).to_list()


def _get_is_complaint(rows: pl.DataFrame) -> pl.Series | None:
    return rows["polarity"] == "negative" if "polarity" in rows else None
