"""The in-memory inverted index. Scores are exact integers, so a search server can match them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rmir.index.records import MAX_QUERY_TERMS, NEIGHBOR_COUNT, Vector, Vectors
from rmir.utils.jit import jit_entry_point, jit_inline
from rmir.utils.jit_collections import find_slot, insert_sorted
from rmir.utils.numeric import Array
from rmir.utils.parallel import run_in_parallel

_ROW_BITS = 24
_SCORE_BLOCK_SIZE = 256  # top-k selection skips a block whose maximum is too low
_ROWS_PER_POSTING = 8  # with fewer postings than this, selection revisits them and scans no rows


class InvertedIndex(NamedTuple):
    terms: Array  # (slot_count,) hash table of term ids
    offsets: Array  # (slot_count + 1,) start of each slot's posting list
    postings: Array  # row << 8 | weight, by ascending row within a list


def build_index(vectors: Vectors) -> InvertedIndex:
    """Index all terms of `vectors`, (row_count,), by row."""
    posting_count = int(vectors["size"].sum())
    postings = np.empty(posting_count, np.uint32)
    # Terms repeat, so far fewer slots than postings nearly always suffice.
    slot_count = 1 << (posting_count // 4 + 1).bit_length()
    while True:
        index = InvertedIndex(
            np.zeros(slot_count, np.uint32), np.zeros(slot_count + 1, np.int32), postings
        )
        if _fill_index(index, vectors):
            return index
        slot_count *= 4


def find_earlier_neighbors(vectors: Vectors, start: int) -> NDArray[np.int32]:
    """Return the NEIGHBOR_COUNT best rows for each of `vectors[start:]`, within its lookback."""
    rows = np.arange(start, len(vectors))
    lows = rows - vectors["lookback"][start:]
    return search_index(build_index(vectors), vectors[start:], lows, rows)


def search_index(
    index: InvertedIndex, queries: Vectors, lows: Array, highs: Array, count: int = NEIGHBOR_COUNT
) -> NDArray[np.int32]:
    """Return (query_count, count) rows by descending score, then descending row, padded with -1.

    The score is the dot product of the integer weights, over a query's top MAX_QUERY_TERMS terms
    other than its skipped ones.

    Args:
        index: The index to search.
        queries: (query_count,) VECTOR records.
        lows: (query_count,) the first row that each query may match.
        highs: (query_count,) the exclusive upper bound on that row.
        count: The number of rows to retrieve for each query.
    """
    hits = np.zeros((len(queries), count), np.int64)
    collect_hits(index, queries, np.maximum(lows, 0), highs, hits, 0)
    return decode_hits(hits)


def collect_hits(
    index: InvertedIndex, queries: Vectors, lows: Array, highs: Array, hits: Array, first_row: int
) -> None:
    """Merge the best rows of `index` into `hits`, with the other arguments as in `search_index`.

    `hits`, (query_count, count), has score << _ROW_BITS | row, descending and padded with 0. The
    rows of `index` are numbered from `first_row` there, and must precede those already in it.
    """
    row_count = int(highs.max(initial=0))

    def search_slice(start: int, end: int) -> None:
        scores, spans = np.zeros(row_count, np.int32), np.empty((MAX_QUERY_TERMS, 2), np.int64)
        _run_queries(index, queries, lows, highs, hits, first_row, scores, spans, start, end)

    run_in_parallel(search_slice, len(queries))


def decode_hits(hits: Array) -> NDArray[np.int32]:
    """Return the rows in the `hits` of `collect_hits`, padded with -1."""
    return np.where(hits >> _ROW_BITS, hits & ((1 << _ROW_BITS) - 1), -1).astype(np.int32)


def search_excluding_self(
    index: InvertedIndex, vectors: Vectors, rows: Array, lows: Array, highs: Array, count: int
) -> NDArray[np.int32]:
    """Call `search_index` with `vectors[rows]` as the queries, omitting each query's own row."""
    neighbors = search_index(index, vectors[rows], lows, highs, count + 1)
    order = np.argsort(neighbors == rows[:, None], axis=1, stable=True)
    return np.take_along_axis(neighbors, order[:, :count], axis=1)


@jit_entry_point
def _fill_index(index: InvertedIndex, vectors: Vectors) -> bool:
    """Counting-sort the postings of `vectors` into `index`; return False above load factor 0.5."""
    capacity = len(index.terms) // 2
    for row in range(len(vectors)):
        vector = vectors[row]
        for term_index in range(vector.size):
            slot = find_slot(index.terms, vector.terms[term_index])
            capacity -= index.terms[slot] == 0
            if capacity < 0:
                return False
            index.terms[slot] = vector.terms[term_index]
            index.offsets[slot] += 1
    for slot in range(len(index.terms)):
        index.offsets[slot + 1] += index.offsets[slot]
    for row in range(len(vectors) - 1, -1, -1):
        vector = vectors[row]
        for term_index in range(vector.size):
            slot = find_slot(index.terms, vector.terms[term_index])
            index.offsets[slot] -= 1
            index.postings[index.offsets[slot]] = row << 8 | vector.weights[term_index]
    return True


