"""The time fields of output rows."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any


def parse_row_times(row: Mapping[str, Any]) -> dict[str, datetime]:
    """Parse the ISO 8601 fields of `row`: a story's `time`, or a cluster's `start` and `end`."""
    times = {}
    # A story's `start` or `end` would be one of the user's own fields.
    for name in ("time",) if "time" in row else ("start", "end"):
        with suppress(KeyError, TypeError, ValueError):
            times[name] = datetime.fromisoformat(row[name])
    return times
