"""Select the reviews and sentences that fit in the report, mask them, and encode them with their evidence lists.

If the complete reviews of all evidence do not fit, each list gets at least one sentence. The remaining space goes to
complete reviews, and what they leave to further sentences.
"""

import polars as pl

from whyrec.config.sections import Exclude
from whyrec.exclusions.matching import is_excluded
from whyrec.moderation.classifier import mask_harmful
from whyrec.report.chunks import Chunks, count_bytes, encode_rows
from whyrec.report.evidence import LIST_KEY
from whyrec.report.rows import get_row_index, group_as_columns, join_all
from whyrec.report.tables import ReportTables
from whyrec.store.results import filter_by_keys

_TEXT_BYTES_PER_ENCODED_BYTE = 1.6  # for English reviews with their lists; a low estimate, so that a retry is rare
_RETRY_MARGIN = 0.9  # so that text that compresses badly needs one retry only
_OVERHEAD_BYTES = 20  # of a review's date and rating, or of a single sentence's
_TYPICAL_SENTENCE_BYTES = 130
_SHORT_SENTENCE_BYTES = 60
_SENTENCE_COLUMNS = ("sentence_id", "review_id", "item_id", "position", "text")


def encode_review_texts(evidence: pl.DataFrame, items: pl.DataFrame, tables: ReportTables, max_bytes: int) -> Chunks:
    """Return the chunks with the text of `evidence` for all of `items`, which total at most `max_bytes`."""
    reviews = _read_review_details(evidence, tables)
    text_budget = int(max_bytes * _TEXT_BYTES_PER_ENCODED_BYTE)
    while True:
        sentences = _select_sentences(evidence, reviews, tables, text_budget)
        chunks = encode_rows("reviews", _group_by_item(_mask_sentences(sentences, evidence), evidence, reviews, items))
        if count_bytes(chunks) <= max_bytes or sentences.is_empty():
            return chunks
        text_bytes = min(text_budget, sentences.select(_get_text_size().sum()).item())
        text_budget = int(text_bytes * _RETRY_MARGIN * max_bytes / count_bytes(chunks))


def _get_text_size() -> pl.Expr:
    return pl.col("text").str.len_bytes().cast(pl.Int64) + _OVERHEAD_BYTES


def _read_review_details(evidence: pl.DataFrame, tables: ReportTables) -> pl.DataFrame:
    """Return the reviews of `evidence`, by descending priority for each byte of their text."""
    priorities = evidence.lazy().group_by("review_id").agg(pl.first("item"), pl.sum("priority"))
    details = filter_by_keys(tables.scan("reviews"), "review_id", evidence["review_id"]).select(
        "review_id", "rating", "has_incentive", day=pl.col("reviewed_at").dt.epoch("d"), size=_get_text_size()
    )
    reviews = details.collect(engine="streaming").lazy().join(priorities, on="review_id")
    return reviews.sort(-pl.col("priority") / pl.col("size"), "review_id").collect()


def _select_sentences(
    evidence: pl.DataFrame, reviews: pl.DataFrame, tables: ReportTables, text_budget: int
) -> pl.DataFrame:
    """Return unpulled sentences of about `text_budget` bytes. `is_complete` marks those of complete reviews."""
    complete_reviews, single_ids = _plan_selection(evidence, reviews, text_budget)
    is_complete = pl.col("review_id").is_in(complete_reviews["review_id"].implode())
    is_selected = is_complete | pl.col("sentence_id").is_in(single_ids.implode())
    stored = tables.scan("sentences") if len(evidence) else tables.scan("sentences").clear()
    sentences = (
        stored.filter(is_selected).select(*_SENTENCE_COLUMNS, is_complete=is_complete).collect(engine="streaming")
    )
    singles = single_ids.to_frame().join(sentences, on="sentence_id", maintain_order="left")
    singles = singles.filter(_get_text_size().cum_sum() <= text_budget - complete_reviews["size"].sum())
    return _remove_pulled(pl.concat([sentences.filter("is_complete"), singles]), evidence, tables.exclude)


