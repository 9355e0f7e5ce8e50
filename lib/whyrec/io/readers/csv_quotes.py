"""Find the irregular quotes and the record boundaries of a CSV.

This runs before the parsers, which report no line numbers and merge the rows after a stray quote into one field.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from whyrec.io.readers.batches import MAX_LINE_BYTES, Header
from whyrec.io.readers.truncation import check_last_record, check_open_quote

_QUOTE = ord('"')
_LINE_END = ord("\n")
_OPEN_FIELD = rb'"[^"]*+(?:""[^"]*+)*+'
_UNCLOSED_FIELD = re.compile(_OPEN_FIELD + rb"\Z")
_BACKSLASH_ESCAPE = re.compile(rb'\\([\\"])')
_LOOKBEHIND_BYTES = 4  # a delimiter and the spaces between it and an opening quote
_MAX_COMPARED_LINES = 500


@dataclass
class IrregularQuotes:
    """The byte positions of the quotes that do not follow RFC 4180."""

    literal: list[int] = field(default_factory=list)  # enclose nothing, as in 12"
    broken: list[int] = field(default_factory=list)  # open a field that is not properly closed
    spaced: list[int] = field(default_factory=list)  # open a field after a space
    unclosed: int | None = None  # opens a field that continues in the next block

    def extend(self, other: "IrregularQuotes", offset: int) -> None:
        """Append the positions of `other`, whose block starts at `offset`."""
        self.literal += [position + offset for position in other.literal]
        self.broken += [position + offset for position in other.broken]
        self.spaced += [position + offset for position in other.spaced]

    def truncate(self, end: int) -> "IrregularQuotes":
        """Return a copy with only the positions before `end`."""
        return IrregularQuotes(
            literal=[position for position in self.literal if position < end],
            broken=[position for position in self.broken if position < end],
            spaced=[position for position in self.spaced if position < end],
        )


@cache
def _compile_patterns(delimiter: str) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
    """Return the regexes for a run of text whose quotes are all regular, and for one quoted field."""
    non_separator = rb"[^%b\n]" % re.escape(delimiter).encode()
    quoted_field = _OPEN_FIELD + rb'"(?!%b)' % non_separator
    regular_text = rb'[^"]*+(?:(?<!%b)%b[^"]*+)*+' % (non_separator, quoted_field)
    return re.compile(regular_text), re.compile(quoted_field)


def _scan_quotes(data: bytes, delimiter: str, is_last: bool) -> IrregularQuotes:
    """Classify the irregular quotes of `data`. Unless `is_last`, its last field may continue in the next block."""
    regular_text, quoted_field = _compile_patterns(delimiter)
    separators = (delimiter.encode(), b"\n", b"")
    quotes = IrregularQuotes()
    position = 0
    while (position := regular_text.match(data, position).end()) < len(data):  # type: ignore[union-attr]
        preceding = data[max(0, position - _LOOKBEHIND_BYTES) : position]
        opens_field = preceding[-1:] in separators
        may_open_field = preceding.rstrip(b" ")[-1:] in separators
        may_continue = not is_last and len(data) - position < MAX_LINE_BYTES
        if may_open_field and (field_match := quoted_field.match(data, position)):
            quotes.spaced.append(position)
            position = field_match.end()
        elif may_open_field and may_continue and _UNCLOSED_FIELD.match(data, position):
            quotes.unclosed = position
            break
        elif opens_field:  # the damage is limited to the rest of this line
            quotes.broken.append(position)
            line_end = data.index(b"\n", position)
            quotes.literal += (position + quote.start() for quote in re.finditer(b'"', data[position:line_end]))
            position = line_end
        else:
            quotes.literal.append(position)
            position += 1
    return quotes


def _normalize_quotes(data: bytes, delimiter: str, is_last: bool) -> tuple[bytes, IrregularQuotes]:
    """Return `data` with doubled quotes where Spark's writer has used backslash escapes, and its irregular quotes."""
    quotes = _scan_quotes(data, delimiter, is_last)
    if (quotes.broken or quotes.literal) and b'\\"' in data:
        converted = _BACKSLASH_ESCAPE.sub(lambda escape: b'""' if escape[1] == b'"' else b"\\", data)
        converted_quotes = _scan_quotes(converted, delimiter, is_last)
        if len(converted_quotes.literal) < len(quotes.literal):
            return converted, converted_quotes
    return data, quotes


def is_record_boundary(header: Header, lines: bytes, is_last: bool) -> bool:
    """Return whether `lines` start outside a quoted field.

    From inside one, its closing quote scans as irregular. A file that quotes nothing may have irregular quotes too,
    but then every line has the header's number of delimiters.
    """
    _, quotes = _normalize_quotes(lines, header.delimiter, is_last)
    has_long_open_field = quotes.unclosed is not None and quotes.unclosed < len(lines) / 2
    if not (quotes.literal or quotes.spaced or has_long_open_field):
        return True
    delimiter_counts = {line.count(header.delimiter.encode()) for line in lines.split(b"\n", _MAX_COMPARED_LINES)[:-1]}
    return delimiter_counts == {len(header.names) - 1}


def align_to_records(
    blocks: Iterable[bytes], header: Header, file: object, reaches_end: bool
) -> Iterator[tuple[bytes, IrregularQuotes]]:
    """Regroup `blocks` of lines to end at record boundaries. If `reaches_end`, refuse a truncated last record."""
    remainder = b""
    is_terminated = True
    for block in blocks:
        is_terminated = block.endswith(b"\n")
        raw_data = remainder + block if is_terminated else remainder + block + b"\n"
        data, quotes = _normalize_quotes(raw_data, header.delimiter, is_last=False)
        remainder = b""
        if quotes.unclosed is not None:
            end = _find_record_start(data, quotes.unclosed, quotes)
            # The remainder is normalized again with the next block, so it is taken from the raw bytes.
            remainder = _get_last_lines(raw_data, data.count(b"\n", end)) if end else raw_data
            data = data[:end]
            quotes = quotes.truncate(end)
        elif not is_terminated and not quotes.broken:
            last_record_start = _find_record_start(data, len(data) - 1, quotes)
            check_last_record(data[last_record_start:], header, file)
        if data:
            yield data, quotes
    if remainder:
        if reaches_end:
            check_open_quote(remainder, is_terminated, header, file)
        yield _normalize_quotes(remainder, header.delimiter, is_last=True)


def _get_last_lines(data: bytes, line_count: int) -> bytes:
    preceding_lines = data.rsplit(b"\n", line_count + 1)[0]
    return data[len(preceding_lines) + 1 :]


def _find_record_start(data: bytes, position: int, quotes: IrregularQuotes) -> int:
    """Return the start of the record that contains `position`, which must lie outside quotes."""
    is_quoted = False
    while True:
        line_start = data.rfind(b"\n", 0, position) + 1
        literal_count = bisect_left(quotes.literal, position) - bisect_left(quotes.literal, line_start)
        is_quoted ^= (data.count(b'"', line_start, position) - literal_count) % 2 == 1
        if not (is_quoted and line_start):
            return line_start
        position = line_start - 1


def find_line_ends(data: bytes, quotes: IrregularQuotes) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the line ends, and for each whether it lies outside quotes and so ends a record."""
    values = np.frombuffer(data, np.uint8)
    line_ends = np.flatnonzero(values == _LINE_END)
    quote_counts = np.flatnonzero(values == _QUOTE).searchsorted(line_ends)
    literal_counts = np.searchsorted(quotes.literal, line_ends)
    return line_ends, (quote_counts - literal_counts) % 2 == 0
