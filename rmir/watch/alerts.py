"""The alerts that `watch` emits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from rmir.ids import format_public_id
from rmir.storage.protocol import Store
from rmir.storage.records import Assignment
from rmir.story import Story, get_headline
from rmir.utils.timestamps import to_datetime


@dataclass(frozen=True)
class Alert:
    """A story that started an event, joined an event, or matched a track.

    `event` and `topic` are the ids at the time of the alert; refinement may merge them later.
    """

    kind: Literal["event", "story", "track"]
    id: str  # the story id
    event: str | None  # event, topic and novelty are None if the story has no terms
    topic: str | None
    novelty: float | None
    first: bool
    time: datetime | None
    title: str  # the start of the text if the story has no title
    source: str
    url: str
    track: str | None = None
    score: float | None = None  # the match score for `track`


def read_alerts(store: Store, sequence_numbers: Sequence[int]) -> Iterator[Alert]:
    """Yield an "event" or "story" alert for the stories at the ascending `sequence_numbers`."""
    stories = store.iter_assigned_stories(sequence_numbers)
    return (_build_alert(story, assignment) for story, assignment in stories)


def _build_alert(story: Story, assignment: Assignment) -> Alert:
    return Alert(
        "event" if assignment.first else "story",
        story.id,
        format_public_id("event", assignment.event) if assignment.event else None,
        format_public_id("topic", assignment.topic) if assignment.topic else None,
        assignment.novelty,
        assignment.first,
        to_datetime(story.time),
        get_headline(story),
        story.source,
        story.url,
    )
