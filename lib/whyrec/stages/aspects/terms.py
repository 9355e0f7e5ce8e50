"""Count each category's terms, which are the candidate aspects: nouns, and nouns with the word before them."""

import numpy as np
import polars as pl

from whyrec.config.sections import Aspects
from whyrec.nlp.mentions.nouns import (
    AFTER_ADJECTIVE,
    AFTER_GRADED_ADJECTIVE,
    DESTINATION,
    ITEM_REFERENCE,
    NON_PERSON,
    OPINION_TARGET,
    PROPER_NAME,
    Nouns,
)
from whyrec.nlp.tagger import ADJECTIVE
from whyrec.schema.types import Schema

# The column that counts the mentions with each cue.
_CUE_COLUMNS = {
    "proper_name": PROPER_NAME,
    "item_reference": ITEM_REFERENCE,
    "non_person": NON_PERSON,
    "after_adjective": AFTER_ADJECTIVE,
    "after_graded_adjective": AFTER_GRADED_ADJECTIVE,
    "opinion_target": OPINION_TARGET,
    "destination": DESTINATION,
}
TERM_KEY = ["category", "modifier", "head"]
# The rows of `count_terms` and those of `topics.count_targets` share one shuffle. Only the latter have a `topic`.
TERMS_SCHEMA: Schema = {
    **dict.fromkeys((*TERM_KEY, "topic"), pl.String),
    **dict.fromkeys(("mentions", "reviews", *_CUE_COLUMNS), pl.Int64),
}
_NO_WORD = pl.lit(0, pl.UInt32)  # the word type of the empty string


def count_terms(sentences: pl.DataFrame, nouns: Nouns, settings: Aspects) -> pl.DataFrame:
    """Count the mentions, reviews and cues by `TERM_KEY`, in the sentences that are sampled.

    A single noun has an empty modifier, and an adjective an empty head. The row with neither counts all tokens.
    """
    occurrences = _list_occurrences(sentences, nouns, includes_pairs=settings.choose == "traits")
    # Word types that differ in case or number must share an id, or a review that uses two would count twice.
    words = {"modifier": nouns.tokens.lower, "head": nouns.lemmas}
    word_ids = {part: pl.lit(texts.rank("dense") - 1).gather(part) for part, texts in words.items()}
    word_texts = {part: pl.lit(texts.unique().sort()).gather(part) for part, texts in words.items()}
    cue_counts = {name: (pl.col("cues") & bit > 0).sum() for name, bit in _CUE_COLUMNS.items()}
    term_counts = (
        occurrences.with_columns(**word_ids)
        .group_by(TERM_KEY)
        .agg(mentions=pl.len(), reviews=pl.col("review_id").n_unique(), **cue_counts)
        .with_columns(pl.col("category").cast(pl.String), **word_texts)
    )
    token_counts = (
        sentences.filter("is_sampled")
        .group_by("category")
        .agg(modifier=pl.lit(""), head=pl.lit(""), mentions=pl.col("tags").str.len_bytes().sum())
    )
    counts = pl.concat([term_counts, token_counts], how="diagonal").cast({pl.UInt32: pl.Int64})
    return counts.with_columns(topic=pl.lit(None, pl.String))


def _list_occurrences(sentences: pl.DataFrame, nouns: Nouns, includes_pairs: bool) -> pl.DataFrame:
    """Return a row for each occurrence of a term, with `modifier` and `head` as word types."""
    categories = sentences["category"].cast(pl.Categorical)
    is_sampled = sentences["is_sampled"].to_numpy()
    noun_columns = {"sentence": nouns.sentence, "modifier": nouns.modifier, "head": nouns.head, "cues": nouns.cues}
    noun_rows = pl.DataFrame(noun_columns).filter(is_sampled[nouns.sentence])
    noun_rows = noun_rows.with_columns(
        categories.gather(noun_rows["sentence"]), sentences["review_id"].gather(noun_rows["sentence"])
    )
    single_nouns = noun_rows.with_columns(modifier=_NO_WORD)
    if not includes_pairs:
        return single_nouns

    # The adjectives' counts tell a collocation ("hot tub") from a description ("nice tub").
    offsets = nouns.tokens.offsets
    token_indices = np.flatnonzero((nouns.tags == ADJECTIVE) & np.repeat(is_sampled, np.diff(offsets)))
    adjective_columns = {
        "modifier": nouns.tokens.word[token_indices].astype(np.uint32),
        "category": categories.gather(offsets.searchsorted(token_indices, "right") - 1),
    }
    adjectives = pl.DataFrame(adjective_columns).with_columns(head=_NO_WORD)
    return pl.concat([single_nouns, noun_rows.filter(pl.col("modifier") > 0), adjectives], how="diagonal")
