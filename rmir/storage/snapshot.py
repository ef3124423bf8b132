"""A backend-independent, streamed copy of a store's contents."""

import stat
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from rmir.index.records import Vectors
from rmir.progress import Progress
from rmir.storage.assignments import ONLINE_SCORES, AssignmentRecords, OnlineScores
from rmir.storage.records import LEVELS, Level, MetadataRecord, PendingStory, StoreState, Summary
from rmir.story import Story
lazy from rmir.storage.protocol import Store

_PAGE_SIZE = 2000


@dataclass(frozen=True)
class SnapshotPage:
    """Parallel arrays for a range of consecutive sequence numbers."""

    stories: list[Story | None]  # None for a tombstone
    vectors: Vectors
    assignments: AssignmentRecords
    online_scores: OnlineScores


@dataclass(frozen=True)
class Snapshot:
    """The input of `Store.load_snapshot`. Each iterable can be consumed once."""

    state: StoreState
    term_counts: bytes
    pages: Iterable[SnapshotPage]
    pending: Iterable[PendingStory]  # in queue order
    summaries: Mapping[Level, Iterable[Summary]]
    merged_ids: Mapping[Level, Iterable[tuple[int, int]]]
    metadata: Iterable[MetadataRecord]
    file_mode: int  # the most permissive mode for a copy in a file


def create_snapshot(store: Store, progress: Progress) -> Snapshot:
    """Create a lazy snapshot of `store` that reports each page to `progress`.

    It is consistent only if the caller holds `lock_for_snapshot` until it is consumed.
    """
    state = store.get_state()
    return Snapshot(
        state,
        store.get_term_counts(),
        _iter_pages(store, state.arrivals, progress),
        store.iter_pending_stories(),
        {level: store.iter_summaries(level) for level in LEVELS},
        {level: store.iter_merged_ids(level) for level in LEVELS},
        store.list_metadata(),
        store.get_file_mode() | stat.S_IRUSR | stat.S_IWUSR,
    )


def _iter_pages(store: Store, story_count: int, progress: Progress) -> Iterator[SnapshotPage]:
    progress.stage("Copying", story_count)
    for start in range(0, story_count, _PAGE_SIZE):
        sequence_numbers = np.arange(start, min(start + _PAGE_SIZE, story_count))
        stories: list[Story | None] = [None] * len(sequence_numbers)
        online_scores = np.zeros(len(sequence_numbers), ONLINE_SCORES)
        for story, assignment in store.iter_assigned_stories(sequence_numbers.tolist()):
            offset = assignment.sequence_number - start
            stories[offset] = story
            online_scores[offset] = assignment.novelty, assignment.score, assignment.first
        vectors = store.get_vectors(sequence_numbers)
        yield SnapshotPage(stories, vectors, store.get_assignments(sequence_numbers), online_scores)
        progress.advance(len(sequence_numbers))
