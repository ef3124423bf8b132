"""Array types and numeric functions that every model uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Record = Any  # one element of a structured array; compiled code reads fields as attributes


def compute_sigmoid(log_odds: Array) -> Array:
    """Return 1 / (1 + exp(-`log_odds`)), computed with tanh so that it cannot overflow."""
    probabilities: Array = 0.5 + 0.5 * np.tanh(log_odds / 2)
    return probabilities
