"""Convert raw columns to typed reviews, events or catalogue entries. An invalid row gets a reject `reason`."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl
from pydantic_core import from_json

from whyrec.config.sections import Ingest
from whyrec.io import times, values
from whyrec.io.readers.batches import MAX_CELL_BYTES, TOO_LONG, Batch, to_json_text
from whyrec.io.sources import Source, split_file_name
from whyrec.schema.counters import CounterLabel
from whyrec.schema.drop_reasons import RejectReason
from whyrec.schema.event_kinds import classify_kinds
from whyrec.stages.ingest import duplicates
from whyrec.stages.ingest.customer_text import build_text_columns
from whyrec.stages.ingest.mapping import PUBLISHED_FLAG_NAMES, REJECTED_STATUS
from whyrec.stages.ingest.plans import ReadPlan
from whyrec.stages.ingest.reply_rows import REPLY, mark_replies

FILTERED = RejectReason.FILTERED.value
MODERATED = RejectReason.MODERATED.value
NO_TEXT = RejectReason.NO_TEXT.value
NO_USER = RejectReason.NO_USER.value
READABLE_REASONS = (FILTERED, MODERATED, REPLY, NO_TEXT, NO_USER)  # reasons that do not indicate a corrupt file
EXTRA_COLUMN_PREFIX = "kept "  # prefixes the columns of `ingest.keep`, to avoid collisions with internal columns
LEVEL_COLUMN_PREFIX = "level "  # the same, for the columns of `ingest.levels`
RATING_KIND = "rating"
_MAX_NAMED_KINDS = 10  # per batch; a column with more unknown kinds holds something else
_MAX_KIND_LENGTH = 40


@dataclass(frozen=True)
class TypedRows:
    rows: pl.DataFrame
    unreadable: Mapping[str, pl.Series]  # masks of the optional fields that became null, by counter label

    def count_unreadable(self) -> Counter[str]:
        """Return the number of valid rows for each counter label."""
        is_kept = self.rows["reason"].is_null()
        return Counter({label: int((mask & is_kept).sum()) for label, mask in self.unreadable.items()})


def convert_batch(batch: Batch, plan: ReadPlan, settings: Ingest, sources: Mapping[int, Source]) -> TypedRows:
    """Convert `batch` to typed rows. `sources` maps each split index in the batch to its source."""
    raw = dict.fromkeys(("user", "rating", "time"), batch.get_column(None)) | dict(plan.iter_role_columns(batch))
    if plan.header.format == "json":  # the JSON reader returns an object as its serialised text
        raw |= {
            role: values.set_null_where(raw[role], raw[role].str.starts_with('{"'))
            for role in raw
            if role != "category"
        }
    if "item" not in plan.columns and plan.layout.item_id:
        split_indices = batch.rows["piece"]
        item_ids = {index: _format_item_id(plan.layout.item_id, sources[index]) for index in split_indices.unique()}
        raw["item"] = split_indices.replace_strict(item_ids, default=None, return_dtype=pl.String)
    levels = {
        encode_level_name(level): values.normalize_missing(batch.get_column(plan.level_columns.get(level)))
        for level in plan.layout.levels
    }
    rows = batch.rows.with_columns(item_id=values.as_id(raw["item"]), **levels)
    reject_masks = {
        REPLY: mark_replies(batch, plan.reply_patterns),  # first, since a reply may name no item
        RejectReason.NO_ITEM.value: rows["item_id"].is_null(),
        RejectReason.ROUNDED_ITEM_ID.value: values.is_rounded_id(rows["item_id"]),
    }
    typed = _parse_common_fields(rows, raw, plan)
    layout_masks: dict[str, pl.Series] = {}
    if plan.layout.name == "catalogue":
        typed = _convert_catalogue_entries(typed.rows, raw)
    elif plan.layout.name == "events":
        typed, layout_masks = _convert_events(typed, raw)
    else:
        typed, layout_masks = _convert_reviews(typed, raw, batch, plan, settings)
    stored_columns = {
        *plan.columns.values(),
        *(plan.other_columns[name] for name in settings.keep if name in plan.other_columns),
    }
    filter_only_columns = [name for name in plan.projection.names if name not in stored_columns]
    rows = _add_reject_reasons(
        typed.rows, reject_masks | layout_masks, batch.columns.drop(filter_only_columns, strict=False)
    )
    if plan.layout.name == "reviews":
        content = [
            "user_id",
            "item_id",
            "rating",
            "month_first",
            "day_first",
            *(EXTRA_COLUMN_PREFIX + name for name in settings.keep),
        ]
        rows = duplicates.add_hash_keys(rows, content)
    return TypedRows(rows, typed.unreadable)


def encode_level_name(level: str) -> str:
    """Return the internal column of `level`. It is hexadecimal, because Spark reads a dot as a field of a struct."""
    return LEVEL_COLUMN_PREFIX + level.encode().hex()


def decode_level_name(column: str) -> str:
    return bytes.fromhex(column.removeprefix(LEVEL_COLUMN_PREFIX)).decode()


def _format_item_id(template: str, source: Source) -> str:
    return template.replace("{file}", split_file_name(source.file_name).stem)


def _parse_common_fields(rows: pl.DataFrame, raw: Mapping[str, pl.Series], plan: ReadPlan) -> TypedRows:
    """Add the user, rating and time columns to `rows`.

    `user_id` keeps the input value, so that an erasure matches it. `duplicates` decides whether it is an identity.
    """
    raw_values = values.normalize_missing(raw["user"])
    user = values.as_id(values.set_null_where(raw_values, raw_values.str.contains("(?i)^anonymous$")))
    is_rounded = values.is_rounded_id(user)
    trust = duplicates.compute_trust_levels(
        user, plan.columns.get("user", ""), bool(plan.layout.column_overrides.get("user"))
    )
    rows = rows.with_columns(
        *values.as_ratings(raw["rating"]),
        *times.parse_times(raw["time"]),
        user_id=user,
        written_user=raw_values,
        trust=pl.when(duplicates.is_placeholder(user) | is_rounded)
        .then(duplicates.PLACEHOLDER)
        .otherwise(trust)
        .cast(pl.Int8),
    )
    unreadable: dict[str, pl.Series] = {
        CounterLabel.ROUNDED_USERS: is_rounded,
        CounterLabel.UNREADABLE_RATINGS: values.is_unreadable(raw["rating"], rows["rating"]),
        CounterLabel.UNREADABLE_TIMES: values.is_unreadable(
            raw["time"], rows["month_first"].fill_null(rows["day_first"])
        ),
    }
    return TypedRows(rows, unreadable)


def _convert_reviews(
    typed: TypedRows, raw: Mapping[str, pl.Series], batch: Batch, plan: ReadPlan, settings: Ingest
) -> tuple[TypedRows, dict[str, pl.Series]]:
    """Return typed reviews, and a mask per reject reason. A rating without a text is valid, as an event."""
    roles = {"title": "title", "body": "text", "pros": "pros", "cons": "cons"}
    fields = pl.DataFrame({name: values.as_prose(raw[role]) for name, role in roles.items()})
    extra_columns = {
        EXTRA_COLUMN_PREFIX + name: _read_extra_column(batch, plan, plan.other_columns[name]) for name in settings.keep
    }
    rows = typed.rows.hstack(build_text_columns(fields, settings.deduplicate_texts)).with_columns(
        pl.col("has_incentive") | values.as_flag(raw["incentive"]).fill_null(False),
        item_title=values.as_prose(raw["item_title"]),
        **extra_columns,
    )
    reject_masks = {
        FILTERED: ~_evaluate_where(batch, plan, settings),
        MODERATED: _mark_moderated(batch, plan),
        NO_TEXT: rows["text"].is_null() & rows["rating"].is_null(),
        TOO_LONG: rows["text"].str.len_bytes() > MAX_CELL_BYTES,
    }
    return TypedRows(rows, typed.unreadable), reject_masks


def _read_extra_column(batch: Batch, plan: ReadPlan, name: str) -> pl.Series:
    text = values.as_text(batch.get_column(name))
    if name not in plan.object_columns or plan.header.format != "json":
        return text
    return text.replace({value: _minify_json(value) for value in text.drop_nulls().unique()})


def _minify_json(value: str) -> str:
    try:
        return to_json_text(from_json(value)) if value[0] in "[{" else value
    except ValueError:
        return value


def _evaluate_where(batch: Batch, plan: ReadPlan, settings: Ingest) -> pl.Series:
    if not settings.where:
        return pl.repeat(True, len(batch), eager=True)
    from whyrec.io.conditions import Condition

    return Condition.parse(settings.where).evaluate(
        lambda name: batch.get_column(plan.other_columns[name]), len(batch), settings.day_first
    )


def _mark_moderated(batch: Batch, plan: ReadPlan) -> pl.Series:
    is_rejected = pl.repeat(False, len(batch), eager=True)
    for name in plan.moderation_columns:
        statuses = values.as_text(batch.get_column(name))
        is_rejected |= statuses.str.contains(REJECTED_STATUS).fill_null(False)
        if not re.search("(?i)stat|moderation|curated", name):  # in a status column, 0 and 1 have no fixed meaning
            published_value = bool(re.search(PUBLISHED_FLAG_NAMES, name.lower()))
            is_rejected |= (values.as_flag(statuses) != published_value).fill_null(False)
    return is_rejected


def _convert_events(typed: TypedRows, raw: Mapping[str, pl.Series]) -> tuple[TypedRows, dict[str, pl.Series]]:
    kind = values.normalize_missing(raw["kind"]).str.to_lowercase()
    weight = values.as_amount(raw["weight"])
    rating_kind = pl.when(pl.col("rating").is_not_null()).then(pl.lit(RATING_KIND))
    rows = typed.rows.with_columns(kind=pl.coalesce(kind, rating_kind), weight=weight.fill_null(1))
    unreadable = {**typed.unreadable, CounterLabel.UNREADABLE_WEIGHTS: values.is_unreadable(raw["weight"], weight)}
    unreadable |= _mark_unknown_kinds(rows)
    return TypedRows(rows, unreadable), {NO_USER: rows["trust"] == duplicates.PLACEHOLDER}


def _mark_unknown_kinds(events: pl.DataFrame) -> dict[str, pl.Series]:
    """Return a row mask per counter label, for events that are not likes only because of an unknown kind."""
    is_unknown = classify_kinds(events["kind"]).is_null() & events["rating"].is_null()
    kinds = events["kind"].str.head(_MAX_KIND_LENGTH)
    frequencies = kinds.filter(is_unknown).value_counts().sort("count", "kind", descending=[True, False])
    named_kinds = frequencies["kind"].head(_MAX_NAMED_KINDS)
    masks = {f"the unknown kind {kind!r}": kinds == kind for kind in named_kinds}
    masks["other unknown kinds"] = ~kinds.is_in(named_kinds.implode())
    return {f"events of {label}, not counted as likes": mask & is_unknown for label, mask in masks.items()}


def _convert_catalogue_entries(rows: pl.DataFrame, raw: Mapping[str, pl.Series]) -> TypedRows:
    rows = rows.with_columns(
        title=values.as_prose(raw["title"]),
        # In a category list such as Amazon's, the first element is the broadest.
        category=values.normalize_missing(raw["category"])
        .str.replace(r"""^\[+\s*(?:"([^"]*)"|'([^']*)')?.*""", "$1$2")
        .replace("", None),
        available=values.as_availability(raw["available"]),
    )
    return TypedRows(
        rows, {CounterLabel.UNREADABLE_AVAILABILITIES: values.is_unreadable(raw["available"], rows["available"])}
    )


def _add_reject_reasons(
    rows: pl.DataFrame, reject_masks: Mapping[str, pl.Series], columns: pl.DataFrame
) -> pl.DataFrame:
    """Add `reason`, the first that applies, and `record`, a rejected row's `columns` as JSON.

    The record omits all other input columns, because they may hold personal data.
    """
    reasons = (pl.when(pl.lit(mask)).then(pl.lit(reason)) for reason, mask in reject_masks.items())
    rows = rows.with_columns(reason=pl.coalesce("fault", *reasons))
    records = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
    rejected = (rows["reason"].is_not_null() & rows["fault"].is_null()).arg_true()
    if len(rejected):
        raw_values = pl.DataFrame([values.as_text(column) for column in columns[rejected]])
        records = records.scatter(rejected, raw_values.to_struct().struct.json_encode())
    return rows.with_columns(record=records).drop("fault")
