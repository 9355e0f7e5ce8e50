"""Score each column of a sample as a candidate for a role, from its name and its values."""

from collections.abc import Mapping
from functools import cached_property

import polars as pl

from whyrec.io import column_names
from whyrec.io.column_names import CLEAR, POSSIBLE, STANDARD, ColumnRole, get_group_prefix, normalize_words
from whyrec.io.readers.headers import DUPLICATE_NAME_FORMAT
from whyrec.stages.ingest.profiles import ColumnProfile
from whyrec.stages.ingest.texts import RATING_TITLE

MIN_RELATIVE_COVERAGE = 0.5  # a column with fewer values than this fraction of another candidate's is not selected
_GROUP_BONUS = 1.5  # so that `reviews.title` outranks any name outside the group
_FALLBACK_SCORE = 0.5  # for a column that only its name or only its values support
_EMPTY_COLUMN_DIVISOR = 10
_UNPARSABLE_RATING_DIVISOR = 100
_MIN_AVERAGE_RATING_REPEATS = 10  # to conclude that a column holds each item's average rating
_MIN_UNNAMED_TEXT_WORDS = 5  # the mean word count that a text column must exceed if its name does not match
_MIN_PROS_OR_CONS_WORDS = 1.5
_GENERIC_NAMES = ("id", "name", "title", "summary", "url")
_GENERIC_TEXT_NAMES = ("body", "content", "comments", "comment")  # these may also hold the shop's text
_FEED_PREFIXES = ("feed.", "channel.", "rss.")
_BINARY_VALUE = r"(?i)^(?:true|false|yes|no|y|n|0|1)$"


