"""The training loop that produces the default weights. All stories are made up."""

import random

import pytest

from rmir.detection.classifier import load_default_weights
from rmir.detection.detector import Detector
from rmir.evaluation.metrics import compute_clustering_metrics
from rmir.training.datasets import LabeledDataset, read_labeled_stories
from rmir.training.trainer import INITIAL_WEIGHTS, train_classifiers
from rmir.training.training_set import build_labeled_training_sets

LEVELS = ("event", "topic")


def generate_labeled_stories(topic_count, seed):
    """Return 3 events of 4 stories per topic, mixing topic, event and general words."""
    rng = random.Random(seed)

    def generate_words(count):
        return [
            "".join(rng.choice("bdfgklmnprtvz") + rng.choice("aiou") for _ in range(4))
            for _ in range(count)
        ]

    general_words, stories = generate_words(3000), []
    for topic in range(topic_count):
        topic_words = generate_words(6)
        for event in range(3):
            event_words = generate_words(10)
            for member in range(4):
                words = rng.sample(topic_words, 6) + rng.sample(event_words, 9)
                words += rng.sample(general_words, 40)
                rng.shuffle(words)
                stories.append(
                    {
                        "id": f"{topic}-{event}-{member}",
                        "time": 1_772_323_200 + 3600 * (topic + 24 * event + member),
                        "title": " ".join(words[:5]),
                        "text": " ".join(words[5:]),
                        "event": f"{topic}-{event}",
                        "topic": str(topic),
                    }
                )
    return stories


def train_weights():
    stories = generate_labeled_stories(topic_count=25, seed=1)
    training_sets = [
        training_set
        for level in LEVELS
        for training_set in build_labeled_training_sets(
            level, level, read_labeled_stories(stories, level), streams=[]
        )
    ]
    return train_classifiers(training_sets, round_count=2)


@pytest.fixture(scope="module")
def weights():
    return train_weights()


def test_training_fits_every_default_classifier(weights):
    assert weights.keys() == load_default_weights().keys()
    assert all(weights[name] != INITIAL_WEIGHTS[name] for name in weights)


def test_training_is_deterministic(weights):
    assert train_weights() == weights


@pytest.mark.parametrize("level", LEVELS)
def test_trained_detector_clusters_held_out_stories(weights, level):
    dataset = LabeledDataset(read_labeled_stories(generate_labeled_stories(10, seed=2), level))

    def compute_f1_scores(weights):
        detector, index = Detector(weights), LEVELS.index(level)
        online = dataset.run_single_pass(detector)[index].labels
        refined = dataset.run_retrospective_pass(detector)[index]
        return [
            compute_clustering_metrics(dataset.labels, labels).f1 for labels in (online, refined)
        ]

    online_f1, refined_f1 = compute_f1_scores(weights)
    assert refined_f1 > 0.9
    # Cosines in this dataset are below the initial thresholds, so the gain is due to training.
    initial_online_f1, initial_refined_f1 = compute_f1_scores(INITIAL_WEIGHTS)
    assert online_f1 > initial_online_f1 + 0.1
    assert refined_f1 > initial_refined_f1 + 0.3
