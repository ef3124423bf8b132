"""Packs fixed-size records into variable-length ones, by trimming the zeros that end byte runs."""

from itertools import pairwise

import numpy as np

from rmir.utils.jit import jit_entry_point
from rmir.utils.numeric import Array


def pack_runs(records: Array, runs: Array) -> list[bytes]:
    """Return each record as one length byte per run, followed by the trimmed runs.

    Args:
        records: (record_count, record_size) bytes.
        runs: (run_count, 3) int64 start, step and length of disjoint runs, of at most 255 bytes.
    """
    packed = np.empty(records.size + len(records) * len(runs), np.uint8)
    offsets = np.zeros(len(records) + 1, np.int64)
    _pack_records(records, runs, packed, offsets)
    data = packed[: offsets[-1]].tobytes()
    return [data[start:end] for start, end in pairwise(offsets.tolist())]


@jit_entry_point
def _pack_records(records: Array, runs: Array, packed: Array, offsets: Array) -> None:
    for row in range(len(records)):
        record, end = records[row], offsets[row] + len(runs)
        for run in range(len(runs)):
            start, step, length = runs[run, 0], runs[run, 1], runs[run, 2]
            while length and record[np.uint64(start + (length - 1) * step)] == 0:
                length -= 1
            for index in range(length):
                packed[np.uint64(end + index)] = record[np.uint64(start + index * step)]
            packed[offsets[row] + run], end = length, end + length
        offsets[row + 1] = end
