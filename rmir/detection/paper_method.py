"""RMIR as published by Shi and Li (2012): retrieve k, keep the m closest, join above a threshold.

The paper has one level, so each cluster is both an event and a topic. A cluster's model is rebuilt
from its latest members in the window, so the result is independent of batch size and restarts.
"""

import math
from typing import NamedTuple

import numpy as np

from rmir.detection.decision_trace import MODEL_SUMMARY, DecisionTrace, record_top_terms
from rmir.detection.detector import DetectionResult, to_probability
from rmir.index.inverted_index import build_index, search_index
from rmir.index.knn_graph import build_directed_graph, store_edges
from rmir.index.records import (
    BACKGROUND_PROBABILITIES,
    CANDIDATE_SLOTS,
    MAX_TERMS,
    NEIGHBOR_COUNT,
    WINDOW_SIZE,
    Vector,
    Vectors,
)
from rmir.index.relevance_model import (
    compute_clarity_term,
    compute_log_ratio_floor,
    compute_log_ratio_lift,
    compute_shortcut_term,
)
from rmir.utils.jit import jit_entry_point, jit_inline
from rmir.utils.jit_collections import find_slot
from rmir.utils.numeric import Array, Record

_MAX_MODELED_MEMBERS = 50
_CANDIDATE = np.dtype([("label", "i4"), ("likelihood", "f8"), ("similarity", "f8")], align=True)


class _Options(NamedTuple):
    m: int
    smoothing: float
    threshold: float
    shortcut: bool


class _Clusters(NamedTuple):
    labels: Array  # (row_count,)
    previous_member: Array  # (row_count,) linked list of each cluster's rows, ended by -1
    last_member: Array  # (row_count,) head of that list, by label


class _FeedbackSet(NamedTuple):
    """The query story, at index 0, and its k retrieved stories, over their joint vocabulary."""

    rows: Array  # (k + 1,)
    table: Array  # hash table of term ids
    column_by_slot: Array
    columns: Array  # (k + 1, MAX_TERMS) vocabulary column of each story's terms
    terms: Array  # by column, as are the next four
    background: Array  # P(w)
    lifts: Array  # scratch buffer, zero between calls
    query_model: Array  # P(w|R) of the query
    neighbor_model: Array  # scratch buffer
    posteriors: Array  # (k + 1, k + 1) unnormalized P(M|q), indexed [q, M]
    similarities: Array  # (k + 1,) of each story's relevance model to the query's


class PaperDetector:
    """Assigns stories to clusters by the published algorithm, with no trained parameters.

    Args:
        k: The number of stories to retrieve.
        m: The number of closest stories whose clusters are candidates.
        smoothing: The paper's lambda, the weight of a cluster's model against the background.
        threshold: The story likelihood, in nats per word, above which a story joins a cluster.
        shortcut: Whether the paper's approximation replaces the clarity-adjusted score.
    """

    def __init__(self, k: int, m: int, smoothing: float, threshold: float, shortcut: bool) -> None:
        self.threshold, self._k = threshold, k
        self._options = _Options(m, smoothing, threshold, shortcut)

    def assign_stories(
        self, vectors: Vectors, neighbors: Array, known_events: Array, known_topics: Array
    ) -> DetectionResult:
        """Run the single pass, as `Detector.assign_stories` does. `known_topics` is unused."""
        start, rows = len(known_events), np.arange(len(vectors), dtype=np.int32)
        if self._k > neighbors.shape[1]:  # the store retrieved fewer than k
            lows = (rows - vectors["lookback"])[start:].astype(np.int64)
            highs = rows[start:].astype(np.int64)
            neighbors = search_index(build_index(vectors), vectors[start:], lows, highs, self._k)
        _, first_rows, inverse = np.unique(known_events, return_index=True, return_inverse=True)
        rows[:start] = first_rows[inverse]
        clusters = _Clusters(rows, np.full_like(rows, -1), np.full_like(rows, -1))
        retrieved, scores = neighbors[:, : self._k].copy(), np.empty(len(neighbors))
        store_edges(vectors, build_directed_graph(vectors, retrieved[:, :NEIGHBOR_COUNT]))
        summaries = np.zeros(len(scores), MODEL_SUMMARY)
        feedback = _allocate_feedback_set(self._k + 1)
        candidates = np.zeros((len(scores), min(self._options.m, self._k)), _CANDIDATE)
        candidates["label"] = -1
        _assign_rows(
            vectors, retrieved, self._options, clusters, feedback, scores, summaries, candidates
        )
        novelty = to_probability(self.threshold - scores)
        trace = _build_trace(summaries, candidates)
        return DetectionResult(clusters.labels, clusters.labels, scores.round(6), novelty, trace)


