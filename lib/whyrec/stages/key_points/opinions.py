"""The stage's first kernel: encode the opinions of a partition of the reviews, for the shuffle by item."""

import polars as pl

from whyrec.config.sections import Exclude
from whyrec.exclusions.matching import is_excluded
from whyrec.nlp.opinion_labels import OVERALL
from whyrec.nlp.unfit import IS_VOTE_COUNT
from whyrec.schema.types import IS_LIKED, IS_VARIANT, Schema
from whyrec.stages.key_points.concepts import encode_phrases
from whyrec.stages.key_points.phrases import MAX_WORDS, extract_phrases
from whyrec.util.arrays import pack_lists

_ID_COLUMNS = ["item_id", "review_id", "sentence_id"]
MENTION_COLUMNS = [*_ID_COLUMNS, "topic", "polarity", "target", "opinion", "confidence", "clarity"]
SENTENCE_COLUMNS = ["sentence_id", "text", "tags"]
REVIEW_COLUMNS = ["review_id", "item_id", "liking", "has_incentive", "is_pasted"]
ITEM_COLUMNS = ["item_id", "reviews_read", "reviews_pasted"]
ENCODED_SCHEMA: Schema = {
    "item_id": pl.String,
    "review_id": pl.Int64,
    "sentence_id": pl.Int64,
    "topic": pl.String,
    "is_praise": pl.Boolean,
    "is_unfavourable": pl.Boolean,
    "quality": pl.Float32,  # the probability that the opinion is correct and its sentence clear
    "concepts": pl.Binary,  # of the target and the opinion's words
    "subject": pl.Int32,  # the last concept of the target
    "phrase": pl.String,  # null unless it may be a label
    "is_generic": pl.Boolean,
}
IS_SPECIFIC_OPINION = pl.col("opinion").is_not_null() & (pl.col("topic") != OVERALL)
_MIN_MEMBER_CONFIDENCE = 0.5  # below it, the polarity is often wrong
_MIN_LABEL_CONFIDENCE = 0.6  # below it, the span is often wrong
_MAX_LABEL_CONCEPTS = 3  # a longer phrase is too particular for other reviewers to repeat


def encode_opinions(
    exclude: Exclude, mentions: pl.DataFrame, sentences: pl.DataFrame, reviews: pl.DataFrame, items: pl.DataFrame
) -> pl.DataFrame:
    """Return the opinions that say more than "great", in `ENCODED_SCHEMA`. The tables must cover the same reviews."""
    review_flags = reviews.join(items, on="item_id").select(
        "review_id",
        is_unfavourable=~IS_LIKED.fill_null(True),
        is_quotable=~(pl.col("has_incentive") | (pl.col("is_pasted") & ~IS_VARIANT)).fill_null(False),
    )
    opinions = mentions.filter(IS_SPECIFIC_OPINION, pl.col("confidence") >= _MIN_MEMBER_CONFIDENCE)
    opinions = opinions.join(review_flags, on="review_id", maintain_order="left")
    opinions = opinions.with_columns(
        is_praise=pl.col("polarity") == "positive",
        quality=pl.col("confidence") * pl.col("clarity").fill_null(1),
    )
    words = opinions.select(pl.concat_str("target", "opinion", separator=" ", ignore_nulls=True)).to_series()
    concepts = encode_phrases(words, opinions["is_praise"])
    opinions = opinions.with_columns(
        concepts=pack_lists(*concepts),
        concept_count=concepts.count_word_concepts(),
        subject=encode_phrases(opinions["target"], opinions["is_praise"]).last_ids,
    )
    opinions = opinions.filter(pl.col("concept_count") > 0).with_row_index()
    phrases = _extract_quotable_phrases(opinions, sentences, exclude)
    return opinions.join(phrases, on="index", how="left").select(*ENCODED_SCHEMA)


def _extract_quotable_phrases(opinions: pl.DataFrame, sentences: pl.DataFrame, exclude: Exclude) -> pl.DataFrame:
    """Return the `index`, `phrase` and `is_generic` of the opinions whose words may be published."""
    eligible = opinions.filter(
        "is_quotable",
        pl.col("confidence") >= _MIN_LABEL_CONFIDENCE,
        pl.col("concept_count") <= _MAX_LABEL_CONCEPTS,
        pl.col("opinion").str.count_matches(" ", literal=True) < MAX_WORDS,
    )
    with_text = eligible.select("index", *_ID_COLUMNS, "target", "opinion").join(sentences, on="sentence_id")
    with_text = with_text.remove(is_excluded(exclude) | IS_VOTE_COUNT)
    return with_text.select("index").hstack(extract_phrases(with_text))
