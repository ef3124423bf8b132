"""Language model formulas, and the story-level relevance models of link detection and segmentation.

The formulas are from Shi and Li (2012), one summand at a time, in nats. P(w) is the background
model. Relevance models follow Lavrenko and Croft (2001), with squared cosines as mixture weights.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rmir.index.inverted_index import build_index, search_excluding_self
from rmir.index.knn_graph import KnnGraph, build_directed_graph
from rmir.index.records import BACKGROUND_PROBABILITIES, MAX_TERMS, Vector, Vectors
from rmir.utils.jit import jit_entry_point, jit_inline
from rmir.utils.jit_collections import find_slot, pack_rank_key, partition_top_k, unpack_index
from rmir.utils.jit_primitives import compute_log
from rmir.utils.numeric import Array, Record
from rmir.utils.parallel import run_in_parallel

SMOOTHING = 0.5  # Jelinek-Mercer lambda: the weight of a model against the background
SELF_WEIGHT = 0.03  # a story's feedback weight, on the scale of a neighbor's squared cosine

_FEEDBACK_COUNT = 10  # neighbors of the story, and of each of those neighbors
_MAX_MODEL_TERMS = 256
_MIN_SELF_FRACTION = 0.1  # of a story in its own relevance model
_ACCUMULATOR_CAPACITY = (1 + _FEEDBACK_COUNT + _FEEDBACK_COUNT**2) * MAX_TERMS

_MODEL_TERM = np.dtype(
    [
        ("term", "u4"),
        ("relevance", "f4"),  # P(w|R)
        ("weight", "f4"),  # in the story's unit vector; 0 for a feedback term
        ("background", "f4"),  # P(w)
    ],
    align=True,
)
RELEVANCE_MODEL = np.dtype([("size", "i4"), ("terms", _MODEL_TERM, _MAX_MODEL_TERMS)], align=True)


class _Accumulator(NamedTuple):
    table: Array  # hash table of term ids
    index_by_slot: Array
    slot_by_index: Array  # (_ACCUMULATOR_CAPACITY,), as are the next two
    terms: Array  # _MODEL_TERM records
    rank_keys: Array


class ModelComparison(NamedTuple):
    """Similarities of pairs of stories, each of shape (pair_count,)."""

    clarity_adjusted: Array  # C(a, b) + C(b, a), minus its value for disjoint models
    relative: Array  # that score over the geometric mean of the two self-similarities
    cosine: Array  # of the two stories, without feedback


@jit_inline
def compute_mixture_weights(
    feedback_weight_sum: Any, min_self_fraction: float, self_weight: float
) -> tuple[Any, Any]:
    """Return the weight of the query Q in its relevance model, and of a neighbor per unit of f_i.

    P(w|R) = a * P(w|Q) + (1 - a) * (s * P(w|Q) + sum_i f_i * P(w|D_i)) / (s + sum_i f_i), where a
    is `min_self_fraction`, s is `self_weight` and f_i is the squared cosine of the neighbor D_i.
    `feedback_weight_sum` is sum_i f_i: a float, or an array with one value per query.
    """
    neighbor_scale = (1 - min_self_fraction) / (self_weight + feedback_weight_sum)
    return min_self_fraction + neighbor_scale * self_weight, neighbor_scale


@jit_inline
def compute_clarity_term(probability: float, background: float) -> float:
    """Return P(w|M) * log(P(w|M) / P(w)), one summand of the clarity KL(M || background).

    `probability` is P(w|M) and `background` is P(w).
    """
    return probability * math.log(np.float32(probability / background))


@jit_inline
def compute_log_ratio_floor(smoothing: float) -> float:
    """Return log((lambda * P(w|T) + (1 - lambda) * P(w)) / P(w)) for P(w|T) = 0.

    That is log(1 - lambda), where lambda is `smoothing`.
    """
    return math.log(1 - smoothing)


@jit_inline
def compute_log_ratio_lift(probability: float, background: float, smoothing: float) -> float:
    """Return log(1 + lambda * P(w|T) / ((1 - lambda) * P(w))), the log ratio minus its floor.

    `probability` is P(w|T), `background` is P(w) and `smoothing` is lambda. The lift is 0 for a
    term absent from T, so sums visit only shared terms. Averaged over a story's words, floor plus
    lift is the story likelihood S(d, T). Averaged over a relevance model R, it is the
    clarity-adjusted score C(R, T) = clarity(R) - KL(R || T).
    """
    return compute_log(1 + smoothing * probability / ((1 - smoothing) * background))


@jit_inline
def compute_shortcut_term(p: float, q: float, background: float) -> float:
    """Return |p - q| + 1 - |p - P(w)|, one summand of the paper's log-free substitute for C.

    `p` is P(w|M1), `q` is P(w|M2) and `background` is P(w). A lower sum means closer models.
    """
    return abs(p - q) + (1 - abs(p - background))


def build_relevance_models(vectors: Vectors, rows: Array, indexed_count: int) -> Array:
    """Return a RELEVANCE_MODEL for each of `rows`, from its two-hop neighborhood.

    Args:
        vectors: (row_count,) VECTOR records.
        rows: (model_count,) the stories to model.
        indexed_count: Neighbors are retrieved from `vectors[:indexed_count]`.
    """
    index = build_index(vectors[:indexed_count])
    neighbors = np.full((len(vectors), _FEEDBACK_COUNT), -1, np.int32)

    def retrieve_neighbors(query_rows: Array) -> None:
        lows, highs = np.zeros(len(query_rows), np.int64), np.full(len(query_rows), indexed_count)
        neighbors[query_rows] = search_excluding_self(
            index, vectors, query_rows, lows, highs, _FEEDBACK_COUNT
        )

    retrieve_neighbors(rows)
    retrieve_neighbors(np.setdiff1d(neighbors[rows], np.append(rows, -1)))
    graph, models = build_directed_graph(vectors, neighbors), np.zeros(len(rows), RELEVANCE_MODEL)

    def build_slice(start: int, end: int) -> None:
        slot_count = 2 << _ACCUMULATOR_CAPACITY.bit_length()
        accumulator = _Accumulator(
            np.zeros(slot_count, np.uint32),
            np.zeros(slot_count, np.int32),
            np.zeros(_ACCUMULATOR_CAPACITY, np.int32),
            np.zeros(_ACCUMULATOR_CAPACITY, _MODEL_TERM),
            np.zeros(_ACCUMULATOR_CAPACITY, np.int64),
        )
        _build_models(vectors, graph, rows, accumulator, models, start, end)

    run_in_parallel(build_slice, len(rows))
    # Sorted by term id for a merge join. Subtracting 1 wraps the unused entries (0) to the end.
    order = np.argsort(models["terms"]["term"] - np.uint32(1), axis=1)
    models["terms"] = np.take_along_axis(models["terms"], order, axis=1)
    return models


def compare_models(models: Array, left_indices: Array, right_indices: Array) -> ModelComparison:
    """Compare `models[left_indices]` with `models[right_indices]` pairwise and symmetrically."""
    all_indices = np.arange(len(models))
    self_scores, _ = _score_pairs(models, all_indices, all_indices)
    scores, cosines = _score_pairs(models, left_indices, right_indices)
    norms = np.sqrt(self_scores[left_indices] * self_scores[right_indices]).clip(min=1e-9)
    return ModelComparison(scores, scores / norms, cosines)


def _score_pairs(models: Array, left_indices: Array, right_indices: Array) -> tuple[Array, Array]:
    scores, cosines = np.zeros(len(left_indices)), np.zeros(len(left_indices))
    _sum_shared_terms(models, left_indices, right_indices, scores, cosines)
    return scores, cosines


@jit_entry_point
def _build_models(
    vectors: Vectors,
    graph: KnnGraph,
    rows: Array,
    accumulator: _Accumulator,
    models: Array,
    start: int,
    end: int,
) -> None:
    """Write the relevance models of `rows[start:end]` to `models`, (model_count,)."""
    for model_index in range(start, end):
        row = rows[model_index]
        self_fraction, neighbor_scale = _compute_row_weights(graph, row)
        size = _accumulate_story(accumulator, 0, vectors[row], self_fraction)
        for index in range(size):
            accumulator.terms[index].weight = (
                vectors[row].weights[index] * vectors[row].inverse_norm
            )
        for edge in range(graph.offsets[row], graph.offsets[row + 1]):
            fraction = neighbor_scale * graph.cosines[edge] ** 2
            size = _accumulate_neighborhood(
                accumulator, size, vectors, graph, graph.targets[edge], fraction
            )
        _extract_top_terms(accumulator, size, models[model_index])


@jit_inline
def _compute_row_weights(graph: KnnGraph, row: int) -> tuple[float, float]:
    """Return the mixture weight of `row`, and that of a neighbor in `graph` per squared cosine."""
    total_weight = 0.0
    for edge in range(graph.offsets[row], graph.offsets[row + 1]):
        total_weight += graph.cosines[edge] ** 2
    return compute_mixture_weights(total_weight, _MIN_SELF_FRACTION, SELF_WEIGHT)


@jit_inline
def _accumulate_neighborhood(
    accumulator: _Accumulator,
    size: int,
    vectors: Vectors,
    graph: KnnGraph,
    row: int,
    fraction: float,
) -> int:
    """Add `row` and its neighbors with total weight `fraction`; return the new `size`."""
    self_fraction, neighbor_scale = _compute_row_weights(graph, row)
    size = _accumulate_story(accumulator, size, vectors[row], fraction * self_fraction)
    for edge in range(graph.offsets[row], graph.offsets[row + 1]):
        neighbor = vectors[graph.targets[edge]]
        size = _accumulate_story(
            accumulator, size, neighbor, fraction * neighbor_scale * graph.cosines[edge] ** 2
        )
    return size


@jit_inline
def _accumulate_story(accumulator: _Accumulator, size: int, story: Vector, fraction: float) -> int:
    """Add `fraction` * P(w|`story`) to `accumulator`, of `size` terms; return its new size."""
    length = 0
    for index in range(story.size):
        length += story.counts[index]
    for index in range(story.size):
        slot = find_slot(accumulator.table, story.terms[index])
        if accumulator.table[slot] == 0:
            accumulator.table[slot], accumulator.index_by_slot[slot] = story.terms[index], size
            new_entry, accumulator.slot_by_index[size] = accumulator.terms[size], slot
            new_entry.term = story.terms[index]
            new_entry.background = BACKGROUND_PROBABILITIES[story.surprisals[index]]
            new_entry.relevance = new_entry.weight = 0
            size += 1
        entry = accumulator.terms[accumulator.index_by_slot[slot]]
        entry.relevance += fraction * story.counts[index] / length
    return size


@jit_inline
def _extract_top_terms(accumulator: _Accumulator, size: int, model: Record) -> None:
    """Move the most probable of the `size` terms in `accumulator` to `model`.

    The story's own terms rank above all feedback terms, so they are always included.
    """
    for index in range(size):
        entry = accumulator.terms[index]
        accumulator.table[accumulator.slot_by_index[index]] = 0
        accumulator.rank_keys[index] = pack_rank_key(entry.relevance + (entry.weight > 0), index)
    model.size = partition_top_k(accumulator.rank_keys[:size], _MAX_MODEL_TERMS)
    for index in range(model.size):
        model.terms[index] = accumulator.terms[unpack_index(accumulator.rank_keys[index])]


@jit_entry_point
def _sum_shared_terms(
    models: Array, left_indices: Array, right_indices: Array, scores: Array, cosines: Array
) -> None:
    """Merge-join each pair of `models`, adding to `scores` and `cosines`, both (pair_count,)."""
    for pair in range(len(left_indices)):
        left, right, cursor = models[left_indices[pair]], models[right_indices[pair]], 0
        for index in range(left.size):
            entry = left.terms[index]
            while cursor < right.size and right.terms[cursor].term < entry.term:
                cursor += 1
            if cursor < right.size and right.terms[cursor].term == entry.term:
                scores[pair] += _compute_symmetric_lift(entry, right.terms[cursor])
                cosines[pair] += entry.weight * right.terms[cursor].weight


@jit_inline
def _compute_symmetric_lift(left: Record, right: Record) -> float:
    """Return p * lift(q) + q * lift(p), where p and q are P(w|R) in `left` and `right`.

    Ordering p and q makes the floating-point result independent of the argument order.
    """
    background = math.sqrt(left.background * right.background)
    low, high = min(left.relevance, right.relevance), max(left.relevance, right.relevance)
    low_term = low * compute_log_ratio_lift(high, background, SMOOTHING)
    return float(low_term + high * compute_log_ratio_lift(low, background, SMOOTHING))
