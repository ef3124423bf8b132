"""The part of a store that a report covers: all of it, or the stories of a selection."""

import heapq
import math
import sys
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace as replace_dataclass
from datetime import tzinfo
from itertools import batched, chain
from typing import Protocol

import numpy as np
from msgspec.structs import replace

from rmir.browse.coverage import Period, clip_summary
from rmir.browse.members import Member, read_member_names
from rmir.browse.timeline import build_store_timeline, build_timeline
from rmir.pipeline.correction_log import read_custom_names
from rmir.report.results import Counts
from rmir.results import Timeline
from rmir.storage.assignments import AssignmentRecords
from rmir.storage.protocol import Store
from rmir.storage.records import LEVELS, Level, Summary

MAX_STORIES_PER_EVENT = 200
_BATCH_SIZE = 5000


class Scope(Protocol):
    """A summary from a scope describes only the stories in it."""

    store: Store
    visible_range: Period  # excludes date outliers
    totals: Counts

    def get_summaries(self, level: Level, ids: Iterable[int]) -> list[Summary]:
        """Return the summaries of those `ids` at `level` that are in the scope."""

    def get_largest(self, level: Level, limit: int) -> list[Summary]:
        """Return the `limit` largest clusters at `level`."""

    def get_largest_events(self, topics: Sequence[Summary], limit: int) -> list[list[Summary]]:
        """Return the `limit` largest events of each of `topics`."""

    def select_members(self, events: Sequence[Summary], limit: int) -> list[int]:
        """Return the first `limit` sequence numbers of each of `events`, in ascending order."""

    def build_timeline(self, bins: int, zone: tzinfo) -> Timeline: ...


class StoreScope:
    """All of `store`. It reads only the summaries that a report shows."""

    def __init__(self, store: Store, visible_range: Period) -> None:
        self.store, self.visible_range = store, visible_range
        totals = store.get_totals()
        self.totals = Counts(totals.topics, totals.events, totals.stories)

    def get_summaries(self, level: Level, ids: Iterable[int]) -> list[Summary]:
        summaries = (self.store.get_summary(level, cluster_id) for cluster_id in ids)
        return [clip_summary(summary, self.visible_range) for summary in summaries if summary]

    def get_largest(self, level: Level, limit: int) -> list[Summary]:
        summaries = self.store.iter_summaries(level, limit=limit)
        return [clip_summary(summary, self.visible_range) for summary in summaries]

    def get_largest_events(self, topics: Sequence[Summary], limit: int) -> list[list[Summary]]:
        # Small topics are fetched in one query, to save round trips to a server.
        small_topic_ids = [topic.id for topic in topics if topic.events <= limit]
        events = list(self.store.iter_summaries("event", topic=small_topic_ids))
        for topic in topics:
            if topic.events > limit:
                events += self.store.iter_summaries("event", limit=limit, topic=topic.id)
        events_by_topic = defaultdict(list)
        for event in events:
            events_by_topic[event.topic].append(clip_summary(event, self.visible_range))
        return [events_by_topic[topic.id][:limit] for topic in topics]

    def select_members(self, events: Sequence[Summary], limit: int) -> list[int]:
        selected, member_counts = [], defaultdict[int, int](int)
        # Small events are fetched in one query, to save round trips to a server.
        small_event_ids = [event.id for event in events if event.size <= MAX_STORIES_PER_EVENT]
        if small_event_ids:
            members = self.store.get_members("event", np.array(small_event_ids, np.int64))
            for sequence_number, event_id in members[["sequence_number", "event"]].tolist():
                member_counts[event_id] += 1
                if member_counts[event_id] <= limit:
                    selected.append(sequence_number)
        for event in events:
            if event.size > MAX_STORIES_PER_EVENT:
                selected += self.store.get_first_members("event", event.id, limit)
        return sorted(set(selected))

    def build_timeline(self, bins: int, zone: tzinfo) -> Timeline:
        return build_store_timeline(self.store, bins, zone)


class SelectionScope:
    """The stories of `store` that have one of `records`."""

    def __init__(self, store: Store, visible_range: Period, records: AssignmentRecords) -> None:
        self.store, self.visible_range = store, visible_range
        self.members: list[Member] = []  # by sequence number; the time is NaN if undated
        self.sources: dict[int, str] = {}  # by sequence number
        self._members: dict[Level, dict[int, list[Member]]] = {"event": {}, "topic": {}}
        self._custom_names = {level: read_custom_names(store, level) for level in LEVELS}
        for batch in batched(records["sequence_number"].tolist(), _BATCH_SIZE, strict=False):
            for story, assignment in store.iter_assigned_stories(batch, text=False):
                time = math.nan if story.time is None else story.time
                member = Member(time, assignment.sequence_number, assignment.event or 0)
                self.members.append(member)
                self.sources[member.sequence_number] = sys.intern(story.source)
                if assignment.event and assignment.topic:
                    self._members["event"].setdefault(assignment.event, []).append(member)
                    self._members["topic"].setdefault(assignment.topic, []).append(member)
        self.totals = Counts(
            len(self._members["topic"]), len(self._members["event"]), len(self.members)
        )

    def get_summaries(self, level: Level, ids: Iterable[int]) -> list[Summary]:
        members = self._members[level]
        stored = (self.store.get_summary(level, key) for key in ids if key in members)
        summaries = list(filter(None, stored))
        partial_members = {
            summary.id: members[summary.id]
            for summary in summaries
            if len(members[summary.id]) < summary.size
            and summary.id not in self._custom_names[level]
        }
        names = read_member_names(self.store, partial_members)
        return [
            self._restrict_summary(summary, members[summary.id], names.get(summary.id))
            for summary in summaries
        ]

    def get_largest(self, level: Level, limit: int) -> list[Summary]:
        return self.get_summaries(level, self._select_largest(level, self._members[level], limit))

    def get_largest_events(self, topics: Sequence[Summary], limit: int) -> list[list[Summary]]:
        id_groups = [
            self._select_largest(
                "event", {member.event for member in self._members["topic"][topic.id]}, limit
            )
            for topic in topics
        ]
        events = {event.id: event for event in self.get_summaries("event", chain(*id_groups))}
        return [[events[key] for key in ids if key in events] for ids in id_groups]

    def select_members(self, events: Sequence[Summary], limit: int) -> list[int]:
        groups = (self._members["event"][event.id][:limit] for event in events)
        return sorted(member.sequence_number for group in groups for member in group)

    def build_timeline(self, bins: int, zone: tzinfo) -> Timeline:
        times = self._get_visible_times(self.members)
        undated_count = sum(math.isnan(member.time) for member in self.members)
        return replace_dataclass(
            build_timeline(times, bins, zone),
            undated=undated_count,
            outliers=len(self.members) - len(times) - undated_count,
        )

    def _select_largest(self, level: Level, ids: Iterable[int], limit: int) -> list[int]:
        members = self._members[level]
        return heapq.nsmallest(limit, ids, key=lambda key: (-len(members[key]), key))

    def _restrict_summary(
        self, summary: Summary, members: Sequence[Member], name: str | None
    ) -> Summary:
        times = self._get_visible_times(members)
        sources = {self.sources[member.sequence_number].casefold() for member in members}
        return replace(
            summary,
            name=name or summary.name,
            size=len(members),
            start=times[0] if times else None,
            end=times[-1] if times else None,
            sources=len(sources - {""}),
            events=len({member.event for member in members}),
            times=array("d", times).tobytes(),
            voices=b"",
        )

    def _get_visible_times(self, members: Iterable[Member]) -> list[float]:
        return sorted(filter(self.visible_range.contains, (member.time for member in members)))
