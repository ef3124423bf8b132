"""The kernel that weights a story-by-term matrix in compressed sparse row (CSR) form."""

import math

import numpy as np

from rmir.utils.jit import jit_entry_point
from rmir.utils.numeric import Array


@jit_entry_point
def apply_idf_weights(
    row_starts: Array,
    columns: Array,
    document_frequencies: Array,
    prior_story_count: float,
    visible_counts: Array,
    weights: Array,
) -> None:
    """Multiply `weights` by the smoothed IDF 1 + ln((N + 1) / (df + 1)), and L2-normalize rows.

    Args:
        row_starts: (stories + 1,) CSR row pointers.
        columns: (entries,) CSR column indices.
        document_frequencies: (vocabulary,) df before the stream starts. Updated in place.
        prior_story_count: N before the stream starts.
        visible_counts: (stories,) non-decreasing number of stream stories in each story's IDF.
        weights: (entries,) term frequency weights. Updated in place.
    """
    counted_stories = 0
    for story in range(len(row_starts) - 1):
        for index in range(row_starts[counted_stories], row_starts[visible_counts[story]]):
            document_frequencies[columns[index]] += 1
        counted_stories, squared_norm = visible_counts[story], 0.0
        for index in range(row_starts[story], row_starts[story + 1]):
            fraction = (document_frequencies[columns[index]] + 1) / (
                prior_story_count + counted_stories + 1
            )
            weights[index] *= 1 - math.log(np.float32(fraction))
            squared_norm += weights[index] * weights[index]
        for index in range(row_starts[story], row_starts[story + 1]):
            weights[index] /= math.sqrt(squared_norm)
