"""The single pass, over the pending stories of a store or over stories in memory.

For a store, batches are pipelined: while a worker thread assigns a batch, the main thread commits
the previous batch and vectorizes the next.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from msgspec.structs import replace

from rmir.detection.detector import Detector
from rmir.index.records import PACKED_VECTOR, VECTOR, WINDOW_SIZE, Vectors
from rmir.index.segmented_index import SegmentedIndex
from rmir.index.vectorizer import Vectorizer
from rmir.pipeline.blocks import BLOCK_SIZE
from rmir.pipeline.detector_factory import AnyDetector
from rmir.pipeline.languages import EvidenceCollector
from rmir.progress import Progress
from rmir.storage.assignments import (
    ASSIGNMENT_RECORD,
    ONLINE_SCORES,
    AssignmentRecords,
    Int64Array,
    OnlineScores,
)
from rmir.storage.protocol import Store
from rmir.storage.records import StoreState
from rmir.story import Story
from rmir.translation.glossary import load_glossary
from rmir.utils.numeric import Array
from rmir.utils.parallel import get_thread_count

BATCH_SIZE = 4000
_BUFFER_GROWTH = 1.2  # the spare rows amortize the cost of moving the window

type _BatchResult = tuple[AssignmentRecords, OnlineScores, StoreState]


def assign_stories_in_memory(
    stories: Sequence[Story], detector: AnyDetector, initial_term_counts: bytes = b""
) -> Iterator[tuple[Vectors, AssignmentRecords, OnlineScores]]:
    """Yield, by batch, what a new store would record for `stories`, which are in stream order."""
    window, vectorizer = (
        _SlidingWindow(None, StoreState(), detector),
        Vectorizer(initial_term_counts),
    )
    for start in range(0, len(stories), BATCH_SIZE):
        vectors = vectorizer.vectorize_stories(stories[start : start + BATCH_SIZE])
        assignments, scores, _ = window.assign_batch(vectors)
        yield vectors, assignments, scores


class SinglePass:
    """Assigns pending stories, and caches the sliding window and term counts between calls.

    `initial_term_counts` applies only to a store with no term counts. An instance is invalid after
    an exception, an edit, a removal or another writer's session.
    """

    def __init__(
        self, store: Store, state: StoreState, detector: AnyDetector, initial_term_counts: bytes
    ) -> None:
        self._store = store
        self._window = _SlidingWindow(store, state, detector)
        self._vectorizer = Vectorizer(store.get_term_counts() or initial_term_counts)

    def reload_assignments(self) -> None:
        """Reload the window's event and topic ids, after refinement and before summaries."""
        self._window.reload_assignments(self._store)

    def get_vectors(self, sequence_numbers: Int64Array) -> Vectors:
        """Like `Store.get_vectors`, but the recent vectors come from memory. Do not modify them."""
        cached = self._window.get_buffered_vectors().view(PACKED_VECTOR)
        rows = sequence_numbers - (self._window.state.arrivals - len(cached))
        stored_count = int(np.searchsorted(rows, 0))
        if stored_count == len(rows):
            return self._store.get_vectors(sequence_numbers)
        if not stored_count and rows[-1] - rows[0] == len(rows) - 1:
            return cached[rows[0] : rows[-1] + 1].view(VECTOR)
        vectors = cached.take(rows, mode="clip")
        if stored_count:
            stored = self._store.get_vectors(sequence_numbers[:stored_count])
            vectors[:stored_count] = stored.view(PACKED_VECTOR)
        return vectors.view(VECTOR)

    def assign_stories(self, state: StoreState, progress: Progress) -> int:
        """Assign all pending stories from checkpoint `state`. Returns how many have no terms."""
        store, window, vectorizer = self._store, self._window, self._vectorizer
        window.state = state
        window.reserve_rows(min(store.get_totals().waiting, BLOCK_SIZE))
        in_flight: deque[tuple[list[Story], Vectors, bytes, Future[_BatchResult]]] = deque()
        max_in_flight, empty_story_count = min(get_thread_count() - 1, 1), 0

        def commit_oldest_batch() -> None:
            stories, vectors, term_counts, future = in_flight.popleft()
            assignments, scores, new_state = future.result()
            store.append_batch(stories, vectors, assignments, scores, term_counts, new_state)
            progress.advance(len(stories))

        with ThreadPoolExecutor(1) as executor:
            for stories in store.iter_pending_batches(BATCH_SIZE):
                vectors = vectorizer.vectorize_stories(stories)
                empty_story_count += int((vectors["size"] == 0).sum())
                future = executor.submit(window.assign_batch, vectors)
                in_flight.append((stories, vectors, vectorizer.serialize_statistics(), future))
                if len(in_flight) > max_in_flight:
                    commit_oldest_batch()
            while in_flight:
                commit_oldest_batch()
        return empty_story_count


