"""Filtered and sorted listings of events and topics."""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from msgspec.structs import replace

from rmir.browse.burst import BurstScorer, create_burst_scorer
from rmir.browse.coverage import Period, clip_summary, count_stories, measure_coverage
from rmir.browse.filters import ListingQuery, build_summary_filter
from rmir.browse.headlines import add_headlines
from rmir.browse.timeline import build_cluster_timeline
from rmir.errors import UnknownIdError
from rmir.facets import decode_language_facets
from rmir.ids import format_public_id
from rmir.progress import Progress
from rmir.results import Event, Topic
from rmir.storage.id_resolution import parse_issued_id
from rmir.storage.protocol import Store
from rmir.storage.records import Level, Summary, SummaryFilter
from rmir.storage.time_range import find_typical_time_range
from rmir.utils.timestamps import to_datetime
lazy from rmir.browse.members import read_period_names


def list_events(
    store: Store, query: ListingQuery, topic: str | None = None, progress: Progress | None = None
) -> list[Event]:
    """Return the events that match `query`, restricted to the public id `topic` if it is set."""
    topic_id = None if topic is None else resolve_topic_id(store, topic)
    listing = _Listing(store, "event", query, topic_id, progress)
    return [
        add_headlines(
            store, to_event(summary, listing.burst_scorer, listing.count_period), summary.id
        )
        for summary in list(listing.select_summaries())
    ]


def list_topics(store: Store, query: ListingQuery, progress: Progress | None = None) -> list[Topic]:
    """Return the topics that match `query`, in its sort order."""
    listing = _Listing(store, "topic", query, None, progress)
    return [
        to_topic(summary, listing.burst_scorer, listing.count_period)
        for summary in listing.select_summaries()
    ]


def to_event(
    summary: Summary, burst_scorer: BurstScorer | None = None, period: Period | None = None
) -> Event:
    """Convert `summary` to an `Event`, whose `story_count` and `source_count` cover `period`.

    Without `burst_scorer`, `heat` and `recent` are None.
    """
    fields = _get_cluster_fields("event", summary, burst_scorer, period)
    return Event(topic=format_public_id("topic", summary.topic), **fields)


def to_topic(
    summary: Summary, burst_scorer: BurstScorer | None = None, period: Period | None = None
) -> Topic:
    """Convert `summary` to a `Topic`. The other parameters are as in `to_event`."""
    fields = _get_cluster_fields("topic", summary, burst_scorer, period)
    return Topic(events=summary.events, label=summary.get_label(), **fields)


def resolve_topic_id(store: Store, public_id: str) -> int:
    """Return the canonical id of the topic `public_id`, or raise `UnknownIdError`."""
    match parse_issued_id(store, public_id.strip().lower()):
        case ("topic", topic_id):
            return store.resolve_cluster_id("topic", topic_id)
        case _:
            raise UnknownIdError(f"No topic has the id {public_id!r}. `rmir topics` lists the ids.")


def find_visible_range(
    store: Store, requested: Period | None = None, progress: Progress | None = None
) -> Period:
    """Return the period that excludes the date outliers of `store`, unless `requested` has them.

    An open end of `requested` does not extend the result. `progress` is told of any outliers.
    """
    time_range = find_typical_time_range(store)
    if time_range is None or not time_range.outlier_count:
        return Period()
    if progress:
        progress.note(time_range.format_outlier_note())
    since, until = requested or Period()
    if until < time_range.oldest or math.isfinite(since):
        oldest = min(since, time_range.oldest)
    else:
        oldest = time_range.oldest
    if since > time_range.newest or math.isfinite(until):
        return Period(oldest, max(until, time_range.newest))
    return Period(oldest, time_range.newest)


def restrict_period(period: Period, bounds: Period) -> Period:
    """Return the intersection of `period` and `bounds`."""
    return Period(max(period.since, bounds.since), min(period.until, bounds.until))


