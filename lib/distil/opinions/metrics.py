"""Score opinions against labels by (sentence, topic, polarity)."""

from collections.abc import Collection

import polars as pl

from whyrec.nlp.opinion_labels import OTHER, POLARITIES


def compute_f1_scores(opinions: pl.DataFrame, sentences: pl.DataFrame, topics: Collection[str]) -> dict[str, float]:
    """Return micro F1 over (sentence, topic, polarity), and F1 of "holds an opinion" for each polarity.

    `opinions.sentence` is a row of `sentences`. A topic outside `topics` counts as `other`.
    """
    expected = sentences.select("opinions").with_row_index("sentence").explode("opinions", empty_as_null=False)
    expected = expected.unnest("opinions")
    topic = pl.when(pl.col("topic").is_in(list(topics))).then("topic").otherwise(pl.lit(OTHER))

    def compute_f1(condition: pl.Expr, *keys: str | pl.Expr) -> float:
        actual_keys, expected_keys = (set(rows.filter(condition).select(*keys).rows()) for rows in (opinions, expected))
        return round(200 * len(actual_keys & expected_keys) / max(1, len(actual_keys) + len(expected_keys)), 1)

    scores = {"topic": compute_f1(pl.lit(True), "sentence", topic, "polarity")}
    return scores | {polarity: compute_f1(pl.col("polarity") == polarity, "sentence") for polarity in POLARITIES}
