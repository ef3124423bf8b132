"""Topic detection and tracking metrics. Labels and cluster ids are any sortable values."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from sklearn.metrics import normalized_mutual_info_score, roc_curve

from rmir.utils.numeric import Array

# NIST's normalized cost is (Cmiss * Pmiss * prior + Cfa * Pfa * (1 - prior)) / (Cmiss * prior).
# With Cmiss = 1, Cfa = 0.1 and prior = 0.02, the coefficient of Pfa is 4.9.
FALSE_ALARM_WEIGHT = 4.9


@dataclass(frozen=True)
class ClusteringMetrics:
    """The fields are copied by name into the public `ClusterScores`."""

    f1: float  # B-cubed, as are precision and recall
    precision: float
    recall: float
    nmi: float  # I(L; C) / sqrt(H(L) H(C)) (Strehl and Ghosh, 2002)
    cost: float  # mean over labels of the minimum normalized cost of any cluster
    clusters: int
    labels: int


@dataclass(frozen=True)
class DetCurve:
    """A detection error tradeoff curve, with one operating point per threshold."""

    thresholds: Array  # descending from infinity; a score >= the threshold is accepted
    miss_rates: Array
    false_alarm_rates: Array

    @property
    def costs(self) -> Array:
        return compute_normalized_cost(self.miss_rates, self.false_alarm_rates)

    @property
    def min_cost(self) -> float:
        return float(self.costs.min())

    @property
    def area(self) -> float:
        return float(np.trapezoid(self.miss_rates, self.false_alarm_rates))


def compute_normalized_cost(miss_rates: Array, false_alarm_rates: Array) -> Array:
    """Return NIST's normalized TDT cost, `miss_rates` + 4.9 * `false_alarm_rates`."""
    return miss_rates + FALSE_ALARM_WEIGHT * false_alarm_rates


def compute_clustering_metrics(
    labels: ArrayLike, clusters: ArrayLike, distractor_clusters: ArrayLike = ()
) -> ClusteringMetrics:
    """Score the predicted `clusters` against the gold `labels`, both with one item per story.

    `distractor_clusters` has the cluster of each further story that belongs to none of the labels.
    Those affect only B-cubed precision, and so F1.
    """
    _, label_indices, label_sizes = np.unique(labels, return_inverse=True, return_counts=True)
    cluster_ids, cluster_indices, cluster_sizes = np.unique(
        clusters, return_inverse=True, return_counts=True
    )
    story_count, cluster_count = len(label_indices), len(cluster_sizes)
    if not story_count or story_count != len(cluster_indices):
        raise ValueError(
            "labels and clusters must have the same nonzero length, "
            f"got {story_count} and {len(cluster_indices)}."
        )
    # The nonzero cells of the label-by-cluster contingency table.
    cells, cell_sizes = np.unique(
        label_indices * cluster_count + cluster_indices, return_counts=True
    )
    cell_labels, cell_clusters = np.divmod(cells, cluster_count)
    target_counts = label_sizes[cell_labels]
    miss_rates = 1 - cell_sizes / target_counts
    false_alarm_counts = cluster_sizes[cell_clusters] - cell_sizes
    false_alarm_rates = false_alarm_counts / np.maximum(story_count - target_counts, 1)
    costs = np.ones(len(label_sizes))  # mapping a label to no cluster costs 1
    np.minimum.at(costs, cell_labels, compute_normalized_cost(miss_rates, false_alarm_rates))

    distractors = np.asarray(distractor_clusters)
    distractor_indices = np.searchsorted(
        cluster_ids, distractors[np.isin(distractors, cluster_ids)]
    )
    f1, precision, recall = compute_b_cubed(
        np.append(label_indices, np.full_like(distractor_indices, len(label_sizes))),
        np.append(cluster_indices, distractor_indices),
        slice(story_count),
    )
    return ClusteringMetrics(
        f1=f1,
        precision=precision,
        recall=recall,
        nmi=float(
            normalized_mutual_info_score(label_indices, cluster_indices, average_method="geometric")
        ),
        cost=float(costs.mean()),
        clusters=cluster_count,
        labels=len(label_sizes),
    )


def compute_b_cubed(
    labels: Array, clusters: Array, mask: Array | slice = slice(None)
) -> tuple[float, float, float]:
    """Return B-cubed F1, precision and recall (Bagga and Baldwin, 1998).

    For a story in label set L and cluster C, precision is |L ∩ C| / |C| and recall is
    |L ∩ C| / |L|. Both are averaged over the stories that `mask` selects. `labels` and `clusters`
    hold one non-negative integer per story.
    """
    cells = labels.astype(np.int64) * (clusters.max() + 1) + clusters
    _, cell_indices, cell_sizes = np.unique(cells, return_inverse=True, return_counts=True)
    overlaps = cell_sizes[cell_indices]
    precision = float((overlaps / np.bincount(clusters)[clusters])[mask].mean())
    recall = float((overlaps / np.bincount(labels)[labels])[mask].mean())
    return 2 * precision * recall / (precision + recall), precision, recall


def compute_cross_language_recall(
    labels: Sequence[Hashable], clusters: Sequence[Hashable], is_chinese: Sequence[bool]
) -> float | None:
    """Return B-cubed recall over Chinese and non-Chinese pairs, or None if no label has both.

    A story's recall is the fraction of its label's stories in the other language that share its
    cluster. `labels`, `clusters` and `is_chinese` have one item per story.
    """
    cell_sizes = Counter(zip(labels, clusters, is_chinese, strict=True))
    group_sizes = Counter(zip(labels, is_chinese, strict=True))
    recall_sum, story_count = 0.0, 0
    for (label, cluster, language), size in cell_sizes.items():
        if target_count := group_sizes[label, not language]:
            recall_sum += size * cell_sizes[label, cluster, not language] / target_count
            story_count += size
    return recall_sum / story_count if story_count else None


def mark_first_stories(labels: ArrayLike) -> NDArray[np.bool_]:
    """Return a mask of the first occurrence of each value in `labels`, given in stream order."""
    is_first = np.zeros(np.shape(labels), np.bool_)
    is_first[np.unique(labels, return_index=True)[1]] = True
    return is_first


def compute_det_curve(targets: ArrayLike, scores: ArrayLike) -> DetCurve:
    """Return the DET curve of `scores`, which should be high where the mask `targets` is true."""
    is_target = np.asarray(targets, np.bool_)
    if is_target.all() or not is_target.any():
        raise ValueError("targets must contain both true and false values.")
    false_alarm_rates, hit_rates, thresholds = roc_curve(is_target, scores, drop_intermediate=False)
    return DetCurve(thresholds, 1 - hit_rates, false_alarm_rates)
