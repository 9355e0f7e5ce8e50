"""Build a table of the words in the user's taxonomy for each category."""

from collections.abc import Iterator

import polars as pl

from whyrec.config.taxonomy import Taxonomy
from whyrec.nlp.mentions.spellings import to_aspects, to_key
from whyrec.schema.types import Schema

_ENTRY_SCHEMA: Schema = {
    "category": pl.String,  # null if the entry applies to every category
    "word": pl.String,
    "taxonomy_topic": pl.String,
    "merged_aspect": pl.String,
    "is_banned": pl.Boolean,
    "is_topic_name": pl.Boolean,
}


def build_user_word_table(taxonomy: Taxonomy, categories: pl.Series, general_keys: pl.Series) -> pl.DataFrame:
    """Return a row for each `key` that `taxonomy` has for each of `categories`.

    Its columns are `aspect`, `taxonomy_topic`, `merged_aspect`, `is_banned`, and `is_listed`: whether the word is an
    aspect regardless of its frequency. A topic's name is listed only if its key is in `general_keys`.
    """
    entries = pl.DataFrame(list(_iter_entries(taxonomy)), _ENTRY_SCHEMA)
    entries = entries.with_columns(to_aspects(entries["word"]), merged_aspect=to_aspects(entries["merged_aspect"]))
    entries = entries.with_columns(key=to_key(pl.col("aspect")))
    specific_entries = entries.filter(pl.col("category").is_in(categories.to_list()))
    shared_entries = entries.filter(pl.col("category").is_null()).drop("category")
    shared_entries = shared_entries.join(categories.to_frame("category"), how="cross", maintain_order="left")

    # The first entry for a key wins: a category's before a shared one, and a listed word before a topic's name.
    ordered = pl.concat([specific_entries, shared_entries], how="diagonal").sort("is_topic_name", maintain_order=True)
    words = ordered.group_by("category", "key").agg(
        pl.col("aspect", "taxonomy_topic", "merged_aspect", "is_banned").drop_nulls().first(),
        is_listed=(~pl.col("is_topic_name") | pl.col("key").is_in(general_keys.to_list())).any(),
    )
    is_banned = pl.col("is_banned").fill_null(False)
    bans_merged_aspect = is_banned & (pl.col("aspect") == pl.col("merged_aspect"))
    return words.with_columns(is_banned=is_banned | bans_merged_aspect.any().over("category", "merged_aspect"))


def _iter_entries(taxonomy: Taxonomy, category: str | None = None) -> Iterator[dict[str, str | bool | None]]:
    """Yield the rows of `_ENTRY_SCHEMA` for `taxonomy` and its categories' sections."""
    listed: dict[str, str | bool | None] = {"category": category, "is_banned": False, "is_topic_name": False}
    for word in taxonomy.ban:
        yield listed | {"word": word, "is_banned": True}
    for topic, seed_words in taxonomy.topics.items():
        # "Service" replaces the general topic `service`, and "Suction" the category topic `suction`.
        yield {"category": category, "word": topic.strip(), "taxonomy_topic": topic, "is_topic_name": True}
        for word in seed_words:
            yield listed | {"word": word, "taxonomy_topic": topic}
    for aspect, aliases in taxonomy.merge.items():
        for word in (aspect, *aliases):
            yield listed | {"word": word, "merged_aspect": aspect}
    for name, section in taxonomy.categories.items():
        yield from _iter_entries(section, name)
