"""The structured array types in which the pipeline reads and writes assignments."""

import numpy as np
from numpy.typing import NDArray

from rmir.index.records import VECTOR, Vectors

ASSIGNMENT_RECORD = np.dtype(
    [
        ("sequence_number", "<i8"),
        ("time", "<f8"),  # NaN if undated
        ("event", "<i8"),  # event and topic are 0 if the story has no terms
        ("topic", "<i8"),
    ]
)

# Set by the online pass, and immutable afterwards.
ONLINE_SCORES = np.dtype([("novelty", "<f8"), ("score", "<f8"), ("first", "?")], align=True)

type AssignmentRecords = NDArray[np.void]
type OnlineScores = NDArray[np.void]
type Int64Array = NDArray[np.int64]


def create_tombstones(
    sequence_numbers: list[int],
) -> tuple[Vectors, AssignmentRecords, OnlineScores]:
    """Create the records that replace removed stories at `sequence_numbers`: undated, no terms."""
    count = len(sequence_numbers)
    vectors, assignments = np.zeros(count, VECTOR), np.zeros(count, ASSIGNMENT_RECORD)
    for records in (vectors, assignments):
        records["sequence_number"], records["time"] = sequence_numbers, np.nan
    return vectors, assignments, np.zeros(count, ONLINE_SCORES)
