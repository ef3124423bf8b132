"""The logistic regression models that decide whether a Chinese and an English row match."""

from functools import cache
from importlib.resources import files

import msgspec
import numpy as np

from rmir.translation.alignment import Features
from rmir.utils.numeric import Array

type Coefficients = dict[str, float]  # by feature name, and "bias"
type Weights = dict[str, Coefficients]  # by model name


@cache
def load_default_weights() -> Weights:
    content = files(__package__).joinpath("weights.json").read_bytes()
    return msgspec.json.decode(content, type=dict[str, dict[str, float]])


def shift_weights(event_breadth: float, topic_breadth: float) -> Weights:
    """Return the detection models, with `event_breadth` or `topic_breadth` added to each bias."""
    defaults = load_default_weights()
    return {
        name: defaults[name] | {"bias": defaults[name]["bias"] + breadth}
        for level, breadth in (("event", event_breadth), ("topic", topic_breadth))
        for name in (level, f"story {level}")
    }


def compute_log_odds(coefficients: Coefficients, features: Features) -> Array:
    """Return the log odds of each pair in `features`, independently of the other pairs."""
    log_odds = np.full(len(features["cosine"]), coefficients["bias"])
    for name, coefficient in coefficients.items():
        if name != "bias":
            log_odds += coefficient * features[name]
    return log_odds.round(6)
