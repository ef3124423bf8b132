"""Computes the `Correction` for a merge, move, split or rename. Cluster ids must be canonical."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from rmir.pipeline.correction_log import (
    CANNOT_LINK_KIND,
    NAME_KIND,
    PINNED_KIND,
    Correction,
    HistoryStep,
    build_history_records,
    format_cluster_key,
    iter_cluster_metadata,
)
from rmir.storage.assignments import AssignmentRecords
from rmir.storage.protocol import Store
from rmir.storage.records import LEVELS, Level, MetadataRecord, Summary


def plan_merge(
    store: Store, level: Level, target: Summary, source_ids: Sequence[int]
) -> Correction:
    """Plan merging the clusters `source_ids` into `target`, all at `level`."""
    old_assignments = store.get_members(level, np.array(source_ids, np.int64))
    new_assignments = old_assignments.copy()
    new_assignments["topic"], new_assignments[level] = target.topic, target.id
    correction = _plan_reassignment(store, old_assignments, new_assignments, "merged")
    for merged_level, merged_ids in correction.merged.items():
        cluster_ids = (
            [target.id, *source_ids] if merged_level == level else [target.topic, *merged_ids]
        )
        correction.notes += _merge_names(store, merged_level, cluster_ids)
    correction.notes += _pin_clusters(store, level, [target.id])
    return correction


def plan_move(
    store: Store, assignments: AssignmentRecords, event_id: int, topic_id: int
) -> Correction:
    """Plan moving the stories in `assignments` to the event `event_id` in the topic `topic_id`.

    `event_id` may be the next unissued id. Each source cluster that still has stories gets a
    cannot-link constraint with the target.
    """
    old_assignments = assignments[assignments["event"] != event_id]
    new_assignments = old_assignments.copy()
    new_assignments["event"], new_assignments["topic"] = event_id, topic_id
    correction = _plan_reassignment(store, old_assignments, new_assignments, "moved")
    correction.next_event = event_id + 1
    records, emptied = correction.notes, correction.merged
    source_events = _get_remaining_sources(old_assignments, "event", event_id, correction)
    records += [_build_cannot_link("event", source, event_id) for source in source_events]
    records += _pin_clusters(store, "event", [event_id, *source_events])
    records += _clear_names(store, "event", list(emptied["event"]))
    if (old_assignments["topic"] != topic_id).any():
        records += _constrain_topics(store, old_assignments, topic_id, correction)
    return correction


def plan_event_move(store: Store, event_ids: Sequence[int], topic_id: int) -> Correction:
    """Plan moving the whole events `event_ids`, with their ids, to the topic `topic_id`.

    `topic_id` may be the next unissued id.
    """
    members = store.get_members("event", np.unique(event_ids))
    old_assignments = members[members["topic"] != topic_id]
    new_assignments = old_assignments.copy()
    new_assignments["topic"] = topic_id
    correction = _plan_reassignment(store, old_assignments, new_assignments, "moved")
    correction.next_topic = topic_id + 1
    correction.notes += _pin_clusters(store, "event", event_ids)
    correction.notes += _constrain_topics(store, old_assignments, topic_id, correction)
    return correction


def plan_rename(store: Store, level: Level, cluster: Summary, name: str | None) -> Correction:
    """Plan setting the user-assigned `name` of `cluster` at `level`. None clears the name."""
    records = _clear_names(store, level, [cluster.id])
    if name is not None:
        records.append(MetadataRecord(NAME_KIND, format_cluster_key(level, cluster.id), name))
        records += _pin_clusters(store, level, [cluster.id])
    return Correction([cluster.topic], records)


def _plan_reassignment(
    store: Store,
    old_assignments: AssignmentRecords,
    new_assignments: AssignmentRecords,
    operation: Literal["merged", "moved"],
) -> Correction:
    """Plan replacing `old_assignments` with `new_assignments`, which must share one topic.

    The id of a cluster that loses all its stories resolves to the target afterwards.
    `operation` is recorded in each story's history.
    """
    sequence_numbers = old_assignments["sequence_number"]
    members = store.get_members("topic", np.unique(old_assignments["topic"]))
    unmoved = members[~np.isin(members["sequence_number"], sequence_numbers)]
    merged: dict[Level, dict[int, int]] = {}
    for level in LEVELS:
        nonempty_ids = np.union1d(unmoved[level], new_assignments[level])
        emptied_ids = np.setdiff1d(old_assignments[level], nonempty_ids).tolist()
        merged[level] = {emptied_id: int(new_assignments[level][0]) for emptied_id in emptied_ids}
    stale_topics = np.union1d(old_assignments["topic"], new_assignments["topic"]).tolist()
    steps: list[HistoryStep] = [
        (operation, {level: [int(old[level]), int(new[level])] for level in LEVELS})
        for old, new in zip(old_assignments, new_assignments, strict=True)
    ]
    records = build_history_records(store, zip(sequence_numbers.tolist(), steps, strict=True))
    moves = new_assignments[["sequence_number", "event", "topic"]].tolist()
    return Correction(stale_topics, records, moves, merged)


def _get_remaining_sources(
    old_assignments: AssignmentRecords, level: Level, target_id: int, correction: Correction
) -> list[int]:
    """Return the clusters that `old_assignments` leave for `target_id`, except emptied ones."""
    return sorted(set(old_assignments[level].tolist()) - {target_id, *correction.merged[level]})


def _constrain_topics(
    store: Store, old_assignments: AssignmentRecords, topic_id: int, correction: Correction
) -> list[MetadataRecord]:
    """Return the records that keep `old_assignments` in `topic_id` and out of their topics."""
    source_ids = _get_remaining_sources(old_assignments, "topic", topic_id, correction)
    return [
        *(_build_cannot_link("topic", source_id, topic_id) for source_id in source_ids),
        *_pin_clusters(store, "topic", [topic_id, *source_ids]),
        *_clear_names(store, "topic", list(correction.merged["topic"])),
    ]


def _build_cannot_link(level: Level, source_id: int, target_id: int) -> MetadataRecord:
    return MetadataRecord(CANNOT_LINK_KIND, format_cluster_key(level, source_id, target_id), True)


def _pin_clusters(store: Store, level: Level, cluster_ids: Sequence[int]) -> list[MetadataRecord]:
    """Return the records that stop the retrospective pass from splitting `cluster_ids`."""
    story_count = store.get_state().arrivals
    return [
        MetadataRecord(PINNED_KIND, format_cluster_key(level, cluster_id), story_count)
        for cluster_id in cluster_ids
    ]


def _clear_names(store: Store, level: Level, cluster_ids: list[int]) -> list[MetadataRecord]:
    names = iter_cluster_metadata(store, NAME_KIND, level)
    return [MetadataRecord(NAME_KIND, key, None) for key, ids, _ in names if ids[0] in cluster_ids]


def _merge_names(store: Store, level: Level, cluster_ids: list[int]) -> list[MetadataRecord]:
    """Return records that move the first user-assigned name in `cluster_ids` to the first id."""
    names = {ids[0]: name for _, ids, name in iter_cluster_metadata(store, NAME_KIND, level)}
    name = next((names[cluster_id] for cluster_id in cluster_ids if cluster_id in names), None)
    if name is None:
        return []
    return [
        *_clear_names(store, level, cluster_ids),
        MetadataRecord(NAME_KIND, format_cluster_key(level, cluster_ids[0]), name),
    ]
