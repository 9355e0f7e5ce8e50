"""Refuse a text file that ends inside a row: an unknown number of later rows is missing too."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress

from whyrec.io.readers.batches import Header
from whyrec.io.readers.json_lines import parse_line
from whyrec.util.errors import UserError


def _make_error(file: object, cause: str) -> UserError:
    return UserError(f"{file} is truncated: {cause}. Export or copy the file again.")


def check_json_end(blocks: Iterable[bytes], file: object) -> Iterator[bytes]:
    """Yield `blocks` of JSON Lines, with a line terminator added to a complete last line that lacks one."""
    for data in blocks:
        if data.endswith(b"\n"):
            yield data
            continue
        last_line = data.rpartition(b"\n")[2].strip()
        is_open = not last_line.endswith(b"}") or last_line.count(b"{") > last_line.count(b"}")
        if last_line.startswith(b"{") and is_open and parse_line(last_line) is None:
            raise _make_error(file, "it ends inside a JSON object")
        yield data + b"\n"


def check_open_quote(record: bytes, is_terminated: bool, header: Header, file: object) -> None:
    """Refuse `record`, in which a quoted field is open at the end of the file, unless the quote is a stray character.

    A stray quote is followed by complete rows only. In a TSV, which may quote nothing, it can also be in the last row.
    """
    delimiter_counts = [line.count(header.delimiter.encode()) for line in record.split(b"\n") if line.strip()]
    if len(delimiter_counts) > 1:
        is_stray = len(header.names) > 1 and set(delimiter_counts[1:]) == {len(header.names) - 1}
    else:
        is_stray = header.delimiter == "\t" and is_terminated
    if not is_stray:
        raise _make_error(file, "it ends inside a quoted field")


def check_last_record(record: bytes, header: Header, file: object) -> None:
    """Refuse `record`, which has no line terminator, if it lacks fields. A single field may be a footer."""
    with suppress(csv.Error):  # the row is rejected when it is parsed
        fields = next(csv.reader([record.decode(errors="replace")], delimiter=header.delimiter), [])
        if 1 < len(fields) < len(header.names):
            raise _make_error(file, f"its last row ends after {len(fields)} of {len(header.names)} fields")
