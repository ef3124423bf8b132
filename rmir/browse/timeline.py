"""Histograms of story times in equal-width bins. The last bin contains the newest story."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from itertools import pairwise

from rmir.errors import UsageError
from rmir.results import Timeline
from rmir.storage.protocol import Store
from rmir.storage.records import Summary
from rmir.storage.time_range import find_typical_time_range
from rmir.utils.timestamps import to_local_datetime

HOUR, DAY = 3600, 86_400  # seconds
CLUSTER_BIN_COUNT = 12

_MAX_BINS = 10_000


def get_story_times(summary: Summary) -> Sequence[float]:
    """Return the ascending Unix times of the dated stories of `summary`, without copying."""
    return memoryview(summary.times).cast("d")


def build_cluster_timeline(summary: Summary) -> list[int]:
    """Return `CLUSTER_BIN_COUNT` story counts for `summary`, or [] if no story is dated."""
    if not (times := get_story_times(summary)):
        return []
    bin_width = (times[-1] - times[0]) / CLUSTER_BIN_COUNT
    if not bin_width:
        return [0] * (CLUSTER_BIN_COUNT - 1) + [len(times)]
    inner_edges = (times[0] + index * bin_width for index in range(1, CLUSTER_BIN_COUNT))
    offsets = [0, *(bisect_left(times, edge) for edge in inner_edges), len(times)]
    return [end - start for start, end in pairwise(offsets)]


def build_store_timeline(store: Store, bins: int, zone: tzinfo = UTC) -> Timeline:
    """Count the processed stories of `store` in at most `bins` whole hours or days of `zone`."""
    if not 1 <= bins <= _MAX_BINS:
        raise UsageError(f"bins must be between 1 and {_MAX_BINS:,}, got {bins}.")
    totals = store.get_totals()
    processed_count = totals.stories - totals.waiting
    if (time_range := find_typical_time_range(store)) is None:
        return Timeline(None, None, [], processed_count)
    edges = _compute_bin_edges(time_range.oldest, time_range.newest, bins, zone)
    # A wide bin must not extend to an outlier.
    inner_edges = [time_range.oldest, *edges[1:-1], math.nextafter(time_range.newest, math.inf)]
    counts = store.count_stories_by_interval(inner_edges)
    undated_count = max(processed_count - sum(counts) - time_range.outlier_count, 0)
    return Timeline(*_to_bounds(edges, zone), counts, undated_count, time_range.outlier_count)


def build_timeline(times: Sequence[float], bins: int, zone: tzinfo = UTC) -> Timeline:
    """Count the ascending Unix `times` in at most `bins` whole hours or days of `zone`."""
    if not times:
        return Timeline(None, None, [], 0)
    edges = _compute_bin_edges(times[0], times[-1], bins, zone)
    offsets = (bisect_left(times, edge) for edge in edges)
    return Timeline(*_to_bounds(edges, zone), [end - start for start, end in pairwise(offsets)], 0)


def _compute_bin_edges(oldest: float, newest: float, bins: int, zone: tzinfo) -> list[float]:
    unit = HOUR if newest - oldest < bins * DAY / 4 else DAY
    offset = (to_local_datetime(newest, zone).utcoffset() or timedelta()).total_seconds()
    start_unit = math.floor((oldest + offset) / unit)
    end_unit = math.floor((newest + offset) / unit) + 1
    step = math.ceil((end_unit - start_unit) / bins)
    # Align the bins to the end: a partial last bin would look like a drop in volume.
    return [index * unit - offset for index in reversed(range(end_unit, start_unit - step, -step))]


def _to_bounds(edges: Sequence[float], zone: tzinfo) -> tuple[datetime, datetime]:
    """Return the first and last of `edges` at one UTC offset, so that all bins are equally wide."""
    end = to_local_datetime(edges[-1], zone)
    fixed_zone = timezone(end.utcoffset() or timedelta())
    return to_local_datetime(edges[0], fixed_zone), to_local_datetime(edges[-1], fixed_zone)
