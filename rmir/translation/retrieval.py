"""Retrieves candidates in the other language from the inverted index, with translated queries."""

import numpy as np

from rmir.index.inverted_index import build_index, search_index
from rmir.index.knn_graph import build_directed_graph
from rmir.index.records import MAX_QUERY_TERMS, MAX_TERMS, PACKED_VECTOR, VECTOR, Vectors
from rmir.translation.term_matrix import (
    TERM_BITS,
    TermMatrix,
    expand_ranges,
    find_run_starts,
    rank_within_rows,
)
from rmir.translation.translator import TranslationTable
from rmir.utils.numeric import Array

CANDIDATE_COUNT = 5
_ROW_BITS = 24
_WEIGHT_SCALE = 255  # the same for all rows, so that the index ranks by cosine


def translate_matrix(chinese: TermMatrix, table: TranslationTable) -> Vectors:
    """Return the rows of `chinese` as vectors of English terms, through `table`."""
    entries, links = expand_ranges(table.offsets, np.searchsorted(table.sources, chinese.terms))
    weights = (chinese.weights[entries] * table.weights[links]).clip(max=1) * _WEIGHT_SCALE
    # Each weight is packed below its row and term, so that one sort groups the duplicates.
    keys = chinese.rows[entries].astype(np.int64) << TERM_BITS | table.targets[links]
    packed = np.sort(keys << 8 | np.rint(weights).astype(np.int64))
    starts = find_run_starts(packed >> 8)
    keys, sums = packed[starts] >> 8, np.add.reduceat(packed & 255, starts)
    terms = keys & (1 << TERM_BITS) - 1
    return _build_vectors(chinese.row_count, keys >> TERM_BITS, terms, sums / _WEIGHT_SCALE)


def to_vectors(english: TermMatrix) -> Vectors:
    """Return the rows of `english` as vectors that are comparable with translated ones."""
    return _build_vectors(english.row_count, english.rows, english.terms, english.weights)


def _build_vectors(row_count: int, rows: Array, terms: Array, weights: Array) -> Vectors:
    order, ranks = rank_within_rows(rows, weights)
    order, ranks = order[ranks < MAX_TERMS], ranks[ranks < MAX_TERMS]
    vectors, rows = np.zeros(row_count, VECTOR), rows[order]
    vectors["terms"][rows, ranks] = terms[order]
    vectors["weights"][rows, ranks] = np.rint(weights[order] * _WEIGHT_SCALE).clip(1, 255)
    vectors["size"] = np.bincount(rows, minlength=row_count)
    vectors["inverse_norm"] = 1 / _WEIGHT_SCALE
    return vectors


class CandidateIndex:
    """An index over `vectors`, whose first `chinese_count` rows are translated from Chinese."""

    def __init__(self, vectors: Vectors, chinese_count: int) -> None:
        self._vectors, self._index = vectors, build_index(vectors)
        self.chinese_count = chinese_count

    def search(self, rows: Array, lows: Array, highs: Array) -> tuple[Array, Array]:
        """Return the best rows in [`lows`, `highs`) for each of `rows`, and their cosines.

        Both have shape (len(rows), CANDIDATE_COUNT), padded with row -1 and cosine 0.
        """
        neighbors = np.full((len(self._vectors), CANDIDATE_COUNT), -1, np.int32)
        queries = self._vectors.view(PACKED_VECTOR)[rows].view(VECTOR)
        is_long = (rows < self.chinese_count) & (queries["size"] > MAX_QUERY_TERMS)
        self._drop_absent_terms(queries, np.flatnonzero(is_long), lows, highs)
        neighbors[rows] = search_index(self._index, queries, lows, highs, CANDIDATE_COUNT)
        cosines = np.zeros(neighbors.shape)
        cosines[neighbors >= 0] = build_directed_graph(self._vectors, neighbors).cosines
        return neighbors[rows], cosines[rows]

    def _drop_absent_terms(self, queries: Vectors, rows: Array, lows: Array, highs: Array) -> None:
        """Remove from `queries[rows]` the terms that no English row in [`lows`, `highs`) has.

        Most alternative translations are absent, and would fill the MAX_QUERY_TERMS of a query.
        """
        english = self._vectors[self.chinese_count :]
        english_rows, ranks = np.nonzero(np.arange(MAX_TERMS) < english["size"][:, None])
        postings = english["terms"][english_rows, ranks].astype(np.int64) << _ROW_BITS
        postings = np.append(np.sort(postings | english_rows + self.chinese_count), 1 << 62)
        indices, ranks = np.nonzero(np.arange(MAX_TERMS) < queries["size"][rows, None])
        term_rows = rows[indices]
        keys = queries["terms"][term_rows, ranks].astype(np.int64) << _ROW_BITS
        first_postings = postings[np.searchsorted(postings, keys | lows[term_rows])]
        is_present = first_postings < (keys | highs[term_rows])
        term_rows, ranks = term_rows[is_present], ranks[is_present]
        new_ranks = np.arange(len(term_rows)) - np.searchsorted(term_rows, term_rows)
        for field in ("terms", "weights"):
            queries[field][term_rows, new_ranks] = queries[field][term_rows, ranks]
        queries["size"][rows] = np.bincount(term_rows, minlength=len(queries))[rows]
