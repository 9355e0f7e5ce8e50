"""The tables of the stage `analyse`. Each counts an item's reviewers, not their sentences."""

from enum import StrEnum

import polars as pl

from whyrec.schema.columns import ITEM_ID
from whyrec.schema.types import TIME, Column, Table

_CATEGORY = Column("category", pl.String, "As in `topics`.")
_TOPIC = Column("topic", pl.String, "As in `topics`.")
_COMPLAINING = Column("complaining", pl.Int64, "The number of those reviews that complain about the topic.")


class UntestedReason(StrEnum):
    """Why an item or a category could raise no alert. `alert_coverage` stores the values."""

    NO_DATES = "no dates"
    ONE_DATE = "one date"
    NO_RECENT_REVIEWS = "no recent reviews"
    TOO_FEW_REVIEWS = "too few reviews"
    TOO_FEW_ITEMS = "too few items"


def _build_rate_columns(name: str, count_column: str) -> tuple[Column, ...]:
    return (
        Column(f"{name}_rate", pl.Float32, f"`{count_column}` / `reviews`."),
        Column(f"{name}_low", pl.Float32, "The lower bound of the rate's 95% Wilson interval."),
        Column(f"{name}_high", pl.Float32, "The upper bound of the rate's 95% Wilson interval."),
    )


