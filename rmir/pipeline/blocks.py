"""Selects the stories that the retrospective pass reclusters together."""

from collections.abc import Callable

import numpy as np

from rmir.index.records import COSINE_STEP, WINDOW_SIZE, Vectors
from rmir.storage.assignments import ASSIGNMENT_RECORD, AssignmentRecords, Int64Array
from rmir.storage.protocol import Store
from rmir.storage.records import StoreState

BLOCK_SIZE = 65_536  # unrefined stories
_TIME_NEIGHBOR_COUNT = 4096  # refined stories read on either side of a late story's timestamp
_MAX_TIME_NEIGHBORS = 40_000  # per block
# Distant stories are in the window, but more than WINDOW_SIZE before the unrefined ones.
_DISTANT_NEIGHBOR_COUNT = 2  # per unrefined story
_MAX_DISTANT_NEIGHBORS, _MAX_DISTANT_MEMBERS = BLOCK_SIZE, BLOCK_SIZE // 2  # per block
_MIN_DISTANT_COSINE = 0.2
_VECTOR_PAGE_SIZE = 8192

# `Store.get_vectors`, or a cache of it. The result may be a view, so it must not be modified.
type VectorSource = Callable[[Int64Array], Vectors]


def read_next_block(
    store: Store, state: StoreState, get_vectors: VectorSource
) -> tuple[AssignmentRecords, int]:
    """Return the block that follows checkpoint `state`, and its exclusive end sequence number.

    A block holds up to BLOCK_SIZE unrefined stories, the WINDOW_SIZE stories before them, the
    older events in the window that they resemble, and older stories with nearby timestamps. So its
    size follows the number of unrefined stories, not the window. Stories with no terms are
    excluded.
    """
    start = max(state.refined - WINDOW_SIZE, 0)
    block = store.get_assignments(np.arange(start, min(state.refined + BLOCK_SIZE, state.arrivals)))
    end = int(block["sequence_number"][-1]) + 1
    if state.refined > WINDOW_SIZE:
        unrefined = block[block["sequence_number"] >= state.refined]
        time_neighbors, end = _read_time_neighbors(store, unrefined, state.refined)
        distant = _read_distant_events(store, get_vectors, np.arange(state.refined, end), start)
        block = np.concatenate([block[block["sequence_number"] < end], distant, *time_neighbors])
        block = block[np.unique(block["sequence_number"], return_index=True)[1]]
    return block[block["event"] != 0], end


def read_topic_members(
    store: Store, topics: Int64Array, loaded: AssignmentRecords, *, is_whole_store: bool
) -> AssignmentRecords:
    """Return the members of `topics`, from the assignments `loaded` if they are the whole store."""
    if is_whole_store:
        return loaded[np.isin(loaded["topic"], topics)]
    return store.get_members("topic", topics)


def _read_distant_events(
    store: Store, get_vectors: VectorSource, sequence_numbers: Int64Array, end: int
) -> AssignmentRecords:
    """Return the close neighbors of `sequence_numbers` below `end`, with their events' members.

    Beyond the limits per block, the closest neighbors and the latest members are preferred.
    """
    number_pages, cosine_pages, window_start = [], [], end
    for start in range(0, len(sequence_numbers), _VECTOR_PAGE_SIZE):
        vectors = get_vectors(sequence_numbers[start : start + _VECTOR_PAGE_SIZE])
        numbers = vectors["sequence_number"][:, None] - vectors["neighbor_offsets"]
        is_distant = (numbers < end) & (vectors["cosines"] * COSINE_STEP >= _MIN_DISTANT_COSINE)
        is_distant &= is_distant.cumsum(axis=1) <= _DISTANT_NEIGHBOR_COUNT  # they are best first
        number_pages.append(numbers[is_distant])
        cosine_pages.append(vectors["cosines"][is_distant])
        window_starts = vectors["sequence_number"] - WINDOW_SIZE - vectors["window_extension"]
        window_start = int(window_starts.min(initial=window_start))
    order = np.argsort(np.concatenate(cosine_pages), stable=True)[::-1]
    numbers = np.concatenate(number_pages)[order]
    if not len(numbers):
        return np.zeros(0, ASSIGNMENT_RECORD)
    best_ranks = np.sort(np.unique(numbers, return_index=True)[1])
    neighbors = store.get_assignments(np.sort(numbers[best_ranks[:_MAX_DISTANT_NEIGHBORS]]))
    members = store.get_members("event", np.unique(neighbors["event"][neighbors["event"] != 0]))
    in_range = (members["sequence_number"] >= window_start) & (members["sequence_number"] < end)
    return np.concatenate([neighbors, members[in_range][-_MAX_DISTANT_MEMBERS:]])


def _read_time_neighbors(
    store: Store, unrefined: AssignmentRecords, refined_count: int
) -> tuple[list[AssignmentRecords], int]:
    """Return the stories below `refined_count` that are close in time to the `unrefined` stories.

    Also returns the block's end sequence number, which is lowered to the first uncovered story if
    the neighbors exceed _MAX_TIME_NEIGHBORS.
    """
    pages: list[AssignmentRecords] = []
    uncovered = unrefined[~np.isnan(unrefined["time"])]
    while len(uncovered):
        if sum(map(len, pages)) > _MAX_TIME_NEIGHBORS:
            return pages, int(uncovered["sequence_number"][0])
        time = uncovered["time"][0]
        pages.append(store.get_assignments_around(float(time), _TIME_NEIGHBOR_COUNT, refined_count))
        later_times = pages[-1]["time"][pages[-1]["time"] >= time]
        is_full_page = len(later_times) == _TIME_NEIGHBOR_COUNT
        covered_until = later_times[_TIME_NEIGHBOR_COUNT // 2] if is_full_page else np.inf
        uncovered = uncovered[(uncovered["time"] < time) | (uncovered["time"] > covered_until)]
    return pages, int(unrefined["sequence_number"][-1]) + 1
