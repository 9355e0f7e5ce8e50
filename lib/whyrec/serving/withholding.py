"""Withhold excluded text from a release that was published before the exclusion was recorded."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from whyrec.config.sections import Exclude
from whyrec.exclusions.matching import contains_excluded_text, is_excluded, is_excluded_label, is_excluded_quote
from whyrec.store.exclusions import Exclusions
from whyrec.store.releases import Release
from whyrec.store.results import StoredTable, scan_or_empty
from whyrec.util.errors import UserError

_QUOTING_STAGES = ("group", "key_points", "justify", "examples", "recommend")
_SOURCE_TABLES = ("reviews", "sentences", "mentions")  # a pulled sentence stays in these
_QUOTE_TABLES = ("quotes", "candidates", "explanation_members")
_UNFILTERABLE_TABLES = ("rejects", "explanations", "examples", "predictions")  # their text may have no sentence id
_LABEL_TABLES = ("key_points", "page_key_points")
_SERVED_TABLES = ("highlights", "justifications", "recommendations", *_LABEL_TABLES)
_QUOTE_COLUMNS = ("explanation", "aspect", "support", "topic", "review_id")
_PARAGRAPH_COLUMNS = (("text", "sentence_ids"), ("complaints", "complaint_sentence_ids"))


@dataclass(frozen=True)
class Withholding:
    """Filters tables at read time, for the exclusions that their release does not yet honour."""

    exclude: Exclude  # the pulls, and the ids of the erased users' sentences
    erased_review_ids: list[int]
    has_erasures: bool  # if so, the model's vocabulary may contain words that only an erased user wrote
    tables: Mapping[str, StoredTable]  # of the release

    def filter_table(self, name: str, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Return the `rows` of the table `name` without excluded text."""
        if name in _UNFILTERABLE_TABLES:
            self.require_no_text(name)
        if name in _SOURCE_TABLES:
            return rows.remove(pl.col("review_id").is_in(self.erased_review_ids))
        if name in _QUOTE_TABLES:
            return rows.remove(is_excluded(self.exclude))
        if name in _LABEL_TABLES:
            return rows.remove(is_excluded_label(self.exclude))
        if name == "highlights":
            return self._filter_highlights(rows)
        if name == "justifications":
            return self.filter_summaries(self._filter_paragraphs(rows), scan_or_empty(self.tables, "page_key_points"))
        return self._filter_recommendations(rows) if name == "recommendations" else rows

    def filter_summaries(self, justifications: pl.LazyFrame, page_key_points: pl.LazyFrame) -> pl.LazyFrame:
        """Set `summary` to null where it has excluded text, or may repeat an excluded label of `page_key_points`."""
        affected_items = page_key_points.filter(is_excluded_label(self.exclude)).select("item_id").collect()["item_id"]
        is_withheld = pl.col("item_id").is_in(affected_items.implode()) | contains_excluded_text(
            "summary", self.exclude
        )
        return justifications.with_columns(pl.when(~is_withheld).then("summary"))

    def require_no_text(self, name: str) -> None:
        """Raise `UserError` if the table `name` may hold excluded text."""
        if name in (*_SOURCE_TABLES, *_QUOTE_TABLES, *_UNFILTERABLE_TABLES, *_SERVED_TABLES):
            raise UserError(
                f"The table `{name}` was made before the latest erasure or pull, and may hold its text. "
                "Read it again after the next publish."
            )

    def _filter_highlights(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Remove excluded quotes and their sources. Each list has one element per quote, `praise` first."""
        indices = {"praise": 0, "complaint": -1}

        def get_element(column: str, quote: str) -> pl.Expr:
            return pl.col(column).list.get(indices[quote], null_on_oob=True)

        def list_remaining_elements(column: str) -> pl.Expr:
            elements = pl.col(column)
            praise_elements = elements.list.head(pl.col("praise").is_not_null().cast(pl.Int64))
            complaint_elements = elements.list.tail(pl.col("complaint").is_not_null().cast(pl.Int64))
            return praise_elements.list.concat(complaint_elements)

        remaining_quotes = (
            pl.when(~is_excluded_quote(self.exclude, pl.col(quote), get_element("sentence_ids", quote))).then(quote)
            for quote in indices
        )
        rows = rows.remove(contains_excluded_text("topic", self.exclude)).with_columns(remaining_quotes)
        return rows.with_columns(map(list_remaining_elements, ("sentence_ids", "review_ids", "ratings", "dates")))

    def _filter_paragraphs(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        excluded_ids = [entry for entry in self.exclude.sentences if isinstance(entry, int)]
        for text, ids in _PARAGRAPH_COLUMNS:
            has_excluded_id = pl.col(ids).list.eval(pl.element().is_in(excluded_ids)).list.any().fill_null(False)
            rows = rows.with_columns(pl.when(~has_excluded_id & ~contains_excluded_text(text, self.exclude)).then(text))
        return rows

    def _filter_recommendations(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Set the columns of excluded quotes to null. The item stays recommended."""
        ids = pl.col("sentence_ids")
        is_withheld = is_excluded_quote(self.exclude, pl.col("explanation"), ids.list.first())
        return rows.with_columns(
            pl.when(~is_withheld).then(pl.col(_QUOTE_COLUMNS)).name.keep(),
            sentence_ids=pl.when(is_withheld).then(ids.list.head(0)).otherwise(ids),
            source=pl.when(is_withheld).then(pl.lit("none")).otherwise("source"),
            generated=pl.when(~contains_excluded_text("generated", self.exclude) & (not self.has_erasures)).then(
                "generated"
            ),
        )


def build_withholding(release: Release, exclusions: Exclusions) -> Withholding | None:
    """Return None if `release` already honours all of the `exclusions`."""
    has_erasures = not all(map(exclusions.is_erased_from, release.results.values()))
    manifests = (result.manifest for stage, result in release.results.items() if stage in _QUOTING_STAGES)
    if not has_erasures and all(exclusions.pull_digests.issubset(manifest.pulled) for manifest in manifests):
        return None
    erasures = exclusions.erasures.values()
    sentences = (*exclusions.quotes.sentences, *(entry for erasure in erasures for entry in erasure.sentence_ids))
    # The sentences of a pulled review are among `sentences`, which also match rows with a null `review_id`.
    exclude = exclusions.quotes.model_copy(update={"sentences": sentences, "reviews": ()})
    erased_review_ids = [entry for erasure in erasures for entry in erasure.review_ids]
    return Withholding(exclude, erased_review_ids, has_erasures, release.tables)
