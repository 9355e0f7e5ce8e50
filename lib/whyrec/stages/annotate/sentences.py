"""Convert one partition of `reviews` to the same partition of `sentences`."""

import polars as pl

from whyrec.config.sections import Annotate
from whyrec.nlp.annotator import annotate_texts
from whyrec.nlp.markup import strip_markup
from whyrec.schema.counters import LABEL_BY_POLARITY, CounterLabel
from whyrec.schema.tables import SENTENCES
from whyrec.store.output import Output
from whyrec.store.results import CACHE_PREFIX
from whyrec.store.reuse import SAMPLES_TABLE, PreviousResultCache, sample_review_ids
from whyrec.util.filters import count_by_label
from whyrec.util.hashing import compute_content_id

REVIEW_COLUMNS = ["review_id", "item_id", "user_id", "author", "rating", "liking", "reviewed_at", "split"]
_ANNOTATION_COLUMNS = [name for name in SENTENCES.names if name not in REVIEW_COLUMNS]
_CACHE_KEY_TABLE = f"{CACHE_PREFIX}annotated_reviews"


def annotate_reviews(
    settings: Annotate, cache: PreviousResultCache | None, reviews: pl.DataFrame, syntax: pl.DataFrame | None = None
) -> Output:
    """Write the sentences of `reviews`, reusing those in `cache` for unchanged reviews. Any partitioning is valid.

    `syntax` is the output of Spark NLP, if that is the annotator.
    """
    keys = _compute_cache_keys(reviews)
    uncached_rows, cached_sentences = _split_by_cache_hit(cache, keys)
    frames = [] if cached_sentences is None else [cached_sentences.collect()]
    if len(uncached_rows) or not frames:
        frames.append(_annotate_rows(settings, reviews, uncached_rows, syntax))
    annotated = pl.concat(frames).sort("row", maintain_order=True) if cache else frames[0]
    sentences = reviews.select(REVIEW_COLUMNS)[annotated["row"]].hstack(annotated)
    counts = count_by_label(annotated["polarity"], LABEL_BY_POLARITY.__getitem__)
    counts[CounterLabel.NON_ENGLISH_SENTENCES] = len(annotated) - int(annotated["english"].sum())
    counts[CounterLabel.REVIEWS_WITHOUT_SENTENCE] = len(reviews) - annotated["row"].n_unique()
    return Output(
        {"sentences": sentences, _CACHE_KEY_TABLE: keys, SAMPLES_TABLE: sample_review_ids(reviews["review_id"])}, counts
    )


def _mark_unread(sentences: pl.DataFrame, is_read: pl.Series) -> pl.DataFrame:
    """Mark each sentence of an unread review as not English, so that no count includes what its denominator lacks."""
    return sentences.with_columns(
        english=pl.col("english") & is_read,
        polarity=pl.when(is_read).then("polarity").otherwise(pl.lit("neutral")),
    )


def clean_uncached_texts(cache: PreviousResultCache | None, reviews: pl.DataFrame) -> pl.DataFrame:
    """Return the input of a JVM annotator: the text, without markup, of each review that is not in `cache`."""
    uncached_rows, _ = _split_by_cache_hit(cache, _compute_cache_keys(reviews))
    return pl.DataFrame({"text": strip_markup(reviews["text"].gather(uncached_rows)).fill_null("")}).with_row_index(
        "row"
    )


def _compute_cache_keys(reviews: pl.DataFrame) -> pl.DataFrame:
    """Return each review's id and text hash. The id alone does not depend on the complete text."""
    return reviews.select("review_id", text_key=pl.col("text").hash() ^ pl.col("is_english").cast(pl.UInt64))


def _split_by_cache_hit(cache: PreviousResultCache | None, keys: pl.DataFrame) -> tuple[pl.Series, pl.LazyFrame | None]:
    """Return the indices of the `keys` that are not in `cache`, and the cached sentences of the others."""
    indexed_keys = keys.with_row_index("row")
    cached_tables = cache.scan_overlapping_parts(keys["review_id"], _CACHE_KEY_TABLE, "sentences") if cache else []
    if not cached_tables:
        return indexed_keys["row"], None
    cached_keys, cached_sentences = cached_tables
    uncached_rows = indexed_keys.join(cached_keys.collect(), on=keys.columns, how="anti", maintain_order="left")["row"]
    unchanged = indexed_keys.remove(pl.col("row").is_in(uncached_rows.implode()))
    row = pl.col("review_id").replace_strict(unchanged["review_id"], unchanged["row"], return_dtype=pl.UInt32)
    reused_sentences = cached_sentences.filter(pl.col("review_id").is_in(unchanged["review_id"].implode()))
    return uncached_rows, reused_sentences.select(*_ANNOTATION_COLUMNS, row=row)


def _annotate_rows(
    settings: Annotate, reviews: pl.DataFrame, rows: pl.Series, syntax: pl.DataFrame | None
) -> pl.DataFrame:
    annotated = annotate_texts(reviews["text"].gather(rows), settings, syntax)
    row = rows.gather(annotated["row"])
    annotated = _mark_unread(annotated, reviews["is_english"].gather(row))
    annotated = annotated.with_columns(
        sentence_id=compute_content_id(reviews["review_id"].gather(row), annotated["piece"])
    )
    return annotated.select(*(pl.col(name).cast(SENTENCES.schema[name]) for name in _ANNOTATION_COLUMNS), row=row)
