"""Run the opinion model on a batch of sentences, and link each opinion to the nouns of its target."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from whyrec.nlp.markup import HIDDEN_PLACEHOLDER
from whyrec.nlp.mentions.nouns import OPINION_TARGET, Nouns
from whyrec.nlp.opinion_labels import OVERALL
from whyrec.nlp.opinions import find_opinions


class LinkedOpinions(NamedTuple):
    opinions: pl.DataFrame  # `first_noun` and `last_noun` index `nouns`, and are null if the target has no noun
    nouns: Nouns  # with the cue `OPINION_TARGET` on the last noun of each target
    cache: pl.DataFrame


def link_opinions(sentences: pl.DataFrame, nouns: Nouns, cache: pl.DataFrame | None = None) -> LinkedOpinions:
    """Find the opinions of `sentences`. `cache` is that of a previous call."""
    opinions, cache = find_opinions(sentences, nouns.tokens, cache)
    # The heading "Cons" may be outside the model's passage, and hidden text may reverse a sentence.
    excludes_praise = sentences["under_cons"] | sentences["text"].str.contains(HIDDEN_PLACEHOLDER, literal=True)
    opinions = opinions.remove((pl.col("polarity") == "positive") & excludes_praise.gather(opinions["sentence"]))

    sentence_indices = opinions["sentence"].to_numpy()
    starts = pl.Series(nouns.count_before(sentence_indices, opinions["target_start"].to_numpy()))
    ends = pl.Series(nouns.count_before(sentence_indices, opinions["target_end"].to_numpy()))
    opinions = opinions.with_columns(
        first_noun=pl.when(ends > starts).then(starts).cast(pl.UInt32),
        last_noun=pl.when(ends > starts).then(ends - 1).cast(pl.UInt32),
    )

    # The target of an overall opinion ("a great snack") is the item, so it is no evidence of an aspect.
    target_indices = opinions.remove(topic=OVERALL)["last_noun"].drop_nulls().to_numpy()
    cues = nouns.cues & ~np.uint8(OPINION_TARGET)
    cues[target_indices] |= OPINION_TARGET
    return LinkedOpinions(opinions, replace(nouns, cues=cues), cache)
