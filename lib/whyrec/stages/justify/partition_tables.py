"""The input of the quote filters."""

from typing import NamedTuple

import polars as pl

TOPIC_KEY = ["item_id", "topic"]
SIDE_KEY = [*TOPIC_KEY, "polarity"]  # a side is one polarity of one topic of an item


class PartitionTables(NamedTuple):
    """One partition of the per-review tables, with the rows of other tables that belong to its items."""

    reviews: pl.DataFrame
    sentences: pl.DataFrame
    mentions: pl.DataFrame  # corrected
    items: pl.DataFrame  # `reviews` counts those that were read
    item_aspects: pl.DataFrame
    side_sizes: pl.DataFrame  # an estimate of each side's number of reviewers, in all partitions
    key_points: pl.DataFrame  # corrected, and only those that a page may show
    published: pl.DataFrame  # the `sentence_id` and `topic` of each quote of the previous release
    pulled: pl.DataFrame  # the `item_id` and `text` of each pulled quote, in all partitions
