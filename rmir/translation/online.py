"""The cross-language stage of the single pass: finds each story's counterpart, if it has one.

A counterpart is the best match among the earlier stories of the other language. It depends on
vectors only, never on clusters, so it is independent of batch size and restarts.
"""

from typing import NamedTuple

import numpy as np

from rmir.index.knn_graph import SECONDS_PER_DAY
from rmir.index.records import PACKED_VECTOR, VECTOR, Vectors
from rmir.translation.alignment import Features
from rmir.translation.candidates import compute_rival_features, compute_time_features
from rmir.translation.evidence import compare_stories
from rmir.translation.languages import LOOKBACK
from rmir.translation.retrieval import CandidateIndex, to_vectors, translate_matrix
from rmir.translation.translator import Translator, read_english_stories
from rmir.utils.numeric import Array

_MIN_COSINE = 0.15


class Counterparts(NamedTuple):
    """Pairs of a new story and its nearest earlier story in the other language."""

    rows: Array  # (pair_count,) the new stories
    targets: Array  # (pair_count,)
    features: Features


class CounterpartFinder:
    """Finds counterparts with `translator`, and caches the translated window between batches."""

    def __init__(self, translator: Translator) -> None:
        self._translator = translator
        self._translated = np.zeros(0, PACKED_VECTOR)
        self._end = 0  # the sequence number after the last of `_translated`

    def find_counterparts(self, vectors: Vectors, is_chinese: Array, start: int) -> Counterparts:
        """Search for `vectors[start:]`. `vectors` are consecutive stories, the window first."""
        first = max(start - LOOKBACK, 0)
        translated = self._translate_window(vectors[first:], is_chinese[first:])
        order = np.argsort(~is_chinese[first:], stable=True)
        index = CandidateIndex(translated[order].view(VECTOR), int(is_chinese[first:].sum()))
        order += first
        # Sorting by language, then row, makes each query's range of rows contiguous.
        keys = order + ~is_chinese[order] * len(vectors)
        queries = np.flatnonzero(order >= start)
        bases = is_chinese[order[queries]] * len(vectors)
        lows = np.searchsorted(keys, bases + (order[queries] - LOOKBACK).clip(min=0))
        neighbors, cosines = index.search(
            queries, lows, np.searchsorted(keys, bases + order[queries])
        )
        best = np.take_along_axis(neighbors, cosines.argmax(axis=1)[:, None], axis=1)[:, 0]
        has_match = cosines.max(axis=1) >= _MIN_COSINE
        rows, targets = order[queries[has_match]], order[best[has_match]]
        if not len(rows):
            return Counterparts(rows, targets, {})
        ranked_cosines = np.sort(cosines[has_match], axis=1)
        features = compare_stories(self._translator, vectors, is_chinese, rows, targets)
        features["retrieval cosine"] = np.sqrt(ranked_cosines[:, -1])
        features |= compute_rival_features(ranked_cosines[:, -1], ranked_cosines)
        gap_seconds = abs(vectors["time"][rows] - vectors["time"][targets])
        features |= compute_time_features(gap_seconds / SECONDS_PER_DAY)
        return Counterparts(rows, targets, features)

    def _translate_window(self, vectors: Vectors, is_chinese: Array) -> Array:
        """Return `vectors` in English terms, packed. Only the uncached stories are translated."""
        end = int(vectors["sequence_number"][-1]) + 1
        cached_count = self._end - (end - len(vectors))
        if not 0 <= cached_count <= min(len(self._translated), len(vectors)):
            cached_count = 0
        translated = np.zeros(len(vectors), PACKED_VECTOR)
        translated[:cached_count] = self._translated[len(self._translated) - cached_count :]
        is_new = (np.arange(len(vectors)) >= cached_count) & (vectors["size"] > 0)
        if (mask := is_new & is_chinese).any():
            chinese = self._translator.read_chinese_stories(vectors[mask])
            translated[mask] = translate_matrix(*chinese).view(PACKED_VECTOR)
        if (mask := is_new & ~is_chinese).any():
            translated[mask] = to_vectors(read_english_stories(vectors[mask])).view(PACKED_VECTOR)
        self._translated, self._end = translated, end
        return translated
