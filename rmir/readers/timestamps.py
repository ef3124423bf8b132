"""Parses a column of times to Unix timestamps, independent of the system zone and locale."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple, get_args

from rmir.errors import UsageError
from rmir.readers.date_parser import (
    is_clock_time,
    parse_date_text,
    resolve_timezone,
    resolve_zone_suffix,
    split_iana_suffix,
)
from rmir.readers.options import DateOrder

# Within datetime's range in every zone. Year 1 is a common sentinel for "no date".
_MIN_TIMESTAMP = datetime(1000, 1, 1, tzinfo=UTC).timestamp()
_MAX_TIMESTAMP = datetime(9999, 12, 31, tzinfo=UTC).timestamp()

_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)
_MIN_EPOCH_SECONDS, _MAX_EPOCH_SECONDS = 1e8, 1e10  # seconds: 1973 to 2286
_EPOCH_UNITS = (1, 10**3, 10**6, 10**9)
_SERIAL_EPOCH = datetime(1899, 12, 30)
MIN_SERIAL_DAYS, MAX_SERIAL_DAYS = 20_000, 60_000  # days: 1954 to 2064
_DAY_SECONDS = 86_400

# The zero or maximum of Windows, SQL Server, spreadsheets, Unix, Apple and 32-bit timestamps.
_SENTINEL_TIMESTAMPS = [
    datetime(*day, tzinfo=UTC).timestamp()
    for day in (
        *((1601, 1, 1), (1753, 1, 1), (1899, 12, 30), (1900, 1, 1)),
        *((1904, 1, 1), (1970, 1, 1), (2038, 1, 19)),
    )
]
_MIN_FUTURE_PLACEHOLDER = datetime(2050, 1, 1, tzinfo=UTC).timestamp()
_MAX_NEIGHBOR_SECONDS = 31 * _DAY_SECONDS

# fromisoformat accepts any separator for T, so it would parse 2024-03-05+08:00 as 08:00.
_ISO_START = re.compile(r"\d{4}-?\d\d-?\d\d(?:[T ]|$)")
_ISO_DATE_LENGTH = 10
_NUMBER = re.compile(r"-?\d{1,20}(?:[.,]\d+)?")
_DAY_FRACTION = re.compile(r"0[.,]\d{1,20}")
# Numbers such as 20240305 and 2024030510 are more likely dates than epoch offsets.
_DATE_AS_NUMBER = re.compile(r"((?:19|20)\d\d(?:0[1-9]|1[012])[0-3]\d)((?:\d\d){0,3})(?:\.0)?")
# feedparser's 9-tuple, serialized in a table cell.
_TIME_TUPLE = re.compile(r"(?:\[|\(|time\.struct_time\()(?:(?:tm_\w+=)?-?\d+(?:, ?|[\])]$)){9}")
_NULL_STRINGS = frozenset({"", "none", "null", "nan", "nat", "n/a", "na", "-"})

_DATE_ORDERS: frozenset[DateOrder] = frozenset(get_args(DateOrder))
_DAY_ORDER_HINT = "--day-order dmy if the day comes first, or --day-order mdy if the month does"


class DayAndClock(NamedTuple):
    """A time whose date and time of day are in separate columns."""

    day: object
    clock: str

    def __str__(self) -> str:
        return f"{self.day} {self.clock}"


class DateOrderError(Exception):
    """The order of day and month in a column is ambiguous or inconsistent."""


class _AmbiguousOrderError(DateOrderError):
    """The date order is still ambiguous; a later date may determine it."""


class TimestampParser:
    """Parses the times of one column. Invalid values yield None and are counted.

    `timezone` applies to times without a zone (default UTC). `order` is the date order, or None to
    infer it from the column. With `reject_placeholders`, dates such as 1970-01-01 are invalid.
    A date without a time of day is midnight UTC in every `timezone`, so that it stays that date.
    """

    def __init__(
        self,
        timezone: str | tzinfo | None = None,
        order: DateOrder | None = None,
        *,
        reject_placeholders: bool = False,
    ) -> None:
        if order is not None and order not in _DATE_ORDERS:
            raise UsageError(f"day_order must be 'dmy', 'mdy' or 'ymd', got {order!r}.")
        self.invalid_count = 0
        self.first_invalid_value = ""  # truncated, for messages
        self._zone = resolve_timezone(timezone)
        self._requested_order = order
        self._candidate_orders = frozenset({order}) if order else _DATE_ORDERS
        self._disambiguating_date = ""  # the last date that eliminated an order
        self._is_counter_column = False
        self._reject_placeholders = reject_placeholders
        self._previous_seconds = _MIN_TIMESTAMP  # the last valid time

    def parse_value(self, value: object) -> float | None:
        """Return `value` in Unix seconds, or None if it is missing or invalid.

        Raises `DateOrderError` for a date such as 03/05/2024 while the date order is ambiguous.
        """
        if type(value) is str and (seconds := self._parse_nearby_iso_time(value)) is not None:
            return seconds
        try:
            if (parsed := self._parse_time(value)) is None:
                return None
            seconds = _to_seconds(parsed, self._zone if isinstance(parsed, datetime) else UTC)
            if not (self._reject_placeholders and self._is_placeholder(seconds)):
                self._previous_seconds = seconds
                return seconds
        except ValueError, OverflowError:
            pass
        self.invalid_count += 1
        self.first_invalid_value = self.first_invalid_value or str(value)[:60]
        return None

    def parse_format_1_value(self, value: object) -> float | None:
        """Return `value` in Unix seconds as the format 1 release parsed it, or None.

        That release applied the zone to dates, accepted placeholders and knew no IANA suffixes.
        """
        if isinstance(value, str) and split_iana_suffix(value.strip())[1]:
            return None
        try:
            parsed = self._parse_time(value)
            return None if parsed is None else _to_seconds(parsed, self._zone)
        except ValueError, OverflowError, DateOrderError:
            return None

    def parse_column[T](
        self, rows: Iterable[T], get_time: Callable[[T], object]
    ) -> Iterator[tuple[T, float | DateOrderError | None]]:
        """Yield (row, Unix seconds) for `rows`, in order. `get_time` returns a row's raw time.

        Rows are buffered until a later date determines the date order. If none does, or two dates
        conflict, the last tuple contains a `DateOrderError` instead of a time.
        """
        buffer: list[tuple[T, object]] = []
        for row in rows:
            value = get_time(row)
            try:
                if buffer:
                    with suppress(ValueError, OverflowError, _AmbiguousOrderError):
                        self._parse_time(value)
                else:
                    yield row, self.parse_value(value)
                    continue
            except _AmbiguousOrderError:
                pass
            except DateOrderError as error:
                yield row, error
                return
            buffer.append((row, value))
            if len(self._candidate_orders) == 1:
                yield from (
                    (buffered_row, self.parse_value(raw_time)) for buffered_row, raw_time in buffer
                )
                buffer.clear()
        for row, value in buffer:
            try:
                yield row, self.parse_value(value)
            except DateOrderError as error:
                yield row, error
                return

    def _parse_nearby_iso_time(self, text: str) -> float | None:
        """The fast path: parse `text` if it is like 2024-03-05T10:00 and near the previous time."""
        if text[4:11:3] not in ("--T", "-- "):
            return None
        try:
            seconds = _to_seconds(datetime.fromisoformat(text), self._zone)
        except ValueError, OverflowError:
            return None
        if abs(seconds - self._previous_seconds) >= _MAX_NEIGHBOR_SECONDS:
            return None
        self._previous_seconds = seconds
        return seconds

    def _is_placeholder(self, seconds: float) -> bool:
        """Return whether `seconds` stands for "no date". An archive of 1970 keeps its dates."""
        if abs(seconds - self._previous_seconds) < _MAX_NEIGHBOR_SECONDS:
            return False
        return seconds >= _MIN_FUTURE_PLACEHOLDER or any(
            -_DAY_SECONDS <= seconds - sentinel < _DAY_SECONDS for sentinel in _SENTINEL_TIMESTAMPS
        )

    def _parse_time(self, value: object) -> date | float | None:
        """Parse `value` to a date, a datetime or Unix seconds. Raises `ValueError`."""
        if type(value) is str:
            return self._parse_text(value.strip())
        match value:
            case None | date():
                return value
            case bool():
                raise ValueError(value)
            case int() | float():
                return self._parse_number(value) if value == value else None
            case DayAndClock(day, clock):
                return self._add_clock(self._parse_time(day), clock)
            case [int(year), int(month), int(day), int(hour), int(minute), int(second), _, _, _]:
                # feedparser's 9-tuple, which is in UTC.
                return datetime(year, month, day, hour, minute, second, tzinfo=UTC)
            case [str() as inner] | {"$date": str() | int() as inner}:  # scraper output, or MongoDB
                return self._parse_time(inner)
        raise ValueError(value)

    def _add_clock(self, day: date | float | None, clock: str) -> date | float | None:
        """Return `day` at the time `clock`, unless it has a time of day or `clock` is invalid."""
        if not isinstance(day, date) or (isinstance(day, datetime) and day.time() != time()):
            return day
        try:
            return self._parse_text(f"{day.isoformat()[:10]} {clock}")
        except ValueError:
            return day

    def _parse_text(self, text: str) -> date | float | None:
        if _ISO_START.match(text):
            try:
                return (datetime if len(text) > _ISO_DATE_LENGTH else date).fromisoformat(text)
            except ValueError:
                pass
        if _NUMBER.fullmatch(text):
            return self._parse_number(float(text.replace(",", ".")))
        if text.lower() in _NULL_STRINGS:
            return None
        if _TIME_TUPLE.fullmatch(text):
            return self._parse_time([int(number) for number in re.findall(r"\d+", text)])
        text, named_zone = split_iana_suffix(text)
        days, time_of_day, zone = parse_date_text(text, self._requested_order)
        day = days if isinstance(days, date) else self._resolve_date_order(days, text)
        if time_of_day is None:
            return day
        date_time = datetime.combine(day, time_of_day, named_zone)
        if zone:
            zone_info = resolve_zone_suffix(zone, date_time, named_zone or self._zone)
            return date_time.replace(tzinfo=zone_info)
        return date_time

    def _parse_number(self, number: float) -> date | float:
        """Parse `number` as YYYYMMDD[hhmmss], an epoch offset or a spreadsheet serial date."""
        if match := _DATE_AS_NUMBER.fullmatch(repr(number)):
            with suppress(ValueError):
                day = date.fromisoformat(match[1])
                return datetime.combine(day, time.fromisoformat(match[2])) if match[2] else day
        for unit in _EPOCH_UNITS:
            if _MIN_EPOCH_SECONDS * unit <= abs(number) < _MAX_EPOCH_SECONDS * unit:
                return number / unit
        # A counter column must not be parsed as serial dates once it reaches 20,000.
        self._is_counter_column |= MIN_SERIAL_DAYS / 2 <= number < MIN_SERIAL_DAYS
        if MIN_SERIAL_DAYS <= number < MAX_SERIAL_DAYS and not self._is_counter_column:
            date_time = _SERIAL_EPOCH + timedelta(seconds=round(number * _DAY_SECONDS))
            return date_time if number % 1 else date_time.date()
        raise ValueError(number)

    def _resolve_date_order(self, dates_by_order: dict[DateOrder, date], text: str) -> date:
        """Narrow the column's date orders to those in `dates_by_order`, and return the date.

        `text` is the original value, for error messages.
        """
        valid_orders = self._candidate_orders.intersection(dates_by_order)
        if not valid_orders:
            if self._requested_order:
                raise ValueError(text)
            raise DateOrderError(
                f"the dates {self._disambiguating_date!r} and {text!r} have conflicting day and "
                f"month orders. Correct one, or specify {_DAY_ORDER_HINT}."
            )
        if valid_orders != self._candidate_orders:
            self._candidate_orders, self._disambiguating_date = valid_orders, text
        day, *alternatives = {dates_by_order[order] for order in valid_orders}
        if alternatives:
            ymd_hint = " (ymd if the year does)" if "ymd" in valid_orders else ""
            raise _AmbiguousOrderError(
                f"the date {text!r} has an ambiguous day and month order, and no other date in "
                f"its column determines it. Specify {_DAY_ORDER_HINT}{ymd_hint}."
            )
        return day


def _to_seconds(parsed: date | float, zone: tzinfo) -> float:
    """Convert `parsed` to Unix seconds, in `zone` if it is naive. Raises `ValueError`."""
    if not isinstance(parsed, datetime):
        if not isinstance(parsed, date):
            return parsed
        parsed = datetime.combine(parsed, time())
    if parsed.tzinfo is not None:
        seconds = (parsed - _UTC_EPOCH).total_seconds()
    elif zone is UTC:
        seconds = (parsed - _EPOCH).total_seconds()
    else:
        seconds = parsed.replace(tzinfo=zone).timestamp()
    if not _MIN_TIMESTAMP <= seconds <= _MAX_TIMESTAMP:
        raise ValueError(parsed)
    return seconds


def is_date(value: object) -> bool:
    """Return whether `value` is a date, with or without a time of day, in any date order."""
    try:
        return TimestampParser().parse_value(value) is not None
    except DateOrderError:
        return True


def extract_clock(value: object) -> str | None:
    """Return `value` as text if it is a time of day alone, or a spreadsheet's fraction of a day."""
    if type(value) is str and _DAY_FRACTION.fullmatch(value):
        value = float(value.replace(",", "."))
    if type(value) is float and 0 < value < 1:
        return str(timedelta(seconds=min(round(value * _DAY_SECONDS), _DAY_SECONDS - 1)))
    return value if type(value) is str and is_clock_time(value) else None
