"""The display time zone: results show times in it, and dates in filters refer to its days."""

import copy
import dataclasses
import os
from datetime import UTC, datetime, tzinfo
from typing import Annotated, Any, cast

from rmir.utils.parameters import Option
from rmir.utils.row_times import parse_row_times
lazy from rmir.readers.date_parser import resolve_timezone

# The annotation of a `timezone` field or parameter, which also declares the --timezone option.
DisplayTimezone = Annotated[
    str | tzinfo | None,
    Option(
        "Show times, and read dates, in this zone: Asia/Shanghai, +08:00.",
        "ZONE",
        flags=("--timezone",),
        default_text="$RMIR_TIMEZONE, or UTC",
        cli_type=str | None,
    ),
]


def resolve_display_timezone(timezone: str | tzinfo | None = None) -> tzinfo:
    """Return the zone `timezone`, a name or an offset. It defaults to $RMIR_TIMEZONE, then UTC."""
    if isinstance(timezone, tzinfo):
        return timezone
    requested = timezone or os.environ.get("RMIR_TIMEZONE")
    return resolve_timezone(requested) if requested else UTC


def convert_times[T](result: T, timezone: str | tzinfo | None = None) -> T:
    """Return `result` with the same instants, expressed in the display zone `timezone`.

    `result` is a datetime, a row, or a dataclass or list that contains those at any depth.
    """
    zone = resolve_display_timezone(timezone)
    return result if zone is UTC else cast("T", _convert_value(result, zone))


def _convert_value(value: Any, zone: tzinfo) -> Any:
    if isinstance(value, datetime):
        return value.astimezone(zone)
    if isinstance(value, dict):  # a row, whose other fields are the user's data
        return value | _convert_iso_times(value, zone)
    if isinstance(value, list):
        converted = copy.copy(value)  # keeps the attributes of a subclass
        converted[:] = [_convert_value(item, zone) for item in value]
        return converted
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {
            field.name: _convert_value(getattr(value, field.name), zone)
            for field in dataclasses.fields(value)
        }
        return dataclasses.replace(value, **fields | _convert_iso_times(fields, zone))
    return value


def _convert_iso_times(fields: dict[str, Any], zone: tzinfo) -> dict[str, str]:
    times = parse_row_times(fields)
    return {name: time.astimezone(zone).isoformat() for name, time in times.items()}
