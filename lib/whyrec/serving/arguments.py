"""Validate and normalize the arguments of a reader's calls."""

import re
from collections.abc import Iterable
from numbers import Integral

import polars as pl

from whyrec.io.values import as_id
from whyrec.util.errors import UserError

Id = str | int | None


class InvalidFieldError(UserError):
    """An argument or a request field has an invalid value."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"`{field}` {problem}")
        self.field = field


def parse_id(raw_id: Id, field: str) -> str | None:
    """Return `raw_id` as ingest would store it. `field` is its name in an error."""
    if raw_id is None:
        return None
    if _is_collection(raw_id):
        hint = " For a basket or a session, call recommend_for_items." if field == "user_id" else ""
        raise InvalidFieldError(field, f"must be a single id, not a {type(raw_id).__name__}.{hint}")
    text = str(raw_id)
    # The fast path skips Polars, which would take a third of the call's time to leave a plain id unchanged.
    return text if re.fullmatch(r"[\w-]+|[A-Za-z][\w.:/-]*", text) else as_id(pl.Series([text])).item()


def parse_ids(raw_ids: Iterable[Id], field: str) -> frozenset[str]:
    """Return the non-null `raw_ids` as ingest would store them."""
    if not _is_collection(raw_ids):
        raise InvalidFieldError(field, f"must be a list of ids, not {raw_ids!r}.")
    return frozenset(filter(None, (parse_id(raw_id, field) for raw_id in raw_ids)))


def parse_top(top: int) -> int:
    """Return `top`, which must be a positive integer."""
    if isinstance(top, bool) or not isinstance(top, Integral) or top < 1:
        raise InvalidFieldError("top", f"must be a positive integer, not {top!r}.")
    return int(top)


def parse_name(name: str | None, field: str) -> str | None:
    """Return `name`, which must be a string or None."""
    if not isinstance(name, str | None):
        raise InvalidFieldError(field, f"must be a string, not {name!r}.")
    return name


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)
