"""`merge`, `move`, `split` and `rename`: validates the ids, then applies the planned correction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from rmir.corrections.explain import get_story_sequence_number
from rmir.corrections.planning import plan_event_move, plan_merge, plan_move, plan_rename
from rmir.corrections.results import Corrected
from rmir.errors import UnknownIdError, UsageError
from rmir.ids import format_public_id
from rmir.pipeline.correction_log import Correction, apply_correction
from rmir.pipeline.summarize import update_summaries
from rmir.pipeline.updates import sync_summaries
from rmir.progress import Progress
from rmir.storage.id_resolution import get_canonical_summary, parse_issued_id
from rmir.storage.protocol import Store
from rmir.storage.records import LEVELS, TOMBSTONE_ID, Level, Summary
from rmir.utils.jit import report_compilation

MAX_NAME_LENGTH = 500  # characters


def merge_clusters(store: Store, public_ids: Sequence[str], progress: Progress) -> Corrected:
    """Merge the clusters with `public_ids`, all events or all topics, into the first of them."""
    if len(set(public_ids)) < 2:
        raise UsageError(
            f"merge requires at least two distinct event ids or topic ids, "
            f"got {len(set(public_ids))}. For example: `rmir merge e12 e40`."
        )
    with _open_correction_session(store, progress):
        clusters = [_resolve_cluster(store, public_id) for public_id in public_ids]
        level, target = clusters[0]
        if any(cluster_level != level for cluster_level, _ in clusters):
            raise UsageError(
                "The ids mix events and topics. Merge events with events, or topics with topics. "
                "`rmir show` prints an event's topic."
            )
        source_ids = list(
            dict.fromkeys(summary.id for _, summary in clusters if summary.id != target.id)
        )
        correction = plan_merge(store, level, target, source_ids)
        return _execute_correction(store, correction, level, target.id, progress)


def are_cluster_ids(store: Store, ids: Sequence[str]) -> bool:
    """Return whether `ids` name clusters of `store` instead of stories. A story id has precedence.

    Raises `UsageError` if they name both kinds.
    """
    cluster_ids = [
        item_id
        for item_id in ids
        if parse_issued_id(store, item_id.strip().lower()) and not store.get_story(item_id)
    ]
    if other_ids := cluster_ids and [item_id for item_id in ids if item_id not in cluster_ids]:
        raise UsageError(
            f"{cluster_ids[0]!r} is an event or topic id, but {other_ids[0]!r:.200} is not. "
            "Move stories and events in separate commands, or pass --events if all are events."
        )
    return bool(cluster_ids)


def move_events(
    store: Store, public_ids: Sequence[str], target_id: str | None, progress: Progress
) -> Corrected:
    """Move the events `public_ids`, with their ids, to the topic `target_id` or else a new one."""
    if not public_ids:
        raise UsageError("At least one event id is required, got none.")
    with _open_correction_session(store, progress):
        events = [_resolve_event(store, public_id) for public_id in public_ids]
        event_ids = sorted({event.id for event in events})
        if target_id is None:
            source = get_canonical_summary(store, "topic", events[0].topic)
            # For idempotence, reuse a topic that consists of exactly these events.
            is_reusable = source.events == len(event_ids) and all(
                event.topic == source.id for event in events
            )
            topic_id = source.id if is_reusable else store.get_state().next_topic
        else:
            level, target = _resolve_cluster(store, target_id)
            if level != "topic":
                raise UsageError(
                    f"Events move to a topic, but --to {target_id} is an event. Pass its topic, "
                    f"{format_public_id('topic', target.topic)}, or use `rmir merge` for one event."
                )
            topic_id = target.id
        correction = plan_event_move(store, event_ids, topic_id)
        return _execute_correction(store, correction, "topic", topic_id, progress)


def move_stories(
    store: Store, story_ids: Sequence[str], target_id: str | None, progress: Progress
) -> Corrected:
    """Move the stories with `story_ids` to the event `target_id`.

    If `target_id` is a topic's id, the stories form a new event in that topic. If it is None,
    they form a new event in the first story's topic.
    """
    if not story_ids:
        raise UsageError("move requires at least one story id, got none.")
    with _open_correction_session(store, progress):
        sequence_numbers = [get_story_sequence_number(store, story_id) for story_id in story_ids]
        assignments = store.get_assignments(np.unique(sequence_numbers))
        topic_by_story = dict(assignments[["sequence_number", "topic"]].tolist())
        for story_id, sequence_number in zip(story_ids, sequence_numbers, strict=True):
            if not topic_by_story[sequence_number]:
                raise UsageError(
                    f"The story {story_id!r:.200} has no usable words, so it cannot be assigned "
                    "to an event. Index it again with its text."
                )
        event_id, topic_id = None, topic_by_story[sequence_numbers[0]]
        if target_id is not None:
            level, target = _resolve_cluster(store, target_id)
            event_id, topic_id = target.id if level == "event" else None, target.topic
        if event_id is None:
            source = get_canonical_summary(store, "event", int(assignments["event"][0]))
            # For idempotence, reuse an event that consists of exactly these stories.
            is_reusable = (
                source.size == len(assignments)
                and (assignments["event"] == source.id).all()
                and source.topic == topic_id
            )
            event_id = source.id if is_reusable else store.get_state().next_event
        correction = plan_move(store, assignments, event_id, topic_id)
        return _execute_correction(store, correction, "event", event_id, progress)


def rename_cluster(store: Store, public_id: str, name: str | None, progress: Progress) -> Corrected:
    """Set the `name` of the event or topic `public_id`. None restores the automatic name."""
    name = None if name is None else _validate_name(name)
    with _open_correction_session(store, progress):
        level, cluster = _resolve_cluster(store, public_id)
        correction = plan_rename(store, level, cluster, name)
        return _execute_correction(store, correction, level, cluster.id, progress)


@contextmanager
def _open_correction_session(store: Store, progress: Progress) -> Iterator[None]:
    store.get_totals()  # Raises if the store is missing; `lock_for_writing` would create it.
    with store.lock_for_writing():
        sync_summaries(store, progress)
        yield


def _execute_correction(
    store: Store, correction: Correction, level: Level, cluster_id: int, progress: Progress
) -> Corrected:
    """Apply `correction`, update the summaries and describe the resulting `cluster_id`."""
    apply_correction(store, correction)
    with report_compilation(progress):
        update_summaries(store, progress)
    summary = get_canonical_summary(store, level, cluster_id)
    return Corrected(
        id=format_public_id(level, summary.id),
        name=summary.name,
        size=summary.size,
        topic=format_public_id("topic", summary.topic),
        moved=len(correction.moves),
        retired=[
            format_public_id(merged_level, merged_id)
            for merged_level in LEVELS
            for merged_id in correction.merged.get(merged_level, ())
        ],
    )


def _resolve_cluster(store: Store, public_id: str) -> tuple[Level, Summary]:
    if not (parsed_id := parse_issued_id(store, public_id.strip().lower())):
        raise UnknownIdError(
            f"No event or topic has the id {public_id!r:.200}, so nothing was changed. "
            "`rmir events` and `rmir topics` list the ids."
        )
    if store.resolve_cluster_id(*parsed_id) == TOMBSTONE_ID:
        raise UnknownIdError(
            f"The stories of {format_public_id(*parsed_id)} were all removed, "
            "so nothing was changed."
        )
    return parsed_id[0], get_canonical_summary(store, *parsed_id)


def _resolve_event(store: Store, public_id: str) -> Summary:
    level, summary = _resolve_cluster(store, public_id)
    if level != "event":
        raise UsageError(
            f"Expected an event id, got the topic {public_id}. "
            f"`rmir events --topic {public_id}` lists its events, and `rmir merge` merges topics."
        )
    return summary


def _validate_name(raw_name: str) -> str:
    """Return `raw_name` with whitespace collapsed, or raise `UsageError`."""
    name = " ".join(raw_name.split())
    if not name:
        raise UsageError("name must not be empty. Use --reset to restore the automatic name.")
    if len(name) > MAX_NAME_LENGTH:
        raise UsageError(f"name must have at most {MAX_NAME_LENGTH} characters, got {len(name):,}.")
    try:
        name.encode()
    except UnicodeEncodeError as error:
        raise UsageError(
            f"name contains the unpaired surrogate U+{ord(name[error.start]):04X}. "
            "Set the terminal's encoding to UTF-8."
        ) from None
    return name