def _plan_selection(evidence: pl.DataFrame, reviews: pl.DataFrame, text_budget: int) -> tuple[pl.DataFrame, pl.Series]:
    """Return the `reviews` to include completely, and the ids of the other sentences to try, by descending priority."""
    if reviews["size"].sum() <= text_budget:
        return reviews, evidence["sentence_id"].clear()
    # A sentence that is in several lists serves them all.
    rows = evidence.with_columns(pl.sum("priority").over("sentence_id"))
    rows = rows.sort("priority", "sentence_id", descending=True).with_columns(is_first=get_row_index(*LIST_KEY) == 0)
    complete_reviews = reviews.head(_count_affordable_reviews(rows, reviews, text_budget))
    rows = rows.with_columns(is_complete=pl.col("review_id").is_in(complete_reviews["review_id"].implode()))
    is_required = pl.col("is_first") & ~pl.col("is_complete").any().over(LIST_KEY)
    singles = rows.with_columns(is_required=is_required).remove("is_complete")
    ordered_ids = singles.sort("is_required", descending=True, maintain_order=True)["sentence_id"]
    max_count = int(text_budget - complete_reviews["size"].sum()) // _SHORT_SENTENCE_BYTES
    return complete_reviews, ordered_ids.unique(maintain_order=True).head(max_count)


def _count_affordable_reviews(evidence: pl.DataFrame, reviews: pl.DataFrame, text_budget: int) -> int:
    """Return how many of the first `reviews` fit, beside the first sentence of each list that they do not reach."""
    ranks = reviews.lazy().select("review_id").with_row_index("rank")
    ranked = evidence.lazy().join(ranks, on="review_id")
    lists = ranked.group_by(LIST_KEY).agg(pl.min("rank"), pl.col("sentence_id").filter("is_first").first())
    # The rank of the review from which on each first sentence is no longer needed.
    release_ranks = lists.group_by("sentence_id").agg(pl.max("rank")).collect()["rank"].sort()
    released_counts = release_ranks.search_sorted(pl.int_range(len(reviews), dtype=pl.UInt32, eager=True), side="right")
    required_counts = len(release_ranks) - released_counts.cast(pl.Int64)
    total_bytes = reviews["size"].cum_sum() + required_counts * _TYPICAL_SENTENCE_BYTES
    return int(((total_bytes <= text_budget).arg_true() + 1).to_numpy().max(initial=0))


def _remove_pulled(sentences: pl.DataFrame, evidence: pl.DataFrame, exclude: Exclude) -> pl.DataFrame:
    """Remove the `sentences` that `exclude` matches. Of a review with a match, keep only sentences of `evidence`."""
    if exclude == Exclude():
        return sentences
    marked = sentences.sort("position").with_columns(is_pulled=is_excluded(exclude))
    joined = marked.group_by("review_id").agg(
        pl.first("item_id", "sentence_id"), pl.col("is_pulled").any(), pl.col("text").str.join(" ")
    )
    pulled_review_ids = joined.filter(pl.col("is_pulled") | is_excluded(exclude))["review_id"]  # or a longer passage
    is_complete = pl.col("is_complete") & ~pl.col("review_id").is_in(pulled_review_ids.implode())
    is_evidence = pl.col("sentence_id").is_in(evidence["sentence_id"].implode())
    unpulled = marked.remove("is_pulled").drop("is_pulled").with_columns(is_complete=is_complete)
    return unpulled.filter(pl.col("is_complete") | is_evidence)


def _mask_sentences(sentences: pl.DataFrame, evidence: pl.DataFrame) -> pl.DataFrame:
    """Mask harmful text. A sentence counts as a complaint only if every list that has it is one of complaints."""
    complaints = evidence.group_by("sentence_id").agg(pl.col("is_complaint").all()).filter("is_complaint")
    polarity = pl.when(pl.col("sentence_id").is_in(complaints["sentence_id"].implode())).then(pl.lit("negative"))
    return mask_harmful(sentences.with_columns(polarity=polarity), "text")


def _group_by_item(
    sentences: pl.DataFrame, evidence: pl.DataFrame, reviews: pl.DataFrame, items: pl.DataFrame
) -> pl.DataFrame:
    """Return each item's reviews, and its lists as indices into the concatenated sentences of those reviews.

    No id is included: a review's id is a hash of its text and its user, which would confirm a guessed user id.
    """
    details = reviews.lazy().select("review_id", "item", "day", "rating", "has_incentive")
    ordered = sentences.lazy().join(details, on="review_id").sort("item", "day", "review_id", "position")
    indexed = ordered.with_columns(index=get_row_index("item")).collect().lazy()
    item_reviews = indexed.group_by("review_id", maintain_order=True).agg(
        pl.first("item", "day", "rating", "has_incentive", "is_complete"), sentences="text"
    )
    entries = evidence.lazy().join(indexed.select("sentence_id", "index"), on="sentence_id", maintain_order="left")
    lists = entries.group_by(LIST_KEY).agg(indices="index").sort(pl.col("name").cast(pl.String))
    return join_all(
        items.lazy().select("item", "chunk"),
        "item",
        group_as_columns(item_reviews.drop("review_id"), "item", "reviews"),
        group_as_columns(lists, "item", "lists"),
    ).collect()
