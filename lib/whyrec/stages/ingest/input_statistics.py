"""Aggregate the statistics of the first pass, and infer each file's date order and rating scale for the second."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from whyrec.config.sections import Annotate, Ingest
from whyrec.io.layouts import Layout
from whyrec.io.readers.batches import Header, InputSplit
from whyrec.io.sources import Source
from whyrec.stages.ingest.plans import ReadPlan
from whyrec.stages.ingest.rows import READABLE_REASONS
from whyrec.stages.ingest.scales import Scale, infer_scales
from whyrec.stages.ingest.staging import StagingReport
from whyrec.store.results import InputSummary
from whyrec.util.errors import UserError

# Limits on the sample from which the mean sentiment of a rating is estimated.
_MAX_SENTIMENT_REVIEWS = 300
_MAX_SENTIMENT_FILES = 3
_MAX_SENTIMENT_CHARACTERS = 2000


@dataclass(frozen=True)
class InputStatistics:
    """The result of the first pass over one kind of input: reviews, events or the catalogue."""

    layout: Layout
    splits: Sequence[InputSplit]
    plans: Mapping[Header, ReadPlan]
    report: StagingReport
    settings: Ingest

    @property
    def row_count(self) -> int:
        """The number of staged rows, including rejected ones."""
        return sum(file.row_count for file in self.report.files)

    def validate(self) -> None:
        """Raise `UserError` if too many rows are unreadable, or if a review input has no valid row."""
        reject_counts = self._count_rejects()
        sorted_reasons = sorted(reject_counts, key=lambda reason: (-reject_counts[reason], reason))
        causes = ", ".join(f"{reason}: {reject_counts[reason]:,}" for reason in sorted_reasons)
        unreadable_count = sum(count for reason, count in reject_counts.items() if reason not in READABLE_REASONS)
        max_fraction = self.settings.max_unreadable
        # One unreadable row is tolerated unless the limit is 0, because a small file may be truncated too.
        max_count = max(1, max_fraction * self.row_count) if max_fraction else 0
        if unreadable_count > max_count:
            example = self._statistics.filter(~pl.col("reason").is_in(READABLE_REASONS)).row(0, named=True)
            raise UserError(
                f"{unreadable_count:,} of {self.row_count:,} rows cannot be read ({causes}). "
                f"One is in {example['source']}, row {example['first_row'] + example['offset']}. "
                f"Fix the input, or raise ingest.max_unreadable from {max_fraction} to send them to `rejects`."
            )
        if self.layout.name == "reviews" and reject_counts.total() == self.row_count:
            raise build_no_reviews_error(causes or "it has no rows")

    @cached_property
    def split_metadata(self) -> pl.DataFrame:
        """One row per input split: its `source`, row `offset`, date order and rating scale (`low`, `high`)."""
        file = pl.col("file")
        lows = {index: scale.low for index, scale in self._scales.items()}
        highs = {index: scale.high for index, scale in self._scales.items()}
        date_orders = self._infer_date_orders()
        return self._splits.with_columns(
            starts_with_day=file.replace_strict(date_orders, default=self.settings.day_first, return_dtype=pl.Boolean),
            low=file.replace_strict(lows, default=None, return_dtype=pl.Float64),
            high=file.replace_strict(highs, default=None, return_dtype=pl.Float64),
        )

    def summarize(self) -> list[InputSummary]:
        """Return one summary for each distinct header."""
        if not self.row_count:
            return []
        return [self._summarize_plan(index, plan) for index, plan in enumerate(self.plans.values())]

    @cached_property
    def _splits(self) -> pl.DataFrame:
        """One row per input split. `file` and `plan` are indices; `offset` converts its row numbers to the file's."""
        file_indices = dict[Source, int]()
        plan_indices = {header: index for index, header in enumerate(self.plans)}
        records = []
        for split in self.splits:
            header = self.report.headers.get(split.number)
            if header not in plan_indices:
                continue
            file_index = file_indices.setdefault(split.source, len(file_indices))
            line_count = self.report.lines.get(split.number, 0)
            records.append((split.number, file_index, plan_indices[header], str(split.source), line_count))
        schema = {"piece": pl.Int32, "file": pl.Int32, "plan": pl.Int32, "source": pl.String, "lines": pl.Int64}
        preceding_lines = (pl.col("lines").cum_sum() - pl.col("lines")).over("file")
        return pl.DataFrame(records, schema, orient="row").with_columns(offset=preceding_lines).drop("lines")

    @cached_property
    def _statistics(self) -> pl.DataFrame:
        """The statistics of all staged files, joined with `_splits`, in input order."""
        frames = (frame.with_columns(staged_file=index) for index, frame in enumerate(self.report.statistics))
        return pl.concat(frames).join(self._splits, on="piece").sort("piece", "first_row")

    @cached_property
    def _rating_statistics(self) -> pl.DataFrame:
        return self._statistics.filter(pl.col("reason").is_null()).drop_nulls("rating")

    @cached_property
    def _scales(self) -> dict[int, Scale]:
        """The rating scale of each file that has ratings, by file index."""
        if not self.row_count:
            return {}
        if self.settings.rating_scale:
            return dict.fromkeys(self._rating_statistics["file"], Scale(*self.settings.rating_scale))
        example_names = [str(plan.example_source) for plan in self.plans.values()]
        histograms = defaultdict[str, dict[int, Counter[float]]](dict)
        rating_counts = self._rating_statistics.select("plan", "file", "rating", "rows")
        for plan_index, file_index, rating, row_count in rating_counts.iter_rows():
            histogram = histograms[example_names[plan_index]].setdefault(file_index, Counter())
            histogram[rating] += row_count
        return infer_scales(histograms, self._compute_mean_sentiment)

    def _count_rejects(self) -> Counter[str]:
        if not self.row_count:
            return Counter()
        totals = self._statistics.drop_nulls("reason").group_by("reason").agg(pl.sum("rows"))
        return Counter(dict(totals.rows()))

    def _infer_date_orders(self) -> dict[int, bool | None]:
        """Return whether each file's dates start with the day, by file index.

        A file with only ambiguous dates takes the order of the other files with its header, if they all agree.
        """
        if self.settings.day_first is not None or not self.row_count:
            return {}
        files = self._statistics.group_by("file", "plan", "source", maintain_order=True).agg(
            pl.min("ambiguous"), margin=pl.sum("day_first") - pl.sum("month_first")
        )
        file_order = pl.when(pl.col("margin") != 0).then(pl.col("margin") > 0)
        unanimous_order = pl.when(file_order.min() == file_order.max()).then(file_order.max()).over("plan")
        files = files.with_columns(order=file_order.fill_null(unanimous_order))
        unresolved = files.filter(pl.col("order").is_null()).select("source", "ambiguous").drop_nulls()
        if len(unresolved):
            source, date = unresolved.row(0)
            raise UserError(
                f"A date in {source}, {date:%m/%d/%Y}, could start with the day or the month, "
                "and no other date determines the order. Give --set ingest.day_first=true or false."
            )
        return dict(files.select("file", "order").rows())

    def _compute_mean_sentiment(self, file_indices: Sequence[int], rating: float) -> float:
        """Return the mean sentiment of a sample of the reviews with `rating` in these files, or 0 if there is none."""
        if self.layout.name != "reviews":
            return 0
        from whyrec.nlp.annotator import annotate_texts  # slow to import, and rarely needed

        texts = self._sample_texts(file_indices, rating)
        if texts.is_empty():
            return 0
        by_review = annotate_texts(texts, Annotate()).group_by("row").agg(pl.mean("sentiment"))
        return by_review.select(pl.mean("sentiment").fill_null(0)).item()

    def _sample_texts(self, file_indices: Sequence[int], rating: float) -> pl.Series:
        statistics = self._rating_statistics.filter(pl.col("file").is_in(file_indices), rating=rating)
        staged_indices = statistics["staged_file"].unique(maintain_order=True)[:_MAX_SENTIMENT_FILES]
        staged_rows = pl.concat(self.report.files[index].scan() for index in staged_indices)
        is_match = pl.col("piece").is_in(statistics["piece"].implode()) & (pl.col("rating").round(2) == rating)
        reviews = staged_rows.filter(is_match, pl.col("reason").is_null()).drop_nulls("text")
        sample = reviews.sort("piece", "row").head(_MAX_SENTIMENT_REVIEWS)
        return sample.select(pl.col("text").str.head(_MAX_SENTIMENT_CHARACTERS)).collect().to_series()

    def _summarize_plan(self, plan_index: int, plan: ReadPlan) -> InputSummary:
        statistics = self._statistics.filter(plan=plan_index)
        file_indices = self._splits.filter(plan=plan_index)["file"].unique(maintain_order=True)
        scale_labels = self._describe_scales(file_indices)
        if statistics["with_denominator"].sum():
            scale_labels.append("as written")
        marker_columns = {"moderation": ", ".join(plan.moderation_columns), "reply": ", ".join(plan.reply_patterns)}
        columns = plan.columns | {role: names for role, names in marker_columns.items() if names}
        encodings = {header.encoding for header in self.report.headers.values() if header == plan.header}
        return InputSummary(
            kind=self.layout.name,
            example=str(plan.example_source),
            files=len(file_indices),
            rows=int(statistics["rows"].sum()),
            columns=columns,
            item_id=None if "item" in columns else self.layout.item_id,
            encodings=sorted(encodings - {"utf-8"}),
            rating_scales=scale_labels,
        )

    def _describe_scales(self, file_indices: pl.Series) -> list[str]:
        file_counts = Counter(str(self._scales[index]) for index in file_indices if index in self._scales)
        if len(file_counts) == 1:
            return list(file_counts)
        return [f"{scale} in {count:,} of the files" for scale, count in file_counts.items()]


def build_no_reviews_error(cause: str) -> UserError:
    """Return the error for an input without a valid review."""
    return UserError(f"The input holds no review ({cause}). Nothing was published.")
