"""Read a release's alerts with their titles and labels, for `whyrec status`."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from whyrec.serving.withholding import build_withholding
from whyrec.store.exclusions import Exclusions
from whyrec.store.releases import Release
from whyrec.store.results import filter_by_keys, scan_or_empty
from whyrec.util.errors import strip_control_characters

TESTED = "tested"
_MAX_NAMED_ITEMS = 3


def read_alerts(release: Release, exclusions: Exclusions) -> list[dict[str, Any]]:
    """Return the rows of `rising_complaints`, the strongest first, with `label`, `item_titles` and `message`."""
    alerts = scan_or_empty(release.tables, "rising_complaints").sort("rank", "p_value").collect()
    if alerts.is_empty():
        return []
    named_items = pl.concat([alerts["item_id"], alerts["item_ids"].explode(empty_as_null=False)])
    items = filter_by_keys(release.tables["items"].scan(), "item_id", named_items)
    titles = dict(items.select("item_id", pl.coalesce("title", "item_id").alias("title")).collect().rows())
    labels = _read_labels(release, exclusions, alerts["key_point_id"])
    rows = alerts.to_dicts()
    for alert in rows:
        item_ids = [alert["item_id"]] if alert["item_id"] else alert["item_ids"] or []
        alert["item_titles"] = [titles.get(item_id, item_id) for item_id in item_ids]
        alert["label"] = labels.get((item_ids[0], alert["key_point_id"])) if item_ids else None
        alert["message"] = _format_message(alert)
    return rows


def _read_labels(release: Release, exclusions: Exclusions, key_point_ids: pl.Series) -> dict[tuple[str, int], str]:
    """Return the label of each item's key point. A label is a reviewer's text, so exclusions apply to it."""
    if not key_point_ids.count():
        return {}
    key_points = filter_by_keys(scan_or_empty(release.tables, "key_points"), "key_point_id", key_point_ids)
    if withholding := build_withholding(release, exclusions):
        key_points = withholding.filter_table("key_points", key_points)
    rows = key_points.select("item_id", "key_point_id", "label").collect().rows()
    return {(item_id, key_point_id): label for item_id, key_point_id, label in rows}


def _format_message(alert: Mapping[str, Any]) -> str:
    """Return `alert` as one line of plain text."""
    subject = alert["topic"]
    if alert["basis"] == "rating":
        topics = ", ".join(alert["related_topics"])
        subject = f"low ratings (some about {topics})" if topics else "low ratings"
    if alert["label"]:
        subject += f' ("{alert["label"]}")'
    recent = f"{alert['recent_complaining']:,} of {alert['recent_reviews']:,} reviews since {alert['since']:%Y-%m-%d}"
    baseline = f"{alert['earlier_complaining']:,} of {alert['earlier_reviews']:,} before"
    names = ", ".join(alert["item_titles"][:_MAX_NAMED_ITEMS])
    if alert["item_id"]:
        message = f"{names}: {subject} in {recent}, against {baseline}."
    else:
        recent_rate = alert["recent_complaining"] / alert["recent_reviews"]
        message = (
            f"Category {alert['category']}: {subject} in {recent} ({recent_rate:.1%}), "
            f"against {alert['expected_rate']:.1%} before."
        )
        message += f" Led by {names}." if names else ""
    return " ".join(strip_control_characters(message).split())


def count_coverage(release: Release) -> dict[str, dict[str, int]] | None:
    """Count the items and the categories that were `TESTED`, and the others by reason. None if it is not recorded."""
    if "alert_coverage" not in release.tables:
        return None
    counts = (
        release.tables["alert_coverage"]
        .scan()
        .group_by(is_item=pl.col("item_id").is_not_null(), status=pl.col("untested_reason").fill_null(TESTED))
        .len()
        .sort("status")
        .collect()
    )
    return {
        scope: {TESTED: 0} | dict(counts.filter(is_item=is_item).drop("is_item").rows())
        for scope, is_item in {"items": True, "categories": False}.items()
    }
