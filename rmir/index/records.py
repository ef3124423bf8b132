"""The fixed-size VECTOR record that represents a story in every model, and its DECISION trace.

These are working records. `storage/vector_codec.py` lists the fields that a store persists.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_TERMS = 64  # a story is represented and indexed by its top-weighted terms
MAX_QUERY_TERMS = 16  # the top-weighted terms that retrieve its neighbors
NEIGHBOR_COUNT = 20  # k
# A story's window covers the WINDOW_SECONDS before it, within these bounds; see window.py.
WINDOW_SECONDS = 3 * 86_400
WINDOW_SIZE = 20_000  # the minimum, in stories
MAX_WINDOW_SIZE = 303_000  # three days of 100,000 stories, and a margin for rounding
BIGRAM_SKETCH_BLOCKS = 8  # of 64 bits each
SURFACE_FORM_UNITS = 128  # UTF-16 code units

WEEKDAY_MASK = 0x7F  # a date mask has 7 weekday bits, then one bit for each day of the month

# Surprisal, -log P(w) under the background model, is quantized to one byte in steps of 0.1 nats.
SURPRISAL_STEP = 0.1
BACKGROUND_PROBABILITIES = np.exp(-SURPRISAL_STEP * np.arange(256)).astype(np.float32)

COSINE_STEP = 1 / 65_000  # quantizes a cosine to 16 bits

TOP_TERM_COUNT = 8
CANDIDATE_SLOTS = 8  # events, then topics; the paper's method uses all of them for events
TRACED_FEATURES = ("clarity_score", "likelihood", "cosine")

# The inputs and the outcome of the single pass's decision on one story.
DECISION = np.dtype(
    [
        ("event", "<u4"),  # the ids assigned online
        ("topic", "<u4"),
        ("clarity", "<f4"),
        ("terms", "<u4", TOP_TERM_COUNT),  # top terms of the relevance model, padded with 0
        ("relevance", "<f2", TOP_TERM_COUNT),  # their P(w|R)
        ("candidates", "<u4", CANDIDATE_SLOTS),  # cluster ids, or 0
        ("score", "<f2", CANDIDATE_SLOTS),  # log odds, or the paper's story likelihood
        *((name, "<f2", CANDIDATE_SLOTS) for name in TRACED_FEATURES),
    ]
)

VECTOR = np.dtype(
    [
        ("time", "<f8"),  # Unix seconds, or NaN
        ("sequence_number", "<i8"),
        ("size", "<i4"),  # number of terms
        ("lookback", "<i4"),  # number of preceding stories to search, at most its window
        ("window_extension", "<i4"),  # number of stories in its window beyond WINDOW_SIZE
        ("skipped_query_terms", "<u4"),  # bit i is set if term i is too common to search for
        ("length", "<i4"),  # in words, without stop words
        ("source", "<u4"),  # facet id of the publisher, or 0
        ("inverse_norm", "<f4"),  # 1 / the L2 norm of the weights
        ("new_term_rate", "<f4"),
        ("language", "<i8"),  # facet id of the declared language, or 0
        ("date_mask", "<u8"),  # the first date mentioned in the opening words
        ("number_sketch", "<u8"),  # one hashed bit for each number in the opening words
        ("bigram_sketch", "<u8", BIGRAM_SKETCH_BLOCKS),  # the same for bigrams
        ("terms", "<u4", MAX_TERMS),  # distinct nonzero hashes, by descending weight
        ("weights", "u1", MAX_TERMS),  # 1 to 255
        ("counts", "u1", MAX_TERMS),
        ("surprisals", "u1", MAX_TERMS),  # in units of SURPRISAL_STEP
        ("flags", "u1", MAX_TERMS),  # see analysis/term_flags.py
        ("neighbor_offsets", "<u4", NEIGHBOR_COUNT),  # differences in sequence number, or 0
        ("cosines", "<u2", NEIGHBOR_COUNT),  # with those neighbors, in units of COSINE_STEP
        ("surface_forms", "<u2", SURFACE_FORM_UNITS),  # of the top terms, each ended by a space
        ("decision", "u1", DECISION.itemsize),  # as bytes, since no model reads it
    ],
    align=True,
)
PACKED_VECTOR = np.dtype((np.void, VECTOR.itemsize))  # numpy copies this whole, not field by field

type Vectors = NDArray[np.void]
type Vector = Any  # one VECTOR record; compiled code reads its fields as attributes


def decode_surface_forms(vectors: Iterable[Vector]) -> list[list[str]]:
    """Return the unstemmed forms of the top terms of each of `vectors`, by descending weight."""
    return [
        vector["surface_forms"].tobytes().decode("utf-16-le").split(" ")[:-1] for vector in vectors
    ]
