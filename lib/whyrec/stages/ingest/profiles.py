"""Compute statistics of a sampled column's values, for column mapping."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from whyrec.io import times, values

_MIN_PROSE_WORDS = 4
_MAX_DISTINCT_RATINGS = 101  # the integers from 0 to 100
_TIME_SAMPLE_SIZE = 50
_MIN_MATCH_FRACTION = 0.9


@dataclass(frozen=True)
class ColumnProfile:
    column: pl.Series

    @cached_property
    def text(self) -> pl.Series:
        """The values as strings, with null for each missing one."""
        return values.normalize_missing(self.column)

    @cached_property
    def non_null_values(self) -> pl.Series:
        return self.text.drop_nulls()

    def compute_match_fraction(self, pattern: str) -> float:
        """Return the fraction of the non-null values that match `pattern`."""
        return int(self.non_null_values.str.contains(pattern).sum()) / max(1, len(self.non_null_values))

    @property
    def is_empty(self) -> bool:
        return self.non_null_values.is_empty()

    @property
    def is_constant(self) -> bool:
        return len(self.non_null_values) > 1 and self.non_null_values.n_unique() == 1

    @property
    def is_row_number(self) -> bool:
        """Whether the values are consecutive integers, in either order."""
        differences = self.non_null_values.cast(pl.Int64, strict=False).diff().slice(1).abs()
        return len(differences) > 1 and differences.eq_missing(1).all()

    @cached_property
    def is_object(self) -> bool:
        return self.compute_match_fraction(f"(?s){values.JSON_OBJECT_PATTERN}|^\\[\\]$") > 0.5

    @cached_property
    def is_flag(self) -> bool:
        return self.compute_match_fraction(r"(?i)^(?:true|false|yes|no)$") > 0.5

    @cached_property
    def mean_word_count(self) -> float:
        """The mean number of words in a value. URLs and codes have none."""
        words = self.non_null_values.str.head(1000).str.count_matches(r"(?:^|\s)\p{L}|\p{Han}")
        return int(words.sum()) / max(1, len(self.non_null_values))

    @property
    def has_words(self) -> bool:
        return self.is_empty or self.compute_match_fraction(r"\p{L}") > 0.5 > self.compute_match_fraction(
            r"^https?://\S*$"
        )

    @property
    def distinct_fraction(self) -> float:
        return self.non_null_values.n_unique() / max(1, len(self.non_null_values))

    @property
    def is_prose(self) -> bool:
        return self.mean_word_count >= _MIN_PROSE_WORDS and self.distinct_fraction > 0.5

    @property
    def is_repetitive(self) -> bool:
        """Whether nearly every value occurs more than once."""
        return len(
            self.non_null_values
        ) > 1 and self.non_null_values.is_duplicated().sum() >= _MIN_MATCH_FRACTION * len(self.non_null_values)

    @cached_property
    def ratings(self) -> pl.Series:
        return values.as_number(self.non_null_values).drop_nulls()

    @property
    def has_ratings(self) -> bool:
        return 2 * len(self.ratings) >= len(self.non_null_values)

    @property
    def has_rating_range(self) -> bool:
        """Whether the numbers have the cardinality and the range of a rating scale."""
        if self.ratings.n_unique() > _MAX_DISTINCT_RATINGS:
            return False
        in_range_count = (self.ratings.abs() <= 100).sum()
        return in_range_count >= _MIN_MATCH_FRACTION * len(self.ratings)

    @cached_property
    def has_times(self) -> bool:
        sample = self.column.filter(self.text.is_not_null()).head(_TIME_SAMPLE_SIZE)
        return 2 * times.parse_times(sample).select(pl.coalesce(pl.all()).count()).item() >= max(1, len(sample))

    def is_constant_for(self, groups: pl.Series, is_counted: pl.Series, min_repeats: int = 2) -> bool:
        """Return whether the rows selected by `is_counted` nearly always have one value per group."""
        rows = pl.DataFrame({"group": groups, "value": self.text}).filter(is_counted).drop_nulls()
        repeats = len(rows) - rows["group"].n_unique()
        return repeats >= min_repeats and len(rows) - rows.n_unique() >= _MIN_MATCH_FRACTION * repeats
