"""Reads the stories and the quotation that a report shows for each event."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched

from rmir.browse.listing import to_event
from rmir.browse.quotations import select_quotations
from rmir.pipeline.near_duplicates import group_near_duplicates
from rmir.report.scope import MAX_STORIES_PER_EVENT, Scope
from rmir.results import Event
from rmir.storage.records import Summary
from rmir.story import Story, get_story_sort_key

_MAX_QUOTED_EVENTS = 300
_MAX_TEXT_LENGTH = 3000  # characters retained for quotation


@dataclass(frozen=True)
class EventEntry:
    event: Event
    story_groups: list[list[Story]]  # in time order; each is an original and its near duplicates
    quote: tuple[Story, str] | None

    @property
    def story_count(self) -> int:
        return sum(map(len, self.story_groups))


def get_event_sort_key(event: Summary) -> tuple[float, int]:
    """Return a key that orders `event` by start time, then id, with undated events last."""
    return (math.inf if event.start is None else event.start), event.id


def compute_fair_cap(sizes: Sequence[int], budget: int) -> int:
    """Return the largest cap with sum(min(cap, size) for `sizes`) <= `budget`, and at least 1."""
    caps = range(1, budget + 1)
    return max(1, bisect_right(caps, budget, key=lambda cap: sum(min(cap, size) for size in sizes)))


def build_event_entries(
    scope: Scope, events: list[Summary], story_budget: int
) -> dict[int, EventEntry]:
    """Return the entries of `events` by id, dividing `story_budget` among them.

    Only the first of `events` get a quotation.
    """
    fair_cap = compute_fair_cap([event.size for event in events], story_budget)
    sequence_numbers = scope.select_members(events, min(MAX_STORIES_PER_EVENT, fair_cap))
    all_stories, event_by_story = [], {}
    for batch in batched(sequence_numbers, 1000, strict=False):
        for story, assignment in scope.store.iter_assigned_stories(batch):
            story.text, story.extra = story.text[:_MAX_TEXT_LENGTH], ""
            all_stories.append(story)
            event_by_story[story.id] = assignment.event
    all_stories.sort(key=get_story_sort_key)
    groups_by_event = defaultdict(list)
    for group in group_near_duplicates(scope.store, all_stories):
        groups_by_event[event_by_story[group[0].id]].append(group)
    entries = {}
    for index, event in enumerate(events):
        groups = groups_by_event[event.id]
        stories = [group[0] for group in groups]
        quote = None
        if index < _MAX_QUOTED_EVENTS and stories:
            quote = next(iter(select_quotations(stories[:10], event.keywords, 1)), None)
        entries[event.id] = EventEntry(to_event(event), groups, quote)
    return entries
