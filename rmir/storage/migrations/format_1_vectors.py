"""The fixed-size vector record of format 1. A migrated store keeps the ones that it has."""

from collections.abc import Sequence

import numpy as np

from rmir.utils.numeric import Array

DECISION_RECORD = np.dtype(
    [
        ("event", "<u4"),
        ("topic", "<u4"),
        ("clarity", "<f4"),
        ("terms", "<u4", 8),
        ("relevance", "<f2", 8),
        ("candidates", "<u4", 8),
        ("score", "<f2", 8),
        ("clarity_score", "<f2", 8),
        ("likelihood", "<f2", 8),
        ("cosine", "<f2", 8),
    ]
)
VECTOR_RECORD = np.dtype(
    [
        ("time", "<f8"),
        ("sequence_number", "<i8"),
        ("size", "<i4"),
        ("lookback", "<i4"),
        ("length", "<i4"),
        ("source", "<u4"),
        ("inverse_norm", "<f4"),
        ("new_term_rate", "<f4"),
        ("language", "<i8"),
        ("date_mask", "<u8"),
        ("number_sketch", "<u8"),
        ("bigram_sketch", "<u8", 8),
        ("terms", "<u4", 64),
        ("weights", "u1", 64),
        ("counts", "u1", 64),
        ("surprisals", "u1", 64),
        ("flags", "u1", 64),
        ("neighbor_offsets", "<u2", 20),
        ("cosines", "<u2", 20),
        ("surface_forms", "<u2", 128),
        ("decision", "u1", DECISION_RECORD.itemsize),
    ],
    align=True,
)


def convert_records(blobs: Sequence[bytes], dtype: np.dtype[np.void]) -> Array:
    """Convert `blobs`, one VECTOR_RECORD each, to `dtype` by field name. New fields are zero."""
    records, vectors = np.frombuffer(b"".join(blobs), VECTOR_RECORD), np.zeros(len(blobs), dtype)
    for name in VECTOR_RECORD.names or ():
        vectors[name] = records[name]
    return vectors
