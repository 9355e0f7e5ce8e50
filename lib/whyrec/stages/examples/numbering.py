"""Build the vocabulary and id maps, and encode the examples as integers."""

import polars as pl

from whyrec.schema.types import SPECIAL_TOKENS, UNK, Schema
from whyrec.util.hashing import compute_content_id

MAX_WORDS = 200_000
MAX_IDS = 5_000_000
WORD_COUNTS: Schema = {"word": pl.String, "count": pl.Int64, "train_count": pl.Int64, "train_feature": pl.Boolean}
_words = pl.col("sentence").str.extract_all(r"\S+")
_in_training = pl.col("split") == "train"


def count_words(examples: pl.DataFrame) -> pl.DataFrame:
    """Count each word's occurrences. A feature counts as one more occurrence, as in the authors' code."""
    occurrences = examples.select(word=_words, train=_in_training, feature=False).explode("word", empty_as_null=False)
    occurrences = pl.concat(
        [occurrences, examples.select(word="feature", train=_in_training, feature=True)]
    ).drop_nulls("word")
    return (
        occurrences.remove(pl.col("word").is_in(SPECIAL_TOKENS))
        .group_by("word")
        .agg(
            count=pl.len().cast(pl.Int64),
            train_count=pl.sum("train").cast(pl.Int64),
            train_feature=(pl.col("train") & pl.col("feature")).any(),
        )
    )


def build_vocabulary(words: pl.DataFrame) -> pl.DataFrame:
    special_tokens = pl.DataFrame(
        {"word": SPECIAL_TOKENS, "count": 0, "train_count": 0, "train_feature": False}, WORD_COUNTS
    )
    by_frequency = words.sort("train_count", "count", "word", descending=[True, True, False])
    return pl.concat([special_tokens, by_frequency]).with_row_index("word_id")


def count_ids(column: str, examples: pl.DataFrame) -> pl.DataFrame:
    counts = examples.filter(_in_training)[column].drop_nulls().value_counts()
    return counts.with_columns(tie_break=compute_content_id(counts[column]))


def encode_examples(
    examples: pl.DataFrame, words: pl.DataFrame, users: pl.DataFrame, items: pl.DataFrame
) -> pl.DataFrame:
    regular_words = words.filter(~pl.col("word").is_in(SPECIAL_TOKENS))  # a literal "<pad>" in a review becomes <unk>

    def encode_word(word: pl.Expr) -> pl.Expr:
        return word.replace_strict(regular_words["word"], regular_words["word_id"], default=UNK, return_dtype=pl.Int32)

    return examples.with_columns(
        user=pl.col("user_id").replace_strict(users["user_id"], users["number"], default=0),
        item=pl.col("item_id").replace_strict(items["item_id"], items["number"], default=0),
        feature=encode_word(pl.col("feature")),
        tokens=_words.list.eval(encode_word(pl.element())),
    )