@jit_entry_point
def _run_queries(
    index: InvertedIndex,
    queries: Vectors,
    lows: Array,
    highs: Array,
    hits: Array,
    first_row: int,
    scores: Array,
    spans: Array,
    start: int,
    end: int,
) -> None:
    """Run `collect_hits` for `queries[start:end]`.

    `scores`, (row_count,) and zeroed, and `spans`, (MAX_QUERY_TERMS, 2), are scratch buffers.
    """
    for query_index in range(start, end):
        query, low, high = queries[query_index], lows[query_index], highs[query_index]
        if low < high:
            query_spans = spans[: min(query.size, MAX_QUERY_TERMS)]
            posting_count = _accumulate_scores(index, query, low, high, scores, query_spans)
            if posting_count * _ROWS_PER_POSTING < high - low:
                _select_from_postings(index, query_spans, scores, hits[query_index], first_row)
            else:
                _select_from_rows(scores, low, high, hits[query_index], first_row)


@jit_inline
def _accumulate_scores(
    index: InvertedIndex, query: Vector, low: int, high: int, scores: Array, spans: Array
) -> int:
    """Add the dot products with `query` to `scores[low:high]`; return the number of postings read.

    `spans` receives each query term's start and end in `index.postings`.
    """
    posting_count = 0
    for term_index in range(len(spans)):
        slot = np.int64(find_slot(index.terms, query.terms[term_index]))
        start = _find_lower_bound(index.postings, index.offsets[slot], index.offsets[slot + 1], low)
        end = start
        if not query.skipped_query_terms >> term_index & 1:
            end = _find_lower_bound(index.postings, start, index.offsets[slot + 1], high)
        spans[term_index, 0], spans[term_index, 1] = start, end
        weight, posting_count = query.weights[term_index], posting_count + end - start
        for posting in index.postings[start:end]:
            scores[np.uint64(posting >> 8)] += weight * (posting & 255)
    return posting_count


@jit_inline
def _find_lower_bound(postings: Array, start: int, end: int, row: int) -> int:
    """Return the index of the first of `postings[start:end]` whose row is at least `row`."""
    low, high = np.int64(start), np.int64(end)
    # Most searches cover a whole posting list.
    if low == high or row == 0:
        return low  # type: ignore[return-value]
    if postings[np.uint64(high - 1)] >> 8 < row:
        return high  # type: ignore[return-value]
    while low < high:
        middle = (low + high) >> 1
        is_before = postings[np.uint64(middle)] >> 8 < row
        low, high = (middle + 1 if is_before else low), (high if is_before else middle)
    return low  # type: ignore[return-value]


@jit_inline
def _select_from_postings(
    index: InvertedIndex, spans: Array, scores: Array, hits: Array, first_row: int
) -> None:
    """Move the best of the `scores` of the postings in `spans` to `hits`, and zero them all."""
    threshold = max(hits[-1], (1 << _ROW_BITS) - 1)
    for term_index in range(len(spans)):
        for posting in index.postings[spans[term_index, 0] : spans[term_index, 1]]:
            row = np.int64(posting >> 8)
            key = (np.int64(scores[np.uint64(row)]) << _ROW_BITS) + first_row + row
            scores[np.uint64(row)] = 0
            if key > threshold:
                insert_sorted(hits, len(hits) - 1, key)  # type: ignore[arg-type]
                threshold = max(hits[-1], threshold)


@jit_inline
def _select_from_rows(scores: Array, low: int, high: int, hits: Array, first_row: int) -> None:
    """Move the best of `scores[low:high]` to `hits`, and zero them all."""
    threshold = hits[-1] >> _ROW_BITS
    for end in range(high, low, -_SCORE_BLOCK_SIZE):
        start = max(end - _SCORE_BLOCK_SIZE, low)
        block = scores[start:end]
        if _find_maximum(block) > threshold:
            for offset in range(len(block) - 1, -1, -1):
                if block[np.uint64(offset)] > threshold:
                    key = int(block[np.uint64(offset)]) << _ROW_BITS | first_row + start + offset
                    insert_sorted(hits, len(hits) - 1, key)
                    threshold = hits[-1] >> _ROW_BITS
        for offset in range(len(block)):
            block[offset] = 0


@jit_inline
def _find_maximum(scores: Array) -> int:
    # Takes a slice because LLVM unrolls a loop of constant length instead of vectorizing it.
    maximum = np.int32(0)
    for index in range(len(scores)):
        maximum = scores[index] if scores[index] > maximum else maximum
    return maximum  # type: ignore[return-value]
