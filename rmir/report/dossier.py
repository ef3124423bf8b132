"""A dossier: the events of a query, a topic or a track in order, and who reported them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from rmir.browse.coverage import Period, count_originals
from rmir.browse.members import Member, read_first_reports
from rmir.report.entries import EventEntry, build_event_entries
from rmir.report.results import Counts, Outlet
from rmir.report.scope import SelectionScope
from rmir.storage.records import Summary
from rmir.story import Story
from rmir.utils.timestamps import to_datetime


@dataclass(frozen=True)
class DossierEvent:
    entry: EventEntry  # of the selected stories
    time: float | None  # of the first selected story that is not a stray
    first_report: Story | None  # of the whole event; None unless several sources reported it
    is_first_shared: bool  # another source has a story with the same time


@dataclass(frozen=True)
class Dossier:
    events: list[DossierEvent]  # in time order
    outlets: list[Outlet]  # by descending story count

    @property
    def counts(self) -> Counts:
        entries = [event.entry for event in self.events]
        topic_count = len({entry.event.topic for entry in entries})
        return Counts(topic_count, len(entries), sum(entry.story_count for entry in entries))

    @property
    def headlines(self) -> list[str]:
        return [event.entry.event.name for event in self.events]


def build_dossier(scope: SelectionScope, budget: Counts) -> Dossier:
    """Describe the events with the most stories in `scope`, within `budget`."""
    summaries = scope.get_largest("event", budget.events)
    entries = build_event_entries(scope, summaries, budget.stories)
    whole_events = [scope.store.get_summary("event", summary.id) for summary in summaries]
    contested = {event.id: event for event in whole_events if event and event.size > 1}
    first_reports = read_first_reports(scope.store, contested, scope.visible_range)
    events = [
        _build_event(
            summary, entries[summary.id], contested.get(summary.id), first_reports.get(summary.id)
        )
        for summary in summaries
    ]
    events.sort(key=lambda event: math.inf if event.time is None else event.time)
    return Dossier(events, _count_outlets(scope, events))


def _build_event(
    summary: Summary, entry: EventEntry, whole_event: Summary | None, first_report: Story | None
) -> DossierEvent:
    """Describe the selected part `summary` of `whole_event`."""
    if whole_event is None or first_report is None or first_report.time is None:
        return DossierEvent(entry, summary.start, None, is_first_shared=False)
    first_time = first_report.time
    later_times = (time for time in memoryview(summary.times).cast("d") if time >= first_time)
    return DossierEvent(
        entry,
        next(later_times, summary.start),
        first_report if whole_event.sources > 1 else None,
        is_first_shared=len(count_originals([whole_event], Period(first_time, first_time))) > 1,
    )


def _count_outlets(scope: SelectionScope, events: Iterable[DossierEvent]) -> list[Outlet]:
    """Count the stories of `scope` by source, and how many of `events` each reported first.

    A first report counts only if it is itself selected.
    """
    first_counts = Counter(
        event.first_report.source.casefold()
        for event in events
        if event.first_report
        and not event.is_first_shared
        and event.time == event.first_report.time
    )
    members_by_source: defaultdict[str, list[Member]] = defaultdict(list)
    for member in scope.members:
        members_by_source[scope.sources[member.sequence_number].casefold()].append(member)
    outlets = [
        Outlet(
            name=scope.sources[members[0].sequence_number],
            story_count=len(members),
            event_count=len({member.event for member in members} - {0}),
            first_count=first_counts[source],
            start=to_datetime(
                min(
                    filter(scope.visible_range.contains, (member.time for member in members)),
                    default=None,
                )
            ),
        )
        for source, members in members_by_source.items()
        if source
    ]
    return sorted(outlets, key=lambda outlet: (-outlet.story_count, -outlet.first_count))
