"""The language model formulas, against values calculated from their definitions."""

import numpy as np
import pytest

from rmir.index.relevance_model import (
    compute_clarity_term,
    compute_log_ratio_floor,
    compute_log_ratio_lift,
    compute_mixture_weights,
)


def approximate_value(value):
    return pytest.approx(value, abs=1e-5)


def compute_score(model, cluster, background, smoothing):
    pairs = zip(cluster, background, strict=True)
    lifts = [compute_log_ratio_lift(*pair, smoothing) for pair in pairs]
    return compute_log_ratio_floor(smoothing) + np.dot(model, lifts)


def test_mixture_weights_sum_to_one_and_keep_the_minimum_self_fraction():
    self_fractions, scales = compute_mixture_weights(np.array([0, 0.3]), 0.5, 0.1)
    assert self_fractions == approximate_value([1, 0.625])  # 0.5 + 0.5 * 0.1 / 0.4
    assert scales[1] * 0.3 == approximate_value(0.375)


def test_summands_match_calculated_values():
    assert compute_clarity_term(0.5, 0.125) == approximate_value(0.693147)  # ln(4) / 2
    assert compute_clarity_term(0.1, 0.2) == approximate_value(-0.069315)  # ln(1/2) / 10
    assert compute_clarity_term(0.3, 0.3) == 0
    assert compute_log_ratio_floor(0.75) == approximate_value(-1.386294)  # ln(1/4)
    assert compute_log_ratio_lift(0.2, 0.1, 0.75) == approximate_value(1.945910)  # ln(1 + 6)
    assert compute_log_ratio_lift(0, 0.1, 0.75) == 0


def test_story_likelihood_matches_calculated_value():
    # The smoothed probabilities are 0.3 and 0.1, so the score is (3 ln(3) + ln(1/2)) / 4.
    assert compute_score([0.75, 0.25], [0.5, 0], [0.1, 0.2], 0.5) == approximate_value(0.650672)


@pytest.mark.parametrize("smoothing", [0.1, 0.5, 0.9])
def test_floor_plus_lift_equals_clarity_minus_kl_divergence(smoothing):
    model, cluster, background = np.random.default_rng(3).dirichlet(np.ones(30), 3)
    cluster[::2] = 0
    cluster /= cluster.sum()
    smoothed = smoothing * cluster + (1 - smoothing) * background
    clarity = np.sum(model * np.log(model / background))
    divergence = np.sum(model * np.log(model / smoothed))
    summands = map(compute_clarity_term, model, background, strict=True)
    assert sum(summands) == approximate_value(clarity)
    score = compute_score(model, cluster, background, smoothing)
    assert score == approximate_value(clarity - divergence)
