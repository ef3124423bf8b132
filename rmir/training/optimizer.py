"""Fitting of one classifier, from random initialization or as a correction to another."""

import warnings
from collections.abc import Sequence

import numpy as np
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.neural_network import MLPClassifier

from rmir.detection.classifier import ClassifierParameters, build_classifier, predict_log_odds
from rmir.detection.features import FEATURE_NAMES
from rmir.training.examples import TrainingExamples
from rmir.utils.numeric import Array

_HIDDEN_UNITS = 16
_MAX_ITERATIONS = 80
_DECIMAL_DIGITS = 4
# Scaling this input up weakens the L2 penalty on it, so a correction stays near its base.
_BASE_LOG_ODDS_SCALE = 10.0


def fit_classifier(
    examples: TrainingExamples, feature_names: Sequence[str], l2_penalty: float
) -> ClassifierParameters:
    """Fit a one-hidden-layer ReLU network to the columns `feature_names` of `examples`.

    `l2_penalty` is per example. Standardization is folded into the weights.
    """
    # A constant feature would keep its random initial weights.
    has_variance = dict(zip(FEATURE_NAMES, examples.features.std(axis=0) > 1e-3, strict=True))
    feature_names = [name for name in feature_names if has_variance[name]]
    features = examples.features[:, [FEATURE_NAMES.index(name) for name in feature_names]]
    mean, std = _compute_standardization(features)
    training_data = _expand_soft_targets((features - mean) / std, examples)
    alpha = l2_penalty * len(training_data[1])
    network = MLPClassifier(
        (_HIDDEN_UNITS,), solver="lbfgs", alpha=alpha, max_iter=_MAX_ITERATIONS, random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(*training_data)
    hidden_weights = network.coefs_[0] / std[:, None]
    hidden_bias = network.intercepts_[0] - mean @ hidden_weights
    return _build_parameters(
        feature_names,
        hidden_weights,
        hidden_bias,
        network.coefs_[1][:, 0],
        network.intercepts_[1][0],
    )


def fit_linear_correction(
    examples: TrainingExamples, base_parameters: ClassifierParameters
) -> ClassifierParameters:
    """Fit log odds = scale * base log odds + w · features + b to `examples`.

    The base is the classifier `base_parameters`. This needs far fewer examples than a full fit.
    """
    base = build_classifier(base_parameters)
    mean, std = _compute_standardization(examples.features)
    log_odds = predict_log_odds(base, examples.features)
    inputs = np.column_stack([(examples.features - mean) / std, _BASE_LOG_ODDS_SCALE * log_odds])
    model = LogisticRegression(alpha=50, max_iter=500).fit(*_expand_soft_targets(inputs, examples))
    linear_weights, scale = model.coef_[0, :-1] / std, _BASE_LOG_ODDS_SCALE * model.coef_[0, -1]
    # Two extra hidden units represent the linear term: x = relu(x) - relu(-x).
    return _build_parameters(
        FEATURE_NAMES,
        np.column_stack([base.hidden_weights.T, linear_weights, -linear_weights]),
        np.append(base.hidden_bias, [-mean @ linear_weights, mean @ linear_weights]),
        np.append(scale * base.output_weights, [1, -1]),
        scale * base.bias + model.intercept_[0],
    )


def _compute_standardization(features: Array) -> tuple[Array, Array]:
    return features.mean(axis=0), features.std(axis=0) + 0.02


def _expand_soft_targets(inputs: Array, examples: TrainingExamples) -> tuple[Array, Array, Array]:
    """Return `inputs`, binary targets and sample weights for the soft targets of `examples`.

    A target t becomes a positive example of weight t and a negative example of weight 1 - t.
    """
    weights = np.concatenate([examples.targets, 1 - examples.targets]) * np.tile(
        examples.weights, 2
    )
    indices = np.flatnonzero(weights)
    weights = (weights[indices] / weights[indices].mean()).astype(np.float32)
    return inputs[indices % len(inputs)], indices < len(inputs), weights


def _build_parameters(
    feature_names: Sequence[str],
    hidden_weights: Array,
    hidden_bias: Array,
    output_weights: Array,
    bias: float,
) -> ClassifierParameters:
    def round_values(values: Array) -> list[float]:
        return [round(value, _DECIMAL_DIGITS) + 0.0 for value in values.tolist()]

    feature_weights = dict(zip(feature_names, map(round_values, hidden_weights), strict=True))
    return ClassifierParameters(
        feature_weights,
        round_values(hidden_bias),
        round_values(output_weights),
        round(float(bias), _DECIMAL_DIGITS),
    )
