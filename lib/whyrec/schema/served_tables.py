"""The tables from which item pages and recommendations are served."""

import polars as pl

from whyrec.schema.columns import AUTHOR, ITEM_ID, NEGATIVE, POSITIVE, REVIEW_ID, SENTENCE_ID, SPLIT, USER_ID
from whyrec.schema.types import Column, Table

_RANK = Column("rank", pl.Int32, "The rank by descending score, from 1.")
_SIDE_POLARITY = Column("polarity", pl.String, "`positive` or `negative`.")
_SUPPORT = Column("support", pl.Int64, "The number of reviewers who praise this topic of the item.")

QUOTES = Table(
    "quotes",
    "One row for each quotable positive or negative sentence; a sample for an aspect with many.",
    (
        SENTENCE_ID,
        ITEM_ID,
        Column("text", pl.String, "The verbatim sentence, or a complete clause of it."),
        Column("aspect", pl.String, "The aspect that it is quoted for; null for an overall opinion."),
        _SIDE_POLARITY,
        Column("aspects", pl.List(pl.String), "`aspect`, and the other aspects on which it has an opinion."),
        Column("topics", pl.List(pl.String), "The topics of `aspects`."),
        Column("weight", pl.Float64, "The magnitude of the aspect's score for the item."),
        Column(
            "appeal", pl.Float64, "A score from 0 to 1 that favours fit, specific, recent sentences of medium length."
        ),
        Column("rough", pl.Boolean, "Whether it lacks a capital or final punctuation, or is poorly formatted."),
        Column("words", pl.Int32, "The number of words."),
        Column("tags", pl.String, "As in `sentences`."),
        REVIEW_ID,
        USER_ID,
        AUTHOR,
        SPLIT,
        Column("topic", pl.String, "The topic of `aspect`."),
        Column(
            "fitness", pl.Float64, "The predicted probability that it is true of the item, on topic and self-contained."
        ),
        Column("specificity", pl.Float32, "The predicted probability that it gives a concrete detail."),
        Column("key_point_id", pl.Int64, "The key point that it speaks for, if that is one of its topic's largest."),
    ),
)
HIGHLIGHTS = Table(
    "highlights",
    "One row for each main topic of each item, as shown on its page.",
    (
        ITEM_ID,
        Column("topic", pl.String, "As in `topics`, unless an editor has renamed it."),
        Column(
            "rank", pl.Int32, "The rank from 1, most discussed first. The previous order is kept unless clearly wrong."
        ),
        POSITIVE,
        NEGATIVE,
        Column("verdict", pl.String, "`praised`, `mixed` or `criticised`."),
        Column("praise", pl.String, "The best positive quote; null if praise is rare or no quote is suitable."),
        Column("complaint", pl.String, "The best negative quote; null if complaints are rare or no quote is suitable."),
        Column("sentence_ids", pl.List(pl.Int64), "The `sentence_id` of each quote, praise first."),
        Column("review_ids", pl.List(pl.Int64), "The `review_id` of each quote."),
        Column("reviews", pl.Int64, "The number of the item's English reviews."),
        Column("reviews_when_chosen", pl.Int64, "The item's review count when its topics were last selected."),
        Column("ratings", pl.List(pl.Float64), "The rating of each quote's review, on the input's scale; or null."),
        Column("dates", pl.List(pl.String), "The date of each quote's review, as YYYY-MM-DD in UTC; or null."),
    ),
)
PAGE_KEY_POINTS = Table(
    "page_key_points",
    "One row for each row of `key_points` that a page shows, with any correction applied.",
    (
        ITEM_ID,
        Column("topic", pl.String, "The topic of its row of `highlights`, or `other` if it has no heading."),
        _SIDE_POLARITY,
        Column("rank", pl.Int32, "The rank from 1 within its topic and polarity."),
        Column("key_point_id", pl.Int64, "As in `key_points`."),
        Column("label", pl.String, "As in `key_points`, unless an editor has renamed it."),
        Column("review_count", pl.Int64, "As in `key_points`."),
        Column("label_sentence_id", pl.Int64, "As in `key_points`."),
    ),
)
PAGE_COUNTS = Table(
    "page_counts",
    "The counts from which pages are selected: a row for each item, each polarity of its topics, and each candidate "
    "key point. The next run reads them to keep the pages stable.",
    (
        ITEM_ID,
        Column("topic", pl.String, "As in `highlights`; null in the row of the item."),
        _SIDE_POLARITY,
        Column("key_point_id", pl.Int64, "As in `key_points`; null in the rows of the item and its topics."),
        Column("review_count", pl.Int64, "The number of English reviews."),
        Column("unfavourable_count", pl.Int64, "The number of reviews with a rating below the top third of the scale."),
        Column("stable_review_count", pl.Int64, "The value of `review_count` when it last changed clearly."),
        Column("stable_unfavourable_count", pl.Int64, "The value of `unfavourable_count` at that time."),
    ),
)
JUSTIFICATIONS = Table(
    "justifications",
    "One row for each row of `items`.",
    (
        ITEM_ID,
        Column("text", pl.String, "Positive quotes, joined by spaces. A missing full stop is added."),
        Column("sentence_ids", pl.List(pl.Int64), "The `sentence_id` of each quote, in order."),
        Column("aspects", pl.List(pl.String), "The aspects that the quotes praise."),
        Column("complaints", pl.String, "Negative quotes, selected by the same method; null if there are none."),
        Column("reason", pl.String, "The reason that `text` is null; otherwise null."),
        Column("complaint_sentence_ids", pl.List(pl.Int64), "The `sentence_id` of each quote in `complaints`."),
        Column("complaint_aspects", pl.List(pl.String), "The aspects that `complaints` criticises."),
        Column("summary", pl.String, "One to three sentences, composed from the page's topics, key points and counts."),
    ),
)
_FLOAT_LIST = pl.List(pl.Float32)
CANDIDATES = Table(
    "candidates",
    "The best two quotes for each praised topic of each item. Explanations are selected from these.",
    (
        ITEM_ID,
        SENTENCE_ID,
        Column("text", pl.String, "As in `quotes`."),
        Column("aspect", pl.String, "As in `quotes`."),
        _SUPPORT,
        Column("topics", pl.List(pl.String), "The topic that it is quoted for, if any."),
        AUTHOR,
        Column("crowd", pl.Float32, "The sum of `weights`."),
        Column("agreement", pl.Float32, "The mean word overlap with the item's other candidates."),
        Column("echo", pl.Float32, "The log of the number of the item's reviewers who make the same statement."),
        Column("appeal", pl.Float32, "As in `quotes`."),
        REVIEW_ID,
        Column(
            "weights",
            _FLOAT_LIST,
            "Each topic's praise weight, boosted if distinctive; 4 for the item's top topic.",
        ),
        Column(
            "usual_shares", _FLOAT_LIST, "Each topic's fraction of the category's mentions, counted once per review."
        ),
        Column("usual_complaint_shares", _FLOAT_LIST, "Each topic's fraction of the category's complaints."),
        Column("is_approved", pl.Boolean, "Whether it was selected under `justify.approved_only`."),
    ),
)
TASTES = Table(
    "tastes",
    "One row for each user who mentions an aspect.",
    (
        USER_ID,
        Column(
            "topics",
            pl.List(pl.String),
            "Up to 60 topics, by descending number of the user's reviews that mention them.",
        ),
        Column("shares", _FLOAT_LIST, "Each topic's fraction of the user's mentions, shrunk towards 0."),
        Column("complaints", pl.List(pl.Int32), "The number of the user's reviews that complain about each topic."),
        Column("mentions", pl.Int32, "The user's total mentions, with each topic counted once per review."),
    ),
)
_SCORE = Column("score", pl.Float64, "The ranker's score.")
RECOMMENDATIONS = Table(
    "recommendations",
    "The top-ranked available items for each user, excluding those that the user has reviewed.",
    (
        USER_ID,
        ITEM_ID,
        _RANK,
        _SCORE,
        Column("predicted_rating", pl.Float64, "PETER's rating on the input's scale; null if no model knows the item."),
        Column("explanation", pl.String, "Another reviewer's praise of the item."),
        Column("aspect", pl.String, "The aspect that `explanation` praises; null for overall praise."),
        _SUPPORT,
        Column("sentence_ids", pl.List(pl.Int64), "The `sentence_id` of the quoted row of `sentences`."),
        Column(
            "source",
            pl.String,
            "`personal` if the user's profile changed the quote; else `general`, or `none` if there is no quote.",
        ),
        Column(
            "generated",
            pl.String,
            "PETER's generated sentence, for some rows, if its opinions agree with the highlights.",
        ),
        Column("topic", pl.String, "The topic for which the quote was selected."),
        Column("review_id", pl.Int64, "The quote's review. `views.sql` calls it `quote_review_id`."),
        Column("because_item_id", pl.String, "The liked item that contributes most to `score`, if any."),
        Column("because_score", pl.Float64, "The contribution of `because_item_id` to `score`."),
        Column(
            "because_sentence_id", pl.Int64, "The user's praise of `topic` in that item. Show it only to that user."
        ),
    ),
)
POPULAR_ITEMS = Table("popular_items", "The recommendations for an unknown user.", (ITEM_ID, _RANK, _SCORE))
EXHAUSTED_USERS = Table("exhausted_users", "The users for whom no item is left to recommend.", (USER_ID,))
