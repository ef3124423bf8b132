"""The single pass: each story joins or starts an event, and a new event joins or starts a topic.

A cluster's model is rebuilt from its latest members, so the only state is the window of vectors
and their labels. The result is therefore independent of batch size and restarts.
"""

from typing import NamedTuple

import numpy as np

from rmir.detection.candidates import (
    EDGE_STATISTICS,
    MAX_CANDIDATES,
    EdgeBuffers,
    ScoredCandidates,
    allocate_candidates,
    allocate_edge_buffers,
    score_candidates,
    select_candidates,
)
from rmir.detection.classifier import Classifier
from rmir.detection.cluster_model import (
    CLUSTER_MODEL,
    TERM_ACCUMULATOR,
    build_cluster_model,
    prefetch_member,
    prefetch_model,
)
from rmir.detection.decision_trace import MODEL_SUMMARY, record_top_terms
from rmir.detection.features import TERM_LOOKUP, clear_lookup, compute_features, fill_lookup
from rmir.detection.languages import LanguageEvidence, create_evidence
from rmir.detection.partition import build_partition, relabel_by_first_row
from rmir.detection.relevance_feedback import build_models
from rmir.index.knn_graph import KnnGraph
from rmir.index.records import WINDOW_SIZE, Vectors
from rmir.utils.jit import jit_entry_point, jit_inline
from rmir.utils.numeric import Array, Record

_MAX_MODELED_MEMBERS = 12
_MAX_COUNTED_MEMBERS = 100
_MODEL_CACHE_SIZE = 2048


class LevelState(NamedTuple):
    """The window's clusters at one level: events or topics."""

    labels: Array  # (row_count,); a new row starts as a singleton
    previous_member: Array  # (row_count,) linked list of a cluster's rows in one language
    last_member: Array  # (row_count, 2) head of that list, by label and language
    languages: Array  # (row_count,) 1 for Chinese, else 0
    counterparts: Array  # (new_count,) the row to join if no candidate qualifies, or -1
    model_cache: Array  # (_MODEL_CACHE_SIZE,) CLUSTER_MODEL, direct-mapped by label
    classifier: Classifier
    candidates: ScoredCandidates  # one query for each new row


class _Buffers(NamedTuple):
    edges: EdgeBuffers
    selected: Array  # (MAX_CANDIDATES,) EDGE_STATISTICS
    members: Array  # (_MAX_MODELED_MEMBERS,) rows
    accumulator: Array  # (1,) TERM_ACCUMULATOR
    lookup: Array  # (1,) TERM_LOOKUP
    no_weights: Array  # (0,)


def run_single_pass(
    vectors: Vectors,
    graph: KnnGraph,
    known_events: Array,
    known_topics: Array,
    classifiers: tuple[Classifier, Classifier],
    model_summaries: Array | None = None,
    evidence: LanguageEvidence | None = None,
) -> tuple[LevelState, LevelState]:
    """Assign the new stories in order; return the event level and the topic level.

    Args:
        vectors: (row_count,) the assigned stories, followed by the new stories.
        graph: The directed k-NN graph from each new story to earlier rows.
        known_events: (row_count - new_count,) event ids of the assigned stories.
        known_topics: (row_count - new_count,) their topic ids.
        classifiers: The join classifiers for events and for topics.
        model_summaries: (new_count,) optional output, a zeroed MODEL_SUMMARY for each new story.
        evidence: The stories' languages and counterparts. None means one language.
    """
    start = len(known_events)
    if model_summaries is None:
        model_summaries = np.zeros(len(vectors) - start, MODEL_SUMMARY)
    evidence = evidence or create_evidence(np.zeros(len(vectors), np.bool_), len(vectors) - start)
    events = _create_level(known_events, classifiers[0], evidence, "event")
    topics = _create_level(known_topics, classifiers[1], evidence, "topic")
    # A story's own model does not depend on any assignment, so these are built in parallel.
    queries = np.empty(len(vectors) - start, CLUSTER_MODEL)
    singletons = build_partition(np.arange(len(vectors), dtype=np.int32))
    new_rows = start + np.flatnonzero(vectors["size"][start:])
    build_models(vectors, graph, singletons, new_rows, queries, start)
    buffers = _Buffers(
        allocate_edge_buffers(len(vectors)),
        np.empty(MAX_CANDIDATES, EDGE_STATISTICS),
        np.empty(_MAX_MODELED_MEMBERS, np.int32),
        np.zeros(1, TERM_ACCUMULATOR),
        np.zeros(1, TERM_LOOKUP),
        np.empty(0, np.float32),
    )
    _assign_rows(vectors, graph, queries, events, topics, buffers, model_summaries)
    return events, topics


