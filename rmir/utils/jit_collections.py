"""Allocation-free hash table probing and top-k selection for compiled code."""

import numpy as np

from rmir.utils.jit import jit_inline
from rmir.utils.numeric import Array

_INDEX_MASK = 0xFFFFFF  # the low 24 bits of a rank key
_INFINITY_BITS = 0x7F800000  # of a float32
_ONE = np.uint64(1)  # with unsigned indices, numba omits its negative-index check


@jit_inline
def find_slot(keys: Array, key: int) -> int:
    """Return the slot of the nonzero `key`, or the empty (0) slot where it belongs.

    `keys` is a linear-probing hash table whose length is a power of 2, with an empty slot.
    """
    mask = np.uint64(len(keys) - 1)
    slot = np.uint64(key) & mask
    # One branch for both exits, since only a collision is predictable.
    while np.uint64(keys[slot] ^ key) * keys[slot]:
        slot = (slot + _ONE) & mask
    return slot  # type: ignore[return-value]


@jit_inline
def pack_rank_key(value: float, index: int) -> int:
    """Return an int64 that orders by `value` (at least 0), then by lower `index` (below 2**24)."""
    return int(np.float32(value).view(np.int32)) << 24 | (_INDEX_MASK - index)


@jit_inline
def unpack_index(rank_key: int) -> int:
    """Return the index that `pack_rank_key` stored in `rank_key`."""
    return _INDEX_MASK - (rank_key & _INDEX_MASK)


@jit_inline
def partition_top_k(keys: Array, k: int) -> int:
    """Quickselect the `k` largest of the distinct `keys` to the front; return min(k, len(keys))."""
    low, high = 0, len(keys) - 1
    while low < high and low < k <= high:
        middle = (low + high) >> 1
        pivot, keys[middle] = keys[middle], keys[high]
        boundary = low
        for index in range(low, high):  # branchless, since the comparison is unpredictable
            key = keys[np.uint64(index)]
            keys[np.uint64(index)], keys[np.uint64(boundary)] = keys[np.uint64(boundary)], key
            boundary += key > pivot
        keys[high], keys[boundary] = keys[boundary], pivot
        if boundary < k:
            low = boundary + 1
        else:
            high = boundary - 1
    return min(k, len(keys))


@jit_inline
def select_top_k(values: Array, k: int, indices: Array) -> int:
    """Write the indices of the `k` largest `values` to `indices`, ascending; return their count.

    `values` are float32 and at least 0, and ties go to the lower index. `indices` is longer than
    `values`. A bisection on the bit patterns finds the threshold, because counting vectorizes.
    """
    low, high, tie_count = 0, _INFINITY_BITS if len(values) > k else 0, np.int64(k)
    while low < high:
        middle = (low + high) >> 1
        threshold, count = np.int32(middle).view(np.float32), np.int32(0)
        for index in range(len(values)):
            count = np.int32(count + (values[index] > threshold))
        if count > k:
            low = middle + 1
        else:
            low, high, tie_count = middle if count == k else low, middle, k - np.int64(count)
    threshold, selected_count = np.int32(high).view(np.float32), np.uint64(0)
    for index in range(len(values)):
        indices[selected_count], is_tie = index, values[index] == threshold
        selected_count += np.uint64((values[index] > threshold) | (is_tie & (tie_count > 0)))
        tie_count -= is_tie
    return np.int64(selected_count)  # type: ignore[return-value]


@jit_inline
def sort_top_k(keys: Array, k: int) -> int:
    """Move the `k` largest of the distinct `keys` to the front, descending; return their count."""
    count = partition_top_k(keys, k)
    for end in range(1, count):
        insert_sorted(keys, end, keys[end])
    return count


@jit_inline
def offer_key(top_keys: Array, key: int) -> None:
    """Insert `key` into the descending `top_keys` if it exceeds the last one, which is dropped."""
    if key > top_keys[len(top_keys) - 1]:
        insert_sorted(top_keys, len(top_keys) - 1, key)


@jit_inline
def insert_sorted(keys: Array, end: int, key: int) -> None:
    """Insert `key` into the descending `keys[:end]`, overwriting `keys[end]`."""
    index = np.uint64(end)
    while index > 0 and keys[index - _ONE] < key:
        keys[index] = keys[index - _ONE]
        index -= _ONE
    keys[index] = key
