"""BLEU, ROUGE and the diversity metrics, as PETER's authors compute them."""

import math

import polars as pl


def _tokenize_texts(texts: pl.Series) -> pl.DataFrame:
    split = texts.fill_null("").str.extract_all(r"\S+").to_frame("token")
    return split.with_row_index("row").explode("token", empty_as_null=False)


def _count_ngrams(tokens: pl.DataFrame, size: int) -> pl.DataFrame:
    """Count each row's distinct n-grams of length `size`."""
    gram = pl.concat_str([pl.col("token").shift(-offset) for offset in range(size)], separator=" ")
    is_complete = pl.col("row") == pl.col("row").shift(1 - size)
    return tokens.select("row", gram=gram, is_complete=is_complete).filter("is_complete").group_by("row", "gram").len()


def _count_shared_ngrams(references: pl.DataFrame, outputs: pl.DataFrame) -> pl.DataFrame:
    both = outputs.join(references, on=["row", "gram"], how="inner")
    return both.select("row", len=pl.min_horizontal("len", "len_right"))


def compute_rouge(references: pl.Series, outputs: pl.Series, size: int) -> pl.DataFrame:
    """Return the ROUGE F, R and P of each row, in per cent, over distinct n-grams."""
    expected = _count_ngrams(_tokenize_texts(references), size)
    actual = _count_ngrams(_tokenize_texts(outputs), size)
    rows = pl.select(row=pl.int_range(len(outputs), dtype=pl.UInt32))
    for name, grams in {
        "expected": expected,
        "actual": actual,
        "shared": _count_shared_ngrams(expected, actual),
    }.items():
        rows = rows.join(grams["row"].value_counts(name=name), on="row", how="left", maintain_order="left")
    recall, precision = ((pl.col("shared") / pl.col(name)).fill_null(0) for name in ("expected", "actual"))
    f1 = 2 * precision * recall / (precision + recall + 1e-8)
    return rows.select(F=100 * f1, R=100 * recall, P=100 * precision)


def compute_bleu(references: pl.Series, outputs: pl.Series, order: int) -> float:
    """Return the corpus-level, unsmoothed BLEU, in per cent."""
    expected = _tokenize_texts(references)
    actual = _tokenize_texts(outputs)
    precisions = []
    for size in range(1, order + 1):
        grams = _count_ngrams(actual, size)
        precisions.append(
            float(_count_shared_ngrams(_count_ngrams(expected, size), grams)["len"].sum())
            / max(1, float(grams["len"].sum()))
        )
    if not min(precisions):
        return 0.0
    return 100 * math.prod(precisions) ** (1 / order) * min(1, math.exp(1 - len(expected) / len(actual)))


def compute_feature_metrics(outputs: pl.Series, features: pl.Series, known_features: pl.Series) -> dict[str, float]:
    """Return the feature matching ratio (FMR), feature coverage ratio (FCR) and feature diversity (DIV)."""
    count = len(outputs)
    distinct_features = known_features.drop_nulls().unique()
    generated_features = _tokenize_texts(outputs).unique().filter(pl.col("token").is_in(distinct_features.implode()))
    feature_counts = generated_features["token"].value_counts()["count"].cast(pl.Float64)
    return {
        "FMR": float(contains_feature(outputs, features).sum()) / count,
        "FCR": len(feature_counts) / max(1, len(distinct_features)),
        "DIV": float((feature_counts * (feature_counts - 1)).sum()) / max(1, count * (count - 1)),
    }


def contains_feature(outputs: pl.Series, features: pl.Series) -> pl.Series:
    has_feature = pl.lit(outputs).str.extract_all(r"\S+").list.contains(pl.lit(features))
    return pl.select(has_feature.fill_null(False).cast(pl.Float64)).to_series()


def compute_text_metrics(rows: pl.DataFrame, known_features: pl.Series | None = None) -> dict[str, float]:
    """Score rows with `reference`, `generated` and optionally `feature`, the default for `known_features`."""
    references = rows["reference"]
    outputs = rows["generated"]
    scores = {f"BLEU-{order}": compute_bleu(references, outputs, order) for order in (1, 4)}
    scores["USR"] = outputs.fill_null("").str.extract_all(r"\S+").n_unique() / len(rows)
    if "feature" in rows.columns and rows["feature"].count():
        scores |= compute_feature_metrics(
            outputs, rows["feature"], rows["feature"] if known_features is None else known_features
        )
    for size in (1, 2):
        means = compute_rouge(references, outputs, size).mean().row(0, named=True)
        scores |= {f"ROUGE-{size}-{part}": mean for part, mean in means.items()}
    return scores
