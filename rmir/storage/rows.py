"""Reads stories, events and topics from a store as flat output rows."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched

import msgspec

from rmir.ids import format_public_id
from rmir.results import Row
from rmir.storage.protocol import Store
from rmir.storage.records import Assignment, Level, Summary
from rmir.story import Story
from rmir.utils.timestamps import to_datetime

STORY_COLUMNS = (
    *("id", "event", "topic", "novelty", "first", "score", "threshold"),
    *("time", "title", "source", "url", "lang", "text"),
)
_CLUSTER_COLUMNS = ("start", "end", "sources", "keywords", "story", "source", "url")
LEVEL_COLUMNS = {
    "story": STORY_COLUMNS,
    "event": ("id", "name", "size", "topic", "topic_name", *_CLUSTER_COLUMNS),
    "topic": ("id", "name", "size", "events", *_CLUSTER_COLUMNS),
}
_RESERVED_COLUMNS = frozenset(STORY_COLUMNS)
_BATCH_SIZE = 1000
_LOOKUP_BATCH_SIZE = 5000


def find_sequence_numbers(store: Store, ids: Iterable[str]) -> list[int]:
    """Return the distinct, ascending sequence numbers of the assigned stories among `ids`."""
    batches = batched(ids, _LOOKUP_BATCH_SIZE, strict=False)
    numbers = {number for batch in batches for number in store.get_sequence_numbers(batch)}
    return sorted(number for number in numbers if number is not None)


def iter_assignment_rows(
    store: Store, sequence_numbers: Sequence[int] | None = None, *, text: bool = False
) -> Iterator[Row]:
    """Yield a row for each story of `store` at ascending `sequence_numbers` (None for all).

    `text` includes every story's text; otherwise only untitled stories have that column.
    """
    threshold = store.get_state().settings.get("threshold")
    stories = store.iter_assigned_stories(sequence_numbers, text=text)
    for batch in batched(stories, _BATCH_SIZE, strict=False):
        if not text:
            _fetch_untitled_texts(store, batch)
        for story, assignment in batch:
            yield _build_story_row(story, assignment, threshold, text=text)


def iter_cluster_rows(
    store: Store, level: Level, summaries: Sequence[Summary] | None = None
) -> Iterator[Row]:
    """Yield a row with its medoid story for each of `summaries`, clusters of `level` in `store`.

    By default these are all of them, largest first.
    """
    topics: Iterable[Summary | None] = ()
    if level == "event" and summaries is None:
        topics = store.iter_summaries("topic")
    elif level == "event" and summaries:
        topics = (store.get_summary("topic", key) for key in {event.topic for event in summaries})
    topic_names = {topic.id: topic.name for topic in topics if topic}
    clusters = store.iter_summaries(level) if summaries is None else summaries
    for batch in batched(clusters, _BATCH_SIZE, strict=False):
        sequence_numbers = sorted({summary.lead for summary in batch})
        medoids = {
            assignment.sequence_number: story
            for story, assignment in store.iter_assigned_stories(sequence_numbers, text=False)
        }
        for summary in batch:
            medoid = medoids.get(summary.lead, Story(""))  # may be removed concurrently
            row: Row = {
                "id": format_public_id(level, summary.id),
                "name": summary.name,
                "size": summary.size,
                "topic": format_public_id("topic", summary.topic),
                "topic_name": topic_names.get(summary.topic, ""),
                "events": summary.events,
                "start": msgspec.to_builtins(to_datetime(summary.start)),
                "end": msgspec.to_builtins(to_datetime(summary.end)),
                "sources": summary.sources,
                "keywords": ", ".join(summary.keywords),
                "story": medoid.id,
                "source": medoid.source,
                "url": medoid.url,
            }
            yield {name: row[name] for name in LEVEL_COLUMNS[level]}


def build_pending_row(story: Story) -> Row:
    """Build the row of a pending `story`, whose assignment columns are empty."""
    unassigned = Assignment(-1, event=None, topic=None, novelty=None, score=None, first=False)
    return _build_story_row(story, unassigned, None, text=True)


def _fetch_untitled_texts(store: Store, batch: Sequence[tuple[Story, Assignment]]) -> None:
    untitled = {assignment.sequence_number: story for story, assignment in batch if not story.title}
    if untitled:
        for full_story, assignment in store.iter_assigned_stories(list(untitled)):
            untitled[assignment.sequence_number].text = full_story.text


def _build_story_row(story: Story, assignment: Assignment, threshold: object, *, text: bool) -> Row:
    row: Row = {
        "id": story.id,
        "event": assignment.event and format_public_id("event", assignment.event),
        "topic": assignment.topic and format_public_id("topic", assignment.topic),
        "novelty": assignment.novelty,
        "first": assignment.first,
        "score": assignment.score,
        "threshold": threshold,
        "time": msgspec.to_builtins(to_datetime(story.time)),
        "title": story.title,
        "source": story.source,
        "url": story.url,
        "lang": story.lang,
    }
    if text or not story.title:
        row["text"] = story.text
    if story.extra:
        extra_fields = msgspec.json.decode(story.extra)
        for name, value in extra_fields.items():
            column = (
                _make_unique_column_name(name, extra_fields) if name in _RESERVED_COLUMNS else name
            )
            row[column] = value
    return row


def _make_unique_column_name(name: str, extra_fields: Row) -> str:
    """Prefix `name`, which collides with a reserved column, until it is not in `extra_fields`."""
    while name in extra_fields:
        name = f"input_{name}"
    return name
