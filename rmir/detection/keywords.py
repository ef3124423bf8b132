"""Each cluster's medoid, and the keywords that discriminate it from its parent cluster."""

from typing import NamedTuple

import numpy as np

from rmir.analysis.term_flags import IN_TITLE, IS_NUMBER
from rmir.detection.cluster_model import (
    CLUSTER_MODEL,
    MAX_MODEL_TERMS,
    MAX_SAMPLED_MEMBERS,
    TERM_ACCUMULATOR,
    build_cluster_model,
)
from rmir.detection.features import TERM_LOOKUP, clear_lookup, fill_lookup
from rmir.detection.partition import Partition, get_member_slice
from rmir.index.records import SURFACE_FORM_UNITS, Vector, Vectors
from rmir.utils.jit import jit_entry_point, jit_inline
from rmir.utils.jit_collections import find_slot, offer_key, pack_rank_key, unpack_index
from rmir.utils.numeric import Array, Record

KEYWORD_COUNT = 6
_SPACE, _NEWLINE = ord(" "), ord("\n")
_CLUSTER, _PARENT = 0, 1  # indices into _Buffers.models and _Buffers.lookups
# A surface form with its trailing space: vectors[row].surface_forms[start:end]. None if end is 0.
_SPAN = np.dtype([("row", "i4"), ("start", "i4"), ("end", "i4")])


class ClusterDescriptions(NamedTuple):
    medoids: Array  # (cluster_count,) rows
    keywords: list[list[str]]


class _Buffers(NamedTuple):
    models: Array  # (2,) CLUSTER_MODEL
    lookups: Array  # (2,) TERM_LOOKUP
    spans: Array  # (MAX_MODEL_TERMS,) _SPAN of each term of the cluster's model
    text: Array  # UTF-16 output, with one line of keywords for each cluster
    accumulator: Array  # (1,) TERM_ACCUMULATOR
    rank_keys: Array  # (KEYWORD_COUNT,)
    no_weights: Array  # (0,)


def describe_clusters(
    vectors: Vectors, partition: Partition, labels: Array, parents: Partition
) -> ClusterDescriptions:
    """Return the medoid and the keywords of each cluster in `labels`.

    Args:
        vectors: (row_count,) VECTOR records.
        partition: The clusters.
        labels: (cluster_count,) labels in `partition`, with each parent's children adjacent.
        parents: The coarser partition against which keywords are scored.
    """
    buffers = _Buffers(
        np.zeros(2, CLUSTER_MODEL),
        np.zeros(2, TERM_LOOKUP),
        np.zeros(MAX_MODEL_TERMS, _SPAN),
        np.empty(len(labels) * (KEYWORD_COUNT * SURFACE_FORM_UNITS + 1), np.uint16),
        np.zeros(1, TERM_ACCUMULATOR),
        np.empty(KEYWORD_COUNT, np.int64),
        np.empty(0, np.float32),
    )
    medoids = np.zeros(len(labels), np.int64)
    length = _write_descriptions(vectors, partition, labels, parents, buffers, medoids)
    lines = buffers.text[:length].tobytes().decode("utf-16-le").split("\n")[:-1]
    return ClusterDescriptions(medoids, [line.split() for line in lines])


@jit_entry_point
def _write_descriptions(
    vectors: Vectors,
    partition: Partition,
    labels: Array,
    parents: Partition,
    buffers: _Buffers,
    medoids: Array,
) -> int:
    """Fill `medoids` and `buffers.text` for `labels`; return the text length in UTF-16 units."""
    length, parent = 0, -1
    for index in range(len(labels)):
        label = labels[index]
        if parents.labels[label] != parent:
            parent = parents.labels[label]
            _load_model(buffers, _PARENT, vectors, parents.rows[get_member_slice(parents, parent)])
        members = partition.rows[get_member_slice(partition, label)]
        _load_model(buffers, _CLUSTER, vectors, members)
        medoids[index] = _scan_members(buffers, vectors, members)
        length = _write_keywords(buffers, vectors, length)
    return length


