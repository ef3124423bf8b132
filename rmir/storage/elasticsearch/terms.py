"""The terms index, whose inverted lists serve the nearest-neighbor queries.

Scores are exact integer dot products. A rank feature has 9 significant bits, enough for weights
up to 255, and the maximum score, MAX_QUERY_TERMS * 255 * 255, is below 2**24, so float32
represents it exactly. Scoring uses no index statistics, so it is independent of the shard count.
"""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from threading import Lock

lazy import numpy as np
lazy from numpy.typing import NDArray

from rmir.transport.index_client import IndexClient
lazy from rmir.index.records import MAX_QUERY_TERMS, NEIGHBOR_COUNT, Vectors

CLAUSE_TEMPLATE = b'{"rank_feature":{"field":"terms.%d","linear":{},"boost":%d}}'
SEARCH_TEMPLATE = (
    b'{"query":{"bool":{"should":[%b],"minimum_should_match":1,'
    b'"filter":{"range":{"arrival":{"gte":%d,"lt":%d}}}}},'
    b'"sort":[{"_score":{"order":"desc"}},{"arrival":"desc"}],'
    b'"size":%d,"track_total_hits":false,"stored_fields":"_none_"}'
)

# Searching one more segment costs a query about as much as merging this many documents.
_DOCUMENTS_PER_SEGMENT_SEARCH = 4
_MIN_MERGED_BATCH_SIZE = 1000  # queries; the server merges the segments of smaller batches itself


class TermIndex:
    def __init__(self, index: IndexClient) -> None:
        self._index = index
        self.searchable_count = 0  # documents from this sequence number on may be stale
        self._append_mutex = Lock()
        self._extra_segment_count = 0  # written since the last merge
        self._extra_search_count = 0  # of those segments, summed over the queries

    def find_neighbors(
        self, vectors: Vectors, start: int, sequence_number: int
    ) -> NDArray[np.int32]:
        """Index `vectors`, then return the neighbor rows of each of `vectors[start:]`.

        Row `start` has `sequence_number`. The result has shape (len(vectors) - start,
        NEIGHBOR_COUNT), in descending score order and padded with -1.
        """
        row_offset = sequence_number - start  # the sequence number of row 0
        # No query can match a batch of one story, so it is indexed by `index_single_vector`.
        end = start if len(vectors) == start + 1 else len(vectors)
        with self._append_mutex:
            first_unwritten = min(max(self.searchable_count - row_offset, 0), start)
            self._append_vectors(vectors[first_unwritten:end], row_offset + first_unwritten)

        new_vectors = vectors[start:]
        neighbors = np.full((len(new_vectors), NEIGHBOR_COUNT), -1, np.int32)
        query_rows = np.flatnonzero((new_vectors["size"] > 0) & (new_vectors["lookback"] > 0))
        searches = (
            _encode_search(
                terms, sequence_number + row, max(row_offset, sequence_number + row - lookback)
            )
            for row, lookback, terms in zip(
                query_rows.tolist(),
                new_vectors["lookback"][query_rows].tolist(),
                _iter_query_terms(new_vectors[query_rows]),
                strict=True,
            )
        )
        with self._merge_segments_if_due(len(query_rows), start):
            for row, hits in zip(query_rows, self._index.run_multi_search(searches), strict=True):
                neighbors[row, : len(hits)] = [hit["sort"][1] - row_offset for hit in hits]
        return neighbors

    def _merge_segments_if_due(
        self, query_count: int, window_size: int
    ) -> AbstractContextManager[object]:
        """Merge during a batch's queries, once the extra segments have cost as much as a merge."""
        if query_count >= _MIN_MERGED_BATCH_SIZE and window_size:
            self._extra_segment_count += 1
            self._extra_search_count += self._extra_segment_count * query_count
        if self._extra_search_count * _DOCUMENTS_PER_SEGMENT_SEARCH <= window_size + query_count:
            return nullcontext()
        self._extra_segment_count = self._extra_search_count = 0
        return self._index.run_in_background(self._index.merge_segments)

    def index_single_vector(self, vectors: Vectors, sequence_number: int) -> None:
        """Index the batch `vectors`, at `sequence_number`, if `find_neighbors` has skipped it."""
        if len(vectors) == 1:
            with self._append_mutex:
                if self.searchable_count == sequence_number:
                    self._append_vectors(vectors, sequence_number)

    def delete_expired(self, old_start: int, new_start: int) -> None:
        """Delete documents that left the window as it moved from `old_start` to `new_start`."""
        self._index.delete_documents(range(old_start, new_start))

    def replace_vectors(self, vectors: Vectors, window_start: int) -> None:
        """Reindex those `vectors` whose sequence number is at least `window_start`."""
        vectors = vectors[vectors["sequence_number"] >= window_start]
        self._put_vectors(vectors, vectors["sequence_number"].tolist())

    def _append_vectors(self, vectors: Vectors, sequence_number: int) -> None:
        # Rows without terms are written too, to overwrite stale documents from a killed run.
        self._put_vectors(vectors, range(sequence_number, sequence_number + len(vectors)))
        self.searchable_count = sequence_number + len(vectors)

    def _put_vectors(self, vectors: Vectors, sequence_numbers: Iterable[int]) -> None:
        documents = (
            (sequence_number, {"arrival": sequence_number, "terms": dict(terms)})
            for sequence_number, terms in zip(
                sequence_numbers, _iter_term_weights(vectors), strict=True
            )
        )
        # A query looks up each term in each segment, so a batch should make only one.
        self._index.put_documents(documents, refresh=True, concurrent=False)


def _iter_term_weights(
    vectors: Vectors, limit: int | None = None
) -> Iterator[list[tuple[int, int]]]:
    """Yield the first `limit` (term, weight) pairs of each of `vectors`."""
    for size, terms, weights in zip(
        vectors["size"], vectors["terms"][:, :limit], vectors["weights"][:, :limit], strict=True
    ):
        yield list(zip(terms[:size].tolist(), weights[:size].tolist(), strict=True))


def _iter_query_terms(vectors: Vectors) -> Iterator[list[tuple[int, int]]]:
    """Yield the (term, weight) pairs that each of `vectors` searches for."""
    masks = vectors["skipped_query_terms"].tolist()
    for pairs, mask in zip(_iter_term_weights(vectors, MAX_QUERY_TERMS), masks, strict=True):
        yield [pair for index, pair in enumerate(pairs) if not mask >> index & 1]


def _encode_search(terms: list[tuple[int, int]], end: int, start: int) -> bytes:
    """Encode a top-k query for weighted `terms` over the sequence numbers [`start`, `end`)."""
    return SEARCH_TEMPLATE % (
        b",".join([CLAUSE_TEMPLATE % pair for pair in terms]),
        start,
        end,
        NEIGHBOR_COUNT,
    )
