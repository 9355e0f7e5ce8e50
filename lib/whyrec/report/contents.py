"""Build the report's data. Every list is bounded, so that the file stays under its size limit for any corpus."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from whyrec.config.sections import Exclude
from whyrec.nlp.opinion_labels import HAS_UNRANKED_TOPIC
from whyrec.report import funnel
from whyrec.report.alerts import count_tested_items, describe_alerts, select_alerts
from whyrec.report.changes import diff_published_text
from whyrec.report.chunks import Chunks, count_bytes, encode_values
from whyrec.report.diagnostics import iter_release_warnings
from whyrec.report.evidence import collect_page_evidence
from whyrec.report.item_pages import build_item_pages, select_items
from whyrec.report.metrics import describe_systems
from whyrec.report.review_texts import encode_review_texts
from whyrec.report.rollups import build_rollup_pages
from whyrec.report.rows import as_rows, group_as_columns
from whyrec.report.statements import describe_statements
from whyrec.report.tables import ReportTables
from whyrec.report.users import sample_users
from whyrec.schema.tables import TABLES
from whyrec.store.releases import Release

_MAX_DATA_BYTES = 24_500_000  # with the page's code, the file stays under 25 MB
_MAX_ITEM_PAGE_SHARE = 0.4  # of the data, so that most of it is left for the reviews' text
_MAX_CHANGES = 500
_MAX_CURVE_POINTS = 500
_MAX_TOPICS = 3_000
_MAX_ASPECTS_PER_TOPIC = 12
_MAX_SETTING_LENGTH = 200  # characters


def build_chunks(release: Release, previous: Release | None, exclude: Exclude, item_ids: Sequence[str]) -> Chunks:
    """Return the data of the report on `release`, without the text that `exclude` matches.

    Changes are relative to `previous`. Non-empty `item_ids` replace the default selection of item pages.
    """
    tables = ReportTables(release, exclude)
    alerts = select_alerts(tables)
    items = select_items(tables.scan("items"), item_ids, alerts["item_ids"].explode(empty_as_null=False))
    item_pages = build_item_pages(items, tables, int(_MAX_DATA_BYTES * _MAX_ITEM_PAGE_SHARE))
    rollup_pages = build_rollup_pages(tables, item_pages)
    alert_details = describe_alerts(alerts, tables, item_pages)
    statements = describe_statements(tables, item_pages)
    summary = {
        "number": release.number,
        "published": f"{release.published_at:%Y-%m-%d %H:%M} UTC",
        "sizes": {name: table.size.rows for name, table in release.tables.items() if name in TABLES},
        "warnings": list(iter_release_warnings(release)),
        "alerts": alert_details.rows,
        "alert_coverage": count_tested_items(tables),
        "changes": previous and _summarize_changes(previous, release, exclude),
        "rollups": rollup_pages.rollups.to_dicts(),
        "is_selection": bool(item_ids),
        "has_pulls": exclude != Exclude(),
    }
    grouping = release.results.get("group")
    chunks = item_pages.chunks | rollup_pages.chunks
    chunks |= encode_values(
        {
            "summary": summary | _summarize_items(item_pages.items),
            "topics": _summarize_topics(tables),
            "counts": group_as_columns(item_pages.topic_counts.lazy(), "topic", "items").sort("topic").collect(),
            "statements": {"unit": grouping and grouping.manifest.settings["count"], "rows": statements.rows},
            "users": sample_users(tables),
            "run": _describe_run(release, previous),
            "models": {
                "systems": describe_systems(tables.scan("metrics").collect()),
                "curve": as_rows(tables.scan("training_curve").head(_MAX_CURVE_POINTS)),
            },
        }
    )
    evidence = pl.concat([collect_page_evidence(item_pages, tables), alert_details.evidence, statements.evidence])
    return chunks | encode_review_texts(evidence, item_pages.items, tables, _MAX_DATA_BYTES - count_bytes(chunks))


def _summarize_items(items: pl.DataFrame) -> dict[str, Any]:
    """Return the list of `items`, and the names of their levels."""
    rows = items.select(
        "item",
        "item_id",
        "title",
        "chunk",
        "reviews",
        "reviews_read",
        "reviews_incentivized",
        "unfavourable",
        "levels",
        rated_reviews=pl.col("favourable") + pl.col("unfavourable"),
    )
    level_names = items["levels"].struct.fields
    return {"items": as_rows(rows), "levels": level_names, "has_categories": items["category"].count() > 0}


def _summarize_changes(previous: Release, release: Release, exclude: Exclude) -> dict[str, Any]:
    changes = diff_published_text(previous, release, exclude)
    rows = as_rows(changes.head(_MAX_CHANGES).drop("sentence_ids"))
    return {"since": previous.number, "count": len(changes), "items": changes["item_id"].n_unique(), "rows": rows}


def _summarize_topics(tables: ReportTables) -> dict[str, Any]:
    """Return the most discussed topics of all categories, with the cost of their complaints."""
    key = ["category", "topic"]
    main_aspects = pl.col("aspects").list.head(_MAX_ASPECTS_PER_TOPIC)
    topics = tables.scan("topics").remove(HAS_UNRANKED_TOPIC).select(*key, "positive", "negative", main_aspects)
    ranked = topics.sort(-pl.sum_horizontal("positive", "negative"), *key).collect()
    costs = tables.scan("complaint_costs").drop("complaining")
    rows = ranked.lazy().head(_MAX_TOPICS).join(costs, on=key, how="left", maintain_order="left")
    return {"rows": as_rows(rows), "total_count": len(ranked)}


def _describe_run(release: Release, previous: Release | None) -> dict[str, Any]:
    """Return the sources, the funnel, the stages' durations and notes, and the settings that differ in `previous`."""
    previous_results = previous.results if previous else {}
    changed_settings = []
    for stage in release.results.keys() & previous_results.keys():
        for key, new_value in release.results[stage].manifest.settings.items():
            old_value = previous_results[stage].manifest.settings.get(key, new_value)
            if new_value != old_value:
                changed_settings.append(f"{stage}.{key}: {old_value} → {new_value}"[:_MAX_SETTING_LENGTH])
    manifests = [result.manifest for result in release.results.values()]
    return {
        "sources": [source.model_dump() for manifest in manifests for source in manifest.sources],
        "funnel": funnel.build_steps(release),
        "stages": [manifest.model_dump(include={"stage", "seconds", "notes"}) for manifest in manifests],
        "settings": sorted(changed_settings),
    }
