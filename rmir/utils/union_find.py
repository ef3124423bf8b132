"""A union-find forest over the integers from 0, as a sequence of parent nodes."""

import numpy as np

from rmir.utils.jit import jit_entry_point, jit_inline
from rmir.utils.numeric import Array


@jit_inline
def find_root(parents: Array | list[int], node: int) -> int:
    """Return the root of `node` in the forest `parents`, with path halving."""
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


def label_components(node_count: int, sources: Array, targets: Array) -> Array:
    """Return the lowest node of each node's component, given edges from `sources` to `targets`."""
    parents = np.arange(node_count, dtype=np.int32)
    _union_edges(parents, sources.astype(np.int32), targets.astype(np.int32))
    return parents


@jit_entry_point
def _union_edges(parents: Array, sources: Array, targets: Array) -> None:
    """Union each of `sources` with its target, then point all `parents` at their roots."""
    for edge in range(len(sources)):
        source, target = find_root(parents, sources[edge]), find_root(parents, targets[edge])
        parents[max(source, target)] = min(source, target)
    for node in range(len(parents)):
        parents[node] = parents[parents[node]]  # a parent precedes its child, so it is final