class _Listing:
    """Selects the summaries at `level` that match `query` and, if it is set, `topic_id`."""

    def __init__(
        self,
        store: Store,
        level: Level,
        query: ListingQuery,
        topic_id: int | None,
        progress: Progress | None,
    ) -> None:
        self._store, self._query, self._topic_id = store, query, topic_id
        self._level: Level = level
        self._filter, reference_time = build_summary_filter(store, query)
        self.burst_scorer = create_burst_scorer(store, reference_time, query.window)
        self._period = self._filter.time_range and Period(*self._filter.time_range)
        self._visible_range = find_visible_range(store, self._period, progress)
        if self._period:
            self._period = restrict_period(self._period, self._visible_range)
            self._filter = replace(self._filter, since=self._period.since, until=self._period.until)
        is_window_listing = query.sort == "heat" and query.since is None
        self.count_period = self.burst_scorer.get_window() if is_window_listing else self._period

    def select_summaries(self) -> list[Summary]:
        """Return the summaries in order, each with a name from the period and no date outliers."""
        match self._query.sort:
            case "heat":
                summaries = self._select_by_heat()
            case "time":
                summaries = self._select_by_time()
            case _:
                summaries = self._select_by_size()
        summaries = [clip_summary(summary, self._visible_range) for summary in summaries]
        periods = {
            summary.id: period
            for summary in summaries
            if (period := self._get_headline_period(summary))
        }
        if not periods:
            return summaries
        names = read_period_names(self._store, self._level, periods, self._filter.facet_groups)
        return [
            replace(summary, name=names[summary.id]) if summary.id in names else summary
            for summary in summaries
        ]

    def _get_headline_period(self, summary: Summary) -> Period | None:
        """Return the period that the name of `summary` must be from; None if any member will do."""
        window = self.burst_scorer.get_window() if self._query.sort == "heat" else None
        for period in filter(None, (window, self._period)):
            if story_count := count_stories(summary, period):
                return period if story_count < summary.size else None
        return None

    def _select_by_size(self) -> list[Summary]:
        if (period := self._period) is None:
            return list(self._iter_summaries(limit=self._query.limit))
        return self._select_top(
            self._iter_summaries(), lambda summary, _: count_stories(summary, period)
        )

    def _select_by_time(self) -> list[Summary]:
        """Sort by end time without date outliers. A cluster of only outliers counts as undated."""
        limit, visible_range = self._query.limit, self._visible_range
        summaries = self._iter_summaries(order="time", limit=limit)
        if visible_range.until == math.inf:
            return list(summaries)
        future_filter = SummaryFilter(since=math.nextafter(visible_range.until, math.inf))
        future_clusters = self._store.iter_summaries(self._level, summary_filter=future_filter)
        extended_limit = limit and limit + sum(1 for _ in future_clusters)

        def get_sort_key(summary: Summary) -> tuple[float, int]:
            end_time = clip_summary(summary, visible_range).end
            return (
                -end_time if end_time and end_time <= visible_range.until else math.inf,
                summary.id,
            )

        summaries = self._iter_summaries(order="time", limit=extended_limit)
        return sorted(summaries, key=get_sort_key)[:limit]

    def _select_by_heat(self) -> list[Summary]:
        """Sort by heat. Clusters with zero heat follow the others, in time order."""
        scorer, window = self.burst_scorer, self.burst_scorer.get_window()

        def score_summary(summary: Summary, min_score: float) -> float:
            if self._period and not count_stories(summary, self._period):
                return 0.0
            if scorer.compute_max_heat(summary) < min_score:
                return 0.0
            return scorer.compute_heat(self._level, summary)

        candidates = self._store.iter_summaries(
            self._level,
            min_size=max(self._query.min_size, 2),
            topic=self._topic_id,
            summary_filter=replace(self._filter, since=window.since, until=window.until),
        )
        bursting = self._select_top(candidates, score_summary)
        if len(bursting) == self._query.limit:
            return bursting
        bursting_ids = {summary.id for summary in bursting}
        remaining = (item for item in self._select_by_time() if item.id not in bursting_ids)
        return list(islice([*bursting, *remaining], self._query.limit))

    def _select_top(
        self, summaries: Iterable[Summary], score_summary: Callable[[Summary, float], float]
    ) -> list[Summary]:
        """Return the top `summaries` with a positive score. Ties keep their order.

        `summaries` are in descending size, and no score exceeds the size. `score_summary` also
        receives the score to beat.
        """
        heap: list[tuple[float, int, Summary]] = []
        for index, summary in enumerate(summaries):
            is_full = len(heap) == self._query.limit
            min_score = heap[0][0] if is_full else 0
            if min_score >= summary.size:
                break
            if score := score_summary(summary, min_score):
                (heapq.heappushpop if is_full else heapq.heappush)(heap, (score, -index, summary))
        return [summary for *_, summary in sorted(heap, reverse=True)]

    def _iter_summaries(self, **options: Any) -> Iterator[Summary]:
        return self._store.iter_summaries(
            self._level,
            min_size=self._query.min_size,
            topic=self._topic_id,
            summary_filter=self._filter,
            **options,
        )


def _get_cluster_fields(
    level: Level, summary: Summary, burst_scorer: BurstScorer | None, period: Period | None
) -> dict[str, Any]:
    coverage = period and measure_coverage(summary, period)
    return {
        "id": format_public_id(level, summary.id),
        "name": summary.name,
        "keywords": summary.keywords,
        "size": summary.size,
        "start": to_datetime(summary.start),
        "end": to_datetime(summary.end),
        "sources": summary.sources,
        "languages": decode_language_facets(summary.tags),
        "heat": burst_scorer.compute_heat(level, summary) if burst_scorer else None,
        "recent": burst_scorer.count_recent(summary) if burst_scorer else None,
        "timeline": build_cluster_timeline(summary),
        "story_count": coverage.story_count if coverage else summary.size,
        "source_count": coverage.source_count if coverage else summary.sources,
    }
