"""Build the vocabulary that nouns are matched against: each category's aspects by their keys, with their topics."""

import polars as pl

from whyrec.config.sections import Aspects
from whyrec.config.taxonomy import Taxonomy
from whyrec.nlp.mentions.mentions import VOCABULARY_FLAGS
from whyrec.nlp.mentions.spellings import build_topic_table, to_key
from whyrec.nlp.mentions.topics import assign_topics
from whyrec.nlp.opinion_labels import OTHER, OVERALL
from whyrec.nlp.opinion_network import list_general_topics
from whyrec.schema.types import Schema
from whyrec.stages.aspects.relevance import ChosenAspects
from whyrec.stages.aspects.user_words import build_user_word_table

# A row without an aspect is a word that must never be one: the items' kind, or a banned word.
VOCABULARY_SCHEMA: Schema = {
    **dict.fromkeys(("category", "key", "aspect", "topic"), pl.String),
    "relevance": pl.Float64,
    **dict.fromkeys(("name", *VOCABULARY_FLAGS), pl.Boolean),
}
_KEY = ["category", "key"]


def should_normalize_spellings(settings: Aspects, taxonomy: Taxonomy) -> bool:
    """Return False for the published method, in which each spelling of each noun is an aspect and a topic."""
    return settings.choose != "nouns" or settings.sentiment != "sentence" or taxonomy != Taxonomy()


def load_general_topics(settings: Aspects) -> pl.DataFrame:
    """Return the opinion model's topics as `build_topic_table` does, or no rows if `settings` disable the model."""
    return build_topic_table(list_general_topics() if settings.sentiment == "clause" else [])


def build_vocabulary(
    categories: pl.Series,
    chosen: ChosenAspects,
    target_counts: pl.DataFrame,
    previous_topics: pl.DataFrame,
    settings: Aspects,
    taxonomy: Taxonomy,
) -> pl.DataFrame:
    """Return the vocabulary of all `categories`. `assign_topics` describes `target_counts` and `previous_topics`."""
    if not should_normalize_spellings(settings, taxonomy):
        return _cast_to_schema(chosen.aspects.with_columns(key="aspect", topic="aspect"))
    general_topics = load_general_topics(settings)
    user_words = build_user_word_table(taxonomy, categories, general_topics["key"])
    listed_words = user_words.filter("is_listed")
    item_kinds = chosen.item_kinds.select("category", key=to_key(pl.col("aspect"))).unique()
    excluded_words = pl.concat(
        [user_words.filter("is_banned").select(*_KEY, "is_banned"), item_kinds.join(listed_words, on=_KEY, how="anti")],
        how="diagonal",
    )

    aspects = _merge_spellings(chosen.aspects, listed_words).join(excluded_words, on=_KEY, how="anti")
    aspects = aspects.join(user_words.select(*_KEY, "taxonomy_topic", "merged_aspect"), on=_KEY, how="left")
    overall = pl.when(pl.col("key") == OVERALL).then(pl.lit(OVERALL))  # "over-all" must not rename it
    aspects = aspects.with_columns(aspect=pl.coalesce("merged_aspect", overall, "aspect"))
    if settings.sentiment == "clause":
        aspects = assign_topics(aspects, target_counts, general_topics, previous_topics)
    else:
        aspects = aspects.with_columns(topic=pl.coalesce(pl.min("taxonomy_topic").over("category", "aspect"), "aspect"))
    aspects = aspects.with_columns(
        pl.max("relevance", "name").over("category", "aspect"),
        from_taxonomy=pl.col("taxonomy_topic").is_not_null().any().over("category", "aspect"),
    )
    vocabulary = _cast_to_schema(pl.concat([aspects, excluded_words], how="diagonal"))
    return _move_main_topics(vocabulary, general_topics)


def _merge_spellings(aspects: pl.DataFrame, listed_words: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each `key` of each category, whose `aspect` is the most frequent spelling."""
    listed_aspects = listed_words.select("category", "aspect", mentions=pl.lit(0, pl.Int64), name=False)
    spellings = pl.concat([aspects, listed_aspects], how="diagonal")
    spellings = spellings.sort("mentions", "aspect", descending=[True, False])
    return spellings.group_by("category", key=to_key(pl.col("aspect"))).agg(
        pl.first("aspect", "name"), pl.max("relevance"), pl.sum("mentions")
    )


def _move_main_topics(vocabulary: pl.DataFrame, general_topics: pl.DataFrame) -> pl.DataFrame:
    """Where the taxonomy moves or bans a general topic, apply that to each aspect whose main topic it is."""
    new_topic = pl.when("is_banned").then(pl.lit(OTHER)).otherwise("topic")
    moves = vocabulary.select(*_KEY, new_topic=new_topic).join(general_topics.select("key", "topic"), on="key")
    joined = vocabulary.join(moves.drop("key"), on=["category", "topic"], how="left", maintain_order="left")
    topic = pl.coalesce(pl.when(~pl.col("from_taxonomy")).then("new_topic"), "topic")
    return joined.with_columns(topic=topic).drop("new_topic")


def _cast_to_schema(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the columns of `VOCABULARY_SCHEMA`, in which a missing flag is False."""
    rows = pl.concat([pl.DataFrame(schema=VOCABULARY_SCHEMA), rows], how="diagonal_relaxed")
    return rows.select(VOCABULARY_SCHEMA.keys()).with_columns(pl.col(pl.Boolean).fill_null(False)).sort(_KEY)
