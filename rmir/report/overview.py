"""Selects the topics, events and stories of an overview report within a row budget."""

from collections.abc import Iterable
from dataclasses import dataclass

from rmir.browse.listing import to_topic
from rmir.report.entries import (
    EventEntry,
    build_event_entries,
    compute_fair_cap,
    get_event_sort_key,
)
from rmir.report.highlights import Highlights
from rmir.report.results import Counts
from rmir.report.scope import Scope
from rmir.results import Topic
from rmir.storage.records import Level, Summary


@dataclass(frozen=True)
class TopicEntry:
    topic: Topic
    events: list[EventEntry]  # in time order


@dataclass(frozen=True)
class Overview:
    highlights: Highlights
    topics: list[TopicEntry]  # by descending size

    @property
    def counts(self) -> Counts:
        events = [entry for topic in self.topics for entry in topic.events]
        return Counts(len(self.topics), len(events), sum(entry.story_count for entry in events))

    @property
    def headlines(self) -> list[str]:
        return [entry.topic.name for entry in self.topics]


def build_overview(scope: Scope, highlights: Highlights, budget: Counts) -> Overview:
    """Select the largest clusters of `scope` within `budget`, plus those in `highlights`."""
    new_events = highlights.new_events
    featured_ids = [topic.id for topic in highlights.hot_topics]
    featured_ids += [event.topic for event in new_events]
    largest_topics = scope.get_largest("topic", budget.topics)
    topics = _add_required_clusters(scope, "topic", largest_topics, featured_ids)
    events_per_topic = compute_fair_cap([topic.events for topic in topics], budget.events)
    event_groups = [
        _add_required_clusters(
            scope,
            "event",
            largest_events,
            (event.id for event in new_events if event.topic == f"t{topic.id}"),
        )
        for topic, largest_events in zip(
            topics, scope.get_largest_events(topics, events_per_topic), strict=True
        )
    ]
    events = [event for group in event_groups for event in group]
    event_entries = build_event_entries(scope, events, budget.stories)
    topic_entries = [
        TopicEntry(
            to_topic(topic),
            [event_entries[event.id] for event in sorted(group, key=get_event_sort_key)],
        )
        for topic, group in zip(topics, event_groups, strict=True)
    ]
    return Overview(highlights, topic_entries)


def _add_required_clusters(
    scope: Scope, level: Level, summaries: list[Summary], public_ids: Iterable[str]
) -> list[Summary]:
    """Return the union of `summaries` and the clusters with `public_ids`, by descending size."""
    required_ids = {int(public_id[1:]) for public_id in public_ids}
    missing = scope.get_summaries(level, required_ids - {summary.id for summary in summaries})
    return sorted([*summaries, *missing], key=lambda summary: (-summary.size, summary.id))
