"""Builds cluster models with their nearest external neighbors as feedback stories."""

import math
from typing import NamedTuple

import numpy as np

from rmir.detection.cluster_model import MAX_FEEDBACK_STORIES, TERM_ACCUMULATOR, build_cluster_model
from rmir.detection.partition import Partition, get_member_slice
from rmir.index.knn_graph import KnnGraph
from rmir.index.records import NEIGHBOR_COUNT, Vectors
from rmir.utils.jit import jit_entry_point, jit_inline
from rmir.utils.jit_collections import pack_rank_key, sort_top_k, unpack_index
from rmir.utils.numeric import Array, Record
from rmir.utils.parallel import run_in_parallel

_MIN_RECURRENCE_DAYS = 6.5
_MAX_FEEDBACK_WEIGHT = 0.4  # of one edge
# A near duplicate adds no new terms to a relevance model.
_MAX_FEEDBACK_COSINE, _DUPLICATE_DISCOUNT = 0.85, 0.15


class _Buffers(NamedTuple):
    accumulator: Array  # (1,) TERM_ACCUMULATOR
    rank_keys: Array  # (row_count + 1,)
    weight_by_row: Array  # (row_count,) sum of feedback weights; 0 between clusters
    feedback_rows: Array  # (MAX_FEEDBACK_STORIES,)
    feedback_weights: Array  # (MAX_FEEDBACK_STORIES,)


def build_models(
    vectors: Vectors,
    graph: KnnGraph,
    partition: Partition,
    labels: Array,
    models: Array,
    first_label: int = 0,
) -> None:
    """Write the CLUSTER_MODEL of each of `labels` to `models[label - first_label]`.

    `graph` and `partition` are over `vectors`, and `labels` is an int64 array.
    """

    def build_slice(start: int, end: int) -> None:
        buffers = _Buffers(
            np.zeros(1, TERM_ACCUMULATOR),
            np.empty(len(vectors) + 1, np.int64),
            np.zeros(len(vectors), np.float32),
            np.empty(MAX_FEEDBACK_STORIES, np.int32),
            np.empty(MAX_FEEDBACK_STORIES, np.float32),
        )
        _build_models(vectors, graph, partition, labels[start:end], models, first_label, buffers)

    run_in_parallel(build_slice, len(labels))


@jit_entry_point
def _build_models(
    vectors: Vectors,
    graph: KnnGraph,
    partition: Partition,
    labels: Array,
    models: Array,
    first_label: int,
    buffers: _Buffers,
) -> None:
    for index in range(len(labels)):
        model = models[labels[index] - first_label]
        members = partition.rows[get_member_slice(partition, labels[index])]
        external_count = _summarize_edges(model, graph, partition.labels, members, buffers)
        count = _select_feedback_stories(buffers, external_count, len(members))
        rows, weights = buffers.feedback_rows[:count], buffers.feedback_weights[:count]
        build_cluster_model(model, buffers.accumulator[0], vectors, members, rows, weights)


@jit_inline
def _summarize_edges(
    model: Record, graph: KnnGraph, labels: Array, members: Array, buffers: _Buffers
) -> int:
    """Write the edge statistics of `members` to `model`; return the external neighbor count.

    The external neighbors' rows go to `buffers.rank_keys`, their weights to `weight_by_row`.
    Masks replace branches, which would be unpredictable.
    """
    squared_sum = external_weight = cosine_sum = max_cosine = recurrence_sum = 0.0
    edge_count, external_count, label = 0, np.uint64(0), labels[members[0]]
    for index in range(len(members)):
        start, end = graph.offsets[members[index]], graph.offsets[members[index] + 1]
        edge_count += max(end - start, NEIGHBOR_COUNT)
        for edge in range(np.uint64(start), np.uint64(end)):
            neighbor = np.uint64(graph.targets[edge])
            cosine, gap_days = graph.cosines[edge], graph.gap_days[edge]
            is_recurrence = (gap_days > _MIN_RECURRENCE_DAYS) & (gap_days < math.inf)
            cosine_sum, squared_sum = cosine_sum + cosine, squared_sum + cosine * cosine
            recurrence_sum += cosine * cosine * np.float32(is_recurrence)
            cosine *= np.float32(labels[neighbor] != label)
            external_weight, max_cosine = external_weight + cosine * cosine, max(max_cosine, cosine)
            previous_weight = buffers.weight_by_row[neighbor]
            weight = np.float32(previous_weight + _compute_feedback_weight(cosine, gap_days))
            buffers.rank_keys[external_count], buffers.weight_by_row[neighbor] = neighbor, weight
            external_count += np.uint64((previous_weight == 0) & (weight > 0))
    model.internal_edge_weight = max(squared_sum - external_weight, 0.0)
    model.external_edge_weight, model.max_external_cosine = external_weight, max_cosine
    model.density, model.recurrence = cosine_sum / edge_count, recurrence_sum / edge_count
    return np.int64(external_count)  # type: ignore[return-value]


@jit_inline
def _compute_feedback_weight(cosine: float, gap_days: float) -> float:
    """Return a neighbor's squared `cosine`, halved at 2 `gap_days` (infinite if undated)."""
    weight = min(cosine * cosine, _MAX_FEEDBACK_WEIGHT)
    weight *= _DUPLICATE_DISCOUNT if cosine > _MAX_FEEDBACK_COSINE else 1.0
    return weight / (1 + gap_days / 2) if gap_days < math.inf else weight


@jit_inline
def _select_feedback_stories(buffers: _Buffers, external_count: int, member_count: int) -> int:
    """Move the heaviest neighbors of `_summarize_edges` to the feedback arrays; return their count.

    `external_count` is its result, for a cluster of `member_count` stories.
    """
    rank_keys, weight_by_row = buffers.rank_keys[:external_count], buffers.weight_by_row
    for index in range(external_count):
        rank_keys[index] = pack_rank_key(weight_by_row[rank_keys[index]], rank_keys[index])
    count = sort_top_k(rank_keys, MAX_FEEDBACK_STORIES)
    for index in range(count):
        buffers.feedback_rows[index] = row = unpack_index(rank_keys[index])
        buffers.feedback_weights[index] = weight_by_row[row] / member_count
    for index in range(external_count):
        weight_by_row[unpack_index(rank_keys[index])] = 0
    return count
