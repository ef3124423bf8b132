"""The centroids and relevance model of a track."""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rmir.index.records import Vectors
from rmir.storage.protocol import Store
from rmir.tracking.batches import compute_neighbor_weights, get_neighbor_edges, hash_terms
from rmir.tracking.definition import Scan
from rmir.tracking.description import compute_min_seed_coverage
from rmir.tracking.kernels.records import TERM, WEIGHT_SCALE
from rmir.utils.numeric import Array

MAX_EXAMPLES = 4
_MAX_STORIES_PER_TOPIC = 50  # in the topic centroid

type _Terms = tuple[Array, ...]  # hash buckets and weights, of one shape


class TrackModel(NamedTuple):
    positive_examples: Array  # sequence numbers of the examples and the positive feedback
    negative_examples: Array  # sequence numbers of the negative feedback
    events: Array  # event ids of the positive examples
    topics: Array  # their topic ids
    buckets: Array  # the distinct hash buckets of all terms
    terms: Array  # a TERM record for each of `buckets`
    cohesion: float  # the norm of the mean vector of the positive examples
    density: float  # the mean cosine between the positive examples and their neighbors
    topic_cohesion: float  # the same norm for the first refined stories in `topics`, or 0
    min_seed_coverage: float


def build_track_model(store: Store, scan: Scan) -> TrackModel:
    """Build the model of `scan.definition` from the vectors in `store`."""
    track = scan.definition
    positives = _read_nonempty_vectors(store, [*track.examples, *track.yes])
    negatives = _read_nonempty_vectors(store, track.no)
    if not len(positives) and not track.terms:
        positives = _read_nonempty_vectors(store, select_fallback_examples(store, scan))
    description_terms = tuple(np.array(track.terms, np.int64).reshape(-1, 2).T)
    query_terms = hash_terms(positives), description_terms

    edge_targets, cosines = get_neighbor_edges(positives)
    mixture_weights = compute_neighbor_weights(cosines * ~np.isin(edge_targets, track.no))
    neighbors, neighbor_indices = np.unique(edge_targets.ravel(), return_inverse=True)
    neighbor_buckets, neighbor_weights = hash_terms(store.get_vectors(neighbors))
    feedback_weights = np.bincount(neighbor_indices, mixture_weights.ravel(), len(neighbors))
    expansion_terms = neighbor_buckets, 2 * feedback_weights[:, None] * neighbor_weights

    assignments = store.get_assignments(positives["sequence_number"])
    refined_count = store.get_state().refined
    topic_members = {
        number
        for topic in np.unique(assignments["topic"])[-MAX_EXAMPLES:].tolist()
        for number in store.get_first_members("topic", topic, _MAX_STORIES_PER_TOPIC)
        if number < refined_count and number not in track.no
    }
    topic_terms = hash_terms(_read_nonempty_vectors(store, topic_members))
    buckets, terms = _build_term_table(
        centroid=query_terms,
        relevance=(*query_terms, expansion_terms),
        topic=(topic_terms,),
        negative=(hash_terms(negatives),),
        description=(description_terms,),
    )
    terms["is_description_name"] = np.isin(buckets, track.names)
    return TrackModel(
        positive_examples=positives["sequence_number"],
        negative_examples=negatives["sequence_number"],
        events=assignments["event"],
        topics=assignments["topic"],
        buckets=buckets,
        terms=terms,
        cohesion=_compute_cohesion(query_terms[0]),
        density=float(cosines.sum()) / max(cosines.size, 1),
        topic_cohesion=_compute_cohesion(topic_terms),
        min_seed_coverage=compute_min_seed_coverage(len(track.terms)),
    )


def select_fallback_examples(store: Store, scan: Scan) -> list[int]:
    """Return the top-scoring matches of `scan`, which replace examples that were all removed."""
    candidates = _read_nonempty_vectors(store, scan.scores)["sequence_number"].tolist()
    return sorted(heapq.nlargest(MAX_EXAMPLES, candidates, key=scan.scores.__getitem__))


def _read_nonempty_vectors(store: Store, sequence_numbers: Iterable[int]) -> Vectors:
    """Read the vectors at `sequence_numbers`, except tombstones and stories with no terms."""
    vectors = store.get_vectors(np.array(sorted(set(sequence_numbers)), np.int64))
    nonempty: Vectors = vectors[vectors["size"] > 0]
    return nonempty


def _build_term_table(**term_sets_by_field: Iterable[_Terms]) -> tuple[Array, Array]:
    """Return the distinct buckets and their TERM records. Each field is a normalized sum."""
    all_term_sets = [terms for term_sets in term_sets_by_field.values() for terms in term_sets]
    distinct_buckets = np.unique(np.concatenate([buckets.ravel() for buckets, _ in all_term_sets]))
    table = np.zeros(len(distinct_buckets), TERM)
    for field, term_sets in term_sets_by_field.items():
        for buckets, weights in term_sets:
            indices = np.searchsorted(distinct_buckets, buckets.ravel())
            table[field] += np.bincount(indices, weights.ravel(), len(table))
        table[field] /= max(float(np.linalg.norm(table[field])), 1e-9)
    return distinct_buckets, table


def _compute_cohesion(terms: _Terms) -> float:
    """Return the norm of the mean of the story vectors in `terms`, or 0 if there are none."""
    buckets, weights = terms
    sums = np.bincount(np.unique(buckets.ravel(), return_inverse=True)[1], weights.ravel())
    return float(np.linalg.norm(sums)) / (WEIGHT_SCALE * max(len(buckets), 1))
