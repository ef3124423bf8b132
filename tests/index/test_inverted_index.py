"""The inverted index, against a ranking by dense matrix product."""

import numpy as np
import pytest

from rmir.index.inverted_index import build_index, find_earlier_neighbors, search_index
from rmir.index.records import MAX_QUERY_TERMS, MAX_TERMS, NEIGHBOR_COUNT, VECTOR


def generate_vectors(rng, count, vocabulary_size, max_weight):
    hashes = rng.choice(2**32 - 1, vocabulary_size, replace=False) + 1
    vectors = np.zeros(count, VECTOR)
    vectors["size"] = rng.integers(0, MAX_TERMS + 1, count)
    vectors["lookback"] = rng.integers(1, 2 * count, count)
    for vector in vectors:
        size = vector["size"]
        vector["terms"][:size] = rng.choice(hashes, size, replace=False)
        vector["weights"][:size] = np.sort(rng.integers(1, max_weight + 1, size))[::-1]
    return vectors


def rank_by_brute_force(vectors, lows, highs, count):
    terms, columns = np.unique(vectors["terms"], return_inverse=True)

    def build_dense_matrix(term_count):
        matrix = np.zeros((len(vectors), len(terms)))
        np.put_along_axis(
            matrix, columns[:, :term_count], vectors["weights"][:, :term_count], axis=1
        )
        return matrix

    expected = []
    for scores, low, high in zip(
        build_dense_matrix(MAX_QUERY_TERMS) @ build_dense_matrix(MAX_TERMS).T,
        lows,
        highs,
        strict=True,
    ):
        rows = [row for row in range(max(low, 0), high) if scores[row]]
        top_rows = sorted(rows, key=lambda row: (-scores[row], -row))[:count]
        expected.append(top_rows + [-1] * (count - len(top_rows)))
    return expected


CORPORA = pytest.mark.parametrize(
    ("vocabulary_size", "max_weight"),
    [(300, 255), (MAX_TERMS, 1), (20_000, 255)],
    ids=["ordinary", "many ties", "few shared terms"],
)


@CORPORA
@pytest.mark.parametrize("start", [0, 130])
def test_earlier_neighbors_match_brute_force_within_lookback(vocabulary_size, max_weight, start):
    vectors = generate_vectors(np.random.default_rng(1), 300, vocabulary_size, max_weight)
    rows = np.arange(len(vectors))
    expected = rank_by_brute_force(vectors, rows - vectors["lookback"], rows, NEIGHBOR_COUNT)
    assert find_earlier_neighbors(vectors, start).tolist() == expected[start:]


@CORPORA
@pytest.mark.parametrize("count", [1, 7])
def test_search_matches_brute_force_in_any_row_range(vocabulary_size, max_weight, count):
    rng = np.random.default_rng(2)
    vectors = generate_vectors(rng, 200, vocabulary_size, max_weight)
    lows, highs = np.sort(rng.integers(0, 201, (2, 200)), axis=0)
    neighbors = search_index(build_index(vectors), vectors, lows, highs, count)
    assert neighbors.tolist() == rank_by_brute_force(vectors, lows, highs, count)


def test_maximum_scores_do_not_overflow_and_ties_prefer_later_rows():
    vectors = np.zeros(4, VECTOR)
    vectors["size"], vectors["lookback"], vectors["terms"] = (
        MAX_TERMS,
        3,
        np.arange(1, MAX_TERMS + 1),
    )
    vectors["weights"] = [[255], [255], [1], [255]]
    assert find_earlier_neighbors(vectors, 3)[0, :4].tolist() == [1, 0, 2, -1]


def test_empty_vectors_have_no_neighbors():
    assert (find_earlier_neighbors(np.zeros(3, VECTOR), 0) == -1).all()
