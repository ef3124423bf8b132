"""Retrieves merge candidates for large clusters, with their relevance models as queries.

In a large event, each story's k nearest neighbors are near duplicates from its own cluster, so the
k-NN graph may have no edge to the event's other clusters.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rmir.detection.candidates import compute_time_weight
from rmir.detection.cluster_model import MAX_MODEL_TERMS
from rmir.detection.partition import Partition
from rmir.index.inverted_index import InvertedIndex, build_index
from rmir.index.knn_graph import SECONDS_PER_DAY
from rmir.index.records import MAX_QUERY_TERMS, Vectors
from rmir.utils.jit import jit_entry_point, jit_inline
from rmir.utils.jit_collections import (
    find_slot,
    offer_key,
    pack_rank_key,
    select_top_k,
    unpack_index,
)
from rmir.utils.numeric import Array, Record
from rmir.utils.parallel import run_in_parallel

RETRIEVED_COUNT = 2
_MIN_QUERY_SIZE = 8  # stories; a smaller cluster has enough external edges
_MIN_GROWTH = 1.5  # a cluster that has grown less keeps its results
_MAX_POSTINGS = 1000  # a more frequent term costs most of the time and ranks poorly
_TYPICAL_MEMBER_COSINE = 0.2  # estimates a centroid's norm from its size


class _Collection(NamedTuple):
    inverted_index: InvertedIndex
    inverse_norms: Array  # (row_count,)
    times: Array  # (row_count,) Unix seconds, or NaN


class _Buffers(NamedTuple):
    scores: Array  # (row_count,) by label; 0 between queries
    matches: Array  # (row_count + 1,) the labels with a score
    term_indices: Array  # (MAX_MODEL_TERMS + 1,)
    rank_keys: Array  # (RETRIEVED_COUNT,)


class ClusterRetriever:
    """Searches an inverted index of `vectors`, which is built on first use."""

    def __init__(self, vectors: Vectors) -> None:
        self._vectors = vectors
        # By label: the cluster's size at its last search, and a row of each result, or -1.
        self._searched_sizes = np.zeros(len(vectors), np.int64)
        self._results = np.full((len(vectors), RETRIEVED_COUNT), -1, np.int32)

    @cached_property
    def _collection(self) -> _Collection:
        vectors = self._vectors
        return _Collection(
            build_index(vectors), vectors["inverse_norm"].copy(), vectors["time"].copy()
        )

    def retrieve_clusters(self, partition: Partition, models: Array, query_labels: Array) -> Array:
        """Return (query_count, RETRIEVED_COUNT) labels of other clusters, padded with -1.

        A query is searched again only if it has grown by _MIN_GROWTH or absorbed a result.

        Args:
            partition: The clusters, which have only merged since the last call.
            models: (row_count,) CLUSTER_MODEL by label, current for the queries.
            query_labels: (query_count,) the clusters to find candidates for.
        """
        labels, sizes = partition.labels, np.diff(partition.offsets)
        queries = query_labels[sizes[query_labels] >= _MIN_QUERY_SIZE]
        is_outdated = sizes[queries] >= _MIN_GROWTH * self._searched_sizes[queries]
        is_outdated |= (self._get_results(labels, queries) == queries[:, None]).any(axis=1)
        if is_outdated.any():
            self._update_results(labels, sizes, models, queries[is_outdated])
        return self._get_results(labels, query_labels)

    def _update_results(self, labels: Array, sizes: Array, models: Array, queries: Array) -> None:
        """Search for the clusters `queries`. `sizes` has the member count by label."""
        collection = self._collection  # built here, so that the threads share one

        def search_slice(start: int, end: int) -> None:
            buffers = _Buffers(
                np.zeros(len(labels), np.float32),
                np.empty(len(labels) + 1, np.int32),
                np.empty(MAX_MODEL_TERMS + 1, np.uint16),
                np.empty(RETRIEVED_COUNT, np.int64),
            )
            _search_clusters(
                collection, labels, sizes, models, queries[start:end], self._results, buffers
            )

        run_in_parallel(search_slice, len(queries))
        self._searched_sizes[queries] = sizes[queries]

    def _get_results(self, labels: Array, query_labels: Array) -> Array:
        rows = self._results[query_labels]
        return np.where(rows < 0, rows, labels[rows])


@jit_entry_point
def _search_clusters(
    collection: _Collection,
    labels: Array,
    sizes: Array,
    models: Array,
    query_labels: Array,
    results: Array,
    buffers: _Buffers,
) -> None:
    """Fill `results[label]` for each of `query_labels`; see `retrieve_clusters`.

    Clusters rank by the estimated cosine between their centroid and the query's relevance model.
    """
    scores, rank_keys = buffers.scores, buffers.rank_keys
    for position in range(len(query_labels)):
        query_label = query_labels[position]
        match_count = _accumulate_scores(collection, labels, models[query_label], buffers)
        for rank in range(RETRIEVED_COUNT):
            rank_keys[rank] = 0
        for index in range(match_count):
            label = buffers.matches[index]
            squared_norm = sizes[label] * (1 + (sizes[label] - 1) * _TYPICAL_MEMBER_COSINE)
            if label != query_label:
                offer_key(rank_keys, pack_rank_key(scores[label] ** 2 / squared_norm, label))
            scores[label] = 0
        for rank in range(RETRIEVED_COUNT):
            results[query_label, rank] = unpack_index(rank_keys[rank]) if rank_keys[rank] else -1


@jit_inline
def _accumulate_scores(
    collection: _Collection, labels: Array, query: Record, buffers: _Buffers
) -> int:
    """Sum the time-weighted dot products of the model `query` with the stories, by cluster.

    Returns the number of matching clusters, whose labels are written to `buffers.matches`.
    """
    index, match_count = collection.inverted_index, np.uint64(0)
    relevance = query.relevance[: query.size]
    for rank in range(select_top_k(relevance, MAX_QUERY_TERMS, buffers.term_indices)):
        term_index = buffers.term_indices[rank]
        slot = np.int64(find_slot(index.terms, query.terms[term_index]))
        start, end = index.offsets[slot], index.offsets[slot + 1]
        if end - start > max(_MAX_POSTINGS, 4 * query.story_count):
            continue
        term_weight, time = relevance[term_index], query.mean_time
        for offset in range(np.uint64(start), np.uint64(end)):
            posting = index.postings[offset]
            row = np.uint64(posting >> 8)
            gap_days = np.float32(abs(collection.times[row] - time) / SECONDS_PER_DAY)
            weight = np.float32(posting & 255) * collection.inverse_norms[row] * term_weight
            weight *= np.float32(1) if math.isnan(gap_days) else compute_time_weight(gap_days)
            label = np.uint64(labels[row])
            score = buffers.scores[label]
            buffers.matches[match_count], buffers.scores[label] = label, score + weight
            match_count += np.uint64((score == 0) & (weight > 0))
    return np.int64(match_count)  # type: ignore[return-value]
