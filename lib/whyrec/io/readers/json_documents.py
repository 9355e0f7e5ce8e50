"""Convert a JSON document (an array of rows, or objects that contain lists of rows) to JSON Lines, using ijson."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import ijson
from pydantic_core import from_json

from whyrec.io.column_names import LIKELY, RATING, ROWS_PREFIX, is_container_name
from whyrec.io.layouts import Layout
from whyrec.io.readers.batches import MAX_LINE_BYTES, to_json_text
from whyrec.io.readers.json_lines import iter_fields, parse_line
from whyrec.io.readers.json_streams import INVALID_BYTE_MARKER, LimitedStream, convert_to_strict_json
from whyrec.util.errors import UserError

_SAMPLE_OBJECTS = 20  # the first object's list of reviews may be empty
_SAMPLE_BYTES = 1 << 20
_FieldPath = tuple[str, ...]


def find_rows(head: bytes, layout: Layout) -> tuple[tuple[str, ...], _FieldPath | None]:
    """Return the first object's keys, and the path of its list of rows: () if it has none, or None for JSON Lines."""
    is_array = head.lstrip().startswith(b"[")
    objects = _parse_leading_objects(head)
    is_json_lines = not objects and not is_array
    if is_json_lines:
        objects = list(filter(None, map(parse_line, head.split(b"\n", _SAMPLE_OBJECTS)[:_SAMPLE_OBJECTS])))
    if not objects:
        if not is_array:
            return (), None
        is_empty_array = re.fullmatch(rb"\s*\[\s*\]\s*", head)
        names = () if is_empty_array else ("",)
        return names, ()
    return tuple(objects[0]), _choose_rows_path(objects, layout) or (None if is_json_lines else ())


def _choose_rows_path(objects: Sequence[dict[str, Any]], layout: Layout) -> _FieldPath | None:
    """Return the path of the list that holds the rows, or None if `objects` are the rows themselves."""
    fields = [field for parent in objects for field in iter_fields(parent)]
    lists = defaultdict[_FieldPath, list[Any]](list)
    for path, value in fields:
        if _is_row_collection(value):
            lists[path] += value.values() if isinstance(value, dict) else value
    mapped_name = (layout.column_overrides.get(layout.required[0]) or "").lower()
    for path in lists:
        if mapped_name.startswith(f"{'.'.join(path).lower()}."):
            return path
    parent_names = {
        ".".join(path)
        for path, value in fields
        if isinstance(value, str) and not any(path[: len(prefix)] == prefix for prefix in lists)
    }
    if not lists or layout.has_content_column(tuple(parent_names)):
        return None
    return max(lists, key=lambda path: _rank_list(path, lists[path], layout))


def _rank_list(path: _FieldPath, rows: Sequence[Any], layout: Layout) -> tuple[int, ...]:
    """Return a sort key: a list's name and the roles of its fields count before its size."""
    sample = [row for row in rows[:_SAMPLE_OBJECTS] if isinstance(row, dict)]
    names = tuple({".".join(field_path) for row in sample for field_path, _ in iter_fields(row)})
    has_content = layout.has_content_column(names)
    is_named_as_layout = path[-1].lower().endswith(layout.name)  # such as `reviews` or `userReviews`
    has_rating = any(RATING.score(name) >= LIKELY for name in names)
    role_count = layout.count_named_roles(names)
    return has_content + is_named_as_layout, has_rating, role_count, len(to_json_text(rows)), len(path)


def _parse_leading_objects(head: bytes) -> list[dict[str, Any]]:
    """Return the first objects of an array or a multi-line document. The last one may be incomplete."""
    text = head.lstrip()
    if not text.startswith(b"[") and not re.match(rb"\{\s*\n|[^\n]*\Z|[^\n]*[\[{]\s*\n", text):
        return []
    with suppress(ValueError):
        value = from_json(text[:_SAMPLE_BYTES].decode(errors="ignore").encode(), allow_partial=True)
        values = value[:_SAMPLE_OBJECTS] if isinstance(value, list) else [value]
        return [element for element in values if isinstance(element, dict) and element]
    return []


