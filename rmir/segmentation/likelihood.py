"""Maximum-likelihood segmentation under a Dirichlet compound multinomial model of each story.

After n terms of a story, c of which are w, the next is w with probability (c + a P(w)) / (n + a).
P(w) is the background probability, and a is the concentration parameter.
"""

import math
from typing import NamedTuple

import numpy as np

from rmir.utils.jit import jit_entry_point
from rmir.utils.numeric import Array

MAX_STORY_TERMS = 2000  # bounds the search, so that time is linear in transcript length
_CONCENTRATION = 100.0  # a, the pseudo-count of the background model
_PRIOR_TERM_COUNT = 20_000.0  # pseudo-count of the general-language frequencies in P(w)
_MAX_REPEAT_COUNT = 16  # c is capped at this value


class LikelihoodTables(NamedTuple):
    """Precomputed log-likelihood ratios against the background model, in nats."""

    term_indices: Array  # (terms,): vocabulary index of each term of the transcript
    repeat_gains: Array  # (vocabulary, c): log(1 + c / (a P(w)))
    length_penalties: Array  # by story length: the sum of log(1 + n / a) over n < length


def build_likelihood_tables(terms: Array, frequencies: Array) -> LikelihoodTables:
    """Build the tables for the sequence `terms`, with general-language `frequencies` per term."""
    _, first_indices, term_indices, counts = np.unique(
        terms, return_index=True, return_inverse=True, return_counts=True
    )
    background = (counts + _PRIOR_TERM_COUNT * frequencies[first_indices]) / (
        len(terms) + _PRIOR_TERM_COUNT
    )
    repeat_gains = np.log1p(
        np.arange(_MAX_REPEAT_COUNT + 1) / (_CONCENTRATION * background[:, None])
    )
    length_penalties = np.log1p(
        np.arange(-1, MAX_STORY_TERMS).clip(min=0) / _CONCENTRATION
    ).cumsum()
    return LikelihoodTables(term_indices, repeat_gains.astype(np.float32), length_penalties)


def find_best_boundaries(tables: LikelihoodTables, term_offsets: Array, costs: Array) -> Array:
    """Return the indices of the best boundaries in `term_offsets`, including the first and last.

    The objective is the log likelihood under `tables` minus the boundaries' `costs`, in nats.
    """
    best_scores, backpointers = (
        np.full(len(term_offsets), -math.inf),
        np.zeros(len(term_offsets), np.int64),
    )
    best_scores[0] = 0
    _run_viterbi(
        tables,
        term_offsets,
        costs,
        np.zeros(len(tables.repeat_gains), np.int32),
        best_scores,
        backpointers,
    )
    boundaries = [len(term_offsets) - 1]
    while boundaries[-1]:
        boundaries.append(backpointers[boundaries[-1]])
    return np.array(boundaries[::-1])


@jit_entry_point
def _run_viterbi(
    tables: LikelihoodTables,
    term_offsets: Array,
    costs: Array,
    counts: Array,
    best_scores: Array,
    backpointers: Array,
) -> None:
    """Find the best segmentation that ends at each gap, by dynamic programming.

    Args:
        tables: The transcript's likelihood tables.
        term_offsets: (gaps,) ascending positions of the gaps, in terms.
        costs: (gaps,) cost of starting a story at each gap, in nats.
        counts: (vocabulary,) workspace, all zeros.
        best_scores: (gaps,) output in nats, initialized to 0 and then -inf.
        backpointers: (gaps,) output: the gap where the last story starts.
    """
    for start in range(len(term_offsets) - 1):
        score, end = best_scores[start] - costs[start], start + 1
        while (
            end < len(term_offsets) and term_offsets[end] - term_offsets[start] <= MAX_STORY_TERMS
        ):
            for offset in range(term_offsets[end - 1], term_offsets[end]):
                term = np.uint64(tables.term_indices[np.uint64(offset)])
                score += tables.repeat_gains[term, np.uint64(min(counts[term], _MAX_REPEAT_COUNT))]
                counts[term] += 1
            total_score = score - tables.length_penalties[term_offsets[end] - term_offsets[start]]
            if total_score > best_scores[end]:
                best_scores[end], backpointers[end] = total_score, start
            end += 1
        for offset in range(term_offsets[start], term_offsets[end - 1]):
            counts[np.uint64(tables.term_indices[np.uint64(offset)])] = 0
