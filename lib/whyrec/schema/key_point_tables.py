"""The table of the stage `key_points`."""

import polars as pl

from whyrec.schema.columns import ITEM_ID
from whyrec.schema.types import Column, Table

KEY_POINTS = Table(
    "key_points",
    "One row for each thing that at least two of an item's reviewers say.",
    (
        ITEM_ID,
        Column("topic", pl.String, "The commonest topic of its opinions. Some of them may have another."),
        Column("polarity", pl.String, "`positive` or `negative`."),
        Column("key_point_id", pl.Int64, "An id that it keeps from release to release."),
        Column("rank", pl.Int32, "The rank in its item and polarity, from 1: generic last, then by `review_count`."),
        Column("label", pl.String, 'A phrase from one of its sentences, such as "leaves streaks".'),
        Column("is_generic", pl.Boolean, 'Whether the label only calls its subject good or bad: "great location".'),
        Column("review_count", pl.Int64, "The number of reviews that say it."),
        Column("unfavourable_count", pl.Int64, "The number of those with a rating below the top third of the scale."),
        Column("sentence_ids", pl.List(pl.Int64), "One sentence of each of those reviews, closest to the label first."),
        Column("review_ids", pl.List(pl.Int64), "The `review_id` of each of `sentence_ids`."),
        Column("label_sentence_id", pl.Int64, "The sentence that `label` is taken from."),
        Column("label_review_id", pl.Int64, "The review of that sentence."),
    ),
)