class ColumnScorer:
    """Scores depend on `columns`, the column of each role so far, which the caller updates in place."""

    def __init__(self, profiles: Mapping[str, ColumnProfile], row_count: int, columns: Mapping[str, str]) -> None:
        self._profiles = profiles
        self._row_count = row_count
        self._columns = columns

    @property
    def item_ids(self) -> pl.Series:
        """The item id of each sample row, or one constant if no column has the role `item`."""
        item = self._profiles.get(self._columns.get("item", ""))
        return item.text if item else pl.repeat("", self._row_count, eager=True)

    def strip_group_prefix(self, name: str) -> str:
        """Return `name` without the prefix of the text column, such as `reviews.`."""
        return name.removeprefix(self._group_prefix) or name

    def score_column(self, role: ColumnRole, name: str) -> float:
        """Return the score of the column `name` for `role`, or 0 if it is not a candidate."""
        profile = self._profiles[name]
        local_name = self.strip_group_prefix(name)
        score = role.score(local_name)
        leaf_name = name.rpartition(".")[2]
        if role == column_names.ITEM and role.score(leaf_name) >= CLEAR and not role.is_excluded(name):
            score = max(score, CLEAR)  # at any nesting depth

        is_candidate = score or normalize_words(local_name) in _GENERIC_NAMES or role == column_names.TEXT
        is_duplicate_name = name.endswith(DUPLICATE_NAME_FORMAT.format(""))
        if not is_candidate or is_duplicate_name:
            return 0
        if profile.is_object and role != column_names.CATEGORY:
            return 0

        score = self._score_values(role, name, profile, score)
        is_in_group = self._group_prefix and name.startswith(self._group_prefix)
        if score and is_in_group and role not in (column_names.ITEM, column_names.ITEM_TITLE):
            score += _GROUP_BONUS
        return score / _EMPTY_COLUMN_DIVISOR if profile.is_empty else score

    def _score_values(self, role: ColumnRole, name: str, profile: ColumnProfile, name_score: float) -> float:
        """Return `name_score`, adjusted by how well the column's values match `role`."""
        scorers = {
            column_names.TEXT: self._score_text,
            column_names.PROS: self._score_pros_or_cons,
            column_names.CONS: self._score_pros_or_cons,
            column_names.ITEM: self._score_item,
            column_names.USER: self._score_user,
            column_names.RATING: self._score_rating,
            column_names.TITLE: self._score_title,
            column_names.ITEM_TITLE: self._score_item_title,
            column_names.TIME: self._score_time,
            column_names.INCENTIVE: self._score_incentive,
        }
        return scorers[role](name, profile, name_score) if role in scorers else name_score

    def _score_text(self, name: str, profile: ColumnProfile, name_score: float) -> float:
        if not profile.has_words:  # the reviews may consist of emoji
            return _FALLBACK_SCORE / 2 if name_score == STANDARD and not profile.has_ratings else 0
        if (not name_score and column_names.TEXT.is_excluded(name)) or profile.is_flag:
            return 0
        has_pros_or_cons = "pros" in self._columns or "cons" in self._columns
        if name_score < CLEAR and has_pros_or_cons:
            return 0
        if not profile.is_prose:
            return name_score / 2 if name_score >= CLEAR else 0
        if normalize_words(name) in _GENERIC_TEXT_NAMES:
            return CLEAR
        if name_score:
            return name_score
        return _FALLBACK_SCORE if profile.mean_word_count > _MIN_UNNAMED_TEXT_WORDS else 0

    def _score_pros_or_cons(self, name: str, profile: ColumnProfile, name_score: float) -> float:
        if not profile.has_words or profile.is_flag:
            return 0
        is_exact_name = name.lower() in ("pros", "cons")
        return name_score if is_exact_name or profile.mean_word_count > _MIN_PROS_OR_CONS_WORDS else 0

    def _score_item(self, name: str, profile: ColumnProfile, name_score: float) -> float:
        if profile.is_flag or (profile.is_empty and self._row_count and name_score < STANDARD):
            return 0
        if name_score > POSSIBLE:
            return name_score
        if profile.is_row_number or len(profile.non_null_values) < MIN_RELATIVE_COVERAGE * self._row_count:
            return 0
        if not name_score:
            return self._score_generic_item(name, profile)
        # The name is that of another kind of id, so the values must repeat as item ids do.
        has_repeats = profile.distinct_fraction < 0.5 or profile.is_repetitive
        return name_score if profile.non_null_values.n_unique() > 1 and has_repeats else 0

    def _score_generic_item(self, name: str, profile: ColumnProfile) -> float:
        """Return the score of a column named `id`, `name`, `title` or `url` for the role `item`."""
        is_item_attribute = self._is_item_attribute(name)
        # The first rows of a sorted file have one `id`. Any other constant may be metadata of the export.
        is_sorted_id = normalize_words(name) == "id" and is_item_attribute
        if name.lower().startswith(_FEED_PREFIXES) or (profile.is_constant and not is_sorted_id):
            return 0
        has_repeated_values = profile.is_repetitive and not profile.compute_match_fraction(RATING_TITLE)
        if not (is_item_attribute or has_repeated_values):
            return 0
        scores = {"id": 0.9, "title": 0.7, "url": 0.6}
        has_user_column = any(map(column_names.USER.score, self._profiles))
        if has_user_column or is_item_attribute:  # otherwise `name` may be the reviewer's
            scores["name"] = 0.8
        return scores.get(normalize_words(name), 0)

    def _score_user(self, name: str, profile: ColumnProfile, name_score: float) -> float:
        if normalize_words(name) == "author" and (self._is_item_attribute(name) or self._is_constant_per_item(name)):
            return 0  # the item's author, such as a book's
        if profile.is_flag or (profile.is_prose and name_score < STANDARD):
            return 0
        return name_score

    def _score_rating(self, name: str, profile: ColumnProfile, name_score: float) -> float:
        is_standard_name = name_score == STANDARD
        if not (name_score and profile.has_ratings):
            # A standard name stays a candidate, so that its values are counted as unreadable.
            return name_score / _UNPARSABLE_RATING_DIVISOR if is_standard_name else 0
        is_fractional = (profile.ratings % 0.5 > 0).any()
        may_be_item_average = is_fractional and self._is_constant_per_item(name, _MIN_AVERAGE_RATING_REPEATS)
        if may_be_item_average:
            return _FALLBACK_SCORE if is_standard_name and not self._is_item_attribute(name) else 0
        if profile.has_rating_range:
            return name_score
        return _FALLBACK_SCORE if is_standard_name and is_fractional else 0

    def _score_title(self, name: str, profile: ColumnProfile, name_score: float) -> float:
        may_be_item_title = "review" not in name.lower() and self._is_item_name(name)
        return name_score if profile.has_words and not may_be_item_title else 0

    def _score_item_title(self, name: str, profile: ColumnProfile, name_score: float) -> float:
        if name_score:
            return name_score
        return POSSIBLE if normalize_words(name) in ("name", "title") and self._is_item_name(name) else 0

    def _score_time(self, name: str, profile: ColumnProfile, name_score: float) -> float:
        if name_score and profile.has_times:
            return name_score
        return _FALLBACK_SCORE if name_score == STANDARD else 0

    def _score_incentive(self, name: str, profile: ColumnProfile, name_score: float) -> float:
        return name_score if name_score >= CLEAR or profile.compute_match_fraction(_BINARY_VALUE) > 0.5 else 0

    @property
    def _group_prefix(self) -> str:
        return get_group_prefix(self._columns.get("text", ""))

    def _is_item_attribute(self, name: str) -> bool:
        """Return whether `name` is one word outside the review's group, like `title` beside `reviews.text`."""
        prefix = self._group_prefix
        if not prefix:
            return False
        review_columns = [
            column for column, profile in self._profiles.items() if column.startswith(prefix) and not profile.is_object
        ]
        return len(review_columns) > 1 and name not in review_columns and " " not in normalize_words(name)

    def _is_item_name(self, name: str) -> bool:
        has_generated_titles = self._profiles[name].compute_match_fraction(RATING_TITLE) > 0
        return self._is_item_attribute(name) or (self._is_constant_per_item(name) and not has_generated_titles)

    def _is_constant_per_item(self, name: str, min_repeats: int = 2) -> bool:
        return self._profiles[name].is_constant_for(self.item_ids, self._distinct_text_mask, min_repeats)

    @cached_property
    def _distinct_text_mask(self) -> pl.Series:
        """False for each row that repeats a text, because copies of one review are not independent evidence."""
        profile = self._profiles.get(self._columns.get("text", ""))
        if profile is None:
            return pl.repeat(True, self._row_count, eager=True)
        return profile.text.is_first_distinct() | profile.text.is_null()
