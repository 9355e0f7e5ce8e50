"""Build the table `mentions`: each aspect that a sentence names, and each opinion."""

import numpy as np
import polars as pl

from whyrec.nlp.mentions.matching import PAIR_MODIFIER, UNMATCHED, match_nouns
from whyrec.nlp.mentions.nouns import OPINION_TARGET, Nouns, find_nouns
from whyrec.nlp.mentions.targets import ASPECT_COLUMNS, OPINION_SCHEMA, build_mentions
from whyrec.nlp.mentions.titles import is_title_noun

SENTENCE_COLUMNS = ["review_id", "sentence_id", "item_id", "user_id", "rating", "reviewed_at", "split"]
# `vocabulary` has these, with `category`, `key` and `ASPECT_COLUMNS`.
VOCABULARY_FLAGS = (
    "is_banned",  # the taxonomy bans the word, so its opinions are dropped
    "from_taxonomy",  # every mention of the aspect has `topic`
    "is_category_topic",  # `topic` replaces a broad topic in the opinions about the aspect
)


def find_mentions(
    sentences: pl.DataFrame,
    items: pl.DataFrame,
    vocabulary: pl.DataFrame,
    opinions: pl.DataFrame | None,
    *,
    normalizes_spellings: bool = True,
) -> pl.DataFrame:
    """Return the mentions in `sentences`, each with its `category`.

    `opinions` are those of `link_opinions`. If they are None, each mention has its sentence's polarity. Without
    `normalizes_spellings`, as in the published method, a noun matches only its own lemma, and titles are ignored.
    """
    nouns = find_nouns(sentences)
    matches = _describe_nouns(sentences, nouns, items, vocabulary, normalizes_spellings)
    if opinions is None:
        polarity = pl.lit(sentences["polarity"]).gather("sentence")
        mentions = matches.drop_nulls("aspect").with_columns(
            polarity=polarity,
            text_polarity=polarity,
            judged=pl.col("cues") & OPINION_TARGET > 0,
            **{name: pl.lit(None, dtype) for name, dtype in OPINION_SCHEMA.items()},
        )
    else:
        mentions = build_mentions(sentences, nouns, matches, vocabulary, opinions)
    columns = mentions.select(*ASPECT_COLUMNS, "polarity", "text_polarity", "judged", "token", *OPINION_SCHEMA)
    return sentences.select(*SENTENCE_COLUMNS, "category")[mentions["sentence"]].hstack(columns)


def _describe_nouns(
    sentences: pl.DataFrame, nouns: Nouns, items: pl.DataFrame, vocabulary: pl.DataFrame, normalizes_spellings: bool
) -> pl.DataFrame:
    """Return a row for each noun, with the columns of its match in `vocabulary`, or nulls."""
    rows = pl.Series(match_nouns(nouns, sentences["category"], vocabulary, normalizes_spellings))
    matched_rows = rows.set(rows < 0, None)
    is_item = pl.Series(np.zeros(len(rows), np.bool_))
    if normalizes_spellings:
        is_pair = vocabulary["aspect"].str.contains(" ").gather(matched_rows).fill_null(False)
        is_item = is_title_noun(nouns, sentences["item_id"], items) & ~is_pair  # "guitar strap" is an aspect
    noun_columns = {
        "sentence": nouns.sentence,
        "token": nouns.token - nouns.tokens.offsets[nouns.sentence],
        "cues": nouns.cues,
        "is_unknown": (rows == UNMATCHED) & ~is_item,
        "is_pair_modifier": rows == PAIR_MODIFIER,
    }
    matches = vocabulary.select(*ASPECT_COLUMNS, *VOCABULARY_FLAGS).gather(matched_rows.set(is_item, None))
    return pl.DataFrame(noun_columns).hstack(matches)