class _SlidingWindow:
    """The vectors and assignments of the window's stories: the detector's only history."""

    def __init__(self, store: Store | None, state: StoreState, detector: AnyDetector) -> None:
        """Load the window at `state` from `store`. Without a store, it starts empty."""
        self.state, self._detector = state, detector
        if isinstance(detector, Detector):
            self._collector = EvidenceCollector(detector, load_glossary(store) if store else {})
        self._find_neighbors = (store or SegmentedIndex()).find_neighbors
        numbers = np.arange(state.window_start, state.arrivals)
        self._vectors = store.get_vectors(numbers) if store else np.zeros(0, VECTOR)
        self._assignments = (
            store.get_assignments(numbers) if store else np.zeros(0, ASSIGNMENT_RECORD)
        )
        self._buffer = self._vectors.view(PACKED_VECTOR)
        self._offset = 0  # of the window in the buffer

    def reload_assignments(self, store: Store) -> None:
        # Any other story is in a summary that is still valid, so its assignment is unchanged.
        state, numbers = store.get_state(), self._assignments["sequence_number"]
        is_stale = np.isin(self._assignments["topic"], state.stale_topics)
        is_stale |= numbers >= state.described
        self._assignments[is_stale] = store.get_assignments(numbers[is_stale])

    def get_buffered_vectors(self) -> Vectors:
        """Return the window's vectors, preceded by any earlier ones that the buffer still has."""
        return self._buffer[: self._offset + len(self._vectors)].view(VECTOR)

    def reserve_rows(self, row_count: int) -> None:
        """Ensure that `row_count` vectors fit in the buffer after the window."""
        start, end = len(self._vectors), len(self._vectors) + row_count
        if self._offset + end > len(self._buffer):
            capacity = int(end * _BUFFER_GROWTH)
            if not capacity / _BUFFER_GROWTH**0.5 <= len(self._buffer) <= 2 * capacity:
                self._buffer = np.empty(capacity, PACKED_VECTOR)
            self._buffer[:start], self._offset = self._vectors.view(PACKED_VECTOR), 0
            self._vectors = self._buffer[:start].view(VECTOR)

    def assign_batch(self, batch: Vectors) -> _BatchResult:
        """Assign the vectors in `batch`, and advance the window past them.

        Writes the sequence numbers, neighbors and decision traces into `batch` in place.
        """
        state, previous, start = self.state, self._assignments, len(self._assignments)
        batch["sequence_number"] = state.arrivals + np.arange(len(batch))
        vectors = self._append_to_buffer(batch)
        neighbors = self._find_neighbors(vectors, start, state.arrivals)
        arguments = vectors, neighbors, previous["event"], previous["topic"]
        if isinstance(self._detector, Detector):
            evidence = self._collector.collect_evidence(vectors, start)
            result = self._detector.assign_stories(*arguments, evidence)
        else:
            result = self._detector.assign_stories(*arguments)
        has_terms = batch["size"] > 0
        assignments = np.zeros(len(batch), ASSIGNMENT_RECORD)
        assignments["sequence_number"] = batch["sequence_number"]
        assignments["time"] = batch["time"]
        assignments["event"], next_event = _allocate_ids(
            result.events, previous["event"], has_terms, state.next_event
        )
        assignments["topic"], next_topic = _allocate_ids(
            result.topics, previous["topic"], has_terms, state.next_topic
        )

        combined = np.concatenate([previous, assignments])
        decisions = result.trace.to_records(combined["event"], combined["topic"])
        vectors["decision"][start:] = decisions.view(np.uint8).reshape(len(batch), -1)
        batch.view(PACKED_VECTOR)[:] = vectors.view(PACKED_VECTOR)[start:]

        scores = np.zeros(len(batch), ONLINE_SCORES)
        scores["novelty"], scores["score"] = result.novelty, result.scores
        scores["first"] = has_terms & (result.events[start:] == np.arange(start, len(vectors)))

        # The next story's window starts no earlier than the last story's.
        size = min(WINDOW_SIZE + int(batch["window_extension"][-1]) + 1, len(vectors))
        self._vectors, self._assignments = vectors[-size:], combined[-size:]
        self._offset += len(vectors) - size
        self.state = replace(
            state,
            arrivals=state.arrivals + len(batch),
            window_size=size,
            next_event=next_event,
            next_topic=next_topic,
        )
        return assignments, scores, self.state

    def _append_to_buffer(self, batch: Vectors) -> Vectors:
        """Return a view of the window's vectors followed by a copy of `batch`."""
        self.reserve_rows(len(batch))
        start, end = len(self._vectors), len(self._vectors) + len(batch)
        rows = self._buffer[self._offset : self._offset + end]
        rows[start:] = batch.view(PACKED_VECTOR)
        return rows.view(VECTOR)


def _allocate_ids(
    labels: Array, window_ids: Array, has_terms: Array, next_id: int
) -> tuple[Array, int]:
    """Return the cluster ids of a batch, and the next unused id.

    Args:
        labels: (window + batch,) the first row of each row's cluster. A row that is its own label
            starts a cluster.
        window_ids: (window,) the cluster ids of the rows before the batch.
        has_terms: (batch,) False for a story with no terms, which gets the id 0.
        next_id: the first unused id.
    """
    batch_labels = labels[len(window_ids) :]
    starts_cluster = has_terms & (batch_labels == np.arange(len(window_ids), len(labels)))
    ids = np.concatenate([window_ids, starts_cluster * (next_id - 1 + starts_cluster.cumsum())])
    return ids[batch_labels], next_id + int(starts_cluster.sum())
