"""Diff the published text of two releases, with a reason for each change. This module does not need Spark."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from whyrec.config.sections import Exclude
from whyrec.exclusions.matching import is_excluded
from whyrec.moderation.classifier import mask_harmful
from whyrec.store.releases import Release
from whyrec.store.results import filter_by_keys, scan_or_empty

_KEY_COLUMNS = ["item_id", "topic", "field"]
EMPTY_CHANGES = pl.DataFrame(
    schema=dict.fromkeys([*_KEY_COLUMNS, "before", "after", "reason"], pl.String) | {"sentence_ids": pl.List(pl.String)}
)
_PARAGRAPH_FIELDS = {
    "justification": ("text", "sentence_ids"),
    "complaints": ("complaints", "complaint_sentence_ids"),
}
_KEY_POINT_FIELDS = {"positive": "praise key points", "negative": "complaint key points"}
_EDITORIAL_SETTINGS = ("pinned", "approved", "afresh")  # each has its own reason in `_build_reason`


def diff_published_text(before: Release, after: Release, exclude: Exclude) -> pl.DataFrame:
    """Return a row for each published text that differs between the releases `before` and `after`.

    `sentence_ids` belong to the new text. The old text is null if its review was deleted or `exclude` matches it.
    """
    if "justify" not in after.results or before.directory_names.get("justify") == after.directory_names["justify"]:
        return EMPTY_CHANGES
    joined = _scan_published_text(before).join(
        _scan_published_text(after), on=_KEY_COLUMNS, how="full", coalesce=True, nulls_equal=True, suffix="_after"
    )
    changed = joined.filter(pl.col("text").ne_missing(pl.col("text_after"))).collect().with_row_index()
    changed = changed.join(_find_old_sentence_statuses(changed, after, exclude), on="index", how="left")
    is_withheld = pl.col("is_deleted") | pl.col("is_pulled")
    is_paragraph = pl.col("topic").is_null()
    described = changed.with_columns(
        before=pl.when(~is_withheld.fill_null(False)).then("text"),
        after="text_after",
        reason=_build_reason(before, after),
        sentence_ids=pl.col("sentence_ids_after").cast(pl.List(pl.String)).fill_null([]),
    )
    # A justification consists of the highlights' quotes, so it would only repeat their changes.
    deduplicated = described.filter(~is_paragraph | is_paragraph.all().over("item_id"))
    polarity = pl.when(pl.col("field").str.starts_with("complaint")).then(pl.lit("negative"))
    # Text from an older version was not checked with the current moderation rules.
    masked = mask_harmful(deduplicated.with_columns(polarity=polarity), "before", "after")
    return masked.select(EMPTY_CHANGES.columns).sort(_KEY_COLUMNS)


def _scan_published_text(release: Release) -> pl.LazyFrame:
    """Return a row for each non-null text field of `highlights`, `page_key_points` and `justifications`.

    A summary is not listed: it restates those rows with their current counts.
    """
    ids = pl.col("sentence_ids")
    highlights = scan_or_empty(release.tables, "highlights")
    ids_by_field = {"verdict": ids.list.head(0), "praise": ids.list.head(1), "complaint": ids.list.tail(1)}
    fields = [
        highlights.select("item_id", "topic", field=pl.lit(field), text=field, sentence_ids=field_ids)
        for field, field_ids in ids_by_field.items()
    ]

    key_points = scan_or_empty(release.tables, "page_key_points").sort("rank")
    by_field = key_points.group_by("item_id", "topic", field=pl.col("polarity").replace(_KEY_POINT_FIELDS))
    fields.append(by_field.agg(text=pl.col("label").str.join("; "), sentence_ids="label_sentence_id"))

    justifications = scan_or_empty(release.tables, "justifications")
    fields += [
        justifications.select("item_id", field=pl.lit(field), text=text, sentence_ids=ids_column)
        for field, (text, ids_column) in _PARAGRAPH_FIELDS.items()
    ]
    return pl.concat(fields, how="diagonal").drop_nulls("text")


def _find_old_sentence_statuses(changed: pl.DataFrame, after: Release, exclude: Exclude) -> pl.DataFrame:
    """Return whether the old sentences of each `changed` row are pulled, deleted or not quotable in `after`."""
    id_lists = changed.select("index", sentence_id="sentence_ids")
    old_ids = id_lists.explode("sentence_id", empty_as_null=False).drop_nulls()
    sentences = filter_by_keys(after.get_table("sentences").scan(), "sentence_id", old_ids["sentence_id"])
    quotes = filter_by_keys(after.get_table("quotes").scan(), "sentence_id", old_ids["sentence_id"])
    statuses = (
        old_ids.lazy()
        .join(sentences.select("sentence_id", is_pulled=is_excluded(exclude)), on="sentence_id", how="left")
        .join(quotes.select("sentence_id", is_quotable=True), on="sentence_id", how="left")
    )
    by_change = statuses.group_by("index").agg(
        pl.col("is_pulled").any(),
        is_deleted=pl.col("is_pulled").has_nulls(),
        is_unquotable=pl.col("is_quotable").has_nulls(),
    )
    return by_change.collect()


def _get_justify_settings(release: Release) -> Mapping[str, Any]:
    return release.results["justify"].manifest.settings if "justify" in release.results else {}


def _contains_any(column: str, sentence_ids: list[int]) -> pl.Expr:
    return pl.col(column).list.eval(pl.element().is_in(sentence_ids)).list.any()


def _build_reason(before: Release, after: Release) -> pl.Expr:
    """Return an expression for the first reason that applies to a changed row."""
    old_settings = _get_justify_settings(before)
    new_settings = _get_justify_settings(after)
    pinned_ids = list(new_settings.get("pinned", []))
    approved_ids = list(new_settings.get("approved", []))
    needs_approval = new_settings.get("approved_only", False)
    changed_settings = [
        f"justify.{name}"
        for name, value in new_settings.items()
        if name in old_settings and old_settings[name] != value and name not in _EDITORIAL_SETTINGS
    ]
    was_pinned = _contains_any("sentence_ids", list(old_settings.get("pinned", [])))
    is_approved = _contains_any("sentence_ids", approved_ids + pinned_ids)
    is_verdict = pl.col("field") == "verdict"
    is_quote = pl.col("field").is_in(["praise", "complaint", *_PARAGRAPH_FIELDS])
    is_new = pl.col("text").is_null()
    is_dropped = pl.col("text_after").is_null()
    reasons = {
        "its review is gone": pl.col("is_deleted"),
        "it was pulled": pl.col("is_pulled"),
        "an editor pinned it": _contains_any("sentence_ids_after", pinned_ids) & is_quote,
        "its pin was lifted": was_pinned & ~_contains_any("sentence_ids", pinned_ids),
        "it is not approved": ~is_approved & is_quote & needs_approval,
        "an editor approved it": _contains_any("sentence_ids_after", approved_ids) & needs_approval,
        f"the setting changed: {', '.join(changed_settings)}": pl.lit(bool(changed_settings)),
        "everything was chosen afresh": pl.lit(new_settings.get("afresh", False) or "page_counts" not in before.tables),
        "it is now a main topic": (is_verdict & is_new).any().over("item_id", "topic"),
        "it is no longer a main topic": (is_verdict & is_dropped).any().over("item_id", "topic"),
        "the balance of opinions moved": is_verdict,
        "what most reviewers say has changed": ~is_quote,
        "it is no longer fit to quote": pl.col("is_unquotable"),
        "this side now has enough reviewers and a fit quote": is_new,
        "this side now has too few reviewers": is_dropped,
        "a clearly better or newer quote has come": pl.lit(True),
    }
    return pl.coalesce(pl.when(condition).then(pl.lit(reason)) for reason, condition in reasons.items())
