"""Strict parser for English and Chinese date strings and time zone names.

General-purpose date parsers fill in missing components and skip unknown tokens. This parser
requires the year, month and day, and rejects any unknown token.
"""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from typing import NamedTuple
lazy from zoneinfo import ZoneInfo, available_timezones

from rmir.errors import UsageError
from rmir.readers.options import DateOrder

_UTC_OFFSET = re.compile(r"(?:utc|gmt)? ?([+-])([01]?\d)(?::?([0-5]\d))?")
_IANA_SUFFIX = re.compile(r"[ \[(]+([A-Za-z]{2,12}(?:/[A-Za-z][\w+-]{1,30}){1,2})[\])]?$")
_CHINA_OFFSET = timedelta(hours=8)

# IST and AST are omitted: each denotes several zones.
_ZONE_OFFSET_HOURS = {
    **dict.fromkeys(("z", "ut", "utc", "gmt", "wet"), 0),
    **{"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
    **{"akst": -9, "akdt": -8, "hst": -10, "bst": 1, "west": 1, "cet": 1, "cest": 2, "eet": 2},
    **{"eest": 3, "msk": 3, "hkt": 8, "sgt": 8, "awst": 8, "jst": 9, "kst": 9, "aest": 10},
    **{"aedt": 11, "nzst": 12, "nzdt": 13},
}
_REGIONAL_ZONES = {
    "et": "America/New_York",
    "ct": "America/Chicago",
    "mt": "America/Denver",
    "pt": "America/Los_Angeles",
}


def resolve_timezone(name: str | tzinfo | None) -> tzinfo:
    """Return the zone for `name`: an IANA name, a UTC offset, or None for UTC."""
    if name is None or isinstance(name, tzinfo):
        return name or UTC
    normalized = str(name).strip().lower()
    if normalized in ("utc", "gmt", "z"):
        return UTC
    if offset := _parse_utc_offset(normalized):
        return offset
    if key := _load_iana_keys().get(normalized.replace(" ", "_")):
        return ZoneInfo(key)
    raise UsageError(
        f"Unknown time zone {name!r:.60}. Set --timezone to a name such as Asia/Shanghai or "
        "America/New_York, or an offset such as +08:00."
    )


def resolve_zone_suffix(name: str, date_time: datetime, default: tzinfo) -> tzinfo:
    """Return the zone for the lowercase abbreviation or offset `name` after a time.

    The `default` zone, evaluated at `date_time`, disambiguates abbreviations such as CST and IST.
    Raises `ValueError` for an unknown abbreviation.
    """
    if offset := _parse_utc_offset(name):
        return offset
    if name == "cst" and default.utcoffset(date_time) == _CHINA_OFFSET:
        return default
    if name == (default.tzname(date_time) or "").lower():
        return default
    if name in _ZONE_OFFSET_HOURS:
        return timezone(timedelta(hours=_ZONE_OFFSET_HOURS[name]))
    if name in _REGIONAL_ZONES:
        return ZoneInfo(_REGIONAL_ZONES[name])
    raise ValueError(name)


def split_iana_suffix(text: str) -> tuple[str, tzinfo | None]:
    """Split `text` into the time and a trailing zone such as America/Chicago, if it has one."""
    match = _IANA_SUFFIX.search(text) if "/" in text and len(text) <= _MAX_DATE_LENGTH else None
    if match and (key := _load_iana_keys().get(match[1].lower())):
        return text[: match.start()], ZoneInfo(key)
    return text, None


@lru_cache(256)
def _parse_utc_offset(text: str) -> tzinfo | None:
    if not (match := _UTC_OFFSET.fullmatch(text)):
        return None
    offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
    return timezone(-offset if match[1] == "-" else offset)


@cache
def _load_iana_keys() -> dict[str, str]:
    """Map each lowercase IANA zone name to its key."""
    # "localtime" is the system zone, which must not affect results.
    return {key.lower(): key for key in available_timezones() - {"localtime"}}


_MAX_DATE_LENGTH = 100  # characters
_TWO_DIGIT_YEAR_PIVOT = 68  # 68 is 2068 and 69 is 1969, as in POSIX

# Not taken from `calendar`, whose names depend on the system locale.
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES, 1)
    for length in (3, 4, len(name))
}

