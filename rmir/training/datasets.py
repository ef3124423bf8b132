"""Labeled datasets, vectorized and indexed once so that the detector can run on them repeatedly."""

from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from rmir.detection.agglomerative import RoundObserver
from rmir.detection.detector import Detector
from rmir.detection.retrospective import recluster_block
from rmir.detection.single_pass import LevelState, run_single_pass
from rmir.evaluation.labels import LabelCollector
from rmir.evaluation.metrics import compute_b_cubed
from rmir.index.inverted_index import find_earlier_neighbors
from rmir.index.knn_graph import build_directed_graph, build_undirected_graph, store_edges
from rmir.index.vectorizer import Vectorizer
from rmir.readers.reader import Inputs, Reader
from rmir.storage.records import Level
from rmir.storage.upsert import attach_sort_times
from rmir.story import Story
from rmir.utils.numeric import Array

UNLABELED = -1  # the story may belong to any label
DISTRACTOR = -2  # the story belongs to none of the labels

_BATCH_SIZE = 3000


class LabeledStory(NamedTuple):
    story: Story
    label: int  # an index from 0, UNLABELED or DISTRACTOR


type LabeledStories = Sequence[LabeledStory]


def read_labeled_stories(
    inputs: Inputs, field_name: str = "label", reader: Reader | None = None, level: Level = "event"
) -> LabeledStories:
    """Read `inputs` with `reader`, and return the stories in stream order.

    The labels in the field `field_name` are indexed from 0 in order of first occurrence. At the
    topic `level`, `topic_label` replaces the default field if the stories have it.
    """
    collector, label_indices = LabelCollector(field_name), dict[str, int]()
    reader = reader or Reader()
    located_stories = reader.read_source_stories(reader.open_sources(inputs))
    stories = {story.id: story for story in collector.strip_labels(located_stories)}
    gold = collector.get_gold_labels(level)

    def get_label(story_id: str) -> int:
        if story_id in gold.labels:
            return label_indices.setdefault(gold.labels[story_id], len(label_indices))
        return DISTRACTOR if story_id in gold.distractor_ids else UNLABELED

    return [
        LabeledStory(story, get_label(story.id))
        for _, story in sorted(attach_sort_times(stories.values()), key=itemgetter(0))
    ]


def compute_f1(labels: Array, clusters: Array, mask: Array | None = None) -> float:
    """Return the B-cubed F1 of `clusters` over the labeled stories in `mask`, or over all of them.

    Distractors and the other labeled stories count toward cluster sizes. `labels`, `clusters` and
    `mask` have one item per story.
    """
    is_annotated, is_scored = labels != UNLABELED, labels >= 0 if mask is None else mask
    return compute_b_cubed(
        labels[is_annotated] - DISTRACTOR, clusters[is_annotated], is_scored[is_annotated]
    )[0]


class LabeledDataset:
    """Vectors, gold labels and kNN graphs of `stories`, excluding stories without terms."""

    def __init__(self, stories: LabeledStories) -> None:
        vectorizer = Vectorizer()
        batches = [
            vectorizer.vectorize_stories(
                [story for story, _ in stories[start : start + _BATCH_SIZE]]
            )
            for start in range(0, len(stories), _BATCH_SIZE)
        ]
        vectors = np.concatenate(batches, dtype=batches[0].dtype)
        has_terms = vectors["size"] > 0
        self.vectors = vectors[has_terms]
        self.labels = np.array([label for _, label in stories])[has_terms]
        self._directed_graph = build_directed_graph(
            self.vectors, find_earlier_neighbors(self.vectors, 0)
        )
        self.vectors["sequence_number"] = np.arange(len(self.vectors))
        store_edges(self.vectors, self._directed_graph)
        self._undirected_graph = build_undirected_graph(self.vectors)

    def run_single_pass(self, detector: Detector) -> tuple[LevelState, LevelState]:
        """Return the event and topic state after `detector`'s online pass."""
        no_labels = np.zeros(0, np.int64)
        return run_single_pass(
            self.vectors, self._directed_graph, no_labels, no_labels, detector.join_classifiers
        )

    def run_retrospective_pass(
        self,
        detector: Detector,
        observers: Mapping[str, RoundObserver] = {},
        online_events: LevelState | None = None,
    ) -> tuple[Array, Array]:
        """Return the event and topic labels from `detector`'s retrospective pass.

        `observers` maps a level to a callback that receives each merge round's candidates.
        `online_events` is the event state of `run_single_pass`, if the caller has it.
        """
        events = online_events or self.run_single_pass(detector)[0]
        unrefined = np.ones(len(self.labels), np.bool_)
        return recluster_block(
            self.vectors,
            self._undirected_graph,
            events.labels,
            events.labels,
            events.candidates.best_log_odds,
            unrefined,
            detector.merge_classifiers,
            observers,
        )
