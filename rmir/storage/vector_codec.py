"""The stored form of a vector, which is sized by its story.

A vector is stored as a sequence of byte runs, each without its trailing zeros, after a header of
one length byte per run. An array whose elements are mostly small has one run for each byte of its
element type, so that the zero high bytes form whole runs. `_RUNS` is part of the store format.
"""

from collections.abc import Iterable, Iterator
from itertools import batched, pairwise

import numpy as np

from rmir.index.records import DECISION, PACKED_VECTOR, VECTOR, Vectors
from rmir.storage.migrations import format_1_vectors
from rmir.utils.numeric import Array
lazy from rmir.utils.byte_runs import pack_runs  # needs numba, which readers do without

_PAGE_SIZE = 512  # vectors; the intermediate arrays fit in the CPU cache
_MAX_RUN_LENGTH = 255
# A blob of exactly this size is a format 1 record, so blobs from this size up get a padding byte.
_FORMAT_1_SIZE = format_1_vectors.VECTOR_RECORD.itemsize

_CONTIGUOUS_FIELDS = (
    *("time", "sequence_number", "size", "lookback", "window_extension", "length", "source"),
    *("inverse_norm", "new_term_rate", "language", "date_mask", "number_sketch"),
    *("skipped_query_terms", "bigram_sketch", "terms", "weights", "counts", "surprisals", "flags"),
    "cosines",
)
_TRANSPOSED_FIELDS = ("neighbor_offsets", "surface_forms")
_TRANSPOSED_DECISION_FIELDS = ("candidates",)


def _get_offset(dtype: np.dtype[np.void], name: str) -> int:
    assert dtype.fields
    return dtype.fields[name][1]


def _iter_field_runs(
    dtype: np.dtype[np.void], name: str, base_offset: int, *, transpose: bool
) -> Iterator[range]:
    """Yield the byte offsets of each run of field `name`. `dtype` starts at `base_offset`."""
    field_type, offset = dtype[name], _get_offset(dtype, name)
    offsets = range(base_offset + offset, base_offset + offset + field_type.itemsize)
    if transpose:
        width = field_type.base.itemsize
        yield from (offsets[byte::width] for byte in range(width))
    else:
        for start in range(0, len(offsets), _MAX_RUN_LENGTH):
            yield offsets[start : start + _MAX_RUN_LENGTH]


def _list_runs() -> list[range]:
    runs: list[range] = []
    for name in (*_CONTIGUOUS_FIELDS, *_TRANSPOSED_FIELDS):
        runs += _iter_field_runs(VECTOR, name, 0, transpose=name in _TRANSPOSED_FIELDS)
    decision_offset = _get_offset(VECTOR, "decision")
    for name in DECISION.names or ():
        transpose = name in _TRANSPOSED_DECISION_FIELDS
        runs += _iter_field_runs(DECISION, name, decision_offset, transpose=transpose)
    return runs


_RUNS = _list_runs()
_RUN_TABLE = np.array([(run.start, run.step, len(run)) for run in _RUNS], np.int64)
_HEADER_SIZE = len(_RUNS)
# The untrimmed layout is the header, then every run at its full length.
_CAPACITIES = np.array([_HEADER_SIZE, *map(len, _RUNS)])
_BOUNDS = np.cumsum(_CAPACITIES).tolist()
_COPIES = [
    (slice(run.start, run.stop, run.step), slice(*bounds))
    for run, bounds in zip(_RUNS, pairwise(_BOUNDS), strict=True)
]
_BYTE_POSITIONS = np.concatenate([np.arange(1, size + 1, dtype=np.uint8) for size in _CAPACITIES])


def encode_vectors(vectors: Vectors) -> list[bytes]:
    """Return the stored form of each of `vectors`."""
    blobs: list[bytes] = []
    for start in range(0, len(vectors), _PAGE_SIZE):
        page = _view_bytes(np.ascontiguousarray(vectors[start : start + _PAGE_SIZE]))
        blobs += pack_runs(page, _RUN_TABLE)
    return [blob if len(blob) < _FORMAT_1_SIZE else blob + b"\0" for blob in blobs]


def decode_vectors(blobs: Iterable[bytes], max_count: int) -> Vectors:
    """Return a new array of the vectors in `blobs`, of which there are at most `max_count`."""
    vectors, end = np.zeros(max_count, VECTOR), 0
    for page in batched(blobs, _PAGE_SIZE, strict=False):
        start, end = end, end + len(page)
        if max(map(len, page)) < _FORMAT_1_SIZE:
            _decode_page(page, vectors[start:end])
            continue
        is_format_1 = np.array([len(blob) == _FORMAT_1_SIZE for blob in page])
        compact = np.zeros(np.count_nonzero(~is_format_1), VECTOR)
        _decode_page(
            tuple(
                blob if len(blob) < _FORMAT_1_SIZE else blob[:-1]
                for blob in page
                if len(blob) != _FORMAT_1_SIZE
            ),
            compact,
        )
        converted = format_1_vectors.convert_records(
            [blob for blob in page if len(blob) == _FORMAT_1_SIZE], VECTOR
        )
        rows = vectors[start:end].view(PACKED_VECTOR)
        rows[~is_format_1] = compact.view(PACKED_VECTOR)
        rows[is_format_1] = converted.view(PACKED_VECTOR)
    return vectors[:end]


def _decode_page(blobs: tuple[bytes, ...], vectors: Vectors) -> None:
    """Decode the unpadded `blobs` into the zeroed `vectors`."""
    headers = b"".join([blob[:_HEADER_SIZE] for blob in blobs])
    lengths = np.frombuffer(headers, np.uint8).reshape(len(blobs), _HEADER_SIZE)
    untrimmed, page = np.zeros((len(blobs), _BOUNDS[-1]), np.uint8), _view_bytes(vectors)
    untrimmed[_build_mask(lengths)] = np.frombuffer(b"".join(blobs), np.uint8)
    for vector_columns, stored_columns in _COPIES:
        page[:, vector_columns] = untrimmed[:, stored_columns]


def _build_mask(lengths: Array) -> Array:
    """Return which bytes of the untrimmed layout are stored, given (vector, run) `lengths`."""
    with_header = np.insert(lengths, 0, _HEADER_SIZE, axis=1)
    mask: Array = with_header.repeat(_CAPACITIES, axis=1) >= _BYTE_POSITIONS
    return mask


def _view_bytes(vectors: Vectors) -> Array:
    return vectors.view(np.uint8).reshape(len(vectors), VECTOR.itemsize)
