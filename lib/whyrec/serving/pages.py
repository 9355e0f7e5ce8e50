"""Assemble an item's complete page from a release's tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import polars as pl

from whyrec.serving.withholding import Withholding
from whyrec.store.migrations.pages import scan_page_highlights, scan_page_items
from whyrec.store.results import StoredTable, scan_or_empty

Page = dict[str, Any]

_ITEM_FIELDS = ("item_id", "title", "reviews", "reviews_read", "reviews_incentivized")
_HIGHLIGHT_FIELDS = ("topic", "rank", "verdict", "positive", "negative")
_KEY_POINT_FIELDS = ("key_point_id", "polarity", "label", "review_count")
_QUOTE_COLUMN_BY_POLARITY = {"positive": "praise", "negative": "complaint"}


@dataclass(frozen=True)
class PageTables:
    """The rows that pages consist of, sorted by `item_id`. Each field has the name of its source table."""

    items: pl.DataFrame
    justifications: pl.DataFrame
    highlights: pl.DataFrame
    page_key_points: pl.DataFrame

    @classmethod
    def read(cls, tables: Mapping[str, StoredTable], item_id: str | None = None) -> Self:
        """Read the pages of a release's `tables` into memory: all of them, or only that of `item_id`."""
        scans = [
            scan_page_items(tables).select(_ITEM_FIELDS).sort("item_id"),
            scan_or_empty(tables, "justifications").select("item_id", "summary").sort("item_id"),
            scan_page_highlights(tables).sort("item_id", "rank"),
            scan_or_empty(tables, "page_key_points").sort("item_id", pl.col("polarity") == "negative", "topic", "rank"),
        ]
        if item_id is not None:
            scans = [scan.filter(item_id=item_id) for scan in scans]
        return cls(*(rows.rechunk() for rows in pl.collect_all(scans)))

    def withhold_text(self, withholding: Withholding) -> "PageTables":
        """Return these pages without the text that `withholding` excludes."""
        key_points = self.page_key_points.lazy()
        return PageTables(
            self.items,
            withholding.filter_summaries(self.justifications.lazy(), key_points).collect().rechunk(),
            withholding.filter_table("highlights", self.highlights.lazy()).collect().rechunk(),
            withholding.filter_table("page_key_points", key_points).collect().rechunk(),
        )

    def get_page(self, item_id: str) -> Page | None:
        """Return the page of `item_id`, or None if the item is unknown."""
        index = self._index_by_item_id.get(item_id)
        if index is None:
            return None
        summaries = [row["summary"] for row in self._get_rows("justifications", index)]
        key_points_by_topic: dict[str, list[dict[str, Any]]] = {}
        for row in self._get_rows("page_key_points", index):
            key_points_by_topic.setdefault(row["topic"], []).append({name: row[name] for name in _KEY_POINT_FIELDS})
        highlights = [
            {name: row[name] for name in _HIGHLIGHT_FIELDS}
            | {"key_points": key_points_by_topic.pop(row["topic"], []), "quotes": _list_quotes(row)}
            for row in self._get_rows("highlights", index)
        ]
        return self.items.row(index, named=True) | {
            "summary": next(iter(summaries), None),
            "highlights": highlights,
            "other_key_points": [key_point for group in key_points_by_topic.values() for key_point in group],
        }

    def _get_rows(self, table_name: str, item_index: int) -> list[dict[str, Any]]:
        starts, ends = self._row_ranges[table_name]
        return getattr(self, table_name).slice(starts[item_index], ends[item_index] - starts[item_index]).to_dicts()

    @cached_property
    def _index_by_item_id(self) -> dict[str, int]:
        return {item_id: index for index, item_id in enumerate(self.items["item_id"])}

    @cached_property
    def _row_ranges(self) -> dict[str, tuple[pl.Series, pl.Series]]:
        """The start and end of each item's rows in each table, so that a lookup runs no Polars query."""
        item_ids = self.items["item_id"]
        keys = {name: getattr(self, name)["item_id"] for name in ("justifications", "highlights", "page_key_points")}
        return {
            name: (key.search_sorted(item_ids, "left"), key.search_sorted(item_ids, "right"))
            for name, key in keys.items()
        }


def find_item_rows(rows: pl.DataFrame, item_id: str) -> list[dict[str, Any]]:
    """Return the `rows` of `item_id` by binary search. They must be sorted by `item_id`."""
    item_ids = rows["item_id"]
    start = item_ids.search_sorted(item_id, "left")
    return rows.slice(start, item_ids.search_sorted(item_id, "right") - start).to_dicts()


def _list_quotes(highlight: dict[str, Any]) -> list[dict[str, Any]]:
    texts = [
        (polarity, highlight[column]) for polarity, column in _QUOTE_COLUMN_BY_POLARITY.items() if highlight[column]
    ]
    return [
        {
            "polarity": polarity,
            "text": text,
            "rating": highlight["ratings"][index],
            "date": highlight["dates"][index],
            "review_id": highlight["review_ids"][index],
            "sentence_id": highlight["sentence_ids"][index],
        }
        for index, (polarity, text) in enumerate(texts)
    ]
