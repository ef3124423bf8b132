"""A log-structured inverted index of the sliding window, so that a batch does not reindex it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rmir.index.inverted_index import InvertedIndex, build_index, collect_hits, decode_hits
from rmir.index.records import NEIGHBOR_COUNT, Vectors

_MAX_SEGMENT_SIZE = 32_768  # stories; the score accumulators of a segment fit in the CPU cache
_MERGE_FACTOR = 4  # a segment absorbs its predecessor unless that is this many times larger


class _Segment(NamedTuple):
    sequence_numbers: range
    inverted_index: InvertedIndex


class SegmentedIndex:
    """Gives the results of `find_earlier_neighbors` for consecutive batches of one stream.

    Discard the instance if an indexed vector changes.
    """

    def __init__(self) -> None:
        self._segments: list[_Segment] = []  # oldest first

    def find_neighbors(
        self, vectors: Vectors, start: int, sequence_number: int
    ) -> NDArray[np.int32]:
        """Index `vectors[start:]`, and return the NEIGHBOR_COUNT best earlier rows for each.

        `vectors[:start]` is the window, and row `start` has `sequence_number`.
        """
        window_start = sequence_number - start
        self._append_rows(vectors, window_start, sequence_number)
        queries, rows = vectors[start:], np.arange(start, len(vectors))
        lows = np.maximum(rows - queries["lookback"], 0)
        hits = np.zeros((len(queries), NEIGHBOR_COUNT), np.int64)
        for numbers, index in reversed(self._segments):
            first_row = numbers.start - window_start
            bounds = np.clip([lows - first_row, rows - first_row], 0, len(numbers))
            collect_hits(index, queries, bounds[0], bounds[1], hits, first_row)
        return decode_hits(hits)

    def _append_rows(self, vectors: Vectors, window_start: int, batch_start: int) -> None:
        """Make the segments cover `vectors`, whose first sequence number is `window_start`."""
        segments, end = self._segments, window_start + len(vectors)
        if segments and not (
            segments[0].sequence_numbers.start <= window_start
            and segments[-1].sequence_numbers.stop == batch_start
        ):
            segments.clear()
        segments[:] = [item for item in segments if item.sequence_numbers.stop > window_start]
        start = batch_start if segments else window_start
        while segments:
            previous_size, size = len(segments[-1].sequence_numbers), end - start
            if previous_size >= _MERGE_FACTOR * size or previous_size + size > _MAX_SEGMENT_SIZE:
                break
            start = max(segments.pop().sequence_numbers.start, window_start)
        for first in range(start, end, _MAX_SEGMENT_SIZE):
            numbers = range(first, min(first + _MAX_SEGMENT_SIZE, end))
            rows = slice(numbers.start - window_start, numbers.stop - window_start)
            segments.append(_Segment(numbers, build_index(vectors[rows])))
