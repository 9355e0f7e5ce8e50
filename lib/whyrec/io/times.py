"""Parse times as UTC. Polars parses ISO 8601, and dateutil all other formats."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import polars as pl
from dateutil import parser

from whyrec.io.date_vocabulary import DateVocabulary, get_zone_offset
from whyrec.io.values import map_distinct, normalize_missing
from whyrec.schema.types import TIME

_ISO = r"^\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d|$)"
_TIME_OF_DAY = r"(?i)([ T,])(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))?(?:\s*([ap])\.?m\b\.?)?"
_DAY_AND_MONTH = re.compile(r"(?<![\d/.-])(\d{1,2})([/.-])(\d{1,2})[/.-](?:\d{4}|\d{2})(?!\d)")
_PREFIX_OF_OFFSET = r"(?:GMT|UTC) ?([+-]\d)"  # after it, dateutil reverses the sign, as POSIX does
_ZONE_DESCRIPTION = r"([+-]\d\d:?\d\d) \(.*\)$"  # JavaScript prints "+0100 (Central European Standard Time)"
_PARSER = parser.parser(DateVocabulary())
_DEFAULT_TIME = datetime(2000, 1, 1)  # a month without a day starts on its first
_SPREADSHEET_EPOCH = 25_569  # 1970-01-01, as a spreadsheet counts days
_MIN_TIME = datetime(1970, 1, 3, tzinfo=UTC)  # databases write 1970-01-01 or an earlier date for "none"
_CLOCK_SKEW = timedelta(days=2)
_MAX_DATE_LENGTH = 100  # characters


def parse_times(values: pl.Series) -> pl.DataFrame:
    """Return the columns `month_first` and `day_first`. They differ for 01/02/2024; 13/02/2024 has only one."""
    if values.dtype in (pl.Datetime, pl.Date):
        candidates = _make_unambiguous(values.cast(TIME))
    elif values.dtype.is_numeric():
        candidates = _make_unambiguous(_parse_numbers(values.cast(pl.Float64)))
    else:
        candidates = _parse_text(values)
    return candidates.select(
        pl.when(pl.all().is_between(_MIN_TIME, datetime.now(UTC) + _CLOCK_SKEW)).then(pl.all()).name.keep()
    )


def select_date_order(day_first: pl.Expr) -> pl.Expr:
    """Select the column `day_first` or `month_first`. Where the `day_first` flag is null, no date is ambiguous."""
    first_valid = pl.coalesce("month_first", "day_first")
    return pl.when(day_first).then("day_first").when(~day_first).then("month_first").otherwise(first_valid)


def _make_unambiguous(times: pl.Series) -> pl.DataFrame:
    return pl.DataFrame({"month_first": times, "day_first": times})


def _parse_text(values: pl.Series) -> pl.DataFrame:
    text = normalize_missing(values)
    numbers = text.cast(pl.Float64, strict=False)
    times = _parse_numbers(numbers)
    is_iso = text.str.contains(_ISO)
    if is_iso.any():
        with suppress(pl.exceptions.ComputeError):  # none of them is a date
            iso_text = pl.select(pl.when(is_iso).then(text)).to_series()
            times = times.fill_null(iso_text.str.to_datetime(strict=False, time_unit="us", time_zone="UTC"))
    remaining_indices = (times.is_null() & numbers.is_null() & (text.str.len_chars() <= _MAX_DATE_LENGTH)).arg_true()
    if remaining_indices.is_empty():
        return _make_unambiguous(times)
    return pl.DataFrame(
        [
            times.clone().scatter(remaining_indices, parsed).alias(parsed.name)
            for parsed in _parse_free_form(text.gather(remaining_indices))
        ]
    )


def _parse_numbers(numbers: pl.Series) -> pl.Series:
    """Infer each number's unit from its magnitude. The units' ranges do not overlap between 1973 and 2100."""
    number = pl.lit(numbers)
    microseconds = [
        pl.when(number.is_between(20_000, 80_000)).then(((number - _SPREADSHEET_EPOCH) * 86_400).round() * 1e6)
    ]
    for digits in (0, 3, 6, 9):
        in_range = number.is_between(10.0 ** (8 + digits), 4.1 * 10.0 ** (9 + digits))
        microseconds.append(pl.when(in_range).then(number * 10.0 ** (6 - digits)))
    compact = pl.when(number.is_between(19_000_000, 21_000_000)).then(number).cast(pl.Int64).cast(pl.String)
    as_date = compact.str.to_datetime("%Y%m%d", strict=False, time_unit="us", time_zone="UTC")
    return pl.select(pl.coalesce(pl.coalesce(microseconds).round().cast(pl.Int64).cast(TIME), as_date)).to_series()


def _parse_free_form(text: pl.Series) -> pl.DataFrame:
    """Parse the time of day separately, so that dateutil, which is slow, parses each distinct date once."""
    _, hour, minute, second, meridiem = text.str.extract_groups(_TIME_OF_DAY).struct.unnest()
    hours = pl.lit(hour.cast(pl.Int64))
    hours = (
        pl.when(meridiem.is_null())
        .then(hours)
        .otherwise(hours % 12 + 12 * (meridiem.str.to_lowercase() == "p").cast(pl.Int64))
    )
    seconds = (hours * 3600 + minute.cast(pl.Int64) * 60 + second.cast(pl.Float64).fill_null(0)).fill_null(0)
    schema = {"month_first": TIME, "day_first": TIME}
    dates = map_distinct(
        text.str.replace(_TIME_OF_DAY, "${1}00:00")
        .str.replace(_PREFIX_OF_OFFSET, "$1")
        .str.replace(_ZONE_DESCRIPTION, "$1"),
        lambda days: pl.DataFrame(list(map(_parse_both_orders, days)), schema, orient="row"),
    )
    return dates.select(pl.all() + pl.duration(microseconds=(seconds * 1e6).round().cast(pl.Int64)))


@lru_cache(1 << 16)
def _parse_both_orders(text: str) -> tuple[datetime | None, datetime | None]:
    match = _DAY_AND_MONTH.search(text)
    if not match:
        date = _parse_date(text, day_first=False)
        return date, date
    first_number = int(match[1])
    second_number = int(match[3])
    is_european = match[2] == "." and second_number <= 12  # dots imply that the day comes first
    month_first = _parse_date(text, day_first=False) if first_number <= 12 and not is_european else None
    day_first = _parse_date(text, day_first=True) if second_number <= 12 else None
    return month_first, day_first


def _parse_date(text: str, day_first: bool) -> datetime | None:
    try:
        return _PARSER.parse(text, _DEFAULT_TIME, dayfirst=day_first, tzinfos=get_zone_offset).astimezone(UTC)
    except (ValueError, KeyError, ArithmeticError):
        return None
