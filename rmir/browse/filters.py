"""Listing options: their declaration, validation and conversion to a store's `SummaryFilter`.

A field of these records is a keyword of the `Archive` method and, with `Option` metadata, an
option of the command.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Annotated, Literal
lazy import calendar

from rmir.browse.display_time import DisplayTimezone, resolve_display_timezone
from rmir.errors import UsageError
from rmir.utils.parameters import Option
lazy from rmir.facets import encode_language_facet, encode_source_facet
lazy from rmir.readers import timestamps
lazy from rmir.readers.cells import normalize_language_code
lazy from rmir.storage.protocol import Store
lazy from rmir.storage.records import SummaryFilter
lazy from rmir.storage.time_range import find_typical_time_range
lazy from rmir.utils.timestamps import EPOCH

type SortOrder = Literal["size", "heat", "time"]
type TimeArgument = str | date | None
type NameFilter = str | Iterable[str] | None

_YEAR_OR_MONTH = re.compile(r"([1-9]\d{3})年?(?:[-/.]?(0?[1-9]|1[012])月?)?")
_RELATIVE_TIME = re.compile(r"(\d{1,6}) ?([hdw])", re.IGNORECASE)
_UNIT_SECONDS = {"h": 3600, "d": 86_400, "w": 7 * 86_400}
_MAX_WINDOW_DAYS = 3660
_LAST_INSTANT = time(23, 59, 59, 999_000, fold=1)  # of a day


def declare_time_option(description: str, default_text: str | None = None) -> Option:
    return Option(description, "TIME", default_text=default_text, cli_type=str | None)


def _declare_name_option(description: str, metavar: str) -> Option:
    return Option(description, metavar, cli_type=list[str] | None)


SourceFilter = Annotated[
    NameFilter,
    _declare_name_option("Only those with a story from this source. Repeatable.", "NAME"),
]
LanguageFilter = Annotated[
    NameFilter,
    _declare_name_option("Only those with a story in this language: en, zh...", "CODE"),
]


@dataclass(frozen=True, kw_only=True)
class StoryFilter:
    """Conditions on stories. A cluster matches if each condition holds for one of its stories."""

    since: Annotated[
        TimeArgument,
        declare_time_option("Only those with a story since 2024-03-05, 2024-03, 7d..."),
    ] = None
    until: Annotated[
        TimeArgument, declare_time_option("Only those with a story up to this time.")
    ] = None
    source: SourceFilter = None
    lang: LanguageFilter = None
    timezone: DisplayTimezone = None


@dataclass(frozen=True, kw_only=True)
class ListingQuery(StoryFilter):
    """The options of `Archive.topics`."""

    sort: Annotated[SortOrder, Option("Sort key, in descending order.")] = "size"
    limit: int | None = None  # the CLI's --limit has another default, and 0 for None
    min_size: Annotated[int, Option("Only those with at least N stories.", "N", minimum=1)] = 1
    new: Annotated[bool, Option("Only those that the last run started.", flags=("--new",))] = False
    at: Annotated[
        TimeArgument, declare_time_option("Measure heat at this time.", "the newest story's")
    ] = None
    window: Annotated[float, Option("The time window over which heat is measured.", "DAYS")] = 1.0

    def __post_init__(self) -> None:
        check_limit(self.limit)
        if self.sort not in ("size", "heat", "time"):
            raise UsageError(f"sort must be 'size', 'heat' or 'time', got {self.sort!r}.")
        if not 0 < self.window <= _MAX_WINDOW_DAYS:
            raise UsageError(
                f"window must be more than 0 and at most {_MAX_WINDOW_DAYS} days, "
                f"got {self.window}."
            )


@dataclass(frozen=True, kw_only=True)
class EventQuery(ListingQuery):
    """The options of `Archive.events`."""

    topic: Annotated[str | None, Option("Only the events of this topic.", "ID")] = None


def check_limit(limit: int | None) -> None:
    """Raise `UsageError` unless `limit` is positive or None."""
    if limit is not None and limit < 1:
        raise UsageError(f"limit must be at least 1, or None for no limit, got {limit}.")


def build_summary_filter(store: Store, query: ListingQuery) -> tuple[SummaryFilter, float | None]:
    """Return the filter for `query` and the reference time for heat, in Unix seconds.

    A reference time of None stands for the time of the newest story in `store`.
    """
    newest = time_range.newest if (time_range := find_typical_time_range(store)) else 0.0
    zone = resolve_display_timezone(query.timezone)
    reference_time, since, until = None, -math.inf, math.inf
    if query.at is not None:
        reference_time = parse_time_range("--at", query.at, newest, zone)[1]
    now = newest if reference_time is None else reference_time
    if query.since is not None:
        since = parse_time_range("--since", query.since, now, zone)[0]
    if query.until is not None:
        until = parse_time_range("--until", query.until, now, zone)[1]
    if reference_time is not None:
        until = min(until, reference_time)
    elif until < newest:
        reference_time = until
    if since > until:
        raise UsageError(
            f"The time range ends before it starts: --since is {str(query.since)!r:.100}. "
            "Use a --since that is earlier than --until and --at."
        )
    languages = map(normalize_language_code, _to_name_list(query.lang))
    facet_groups = (
        tuple(map(encode_source_facet, _to_name_list(query.source))),
        tuple(map(encode_language_facet, languages)),
    )
    last_run = store.get_state().last_run if query.new else None
    return SummaryFilter(since, until, tuple(filter(None, facet_groups)), last_run), reference_time


def _to_name_list(names: NameFilter) -> list[str]:
    return [name.strip() for name in ([names] if isinstance(names, str) else names or ())]


def parse_time_range(
    option: str, value: str | date, now: float, zone: tzinfo = UTC
) -> tuple[float, float]:
    """Return the inclusive bounds, in Unix seconds, of the period that `value` denotes.

    Args:
        option: The option's name, for error messages.
        value: A year, month, day or instant, or a relative time such as "7d".
        now: The Unix time that a relative time counts back from.
        zone: The time zone of a `value` that has none.
    """
    text = value.strip() if isinstance(value, str) else str(value)
    if match := _RELATIVE_TIME.fullmatch(text):
        timestamp = now - int(match[1]) * _UNIT_SECONDS[match[2].lower()]
        return timestamp, timestamp
    if match := _YEAR_OR_MONTH.fullmatch(text):
        year, first_month, last_month = int(match[1]), int(match[2] or 1), int(match[2] or 12)
        last_day = calendar.monthrange(year, last_month)[1]
        return _get_day_bounds(date(year, first_month, 1), date(year, last_month, last_day), zone)
    try:
        seconds = timestamps.TimestampParser().parse_value(value)
    except timestamps.DateOrderError:
        raise UsageError(
            f"{option} {text!r} is ambiguous: it could have the day or the month first. "
            "Use the format 2024-03-05."
        ) from None
    if seconds is None:
        raise UsageError(
            f"{option} {text!r:.100} is not a time. "
            "Use 2024-03-05, 2024-03-05T14:30, 2024-03, or 7d for seven days back."
        )
    has_time = isinstance(value, datetime) or re.search(r"\d[:T点时]", text) or seconds % 86_400
    if has_time:
        local_seconds = timestamps.TimestampParser(zone).parse_value(value)
        timestamp = seconds if local_seconds is None else local_seconds
        return timestamp, timestamp
    day = (EPOCH + timedelta(seconds=seconds)).date()
    return _get_day_bounds(day, day, zone)


def _get_day_bounds(first_day: date, last_day: date, zone: tzinfo) -> tuple[float, float]:
    """Return the Unix times of the start of `first_day` and the end of `last_day` in `zone`."""
    return (
        datetime.combine(first_day, time(), zone).timestamp(),
        datetime.combine(last_day, _LAST_INSTANT, zone).timestamp(),
    )
