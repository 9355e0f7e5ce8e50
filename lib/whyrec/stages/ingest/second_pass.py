"""The second pass: apply the rating scales, date orders and duplicate verdicts to the staged rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from whyrec.io import times
from whyrec.nlp.language import detect_english
from whyrec.schema.counters import CounterLabel
from whyrec.schema.drop_reasons import DropUnit
from whyrec.schema.tables import REJECTS
from whyrec.stages.ingest import duplicates, scales
from whyrec.stages.ingest.boundaries import FileSlice
from whyrec.stages.ingest.rows import EXTRA_COLUMN_PREFIX, NO_TEXT, RATING_KIND
from whyrec.util.filters import count_by_label

KEY_SCHEMA = {
    **duplicates.KEY_SCHEMA,
    "piece": pl.Int32,
    "row": pl.Int64,
    "file": pl.Int32,
    "time": pl.Int64,
    "rating": pl.Float64,
    "copy_key": pl.Int64,
    "has_incentive": pl.Boolean,
}
_TIME = times.select_date_order(pl.col("starts_with_day"))


@dataclass(frozen=True)
class StagedPartition:
    """The staged rows that become one partition of each table."""

    slices: Sequence[FileSlice]
    split_metadata: pl.DataFrame

    def scan(self) -> pl.LazyFrame:
        rows = pl.concat(file.scan().slice(start, stop - start) for file, start, stop in self.slices)
        return rows.join(self.split_metadata.lazy(), on="piece", how="left", maintain_order="left")


def read_keys(partition: StagedPartition, repeated_keys: pl.Series | None = None) -> pl.DataFrame:
    """Return the `KEY_SCHEMA` of the valid rows. Unless `repeated_keys` is None, any other `copy_key` becomes null."""
    rows = partition.scan().filter(pl.col("reason").is_null()).with_columns(time=_TIME.dt.epoch())
    if repeated_keys is not None:
        rows = rows.with_columns(pl.when(pl.col("copy_key").is_in(repeated_keys.implode())).then("copy_key"))
    return rows.select(*KEY_SCHEMA).collect()


class SecondPassResult(NamedTuple):
    valid_rows: pl.DataFrame
    rejects: pl.DataFrame
    counts: Counter[str]


def finish_reviews(partition: StagedPartition, verdicts: pl.DataFrame) -> SecondPassResult:
    """Split `partition` into valid rows and rejects. A valid row without a text is an event."""
    rows = partition.scan().collect().join(verdicts, on=["piece", "row"], how="left", maintain_order="left")
    rows, counts = _resolve_rating_and_time(rows, "reviewed_at")
    is_unidentified = pl.col("is_shared").fill_null(False) | (pl.col("trust") == duplicates.PLACEHOLDER)
    is_unusable_rating = ~pl.col("is_review") & (is_unidentified | pl.col("rating").is_null())
    second_pass_reason = pl.coalesce("duplicate", pl.when(is_unusable_rating).then(pl.lit(NO_TEXT)))
    rows = rows.with_columns(reason=pl.coalesce("reason", second_pass_reason))
    content = pl.struct("user_id", "item_id", "rating", "text", "reviewed_at", f"^{EXTRA_COLUMN_PREFIX}.*$")
    needs_record = second_pass_reason.is_not_null() & pl.col("item_id").is_not_null()
    rejects = _select_rejects(rows, pl.when(needs_record).then(content.struct.json_encode()))
    valid_rows = (rows.filter(pl.col("reason").is_null()) if len(rejects) else rows).with_columns(
        pl.col("ordinal").fill_null(0),
        user_id=pl.when(~is_unidentified).then("user_id"),
        shared_name=pl.when(is_unidentified).then("user_id"),
        is_pasted=pl.col("is_pasted").fill_null(False),
        has_incentive=pl.col("has_incentive") | pl.col("copy_has_incentive").fill_null(False),
    )
    valid_rows = valid_rows.with_columns(is_english=detect_english(valid_rows["text"]))
    counts += _count_review_flags(valid_rows.lazy())
    return SecondPassResult(valid_rows, rejects, counts + count_by_label(rejects["reason"], DropUnit.ROWS.format_label))


def _count_review_flags(rows: pl.LazyFrame) -> Counter[str]:
    flags = {
        CounterLabel.REPLIES_REMOVED: pl.col("embedded_reply").is_not_null(),
        CounterLabel.NOT_ENGLISH: ~pl.col("is_english"),
        CounterLabel.PASTED: pl.col("is_pasted"),
        CounterLabel.INCENTIVIZED: pl.col("has_incentive"),
    }
    return Counter(rows.filter("is_review").select(**flags).sum().collect().row(0, named=True))


def as_events(textless_ratings: pl.DataFrame) -> pl.DataFrame:
    return textless_ratings.with_columns(kind=pl.lit(RATING_KIND), weight=1.0, happened_at="reviewed_at")


def finish_events(partition: StagedPartition) -> SecondPassResult:
    """Split `partition` into valid events and rejects."""
    rows, counts = _resolve_rating_and_time(partition.scan().collect(), "happened_at")
    rejects = _select_rejects(rows)
    return SecondPassResult(
        rows.filter(pl.col("reason").is_null()),
        rejects,
        counts + count_by_label(rejects["reason"], DropUnit.EVENT_ROWS.format_label),
    )


def _resolve_rating_and_time(staged: pl.DataFrame, time_column: str) -> tuple[pl.DataFrame, Counter[str]]:
    """Add `liking` and `time_column` to `staged`, and count the values of valid rows that became null."""
    rows = scales.normalize_ratings(staged).with_columns(_TIME.alias(time_column))
    is_valid = staged["reason"].is_null()
    had_time = staged["month_first"].fill_null(staged["day_first"]).is_not_null()
    masks = {
        CounterLabel.OUT_OF_SCALE_RATINGS: rows["rating"].is_null() & staged["rating"].is_not_null(),
        CounterLabel.WRONG_DATE_ORDER: rows[time_column].is_null() & had_time,
    }
    return rows, Counter({label: int((mask & is_valid).sum()) for label, mask in masks.items()})


def _select_rejects(rows: pl.DataFrame, fallback_record: pl.Expr | None = None) -> pl.DataFrame:
    rejected = rows.drop_nulls("reason").with_columns(row=pl.col("row") + pl.col("offset"))
    return REJECTS.conform(rejected.with_columns(record=pl.coalesce("record", fallback_record)))
