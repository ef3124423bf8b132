"""How widely a cluster was reported in a period, from its summary alone."""

import heapq
import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from rmir.browse.timeline import get_story_times
from rmir.storage.protocol import Store
from rmir.storage.records import NEAR_DUPLICATE_FLAG, Summary, SummaryFilter

_PUBLISHER_SAMPLE_TOPICS = 50  # latest topics sampled to detect a single-publisher store
_SIZE_TIERS = (8, 2, 1)  # minimum event sizes of successive reads


class Period(NamedTuple):
    """An interval of Unix seconds that includes both bounds."""

    since: float = -math.inf
    until: float = math.inf

    def contains(self, time: float | None) -> bool:
        return time is not None and self.since <= time <= self.until


class Coverage(NamedTuple):
    """A cluster's counts in a period. The tuple order is the ranking order."""

    independent_source_count: int  # publishers with a story that is not a near duplicate
    source_count: int
    story_count: int


def create_window(end_time: float, window_seconds: float) -> Period:
    """Return the half-open interval (`end_time` - `window_seconds`, `end_time`]."""
    return Period(math.nextafter(end_time - window_seconds, math.inf), end_time)


def get_period_slice(summary: Summary, period: Period) -> slice[int, int, None]:
    """Return the index range of the story times of `summary` that lie in `period`."""
    times = get_story_times(summary)
    start = bisect_left(times, period.since)
    return slice(start, max(start, bisect_right(times, period.until)))


def count_stories(summary: Summary, period: Period) -> int:
    indices = get_period_slice(summary, period)
    return indices.stop - indices.start


def clip_summary(summary: Summary, period: Period) -> Summary:
    """Return `summary` with only its story times in `period`, or unchanged if it has none there."""
    indices = get_period_slice(summary, period)
    if indices.stop - indices.start in (0, len(get_story_times(summary))):
        return summary
    times = memoryview(summary.times).cast("d")[indices]
    voices = memoryview(summary.voices).cast("I")[indices].tobytes()
    return replace(summary, start=times[0], end=times[-1], times=times.tobytes(), voices=voices)


def count_originals(summaries: Iterable[Summary], period: Period) -> Counter[int]:
    """Count the stories of `summaries` in `period` that are not near duplicates, by publisher id.

    A publisher with only near duplicates has the count 0. The id 0 is an unknown publisher.
    """
    counts: Counter[int] = Counter()
    for summary in summaries:
        flagged_ids = memoryview(summary.voices).cast("I")[get_period_slice(summary, period)]
        for flagged_id in flagged_ids:
            counts[flagged_id & ~NEAR_DUPLICATE_FLAG] += not flagged_id & NEAR_DUPLICATE_FLAG
    return counts


def measure_coverage(summary: Summary, period: Period, *, by_publisher: bool = True) -> Coverage:
    """Return the coverage of `summary` in `period`.

    An original story counts as an independent source of its own if its publisher is unknown or
    `by_publisher` is false.
    """
    counts = count_originals([summary], period)
    independent_count = sum(
        min(count, 1) if publisher_id and by_publisher else count
        for publisher_id, count in counts.items()
    )
    story_count = count_stories(summary, period)
    # Copies of an earlier story still have one origin.
    independent_count = max(independent_count, min(story_count, 1))
    return Coverage(independent_count, len(counts.keys() - {0}), story_count)


def has_multiple_publishers(store: Store, until: float) -> bool:
    """Return whether the latest topics up to the time `until` have more than one publisher."""
    topics = store.iter_summaries(
        "topic",
        order="time",
        limit=_PUBLISHER_SAMPLE_TOPICS,
        summary_filter=SummaryFilter(until=until),
    )
    return len({facet_id for topic in topics for facet_id in topic.tags if facet_id > 0}) > 1


def iter_ranked_events(
    store: Store, period: Period, summary_filter: SummaryFilter
) -> Iterator[tuple[Summary, Coverage]]:
    """Yield the events in `period` that pass `summary_filter`, by descending coverage, then id.

    Large events are read first, so a caller that stops early never reads the small ones.
    """
    by_publisher = has_multiple_publishers(store, period.until)
    period_filter = replace(summary_filter, since=period.since, until=period.until)
    heap: list[tuple[list[int], int, Summary, Coverage]] = []
    seen_ids: set[int] = set()
    for min_size in _SIZE_TIERS:
        for event in store.iter_summaries(
            "event", order="time", min_size=min_size, summary_filter=period_filter
        ):
            if event.id not in seen_ids:
                seen_ids.add(event.id)
                coverage = measure_coverage(event, period, by_publisher=by_publisher)
                heapq.heappush(heap, ([-count for count in coverage], event.id, event, coverage))
        # An unread event has fewer than `min_size` stories, so it ranks below these.
        while heap and heap[0][3].independent_source_count >= min_size:
            yield heapq.heappop(heap)[2:]
