"""The extent of the sliding window: the last three days, within bounds on the story count.

The stream is divided into intervals of consecutive stories, and the window starts at an interval.
An interval's time is the median of its stories' times, so outlying dates do not move the window.
"""

import numpy as np

from rmir.index.records import MAX_WINDOW_SIZE, WINDOW_SECONDS, WINDOW_SIZE
from rmir.utils.numeric import Array, Record

_INTERVAL_SIZE = 1000  # stories
_MAX_INTERVALS = MAX_WINDOW_SIZE // _INTERVAL_SIZE - 1  # complete ones; the open one follows them

WINDOW_CLOCK = np.dtype(
    [
        ("interval_count", "<i8"),  # complete intervals in the window
        ("open_count", "<i8"),  # stories in the open interval
        ("medians", "<f8", _MAX_INTERVALS),  # of the complete intervals, oldest first, or NaN
        ("open_times", "<f8", _INTERVAL_SIZE),
    ]
)


def advance_window(clock: Record, times: Array) -> Array:
    """Add stories with `times` (Unix seconds or NaN) to `clock`, a WINDOW_CLOCK record.

    Returns each story's window extension: how many stories its window has beyond WINDOW_SIZE.
    The start of the window never moves back.
    """
    sizes, start = np.empty(len(times), np.int64), 0
    while start < len(times):
        offset = int(clock["open_count"])
        count = min(_INTERVAL_SIZE - offset, len(times) - start)
        first_size = clock["interval_count"] * _INTERVAL_SIZE + offset
        sizes[start : start + count] = first_size + np.arange(count)
        clock["open_times"][offset : offset + count] = times[start : start + count]
        clock["open_count"] = (offset + count) % _INTERVAL_SIZE
        if not clock["open_count"]:
            _close_interval(clock)
        start += count
    extensions: Array = np.maximum(sizes - WINDOW_SIZE, 0)
    return extensions


def _close_interval(clock: Record) -> None:
    dated_times = clock["open_times"][~np.isnan(clock["open_times"])]
    now = np.median(dated_times) if len(dated_times) else np.nan
    medians = np.append(clock["medians"][: clock["interval_count"]], now)[-_MAX_INTERVALS:]
    # An interval's last story precedes the next median, so that median decides its expiry.
    # Undated intervals expire at once, but cause no dated interval to expire.
    while len(medians) > 1 and (np.isnan(medians[0]) or medians[1] < now - WINDOW_SECONDS):
        medians = medians[1:]
    clock["interval_count"] = len(medians)
    clock["medians"][: len(medians)] = medians
