"""The cross-language stage of the retrospective pass: merges clusters that report the same thing.

Every cluster is split into a Chinese and an English part. Parts are compared across languages, so
a cluster that is already bilingual attracts clusters of either language.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rmir.detection.languages import Clustering, MergeGuard
from rmir.index.records import Vectors
from rmir.translation.alignment import compute_cosines
from rmir.translation.candidates import (
    Candidates,
    Parts,
    build_part_models,
    find_candidates,
    split_clusters,
)
from rmir.translation.classifier import Weights, compute_log_odds
from rmir.translation.learning import learn_translations
from rmir.translation.term_matrix import expand_ranges
from rmir.translation.translator import Models, Translator
from rmir.utils.numeric import Array

# (model name, parts, candidates)
type CandidateObserver = Callable[[str, Parts, Candidates], None]


class _Level(NamedTuple):
    parts: Parts
    models: Models
    is_active: Array  # (part_count,)


def merge_across_languages(
    vectors: Vectors,
    is_chinese: Array,
    clustering: Clustering,
    translator: Translator,
    weights: Weights,
    observer: CandidateObserver | None = None,
) -> tuple[Array, Array]:
    """Return the event and topic labels of `clustering` after merging.

    Args:
        vectors: (row_count,) stories of both languages, each with at least one term.
        is_chinese: (row_count,) their languages.
        clustering: Their clusters so far.
        translator: Provides the lexicon.
        weights: The classifiers, under the names "event" and "topic".
        observer: Receives the candidates of each level, for training.
    """
    stories = translator.build_models(vectors[is_chinese], vectors[~is_chinese])
    events, topics = (
        _build_level(
            stories, split_clusters(labels, is_chinese, vectors["time"]), clustering.is_active
        )
        for labels in (clustering.events, clustering.topics)
    )
    event_guard, topic_guard = clustering.guards or (None, None)
    topic_merger = _Merger(clustering.topics, topics.parts, topic_guard)

    def prepare_event_merge(labels: Array, first: int, second: int) -> bool:
        """Return whether two events may merge. If neither can leave its topic, merge the topics."""
        if event_guard and not event_guard(labels, first, second):
            return False
        rows = [
            np.flatnonzero(clustering.is_fixed & (labels == label)) for label in (first, second)
        ]
        return not all(map(len, rows)) or topic_merger.merge_rows(rows[0][0], rows[1][0])

    event_merger = _Merger(clustering.events, events.parts, prepare_event_merge)
    candidates = _find_event_candidates(events, topics)
    event_merger.merge_candidates(
        candidates, compute_log_odds(weights["event"], candidates.features)
    )
    if observer:
        observer("event", events.parts, candidates)

    table, learned_terms = learn_translations(events.models, *event_merger.get_bilingual_parts())
    if len(learned_terms):
        chinese = events.models.chinese
        is_affected = np.zeros_like(events.is_active)
        is_affected[chinese.rows[np.isin(chinese.terms, learned_terms)]] = True
        topics = topics._replace(models=topics.models._replace(table=table))
        events = _Level(
            events.parts, events.models._replace(table=table), is_affected & events.is_active
        )
        candidates = _find_event_candidates(events, topics)
        log_odds = compute_log_odds(weights["event"], candidates.features)
        event_merger.merge_candidates(candidates, log_odds)

    candidates = find_candidates(topics.models, topics.parts, topics.is_active)
    candidates.features["shared events"] = _compute_shared_events(
        event_merger.labels, topics.parts, candidates
    )
    if observer:
        observer("topic", topics.parts, candidates)
    topic_merger.merge_candidates(
        candidates, compute_log_odds(weights["topic"], candidates.features)
    )
    return event_merger.labels, _unify_event_topics(
        clustering, event_merger.labels, topic_merger.labels
    )


class _Merger:
    """Merges the clusters `labels`, which `parts` divides by language, as `guard` allows."""

    def __init__(self, labels: Array, parts: Parts, guard: MergeGuard | None) -> None:
        self.labels, self._parts, self._guard = labels.copy(), parts, guard
        part_labels = labels[parts.first_rows]
        self._is_matched = np.bincount(part_labels)[part_labels] > 1

    def merge_candidates(self, candidates: Candidates, log_odds: Array) -> None:
        """Merge the `candidates` with positive `log_odds`, best first.

        Two bilingual clusters never merge, which would chain weak matches together.
        """
        for index in np.argsort(-log_odds, stable=True)[: (log_odds > 0).sum()]:
            pair = [candidates.chinese[index], candidates.english[index]]
            if not self._is_matched[pair].all() and self.merge_rows(*self._parts.first_rows[pair]):
                self._is_matched[pair] = True

    def merge_rows(self, first_row: int, second_row: int) -> bool:
        """Merge the clusters of `first_row` and `second_row` if allowed, and return whether so."""
        first, second = sorted(self.labels[[first_row, second_row]].tolist())
        if first != second and self._guard and not self._guard(self.labels, first, second):
            return False
        self.labels[self.labels == second] = first
        return True

    def get_bilingual_parts(self) -> tuple[Array, Array]:
        """Return the largest Chinese and English part of each bilingual cluster, as model rows."""
        parts, largest = self._parts, []
        for language_parts in np.split(np.arange(len(parts.sizes)), [parts.chinese_count]):
            order = language_parts[np.argsort(-parts.sizes[language_parts], stable=True)]
            largest.append((order, self.labels[parts.first_rows[order]]))
        (chinese, chinese_labels), (english, english_labels) = largest
        _, first, second = np.intersect1d(chinese_labels, english_labels, return_indices=True)
        return chinese[first], english[second] - parts.chinese_count


def _build_level(stories: Models, parts: Parts, is_active: Array) -> _Level:
    return _Level(
        parts, build_part_models(stories, parts), np.bincount(parts.indices, is_active) > 0
    )


def _find_event_candidates(events: _Level, topics: _Level) -> Candidates:
    """Find the candidates of `events`. Their `topics` add evidence that a headline alone lacks."""
    candidates = find_candidates(events.models, events.parts, events.is_active)
    topic_parts = topics.parts.indices[events.parts.first_rows]
    english_count = topics.models.english.row_count
    english_rows = topic_parts[candidates.english] - topics.parts.chinese_count
    keys = topic_parts[candidates.chinese] * english_count + english_rows
    distinct_keys, inverse = np.unique(keys, return_inverse=True)
    cosines = compute_cosines(topics.models, *np.divmod(distinct_keys, english_count))
    candidates.features["topic cosine"] = np.sqrt(cosines[inverse])
    return candidates


def _compute_shared_events(events: Array, parts: Parts, candidates: Candidates) -> Array:
    """Return the geometric mean of the fractions of two topic `parts` that are in common `events`.

    There is one value for each of `candidates`.
    """
    part_count = len(parts.sizes)
    keys, counts = np.unique(
        events.astype(np.int64) * part_count + parts.indices, return_counts=True
    )
    event_labels, part_indices = np.divmod(keys, part_count)
    is_chinese = part_indices < parts.chinese_count
    offsets = np.searchsorted(event_labels[~is_chinese], np.arange(len(events) + 1))
    chinese, english = expand_ranges(offsets, event_labels[is_chinese])
    chinese, english = np.flatnonzero(is_chinese)[chinese], np.flatnonzero(~is_chinese)[english]
    fractions = counts / parts.sizes[part_indices]
    pair_keys = np.append(candidates.chinese * part_count + candidates.english, part_count**2)
    shared_keys = part_indices[chinese] * part_count + part_indices[english]
    indices = np.searchsorted(pair_keys, shared_keys)
    values = np.sqrt(fractions[chinese] * fractions[english]) * (pair_keys[indices] == shared_keys)
    return np.sqrt(np.bincount(indices, values, len(pair_keys))[:-1])


def _unify_event_topics(clustering: Clustering, events: Array, topics: Array) -> Array:
    """Move each of `events` into one of `topics`: that of its fixed stories or its largest part."""
    sizes = np.bincount(clustering.events)[clustering.events]
    order = np.lexsort((-sizes, ~clustering.is_fixed))
    labels, first_indices = np.unique(events[order], return_index=True)
    unified: Array = topics[order[first_indices]][np.searchsorted(labels, events)]
    return unified
