"""The near-duplicate test, shared by burst scoring and by the grouping of stories in views."""

from collections.abc import Sequence

import numpy as np

from rmir.index.records import BIGRAM_SKETCH_BLOCKS, COSINE_STEP, NEIGHBOR_COUNT, Vectors
from rmir.storage.protocol import Store
from rmir.story import Story
from rmir.utils.numeric import Array

_MIN_COSINE = 0.5
# Minimum shared fraction of the smaller and of the larger bigram set.
_MIN_OVERLAP_OF_SMALLER, _MIN_OVERLAP_OF_LARGER = 0.7, 0.5

SIGNATURE = np.dtype(
    [
        ("neighbor_offsets", "<u2", NEIGHBOR_COUNT),  # 0 where the cosine is below _MIN_COSINE
        ("bigram_sketch", "<u8", BIGRAM_SKETCH_BLOCKS),
        ("number_sketch", "<u8"),
    ]
)


def extract_signatures(vectors: Vectors) -> Array:
    """Return the (len(vectors),) SIGNATURE records of `vectors`."""
    signatures = np.empty(len(vectors), SIGNATURE)
    is_similar = vectors["cosines"] >= _MIN_COSINE / COSINE_STEP
    signatures["neighbor_offsets"] = vectors["neighbor_offsets"] * is_similar
    signatures["bigram_sketch"] = vectors["bigram_sketch"]
    signatures["number_sketch"] = vectors["number_sketch"]
    return signatures


def find_duplicated_rows(sequence_numbers: Array, events: Array, signatures: Array) -> Array:
    """Return, for each story, the first row that it nearly duplicates, or else its own row.

    A story duplicates an earlier neighbor in its event if their opening words share most bigrams
    and have no conflicting numbers, such as an updated death toll.

    Args:
        sequence_numbers: (story_count,) ascending.
        events: (story_count,) event ids.
        signatures: (story_count,) SIGNATURE records.
    """
    rows, slots = np.nonzero(signatures["neighbor_offsets"])
    neighbor_numbers = sequence_numbers[rows] - signatures["neighbor_offsets"][rows, slots]
    neighbors = np.searchsorted(sequence_numbers, neighbor_numbers)
    numbers = signatures["number_sketch"]
    all_numbers = numbers[rows] | numbers[neighbors]
    is_candidate = (
        (sequence_numbers[neighbors] == neighbor_numbers)
        & (events[rows] == events[neighbors])
        & ((all_numbers == numbers[rows]) | (all_numbers == numbers[neighbors]))
    )
    rows, neighbors = rows[is_candidate], neighbors[is_candidate]
    bigrams = signatures["bigram_sketch"]
    sizes = np.bitwise_count(bigrams).sum(axis=1)
    overlaps = sum(
        np.bitwise_count(block[rows] & block[neighbors]).astype(int) for block in bigrams.T
    )
    is_duplicate = overlaps >= np.maximum(
        _MIN_OVERLAP_OF_SMALLER * np.minimum(sizes[rows], sizes[neighbors]),
        _MIN_OVERLAP_OF_LARGER * np.maximum(sizes[rows], sizes[neighbors]),
    )
    duplicated_rows = np.arange(len(signatures))
    np.minimum.at(duplicated_rows, rows[is_duplicate], neighbors[is_duplicate])
    return duplicated_rows


def group_near_duplicates(store: Store, stories: Sequence[Story]) -> list[list[Story]]:
    """Partition `stories` of `store` into groups of near duplicates, preserving their order.

    A group never spans events, so one call can take the stories of many events.
    """
    if len(stories) < 2:
        return [[story] for story in stories]
    numbers = store.get_sequence_numbers([story.id for story in stories])
    sorted_numbers = np.array(sorted({n for n in numbers if n is not None}), np.int64)
    duplicated_rows = find_duplicated_rows(
        sorted_numbers,
        store.get_assignments(sorted_numbers)["event"],
        extract_signatures(store.get_vectors(sorted_numbers)),
    )
    roots: dict[int | None, int] = {}  # by sequence number
    pairs = zip(sorted_numbers.tolist(), sorted_numbers[duplicated_rows].tolist(), strict=True)
    for number, duplicated_number in pairs:
        roots[number] = roots.get(duplicated_number, number)
    groups: dict[int | str, list[Story]] = {}
    for story, story_number in zip(stories, numbers, strict=True):
        # A story that a concurrent run has removed has no sequence number.
        groups.setdefault(roots.get(story_number, story.id), []).append(story)
    return list(groups.values())
