"""The k-nearest-neighbor graph of stories, with a cosine and a time gap on each edge."""

import math
from typing import NamedTuple

import numpy as np

from rmir.index.inverted_index import build_index, search_excluding_self
from rmir.index.records import COSINE_STEP, MAX_TERMS, NEIGHBOR_COUNT, VECTOR, Vector, Vectors
from rmir.utils.jit import jit_entry_point, jit_inline
from rmir.utils.jit_collections import find_slot
from rmir.utils.jit_primitives import get_byte_range, prefetch_bytes
from rmir.utils.numeric import Array
from rmir.utils.parallel import run_in_parallel

SECONDS_PER_DAY = 86_400.0
_STRONG_EDGE_COUNT = 10  # further edges slow the reclustering, and add no accuracy
_HASH_TABLE_SIZE = 2048
_SCALAR_BYTES = 0, get_byte_range(VECTOR, "inverse_norm", 1)[1]
_TERM_BYTES = get_byte_range(VECTOR, "terms", MAX_TERMS // 2)
_WEIGHT_BYTES = get_byte_range(VECTOR, "weights", MAX_TERMS)


class KnnGraph(NamedTuple):
    """A graph in CSR form: the edges of `row` are `offsets[row]:offsets[row + 1]`."""

    offsets: Array  # (row_count + 1,)
    targets: Array  # (edge_count,) rows
    cosines: Array  # (edge_count,)
    gap_days: Array  # (edge_count,) absolute time difference; inf if either story is undated


def build_directed_graph(vectors: Vectors, neighbors: Array) -> KnnGraph:
    """Return the edges from the last query_count rows of `vectors` to their `neighbors`.

    `neighbors` is a (query_count, k) array of rows, padded with -1.
    """
    is_edge = neighbors >= 0
    offsets = np.zeros(len(vectors) + 1, np.int64)
    start = len(vectors) - len(neighbors)
    is_edge.sum(axis=1).cumsum(out=offsets[start + 1 :])
    graph = KnnGraph(offsets, neighbors[is_edge], *np.empty((2, offsets[-1]), np.float32))

    def measure_slice(low: int, high: int) -> None:
        terms, weights = np.zeros(_HASH_TABLE_SIZE, np.uint32), np.zeros(_HASH_TABLE_SIZE, np.int32)
        _measure_edges(vectors, graph, terms, weights, start + low, start + high)

    run_in_parallel(measure_slice, len(neighbors))
    return graph


def store_edges(vectors: Vectors, graph: KnnGraph) -> None:
    """Write the edges of the directed `graph` into `vectors`, so later passes need no search."""
    rows = np.repeat(np.arange(len(vectors)), np.diff(graph.offsets))
    ranks = np.arange(len(rows)) - graph.offsets[rows]
    vectors["neighbor_offsets"][rows, ranks] = rows - graph.targets
    vectors["cosines"][rows, ranks] = np.ceil(graph.cosines / COSINE_STEP)


def build_undirected_graph(vectors: Vectors) -> KnnGraph:
    """Return the symmetrized graph of the edges stored in `vectors`, which are sorted by time.

    A late story, one that was processed after a story with a later time, is searched again among
    the stories around its own time. Of a story's edges, the _STRONG_EDGE_COUNT best are kept.
    """
    sequence_numbers = np.ascontiguousarray(vectors["sequence_number"])
    # Key 0 stands for every story before the block, and each other key for one sequence number.
    keys = sequence_numbers - (sequence_numbers.min() - 1)
    rows_by_key = np.full(keys.max() + 1, -1, np.int32)
    rows_by_key[keys] = np.arange(len(keys))
    neighbor_offsets = vectors["neighbor_offsets"]
    neighbors = rows_by_key.take(
        (keys[:, None] - neighbor_offsets) * (neighbor_offsets > 0), mode="clip"
    )
    cosines = vectors["cosines"] * np.float32(COSINE_STEP)
    suffix_minima = np.minimum.accumulate(sequence_numbers[::-1])[::-1]
    late_rows = np.flatnonzero(sequence_numbers > suffix_minima)
    if len(late_rows):
        neighbors[late_rows], cosines[late_rows] = _search_time_neighbors(vectors, late_rows)
    min_cosines = np.sort(cosines * (neighbors >= 0), axis=1)[:, -_STRONG_EDGE_COUNT, None]
    is_edge, times = (neighbors >= 0) & (cosines >= min_cosines), vectors["time"].copy()
    edge_counts, targets = is_edge.sum(axis=1), neighbors[is_edge]
    gap_seconds = abs(times.repeat(edge_counts) - times[targets])
    gap_days = np.nan_to_num(gap_seconds / SECONDS_PER_DAY, nan=np.inf).astype(np.float32)
    offsets = np.append(0, edge_counts.cumsum())
    return _symmetrize_graph(KnnGraph(offsets, targets, cosines[is_edge], gap_days))


def _search_time_neighbors(vectors: Vectors, rows: Array) -> tuple[Array, Array]:
    """Return the neighbors and cosines of `vectors[rows]`, within half a lookback either way."""
    radius = vectors["lookback"][rows] // 2 + 1
    highs = np.minimum(rows + radius, len(vectors))
    neighbors = np.full((len(vectors), NEIGHBOR_COUNT), -1, np.int32)
    neighbors[rows] = search_excluding_self(
        build_index(vectors), vectors, rows, rows - radius, highs, NEIGHBOR_COUNT
    )
    cosines = np.zeros(neighbors.shape, np.float32)
    cosines[neighbors >= 0] = build_directed_graph(vectors, neighbors).cosines
    return neighbors[rows], cosines[rows]


def _symmetrize_graph(directed: KnnGraph) -> KnnGraph:
    capacity = 2 * len(directed.targets)
    undirected = KnnGraph(
        np.zeros_like(directed.offsets),
        np.empty(capacity, np.int32),
        *np.empty((2, capacity), np.float32),
    )
    _fill_undirected_graph(directed, undirected, np.empty(len(directed.targets), np.bool_))
    return undirected


@jit_entry_point
def _measure_edges(
    vectors: Vectors, graph: KnnGraph, terms: Array, weights: Array, start: int, end: int
) -> None:
    """Set the cosine and the time gap of each edge of `vectors[start:end]` in `graph`.

    `terms` and `weights`, both (_HASH_TABLE_SIZE,) and zeroed, are a scratch hash table.
    """
    for row in range(start, end):
        story = vectors[row]
        for edge in range(graph.offsets[row], graph.offsets[row + 1]):
            prefetch_terms(vectors[graph.targets[edge]])
        for index in range(story.size):
            slot = find_slot(terms, story.terms[index])
            terms[slot], weights[slot] = story.terms[index], story.weights[index]
        for edge in range(graph.offsets[row], graph.offsets[row + 1]):
            neighbor = vectors[graph.targets[edge]]
            dot = _compute_dot_product(terms, weights, neighbor)
            graph.cosines[edge] = dot * story.inverse_norm * neighbor.inverse_norm
            gap_days = abs(story.time - neighbor.time) / SECONDS_PER_DAY
            graph.gap_days[edge] = math.inf if math.isnan(gap_days) else gap_days
        for index in range(story.size - 1, -1, -1):  # reverse order keeps probe sequences intact
            slot = find_slot(terms, story.terms[index])
            terms[slot] = weights[slot] = 0


@jit_inline
def prefetch_terms(vector: Vector) -> None:
    """Start loading the scalars, top terms and weights of `vector`, a neighbor at a random row."""
    prefetch_bytes(vector, _SCALAR_BYTES)
    prefetch_bytes(vector, _TERM_BYTES)
    prefetch_bytes(vector, _WEIGHT_BYTES)


@jit_inline
def _compute_dot_product(terms: Array, weights: Array, vector: Vector) -> int:
    total = 0
    for index in range(vector.size):
        total += weights[find_slot(terms, vector.terms[index])] * vector.weights[index]
    return total


@jit_entry_point
def _fill_undirected_graph(directed: KnnGraph, undirected: KnnGraph, lacks_reverse: Array) -> None:
    """Copy `directed` to `undirected`, adding each missing reverse edge.

    `lacks_reverse`, (edge_count,), is a scratch buffer.
    """
    row_count = len(directed.offsets) - 1
    for row in range(row_count):
        for edge in range(directed.offsets[row], directed.offsets[row + 1]):
            lacks_reverse[edge] = not _has_edge(directed, directed.targets[edge], row)
            undirected.offsets[row] += 1
            undirected.offsets[directed.targets[edge]] += lacks_reverse[edge]
    for row in range(row_count):
        undirected.offsets[row + 1] += undirected.offsets[row]
    for row in range(row_count):
        for edge in range(directed.offsets[row], directed.offsets[row + 1]):
            _prepend_edge(undirected, row, directed.targets[edge], directed, edge)
            if lacks_reverse[edge]:
                _prepend_edge(undirected, directed.targets[edge], row, directed, edge)


@jit_inline
def _has_edge(graph: KnnGraph, row: int, target: int) -> bool:
    has_match = False
    for neighbor in graph.targets[graph.offsets[row] : graph.offsets[row + 1]]:
        has_match |= neighbor == target
    return has_match


@jit_inline
def _prepend_edge(graph: KnnGraph, row: int, target: int, directed: KnnGraph, edge: int) -> None:
    graph.offsets[row] -= 1
    offset = graph.offsets[row]
    graph.targets[offset] = target
    graph.cosines[offset], graph.gap_days[offset] = directed.cosines[edge], directed.gap_days[edge]
