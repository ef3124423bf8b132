"""Reads the stories that represent a cluster in a period: its headline and its first report."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from rmir.browse.centrality import (
    MAX_COMPARED_STORIES,
    sample_evenly,
    select_first_report,
    select_headline_story,
)
from rmir.browse.coverage import Period
from rmir.browse.story_facets import FacetGroups, has_facets
from rmir.pipeline.cluster_names import format_cluster_name
from rmir.pipeline.correction_log import read_custom_names
from rmir.storage.protocol import Store
from rmir.storage.records import Level
from rmir.story import Story, get_headline

_CLUSTER_BATCH_SIZE = 500
_MAX_HEADLINE_EVENTS = 5  # of a topic, by their story count in the period


class Member(NamedTuple):
    time: float
    sequence_number: int
    event: int


def read_dated_members(
    store: Store, level: Level, periods: Mapping[int, Period]
) -> defaultdict[int, list[Member]]:
    """Return the members of each cluster id in `periods` that lie in its period, by time."""
    members: defaultdict[int, list[Member]] = defaultdict(list)
    if not periods:
        return members
    records = store.get_members(level, np.array(list(periods), np.int64))
    for sequence_number, time, event, topic in records.tolist():
        cluster_id = event if level == "event" else topic
        if periods[cluster_id].contains(time):
            members[cluster_id].append(Member(time, sequence_number, event))
    for cluster_members in members.values():
        cluster_members.sort()
    return members


def read_stories(store: Store, members: Iterable[Member], *, text: bool) -> dict[int, Story]:
    """Return the stories of `members` by sequence number, in the order of `members`.

    Without `text`, only a story that has no title has its text.
    """
    numbers = [member.sequence_number for member in members]
    if not numbers:
        return {}
    stories = {
        assignment.sequence_number: story
        for story, assignment in store.iter_assigned_stories(sorted(numbers), text=text)
    }
    if not text and (untitled := [number for number in stories if not stories[number].title]):
        for story, assignment in store.iter_assigned_stories(untitled):
            stories[assignment.sequence_number] = story
    return {number: stories[number] for number in numbers if number in stories}


def read_first_reports(
    store: Store, event_ids: Iterable[int], time_range: Period
) -> dict[int, Story]:
    """Return the first report of each of `event_ids` that has a story in `time_range`."""
    earliest_members = {
        event_id: members[:MAX_COMPARED_STORIES]
        for event_id, members in read_dated_members(
            store, "event", dict.fromkeys(event_ids, time_range)
        ).items()
    }
    return {
        event_id: select_first_report(list(stories.values()))
        for event_id, members in earliest_members.items()
        if (stories := read_stories(store, members, text=True))
    }


def read_period_names(
    store: Store, level: Level, periods: Mapping[int, Period], facet_groups: FacetGroups = ()
) -> dict[int, str]:
    """Return a headline from its period for each cluster id in `periods`, unless a user named it.

    A topic's headline is from the event that most publishers reported in the period. Stories with
    `facet_groups` are preferred.
    """
    custom_names = read_custom_names(store, level)
    names: dict[int, str] = {}
    cluster_ids = (cluster_id for cluster_id in periods if cluster_id not in custom_names)
    for batch in batched(cluster_ids, _CLUSTER_BATCH_SIZE, strict=False):
        members = read_dated_members(store, level, {key: periods[key] for key in batch})
        names |= read_member_names(store, members, facet_groups)
    return names


def read_member_names(
    store: Store, members: Mapping[int, Sequence[Member]], facet_groups: FacetGroups = ()
) -> dict[int, str]:
    """Return a headline of its `members` for each cluster id, preferring `facet_groups`."""
    if not facet_groups:
        members = {key: _sample_largest_events(group) for key, group in members.items()}
    all_members = (member for group in members.values() for member in group)
    stories, names = read_stories(store, all_members, text=False), {}
    for cluster_id, group in members.items():
        pairs = [
            (member.event, stories[member.sequence_number])
            for member in group
            if member.sequence_number in stories
        ]
        if pairs := [pair for pair in pairs if has_facets(pair[1], facet_groups)] or pairs:
            names[cluster_id] = _select_cluster_name(pairs)
    return names


def _select_cluster_name(event_stories: Iterable[tuple[int, Story]]) -> str:
    """Return the best headline of the event with most publishers, of (event id, story) pairs."""
    stories_by_event = defaultdict(list)
    for event_id, story in event_stories:
        stories_by_event[event_id].append(story)
    stories = max(
        stories_by_event.values(),
        key=lambda group: (len({story.source.casefold() for story in group}), len(group)),
    )
    return format_cluster_name(get_headline(select_headline_story(stories)))


def _sample_largest_events(members: Sequence[Member]) -> list[Member]:
    largest_events = Counter(member.event for member in members).most_common(_MAX_HEADLINE_EVENTS)
    return [
        member
        for event_id, _ in largest_events
        for member in sample_evenly([member for member in members if member.event == event_id])
    ]
