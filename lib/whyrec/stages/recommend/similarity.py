"""The similarity of two items in one category: the cosine of the TF-IDF vectors of their praised topics."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from scipy import sparse

from whyrec.nlp.opinion_labels import HAS_UNRANKED_TOPIC
from whyrec.schema.types import UNCATEGORISED, Schema
from whyrec.util.arrays import Array, kernel
from whyrec.util.hashing import compute_content_id

MENTION_COLUMNS = ["item_id", "review_id", "aspect", "topic", "polarity", "split"]
PRAISE_SCHEMA: Schema = {"category": pl.String, "item": pl.Int32, "topic": pl.Int64, "reviews": pl.Int32}
SIMILARITY_SCHEMA: Schema = {"item": pl.Int32, "other": pl.Int32, "similarity": pl.Float32}
# These bound the work for each item, whatever the size of the catalogue.
_MAX_TOPICS_PER_ITEM = 20
_MAX_ITEMS_PER_TOPIC = 100
_MAX_SIMILAR_ITEMS = 20
_ITEMS_PER_BATCH = 5000


def filter_topic_praise(mentions: pl.DataFrame) -> pl.DataFrame:
    """Return the positive `mentions` of specific topics."""
    return mentions.filter(polarity="positive").remove(HAS_UNRANKED_TOPIC)


def count_praise(splits: Sequence[str], mentions: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """Count the reviews in `splits` that praise each item and topic. The input must be partitioned by review."""
    praise = filter_topic_praise(mentions).filter(pl.col("split").is_in(splits))
    counted = praise.group_by("item_id", "topic").agg(reviews=pl.n_unique("review_id")).join(items, on="item_id")
    return counted.with_columns(pl.col("category").fill_null(UNCATEGORISED), topic=compute_content_id(counted["topic"]))


def find_similar_items(praise: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Yield each item's most similar items. `praise` must be partitioned by category.

    Each pair is yielded in both directions, so that an item without users is also a neighbour of other items.
    """
    summed = praise.group_by("category", "item", "topic").agg(pl.sum("reviews"))
    idf = ((pl.n_unique("item").over("category") + 1) / pl.len().over("category", "topic")).log()
    weighted = summed.with_columns(
        weight=pl.col("reviews").log1p() * idf, column=pl.struct("category", "topic").rank("dense") - 1
    )
    weight = pl.col("weight")
    position = pl.int_range(pl.len())
    top_topics = weighted.sort("item", -weight, "topic").filter(position.over("item") < _MAX_TOPICS_PER_ITEM)
    vectors = top_topics.with_columns(weight / (weight**2).sum().over("item").sqrt(), row=pl.col("item").rle_id())
    by_prominence = vectors.sort(-(weight * pl.col("reviews").log1p()).round_sig_figs(8), "item")
    postings = by_prominence.filter(position.over("column") < _MAX_ITEMS_PER_TOPIC)

    items = vectors["item"].unique(maintain_order=True).to_numpy()
    shape = len(items), weighted["column"].n_unique()
    item_matrix = _build_matrix(vectors, shape)
    inverted_index = _build_matrix(postings, shape).T.tocsr()
    for first_row in range(0, len(items), _ITEMS_PER_BATCH):
        cosines = item_matrix[first_row : first_row + _ITEMS_PER_BATCH] @ inverted_index
        row, column, similarity = _select_largest_entries(
            cosines.indptr, cosines.indices, cosines.data.round(5), first_row
        )
        for source, target in ((row, column), (column, row)):
            yield pl.DataFrame({"item": items[source], "other": items[target], "similarity": similarity})


def _build_matrix(entries: pl.DataFrame, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((entries["weight"], (entries["row"], entries["column"])), shape)


@kernel
def _select_largest_entries(
    offsets: Array, columns: Array, values: Array, first_row: int
) -> tuple[Array, Array, Array]:
    """Return the rows, columns and values of the largest off-diagonal entries in each row of a CSR matrix.

    The matrix is a batch of rows that starts at `first_row`. Ties go to the lowest columns.
    """
    capacity = len(offsets) * _MAX_SIMILAR_ITEMS
    rows = np.empty(capacity, np.int64)
    selected_columns = np.empty(capacity, columns.dtype)
    selected_values = np.empty(capacity, values.dtype)
    count = 0
    for row in range(len(offsets) - 1):
        start = offsets[row]
        sort_keys = np.empty(offsets[row + 1] - start)
        for index in range(len(sort_keys)):
            # The column term breaks ties. The last term makes the diagonal's key positive, which excludes it.
            column = columns[start + index]
            sort_keys[index] = column * 1e-14 - values[start + index] + 2 * (column == first_row + row)
        cutoff = _find_cutoff(sort_keys)
        max_count = count + _MAX_SIMILAR_ITEMS
        for index in range(len(sort_keys)):
            if sort_keys[index] <= cutoff and count < max_count:
                rows[count] = first_row + row
                selected_columns[count] = columns[start + index]
                selected_values[count] = values[start + index]
                count += 1
    return rows[:count], selected_columns[:count], selected_values[:count]


@kernel
def _find_cutoff(sort_keys: Array) -> float:
    """Return the key at rank `_MAX_SIMILAR_ITEMS`, or 0 if that is lower. `np.partition` takes seconds to compile."""
    lowest_keys = np.zeros(_MAX_SIMILAR_ITEMS)  # in ascending order
    for key in sort_keys:
        index = _MAX_SIMILAR_ITEMS - 1
        if key < lowest_keys[index]:
            while index > 0 and key < lowest_keys[index - 1]:
                lowest_keys[index] = lowest_keys[index - 1]
                index -= 1
            lowest_keys[index] = key
    return lowest_keys[-1]
