"""Cannot-link constraints between clusters that a user has split or named differently."""

from collections.abc import Mapping, Set
from itertools import product
from typing import NamedTuple

import numpy as np

from rmir.utils.numeric import Array
lazy from rmir.utils.union_find import find_root


class CannotLinkConstraints(NamedTuple):
    """The constraints between the cluster ids of one level."""

    split_pairs: Set[tuple[int, int]] = frozenset()  # (lower id, higher id)
    names: Mapping[int, str] = {}  # user-assigned names by cluster id

    def get_constrained_ids(self) -> list[int]:
        return sorted(set(self.names).union(*self.split_pairs))

    def forbids_merge(self, first_id: int, second_id: int) -> bool:
        """Return whether `first_id` and `second_id` were split or have different names."""
        both_named = first_id in self.names and second_id in self.names
        is_split = (min(first_id, second_id), max(first_id, second_id)) in self.split_pairs
        return is_split or (both_named and self.names[first_id] != self.names[second_id])

    def filter_merges(
        self, cluster_ids: Array, labels: Array, query_labels: Array, targets: Array
    ) -> Array:
        """Return the `query_labels` whose merges violate no constraint, even transitively.

        Args:
            cluster_ids: (row_count,) the stored cluster id of each row, or 0 if it is free.
            labels: (row_count,) the component that each row merges with.
            query_labels: The proposed merges, in order of priority.
            targets: (row_count,) the merge target of each query label.
        """
        is_constrained = np.isin(cluster_ids, self.get_constrained_ids())
        ids_by_root: dict[int, set[int]] = {}
        for label, cluster_id in zip(
            labels[is_constrained].tolist(), cluster_ids[is_constrained].tolist(), strict=True
        ):
            ids_by_root.setdefault(label, set()).add(cluster_id)
        if len(ids_by_root) < 2:
            return query_labels
        parents, is_allowed = list(range(len(labels))), np.ones(len(query_labels), np.bool_)
        merges = zip(
            labels[query_labels].tolist(), labels[targets[query_labels]].tolist(), strict=True
        )
        for index, merge in enumerate(merges):
            child, root = (find_root(parents, label) for label in merge)
            id_pairs = product(ids_by_root.get(child, ()), ids_by_root.get(root, ()))
            if child != root and any(self.forbids_merge(*pair) for pair in id_pairs):
                is_allowed[index] = False
            elif child != root:
                parents[child] = root
                if child in ids_by_root:
                    ids_by_root.setdefault(root, set()).update(ids_by_root.pop(child))
        return query_labels[is_allowed]
