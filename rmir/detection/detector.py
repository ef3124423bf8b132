"""The default detector: the trained classifiers of both passes, and the novelty score."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rmir.detection.candidates import MAX_CANDIDATES, NO_CANDIDATE_LOG_ODDS
from rmir.detection.classifier import (
    ClassifierParameters,
    build_classifier,
    load_default_weights,
    predict_log_odds,
)
from rmir.detection.decision_trace import MODEL_SUMMARY, DecisionTrace
from rmir.detection.languages import LanguageEvidence
from rmir.detection.single_pass import LevelState, run_single_pass
from rmir.index.knn_graph import build_directed_graph, store_edges
from rmir.index.records import TRACED_FEATURES, Vectors
from rmir.utils.numeric import Array, compute_sigmoid

_TOPIC_MARGIN = 2.0  # topic log odds minus event log odds, for a story that joins an event


class DetectionResult(NamedTuple):
    """The single pass's output for one batch."""

    events: Array  # (row_count,) labels
    topics: Array  # (row_count,) labels
    scores: Array  # (new_count,) score of each new story's best event
    novelty: Array  # (new_count,) from 0 to 1
    trace: DecisionTrace


class Detector:
    """Assigns stories to events and topics with trained classifiers.

    Args:
        weights: Parameters that replace the defaults, by classifier name.
        event_breadth: Added to the log odds of the event classifiers.
        topic_breadth: Added to the log odds of the topic classifiers.
    """

    threshold = 0.5  # a story joins its best event if the score exceeds this

    def __init__(
        self,
        weights: Mapping[str, ClassifierParameters] | None = None,
        event_breadth: float = 0.0,
        topic_breadth: float = 0.0,
    ) -> None:
        self.breadths = event_breadth, topic_breadth
        weights = {**load_default_weights(), **(weights or {})}
        self.join_classifiers = (
            build_classifier(weights["join event"], event_breadth),
            build_classifier(weights["join topic"], topic_breadth),
        )
        self.merge_classifiers = (
            build_classifier(weights["merge events"], event_breadth),
            build_classifier(weights["merge topics"], topic_breadth),
        )
        self._novelty_classifier = build_classifier(weights["seen before"])

    def assign_stories(
        self,
        vectors: Vectors,
        neighbors: Array,
        known_events: Array,
        known_topics: Array,
        evidence: LanguageEvidence | None = None,
    ) -> DetectionResult:
        """Run the single pass over the new stories, and write their edges into `vectors`.

        Args:
            vectors: (row_count,) the window's assigned stories, followed by the new stories.
            neighbors: (new_count, k) rows retrieved for each new story, padded with -1.
            known_events: (row_count - new_count,) event ids of the assigned stories.
            known_topics: (row_count - new_count,) their topic ids.
            evidence: The stories' languages and counterparts. None means one language.
        """
        graph = build_directed_graph(vectors, neighbors)
        store_edges(vectors, graph)
        model_summaries = np.zeros(len(neighbors), MODEL_SUMMARY)
        events, topics = run_single_pass(
            vectors,
            graph,
            known_events,
            known_topics,
            self.join_classifiers,
            model_summaries,
            evidence,
        )
        novelty = self.compute_novelty(events, topics)
        if evidence:
            novelty = np.minimum(novelty, to_probability(-evidence.counterparts["event"]))
            starts_event = events.labels == np.arange(len(vectors))
            _record_counterparts(events, evidence.counterparts, "event", True)
            _record_counterparts(
                topics, evidence.counterparts, "topic", starts_event[len(known_events) :]
            )
        return DetectionResult(
            events.labels,
            topics.labels,
            to_probability(events.candidates.best_log_odds),
            novelty,
            _build_trace(model_summaries, events, topics),
        )

    def compute_novelty(self, events: LevelState, topics: LevelState) -> Array:
        """Return each new story's novelty, from the candidates in `events` and `topics`.

        novelty = sigmoid(-(2 * s + 0.4 * e + 0.6 * t) / 3), where s is the log odds of the
        "seen before" classifier on the best event, and e and t are each level's best log odds.
        """
        candidates = events.candidates
        event_log_odds = candidates.best_log_odds
        topic_log_odds = np.where(
            event_log_odds > 0, event_log_odds + _TOPIC_MARGIN, topics.candidates.best_log_odds
        )
        seen_log_odds = predict_log_odds(
            self._novelty_classifier, candidates.select_best(candidates.feature_values)
        )
        seen_log_odds[event_log_odds == NO_CANDIDATE_LOG_ODDS] = NO_CANDIDATE_LOG_ODDS
        return to_probability(
            -(2 * seen_log_odds + 0.4 * event_log_odds + 0.6 * topic_log_odds) / 3
        )


def _record_counterparts(
    level: LevelState, counterparts: Array, name: str, mask: Array | bool
) -> None:
    """Make the cluster of each joined counterpart the best candidate of `level`, called `name`.

    Only the new stories in `mask` were assigned at this level.
    """
    candidates, column = level.candidates, MAX_CANDIDATES - 1
    queries = np.flatnonzero(mask & (level.counterparts >= 0) & (candidates.best_log_odds <= 0))
    labels, previous_labels = level.labels[level.counterparts[queries]], candidates.labels[queries]
    candidates.labels[queries] = np.where(previous_labels == labels[:, None], -1, previous_labels)
    candidates.labels[queries, column], candidates.best_index[queries] = labels, column
    candidates.best_log_odds[queries] = counterparts[name][queries]
    candidates.log_odds_matrix[queries, column] = counterparts[name][queries]
    candidates.feature_values[queries, column] = 0
    for feature in ("cosine", "clarity_score"):
        candidates.features[feature][queries, column] = counterparts[feature][queries]


def _build_trace(model_summaries: Array, *levels: LevelState) -> DecisionTrace:
    scores = {
        name: np.hstack([level.candidates.features[name] for level in levels])
        for name in TRACED_FEATURES
    }
    scores["score"] = np.hstack([level.candidates.log_odds_matrix for level in levels])
    labels = np.hstack([level.candidates.labels for level in levels])
    return DecisionTrace(model_summaries, labels, MAX_CANDIDATES, scores)


def to_probability(log_odds: Array) -> Array:
    """Return the sigmoid of `log_odds`, rounded to 6 decimals."""
    probabilities: Array = np.round(compute_sigmoid(log_odds), 6)
    return probabilities
