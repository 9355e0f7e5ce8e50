"""Map each role, such as `text` or `rating`, to an input column, and reject an ambiguous or incomplete mapping."""

import re
from collections.abc import Mapping, Sequence

import polars as pl

from whyrec.io import column_names
from whyrec.io.column_names import CLEAR, LIKELY, POSSIBLE, STANDARD, ColumnRole, find_column, normalize_words
from whyrec.io.layouts import Layout
from whyrec.io.readers.headers import DUPLICATE_NAME_FORMAT
from whyrec.stages.ingest import reply_rows
from whyrec.stages.ingest.column_scores import MIN_RELATIVE_COVERAGE, ColumnScorer
from whyrec.stages.ingest.profiles import ColumnProfile
from whyrec.util.errors import UserError

# A review is rejected if a flag with one of these names is false, or any other moderation flag is true.
PUBLISHED_FLAG_NAMES = r"published|approved|visible"
REJECTED_STATUS = (
    r"(?i)^(?:spam|trash|rejected|declined|denied|disapproved|unapproved|not.approved|hidden|unpublished|deleted|"
    r"removed|archived|pending|hold|flagged|draft)$"
)
_MODERATION_STATUS = (
    rf"{REJECTED_STATUS}|(?i)^(?:ok|approved|accepted|published|public|live|active|visible|not.yet"
    r"|true|false|yes|no|0|1)$"
)
_MIN_MODERATION_STATUS_FRACTION = 0.9
_DECISIVE_LENGTH_RATIO = 3  # of two text columns, the one with this many times more words is the review
_MIN_RELATIVE_USER_COVERAGE = 0.1  # guests have a name and no id, and the id is still the better column
_MAX_EQUIVALENT_ID_RATIO = 1.05  # distinct pairs per distinct id, up to which two columns identify the same items
_NONSTANDARD_NAME_OFFSET = 99  # sorts a name after every standard name
_PRODUCT_WORDS = r"item|asin|product"  # such a column is constant in the first rows of a sorted file
_MAX_LISTED_COLUMNS = 60
_MAX_LISTED_NAME_LENGTH = 40


