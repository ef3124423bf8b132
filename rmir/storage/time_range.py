"""The time range of a store without its date outliers, such as a story dated 1970 or 2099."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

from rmir.storage.protocol import Store

_DAY = 86_400  # seconds
_MIN_GAP = 365 * _DAY  # between a past outlier and the other stories
_MAX_OUTLIERS = 100  # at each end of the range
_STORIES_PER_OUTLIER = 20


class TypicalTimeRange(NamedTuple):
    oldest: float  # Unix seconds, inclusive
    newest: float
    outlier_count: int = 0  # dated stories outside the range

    def format_outlier_note(self) -> str:
        subject = "1 story is" if self.outlier_count == 1 else f"{self.outlier_count} stories are"
        return (
            f"{subject} dated far from all others, and excluded from time ranges and charts "
            "unless --since, --until or --at selects that date."
        )


def find_typical_time_range(store: Store) -> TypicalTimeRange | None:
    """Return the range of the story times in `store` without outliers; None if none is dated.

    Outliers are the few oldest or newest stories, if the gap between them and the rest exceeds
    both a year and the span of the rest. A gap of a day suffices for stories in the future.
    """
    if (bounds := store.get_time_range()) is None:
        return None
    oldest, newest = bounds
    future_start = time.time() + _DAY
    if newest - oldest <= _MIN_GAP and not oldest <= future_start < newest:
        return TypicalTimeRange(oldest, newest)
    story_count = store.get_state().arrivals
    max_count = max(1, min(story_count // _STORIES_PER_OUTLIER, _MAX_OUTLIERS))
    after_newest = math.nextafter(newest, math.inf)
    if newest <= future_start and all(
        _has_dense_end(store, edge, direction, max_count)
        for edge, direction in ((oldest, 1), (after_newest, -1))
    ):
        return TypicalTimeRange(oldest, newest)
    ascending, descending = (
        store.get_assignments_around(edge, 2 * _MAX_OUTLIERS + 2, story_count)["time"].tolist()
        for edge in (oldest, after_newest)
    )
    descending.reverse()
    old_count = new_count = 0
    if len(ascending) >= 2 * max_count + 2:
        min_gap = max(_MIN_GAP, descending[max_count] - ascending[max_count])
        old_count = _count_before_gap(ascending[: max_count + 1], min_gap)
        new_count = _count_before_gap(descending[: max_count + 1], min_gap)
    future_count = sum(story_time > future_start for story_time in descending)
    if future_count <= min(_MAX_OUTLIERS, len(descending) // 2):
        new_count = max(new_count, _count_before_gap(descending[: future_count + 1], _DAY))
    return TypicalTimeRange(ascending[old_count], descending[new_count], old_count + new_count)


def _has_dense_end(store: Store, edge: float, direction: int, max_count: int) -> bool:
    """Return whether over `max_count` stories lie within `_MIN_GAP` of `edge` in `direction`.

    This rules out outliers at that end without reading assignments, which would import numpy.
    """
    return any(
        store.count_stories_by_interval(sorted((edge, edge + direction * width)))[0] > max_count
        for width in (_DAY, 20 * _DAY, _MIN_GAP)
    )


def _count_before_gap(times: Sequence[float], min_gap: float) -> int:
    """Return how many of the sorted `times` precede their last gap over `min_gap`, or 0."""
    indices = range(len(times) - 1, 0, -1)
    return next((index for index in indices if abs(times[index] - times[index - 1]) > min_gap), 0)
