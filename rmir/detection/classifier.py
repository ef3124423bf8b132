"""Binary classifiers with one hidden ReLU layer, from a candidate's features to log odds."""

from importlib.resources import files
from typing import NamedTuple

import msgspec
import numpy as np

from rmir.detection.features import FEATURE_NAMES
from rmir.utils.jit import jit_entry_point, jit_inline
from rmir.utils.numeric import Array

_FEATURE_COUNT = len(FEATURE_NAMES)


class ClassifierParameters(msgspec.Struct):
    """A classifier as weights.json, settings files and stores serialize it."""

    signals: dict[str, list[float]]  # feature name -> its weight in each hidden unit
    hidden_bias: list[float]
    output: list[float]
    bias: float


class Classifier(NamedTuple):
    """log odds = bias + output_weights . relu(hidden_weights @ features + hidden_bias)"""

    hidden_weights: Array  # (unit_count, feature_count)
    hidden_bias: Array  # (unit_count,)
    output_weights: Array  # (unit_count,)
    bias: float


def load_default_weights() -> dict[str, ClassifierParameters]:
    """Return the parameters in weights.json, by classifier name."""
    content = files(__package__).joinpath("weights.json").read_bytes()
    return msgspec.json.decode(content, type=dict[str, ClassifierParameters])


def build_classifier(parameters: ClassifierParameters, bias_shift: float = 0.0) -> Classifier:
    """Convert `parameters` to arrays and add `bias_shift`. An omitted feature has weight 0."""
    zeros = [0.0] * len(parameters.output)
    columns = np.array([parameters.signals.get(name, zeros) for name in FEATURE_NAMES], np.float32)
    return Classifier(
        np.ascontiguousarray(columns.T),
        np.array(parameters.hidden_bias, np.float32),
        np.array(parameters.output, np.float32),
        float(parameters.bias + bias_shift),
    )


@jit_inline
def compute_log_odds(classifier: Classifier, features: Array) -> float:
    """Return the output of `classifier` for float32 `features` of shape (feature_count,)."""
    log_odds = classifier.bias
    for unit in range(len(classifier.output_weights)):
        activation = classifier.hidden_bias[unit]
        for index in range(_FEATURE_COUNT):
            activation += classifier.hidden_weights[unit, index] * features[index]
        log_odds += classifier.output_weights[unit] * max(activation, np.float32(0))
    return log_odds


def predict_log_odds(classifier: Classifier, features: Array) -> Array:
    """Apply `classifier` to each row of `features`, of shape (row_count, feature_count)."""
    log_odds = np.empty(len(features))
    _predict_rows(classifier, np.ascontiguousarray(features), log_odds)
    return log_odds


@jit_entry_point
def _predict_rows(classifier: Classifier, features: Array, log_odds: Array) -> None:
    for row in range(len(features)):
        log_odds[row] = compute_log_odds(classifier, features[row])
