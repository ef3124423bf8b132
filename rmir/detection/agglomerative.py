"""Agglomerative clustering in rounds, in descending order of log odds, for events and topics."""

from collections.abc import Callable

import numpy as np

from rmir.detection.candidates import (
    EDGE_STATISTICS,
    MAX_CANDIDATES,
    EdgeBuffers,
    ScoredCandidates,
    allocate_candidates,
    allocate_edge_buffers,
    score_candidates,
    select_candidates,
)
from rmir.detection.classifier import Classifier
from rmir.detection.cluster_model import CLUSTER_MODEL, prefetch_model
from rmir.detection.cluster_retrieval import ClusterRetriever
from rmir.detection.features import TERM_LOOKUP, clear_lookup, compute_features, fill_lookup
from rmir.detection.partition import Partition, build_partition, get_member_slice
from rmir.detection.relevance_feedback import build_models
from rmir.index.knn_graph import KnnGraph
from rmir.index.records import Vectors
from rmir.utils.jit import jit_entry_point
from rmir.utils.numeric import Array
from rmir.utils.parallel import run_in_parallel

_MERGE_THRESHOLDS = (2.5, 1.7, 1.0, 0.5)  # log odds required in the first rounds; 0 afterwards
_MAX_ROUNDS = 40
_MIN_RETRY_LOG_ODDS = -1.5  # below this, a change in the target does not trigger rescoring

# (labels, query_labels, candidates)
type RoundObserver = Callable[[Array, Array, ScoredCandidates], None]
# (labels, query_labels, targets) -> the query labels that may merge
type MergeFilter = Callable[[Array, Array, Array], Array]


class AgglomerativeClusterer:
    """Merges the clusters of one block, and caches their models between rounds and levels.

    Args:
        vectors: (row_count,) VECTOR records.
        graph: The undirected k-NN graph over `vectors`.
    """

    def __init__(self, vectors: Vectors, graph: KnnGraph) -> None:
        self._vectors, self._graph = vectors, graph
        self._models = np.zeros(len(vectors), CLUSTER_MODEL)  # by label
        self._is_stale = np.ones(len(vectors), np.bool_)  # by label
        self._labels = np.arange(len(vectors), dtype=np.int32)
        self._retriever = ClusterRetriever(vectors)

    def merge_clusters(
        self,
        labels: Array,
        is_row_active: Array,
        classifier: Classifier,
        observer: RoundObserver | None = None,
        merge_filter: MergeFilter | None = None,
    ) -> Array:
        """Merge until no candidate has positive log odds, or for _MAX_ROUNDS; return the labels.

        A cluster is rescored when its members change or those of its best candidate do.

        Args:
            labels: (row_count,) the initial clusters.
            is_row_active: (row_count,) mask. Only a cluster with an active row is a query.
            classifier: Scores a pair of clusters.
            observer: Called with each round's scored candidates.
            merge_filter: Removes forbidden merges in each round.
        """
        targets, log_odds = np.arange(len(labels), dtype=np.int32), np.full(len(labels), np.inf)
        for round_number in range(_MAX_ROUNDS):
            partition, is_changed = build_partition(labels), self._update_labels(labels)
            is_active = np.zeros(len(labels), np.bool_)
            is_active[labels[is_row_active]] = True
            needs_retry = is_changed[labels[targets]] & (log_odds > _MIN_RETRY_LOG_ODDS)
            query_labels = np.flatnonzero(
                is_active & (is_changed | needs_retry | np.isinf(log_odds))
            )
            targets[query_labels], log_odds[query_labels] = self._score_queries(
                partition, query_labels, classifier, observer
            )
            threshold = (
                _MERGE_THRESHOLDS[round_number] if round_number < len(_MERGE_THRESHOLDS) else 0.0
            )
            accepted = np.flatnonzero(is_active & (log_odds > threshold))
            accepted = accepted[np.argsort(-log_odds[accepted], stable=True)]
            if merge_filter:
                accepted = merge_filter(labels, accepted, targets)
            if not len(accepted) and threshold == 0:
                break
            labels = _apply_merges(partition, accepted, targets)
        return labels

    def _update_labels(self, labels: Array) -> Array:
        """Record `labels`; return a mask, by label, of the clusters whose members changed."""
        is_changed, is_moved = np.zeros(len(labels), np.bool_), labels != self._labels
        is_changed[labels[is_moved]] = is_changed[self._labels[is_moved]] = True
        self._labels, self._is_stale = labels, self._is_stale | is_changed
        return is_changed

    def _refresh_models(self, partition: Partition, labels: Array) -> None:
        """Rebuild the stale models among the clusters `labels` of `partition`.

        Skipping the rest keeps an incremental run cheap.
        """
        is_needed = np.zeros_like(self._is_stale)
        is_needed[labels] = True
        stale_labels = np.flatnonzero(is_needed & self._is_stale)
        build_models(self._vectors, self._graph, partition, stale_labels, self._models)
        self._is_stale[stale_labels] = False

    def _find_candidates(self, partition: Partition, query_labels: Array) -> Array:
        """Return (query_count, MAX_CANDIDATES) EDGE_STATISTICS, padded with the label -1.

        They are the adjacent and the retrieved clusters, and their models are made current.
        """
        self._refresh_models(partition, query_labels)
        retrieved = self._retriever.retrieve_clusters(partition, self._models, query_labels)
        edges = np.empty((len(query_labels), MAX_CANDIDATES), EDGE_STATISTICS)

        def select_slice(start: int, end: int) -> None:
            rows, buffers = slice(start, end), allocate_edge_buffers(len(partition.labels))
            _select_merge_candidates(
                self._graph, partition, query_labels[rows], retrieved[rows], buffers, edges[rows]
            )

        run_in_parallel(select_slice, len(query_labels))
        self._refresh_models(partition, edges["label"][edges["label"] >= 0])
        return edges

    def _score_queries(
        self,
        partition: Partition,
        query_labels: Array,
        classifier: Classifier,
        observer: RoundObserver | None,
    ) -> tuple[Array, Array]:
        """Return the best candidate of each of `query_labels`, or else itself, and its log odds."""
        edges = self._find_candidates(partition, query_labels)
        targets, log_odds = np.empty_like(query_labels), np.empty(len(query_labels))

        def score_slice(start: int, end: int) -> ScoredCandidates:
            rows, candidates = slice(start, end), allocate_candidates(end - start)
            lookups = np.zeros(1, TERM_LOOKUP)
            _score_merge_candidates(
                self._models, query_labels[rows], edges[rows], classifier, lookups, candidates
            )
            targets[rows] = candidates.select_best(candidates.labels)
            log_odds[rows] = candidates.best_log_odds
            return candidates if observer else allocate_candidates(0)  # the features are large

        slices = run_in_parallel(score_slice, len(query_labels))
        if observer:
            fields = zip(allocate_candidates(0), *slices, strict=True)
            observer(partition.labels, query_labels, ScoredCandidates(*map(np.concatenate, fields)))
        return np.where(targets < 0, query_labels, targets), log_odds