def _build_trace(model_summaries: Array, candidates: Array) -> DecisionTrace:
    sort_keys = np.where(candidates["label"] < 0, np.inf, -candidates["likelihood"])
    order = np.argsort(sort_keys, axis=1, stable=True)[:, :CANDIDATE_SLOTS]
    top_candidates = np.take_along_axis(candidates, order, axis=1)
    scores = {
        "score": top_candidates["likelihood"],
        "likelihood": top_candidates["likelihood"],
        "clarity_score": top_candidates["similarity"],
        "cosine": np.full(top_candidates.shape, np.nan),
    }
    return DecisionTrace(model_summaries, top_candidates["label"], CANDIDATE_SLOTS, scores)


def _allocate_feedback_set(story_count: int) -> _FeedbackSet:
    column_count = story_count * MAX_TERMS
    slot_count = 2 << column_count.bit_length()
    return _FeedbackSet(
        rows=np.zeros(story_count, np.int32),
        table=np.zeros(slot_count, np.uint32),
        column_by_slot=np.zeros(slot_count, np.int32),
        columns=np.zeros((story_count, MAX_TERMS), np.int32),
        terms=np.zeros(column_count, np.uint32),
        background=np.zeros(column_count),
        lifts=np.zeros(column_count),
        query_model=np.zeros(column_count),
        neighbor_model=np.zeros(column_count),
        posteriors=np.zeros((story_count, story_count)),
        similarities=np.zeros(story_count),
    )


@jit_entry_point
def _assign_rows(
    vectors: Vectors,
    retrieved: Array,
    options: _Options,
    clusters: _Clusters,
    feedback: _FeedbackSet,
    scores: Array,
    model_summaries: Array,
    candidates: Array,
) -> None:
    """Label the last new_count rows of `vectors` in `clusters`.

    `retrieved` is (new_count, k) rows, padded with -1. The outputs are `scores` and
    `model_summaries`, both (new_count,), and `candidates`, (new_count, m) _CANDIDATE records.
    """
    start = len(vectors) - len(retrieved)
    for row in range(len(vectors)):
        if row >= start:
            index = row - start
            story_count, column_count = _fill_feedback_set(feedback, vectors, row, retrieved[index])
            _set_posteriors(feedback, vectors, story_count, options.smoothing)
            _set_similarities(feedback, vectors, story_count, column_count, options)
            _summarize_query_model(model_summaries[index], feedback, column_count)
            label, scores[index] = _find_best_cluster(
                feedback, vectors, story_count, column_count, clusters, options, candidates[index]
            )
            if scores[index] > options.threshold:
                clusters.labels[row] = label
        clusters.previous_member[row] = clusters.last_member[clusters.labels[row]]
        clusters.last_member[clusters.labels[row]] = row