class ColumnMapper:
    """Infers the column mapping from a `sample` of rows. `source` is named in error messages."""

    def __init__(self, layout: Layout, sample: pl.DataFrame, source: object) -> None:
        self._layout = layout
        self._source = source
        self._profiles = {column.name: ColumnProfile(column) for column in sample}
        self._columns: dict[str, str] = {}  # by role
        self._scorer = ColumnScorer(self._profiles, len(sample), self._columns)

    def map_columns(self) -> dict[str, str]:
        """Return the column of each role that has one. Configured columns take precedence over inferred ones."""
        configured = self._layout.column_overrides
        for role_name, name in configured.items():
            if name and (column := find_column(name, list(self._profiles))):
                self._columns[role_name] = column
        for role in self._layout.roles:
            is_disabled = configured.get(role.name) == ""
            if role.name in self._columns or is_disabled:
                continue
            if column := self._select_column(role):
                self._columns[role.name] = column
        if self._layout.item_id and not self._has_multiple_items():
            self._columns.pop("item", None)
        self._validate_mapped_columns()
        self._check_required_roles()
        return self._columns

    def find_moderation_columns(self) -> tuple[str, ...]:
        """Return the columns that mark spam and unpublished reviews."""
        if "moderation" not in self._layout.column_overrides:
            return ()
        if self._layout.column_overrides["moderation"] is not None:
            return (self._columns["moderation"],) if "moderation" in self._columns else ()
        return tuple(
            name
            for name in self._unmapped_columns
            if column_names.MODERATION.score(name)
            and self._profiles[name].compute_match_fraction(_MODERATION_STATUS) > _MIN_MODERATION_STATUS_FRACTION
        )

    def find_reply_columns(self) -> dict[str, str]:
        """Return each column that marks replies, with the pattern of the values that do."""
        if "reply" not in self._layout.column_overrides or self._layout.column_overrides["reply"] == "":
            return {}
        if mapped_name := self._columns.get("reply"):
            return {mapped_name: reply_rows.choose_mapped_pattern(self._profiles[mapped_name])}
        profiles = {name: self._profiles[name] for name in self._unmapped_columns}
        return reply_rows.find_reply_columns(profiles, self._scorer.item_ids)

    @property
    def _unmapped_columns(self) -> list[str]:
        return [name for name in self._profiles if name not in self._columns.values()]

    def _has_multiple_items(self) -> bool:
        name = self._columns.get("item")
        if not name:
            return False
        is_reliable = bool(self._layout.column_overrides.get("item")) or column_names.ITEM.score(name) >= LIKELY
        return is_reliable and self._profiles[name].non_null_values.n_unique() > 1

    def _select_column(self, role: ColumnRole) -> str | None:
        """Return the best unmapped column for `role`, or None. Raise `UserError` if the choice is ambiguous."""
        scores = self._score_candidates(role)
        if not scores:
            return None

        def get_sort_key(name: str) -> tuple[float, int]:
            priority = role.get_standard_name_index(self._scorer.strip_group_prefix(name))
            if priority is None:
                priority = len(scores) + _NONSTANDARD_NAME_OFFSET
            return -scores[name], priority

        best, *alternatives = sorted(scores, key=get_sort_key)
        tied = [name for name in alternatives if scores[name] == scores[best]]
        sections = _find_review_sections(best, alternatives) if role == column_names.TEXT else []
        for alternative in tied + sections:
            if self._is_ambiguous(role, best, alternative):
                raise self._build_ambiguity_error(role, best, alternative)
        if role == column_names.TEXT and tied:
            longest = max(tied, key=lambda name: self._profiles[name].mean_word_count)
            if self._profiles[longest].mean_word_count > _DECISIVE_LENGTH_RATIO * self._profiles[best].mean_word_count:
                return longest
        return best

    def _score_candidates(self, role: ColumnRole) -> dict[str, float]:
        """Return the score of each unmapped column that is a candidate for `role` and is not dominated."""
        all_scores = {name: self._scorer.score_column(role, name) for name in self._unmapped_columns}
        scores = {name: score for name, score in all_scores.items() if score > 0}
        return {name: score for name, score in scores.items() if not self._is_dominated(role, name, scores)}

    def _is_dominated(self, role: ColumnRole, name: str, scores: Mapping[str, float]) -> bool:
        """Return whether the values of another candidate in `scores` outweigh the name of the column `name`."""
        profile = self._profiles[name]
        # A text or a rating may be missing from most rows, so only a high-scoring column can replace it.
        min_score = min(scores[name], LIKELY if role == column_names.ITEM else CLEAR)
        alternatives = [self._profiles[other] for other in scores if other != name and scores[other] >= min_score]
        if any(_is_sparser(role, profile, other) for other in alternatives):
            return True
        if role != column_names.ITEM or re.search(_PRODUCT_WORDS, normalize_words(name)):
            return False
        if profile.is_constant:  # such as the id of the shop, beside a column of products
            return any(
                other.non_null_values.n_unique() > 1 and len(other.non_null_values) >= len(profile.non_null_values)
                for other in alternatives
            )
        is_row_id = scores[name] < POSSIBLE and profile.distinct_fraction == 1
        return is_row_id and any(self._profiles[other].distinct_fraction < 1 for other in scores)

    def _is_ambiguous(self, role: ColumnRole, best_name: str, alternative_name: str) -> bool:
        """Return whether both columns are plausible for `role` and would give different results."""
        best = self._profiles[best_name]
        alternative = self._profiles[alternative_name]
        if best.is_empty or best.text.equals(alternative.text):
            return False
        if role == column_names.TEXT:
            if not (best.is_prose and alternative.is_prose):
                return False
            return (
                1 / _DECISIVE_LENGTH_RATIO
                <= best.mean_word_count / alternative.mean_word_count
                <= _DECISIVE_LENGTH_RATIO
            )
        if role.score(self._scorer.strip_group_prefix(best_name)) == STANDARD:
            return False  # standard names have a documented priority
        if role == column_names.ITEM:
            pairs = pl.DataFrame({"best": best.text, "alternative": alternative.text}).drop_nulls()
            return pairs.n_unique() > _MAX_EQUIVALENT_ID_RATIO * min(column.n_unique() for column in pairs)
        return role == column_names.RATING

    def _validate_mapped_columns(self) -> None:
        """Raise `UserError` if a mapped column has a duplicate name or holds nested values."""
        for role_name, name in self._columns.items():
            duplicate = self._profiles.get(DUPLICATE_NAME_FORMAT.format(name))
            if duplicate is not None and not duplicate.is_empty:
                raise UserError(
                    f"{self._source} has two columns named {name!r}. Rename the one that is not to be read."
                )
            if self._profiles[name].is_object and role_name != "category":
                message = f"In {self._source}, {name!r} holds objects or lists, which cannot be the {role_name}."
                fields = [other for other in self._profiles if other.startswith(f"{name}.")]
                if fields:
                    message += f" Name one of its fields, such as {self._format_option(role_name, fields[0])}"
                raise UserError(message)

    def _check_required_roles(self) -> None:
        """Raise `UserError` if a required or configured role has no column."""
        mapped_roles = set(self._columns)
        if self._layout.item_id:
            mapped_roles.add("item")
        if mapped_roles & {"pros", "cons"}:
            mapped_roles.add("text")
        configured_roles = {role_name for role_name, name in self._layout.column_overrides.items() if name}
        missing_roles = sorted({*self._layout.required, *configured_roles} - mapped_roles)
        if missing_roles:
            raise self._build_missing_roles_error(missing_roles)

    def _build_missing_roles_error(self, role_names: Sequence[str]) -> UserError:
        layout = self._layout
        labels = [
            f"{role} ({layout.column_overrides[role]!r})" if layout.column_overrides.get(role) else role
            for role in role_names
        ]
        options = " ".join(self._format_option(role, "COLUMN") for role in role_names)
        hint = f"Give {options}" if layout.setting else "Rename them to match."
        if "item" in role_names and "text" in layout.required:
            hint += ". If the whole file is about one item, give --set ingest.item_id=NAME"
        column_list = format_column_list(list(self._profiles))
        return UserError(f"{self._source} has no column for: {', '.join(labels)}. {column_list} {hint}")

    def _build_ambiguity_error(self, role: ColumnRole, first: str, second: str) -> UserError:
        options = " or ".join(self._format_option(role.name, name) for name in (first, second))
        hint = f"Give {options}" if self._layout.setting else "Rename one."
        return UserError(f"In {self._source}, the {role.name} could be {first!r} or {second!r}. {hint}")

    def _format_option(self, role_name: str, column: str) -> str:
        """Return the shell-quoted `--set` option that maps `role_name` to `column`."""
        assignment = f"{self._layout.setting}.{role_name}={column}"
        if re.fullmatch(r"[\w.=]+", assignment):
            return f"--set {assignment}"
        escaped = assignment.replace("'", "'\\''")
        return f"--set '{escaped}'"


def _is_sparser(role: ColumnRole, profile: ColumnProfile, other: ColumnProfile) -> bool:
    """Return whether `profile` has too few values for `role`, relative to `other`."""
    if role == column_names.USER:
        min_coverage = _MIN_RELATIVE_USER_COVERAGE
    else:
        has_overlap = (profile.text.is_not_null() & other.text.is_not_null()).any()
        min_coverage = MIN_RELATIVE_COVERAGE if has_overlap else 1
    return len(profile.non_null_values) < min_coverage * len(other.non_null_values)


def _find_review_sections(best: str, alternatives: Sequence[str]) -> list[str]:
    """Return the `alternatives` that are sections of the same form as `best`, like `benefitsReview`."""

    def is_section(name: str) -> bool:
        return re.fullmatch(r".+ review", normalize_words(name)) is not None

    return [name for name in alternatives if is_section(name)] if is_section(best) else []


def format_column_list(names: Sequence[str]) -> str:
    """Return a sentence that lists `names`, truncated for an error message."""
    quoted_names = (repr(name[:_MAX_LISTED_NAME_LENGTH]) for name in names[:_MAX_LISTED_COLUMNS])
    return f"Its columns are: {', '.join(quoted_names)}."
