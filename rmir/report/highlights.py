"""The overview's Hot and New boxes, ranked as the listings and the briefing rank them."""

from collections import Counter
from dataclasses import dataclass

from msgspec.structs import replace

from rmir.browse.coverage import Period, count_stories, create_window, iter_ranked_events
from rmir.browse.filters import ListingQuery, StoryFilter
from rmir.browse.listing import list_topics, restrict_period, to_event
from rmir.browse.members import read_first_reports, read_period_names
from rmir.browse.timeline import DAY
from rmir.report.scope import Scope
from rmir.results import Event, Topic
from rmir.selection.stories import resolve_story_filter
from rmir.storage.records import Summary, SummaryFilter
from rmir.storage.time_range import find_typical_time_range

_MAX_HOT_TOPICS = 5
_HOT_WINDOW_DAYS = (1, 3, 7)
_MAX_NEW_EVENTS = 5
_MAX_NEW_EVENTS_PER_TOPIC = 2
_MIN_WINDOW_SECONDS = 1


@dataclass(frozen=True)
class Highlights:
    hot_topics: list[Topic]
    window_days: int  # burst window of `hot_topics`
    new_events: list[Event]


def find_highlights(scope: Scope, story_filter: StoryFilter) -> Highlights:
    """Return the hot topics and new events at the end of the period of `story_filter`."""
    if (time_range := find_typical_time_range(scope.store)) is None:
        return Highlights([], 1, [])
    summary_filter = resolve_story_filter(scope.store, story_filter)
    period = Period(summary_filter.since, min(summary_filter.until, time_range.newest))
    if period.since > period.until:
        return Highlights([], 1, [])
    last_day = restrict_period(create_window(period.until, DAY), period)
    return Highlights(
        *_find_hot_topics(scope, story_filter, period),
        _find_new_events(scope, summary_filter, last_day),
    )


def _find_hot_topics(
    scope: Scope, story_filter: StoryFilter, period: Period
) -> tuple[list[Topic], int]:
    """Return the top topics by heat, and the shortest window within `period` that has any."""
    max_window_days = max(period.until - period.since, _MIN_WINDOW_SECONDS) / DAY
    for window_days in _HOT_WINDOW_DAYS:
        query = ListingQuery(
            sort="heat",
            limit=_MAX_HOT_TOPICS,
            window=min(window_days, max_window_days),
            until=story_filter.until,
            source=story_filter.source,
            lang=story_filter.lang,
            timezone=story_filter.timezone,
        )
        topics = {int(topic.id[1:]): topic for topic in list_topics(scope.store, query)}
        hot_ids = [topic_id for topic_id, topic in topics.items() if topic.heat]
        if summaries := scope.get_summaries("topic", hot_ids):
            break
    return [topics[summary.id] for summary in summaries], window_days


def _find_new_events(scope: Scope, summary_filter: SummaryFilter, period: Period) -> list[Event]:
    """Return the most widely reported events whose first report lies in `period`."""
    events: list[Summary] = []
    topic_counts = Counter[int]()
    for event, _ in iter_ranked_events(scope.store, period, summary_filter):
        if (
            topic_counts[event.topic] < _MAX_NEW_EVENTS_PER_TOPIC
            and _is_new_event(scope, event, period)
            and scope.get_summaries("event", [event.id])
        ):
            events.append(event)
            topic_counts[event.topic] += 1
            if len(events) == _MAX_NEW_EVENTS:
                break
    periods = {event.id: period for event in events if count_stories(event, period) < event.size}
    names = read_period_names(scope.store, "event", periods, summary_filter.facet_groups)
    return [
        to_event(replace(event, name=names.get(event.id, event.name)), period=period)
        for event in events
    ]


def _is_new_event(scope: Scope, event: Summary, period: Period) -> bool:
    if period.contains(event.start):
        return True
    first_reports = read_first_reports(scope.store, [event.id], scope.visible_range)
    return any((story.time or 0) >= period.since for story in first_reports.values())
