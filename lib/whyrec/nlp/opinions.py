"""Find the opinions of each sentence: their polarity, topic, target, words and quote grades."""

from typing import NamedTuple

import numpy as np
import polars as pl

from whyrec.nlp.opinion_labels import POLARITIES
from whyrec.nlp.opinion_network import OpinionNetwork, load_shipped_network
from whyrec.nlp.passages import Passages, build_passages, to_rating_level
from whyrec.nlp.tokens import Tokens
from whyrec.util.arrays import Array
from whyrec.util.hashing import combine_hashes, hash_column

# The lowest product of an opinion's probability and its topic's. F1 on the validation split is level from 0.3 to
# 0.4, and the lower value finds more complaints.
MIN_SCORE = 0.3


class OpinionResult(NamedTuple):
    opinions: pl.DataFrame
    cache: pl.DataFrame  # each distinct passage's `key`, with its candidate opinions or with nulls


def find_opinions(
    sentences: pl.DataFrame, tokens: Tokens, cache: pl.DataFrame | None = None, network: OpinionNetwork | None = None
) -> OpinionResult:
    """Return the opinions of `sentences`, which has `review_id`, `liking` and `text`, in the reviews' order.

    Each opinion has the fields of `OPINION_RECORD`, with `polarity` and `topic` as strings. `is_accepted` is the
    decision that uses the rating, and `is_accepted_without_rating` the one from the text alone; at least one is true.
    A passage that is repeated, or that `cache` holds from a previous call, is not read again.
    """
    network = network or load_shipped_network()
    passages = build_passages(tokens, sentences["review_id"])
    first_sentences = passages.first_sentences[:-1].astype(np.uint32)
    keyed = pl.DataFrame({"key": _hash_passages(sentences["text"], passages), "first_sentence": first_sentences})
    distinct = keyed.with_row_index("passage").filter(pl.col("key").is_first_distinct())
    unread = distinct if cache is None else distinct.join(cache, on="key", how="anti", maintain_order="left")
    candidates = _read_candidates(network, tokens, passages.take(unread["passage"].to_numpy()), unread["key"])
    if cache is not None:
        # Several parts of the previous result may hold the same passage.
        both = pl.concat([cache.unique(maintain_order=True), candidates])
        candidates = distinct.select("key").join(both, on="key", maintain_order="left_right")
    opinions = keyed.join(candidates.drop_nulls("sentence"), on="key", maintain_order="left_right")
    opinions = opinions.with_columns(pl.col("sentence") + pl.col("first_sentence")).drop("key", "first_sentence")
    return OpinionResult(_apply_ratings(opinions, sentences, network), candidates)


def _hash_passages(texts: pl.Series, passages: Passages) -> Array:
    starts = passages.first_sentences[:-1]
    positions = np.arange(len(texts)) - np.repeat(starts, np.diff(passages.first_sentences))
    return np.add.reduceat(combine_hashes(hash_column(texts), positions.astype(np.uint64)), starts)


def _read_candidates(network: OpinionNetwork, tokens: Tokens, passages: Passages, keys: pl.Series) -> pl.DataFrame:
    """Return each passage's key with its candidates, whose `sentence` counts from the passage's first."""
    candidates = network.read_passages(tokens, passages)
    sentence_indices = candidates["sentence"].to_numpy()
    passage_indices = passages.first_sentences.searchsorted(sentence_indices, "right") - 1
    positions = (sentence_indices - passages.first_sentences[passage_indices]).astype(np.uint32)
    candidates = candidates.with_columns(key=keys.gather(passage_indices), sentence=positions)
    return keys.to_frame().join(candidates, on="key", how="left", maintain_order="left_right")


def _apply_ratings(candidates: pl.DataFrame, sentences: pl.DataFrame, network: OpinionNetwork) -> pl.DataFrame:
    """Shift each candidate's probability by its review's rating, and keep those that reach `MIN_SCORE`."""
    levels = sentences.select(to_rating_level(pl.col("liking"))).to_series().gather(candidates["sentence"])
    odds_factor = pl.Series(np.exp(network.rating_biases)[levels.to_numpy(), candidates["polarity_index"].to_numpy()])
    text_probability = pl.col("probability")
    probability = odds_factor * text_probability / (odds_factor * text_probability + 1 - text_probability)
    opinions = candidates.with_columns(
        polarity=pl.lit(pl.Series(POLARITIES)).gather("polarity_index"),
        topic=pl.lit(network.topics).gather("topic_index"),
        probability=probability,
        is_accepted=probability * pl.col("topic_probability") > MIN_SCORE,
        is_accepted_without_rating=text_probability * pl.col("topic_probability") > MIN_SCORE,
    )
    is_kept = pl.col("is_accepted") | pl.col("is_accepted_without_rating")
    return opinions.filter(is_kept).drop("polarity_index", "topic_index")
