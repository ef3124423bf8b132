"""Scores the stories whose language differs from that of a track's examples or description.

These scores feed back into no other score, so they do not depend on batch size.
"""

import numpy as np

from rmir.index.records import Vectors
from rmir.index.vectorizer import Vectorizer
from rmir.storage.protocol import Store
from rmir.tracking.batches import ScoringBatch
from rmir.tracking.model import TrackModel
from rmir.translation.glossary import load_glossary
from rmir.translation.languages import find_chinese_stories
from rmir.utils.numeric import Array, compute_sigmoid
lazy from rmir.translation.classifier import compute_log_odds, load_default_weights
lazy from rmir.translation.evidence import compare_with_centroid, measure_centroid_coverage
lazy from rmir.translation.translator import get_translator

_MIN_VERIFIED_SCORE = 0.01
_MAX_REQUIRED_COVERAGE, _REQUIRED_TERM_COUNT = 0.78, 4.5  # of a description


class TranslatedTrack:
    """The examples of `model` in `store` or, if it has none, the description `about`."""

    def __init__(self, store: Store, model: TrackModel, about: str) -> None:
        self._store, self._topics = store, model.topics
        self._examples = store.get_vectors(model.positive_examples)
        self._is_description = bool(about) and not len(self._examples)
        if self._is_description:
            # The default background makes the scores independent of when the track is scanned.
            self._examples = Vectorizer().vectorize_queries([about])
        self._is_chinese = find_chinese_stories(self._examples)
        self._rejected_events = store.get_assignments(model.negative_examples)["event"]

    def score_stories(self, batch: ScoringBatch, vectors: Vectors, is_chinese: Array) -> Array:
        """Return a score for each of `vectors`, the scored rows of `batch`.

        `is_chinese` masks `vectors`. A score is -1 if no example is in the other language, or if a
        rejected story has the same event.
        """
        scored = slice(batch.context_row_count, None)
        scores = np.full(len(vectors), -1.0)
        is_eligible = (vectors["size"] > 0) & ~np.isin(batch.events[scored], self._rejected_events)
        for side in set(self._is_chinese.tolist()):
            if (mask := is_eligible & (is_chinese != side)).any():
                scores[mask] = self._compute_scores(vectors[mask], batch.topics[scored][mask], side)
        return scores

    def _compute_scores(self, stories: Vectors, topics: Array, side: bool) -> Array:
        """Score `stories`, which have `topics`, against the examples that are Chinese if `side`."""
        translator = get_translator(load_glossary(self._store))
        examples = self._examples[self._is_chinese == side]
        features = compare_with_centroid(translator, examples, stories, are_examples_chinese=side)
        features["same topic"] = 1.0 * np.isin(topics, self._topics)
        scores = compute_sigmoid(compute_log_odds(load_default_weights()["track"], features))
        if self._is_description and len(rows := np.flatnonzero(scores > _MIN_VERIFIED_SCORE)):
            # The model is fitted to stories. A description has few words, and each one matters.
            coverage = measure_centroid_coverage(
                translator, examples, stories[rows], are_examples_chinese=side
            )
            min_coverage = min(_MAX_REQUIRED_COVERAGE, _REQUIRED_TERM_COUNT / examples["size"][0])
            scores[rows] *= coverage >= min_coverage
        return scores.round(4)
