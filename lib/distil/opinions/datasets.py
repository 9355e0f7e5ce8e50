"""Read the sentences that the opinion model learns from. An opinion's spans are character offsets in its sentence."""

import re
from itertools import product
from pathlib import Path
from typing import Any

import polars as pl

from whyrec.nlp.opinion_labels import OTHER, POLARITIES

LABELS = Path(__file__).with_name("labels.csv")
WRITTEN_REVIEWS = Path(__file__).with_name("written_reviews.jsonl")
_SPAN_COLUMNS = ("words_start", "words_end", "target_start", "target_end")
_OPINION = pl.Struct(
    {"polarity": pl.String, "topic": pl.String, "grade": pl.Int64, **dict.fromkeys(_SPAN_COLUMNS, pl.Int64)}
)
_SENTENCE_COLUMNS = ("domain", "review", "position", "liking", "text")
_LIKING = ((pl.col("rating") - 1) / 4).cast(pl.Float32)
_MIN_DISTINCTIVE_LENGTH = 25  # letters; a shorter sentence ("Great product.") may be in any review
_MAX_SAMPLED_SENTENCE_COUNT = 8  # of a review; many short texts have more variety than a few long ones
_MIN_TOPIC_OPINION_COUNT = 40  # for a topic that is not in the data's list to become a general one


def read_model_labelled(data_directory: Path) -> pl.DataFrame:
    """Return all model-labelled sentences, with `opinions`, `split` and `is_written`."""
    published = read_labelled_file(data_directory / "opinions" / "labelled.jsonl.gz")
    written = read_labelled_file(WRITTEN_REVIEWS).with_columns(split=pl.lit("train"), is_written=True)
    by_id = read_labels_by_id(data_directory, pl.read_csv(LABELS)).with_columns(split=pl.lit("train"))
    return _concat_sources([published, by_id, written])


def read_labels_by_id(data_directory: Path, labels: pl.DataFrame) -> pl.DataFrame:
    """Join `labels` to their sentences in unlabelled.parquet. A sentence without opinions has a null polarity."""
    opinion = pl.struct(field.name for field in _OPINION.fields).cast(_OPINION)
    keys = [pl.col(name).cast(pl.Int64) for name in ("review", "position")]
    opinions = labels.group_by(keys).agg(opinions=opinion.filter(pl.col("polarity").is_not_null()))
    return _read_unlabelled_file(data_directory).join(opinions, on=["review", "position"], maintain_order="left")


def read_people_labelled(data_directory: Path) -> pl.DataFrame:
    """Return the `train` splits that people labelled with spans and polarities."""
    sources = [read_labelled_file(data_directory / "gold" / f"{name}.jsonl.gz") for name in ("opinions", "dmaste")]
    sentences = _concat_sources(sources).filter(split="train")
    has_words = pl.col("opinions").list.eval(pl.element().struct["words_start"].is_not_null()).list.all()
    return _remove_held_out(sentences.filter(has_words), data_directory)


def read_unlabelled(data_directory: Path) -> pl.DataFrame:
    return _remove_held_out(_read_unlabelled_file(data_directory), data_directory)


def sample_reviews(sentences: pl.DataFrame, sentence_count: int) -> pl.DataFrame:
    """Return the openings of random reviews, with about `sentence_count` sentences.

    A domain's share is proportional to the square root of its size, so that small domains are represented.
    """
    openings = sentences.filter(pl.int_range(pl.len()).over("review") < _MAX_SAMPLED_SENTENCE_COUNT)
    sizes = openings["domain"].value_counts()["count"]
    quota = sentence_count * pl.len().sqrt() / sizes.sqrt().sum()
    return openings.filter((pl.col("review").hash(0).rank("min") <= quota).over("domain"))


def read_listed_topics(data_directory: Path) -> list[str]:
    return (data_directory / "opinions" / "topics.txt").read_text(encoding="utf-8").splitlines()


