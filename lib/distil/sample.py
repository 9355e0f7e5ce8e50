"""Sample the text that the teacher models label."""

from pathlib import Path

import polars as pl

# A plain pattern, so that the labels do not depend on the models that are being rebuilt.
SENTENCE_PATTERN = r"[^.!?\n]+[.!?]*"
MARKUP_PATTERN = r"<[^<>]*>|\[/?\w+[^\[\]]*\]|&#?\w+;"


def read_corpora(directory: Path) -> pl.DataFrame:
    """Return the distinct reviews in `directory`. Each Parquet directory is a domain, and the Amazon files are one."""
    domains = {path.name: pl.read_parquet(path) for path in sorted(directory.iterdir()) if path.is_dir()}
    amazon = [
        pl.read_ndjson(path, schema={"summary": pl.String, "reviewText": pl.String, "overall": pl.Float32})
        for path in sorted(directory.glob("*.json.gz"))
    ]
    domains["amazon"] = pl.concat(amazon).select(
        text=pl.concat_str("summary", "reviewText", separator="\n"), rating="overall"
    )
    rating = pl.col("rating")
    return pl.concat(
        reviews.drop_nulls("text").select(
            text=pl.col("text").str.replace_all(MARKUP_PATTERN, " "),
            liking=(rating - rating.min()) / (rating.max() - rating.min()),
            domain=pl.lit(name),
        )
        for name, reviews in domains.items()
    ).unique("text", maintain_order=True)


def sample_sentences(reviews: pl.DataFrame, count: int, seed: int) -> pl.DataFrame:
    """Return `count` distinct sentences and clauses, balanced across domains, with 40% from low-rated reviews."""
    sentences = reviews.with_columns(pl.col("text").str.extract_all(SENTENCE_PATTERN)).explode("text")
    clauses = (
        sentences.sample(fraction=0.15, seed=seed)
        .with_columns(pl.col("text").str.replace_all(" but ", ",", literal=True).str.split(","))
        .explode("text")
    )
    candidates = (
        pl.concat([sentences, clauses])
        .with_columns(pl.col("text").str.strip_chars(" \t\r-+*"))
        .filter(pl.col("text").str.contains(r"^[ -~]{8,170}$"), pl.col("text").str.contains(" "))
        .unique("text", maintain_order=True)
        .sample(fraction=1.0, shuffle=True, seed=seed)
    )
    is_low_rated = pl.col("liking") <= 0.5
    share = pl.when(is_low_rated).then(0.4).otherwise(0.6)
    sampling_order = pl.int_range(pl.len()).over("domain", is_low_rated) / share
    return candidates.sort(sampling_order, maintain_order=True).head(count)
