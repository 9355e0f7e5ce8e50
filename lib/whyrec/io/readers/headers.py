"""Find the header row of a CSV or a sheet, which may have title rows above it."""

from collections import Counter
from collections.abc import Sequence

from whyrec.io.layouts import Layout
from whyrec.io.readers.batches import check_column_count

_MAX_HEADER_CANDIDATES = 30
HEADER_SAMPLE_ROWS = 2 * _MAX_HEADER_CANDIDATES  # so that data rows determine the typical width
DUPLICATE_NAME_FORMAT = "{} (again)"  # the name of the second of two columns with the same name


def choose_header(rows: Sequence[Sequence[str]], layout: Layout) -> tuple[int, int]:
    """Return the index of the header in `rows`, and the number of column roles that it names."""
    widths = Counter(sum(bool(cell.strip()) for cell in row) for row in rows)
    typical_width = widths.most_common(1)[0][0]
    scores = [_score_row(row, typical_width, layout) for row in rows[:_MAX_HEADER_CANDIDATES]]
    best_score = max(scores)
    return scores.index(best_score), best_score[0]


def _score_row(row: Sequence[str], typical_width: int, layout: Layout) -> tuple[int, int]:
    """Return a sort key: the roles that `row` names, less one each for numbers and for a title; then its width."""
    cells = tuple(filter(None, map(str.strip, row)))
    has_numbers = any(cell.replace(".", "").isdecimal() for cell in cells)
    is_title = len(cells) == 1 < typical_width and bool(row[0].strip())  # pandas leaves its index column unnamed
    role_count = max(0, layout.count_named_roles(cells) - has_numbers - is_title)
    return role_count, min(len(cells), typical_width)


def make_unique_names(cells: Sequence[str], file: object) -> tuple[str, ...]:
    """Return a distinct column name for each of the header's `cells`."""
    check_column_count(len(cells), file)
    names = dict[str, None]()
    for position, cell in enumerate(cells, 1):
        name = cell.replace("\0", "").strip().strip("\ufeff") or f"column {position}"
        if name in names:
            name = (
                f"column {position}"
                if DUPLICATE_NAME_FORMAT.format(name) in names
                else DUPLICATE_NAME_FORMAT.format(name)
            )
        names[name] = None
    return tuple(names)
