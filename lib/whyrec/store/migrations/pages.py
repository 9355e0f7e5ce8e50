"""Derive the tables of an item page from the releases and MLflow models of earlier versions."""

from collections.abc import Mapping

import polars as pl

from whyrec.schema.served_tables import HIGHLIGHTS
from whyrec.store.migrations.columns import add_missing_columns
from whyrec.store.results import StoredTable, scan_or_empty

_TOPIC_KEY = ["item_id", "topic"]
_MAJORITY = 0.7  # of the opinions on a topic, for a verdict other than `mixed`


def scan_page_highlights(tables: Mapping[str, StoredTable]) -> pl.LazyFrame:
    """Scan `highlights` with each quote's rating and date. Version 0.2 stored neither, and 0.1 had no such table."""
    if "page_key_points" in tables:
        return tables["highlights"].scan()
    highlights = tables["highlights"].scan() if "highlights" in tables else _derive_highlights(tables)
    quoted_reviews = highlights.select(*_TOPIC_KEY, review_id="review_ids").explode("review_id", empty_as_null=False)
    reviews = scan_or_empty(tables, "reviews").select("review_id", "rating", "reviewed_at")
    sources = (
        quoted_reviews.join(reviews, on="review_id", how="left", maintain_order="left")
        .group_by(_TOPIC_KEY)
        .agg(ratings="rating", dates=pl.col("reviewed_at").dt.to_string("%F"))
    )
    with_sources = highlights.drop("ratings", "dates").join(sources, on=_TOPIC_KEY, how="left")
    return with_sources.with_columns(pl.col("ratings", "dates").fill_null([])).select(HIGHLIGHTS.names)


def scan_page_items(tables: Mapping[str, StoredTable]) -> pl.LazyFrame:
    """Scan `items`. An MLflow model of version 0.2 lacks it, but has each item's review count in `highlights`."""
    if "items" in tables:
        return tables["items"].scan()
    return add_missing_columns("items", scan_or_empty(tables, "highlights").select("item_id", "reviews").unique())


def _derive_highlights(tables: Mapping[str, StoredTable]) -> pl.LazyFrame:
    """Return a highlight for each aspect that a justification of version 0.1 quotes."""
    quoted_ids = pl.concat_list("sentence_ids", "complaint_sentence_ids").explode(empty_as_null=False)
    quoted = scan_or_empty(tables, "justifications").select(sentence_id=quoted_ids)
    quotes = scan_or_empty(tables, "quotes").join(quoted, on="sentence_id", how="semi").drop("review_id")
    quotes = quotes.join(scan_or_empty(tables, "sentences").select("sentence_id", "review_id"), on="sentence_id")
    is_praise = pl.col("polarity") == "positive"
    best_quotes = quotes.sort(~is_praise, -pl.col("appeal"), "sentence_id").unique(
        [*_TOPIC_KEY, "polarity"], keep="first", maintain_order=True
    )
    topics = best_quotes.group_by(_TOPIC_KEY).agg(
        sentence_ids="sentence_id",
        review_ids="review_id",
        praise=pl.col("text").filter(is_praise).first(),
        complaint=pl.col("text").filter(~is_praise).first(),
    )
    counts = scan_or_empty(tables, "item_aspects").select(*_TOPIC_KEY, "positive", "negative")
    opinion_count = pl.col("positive") + pl.col("negative")
    verdict = (
        pl.when(pl.col("positive") >= _MAJORITY * opinion_count)
        .then(pl.lit("praised"))
        .when(pl.col("negative") >= _MAJORITY * opinion_count)
        .then(pl.lit("criticised"))
        .otherwise(pl.lit("mixed"))
    )
    ranked = topics.join(counts, on=_TOPIC_KEY).sort(-opinion_count, "topic")
    rank = pl.int_range(1, pl.len() + 1, dtype=pl.Int32).over("item_id")
    return add_missing_columns("highlights", ranked.with_columns(rank=rank, verdict=verdict))
