"""The metrics, against values derived independently from their formulas."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rmir.evaluation.metrics import (
    compute_clustering_metrics,
    compute_det_curve,
    mark_first_stories,
)

deterministic_settings = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def test_clustering_metrics_match_reference_values():
    scores = compute_clustering_metrics(list("aaabb"), [1, 1, 2, 2, 2])
    assert scores.precision == pytest.approx((1 + 1 + 1 / 3 + 2 / 3 + 2 / 3) / 5)
    assert scores.recall == pytest.approx((2 / 3 + 2 / 3 + 1 / 3 + 1 + 1) / 5)
    assert scores.f1 == pytest.approx(11 / 15)
    mutual_information = 0.8 * math.log(5 / 3) + 0.2 * math.log(5 / 9)
    assert scores.nmi == pytest.approx(
        mutual_information / -(0.6 * math.log(0.6) + 0.4 * math.log(0.4))
    )
    # Label a has a miss rate of 1/3. For b, cluster 2 costs 4.9 / 3, so the cost is capped at 1.
    assert scores.cost == pytest.approx((1 / 3 + 1) / 2)
    assert (scores.clusters, scores.labels) == (2, 2)


def test_nmi_of_single_cluster_is_zero_unless_labels_are_constant():
    assert compute_clustering_metrics([1, 2], [7, 7]).nmi == 0
    assert compute_clustering_metrics([1, 1], [7, 7]).nmi == 1


def test_det_curve_merges_tied_scores_into_one_point():
    curve = compute_det_curve([True, True, False, False], [0.9, 0.5, 0.5, 0.1])
    assert curve.miss_rates.tolist() == [1, 0.5, 0, 0]
    assert curve.false_alarm_rates.tolist() == [0, 0, 0.5, 1]
    assert curve.costs.tolist() == [1, 0.5, 2.45, 4.9]
    assert (curve.min_cost, curve.area) == (0.5, 0.125)


def test_first_occurrence_of_each_label_is_marked():
    assert mark_first_stories(list("babca")).tolist() == [True, True, False, True, False]


@deterministic_settings
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_b_cubed_equals_mean_over_stories(rows):
    labels, clusters = zip(*rows, strict=True)
    precision = sum(rows.count(row) / clusters.count(row[1]) for row in rows) / len(rows)
    assert compute_clustering_metrics(labels, clusters).precision == pytest.approx(precision)
    assert compute_clustering_metrics(clusters, labels).recall == pytest.approx(precision)


@deterministic_settings
@given(st.lists(st.integers(0, 5), min_size=1), st.lists(st.integers(0, 5), min_size=1))
def test_det_area_equals_fraction_of_inverted_pairs(targets, non_targets):
    inversions = [
        (non_target > target) + (non_target == target) / 2
        for target in targets
        for non_target in non_targets
    ]
    curve = compute_det_curve(
        [True] * len(targets) + [False] * len(non_targets), targets + non_targets
    )
    assert curve.area == pytest.approx(sum(inversions) / len(inversions))
