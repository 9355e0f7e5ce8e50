"""Build the trends, comparisons, roll-ups, alerts and complaint costs from mentions, key points and reviews."""

from datetime import UTC, datetime
from functools import partial

import polars as pl

from whyrec.config.sections import Analyse
from whyrec.engine.adapter import Context
from whyrec.engine.calls import Join
from whyrec.schema.tables import ITEMS
from whyrec.stages.analyse import alerts, kernels, levels, votes
from whyrec.stages.analyse.periods import Calendar
from whyrec.store.output import Output
from whyrec.store.results import StoredTable

_BYTES_PER_MENTION = 20
_SUM_BYTES_PER_MENTION = 4  # an estimate of the size of the levels' partial sums


def analyse(
    context: Context,
    settings: Analyse,
    reviews: StoredTable,
    mentions: StoredTable,
    items: StoredTable,
    key_points: StoredTable | None = None,
) -> None:
    calendar = Calendar(settings, _find_latest_time(context, items))
    item_levels = items.select("item_id", "category", *ITEMS.list_extra_columns(items.schema))

    item_inputs = {
        "packed": context.for_each_part(
            reviews=reviews.select(*votes.REVIEW_COLUMNS), mentions=mentions.select(*votes.MENTION_COLUMNS)
        ).map(votes.pack_votes, votes.PACKED_SCHEMA),
        "memberships": context.for_each_part(items=item_levels).map(levels.list_memberships, levels.MEMBERSHIP_SCHEMA),
    }
    level_inputs = {}
    if key_points and key_points.size.rows:
        item_inputs["key_points"] = context.for_each_part(key_points=key_points).map(
            votes.select_complaint_key_points, votes.KEY_POINT_SCHEMA
        )
        level_inputs["key_points"] = context.for_each_part(
            key_points=key_points.select(*levels.KEY_POINT_COLUMNS), items=Join(item_levels, ["item_id"])
        ).map(levels.assign_key_points, levels.KEY_POINT_SCHEMA)

    item_partitions = context.choose_partition_count(mentions.size.rows * _BYTES_PER_MENTION)
    sums = context.group_by_key("item_id", item_partitions, **item_inputs).map(
        partial(kernels.aggregate_items, calendar), kernels.SUM_SCHEMA
    )
    level_partitions = context.choose_partition_count(mentions.size.rows * _SUM_BYTES_PER_MENTION)
    outputs = context.group_by_key("value", level_partitions, sums=sums, **level_inputs).write(
        partial(kernels.aggregate_levels, calendar)
    )
    outputs = context.for_each_part(
        item_totals=outputs["item_totals"],
        item_tests=outputs["item_tests"],
        category_totals=Join(outputs["category_totals"], ["category", "topic"]),
    ).write(kernels.compare_items)

    tables = {name: outputs[name].scan() for name in alerts.WORKING_TABLES}
    tables["mentions"] = mentions.select(*alerts.MENTION_COLUMNS).scan()
    context.write_output(Output({"rising_complaints": alerts.select_alerts(tables, calendar)}))


def _find_latest_time(context: Context, items: StoredTable) -> datetime:
    """Return the time of the latest review, and add a note for each table that the input cannot fill."""
    summary = items.scan().select(
        pl.max("last_reviewed_at"), rated=(pl.col("favourable") + pl.col("unfavourable")).sum()
    )
    latest_time, rated_count = summary.collect().row(0)
    if latest_time is None:
        context.notes.append("No review has a date, so no alert was tested and the trend tables are empty.")
    if not rated_count:
        context.notes.append("No review has a rating, so `complaint_costs` is empty.")
    return latest_time or datetime(2000, 1, 1, tzinfo=UTC)  # an arbitrary value, since no review is compared with it
