"""Turn opinions into mentions: give each its aspect and its final topic, and add the aspects named in passing."""

import numpy as np
import polars as pl

from whyrec.nlp.lemmas import list_common_words
from whyrec.nlp.mentions.nouns import ITEM_REFERENCE, PROPER_NAME, Nouns
from whyrec.nlp.mentions.spellings import build_topic_table
from whyrec.nlp.mentions.topics import BROAD_TOPICS
from whyrec.nlp.mentions.wordlists import GENERIC_NOUNS, MIN_WORD_FREQUENCY
from whyrec.nlp.opinion_labels import OVERALL
from whyrec.schema.types import Schema
from whyrec.util.arrays import Array, take_ranges

ASPECT_COLUMNS = ["aspect", "topic", "relevance"]
OPINION_SCHEMA: Schema = {
    "opinion": pl.String,
    "target": pl.String,
    "confidence": pl.Float32,
    "topic_confidence": pl.Float32,
    "clarity": pl.Float32,
    "specificity": pl.Float32,
}
_NEUTRAL = pl.lit("neutral")


def build_mentions(
    sentences: pl.DataFrame, nouns: Nouns, matches: pl.DataFrame, vocabulary: pl.DataFrame, opinions: pl.DataFrame
) -> pl.DataFrame:
    """Return a row for each opinion, and a neutral one for each other aspect. `matches` has a row for each noun."""
    target_matches = _add_rare_aspects(matches, nouns)
    opinions = opinions.rename({"topic": "model_topic"}).with_columns(
        noun=_choose_target_nouns(opinions, target_matches), category=sentences["category"].gather(opinions["sentence"])
    )
    targeted = opinions.hstack(target_matches.drop("sentence").gather(opinions["noun"])).remove("is_banned")
    judged = _format_opinions(_assign_aspects(targeted, vocabulary), nouns)
    passing = _find_passing_mentions(matches, opinions, nouns)
    return pl.concat([judged, passing], how="diagonal").sort("sentence", "token", maintain_order=True, nulls_last=True)


def _add_rare_aspects(matches: pl.DataFrame, nouns: Nouns) -> pl.DataFrame:
    """Make each common noun its own aspect if it is not in the vocabulary. Only a target keeps such an aspect."""
    lemma = pl.col("lemma")
    is_common = lemma.is_in(list_common_words(MIN_WORD_FREQUENCY))
    is_usable = lemma.str.contains(r"^\p{L}{3,}$") & is_common & ~lemma.is_in(list(GENERIC_NOUNS))
    usable_lemmas = nouns.lemmas.to_frame("lemma").select(pl.when(is_usable).then(lemma)).to_series()
    is_rare = pl.col("is_unknown") & (pl.col("cues") & (PROPER_NAME | ITEM_REFERENCE) == 0)
    return matches.with_columns(aspect=pl.coalesce("aspect", pl.when(is_rare).then(usable_lemmas.gather(nouns.head))))


def _choose_target_nouns(opinions: pl.DataFrame, matches: pl.DataFrame) -> pl.Expr:
    """Return the index of each target's last noun that is an aspect or is banned: "lobby" in "lobby area"."""
    is_match = pl.col("aspect").is_not_null() | pl.col("is_banned")
    latest_matches = matches.select(pl.when(is_match).then(pl.int_range(pl.len())).forward_fill()).to_series()
    # A target that ends within a pair extends to the pair's last word, which has the match.
    last_nouns = opinions["last_noun"] + matches["is_pair_modifier"].gather(opinions["last_noun"])
    noun_indices = latest_matches.gather(last_nouns)
    return pl.when(noun_indices >= opinions["first_noun"]).then(noun_indices)


