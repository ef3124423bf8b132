"""The training loop: run the detector, label its candidates, refit its classifiers, and repeat."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from rmir.detection.agglomerative import RoundObserver
from rmir.detection.candidates import ScoredCandidates
from rmir.detection.classifier import ClassifierParameters, build_classifier
from rmir.detection.detector import Detector
from rmir.storage.records import Level
from rmir.training.examples import (
    TrainingExamples,
    concatenate_examples,
    emphasize_large_merges,
    extract_join_examples,
    extract_merge_examples,
    extract_novelty_examples,
    extract_time_labeled_examples,
    sample_examples,
)
from rmir.training.optimizer import fit_classifier
from rmir.training.training_set import TrainingSet
from rmir.utils.numeric import Array

LEVEL_CLASSIFIERS = {
    "event": ("join event", "merge events"),
    "topic": ("join topic", "merge topics"),
}
NOVELTY_CLASSIFIER = "seen before"

# The first round's classifiers are thresholds on the average-link cosine.
INITIAL_WEIGHTS = {
    name: ClassifierParameters({"average_link": [1.0]}, [0.0], [20.0], bias)
    for names, bias in (
        (LEVEL_CLASSIFIERS["event"], -10.0),
        (LEVEL_CLASSIFIERS["topic"], -6.0),
        ((NOVELTY_CLASSIFIER,), -8.0),
    )
    for name in names
}

# Each classifier reads few features, since one that reads all of them learns to recognize the
# training datasets and fails on others. They were selected by leave-one-dataset-out log loss.
_EVENT_FEATURES = """
    clarity_score their_clarity_score relevance_overlap relevance_cosine cosine corrected_cosine
    smaller_size cohesion name_cosine other_names number_cosine same_figures other_day rerun
    dated days_apart span their_span time_separation decayed_link recurrence their_recurrence
    same_source_later rival_votes cosine_margin top_term shared_terms unmatched_term density
    same_source names placed place_cosine
"""
_TOPIC_FEATURES = """
    clarity_score relevance_cosine cosine average_link corrected_cosine their_link_ratio
    smaller_size cohesion shared_terms shared_rarity top_term unmatched_term their_coverage titled
    their_length name_cosine names their_names other_names place_cosine dated days_apart
    their_density link_margin same_source inner_share
"""
_NOVELTY_FEATURES = """
    their_clarity_score clarity relevance_overlap relevance_cosine cosine corrected_cosine
    their_link_ratio smaller_size top_term unmatched_term title_cosine name_cosine other_names
    other_figures same_day other_day rerun nearest best_edge mean_edge vote_share rival_votes
    cosine_margin dated best_days days_between their_span time_separation decayed_link
"""


class _Hyperparameters(NamedTuple):
    features: str  # separated by white space
    l2_penalty: float
    # Added to the fitted log odds. Recall is lost for good when agglomeration stops early, so F1
    # peaks at a probability threshold below 0.5.
    bias_shift: float
    emphasizes_large_merges: bool = False


_HYPERPARAMETERS = {
    "join event": _Hyperparameters(_EVENT_FEATURES, 0.002, 0.0),
    "merge events": _Hyperparameters(_EVENT_FEATURES, 0.002, 0.0, emphasizes_large_merges=True),
    "join topic": _Hyperparameters(_TOPIC_FEATURES, 0.003, 0.0),
    "merge topics": _Hyperparameters(_TOPIC_FEATURES, 0.003, 0.6),
    NOVELTY_CLASSIFIER: _Hyperparameters(_NOVELTY_FEATURES, 0.006, 0.0),
}
_SAMPLE_SIZE = 6000  # examples per classifier from a training set of weight 1


class ExampleBatch(NamedTuple):
    """The examples from one training set for one classifier."""

    dataset_name: str
    classifier: str
    examples: TrainingExamples


def collect_examples(
    training_sets: Sequence[TrainingSet], weights: Mapping[str, ClassifierParameters]
) -> list[ExampleBatch]:
    """Run the detector with `weights` on `training_sets`, and sample examples from each run."""
    detector, batches = Detector(weights), []
    for training_set in training_sets:
        for name, examples in generate_examples(training_set, detector):
            if len(examples.targets):
                sample_size = int(_SAMPLE_SIZE * (training_set.weight + 0.04))
                sample = sample_examples(examples, sample_size, build_classifier(weights[name]))
                sample = sample._replace(weights=sample.weights * training_set.weight)
                batches.append(ExampleBatch(training_set.name, name, sample))
    return batches


def generate_examples(
    training_set: TrainingSet, detector: Detector
) -> Iterator[tuple[str, TrainingExamples]]:
    """Run both passes of `detector` on `training_set`. Yield (classifier name, examples)."""
    dataset, labels = training_set.dataset, training_set.labels
    levels: list[Level] = list(labels) or ["event"]
    merge_examples: dict[Level, list[TrainingExamples]] = {level: [] for level in levels}

    def create_observer(level: Level) -> RoundObserver:
        def record_round(clusters: Array, queries: Array, candidates: ScoredCandidates) -> None:
            merge_examples[level].append(
                extract_merge_examples(labels[level], clusters, queries, candidates)
                if labels
                else extract_time_labeled_examples(candidates)
            )

        return record_round

    observers: dict[str, RoundObserver] = {level: create_observer(level) for level in levels}
    events, topics = dataset.run_single_pass(detector)
    dataset.run_retrospective_pass(detector, observers, events)
    for level, rounds in merge_examples.items():
        join_classifier, merge_classifier = LEVEL_CLASSIFIERS[level]
        yield merge_classifier, concatenate_examples(rounds)
        if labels:
            state = events if level == "event" else topics
            yield join_classifier, extract_join_examples(labels[level], state)
        else:
            yield join_classifier, extract_time_labeled_examples(events.candidates)
    if "event" in labels:
        yield NOVELTY_CLASSIFIER, extract_novelty_examples(labels["event"], events)


def fit_classifiers(
    batches: Sequence[ExampleBatch],
    classifier_names: Collection[str],
    excluded_features: Collection[str] = (),
) -> dict[str, ClassifierParameters]:
    """Fit the `classifier_names` that have examples in `batches`, without `excluded_features`."""
    fitted = {}
    for name in classifier_names:
        if parts := [batch.examples for batch in batches if batch.classifier == name]:
            features, l2_penalty, bias_shift, emphasizes_large_merges = _HYPERPARAMETERS[name]
            feature_names = [key for key in features.split() if key not in excluded_features]
            examples = concatenate_examples(parts)
            if emphasizes_large_merges:
                examples = emphasize_large_merges(examples)
            parameters = fit_classifier(examples, feature_names, l2_penalty)
            fitted[name] = replace(parameters, bias=round(parameters.bias + bias_shift, 4))
    return fitted


def train_classifiers(
    training_sets: Sequence[TrainingSet], round_count: int = 3
) -> dict[str, ClassifierParameters]:
    """Train all classifiers on `training_sets` for `round_count` rounds, from `INITIAL_WEIGHTS`.

    Each round fits the examples of the last two rounds, which damps oscillation.
    """
    weights, previous_batches = dict(INITIAL_WEIGHTS), list[ExampleBatch]()
    for _ in range(round_count):
        current_batches = collect_examples(training_sets, weights)
        weights |= fit_classifiers([*previous_batches, *current_batches], weights)
        previous_batches = current_batches
    return weights
