"""What the detector takes from `rmir.translation` when the stories have two languages.

The detector compares a story only with the members of a cluster that share its language.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rmir.utils.numeric import Array

# (labels, first label, second label) -> whether the user's corrections allow their merge
type MergeGuard = Callable[[Array, int, int], bool]

# A new story's best match among the earlier stories of the other language.
COUNTERPART = np.dtype(
    [
        ("row", "i4"),
        ("event", "f8"),  # log odds that both have one event; -inf without a counterpart
        ("topic", "f8"),
        ("cosine", "f4"),  # this and the next are on the scale of the detector's features
        ("clarity_score", "f4"),
    ]
)


class LanguageEvidence(NamedTuple):
    """The input of the single pass."""

    is_chinese: Array  # (row_count,)
    counterparts: Array  # (new_count,) COUNTERPART

    def get_accepted_rows(self, level: str) -> Array:
        """Return the row of each counterpart with positive log odds at `level`, or else -1."""
        return np.where(self.counterparts[level] > 0, self.counterparts["row"], np.int32(-1))


class Clustering(NamedTuple):
    """A block's clusters before they merge across languages. Arrays have shape (row_count,)."""

    events: Array  # labels, below row_count
    topics: Array
    is_active: Array  # only a cluster with an active story is used as a query
    is_fixed: Array  # the story must stay with the other fixed stories of its topic
    guards: tuple[MergeGuard, MergeGuard] | None = None  # for events and for topics


class LanguageMerger(NamedTuple):
    """The input of the retrospective pass."""

    is_chinese: Array  # (row_count,)
    merge_clusters: Callable[[Clustering], tuple[Array, Array]]  # returns event and topic labels


def create_evidence(is_chinese: Array, new_count: int) -> LanguageEvidence:
    """Return evidence with no counterparts, for the last `new_count` rows of `is_chinese`."""
    counterparts = np.zeros(new_count, COUNTERPART)
    counterparts["event"] = counterparts["topic"] = -np.inf
    return LanguageEvidence(is_chinese, counterparts)