def _assign_aspects(opinions: pl.DataFrame, vocabulary: pl.DataFrame) -> pl.DataFrame:
    """Set the final `topic`. An opinion without a usable target takes its general topic's name as its aspect."""
    model_topics = build_topic_table(opinions["model_topic"].unique().to_list())
    model_topics = model_topics.select("key", model_topic="topic", default_aspect="aspect")
    # A general topic is in the vocabulary if reviewers write its name, or if the taxonomy moves or bans it.
    general_rows = vocabulary.select("category", "key", pl.col(*ASPECT_COLUMNS, "is_banned").name.prefix("general_"))
    opinions = opinions.join(model_topics, on="model_topic", maintain_order="left")
    opinions = opinions.join(general_rows, on=["category", "key"], how="left", maintain_order="left")

    model_topic = pl.col("model_topic")
    from_taxonomy = pl.col("from_taxonomy").fill_null(False)
    has_target = pl.col("aspect").is_not_null() & ((model_topic != OVERALL) | from_taxonomy)
    takes_aspect_topic = from_taxonomy | (pl.col("is_category_topic") & model_topic.is_in(BROAD_TOPICS))
    return opinions.remove(pl.col("general_is_banned") & ~takes_aspect_topic.fill_null(False)).with_columns(
        topic=pl.coalesce(pl.when(takes_aspect_topic).then("topic"), "general_topic", model_topic),
        topic_probability=pl.when(takes_aspect_topic).then(1).otherwise("topic_probability"),
        aspect=pl.coalesce(pl.when(has_target).then("aspect"), "general_aspect", "default_aspect"),
        relevance=pl.when(has_target).then("relevance").otherwise("general_relevance"),
        token=pl.when(has_target).then("token"),
    )


def _format_opinions(opinions: pl.DataFrame, nouns: Nouns) -> pl.DataFrame:
    """Return the columns of `mentions`. An opinion that the rating overrules is neutral, but keeps `text_polarity`."""
    target_starts, target_ends = _get_token_ranges(opinions, "target", nouns)
    target_texts = nouns.tokens.get_span_texts(target_starts, np.maximum(target_ends, target_starts + 1))
    opinion_columns = {
        "opinion": pl.lit(nouns.tokens.get_span_texts(*_get_token_ranges(opinions, "words", nouns))),
        "target": pl.when(pl.col("target_end") > pl.col("target_start")).then(target_texts),
        "confidence": pl.col("probability"),
        "topic_confidence": pl.col("topic_probability"),
        "clarity": pl.col("clear_probability"),
        "specificity": pl.col("specific_probability"),
    }
    return opinions.select(
        "sentence",
        "token",
        *ASPECT_COLUMNS,
        polarity=pl.when("is_accepted").then("polarity").otherwise(_NEUTRAL),
        text_polarity=pl.when("is_accepted_without_rating").then("polarity").otherwise(_NEUTRAL),
        judged="is_accepted",
        **{name: pl.when("is_accepted").then(value) for name, value in opinion_columns.items()},
    )


def _find_passing_mentions(matches: pl.DataFrame, opinions: pl.DataFrame, nouns: Nouns) -> pl.DataFrame:
    """Return the aspects that are in no opinion's target or words: "fun" in "fun gameplay" is no mention."""
    token_indices = np.arange(len(nouns.tags), dtype=np.int32)
    is_in_opinion = np.zeros(len(nouns.tags), np.bool_)
    for span in ("words", "target"):
        span_indices, _ = take_ranges(token_indices, *_get_token_ranges(opinions, span, nouns))
        is_in_opinion[span_indices] = True
    is_passing = pl.Series(~is_in_opinion[nouns.token]).scatter(opinions["noun"].drop_nulls(), False)
    passing = matches.filter(is_passing, pl.col("aspect").is_not_null())
    return passing.select("sentence", "token", *ASPECT_COLUMNS, polarity=_NEUTRAL, text_polarity=_NEUTRAL, judged=False)


def _get_token_ranges(opinions: pl.DataFrame, span: str, nouns: Nouns) -> tuple[Array, Array]:
    """Return the start and end of each opinion's `span` ("words" or "target"), as indices into the batch's tokens."""
    first_tokens = nouns.tokens.offsets[opinions["sentence"].to_numpy()]
    return first_tokens + opinions[f"{span}_start"].to_numpy(), first_tokens + opinions[f"{span}_end"].to_numpy()
