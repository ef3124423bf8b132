"""Loads a range of stories as hashed term vectors, with the earlier stories that scoring needs."""

from typing import NamedTuple

import numpy as np

from rmir.index.records import COSINE_STEP, MAX_TERMS, Vectors
from rmir.index.relevance_model import SELF_WEIGHT, compute_mixture_weights
from rmir.storage.protocol import Store
from rmir.tracking.kernels.records import WEIGHT_SCALE
from rmir.utils.numeric import Array

BUCKET_COUNT = 1 << 20  # feature hashing; collisions are rare among a model's few thousand terms


class ScoringBatch(NamedTuple):
    """Context rows followed by the rows to score, by ascending sequence number."""

    sequence_numbers: Array  # (rows,)
    events: Array  # (rows,)
    topics: Array  # (rows,)
    sizes: Array  # (rows,); the number of terms
    buckets: Array  # (rows, MAX_TERMS)
    weights: Array  # (rows, MAX_TERMS)
    flags: Array  # (rows, MAX_TERMS)
    neighbor_rows: Array  # (scored rows, NEIGHBOR_COUNT)
    cosines: Array  # (scored rows, NEIGHBOR_COUNT); 0 for a missing neighbor
    mixture_weights: Array  # (scored rows, NEIGHBOR_COUNT), in the story's relevance model

    @property
    def context_row_count(self) -> int:
        return len(self.sequence_numbers) - len(self.cosines)


def read_scoring_batch(
    store: Store, start: int, end: int, feedback_stories: Array, vectors: Vectors | None = None
) -> ScoringBatch:
    """Read the stories with sequence numbers in [`start`, `end`) for scoring.

    The context rows are their earlier neighbors and the sequence numbers in `feedback_stories`.
    `vectors` are the range's vectors, if the caller has read them.
    """
    scored = np.arange(start, end)
    vectors = store.get_vectors(scored) if vectors is None else vectors
    neighbors, cosines = get_neighbor_edges(vectors)
    context = np.union1d(neighbors[neighbors < start], feedback_stories[feedback_stories < start])
    sequence_numbers = np.concatenate([context, scored])
    context_vectors, assignments = (
        store.get_vectors(context),
        store.get_assignments(sequence_numbers),
    )
    context_buckets, context_weights = hash_terms(context_vectors)
    scored_buckets, scored_weights = hash_terms(vectors)
    return ScoringBatch(
        sequence_numbers,
        assignments["event"].copy(),
        assignments["topic"].copy(),
        np.concatenate([context_vectors["size"], vectors["size"]]),
        np.concatenate([context_buckets, scored_buckets]),
        np.concatenate([context_weights, scored_weights]),
        np.concatenate([context_vectors["flags"], vectors["flags"]]),
        np.searchsorted(sequence_numbers, neighbors),
        cosines,
        compute_neighbor_weights(cosines),
    )


def get_neighbor_edges(vectors: Vectors) -> tuple[Array, Array]:
    """Return the sequence numbers and cosines of the nearest neighbors stored in `vectors`.

    Both have shape (stories, NEIGHBOR_COUNT). A missing neighbor is a self-loop with cosine 0.
    """
    offsets = vectors["neighbor_offsets"]
    neighbors = vectors["sequence_number"][:, None] - offsets
    return neighbors, (offsets > 0) * COSINE_STEP * vectors["cosines"]


def compute_neighbor_weights(cosines: Array) -> Array:
    """Return each neighbor's weight in its story's relevance model, by row of `cosines`."""
    _, scales = compute_mixture_weights((cosines**2).sum(axis=1, keepdims=True), 0.0, SELF_WEIGHT)
    weights: Array = scales * cosines**2
    return weights


def hash_terms(vectors: Vectors) -> tuple[Array, Array]:
    """Return the hash buckets and integer weights of `vectors`, both (stories, MAX_TERMS)."""
    is_used = np.arange(MAX_TERMS) < vectors["size"][:, None]
    scales = WEIGHT_SCALE * vectors["inverse_norm"][:, None]
    weights = np.rint(is_used * vectors["weights"] * scales)
    return (vectors["terms"] % BUCKET_COUNT).astype(np.int32), weights.astype(np.int32)
