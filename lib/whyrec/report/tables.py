"""A release's tables as the report may show them."""

import polars as pl

from whyrec.config.sections import Exclude
from whyrec.exclusions.matching import is_excluded_quote
from whyrec.moderation.classifier import find_harmful_topics
from whyrec.store.releases import Release
from whyrec.store.results import scan_or_empty

_TOPIC_LIST_COLUMNS = ("topics", "related_topics", "aspects")


class ReportTables:
    """Scans tables without the harmful topic and aspect names, which come from review text.

    A table that the release lacks has no rows. `exclude` has the pulls that apply to the release.
    """

    def __init__(self, release: Release, exclude: Exclude) -> None:
        self.exclude = exclude
        self._stored_tables = release.tables
        self._scans: dict[str, pl.LazyFrame] = {}
        aspects = scan_or_empty(self._stored_tables, "aspects")
        names = aspects.select(pl.col("topic").append(pl.col("aspect")).unique()).collect().to_series()
        self._harmful_names = find_harmful_topics(names)

    def scan(self, name: str) -> pl.LazyFrame:
        if name not in self._scans:  # listing the parts costs requests in a remote store
            self._scans[name] = self._remove_harmful_names(scan_or_empty(self._stored_tables, name))
        return self._scans[name]

    def scan_parts(self, name: str) -> list[pl.LazyFrame]:
        """Scan each part of the table `name` separately."""
        table = self._stored_tables.get(name)
        if table is None or table.size.parts <= 1:
            return [self.scan(name)]
        return [self._remove_harmful_names(table.scan([part])) for part in table.parts]

    def scan_key_points(self) -> pl.LazyFrame:
        """Scan the key points whose label is not pulled."""
        key_points = self.scan("key_points").with_columns(review_id="label_review_id")
        is_pulled = is_excluded_quote(self.exclude, pl.col("label"), pl.col("label_sentence_id"))
        return key_points.remove(is_pulled).drop("review_id")

    def _remove_harmful_names(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        if not self._harmful_names:
            return rows
        schema = rows.collect_schema()
        list_columns = [column for column in _TOPIC_LIST_COLUMNS if column in schema]
        rows = rows.with_columns(pl.col(list_columns).list.filter(~pl.element().is_in(self._harmful_names)))
        return rows.remove(pl.col("topic").is_in(self._harmful_names)) if "topic" in schema else rows
