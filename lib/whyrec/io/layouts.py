"""The kinds of input table, each with its column roles and the user's settings for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from whyrec.config.sections import Ingest
from whyrec.io import column_names
from whyrec.io.column_names import LIKELY, ColumnRole, find_column

_MAX_NAME_LENGTH = 80  # a longer cell is prose, not a column name


@dataclass(frozen=True)
class Layout:
    name: str
    roles: tuple[ColumnRole, ...]  # in the order in which columns are assigned to them
    required: tuple[str, ...]
    setting: str | None = None  # the setting in which the user can map columns
    column_overrides: Mapping[str, str | None] = field(
        default_factory=dict
    )  # the user's column for a role; "" disables it
    encoding: str | None = None
    item_id: str | None = None
    other_columns: Mapping[str, str] = field(default_factory=dict)  # extra column -> the setting that requests it
    levels: Sequence[str] = ()  # the columns to store in `items`, if the input has them

    def _has_column_for(self, role: ColumnRole, cells: Sequence[str]) -> bool:
        override = self.column_overrides.get(role.name)
        if override and find_column(override, cells):
            return True
        return any(role.score(cell) >= LIKELY for cell in cells if len(cell) < _MAX_NAME_LENGTH)

    def count_named_roles(self, cells: Sequence[str]) -> int:
        return sum(self._has_column_for(role, cells) for role in self.roles)

    def is_header(self, cells: Sequence[str]) -> bool:
        """Return whether `cells` are certainly a header. A title may suggest two roles, but not by standard names."""
        required = [role for role in self.roles if role.name in self.required]
        return len(cells) > 2 and all(
            any(role.score(cell) == column_names.STANDARD for cell in cells) for role in required
        )

    def has_content_column(self, cells: Sequence[str]) -> bool:
        """Return whether the columns `cells` hold the rows' content, as opposed to an item's description."""
        content = [role for role in self.roles if role.name in (self.required[0], "pros", "cons")]
        return any(
            self._has_column_for(role, [cell for cell in cells if "descr" not in cell.lower()]) for role in content
        )


def make_review_layout(settings: Ingest) -> Layout:
    other_columns = dict.fromkeys(settings.keep, "ingest.keep")
    if settings.where:
        from whyrec.io.conditions import Condition  # its parser is slow to import

        other_columns |= dict.fromkeys(Condition.parse(settings.where).names, "ingest.where")
    roles = (
        column_names.PROS,
        column_names.CONS,
        column_names.TEXT,
        column_names.ITEM,
        column_names.USER,
        column_names.RATING,
        column_names.TITLE,
        column_names.TIME,
        column_names.ITEM_TITLE,
        column_names.INCENTIVE,
    )
    overrides = settings.columns.model_dump()
    return Layout(
        "reviews",
        roles,
        ("text", "item"),
        "ingest.columns",
        overrides,
        settings.encoding,
        settings.item_id,
        other_columns,
        settings.level_names,
    )


def make_event_layout(settings: Ingest) -> Layout:
    roles = (
        column_names.ITEM,
        column_names.USER,
        column_names.EVENT_KIND,
        column_names.RATING,
        column_names.WEIGHT,
        column_names.TIME,
    )
    return Layout(
        "events",
        roles,
        ("user", "item"),
        "ingest.event_columns",
        settings.event_columns.model_dump(),
        settings.encoding,
    )


def make_table_layout(standard_names: Mapping[str, str], required: tuple[str, ...]) -> Layout:
    """Return the layout of a table whose columns are found by name alone."""
    return Layout("rows", tuple(ColumnRole(name, names) for name, names in standard_names.items()), required)


def make_catalogue_layout(settings: Ingest) -> Layout:
    roles = (column_names.CATALOGUE_ITEM, column_names.CATALOGUE_TITLE, column_names.CATEGORY, column_names.AVAILABLE)
    overrides = settings.item_columns.model_dump()
    return Layout(
        "catalogue", roles, ("item",), "ingest.item_columns", overrides, settings.encoding, levels=settings.level_names
    )
