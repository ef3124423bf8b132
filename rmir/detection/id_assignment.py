"""Maps a new clustering to stable cluster ids, so that every issued id still resolves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rmir.utils.numeric import Array


class IdAssignment(NamedTuple):
    ids: Array  # (story_count,)
    merged: dict[int, int]  # merged id -> canonical id
    next_id: int


def assign_cluster_ids(
    old_ids: Array,
    labels: Array,
    is_refined: Array,
    next_id: int,
    preferred_ids: Sequence[int] = (),
) -> IdAssignment:
    """Assign an id to each cluster in `labels`.

    An old id maps to the cluster with most of its refined stories or, if it has none, with most of
    its stories. If several ids map to one cluster, the lowest is canonical and the rest are merged
    into it. A cluster to which no id maps gets a new id.

    Args:
        old_ids: (story_count,) cluster ids before reclustering.
        labels: (story_count,) new labels; -1 for stories outside the block.
        is_refined: (story_count,) true for stories that were refined earlier or are pinned.
        next_id: The lowest unused id.
        preferred_ids: Ids that take precedence over lower ids as the canonical id.
    """
    unique_ids, id_indices = np.unique(old_ids, return_inverse=True)
    in_block = labels >= 0
    has_refined = np.bincount(id_indices, is_refined, len(unique_ids)) > 0
    is_counted = in_block & (is_refined | ~has_refined[id_indices])
    label_count = int(labels.max()) + 1
    pair_keys, pair_counts = np.unique(
        id_indices[is_counted] * label_count + labels[is_counted], return_counts=True
    )
    pair_keys = pair_keys[np.argsort(-pair_counts, stable=True)]
    mapped_indices, majority_pairs = np.unique(pair_keys // label_count, return_index=True)
    majority_labels = pair_keys[majority_pairs] % label_count

    id_by_label = np.zeros(label_count, np.int64)
    precedence = np.argsort(~np.isin(unique_ids[mapped_indices], preferred_ids), stable=True)
    mapped_labels, first_indices = np.unique(majority_labels[precedence], return_index=True)
    id_by_label[mapped_labels] = unique_ids[mapped_indices[precedence[first_indices]]]
    new_labels = np.setdiff1d(labels[in_block], mapped_labels)
    id_by_label[new_labels] = next_id + np.arange(len(new_labels))

    canonical_ids = unique_ids.copy()
    canonical_ids[mapped_indices] = id_by_label[majority_labels]
    is_merged = canonical_ids != unique_ids
    return IdAssignment(
        np.where(in_block, id_by_label[labels], canonical_ids[id_indices]),
        dict(zip(unique_ids[is_merged].tolist(), canonical_ids[is_merged].tolist(), strict=True)),
        next_id + len(new_labels),
    )