@jit_inline
def _load_model(buffers: _Buffers, model_index: int, vectors: Vectors, members: Array) -> None:
    model, lookup = buffers.models[model_index], buffers.lookups[model_index]
    clear_lookup(lookup, model)
    accumulator = buffers.accumulator[0]
    build_cluster_model(model, accumulator, vectors, members, members[:0], buffers.no_weights)
    fill_lookup(lookup, model)


@jit_inline
def _scan_members(buffers: _Buffers, vectors: Vectors, members: Array) -> int:
    """Fill `buffers.spans` from a sample of `members`; return the row of the sample's medoid."""
    for term_index in range(buffers.models[_CLUSTER].size):
        buffers.spans[term_index].end = 0
    sample_size = min(len(members), MAX_SAMPLED_MEMBERS)
    medoid, best_similarity = members[0], 0.0
    for index in range(sample_size):
        row = members[index * len(members) // sample_size]
        _record_spans(buffers, vectors[row], row)
        similarity = _compute_centroid_similarity(buffers, vectors[row])
        if similarity > best_similarity * 1.0001:  # near ties go to the earliest story
            medoid, best_similarity = row, similarity
    return int(medoid)


@jit_inline
def _compute_centroid_similarity(buffers: _Buffers, story: Vector) -> float:
    """Return the dot product of `story` and the centroid in `buffers`, with title terms tripled."""
    total = 0.0
    for index in range(story.size):
        weight = _get_term_weight(
            buffers.models[_CLUSTER], buffers.lookups[_CLUSTER], story.terms[index]
        )
        total += weight * story.weights[index] * (3 if story.flags[index] & IN_TITLE else 1)
    return float(total * story.inverse_norm)


@jit_inline
def _get_term_weight(model: Record, lookup: Record, term: int) -> float:
    slot = find_slot(lookup.table, term)
    return float(model.weights[lookup.index_by_slot[slot]]) if lookup.table[slot] else 0.0


@jit_inline
def _record_spans(buffers: _Buffers, story: Vector, row: int) -> None:
    lookup, term_index, start = buffers.lookups[_CLUSTER], 0, 0
    for end in range(SURFACE_FORM_UNITS):
        if story.surface_forms[end] == _SPACE:
            slot = find_slot(lookup.table, story.terms[term_index])
            span = buffers.spans[lookup.index_by_slot[slot]]
            if lookup.table[slot] and span.end == 0:
                span.row, span.start, span.end = row, start, end + 1
            term_index, start = term_index + 1, end + 1


@jit_inline
def _write_keywords(buffers: _Buffers, vectors: Vectors, offset: int) -> int:
    """Write one line of keywords to `buffers.text` at `offset`; return the next offset."""
    rank_keys, count = buffers.rank_keys, 0
    for rank in range(KEYWORD_COUNT):
        rank_keys[rank] = 0
    for term_index in range(buffers.models[_CLUSTER].size):
        if buffers.spans[term_index].end:
            offer_key(rank_keys, pack_rank_key(_score_keyword(buffers, term_index), term_index))
            count += 1
    for rank in range(min(count, KEYWORD_COUNT)):
        span = buffers.spans[unpack_index(rank_keys[rank])]
        for index in range(span.start, span.end):
            buffers.text[offset] = vectors[span.row].surface_forms[index]
            offset += 1
    buffers.text[offset] = _NEWLINE
    return offset + 1


@jit_inline
def _score_keyword(buffers: _Buffers, term_index: int) -> float:
    """Return w - 0.6 * min(w, parent's w), where w is the centroid weight at `term_index`.

    Numbers and single characters are seldom discriminative, so they score 0.3 of that.
    """
    model, span = buffers.models[_CLUSTER], buffers.spans[term_index]
    weight = model.weights[term_index]
    parent_weight = _get_term_weight(
        buffers.models[_PARENT], buffers.lookups[_PARENT], model.terms[term_index]
    )
    weight -= 0.6 * min(weight, parent_weight)
    is_weak = model.flags[term_index] & IS_NUMBER or span.end - span.start == 2
    return float(weight * (0.3 if is_weak else 1.0))
