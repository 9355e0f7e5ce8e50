"""The tests that a reviewer's quote and a generated sentence must both pass: text rules, and the model's grades."""

import polars as pl

from whyrec.nlp.opinions import find_opinions
from whyrec.nlp.tokens import tokenize
from whyrec.nlp.unfit import REJECT_RULES
from whyrec.schema.drop_reasons import SentenceDropReason

WORD_COUNT = pl.col("text").str.count_matches(" ", literal=True).cast(pl.Int32) + 1
TOKEN_COUNT = pl.col("tags").str.len_bytes()
MAX_TOKENS = 32
_MIN_WORDS = 3
# Each condition on the columns `text` and `tags` rejects a quote, and its key is the drop reason.
TEXT_RULES: dict[str, pl.Expr] = {
    SentenceDropReason.TOO_LONG: TOKEN_COUNT > MAX_TOKENS,
    SentenceDropReason.TOO_SHORT: WORD_COUNT < _MIN_WORDS,
    **REJECT_RULES,
}

# The probability that an opinion is real, that it belongs to its topic, and that its sentence is clear in isolation.
FITNESS = (pl.col("confidence") * pl.col("topic_confidence") * pl.col("clarity")).cast(pl.Float64).round(4)
MIN_FITNESS = 0.55  # below it, half of the opinions of the validation split are wrong, off topic or unclear


def score_isolated_texts(texts: pl.Series, polarities: pl.Series) -> pl.DataFrame:
    """Return the `fitness` and `specificity` of each of `texts`, read without its review and its rating.

    The grades are those of the text's best opinion. They are 0 unless all its opinions have its entry of `polarities`.
    """
    rows = texts.to_frame("text").with_row_index("sentence")
    sentences = rows.with_columns(review_id="sentence", liking=pl.lit(None, pl.Float32))
    opinions = find_opinions(sentences, tokenize(texts)).opinions.filter("is_accepted")
    opinions = opinions.with_columns(
        is_expected=pl.col("polarity") == polarities.gather(opinions["sentence"]),
        confidence="probability",
        topic_confidence="topic_probability",
        clarity="clear_probability",
    )
    grades = (
        opinions.filter(pl.col("is_expected").all().over("sentence"))
        .group_by(pl.col("sentence").cast(pl.UInt32))
        .agg(fitness=FITNESS.max(), specificity=pl.max("specific_probability"))
    )
    graded = rows.join(grades, on="sentence", how="left", maintain_order="left")
    return graded.select("fitness", "specificity").fill_null(0)
