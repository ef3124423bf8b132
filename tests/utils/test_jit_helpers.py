"""The compiled helpers, against NumPy and the standard library."""

import math

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rmir.utils.byte_runs import pack_runs
from rmir.utils.jit_collections import select_top_k
from rmir.utils.jit_primitives import compute_log
from rmir.utils.parallel import run_in_parallel


@numba.njit
def run_select_top_k(values, k, indices):
    return select_top_k(values, k, indices)


@numba.njit
def run_compute_log(value):
    return compute_log(value)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    st.lists(st.sampled_from([0.0, 0.25, 1.0]) | st.floats(0, 1e6, width=32), max_size=40),
    st.integers(1, 20),
)
def test_select_top_k_matches_stable_sort(values, k):
    indices = np.zeros(len(values) + 1, np.uint16)
    count = run_select_top_k(np.array(values, np.float32), k, indices)
    ranking = sorted(range(len(values)), key=lambda index: -values[index])
    assert indices[:count].tolist() == sorted(ranking[:k])


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.floats(2.0**-100, 2.0**100, width=32))
def test_compute_log_has_single_precision(value):
    assert run_compute_log(value) == pytest.approx(math.log(value), rel=1e-6, abs=2e-7)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(st.lists(st.sampled_from([0, 0, 7, 255]), min_size=10, max_size=10), max_size=5))
def test_pack_runs_drops_only_trailing_zeros(rows):
    runs = np.array([(0, 1, 4), (4, 2, 3), (5, 2, 3)])
    expected = []
    for row in map(bytes, rows):
        parts = [part.rstrip(b"\0") for part in (row[:4], row[4::2], row[5::2])]
        expected.append(bytes(map(len, parts)) + b"".join(parts))
    assert pack_runs(np.array(rows, np.uint8).reshape(-1, 10), runs) == expected


@pytest.mark.parametrize("thread_count", [1, 3])
@pytest.mark.parametrize("item_count", [0, 1, 65, 10_000])
def test_parallel_slices_cover_items_in_order(thread_count, item_count, monkeypatch):
    monkeypatch.setenv("RMIR_THREADS", str(thread_count))
    slices = run_in_parallel(range, item_count)
    assert [item for items in slices for item in items] == list(range(item_count))