_TIME_OF_DAY = re.compile(
    r"""(?:(?P<part>[上中下]午|凌晨|清晨|早[上晨]|傍晚|晚[上间間]?)\ ?)?
    (?<![\d:+])(?P<hour>\d\d?)
    (?: :(?P<minute>\d\d?) (?::(?P<second>\d\d?) (?:[.,](?P<fraction>\d+))?)?
      | [时時点點] (?:(?P<fen>\d\d?)分? (?:(?P<miao>\d\d?)秒)? | (?P<half>半))?
      | (?:\.(?P<dotted>\d\d))? (?=\ ?[ap]\.?m\b)
    )(?!\d)
    (?:\ ?(?P<meridiem>[ap])\.?m\b\.?)?
    (?:\ ?(?P<zone>(?:utc|gmt)?\ ?[+-]\d\d?(?::?\d\d)?(?![\d/.-])) (?:\ [a-z]{3,4}$|\ ?\(.*\)$)?
      | \ ?\(?(?P<name>z|utc|msk|(?!sat|oct|sept)[a-z]{1,3}t)\b\)?
    )?""",
    re.VERBOSE,
)
_CHINA_ZONE_NAME = re.compile("(?:北京|香港|[台臺]北)(?:时间|時間)")
_IGNORED_TOKENS = re.compile(
    r"\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"
    r"|published|posted|updated|on|at|of|the)\b\.?"
    r"|(?<=\d)(?:st|nd|rd|th|t)\b"
    r"|(?:星期|周|週|礼拜|禮拜)[一二三四五六日天]"
    r"|(?:发布|發布|發佈|发表|發表|更新)(?:于|於)?|时间|時間|日期"
    r"|[,:|·@()\[\]【】]"
)
_HAN_NUMBER = re.compile("[〇○零一二三四五六七八九十]+")
_HAN_DIGITS = str.maketrans("〇○零一二三四五六七八九", "000123456789")

_YEAR_FIRST = (
    re.compile(r"(\d{4}) ?[-/. ] ?(\d\d?) ?[-/. ] ?(\d\d?)"),
    re.compile(r"(\d{4}|\d\d) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日号號일]?"),
    re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)"),
)
_NAMED_MONTH = (
    re.compile(r"(?P<day>\d\d?)[-/. ]*(?P<month>[a-z]+)[-/. ]*(?P<year>\d{4}|\d\d)"),
    re.compile(r"(?P<month>[a-z]+)[-/. ]*(?P<day>\d\d?)[-/. ]+(?P<year>\d{4}|\d\d)"),
    re.compile(r"(?P<year>\d{4})[-/. ]*(?P<month>[a-z]+)[-/. ]*(?P<day>\d\d?)"),
)
_NUMERIC_DATE = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")


class ParsedDate(NamedTuple):
    day: date | dict[DateOrder, date]  # for 03/05/2024, one date per valid order
    time_of_day: time | None
    zone: str  # lowercase; empty if the text has no zone


def parse_date_text(text: str, order: DateOrder | None) -> ParsedDate:
    """Parse `text` into a date, a time of day and a zone. Raises `ValueError` on failure.

    `order` is the date order that the user requested, if any.
    """
    if len(text) > _MAX_DATE_LENGTH:
        raise ValueError(text)
    zone = ""
    if not text.isascii():
        text, china_zone_count = _CHINA_ZONE_NAME.subn(" ", unicodedata.normalize("NFKC", text))
        zone = "+08" if china_zone_count else ""
    text = " ".join(text.lower().split())
    if not (match := _TIME_OF_DAY.search(text)):
        return ParsedDate(_parse_day(text, order), None, zone)
    date_text = f"{text[: match.start()]} {text[match.end() :]}"
    zone = match["zone"] or match["name"] or zone
    if zone == "cst" and not text.isascii():
        zone = "+08"
    return ParsedDate(_parse_day(date_text, order), _parse_time_of_day(match), zone)


