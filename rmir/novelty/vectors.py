"""Unit-length story vectors, sparse or dense, behind the interface that the models use."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from rmir.novelty.kernels.matching import Postings, add_cosines
from rmir.novelty.term_matrix import TermMatrix
from rmir.utils.numeric import Array
from rmir.utils.parallel import run_in_parallel

_MAX_BLOCK_COSINES = 1 << 20


class StoryVectors(Protocol):
    def __len__(self) -> int: ...

    def compute_cosines(self, start: int, end: int, window: int) -> Array:
        """Return the cosines of stories `start` to `end` with their `window` predecessors.

        The shape is (end - start, window), oldest first. Columns before the first story are 0.
        """

    def build_features(self, window_start: int, start: int, end: int, max_features: int) -> Array:
        """Return stories `window_start` to `end` as dense unit-length rows.

        Sparse vectors are projected onto the `max_features` terms with the highest document
        frequency in stories `window_start` to `start`.
        """


def iter_cosine_blocks(vectors: StoryVectors, window: int) -> Iterator[tuple[int, Array]]:
    """Yield (first story, cosines with `window` predecessors) for blocks of `vectors`."""
    window = min(window, len(vectors))
    block_size = min(max(_MAX_BLOCK_COSINES // window, 1), 512)
    for start in range(0, len(vectors), block_size):
        yield start, vectors.compute_cosines(start, min(start + block_size, len(vectors)), window)


def normalize_rows(rows: Array) -> Array:
    """L2-normalize `rows`. A zero row stays zero, so all its cosines are 0."""
    normalized: Array = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-30)
    return normalized


class SparseVectors:
    """The unit-length rows of `weights`, which has the sparsity pattern of `matrix`."""

    def __init__(self, matrix: TermMatrix, weights: csr_array) -> None:
        self._weights, postings = weights, matrix.postings
        self._postings = Postings(
            postings.indptr,
            postings.indices,
            weights.data[postings.data],
            matrix.to_entry_order(np.arange(postings.nnz, dtype=np.int32)),
        )

    def __len__(self) -> int:
        return int(self._weights.shape[0])

    def compute_cosines(self, start: int, end: int, window: int) -> Array:
        block = np.zeros((end - start, window), np.float32)
        row_starts, columns = self._weights.indptr, self._weights.indices

        # SciPy's sparse product is several times slower than this kernel.
        def compute_part(low: int, high: int) -> None:
            add_cosines(row_starts, columns, self._postings, start + low, block[low:high])

        run_in_parallel(compute_part, len(block))
        return block

    def build_features(self, window_start: int, start: int, end: int, max_features: int) -> Array:
        columns, document_frequencies = np.unique(
            self._weights[window_start:start].indices, return_counts=True
        )
        top_columns = columns[np.argsort(-document_frequencies, stable=True)[:max_features]]
        return normalize_rows(self._weights[window_start:end][:, np.sort(top_columns)].toarray())


class DenseVectors:
    """Embeddings: the rows of the (stories, dimensions) array `vectors`, L2-normalized."""

    def __init__(self, vectors: Array) -> None:
        self._vectors = normalize_rows(vectors)

    def __len__(self) -> int:
        return len(self._vectors)

    def compute_cosines(self, start: int, end: int, window: int) -> Array:
        # float64, because the rounding error of a matrix product depends on its shape.
        rows = self._vectors[max(start - window, 0) : end].astype(np.float64)
        products = np.zeros((end - start, window + end - start), np.float32)
        products[:, -len(rows) :] = rows[start - end :] @ rows.T
        return np.stack([row[index : index + window] for index, row in enumerate(products)])

    def build_features(self, window_start: int, start: int, end: int, max_features: int) -> Array:
        return self._vectors[window_start:end]
