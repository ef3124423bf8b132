"""The extent of the sliding window, and the search within it."""

from itertools import pairwise

import numpy as np
import pytest

from rmir.index import segmented_index
from rmir.index.inverted_index import find_earlier_neighbors
from rmir.index.records import MAX_WINDOW_SIZE, VECTOR, WINDOW_SIZE
from rmir.index.window import WINDOW_CLOCK, advance_window

DAY = 86_400


def compute_window_sizes(*batches):
    clock = np.zeros(1, WINDOW_CLOCK)[0]
    return WINDOW_SIZE + np.concatenate([advance_window(clock, times) for times in batches])


def generate_times(stories_per_day, day_count):
    rng = np.random.default_rng(0)
    return np.sort(rng.uniform(0, day_count * DAY, stories_per_day * day_count))


@pytest.mark.parametrize("stories_per_day", [1000, 12_000, 100_000])
def test_window_covers_three_days_and_little_more(stories_per_day):
    times = generate_times(stories_per_day, 6)
    recent_counts = np.arange(len(times)) - np.searchsorted(times, times - 3 * DAY)
    sizes = compute_window_sizes(times)
    assert (sizes >= recent_counts).all()
    assert (sizes <= np.maximum(recent_counts + 4000, WINDOW_SIZE)).all()
    assert (np.diff(np.arange(len(times)) - sizes) >= 0).all()


def test_window_size_is_bounded():
    assert compute_window_sizes(np.zeros(400_000)).max() in range(300_000, MAX_WINDOW_SIZE + 1)
    assert compute_window_sizes(np.full(50_000, np.nan)).max() == WINDOW_SIZE


@pytest.mark.parametrize("outlier", [-50 * 365 * DAY, 70 * 365 * DAY, np.nan])
def test_outlying_dates_do_not_shrink_window(outlier):
    times = generate_times(30_000, 2)
    times[40_000:40_300] = times[:100] = outlier
    assert compute_window_sizes(times)[-1] == len(times) - 1


def test_window_does_not_depend_on_batch_size():
    times = generate_times(12_000, 5)
    batches = np.split(times, [1, 999, 1000, 1001, 25_500, 47_000])
    assert (compute_window_sizes(*batches) == compute_window_sizes(times)).all()


@pytest.mark.parametrize("vocabulary_size", [60, 3000])
def test_segmented_index_returns_same_neighbors_as_rebuilt_index(vocabulary_size, monkeypatch):
    monkeypatch.setattr(segmented_index, "_MAX_SEGMENT_SIZE", 256)
    rng = np.random.default_rng(1)
    vectors = np.zeros(1900, VECTOR)
    vectors["size"], vectors["lookback"] = 8, rng.integers(1, 601, len(vectors))
    vectors["terms"][:, :8] = [rng.choice(vocabulary_size, 8, replace=False) + 1 for _ in vectors]
    vectors["weights"][:, :8] = rng.integers(1, 3, (len(vectors), 8))  # many ties
    vectors["skipped_query_terms"] = rng.choice([0, 0b101], len(vectors))
    index = segmented_index.SegmentedIndex()
    for first, end in pairwise([400, *np.unique(rng.integers(401, 1500, 70)), 1900]):
        start = min(first, 600)
        window = vectors[first - start : end]
        expected = find_earlier_neighbors(window, start)
        assert (index.find_neighbors(window, start, first) == expected).all()