def is_clock_time(text: str) -> bool:
    """Return whether `text` is a time of day without a date, such as "6:10 PM"."""
    return (
        len(text) <= _MAX_DATE_LENGTH
        and _TIME_OF_DAY.fullmatch(unicodedata.normalize("NFKC", text).strip().lower()) is not None
    )


def _parse_time_of_day(match: re.Match[str]) -> time:
    """Convert a `match` of `_TIME_OF_DAY` to 24-hour time."""
    hour, day_period = int(match["hour"]), match["part"] or ""
    if match["meridiem"] == "p" or day_period == "下午":
        hour += 12 * (hour < 12)
    elif "晚" in day_period:
        if hour == 12:  # Midnight is ambiguous between two dates.
            raise ValueError(match[0])
        hour += 12 * (0 < hour < 12)
    elif day_period == "中午":
        hour += 12 * (hour < 3)
    elif (match["meridiem"] or day_period) and hour == 12:
        hour = 0
    minute = 30 if match["half"] else int(match["minute"] or match["fen"] or match["dotted"] or 0)
    second = int(match["second"] or match["miao"] or 0)
    microsecond = int((match["fraction"] or "")[:6].ljust(6, "0"))
    return time(hour, minute, 59 if second == 60 else second, microsecond)


@lru_cache(4096)
def _parse_day(text: str, order: DateOrder | None) -> date | dict[DateOrder, date]:
    """Parse `text`, a date without a time of day. `order` is the requested date order.

    An all-numeric date such as 03/05/2024 returns one date for each valid order.
    """
    text = _HAN_NUMBER.sub(_convert_han_number, _IGNORED_TOKENS.sub(" ", text))
    text = " ".join(text.split()).strip(" -.")
    for pattern in _YEAR_FIRST:
        if match := pattern.fullmatch(text):
            return _build_date(*match.groups())
    for pattern in _NAMED_MONTH:
        if (match := pattern.fullmatch(text)) and match["month"] in _MONTHS:
            return _build_date(match["year"], _MONTHS[match["month"]], match["day"])
    if (match := _NUMERIC_DATE.fullmatch(text)) and (days := _parse_numeric_date(match, order)):
        return days
    raise ValueError(text)


def _parse_numeric_date(match: re.Match[str], order: DateOrder | None) -> dict[DateOrder, date]:
    """Return the valid dates of a `_NUMERIC_DATE` `match`, keyed by date order.

    `order` is the requested date order, if any.
    """
    first, separator, second, last = match.groups()
    parts_by_order: dict[DateOrder, tuple[str, str, str]] = {
        "dmy": (last, second, first),
        "mdy": (last, first, second),
    }
    # 24-03-05 is often year-first. 24/03/05 rarely is, so it requires order="ymd".
    if len(first) == len(last) and (separator == "-" or order == "ymd"):
        parts_by_order["ymd"] = first, second, last
    dates_by_order = {}
    for date_order, parts in parts_by_order.items():
        with suppress(ValueError):
            dates_by_order[date_order] = _build_date(*parts)
    return dates_by_order


def _build_date(year: str, month: str | int, day: str) -> date:
    full_year = int(year)
    if len(year) == 2:
        full_year += 2000 if full_year <= _TWO_DIGIT_YEAR_PIVOT else 1900
    return date(full_year, int(month), int(day))


def _convert_han_number(match: re.Match[str]) -> str:
    """Convert the Chinese numeral in `match` to ASCII digits."""
    tens, ten, units = match[0].translate(_HAN_DIGITS).partition("十")
    return f"{tens or 1}{units or 0}" if ten else tens