@jit_inline
def _fill_feedback_set(
    feedback: _FeedbackSet, vectors: Vectors, row: int, retrieved: Array
) -> tuple[int, int]:
    """Load `row` and its `retrieved` rows into `feedback`; return the story and column counts.

    The terms of `row` occupy the first columns.
    """
    feedback.rows[0], story_count, column_count = row, 1, 0
    for neighbor in retrieved:
        if neighbor >= 0:
            feedback.rows[story_count] = neighbor
            story_count += 1
    for slot in range(len(feedback.table)):
        feedback.table[slot] = 0
    for story_index in range(story_count):
        story = vectors[feedback.rows[story_index]]
        for term_index in range(story.size):
            term = story.terms[term_index]
            slot = find_slot(feedback.table, term)
            if feedback.table[slot] == 0:
                feedback.table[slot], feedback.column_by_slot[slot] = term, column_count
                feedback.terms[column_count] = term
                surprisal = story.surprisals[term_index]
                feedback.background[column_count] = BACKGROUND_PROBABILITIES[surprisal]
                column_count += 1
            feedback.columns[story_index, term_index] = feedback.column_by_slot[slot]
    return story_count, column_count


@jit_inline
def _count_words(story: Vector) -> int:
    """Return the sum of the term counts of `story`, or 1 if it has no terms."""
    total = 0
    for index in range(story.size):
        total += story.counts[index]
    return max(total, 1)


@jit_inline
def _set_posteriors(
    feedback: _FeedbackSet, vectors: Vectors, story_count: int, smoothing: float
) -> None:
    """Set P(M|q), up to a factor, for each pair of the `story_count` stories in `feedback`.

    Lavrenko and Croft (2001) use prod_i P(q_i|M). With a whole story as the query, that product
    concentrates on one M, so this takes the geometric mean. `smoothing` is lambda in P(q_i|M).
    """
    for story_index in range(story_count):
        story, columns = vectors[feedback.rows[story_index]], feedback.columns[story_index]
        length = _count_words(story)
        for index in range(story.size):
            probability = story.counts[index] / length
            background = feedback.background[columns[index]]
            feedback.lifts[columns[index]] = compute_log_ratio_lift(
                probability, background, smoothing
            )
        for query_index in range(story_count):
            query, total = vectors[feedback.rows[query_index]], 0.0
            for index in range(query.size):
                total += query.counts[index] * feedback.lifts[feedback.columns[query_index, index]]
            feedback.posteriors[query_index, story_index] = math.exp(total / _count_words(query))
        for index in range(story.size):
            feedback.lifts[columns[index]] = 0


@jit_inline
def _estimate_relevance_model(
    feedback: _FeedbackSet, vectors: Vectors, query_index: int, story_count: int, model: Array
) -> None:
    """Write P(w|R) = sum_M P(w|M) * P(M|q) (Lavrenko and Croft 2001) to `model`, (column_count,).

    q is the story at `query_index`, and M ranges over the `story_count` stories in `feedback`.
    """
    for column in range(len(model)):
        model[column] = 0
    total = 0.0
    for story_index in range(story_count):
        total += feedback.posteriors[query_index, story_index]
    for story_index in range(story_count):
        story = vectors[feedback.rows[story_index]]
        count_scale = feedback.posteriors[query_index, story_index] / total / _count_words(story)
        for index in range(story.size):
            model[feedback.columns[story_index, index]] += count_scale * story.counts[index]


@jit_inline
def _set_similarities(
    feedback: _FeedbackSet, vectors: Vectors, story_count: int, column_count: int, options: _Options
) -> None:
    """Set `feedback.similarities` to C(query, neighbor) minus its constant floor.

    C(M1, M2) = sum_w P(w|M1) * log(P(w|M2) / P(w)) (Shi and Li 2012), over relevance models with
    M2 smoothed. With `options.shortcut`, the similarity is the negated shortcut distance.
    """
    query_model, neighbor_model = feedback.query_model, feedback.neighbor_model
    _estimate_relevance_model(feedback, vectors, 0, story_count, query_model[:column_count])
    for story_index in range(1, story_count):
        _estimate_relevance_model(
            feedback, vectors, story_index, story_count, neighbor_model[:column_count]
        )
        total = 0.0
        for column in range(column_count):
            p, q = query_model[column], neighbor_model[column]
            background = feedback.background[column]
            if options.shortcut:
                total -= compute_shortcut_term(p, q, background)
            else:
                total += p * compute_log_ratio_lift(q, background, options.smoothing)
        feedback.similarities[story_index] = total


