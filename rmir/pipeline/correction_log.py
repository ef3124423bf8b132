"""User corrections as store metadata, and the constraints that they put on refinement.

A metadata key holds cluster ids as they were at the time of the correction. They are resolved to
canonical ids when read, so a correction survives later merges.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import numpy as np
from msgspec import Struct, convert
from msgspec.structs import replace

from rmir.storage.assignments import AssignmentRecords
from rmir.storage.protocol import Store
from rmir.storage.records import LEVELS, TOMBSTONE_ID, Level, MetadataRecord, Summary
from rmir.utils.numeric import Array
lazy from rmir.detection.constraints import CannotLinkConstraints

# Metadata kinds, with their keys and values. The strings are part of the store format.
NAME_KIND = "name"  # cluster id: custom name
CANNOT_LINK_KIND = "apart"  # two cluster ids: True
PINNED_KIND = "held"  # cluster id: the sequence number below which its members are pinned
HISTORY_KIND = "history"  # page number: {sequence number: list of HistoryStep}
_JOURNAL_KEY = "correction", "unfinished"
_HISTORY_PAGE_SIZE = 1024  # sequence numbers

# The operation, and by level the cluster ids before and after it.
type HistoryStep = tuple[Literal["merged", "moved"], dict[Level, list[int]]]


class Correction(Struct):
    """An idempotent change to assignments and metadata. The journal stores it by field name."""

    stale_topics: list[int]
    notes: list[MetadataRecord]  # metadata writes; a value of None deletes the record
    moves: list[tuple[int, int, int]] = []  # (sequence number, event, topic), ascending
    merged: dict[Level, dict[int, int]] = {}  # merged id: canonical id
    next_event: int = 0
    next_topic: int = 0


def format_cluster_key(level: Level, *ids: int) -> str:
    """Format the cluster `ids` of `level` as a metadata key, such as "e3 e7"."""
    return " ".join(f"{level[0]}{cluster_id}" for cluster_id in ids)


def iter_cluster_metadata(
    store: Store, kind: str, level: Level
) -> Iterator[tuple[str, list[int], Any]]:
    """Yield (key, canonical ids, value) for every record of `kind` on clusters of `level`."""
    for record in store.list_metadata(kind):
        if record.key[0] == level[0]:
            ids = [store.resolve_cluster_id(level, int(token[1:])) for token in record.key.split()]
            yield record.key, ids, record.value


def apply_correction(store: Store, correction: Correction) -> None:
    """Apply `correction` to `store` through a write-ahead journal, as it takes several writes."""
    store.put_metadata(*_JOURNAL_KEY, correction)
    replay_correction_journal(store)


def replay_correction_journal(store: Store) -> None:
    """Apply the correction in the journal of `store`, if any, then clear the journal."""
    if (journal := store.get_metadata(*_JOURNAL_KEY)) is None:
        return
    correction, state = convert(journal, Correction, str_keys=True), store.get_state()
    for record in correction.notes:
        if record.value is None:
            store.delete_metadata(record.kind, record.key)
        else:
            store.put_metadata(record.kind, record.key, record.value)
    sequence_numbers, events, topics = np.array(correction.moves, np.int64).reshape(-1, 3).T
    assignments = store.get_assignments(sequence_numbers)
    assignments["event"], assignments["topic"] = events, topics
    new_state = replace(
        state,
        next_event=max(state.next_event, correction.next_event),
        next_topic=max(state.next_topic, correction.next_topic),
        stale_topics=tuple(sorted({*state.stale_topics, *correction.stale_topics})),
    )
    store.reassign_stories(assignments, correction.merged, new_state)
    store.delete_metadata(*_JOURNAL_KEY)


def prune_correction_log(store: Store) -> None:
    """Delete the metadata in `store` that refers to removed stories, events and topics."""
    for kind in (NAME_KIND, CANNOT_LINK_KIND, PINNED_KIND):
        for level in LEVELS:
            for key, ids, _ in iter_cluster_metadata(store, kind, level):
                if TOMBSTONE_ID in ids:
                    store.delete_metadata(kind, key)
    for page in store.list_metadata(HISTORY_KIND):
        assignments = store.get_assignments(np.array(sorted(map(int, page.value)), np.int64))
        remaining = assignments["sequence_number"][assignments["event"] != 0].tolist()
        if not (pruned_page := {key: page.value[key] for key in map(str, remaining)}):
            store.delete_metadata(HISTORY_KIND, page.key)
        elif len(pruned_page) < len(page.value):
            store.put_metadata(HISTORY_KIND, page.key, pruned_page)


def read_history(store: Store, sequence_number: int) -> list[HistoryStep]:
    """Return the corrections applied to the story at `sequence_number`, oldest first."""
    page_key = str(sequence_number // _HISTORY_PAGE_SIZE)
    page: dict[str, list[HistoryStep]] = store.get_metadata(HISTORY_KIND, page_key) or {}
    return page.get(str(sequence_number), [])


def build_history_records(
    store: Store, steps: Iterable[tuple[int, HistoryStep]]
) -> list[MetadataRecord]:
    """Return the history pages of `store` with `steps` appended, without writing them.

    `steps` holds (sequence number, step) pairs.
    """
    pages: dict[str, dict[str, list[HistoryStep]]] = {}
    for sequence_number, step in steps:
        if (page_key := str(sequence_number // _HISTORY_PAGE_SIZE)) not in pages:
            pages[page_key] = store.get_metadata(HISTORY_KIND, page_key) or {}
        pages[page_key].setdefault(str(sequence_number), []).append(step)
    return [MetadataRecord(HISTORY_KIND, page_key, page) for page_key, page in pages.items()]


def read_custom_names(store: Store, level: Level) -> dict[int, str]:
    """Return the user-defined names of the clusters of `level`, by canonical id."""
    return {
        ids[0]: name
        for _, ids, name in iter_cluster_metadata(store, NAME_KIND, level)
        if ids[0] != TOMBSTONE_ID
    }


def apply_custom_names(store: Store, level: Level, summaries: list[Summary]) -> list[Summary]:
    """Return the `summaries` of `level`, with user-defined names replacing headlines."""
    names = read_custom_names(store, level)
    return [
        replace(summary, name=names[summary.id]) if summary.id in names else summary
        for summary in summaries
    ]


class StoredConstraints:
    """A store's constraints by canonical id. Merges invalidate it, so reload it for every block."""

    def __init__(self, store: Store) -> None:
        self.cannot_link = {level: _read_cannot_link_constraints(store, level) for level in LEVELS}
        self._pins = {
            level: [
                (ids[0], end) for _, ids, end in iter_cluster_metadata(store, PINNED_KIND, level)
            ]
            for level in LEVELS
        }

    def get_protected_ids(self, level: Level) -> list[int]:
        """Return the corrected cluster ids of `level`, which take precedence in a merge."""
        return [
            *self.cannot_link[level].get_constrained_ids(),
            *(cluster_id for cluster_id, _ in self._pins[level]),
        ]

    def get_pinned_mask(self, assignments: AssignmentRecords) -> Array:
        """Return a boolean mask of the `assignments` that refinement must not split up."""
        is_pinned = np.zeros(len(assignments), np.bool_)
        sequence_numbers = assignments["sequence_number"]
        for level, pins in self._pins.items():
            for cluster_id, end in pins:
                is_pinned |= (assignments[level] == cluster_id) & (sequence_numbers < end)
        return is_pinned


def _read_cannot_link_constraints(store: Store, level: Level) -> CannotLinkConstraints:
    pairs = {
        (min(ids), max(ids)) for _, ids, _ in iter_cluster_metadata(store, CANNOT_LINK_KIND, level)
    }
    # Distinct names keep all clusters of moves apart from each other. With the pairs alone, a story
    # or event that was moved twice could rejoin its first cluster.
    names = {key: format_cluster_key(level, key) for pair in pairs for key in pair}
    return CannotLinkConstraints(pairs, names | read_custom_names(store, level))
