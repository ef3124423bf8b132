"""A sparse matrix of term weights, with one row per story or cluster."""

from typing import NamedTuple

import numpy as np

from rmir.utils.numeric import Array

TERM_BITS = 32
# Added to the flags of analysis/term_flags.py. An alternative spelling is not part of a row's norm.
IS_LISTED_NAME, IS_ALTERNATIVE, IS_LATIN = 32, 64, 128


class TermMatrix(NamedTuple):
    """The entries of a matrix, sorted by row and then by term."""

    offsets: Array  # (row_count + 1,)
    rows: Array  # (entry_count,) like the remaining fields
    terms: Array
    weights: Array  # each row has unit L2 norm
    flags: Array
    surprisals: Array  # -log P(w), in nats

    @property
    def row_count(self) -> int:
        return len(self.offsets) - 1

    def sum_by_row(self, values: Array) -> Array:
        return np.bincount(self.rows, values, self.row_count)


def build_term_matrix(
    row_count: int, rows: Array, terms: Array, weights: Array, flags: Array, surprisals: Array
) -> TermMatrix:
    """Sum the `weights` of equal `rows` and `terms`, and normalize each row.

    The arrays are parallel. A term keeps the flags and the surprisal of its first entry.
    """
    keys = rows.astype(np.int64) << TERM_BITS | terms
    order = np.argsort(keys, stable=True)
    starts = find_run_starts(keys[order])
    first = order[starts]
    rows, terms, flags = rows[first], terms[first].astype(np.int64), flags[first]
    weights = np.add.reduceat(weights[order], starts)
    norms = np.sqrt(np.bincount(rows, weights**2 * (flags & IS_ALTERNATIVE == 0), row_count))
    offsets = np.searchsorted(rows, np.arange(row_count + 1))
    return TermMatrix(offsets, rows, terms, weights / norms[rows], flags, surprisals[first])


def merge_rows(matrix: TermMatrix, groups: Array, max_terms: int) -> TermMatrix:
    """Return the centroid of each of `groups`, (row_count,) from 0, cut to its top `max_terms`."""
    merged = build_term_matrix(int(groups.max()) + 1, groups[matrix.rows], *matrix[2:])
    order, ranks = rank_within_rows(merged.rows, merged.weights)
    selected = np.sort(order[ranks < max_terms])
    offsets = np.append(0, np.minimum(np.diff(merged.offsets), max_terms).cumsum())
    return TermMatrix(offsets, *(column[selected] for column in merged[1:]))


def rank_within_rows(rows: Array, weights: Array) -> tuple[Array, Array]:
    """Return the order of the entries by ascending `rows` and descending `weights`, and the ranks.

    `rows` is sorted. The second array is the rank within its row of each entry of the order.
    """
    # One sort of packed keys is several times faster than a lexicographic argsort.
    indices = np.arange(len(rows))
    row_starts = np.append(0, np.bincount(rows).cumsum())[rows]
    ranks = indices - row_starts
    quantized = (weights.clip(max=4) * 1000).astype(np.int64)
    keys = rows.astype(np.int64) << 40 | (4095 - quantized) << 28 | ranks
    keys.sort()
    return row_starts + (keys & (1 << 28) - 1), ranks


def expand_ranges(offsets: Array, selected: Array) -> tuple[Array, Array]:
    """Return every index in the ranges `selected` of `offsets`, after its index in `selected`."""
    starts = offsets[selected]
    lengths = offsets[selected + 1] - starts
    owners = np.repeat(np.arange(len(selected)), lengths)
    return owners, np.arange(len(owners)) + (starts - lengths.cumsum() + lengths)[owners]


def find_run_starts(values: Array) -> Array:
    """Return the index at which each run of equal `values` starts."""
    return np.flatnonzero(np.diff(values, prepend=values[:1] - 1))