def _is_row_collection(value: Any) -> bool:
    """Return whether `value` is a list of objects, or an object that maps ids to objects."""
    if isinstance(value, dict):
        return bool(value) and all(re.search(r"\d", key) and isinstance(row, dict) for key, row in value.items())
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def convert_to_lines(
    head: bytes, chunks: Iterator[bytes], path: tuple[str, ...], byte_count: int, file: object
) -> Iterator[bytes]:
    """Yield one line for each row at `path`. A row from a nested list also gets the scalar fields of its parent."""
    stream = LimitedStream(convert_to_strict_json(chunks), file)
    is_array = head.lstrip().startswith(b"[")
    is_large_object = path and not is_array and byte_count > MAX_LINE_BYTES // 2
    parent = next(iter(_parse_leading_objects(head)), None) if is_large_object else None
    if parent and is_container_name(path[-1]) and not re.search(rb"\n\{", head):  # one object, too large to load
        parent_fields = _get_parent_fields(parent, path)
        for row in _stream_rows(stream, parent, path):
            stream.start_value()
            yield _serialize_row(row, path, parent_fields)
        return
    for value in ijson.items(stream, "item" if is_array else "", multiple_values=True):
        stream.start_value()
        has_nested_rows = bool(path) and isinstance(value, dict)
        rows = _get_rows(path, value, file) if has_nested_rows else [value]
        parent_fields = _get_parent_fields(value, path) if has_nested_rows else {}
        for row in rows:
            yield _serialize_row(row, path, parent_fields)


def _stream_rows(stream: LimitedStream, parent: dict[str, Any], path: _FieldPath) -> Iterable[Any]:
    """Return the rows at `path` without loading the document. `parent` is its partially parsed top-level object."""
    prefix = ".".join(path)
    if isinstance(dict(iter_fields(parent))[path], dict):
        return (row for _, row in ijson.kvitems(stream, prefix))
    rows: Iterable[Any] = ijson.items(stream, f"{prefix}.item")
    return rows


def _get_rows(path: _FieldPath, parent: dict[str, Any], file: object) -> Iterable[Any]:
    """Return the rows at `path` in `parent`.

    A second list with the same keys is an error: skipping it would lose rows, and the meaning of its name is unknown.
    """
    fields = dict(iter_fields(parent))
    keys = {key: set(rows[0]) for key, rows in fields.items() if isinstance(rows, list) and _is_row_collection(rows)}
    sibling_paths = [key for key in keys if key != path and keys[key] == keys.get(path)]
    if sibling_paths:
        raise UserError(
            f"{file} has its rows in several lists, such as {'.'.join(path)!r} and {'.'.join(sibling_paths[0])!r}. "
            "Save them as one list, or as JSON Lines, with the item in each row."
        )
    rows = fields.get(path) or []
    if isinstance(rows, dict) and _is_row_collection(rows):
        return rows.values()
    return rows if isinstance(rows, list) else [rows]


def _get_parent_fields(parent: dict[str, Any], path: tuple[str, ...]) -> dict[str, Any]:
    fields = (pair for pair in iter_fields(parent) if not isinstance(pair[1], dict | list))
    return {".".join(key): value for key, value in fields if key[: len(path)] != path}


def _serialize_row(row: Any, path: tuple[str, ...], parent_fields: dict[str, Any]) -> bytes:
    if path and isinstance(row, dict):
        # A list name that is not a container's would mislead the column mapping.
        prefix = ".".join(path) if all(map(is_container_name, path)) else ROWS_PREFIX
        row = parent_fields | {f"{prefix}.{key}": value for key, value in row.items()}
    try:
        text = json.dumps(row, default=float, ensure_ascii=False)  # ijson gives a fraction as a Decimal
    except RecursionError:
        return b"(nested too deeply)\n"
    return text.replace(INVALID_BYTE_MARKER, "\ud800").encode(errors="surrogatepass") + b"\n"
