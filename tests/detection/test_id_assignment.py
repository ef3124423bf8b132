"""Cluster ids after reclustering."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rmir.detection.id_assignment import assign_cluster_ids

NEXT_ID = 10


def assign_ids(old_ids, labels, is_refined):
    ids, merged, next_id = assign_cluster_ids(
        np.array(old_ids), np.array(labels), np.array(is_refined, bool), NEXT_ID
    )
    return ids.tolist(), merged, next_id


@pytest.mark.parametrize(
    ("old_ids", "labels", "is_refined", "expected"),
    [
        pytest.param([4, 4, 7], [1, 1, 0], [0, 0, 0], ([4, 4, 7], {}, 10), id="no change"),
        pytest.param([7, 7, 4], [0, 0, 0], [0, 0, 0], ([4, 4, 4], {7: 4}, 10), id="lowest id"),
        pytest.param([4, 4, 4], [0, 1, 1], [0, 0, 0], ([10, 4, 4], {}, 11), id="larger part"),
        pytest.param([4, 4, 4], [0, 1, 1], [1, 0, 0], ([4, 10, 10], {}, 11), id="refined part"),
        pytest.param([4, 7, 7], [0, 0, -1], [1, 1, 1], ([4, 4, 4], {7: 4}, 10), id="outside block"),
    ],
)
def test_merges_and_splits_get_expected_ids(old_ids, labels, is_refined, expected):
    assert assign_ids(old_ids, labels, is_refined) == expected


STORY_STRATEGY = st.tuples(st.integers(1, NEXT_ID - 1), st.integers(-1, 5), st.booleans())


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(STORY_STRATEGY, min_size=1, max_size=25).filter(lambda rows: rows[0][1] >= 0))
def test_every_id_resolves_and_none_is_reused(stories):
    old_ids, labels, is_refined = zip(*stories, strict=True)
    ids, merged, next_id = assign_ids(old_ids, labels, is_refined)

    pairs = {(label, id) for label, id in zip(labels, ids, strict=True) if label >= 0}
    assert len(pairs) == len({label for label, _ in pairs}) == len({id for _, id in pairs})
    assert set(old_ids) - set(ids) == set(merged)
    for merged_id, canonical_id in merged.items():
        assert canonical_id in ids
        assert canonical_id < merged_id
    assert set(ids) - set(old_ids) == set(range(NEXT_ID, next_id))
    for old_id, label, new_id in zip(old_ids, labels, ids, strict=True):
        assert label >= 0 or new_id == merged.get(old_id, old_id)
