"""Candidate generation from the k-NN graph, and candidate scoring, for both passes."""

import math
from typing import NamedTuple

import numpy as np

from rmir.detection.classifier import Classifier, compute_log_odds
from rmir.detection.features import FEATURE_NAMES, FEATURE_RECORD, set_rival_features
from rmir.index.knn_graph import KnnGraph
from rmir.utils.jit import jit_inline
from rmir.utils.jit_collections import offer_key, pack_rank_key, unpack_index
from rmir.utils.numeric import Array, Record

MAX_CANDIDATES = 4
NO_CANDIDATE_LOG_ODDS = -12.0  # the best log odds of a query without candidates
_MIN_RELATIVE_SCORE = 0.3  # as a fraction of the best candidate_score

# The aggregated edges from a query to one cluster.
EDGE_STATISTICS = np.dtype(
    [
        ("label", "i4"),
        ("edge_count", "i4"),
        ("weight_sum", "f4"),  # sum of cosine ** 2
        ("candidate_score", "f4"),  # the same, with each edge weighted by compute_time_weight
        ("best_cosine", "f4"),
        ("second_cosine", "f4"),
        ("best_gap_days", "f4"),  # of the edge with the best cosine
        ("min_gap_days", "f4"),
    ],
    align=True,
)


class ScoredCandidates(NamedTuple):
    """The candidates of each query, with their features and log odds. Training reads these."""

    labels: Array  # (query_count, MAX_CANDIDATES), padded with -1
    features: Array  # (query_count, MAX_CANDIDATES) FEATURE_RECORD
    feature_values: Array  # (query_count, MAX_CANDIDATES, feature_count) view of `features`
    log_odds_matrix: Array  # (query_count, MAX_CANDIDATES)
    best_index: Array  # (query_count,) column of the best candidate
    best_log_odds: Array  # (query_count,)

    def select_best(self, values: Array) -> Array:
        """Return the best candidates' entries of `values`, (query_count, MAX_CANDIDATES, ...)."""
        best_values: Array = values[np.arange(len(self.best_index)), self.best_index]
        return best_values


class EdgeBuffers(NamedTuple):
    """One thread's scratch buffers for `select_candidates`."""

    statistics: Array  # (row_count + 1,) EDGE_STATISTICS; the first has the query's internal edges
    position_by_label: Array  # (row_count,) 1-based position in `statistics`; 0 between calls
    rank_keys: Array  # (MAX_CANDIDATES,)


def allocate_candidates(query_count: int) -> ScoredCandidates:
    """Return the arrays for `query_count` queries, initialized to no candidates."""
    feature_values = np.zeros((query_count, MAX_CANDIDATES, len(FEATURE_NAMES)), np.float32)
    return ScoredCandidates(
        np.full((query_count, MAX_CANDIDATES), -1, np.int32),
        feature_values.view(FEATURE_RECORD).reshape(query_count, MAX_CANDIDATES),
        feature_values,
        np.zeros((query_count, MAX_CANDIDATES), np.float32),
        np.zeros(query_count, np.int64),
        np.full(query_count, NO_CANDIDATE_LOG_ODDS),
    )


def allocate_edge_buffers(row_count: int) -> EdgeBuffers:
    """Return the buffers for a graph of `row_count` rows."""
    return EdgeBuffers(
        np.empty(row_count + 1, EDGE_STATISTICS),
        np.zeros(row_count, np.int32),
        np.empty(MAX_CANDIDATES, np.int64),
    )


@jit_inline
def compute_time_weight(gap_days: np.float32) -> np.float32:
    """Return how much a match counts in ranking candidates: 4 at no gap, falling to 1."""
    return np.float32(1) + np.float32(6) / (np.float32(2) + gap_days)


