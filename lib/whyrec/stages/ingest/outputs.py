"""Build one partition of `reviews`, `events` and `rejects`."""

import polars as pl

from whyrec.exclusions.content_digests import ErasureFilter
from whyrec.exclusions.erased_rows import remove_erased_rows
from whyrec.schema.counters import CounterLabel
from whyrec.schema.tables import ERASURES, EVENTS, REVIEWS
from whyrec.stages.ingest import items, second_pass
from whyrec.stages.ingest.ids import add_review_ids
from whyrec.stages.ingest.rows import EXTRA_COLUMN_PREFIX
from whyrec.stages.ingest.second_pass import StagedPartition
from whyrec.store.output import Output

REMOVED_TABLE = "removed"  # an intermediate table


def build_review_output(split_seed: int, partition: StagedPartition, verdicts: pl.DataFrame) -> Output:
    """Return the tables, counters and item totals of one `partition` of the review input."""
    valid_rows, rejects, counts = second_pass.finish_reviews(partition, verdicts)
    events = second_pass.as_events(valid_rows.filter(~pl.col("is_review")))
    reviews = add_review_ids(valid_rows.filter("is_review") if len(events) else valid_rows, split_seed)
    counts[CounterLabel.REVIEWS_WITHOUT_USER] = reviews["user_id"].null_count()
    counts[CounterLabel.REVIEWS_WITHOUT_RATING] = reviews["rating"].null_count()
    counts[CounterLabel.REVIEWS_WITHOUT_TIME] = reviews["reviewed_at"].null_count()
    counts[CounterLabel.SHARED_NAMES] = reviews["shared_name"].count()
    counts[CounterLabel.RATINGS_WITHOUT_TEXT] = len(events)
    stored = reviews.select(
        *REVIEWS.names,
        pl.col(f"^{EXTRA_COLUMN_PREFIX}.*$").name.map(lambda name: name.removeprefix(EXTRA_COLUMN_PREFIX)),
    )
    tables = {"reviews": stored, "events": events, "rejects": rejects}
    return Output(
        {name: rows for name, rows in tables.items() if len(rows)}, counts, items.count_reviews(reviews, events)
    )


def build_event_output(partition: StagedPartition) -> Output:
    """Return the tables, counters and item totals of one `partition` of the event input."""
    events, rejects, counts = second_pass.finish_events(partition)
    tables = {"events": events}
    if len(rejects):
        tables["rejects"] = rejects
    return Output(tables, counts, items.count_reviews(REVIEWS.empty, events))


def rewrite_stored_partition(table: str, erased: ErasureFilter, rows: pl.DataFrame) -> Output:
    """Return `rows`, one partition of the stored `table`, without the rows of the `erased` users."""
    rows, removed, _ = remove_erased_rows(rows, erased)
    erasures = pl.DataFrame({"digest": removed.keys(), "rows": removed.values()}, ERASURES.empty.schema)
    if table == "rejects":  # version 0.1 stored the text of unparsable rows, which may belong to any user
        rows = rows.with_columns(record=pl.when(pl.col("user_id").is_not_null()).then("record"))
    totals = items.count_reviews(
        rows if table == "reviews" else REVIEWS.empty, rows if table == "events" else EVENTS.empty
    )
    return Output({table: rows, REMOVED_TABLE: erasures}, {CounterLabel.INPUT_ROWS: len(rows)}, totals)