_OPINION_COLUMNS = (
    Column("mentioning", pl.Int64, "The number of those reviews that mention the topic."),
    Column("praising", pl.Int64, "The number of those reviews that praise the topic."),
    _COMPLAINING,
    *_build_rate_columns("praise", "praising"),
    *_build_rate_columns("complaint", "complaining"),
)
_PERIOD_COLUMNS = (
    Column("period", pl.String, "`month` or `quarter`. Filter on it, because each review counts in both."),
    Column("starts", pl.Date, "The period's first day, in UTC."),
)
_LEVEL_COLUMNS = (
    Column("level", pl.String, "`category`, or a column of `ingest.levels` such as `brand`."),
    Column("value", pl.String, "The items' value in that column."),
)
_ALERT_ITEM_ID = Column("item_id", pl.String, "The item id; null for a category-level row.")
OPINION_TRENDS = Table(
    "opinion_trends",
    "One row for each item, topic, and month or quarter with a positive or negative mention of the topic.",
    (
        ITEM_ID,
        _TOPIC,
        *_PERIOD_COLUMNS,
        Column("reviews", pl.Int64, "The number of the item's English reviews in the period."),
        *_OPINION_COLUMNS,
    ),
)
TOPIC_COMPARISONS = Table(
    "topic_comparisons",
    "One row for each item and topic with a positive or negative mention, compared with the item's category.",
    (
        ITEM_ID,
        _CATEGORY,
        _TOPIC,
        Column("reviews", pl.Int64, "The number of the item's English reviews."),
        *_OPINION_COLUMNS,
        Column(
            "others_praise_rate", pl.Float32, "The praise rate of the category's other items; null if there are none."
        ),
        Column(
            "others_complaint_rate",
            pl.Float32,
            "The complaint rate of the category's other items; null if there are none.",
        ),
        Column("standing", pl.String, "`praise_standing` or `complaint_standing`, if both rates point the same way."),
        Column("praise_standing", pl.String, "`better` for significantly more praise, `worse` for less; or null."),
        Column("complaint_standing", pl.String, "`better` for significantly fewer complaints, `worse` for more."),
        Column("others_reviews", pl.Int64, "The number of English reviews of the category's other items."),
    ),
)
RISING_COMPLAINTS = Table(
    "rising_complaints",
    "One row for each alert: a significant recent increase in a complaint, after correction for multiple tests.",
    (
        _CATEGORY,
        _ALERT_ITEM_ID,
        _TOPIC,
        Column("since", TIME, "The start of the recent period."),
        Column("recent_reviews", pl.Int64, "The number of tested reviews in the recent period."),
        Column("recent_complaining", pl.Int64, "The number of those reviews that make the complaint."),
        Column("earlier_reviews", pl.Int64, "The number of tested reviews before the recent period."),
        Column("earlier_complaining", pl.Int64, "The number of those reviews that make the complaint."),
        Column("p_value", pl.Float64, "The p-value of Fisher's one-sided exact test, before the correction."),
        Column("sentence_ids", pl.List(pl.Int64), "Up to five recent examples, in `sentences`."),
        Column("alert_id", pl.String, "A hash of the category, item and topic, so it is the same in later runs."),
        Column("rank", pl.Int32, "The rank by descending strength of evidence, from 1."),
        Column("kind", pl.String, "`new` without an earlier complaint; else `burst` in a short period, or `rise`."),
        Column("basis", pl.String, "What the row counts: `topic`, `key_point`, or `rating` for low ratings."),
        Column("key_point_id", pl.Int64, "The key point of the first of `item_ids` that names the alert; or null."),
        Column("expected_rate", pl.Float64, "The earlier rate, shrunk to the prior and adjusted for the item mix."),
        Column("related_topics", pl.List(pl.String), "The topics of the other tests that were merged into the alert."),
        Column("item_ids", pl.List(pl.String), "Up to ten items behind the alert, by descending excess complaints."),
        Column("review_ids", pl.List(pl.Int64), "Up to 200 recent reviews that make the complaint, newest first."),
    ),
)
ALERT_COVERAGE = Table(
    "alert_coverage",
    "One row for each item and each category: whether it was tested for rising complaints.",
    (
        _CATEGORY,
        _ALERT_ITEM_ID,
        Column("dated_reviews", pl.Int64, "The number of English reviews with a date."),
        Column(
            "untested_reason",
            pl.String,
            f"Null if it was tested; otherwise one of {', '.join(f'`{reason}`' for reason in UntestedReason)}.",
        ),
    ),
)
LEVEL_TOPICS = Table(
    "level_topics",
    "One row for each value of a level, such as a brand, and each topic with a positive or negative mention.",
    (
        *_LEVEL_COLUMNS,
        _TOPIC,
        Column("items", pl.Int64, "The number of items with the value that have an English review."),
        Column("reviews", pl.Int64, "The number of their English reviews."),
        *_OPINION_COLUMNS,
    ),
)
LEVEL_TRENDS = Table(
    "level_trends",
    "As `opinion_trends`, for each value of a level.",
    (
        *_LEVEL_COLUMNS,
        _TOPIC,
        *_PERIOD_COLUMNS,
        Column("reviews", pl.Int64, "The number of the items' English reviews in the period."),
        *_OPINION_COLUMNS,
    ),
)
LEVEL_KEY_POINTS = Table(
    "level_key_points",
    "One row for each value of a level and each group of its items' key points that say the same thing.",
    (
        *_LEVEL_COLUMNS,
        Column("topic", pl.String, "The topic of the group's largest key point."),
        Column("polarity", pl.String, "`positive` or `negative`."),
        Column("item_id", pl.String, "The item of the largest key point."),
        Column("key_point_id", pl.Int64, "The largest key point. Its label, in `key_points`, names the group."),
        Column("items", pl.Int64, "The number of items with a key point in the group."),
        Column("review_count", pl.Int64, "The number of distinct reviews in the group's key points."),
        Column("item_ids", pl.List(pl.String), "The item of each of `key_point_ids`."),
        Column("key_point_ids", pl.List(pl.Int64), "The group's key points, the largest first."),
    ),
)
COMPLAINT_COSTS = Table(
    "complaint_costs",
    "One row for each category and topic with at least 20 rated complaints: the associated drop in rating.",
    (
        _CATEGORY,
        _TOPIC,
        Column("complaining", pl.Int64, "The number of rated reviews that complain about the topic."),
        Column(
            "stars",
            pl.Float64,
            "How much lower they rate than the item's other reviews. An association, not a causal effect.",
        ),
        Column("stars_low", pl.Float64, "The lower bound of the 95% interval of `stars`."),
        Column("stars_high", pl.Float64, "The upper bound of the 95% interval of `stars`."),
    ),
)
