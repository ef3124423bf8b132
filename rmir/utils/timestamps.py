"""Conversion and formatting of stored timestamps, which are Unix seconds."""

from datetime import UTC, datetime, timedelta, tzinfo

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The range of `datetime` in Unix seconds, less a day for the offset of a time zone.
_MIN_TIMESTAMP, _MAX_TIMESTAMP = -62_135_510_400, 253_402_214_399


def to_datetime(seconds: float | None) -> datetime | None:
    """Convert Unix `seconds` to a UTC datetime. None is passed through."""
    # Unlike datetime.fromtimestamp, this supports dates before 1970 on Windows too.
    return None if seconds is None else EPOCH + timedelta(0, seconds)


def to_local_datetime(seconds: float, zone: tzinfo) -> datetime:
    """Convert Unix `seconds`, clamped to the range of `datetime`, to a datetime in `zone`."""
    clamped_seconds = min(max(seconds, _MIN_TIMESTAMP), _MAX_TIMESTAMP)
    return (EPOCH + timedelta(0, clamped_seconds)).astimezone(zone)


def format_period_bound(time: datetime) -> str:
    """Format `time` to the minute. The last millisecond of a day becomes the next midnight."""
    return format_timestamp(time + timedelta(milliseconds=1), include_time=True)


def format_timestamp(time: datetime, *, include_time: bool = False) -> str:
    """Format `time` as "2024-03-05", or with `include_time` as "2024-03-05 08:30"."""
    return time.isoformat(" ")[: 16 if include_time else 10]