def _apply_merges(partition: Partition, query_labels: Array, targets: Array) -> Array:
    """Return the labels of `partition` after merging `query_labels` with their `targets`."""
    sizes = np.diff(partition.offsets)
    roots = np.arange(len(sizes), dtype=np.int32)
    _union_pairs(query_labels, targets, sizes, roots, np.zeros_like(sizes))
    first_rows = np.arange(len(sizes), dtype=np.int32)
    np.minimum.at(first_rows, roots, first_rows.copy())
    labels: Array = first_rows[roots[partition.labels]]
    return labels


@jit_entry_point
def _union_pairs(
    query_labels: Array, targets: Array, sizes: Array, roots: Array, added_sizes: Array
) -> None:
    """Merge the smaller cluster of each pair into the larger.

    A pair is skipped if earlier merges of this round invalidate its score: the smaller cluster
    must be unchanged, and the larger at most doubles.

    Args:
        query_labels: (query_count,) in order of priority.
        targets: (row_count,) merge target by label.
        sizes: (row_count,) member count by label.
        roots: (row_count,) the identity on entry; each label's root on return.
        added_sizes: (row_count,) zeroed scratch buffer.
    """
    for label in query_labels:
        child, root = label, np.int64(targets[label])
        if sizes[child] > sizes[root]:
            child, root = root, child
        is_valid = roots[child] == child and roots[root] == root and added_sizes[child] == 0
        if is_valid and added_sizes[root] + sizes[child] <= sizes[root]:
            roots[child] = root
            added_sizes[root] += sizes[child]


@jit_entry_point
def _select_merge_candidates(
    graph: KnnGraph,
    partition: Partition,
    query_labels: Array,
    retrieved_labels: Array,
    buffers: EdgeBuffers,
    edges: Array,
) -> None:
    """Fill the result of `_find_candidates`, `edges`, with one row for each of `query_labels`."""
    for index in range(len(query_labels)):
        members = partition.rows[get_member_slice(partition, query_labels[index])]
        count = select_candidates(
            graph, partition.labels, members, retrieved_labels[index], buffers, edges[index]
        )
        for rank in range(count, MAX_CANDIDATES):
            edges[index, rank].label = -1


@jit_entry_point
def _score_merge_candidates(
    models: Array,
    query_labels: Array,
    edges: Array,
    classifier: Classifier,
    lookups: Array,
    candidates: ScoredCandidates,
) -> None:
    """Fill `candidates` for `query_labels`, whose `edges` are the result of `_find_candidates`.

    `models` is indexed by label, and `lookups` is a (1,) zeroed TERM_LOOKUP.
    """
    for index in range(len(query_labels)):
        query, next_index = models[query_labels[index]], min(index + 1, len(query_labels) - 1)
        prefetch_model(models[query_labels[next_index]])
        fill_lookup(lookups[0], query)
        count = 0
        for rank in range(MAX_CANDIDATES):
            if edges[next_index, rank].label >= 0:
                prefetch_model(models[edges[next_index, rank].label])
            candidates.labels[index, rank] = label = edges[index, rank].label
            if label >= 0:
                features, count = candidates.features[index, rank], count + 1
                compute_features(features, query, models[label], edges[index, rank], lookups[0])
        clear_lookup(lookups[0], query)
        score_candidates(candidates, index, count, classifier)
