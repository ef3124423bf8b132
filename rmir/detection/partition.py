"""Clusters of rows, each labeled by its first row."""

from typing import NamedTuple

import numpy as np

from rmir.utils.jit import jit_entry_point, jit_inline
from rmir.utils.numeric import Array


class Partition(NamedTuple):
    """Clusters in CSR form: cluster `label` contains `rows[offsets[label]:offsets[label + 1]]`."""

    labels: Array  # (row_count,) the first row of each row's cluster
    offsets: Array  # (row_count + 1,)
    rows: Array  # (row_count,)


def relabel_by_first_row(ids: Array) -> Array:
    """Return the same partition as the integer `ids`, with clusters labeled by first row."""
    if not len(ids):
        return np.zeros(0, np.int32)
    keys = ids - ids.min()
    first_rows = np.empty(keys.max() + 1, np.int32)
    first_rows[keys[::-1]] = np.arange(len(ids) - 1, -1, -1)  # the last assignment to a key wins
    labels: Array = first_rows[keys]
    return labels


def build_partition(labels: Array) -> Partition:
    """Group the rows by `labels`, a (row_count,) int32 array of values below row_count."""
    partition = Partition(labels, np.zeros(len(labels) + 1, np.int64), np.empty_like(labels))
    _sort_members(partition)
    return partition


@jit_inline
def get_member_slice(partition: Partition, label: int) -> slice:
    """Return the slice of `partition.rows` that has the members of cluster `label`."""
    return slice(partition.offsets[label], partition.offsets[label + 1])


@jit_entry_point
def _sort_members(partition: Partition) -> None:
    """Fill the zeroed offsets and the rows of `partition` by a counting sort of its labels."""
    labels, offsets, rows = partition
    for row in range(len(labels)):
        offsets[labels[row]] += 1
    for label in range(len(labels)):
        offsets[label + 1] += offsets[label]
    for row in range(len(labels) - 1, -1, -1):
        offsets[labels[row]] -= 1
        rows[offsets[labels[row]]] = row