def _create_level(
    known_ids: Array, classifier: Classifier, evidence: LanguageEvidence, level: str
) -> LevelState:
    row_count = len(evidence.is_chinese)
    labels = np.arange(row_count, dtype=np.int32)
    labels[: len(known_ids)] = relabel_by_first_row(known_ids)
    return LevelState(
        labels,
        np.full(row_count, -1, np.int32),
        np.full((row_count, 2), -1, np.int32),
        evidence.is_chinese.astype(np.int32),
        evidence.get_accepted_rows(level),
        np.zeros(_MODEL_CACHE_SIZE, CLUSTER_MODEL),
        classifier,
        allocate_candidates(row_count - len(known_ids)),
    )


@jit_entry_point
def _assign_rows(
    vectors: Vectors,
    graph: KnnGraph,
    queries: Array,
    events: LevelState,
    topics: LevelState,
    buffers: _Buffers,
    model_summaries: Array,
) -> None:
    """Label the last rows of `vectors`, whose models are `queries`, in `events` and `topics`.

    A story without terms has no model, and stays a singleton.
    """
    start = len(vectors) - len(queries)
    for row in range(len(vectors)):
        if row >= start and vectors[row].size:
            query, summary = queries[row - start], model_summaries[row - start]
            summary.clarity = query.clarity
            record_top_terms(summary, query.terms[: query.size], query.relevance)
            fill_lookup(buffers.lookup[0], query)
            if _join_cluster(events, row, row - start, query, vectors, graph, buffers):
                topics.labels[row] = topics.labels[events.labels[row]]
            else:
                _join_cluster(topics, row, row - start, query, vectors, graph, buffers)
            clear_lookup(buffers.lookup[0], query)
        _append_member(events, row)
        _append_member(topics, row)


@jit_inline
def _join_cluster(
    level: LevelState,
    row: int,
    query_index: int,
    query: Record,
    vectors: Vectors,
    graph: KnnGraph,
    buffers: _Buffers,
) -> bool:
    """Assign `row` to its best candidate at `level` and return True, if the log odds exceed 0.

    Failing that, it joins the cluster of its counterpart, if it has one.
    `query` is the story's model, and `query_index` its row in `level.candidates`.
    """
    members, candidates = buffers.members, level.candidates
    members[0] = row
    candidate_count = select_candidates(
        graph, level.labels, members[:1], members[:0], buffers.edges, buffers.selected
    )
    for index in range(candidate_count):
        label = buffers.selected[index].label
        prefetch_model(level.model_cache[label % _MODEL_CACHE_SIZE])
        prefetch_member(vectors[level.last_member[label, level.languages[row]]])
    for index in range(candidate_count):
        edges = buffers.selected[index]
        candidate = _get_cluster_model(level, edges.label, row, vectors, buffers)
        candidates.labels[query_index, index] = edges.label
        features = candidates.features[query_index, index]
        compute_features(features, query, candidate, edges, buffers.lookup[0])
    score_candidates(candidates, query_index, candidate_count, level.classifier)
    if candidates.best_log_odds[query_index] <= 0:
        counterpart = level.counterparts[query_index]
        if counterpart >= 0:
            level.labels[row] = level.labels[counterpart]
        return bool(counterpart >= 0)
    level.labels[row] = candidates.labels[query_index, candidates.best_index[query_index]]
    return True


@jit_inline
def _get_cluster_model(
    level: LevelState, label: int, row: int, vectors: Vectors, buffers: _Buffers
) -> Record:
    """Return the cached or rebuilt model of `label`'s latest members in the window before `row`.

    It has the members in the language of `row`, unless there are none.
    """
    members = buffers.members
    story_count, member = 0, level.last_member[label, level.languages[row]]
    window_start = max(row - WINDOW_SIZE - vectors[row].window_extension, 0)
    if member < window_start:
        member = level.last_member[label, 1 - level.languages[row]]
    while member >= window_start and story_count < _MAX_COUNTED_MEMBERS:
        if story_count < _MAX_MODELED_MEMBERS:
            members[story_count] = member
        story_count, member = story_count + 1, level.previous_member[member]
    model = level.model_cache[label % _MODEL_CACHE_SIZE]
    if model.last_member != members[0] or model.story_count != story_count:
        modeled_members = members[: min(story_count, _MAX_MODELED_MEMBERS)]
        build_cluster_model(
            model, buffers.accumulator[0], vectors, modeled_members, members[:0], buffers.no_weights
        )
        model.last_member, model.story_count = members[0], story_count
    return model


@jit_inline
def _append_member(level: LevelState, row: int) -> None:
    level.previous_member[row] = level.last_member[level.labels[row], level.languages[row]]
    level.last_member[level.labels[row], level.languages[row]] = row
