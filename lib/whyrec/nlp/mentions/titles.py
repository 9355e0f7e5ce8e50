"""Find the nouns that repeat their item's title. An item's name and its kind are not aspects of it."""

import polars as pl

from whyrec.nlp.lemmas import lemmatize_nouns, list_common_words
from whyrec.nlp.mentions.nouns import PROPER_NAME, Nouns
from whyrec.util.hashing import combine_hashes, hash_column

_AFTER_FIRST_PHRASE = r"(?:[,:;(\[|]|\s[-–—]\s|\s(?:with|for|in|by|at|on|from|near)\s).*"
_WORD = r"(?-u:\b)\p{L}[\p{L}'-]+(?-u:\b)"
_MAX_BRAND_FREQUENCY = 1e-5  # a title's first word that is rarer in general English is a brand, even in lower case


def is_title_noun(nouns: Nouns, item_ids: pl.Series, items: pl.DataFrame) -> pl.Series:
    """Return whether each noun is its item's kind or a name in its title. `item_ids` has a value for each sentence."""
    words = _extract_title_words(items)
    word_hashes = combine_hashes(hash_column(words["item_id"]), hash_column(words["lemma"]))
    noun_hashes = combine_hashes(hash_column(item_ids)[nouns.sentence], hash_column(nouns.lemmas)[nouns.head])
    is_kind_or_brand = pl.Series(noun_hashes).replace_strict(
        word_hashes, words["is_kind_or_brand"], default=None, return_dtype=pl.Boolean
    )
    is_name_in_title = is_kind_or_brand.is_not_null() & pl.Series(nouns.cues & PROPER_NAME > 0)
    return is_kind_or_brand.fill_null(False) | is_name_in_title


def _extract_title_words(items: pl.DataFrame) -> pl.DataFrame:
    """Return `item_id`, `lemma` and `is_kind_or_brand` for each word of each title's first phrase.

    The kind is that phrase's last word: "guitar" in "Alder 3 Electric Guitar with Strap, Red".
    """
    first_phrase = pl.coalesce("title", "item_id").str.to_lowercase().str.replace(_AFTER_FIRST_PHRASE, "")
    words = items.select("item_id", word=first_phrase.str.extract_all(_WORD)).explode("word", empty_as_null=False)
    is_kind = pl.col("item_id").is_last_distinct()
    is_brand = pl.col("item_id").is_first_distinct() & ~pl.col("word").is_in(list_common_words(_MAX_BRAND_FREQUENCY))
    words = words.with_columns(lemma=lemmatize_nouns(words["word"]), is_kind_or_brand=is_kind | is_brand)
    return words.group_by("item_id", "lemma").agg(pl.max("is_kind_or_brand"))
