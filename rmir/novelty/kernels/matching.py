"""Kernels that compare each story with a sliding window of its predecessors."""

import math
from typing import NamedTuple

import numpy as np

from rmir.utils.jit import jit_entry_point, jit_inline
from rmir.utils.numeric import Array


class Postings(NamedTuple):
    """The arrays of a story-by-term matrix in CSC form."""

    column_starts: Array  # (vocabulary + 1,)
    stories: Array  # (entries,) ascending within a column
    weights: Array  # (entries,) L2-normalized by story
    entry_positions: Array  # (entries,) the index in these arrays of each CSR entry


class ClusterState(NamedTuple):
    """A cluster's label is its first story's row. Its centroid is the sum of its window members."""

    labels: Array  # by story
    later_dot_products: Array  # by story: summed over the later members of its cluster
    squared_norms: Array  # by label: of the centroid
    dot_products: Array  # by label: workspace, all zeros


@jit_entry_point
def add_cosines(
    row_starts: Array, columns: Array, postings: Postings, start: int, cosines: Array
) -> None:
    """Accumulate one block of `StoryVectors.compute_cosines`, term at a time.

    Args:
        row_starts: (stories + 1,) CSR row pointers.
        columns: (entries,) CSR column indices.
        postings: The same matrix by term.
        start: The story of the block's first row.
        cosines: (block size, window) output, initially zeros.
    """
    stories, weights, one = postings.stories, postings.weights, np.uint64(1)
    for story in range(start, start + len(cosines)):
        row, window_start = cosines[story - start], story - cosines.shape[1]
        for index in range(row_starts[story], row_starts[story + 1]):
            position = np.uint64(postings.entry_positions[index])
            weight, first = weights[position], np.uint64(postings.column_starts[columns[index]])
            while position > first and stories[position - one] >= window_start:
                position -= one
                row[np.uint64(stories[position] - window_start)] += weight * weights[position]


@jit_entry_point
def assign_nearest_centroids(
    cosines: Array, start: int, threshold: float, clusters: ClusterState, distances: Array
) -> None:
    """Run single-pass clustering over one block of stories.

    Args:
        cosines: (block size, window) result of `StoryVectors.compute_cosines`.
        start: The story of the block's first row.
        threshold: A story joins the nearest centroid if their cosine distance is below this.
        clusters: The state after the previous block. Updated in place.
        distances: (stories,) output: cosine distance to the nearest centroid.
    """
    window = cosines.shape[1]
    for story in range(start, start + len(cosines)):
        window_start = max(story - window, 0)
        row = cosines[story - start, window - (story - window_start) :]
        labels = clusters.labels[window_start:story]
        label, cosine = _find_nearest_centroid(row, labels, clusters)
        distances[story] = 1 - cosine
        clusters.labels[story] = label = label if label >= 0 and 1 - cosine < threshold else story
        clusters.squared_norms[label] += 1
        for index in range(len(row)):
            if labels[index] == label:
                clusters.later_dot_products[window_start + index] += row[index]
                clusters.squared_norms[label] += 2 * row[index]
        if story >= window:
            clusters.squared_norms[clusters.labels[window_start]] -= (
                1 + 2 * clusters.later_dot_products[window_start]
            )


@jit_inline
def _find_nearest_centroid(row: Array, labels: Array, clusters: ClusterState) -> tuple[int, float]:
    """Return the label (-1 if none) and cosine of the nearest centroid in `clusters`.

    `row` has the story's cosine with each story in the window, and `labels` has their clusters.
    """
    dot_products, nearest_label, max_squared_cosine = clusters.dot_products, -1, 0.0
    for index in range(len(row)):
        dot_products[np.uint64(labels[index])] += row[index]
    for index in range(len(row)):
        label = np.uint64(labels[index])
        dot_product, dot_products[label] = dot_products[label], 0
        if dot_product * abs(dot_product) > max_squared_cosine * clusters.squared_norms[label]:
            nearest_label, max_squared_cosine = (
                labels[index],
                dot_product * dot_product / clusters.squared_norms[label],
            )
    return nearest_label, math.sqrt(max_squared_cosine)
