"""`rmir tune`: adapts the default classifiers to a user's labels, with a held-out test."""

from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from rmir.detection.classifier import ClassifierParameters, load_default_weights
from rmir.detection.detector import Detector
from rmir.errors import InputError, UsageError
from rmir.progress import Progress
from rmir.readers.options import Reading
from rmir.readers.reader import Inputs, Reader
from rmir.results import Tuning
from rmir.storage.records import Level
from rmir.training.datasets import UNLABELED, LabeledDataset, compute_f1, read_labeled_stories
from rmir.training.examples import concatenate_examples
from rmir.training.optimizer import fit_linear_correction
from rmir.training.trainer import LEVEL_CLASSIFIERS, generate_examples
from rmir.training.training_set import TrainingSet
from rmir.utils.jit import report_compilation
from rmir.utils.numeric import Array

MAX_STORIES = 200_000
_MIN_LABELS, _MIN_STORIES = 6, 30
_BIAS_SHIFTS = (-2.0, -1.0, -0.5, 0.5, 1.0, 2.0)  # log odds
_CORRECTION_ROUNDS = 2
_MIN_F1_GAIN = 0.003  # a smaller gain is indistinguishable from noise
_MIN_EXAMPLES_PER_CLASS = 20  # to fit a linear correction

type ClassifierWeights = dict[str, ClassifierParameters]


class TunedWeights(NamedTuple):
    weights: ClassifierWeights  # empty if the defaults score at least as well
    held_out: Array  # mask of the test stories
    default_f1: float  # B-cubed F1 on the test stories
    tuned_f1: float


def tune_settings(
    inputs: Inputs, label_field: str, level: Level, reading: Reading | None, progress: Progress
) -> Tuning:
    """Tune the classifiers of `level` to the labels in the field `label_field` of `inputs`.

    `reading` has the reader options, and `progress` receives the stages.
    """
    if level not in ("event", "topic"):
        raise UsageError(f"level must be 'event' or 'topic', got {level!r}.")
    stories = read_labeled_stories(inputs, label_field, Reader(reading, progress), level)
    if len(stories) > MAX_STORIES:
        raise InputError(
            f"Tuning accepts at most {MAX_STORIES:,} stories, got {len(stories):,}. Pass a subset."
        )
    progress.stage("Tuning")
    with report_compilation(progress):
        dataset = LabeledDataset(stories)
        labels = dataset.labels[dataset.labels >= 0].tolist()
        if len(set(labels)) < _MIN_LABELS or len(labels) < _MIN_STORIES:
            raise InputError(
                f"Tuning requires at least {_MIN_STORIES} non-empty labelled stories and "
                f"{_MIN_LABELS} distinct labels, got {len(labels)} and {len(set(labels))}. "
                "Label more stories."
            )
        tuned = tune_classifiers(dataset, level)
    held_out_count = int(tuned.held_out.sum())
    training_count = len(labels) - held_out_count
    settings = {"weights": msgspec.to_builtins(tuned.weights)}
    return Tuning(level, training_count, held_out_count, tuned.default_f1, tuned.tuned_f1, settings)


def tune_classifiers(dataset: LabeledDataset, level: Level) -> TunedWeights:
    """Select the best bias shift or linear correction of the `level` classifiers on `dataset`.

    Labels are split with all their stories: half to fit, a sixth to accept or reject the fit, and a
    third to test. The test labels affect no choice, so their F1 is unbiased.
    """
    labels, folds = dataset.labels, np.where(dataset.labels >= 0, dataset.labels % 6, -1)
    held_out, is_validation = np.isin(folds, (2, 5)), folds == 4
    visible_labels = np.where(held_out, UNLABELED, labels)
    training_labels = np.where(is_validation, UNLABELED, visible_labels)
    defaults = {name: load_default_weights()[name] for name in LEVEL_CLASSIFIERS[level]}

    def run_detector(weights: ClassifierWeights) -> Array:
        return dataset.run_retrospective_pass(Detector(weights))[level == "topic"]

    default_clusters = best_clusters = run_detector(defaults)
    best_weights, best_f1 = defaults, compute_f1(training_labels, default_clusters)
    for shift in (*_BIAS_SHIFTS, None):
        if shift is None:
            training_set = TrainingSet("", 1.0, dataset, {level: training_labels})
            weights = _fit_corrections(training_set, defaults, best_weights)
        else:
            weights = _shift_biases(defaults, shift)
        clusters = run_detector(weights)
        if (f1 := compute_f1(training_labels, clusters)) > best_f1 + _MIN_F1_GAIN:
            best_weights, best_f1, best_clusters = weights, f1, clusters
    default_f1 = compute_f1(labels, default_clusters, held_out)
    if best_weights is defaults or compute_f1(
        visible_labels, best_clusters, is_validation
    ) < compute_f1(visible_labels, default_clusters, is_validation):
        return TunedWeights({}, held_out, default_f1, default_f1)
    tuned_f1 = compute_f1(labels, best_clusters, held_out)
    return TunedWeights(best_weights, held_out, default_f1, tuned_f1)


def _shift_biases(weights: ClassifierWeights, shift: float) -> ClassifierWeights:
    return {
        name: replace(parameters, bias=round(parameters.bias + shift, 4))
        for name, parameters in weights.items()
    }


def _fit_corrections(
    training_set: TrainingSet, defaults: ClassifierWeights, weights: ClassifierWeights
) -> ClassifierWeights:
    """Fit linear corrections to `defaults` on `training_set`, starting from `weights`."""
    batches = []
    for _ in range(_CORRECTION_ROUNDS):
        batches += list(generate_examples(training_set, Detector(weights)))
        weights = dict(weights)
        for name in defaults:
            examples = concatenate_examples([batch for key, batch in batches if key == name])
            if min(examples.targets.sum(), (1 - examples.targets).sum()) >= _MIN_EXAMPLES_PER_CLASS:
                weights[name] = fit_linear_correction(examples, defaults[name])
    return weights
