"""Extraction of training examples from the candidates that the detector scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy import sparse

from rmir.detection.candidates import NO_CANDIDATE_LOG_ODDS, ScoredCandidates
from rmir.detection.classifier import Classifier, predict_log_odds
from rmir.detection.detector import to_probability
from rmir.detection.features import FEATURE_NAMES
from rmir.detection.single_pass import LevelState
from rmir.evaluation.metrics import mark_first_stories
from rmir.training.datasets import DISTRACTOR, UNLABELED
from rmir.utils.numeric import Array

_SIZE_EXPONENT = 0.9  # sublinear, so that merges of large clusters do not dominate the loss
_LARGE_MERGE_GAIN = 2.2
_FALSE_ALARM_WEIGHT = 2.0  # cost of a false first story, relative to a missed one


class TrainingExamples(NamedTuple):
    features: Array  # (examples, features)
    targets: Array  # in [0, 1]: the fraction of query-candidate story pairs with equal labels
    weights: Array


def concatenate_examples(parts: Sequence[TrainingExamples]) -> TrainingExamples:
    return TrainingExamples(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def extract_merge_examples(
    gold_labels: Array, cluster_labels: Array, query_labels: Array, candidates: ScoredCandidates
) -> TrainingExamples:
    """Return one example per (query cluster, candidate cluster) pair of a merge round.

    Args:
        gold_labels: Each story's gold label.
        cluster_labels: Each story's cluster at the start of the round.
        query_labels: The query cluster of each row of `candidates`.
        candidates: The round's candidate clusters and their features.
    """
    rows, columns = np.nonzero(candidates.labels >= 0)
    query, candidate = query_labels[rows], candidates.labels[rows, columns]
    is_labeled, story_count = gold_labels >= 0, len(gold_labels)
    contingency = sparse.csr_array(
        (np.ones(is_labeled.sum()), (cluster_labels[is_labeled], gold_labels[is_labeled])),
        (story_count, gold_labels.max() + 1),
    )
    match_counts = (contingency[query] * contingency[candidate]).sum(axis=1)
    labeled_sizes = np.bincount(cluster_labels, is_labeled, story_count)
    distractor_sizes = np.bincount(cluster_labels, gold_labels == DISTRACTOR, story_count)
    sizes = labeled_sizes + distractor_sizes
    # Pairs of two distractors are excluded, since their relation is unknown.
    pair_counts = (
        labeled_sizes[query] * sizes[candidate] + distractor_sizes[query] * labeled_sizes[candidate]
    )
    valid = pair_counts > 0
    merged_sizes = sizes[query] + sizes[candidate]
    return TrainingExamples(
        candidates.feature_values[rows, columns][valid],
        match_counts[valid] / pair_counts[valid],
        (2 * pair_counts[valid] / merged_sizes[valid]) ** _SIZE_EXPONENT,
    )


def extract_join_examples(gold_labels: Array, state: LevelState) -> TrainingExamples:
    """Return one example per (story, candidate cluster) pair in the single-pass `state`.

    A target compares `gold_labels` with only the members that preceded the story.
    """
    rows, columns = np.nonzero(state.candidates.labels >= 0)
    candidate_labels = state.candidates.labels[rows, columns].astype(np.int64)
    cluster_labels, query_gold = state.labels.astype(np.int64), gold_labels[rows]
    story_count, stride = len(gold_labels), gold_labels.max() + 3

    def count_earlier_stories(keys: Array, mask: Array, query_keys: Array) -> Array:
        """Per example, count the earlier stories in `mask` whose `keys` equal its `query_keys`."""
        sorted_keys = np.sort((keys * story_count + np.arange(story_count))[mask])
        starts = query_keys * story_count
        ends = np.searchsorted(sorted_keys, starts + rows)
        counts: Array = ends - np.searchsorted(sorted_keys, starts)
        return counts

    match_counts = count_earlier_stories(
        cluster_labels * stride + gold_labels,
        gold_labels >= 0,
        candidate_labels * stride + query_gold.clip(0),
    )
    match_counts[query_gold < 0] = 0
    pair_counts = np.where(
        query_gold >= 0,
        count_earlier_stories(cluster_labels, gold_labels != UNLABELED, candidate_labels),
        count_earlier_stories(cluster_labels, gold_labels >= 0, candidate_labels)
        * (query_gold == DISTRACTOR),
    )
    valid = pair_counts > 0
    features = state.candidates.feature_values[rows, columns][valid]
    targets = match_counts[valid] / pair_counts[valid]
    return TrainingExamples(features, targets, np.ones(len(features)))


def extract_novelty_examples(gold_labels: Array, events: LevelState) -> TrainingExamples:
    """Return one example per labeled story, with the features of its best candidate in `events`.

    The target is 1 if the story's label occurs earlier in `gold_labels`. Weights are normalized
    per class.
    """
    is_repeat, is_labeled = ~mark_first_stories(gold_labels), gold_labels >= 0
    class_sizes = np.bincount(is_repeat[is_labeled], minlength=2).clip(1)
    weights = np.where(is_repeat, _FALSE_ALARM_WEIGHT / class_sizes[1], 1 / class_sizes[0])
    valid = is_labeled & (events.candidates.best_log_odds != NO_CANDIDATE_LOG_ODDS)
    features = events.candidates.select_best(events.candidates.feature_values)
    return TrainingExamples(features[valid], is_repeat[valid].astype(float), weights[valid])


def extract_time_labeled_examples(candidates: ScoredCandidates) -> TrainingExamples:
    """Weakly label the `candidates` of one publisher's unlabeled stream by time difference.

    Positive: a high cosine within half a day, with no conflicting date mention. Negative: more
    than 2.5 days apart, or more than 0.75 days apart with a conflicting date mention or a high
    recurrence. All other candidates are dropped.
    """
    has_candidate = candidates.labels >= 0
    features = candidates.features[has_candidate]
    days = np.expm1(features["days_apart"])
    is_positive = (days < 0.5) & (features["cosine"] ** 2 > 0.4) & (features["other_day"] == 0)
    is_recurring = (features["other_day"] > 0) | (features["recurrence"] ** 2 > 0.3)
    is_negative = (days > 2.5) | ((days > 0.75) & is_recurring)
    valid = (features["dated"] > 0) & (is_positive | is_negative)
    values = candidates.feature_values[has_candidate][valid]
    return TrainingExamples(values, is_positive[valid].astype(float), np.ones(len(values)))


def emphasize_large_merges(examples: TrainingExamples) -> TrainingExamples:
    """Return merge `examples` in which a missed merge costs more as the clusters grow.

    Its cost relative to a false merge rises from 1 for two stories to 1 + _LARGE_MERGE_GAIN. A
    constant bias shift would also merge pairs of look-alike stories.
    """
    columns = [FEATURE_NAMES.index(name) for name in ("stories", "their_stories")]
    mean_sizes = np.exp(examples.features[:, columns]).mean(axis=1)
    positive = examples.targets * (1 + _LARGE_MERGE_GAIN * (1 - mean_sizes**-0.5) ** 2)
    total = positive + 1 - examples.targets
    return TrainingExamples(examples.features, positive / total, examples.weights * total)


def sample_examples(
    examples: TrainingExamples, sample_size: int, classifier: Classifier
) -> TrainingExamples:
    """Importance-sample about `sample_size` of `examples`, favoring the errors of `classifier`.

    Weights are divided by the inclusion probability, and sum to 1 in expectation.
    """
    predictions = to_probability(predict_log_odds(classifier, examples.features))
    importance = examples.weights * (0.03 + np.sqrt(np.abs(predictions - examples.targets)))
    probabilities = np.minimum(1, importance * sample_size / importance.sum())
    mask = np.random.default_rng(0).random(len(probabilities)) < probabilities
    weights = examples.weights / probabilities / examples.weights.sum()
    return TrainingExamples(examples.features[mask], examples.targets[mask], weights[mask])