def list_topics(data_directory: Path, labelled: pl.DataFrame) -> list[str]:
    """Return the data's general topics, then those that the training labels often use, then `other`."""
    listed = read_listed_topics(data_directory)
    opinions = labelled.filter(split="train")["opinions"].explode(empty_as_null=False)
    counts = opinions.struct["topic"].value_counts().filter(pl.col("count") >= _MIN_TOPIC_OPINION_COUNT)
    return [*listed, *sorted(set(counts["topic"]) - set(listed)), OTHER]


def _read_unlabelled_file(data_directory: Path) -> pl.DataFrame:
    sentences = pl.read_parquet(data_directory / "opinions" / "unlabelled.parquet").with_columns(liking=_LIKING)
    return (
        sentences.select(_SENTENCE_COLUMNS).cast({"review": pl.Int64, "position": pl.Int64}).sort("review", "position")
    )


def read_labelled_file(path: Path) -> pl.DataFrame:
    rows = pl.read_ndjson(path, infer_schema_length=None)
    opinions = [
        [_locate_opinion(text, opinion) for opinion in opinions if opinion["polarity"] in POLARITIES]
        for text, opinions in rows.select("text", "opinions").iter_rows()
    ]
    row_index = pl.int_range(pl.len())
    return rows.select(
        "domain",
        "text",
        pl.selectors.by_name("split", require_all=False),
        # A sentence without a review number stands alone.
        review=pl.struct("domain", pl.coalesce("review", -1 - row_index)).rle_id().cast(pl.Int64),
        position=row_index,
        liking=_LIKING if "rating" in rows else pl.lit(None, pl.Float32),
        opinions=pl.Series(opinions, dtype=pl.List(_OPINION)),
    )


def _find_spans(text: str, phrase: str | None) -> list[tuple[int, int] | None]:
    if not phrase:
        return [None]
    pattern = re.escape(phrase)
    matches = list(re.finditer(rf"(?i)(?<!\w){pattern}(?!\w)", text)) or re.finditer(f"(?i){pattern}", text)
    return [match.span() for match in matches] or [None]


def _locate_opinion(text: str, opinion: dict[str, Any]) -> dict[str, Any]:
    """Replace the opinion's phrases by the occurrences that are nearest to each other."""
    pairs = product(_find_spans(text, opinion["opinion"]), _find_spans(text, opinion["target"]))
    words, target = min(pairs, key=lambda pair: abs(pair[0][0] - pair[1][0]) if pair[0] and pair[1] else 0)
    offsets = (*(words or (None, None)), *(target or (None, None)))
    spans = dict(zip(_SPAN_COLUMNS, offsets, strict=True))
    return {"polarity": opinion["polarity"], "topic": opinion.get("topic"), "grade": opinion.get("grade"), **spans}


def _concat_sources(sources: list[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate `sources`, and number their reviews anew."""
    numbered = [source.with_columns(source=index) for index, source in enumerate(sources)]
    sentences = pl.concat(numbered, how="diagonal_relaxed")
    return sentences.with_columns(review=pl.struct("source", "review").rle_id().cast(pl.Int64)).drop("source")


def _remove_held_out(sentences: pl.DataFrame, data_directory: Path) -> pl.DataFrame:
    """Remove each review that shares a distinctive sentence with a `validation` or `test` split."""
    paths = [data_directory / "opinions" / "labelled.jsonl.gz"]
    paths += [data_directory / "gold" / f"{name}.jsonl.gz" for name in ("opinions", "dmaste", "hu_liu")]
    schema = {"text": pl.String, "split": pl.String}
    held_out = pl.concat(pl.read_ndjson(path, schema=schema) for path in paths).remove(split="train")
    key = pl.col("text").str.to_lowercase().str.replace_all(r"[^a-z0-9]", "")
    keys = held_out.select(key).filter(pl.col("text").str.len_chars() > _MIN_DISTINCTIVE_LENGTH)["text"]
    return sentences.remove(key.is_in(keys.implode()).any().over("review"))