@jit_inline
def _summarize_query_model(summary: Record, feedback: _FeedbackSet, column_count: int) -> None:
    model = feedback.query_model
    for column in range(column_count):
        if model[column] > 0:
            summary.clarity += compute_clarity_term(model[column], feedback.background[column])
    record_top_terms(summary, feedback.terms[:column_count], model)


@jit_inline
def _find_best_cluster(
    feedback: _FeedbackSet,
    vectors: Vectors,
    story_count: int,
    column_count: int,
    clusters: _Clusters,
    options: _Options,
    candidates: Array,
) -> tuple[int, float]:
    """Return the label and likelihood of the best cluster of the `options.m` closest stories.

    Each scored cluster is written to `candidates`, (m,). Without any, the query's row is the label.
    """
    best_label, best_likelihood = feedback.rows[0], compute_log_ratio_floor(options.smoothing)
    # Restores the floor of C, or cancels the constant 1 in each term of the shortcut.
    offset = float(column_count) if options.shortcut else compute_log_ratio_floor(options.smoothing)
    similarities = feedback.similarities
    for rank in range(min(options.m, story_count - 1)):
        closest = 1
        for index in range(2, story_count):
            closest = index if similarities[index] > similarities[closest] else closest
        similarity, similarities[closest] = similarities[closest], -1e30
        label = clusters.labels[feedback.rows[closest]]
        if _contains_label(candidates[:rank], label):
            continue
        likelihood = _compute_story_likelihood(
            feedback, vectors, clusters, label, options.smoothing
        )
        candidate = candidates[rank]
        candidate.label, candidate.likelihood = label, likelihood
        candidate.similarity = similarity + offset
        if likelihood > best_likelihood:
            best_label, best_likelihood = label, likelihood
    return best_label, best_likelihood


@jit_inline
def _contains_label(candidates: Array, label: int) -> bool:
    has_match = False
    for index in range(len(candidates)):
        has_match |= candidates[index].label == label
    return has_match


@jit_inline
def _compute_story_likelihood(
    feedback: _FeedbackSet, vectors: Vectors, clusters: _Clusters, label: int, smoothing: float
) -> float:
    """Return S(d, T) of Shi and Li (2012) for the query d in `feedback` and cluster `label`.

    S(d, T) = sum_w tf(w, d) * log((lambda * P(w|T) + (1 - lambda) * P(w)) / P(w)) / L_d, in nats
    per word, where lambda is `smoothing` and L_d is the story's length.
    """
    story, counts = vectors[feedback.rows[0]], feedback.neighbor_model
    for column in range(story.size):
        counts[column] = 0
    row, member_count, length = clusters.last_member[label], 0, 0
    window_start = max(feedback.rows[0] - WINDOW_SIZE - story.window_extension, 0)
    while row >= window_start and member_count < _MAX_MODELED_MEMBERS:
        member = vectors[row]
        for index in range(member.size):
            slot = find_slot(feedback.table, member.terms[index])
            if feedback.table[slot] and feedback.column_by_slot[slot] < story.size:
                counts[feedback.column_by_slot[slot]] += member.counts[index]
        row, member_count = clusters.previous_member[row], member_count + 1
        length += _count_words(member)
    total = 0.0
    for column in range(story.size):
        lift = compute_log_ratio_lift(
            counts[column] / length, feedback.background[column], smoothing
        )
        total += story.counts[column] * lift
    return compute_log_ratio_floor(smoothing) + total / _count_words(story)
