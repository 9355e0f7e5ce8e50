"""The stage's three steps: by item, by category or level, and by item again with each category's rates."""

import polars as pl

from whyrec.schema.types import Schema
from whyrec.stages.analyse import categories, costs, levels, periods, rates, scoring, votes
from whyrec.stages.analyse.periods import Calendar
from whyrec.store.output import Output

_TOPIC_KEY = ["category", "topic"]
_REVIEW_COUNT_COLUMNS = ("items", "reviews", *categories.REVIEW_COUNT_COLUMNS)
# The partial sums of a level's value. A row with a null topic has `_REVIEW_COUNT_COLUMNS`.
SUM_SCHEMA: Schema = (
    dict.fromkeys((*levels.LEVEL_KEY, "topic"), pl.String)
    | {"starts": pl.Date}
    | dict.fromkeys((*_REVIEW_COUNT_COLUMNS, *rates.VOTE_COUNT_COLUMNS), pl.Int64)
    | dict.fromkeys((*categories.COMPLAINT_COUNT_COLUMNS, *costs.SUM_COLUMNS), pl.Float64)
)


def aggregate_items(
    calendar: Calendar, packed: pl.DataFrame, memberships: pl.DataFrame, key_points: pl.DataFrame | None = None
) -> Output:
    """Store the item-level tables, and emit the partial sums of each level. The inputs must be partitioned by item."""
    items = memberships.filter(level=levels.CATEGORY_LEVEL).select("item_id", category="value")
    item_keys = items.sort("item_id").with_row_index("item")
    item_votes = votes.unpack_votes(packed, item_keys)
    monthly_counts = rates.count_by_month(item_votes)
    tables = {
        "opinion_trends": rates.compute_trends(monthly_counts, "item"),
        "item_totals": rates.compute_rates(monthly_counts, "item").sort("item"),
    }

    key_points = pl.DataFrame(schema=votes.KEY_POINT_SCHEMA) if key_points is None else key_points
    reviews = item_votes.reviews.drop_nulls("reviewed_at")
    complaints = votes.list_complaints(item_votes, key_points).drop_nulls("reviewed_at")
    item_periods = periods.choose_periods(reviews, calendar)
    contributions = categories.count_item_contributions(reviews, complaints, calendar)
    tables |= {
        "item_tests": periods.count_complaints(complaints, item_periods),
        "item_contributions": contributions.complaints,
        "recent_complaints": periods.select_recent_complaints(complaints, item_periods, calendar),
    }
    tables = {name: _add_item_keys(rows, item_keys) for name, rows in tables.items()}
    tables["alert_coverage"] = periods.describe_item_coverage(item_keys, item_votes.reviews, item_periods, calendar)

    category_sums = [
        costs.compute_regression_sums(item_votes),
        _add_item_keys(contributions.reviews, item_keys)
        .group_by("category")
        .agg(pl.sum(*categories.REVIEW_COUNT_COLUMNS)),
        tables["item_contributions"].group_by(_TOPIC_KEY).agg(pl.sum(*categories.COMPLAINT_COUNT_COLUMNS)),
    ]
    sums = [
        pl.DataFrame(schema=SUM_SCHEMA),
        *levels.sum_by_level(monthly_counts, memberships.join(item_keys, on="item_id")),
        *(
            rows.rename({"category": "value"}).with_columns(level=pl.lit(levels.CATEGORY_LEVEL))
            for rows in category_sums
        ),
    ]
    return Output(tables, rows=pl.concat(map(_decode_topics, sums), how="diagonal_relaxed"))


def _add_item_keys(rows: pl.DataFrame, item_keys: pl.DataFrame) -> pl.DataFrame:
    return _decode_topics(rows.join(item_keys, on="item", maintain_order="left").drop("item"))


def _decode_topics(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.cast({pl.Categorical: pl.String})


def aggregate_levels(calendar: Calendar, sums: pl.DataFrame, key_points: pl.DataFrame | None = None) -> Output:
    """Store the tables of the levels and of the categories. The inputs must be partitioned by `value`."""
    tables = levels.build_level_tables(sums)
    if key_points is not None:
        tables["level_key_points"] = levels.merge_key_points(key_points)

    category_sums = sums.filter(level=levels.CATEGORY_LEVEL).drop("level").rename({"value": "category"})
    review_counts = category_sums.group_by("category").agg(
        pl.sum(*categories.REVIEW_COUNT_COLUMNS),
        all_reviews=pl.sum("reviews"),
        dated_reviews=pl.col("reviews").filter(pl.col("starts").is_not_null()).sum(),
    )
    topic_sums = category_sums.drop_nulls("topic").drop("starts", *_REVIEW_COUNT_COLUMNS).group_by(_TOPIC_KEY).sum()
    topics = topic_sums.join(review_counts, on="category")
    tables |= {
        "complaint_costs": costs.estimate_complaint_costs(topics),
        "alert_coverage": categories.describe_category_coverage(review_counts),
        "category_totals": topics.select(
            *_TOPIC_KEY, "all_reviews", all_praising="praising", all_complaining="complaining"
        ),
    }
    scored = scoring.score_category_tests(categories.build_category_tests(topics, calendar))
    return Output(tables | _name_scored_tables(scored))


def compare_items(item_totals: pl.DataFrame, item_tests: pl.DataFrame, category_totals: pl.DataFrame) -> Output:
    """Store `topic_comparisons`, and score the items' tests. The first two inputs must be partitioned by item."""
    comparisons = rates.compare_with_category(item_totals, category_totals)
    scored = scoring.score_item_tests(item_tests, comparisons)
    return Output({"topic_comparisons": comparisons} | _name_scored_tables(scored))


def _name_scored_tables(scored: scoring.ScoredTests) -> dict[str, pl.DataFrame]:
    return {"alert_candidates": scored.candidates, "null_probabilities": scored.null_probabilities}