@jit_inline
def select_candidates(
    graph: KnnGraph,
    labels: Array,
    members: Array,
    retrieved_labels: Array,
    buffers: EdgeBuffers,
    selected: Array,
) -> int:
    """Select a query's adjacent clusters by `candidate_score`; return the candidate count.

    Args:
        graph: The k-NN graph.
        labels: (row_count,) cluster labels.
        members: (member_count,) rows of the query.
        retrieved_labels: Further candidates, padded with -1. They replace the lowest-ranked ones
            if all slots are used.
        buffers: Scratch buffers.
        selected: (MAX_CANDIDATES,) output EDGE_STATISTICS, best first.
    """
    statistics, rank_keys = buffers.statistics, buffers.rank_keys
    cluster_count = _aggregate_edges(graph, labels, members, buffers)
    for rank in range(MAX_CANDIDATES):
        rank_keys[rank] = 0
    for index in range(1, cluster_count):
        offer_key(rank_keys, pack_rank_key(statistics[index].candidate_score, index))
    count = 0
    for rank in range(min(cluster_count - 1, MAX_CANDIDATES)):
        selected[rank] = statistics[unpack_index(rank_keys[rank])]
        count += selected[rank].candidate_score >= _MIN_RELATIVE_SCORE * selected[0].candidate_score
    count = _add_retrieved_candidates(retrieved_labels, buffers, selected, count)
    for index in range(cluster_count):
        buffers.position_by_label[statistics[index].label] = 0
    return count


@jit_inline
def _aggregate_edges(graph: KnnGraph, labels: Array, members: Array, buffers: EdgeBuffers) -> int:
    """Aggregate the edges of `members` by target cluster; return the cluster count, with their own.

    The next free record is reset for every edge, to avoid an unpredictable branch.
    """
    statistics, position_by_label, count = (
        buffers.statistics,
        buffers.position_by_label,
        np.uint64(1),
    )
    _reset_statistics(statistics[0], labels[members[0]])
    position_by_label[labels[members[0]]] = 1
    for index in range(len(members)):
        start, end = graph.offsets[members[index]], graph.offsets[members[index] + 1]
        for edge in range(np.uint64(start), np.uint64(end)):
            label = labels[np.uint64(graph.targets[edge])]
            _reset_statistics(statistics[count], label)
            position = np.uint64(position_by_label[np.uint64(label)])
            is_new = np.uint64(position == 0)
            count += is_new
            position_by_label[np.uint64(label)] = position = position + is_new * count
            edges = statistics[position - np.uint64(1)]
            _add_edge(edges, graph.cosines[edge], graph.gap_days[edge])
    return np.int64(count)  # type: ignore[return-value]


@jit_inline
def _reset_statistics(edges: Record, label: int) -> None:
    edges.label = label
    edges.edge_count = edges.weight_sum = edges.candidate_score = 0
    edges.best_cosine = edges.second_cosine = 0
    edges.min_gap_days = edges.best_gap_days = math.inf


@jit_inline
def _add_edge(edges: Record, cosine: np.float32, gap_days: np.float32) -> None:
    best_cosine, best_gap_days = edges.best_cosine, edges.best_gap_days
    edges.edge_count += 1
    edges.weight_sum += cosine * cosine
    edges.candidate_score += cosine * cosine * compute_time_weight(gap_days)
    edges.second_cosine = max(edges.second_cosine, min(best_cosine, cosine))
    edges.min_gap_days = min(edges.min_gap_days, gap_days)
    edges.best_gap_days = gap_days if cosine > best_cosine else best_gap_days
    edges.best_cosine = max(best_cosine, cosine)


@jit_inline
def _add_retrieved_candidates(
    retrieved_labels: Array, buffers: EdgeBuffers, selected: Array, count: int
) -> int:
    """Add `retrieved_labels` to `selected[:count]`; return the new count."""
    replaceable_count = count
    for index in range(len(retrieved_labels)):
        label, rank = retrieved_labels[index], 0
        while rank < count and selected[rank].label != label:
            rank += 1
        if label < 0 or rank < count:
            continue
        is_full = count == MAX_CANDIDATES
        count, replaceable_count = count + (not is_full), replaceable_count - is_full
        rank = replaceable_count if is_full else rank
        if buffers.position_by_label[label]:
            selected[rank] = buffers.statistics[buffers.position_by_label[label] - 1]
        else:
            _reset_statistics(selected[rank], label)
    return count


@jit_inline
def score_candidates(
    candidates: ScoredCandidates, query_index: int, candidate_count: int, classifier: Classifier
) -> None:
    """Apply `classifier` to row `query_index` of `candidates`, and record the best candidate.

    The features of the first `candidate_count` columns must already be computed.
    """
    set_rival_features(candidates.features[query_index, :candidate_count])
    for index in range(candidate_count):
        log_odds = compute_log_odds(classifier, candidates.feature_values[query_index, index])
        candidates.log_odds_matrix[query_index, index] = log_odds
        if index == 0 or log_odds > candidates.best_log_odds[query_index]:
            candidates.best_index[query_index] = index
            candidates.best_log_odds[query_index] = log_odds
