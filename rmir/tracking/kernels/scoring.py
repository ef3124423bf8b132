"""Computes the features of each story for a track, and scores them by logistic regression.

Stories are scored in stream order, because each match changes the features of later stories.
"""

import math
from typing import Any, NamedTuple

from rmir.analysis.term_flags import IS_NAME
from rmir.tracking.kernels.records import MAX_FEEDBACK_STORIES, MIN_FEEDBACK_SCORE, WEIGHT_SCALE
from rmir.utils.jit import jit_entry_point, jit_inline
from rmir.utils.numeric import Array, Record

_MIN_COSINE = 0.03  # a less similar story outside the examples' topics scores 0
_SQUARED_COSINE_STEP = 1e-8  # fixed-point unit, so that sums do not depend on batch size
_PRIOR_STORY_COUNT, _PRIOR_COSINE = 200, 0.03  # the prior of the baseline cosine
_NEGATIVE_FEEDBACK_PENALTY = 25.0  # log odds per unit of margin towards the negative examples


class Workspace(NamedTuple):
    """The state of scoring one batch for one track."""

    track: Array  # one TRACK record
    terms: Array  # TERM records, with capacity for the terms of the feedback stories
    term_indices: Array  # by hash bucket, the index in `terms`, or 0
    stories: Array  # a STORY record for each row of the batch
    features: Array  # a FEATURES record for each row of the batch, or one that is reused


@jit_entry_point
def score_rows(
    batch: Any, workspace: Workspace, feedback_rows: Array, coefficients: Array, features: Array
) -> None:
    """Set the score of the scored rows of the `ScoringBatch` `batch` in `workspace.stories`.

    Args:
        feedback_rows: The context rows that are feedback stories, ascending.
        coefficients: The weight of each feature.
        features: `workspace.features`, viewed as a float64 matrix.
    """
    track, first_row = workspace.track[0], len(batch.sizes) - len(batch.cosines)
    for row in feedback_rows:
        _add_feedback_story(batch, workspace, row)
    for row in range(len(batch.sizes)):
        story, feature_index = workspace.stories[row], min(row, len(workspace.features) - 1)
        record = workspace.features[feature_index]
        centroid_cosine, negative_cosine, has_name = _set_term_features(
            batch, workspace, row, record
        )
        if row < first_row:
            continue
        _set_track_features(track, centroid_cosine, record)
        # Until a description has a match, only a story that contains it can match.
        is_eligible = (track.example_count > 0 or track.feedback_count > 0) or (
            record.description_coverage >= track.min_seed_coverage
            and (has_name or not track.has_description_names)
        )
        is_similar = story.in_topic or (
            max(centroid_cosine, story.relevance_cosine, record.feedback_cosine**2) >= _MIN_COSINE
        )
        if is_eligible and is_similar and not (story.is_positive or story.is_negative):
            _set_cluster_features(track, story, record)
            nearest_positive, nearest_negative = _set_neighbor_features(
                batch, workspace.stories, row, row - first_row, record
            )
            margin = math.sqrt(max(negative_cosine, nearest_negative)) - math.sqrt(
                max(centroid_cosine, nearest_positive)
            )
            log_odds = -_NEGATIVE_FEEDBACK_PENALTY * max(margin, 0.0)
            for column in range(len(coefficients)):
                log_odds += coefficients[column] * features[feature_index, column]
            story.score = round(0.5 + 0.5 * math.tanh(log_odds / 2), 4)
            story.is_classified = True
        if story.score >= MIN_FEEDBACK_SCORE and not story.is_positive:
            _add_feedback_story(batch, workspace, row)


@jit_inline
def _set_term_features(
    batch: Any, workspace: Workspace, row: int, features: Record
) -> tuple[float, float, bool]:
    """Set the `features` that depend on the terms of `row`, and its relevance cosine.

    Returns its cosines with the centroid and the negative centroid, and whether it has a name
    from the description.
    """
    track, has_name = workspace.track[0], False
    centroid = relevance = topic = negative = feedback = 0.0
    centroid_quartic = feedback_quartic = description_squared = known = unknown_names = 0.0
    for index in range(batch.sizes[row]):
        weight = batch.weights[row, index] / WEIGHT_SCALE
        term = workspace.terms[workspace.term_indices[batch.buckets[row, index]]]
        centroid += weight * term.centroid
        relevance += weight * term.relevance
        topic += weight * term.topic
        negative += weight * term.negative
        feedback += weight * term.feedback
        centroid_quartic += term.centroid**4
        feedback_quartic += float(term.feedback) ** 4
        description_squared += term.description**2
        has_name |= term.is_description_name > 0
        if term.feedback:
            known += weight**2
        elif batch.flags[row, index] & IS_NAME:
            unknown_names += weight**2
    workspace.stories[row].relevance_cosine = relevance
    features.centroid_cosine = math.sqrt(centroid)
    features.centroid_coverage = math.sqrt(centroid_quartic / max(track.centroid_quartic_sum, 1e-9))
    features.relevance_cosine = math.sqrt(relevance)
    features.description_coverage = description_squared
    features.topic_cosine = math.sqrt(topic)
    features.feedback_cosine = math.sqrt(feedback / math.sqrt(max(track.feedback_squared_sum, 1.0)))
    features.feedback_coverage = math.sqrt(feedback_quartic / max(track.feedback_quartic_sum, 1.0))
    features.known_term_weight = math.sqrt(known)
    features.unknown_name_weight = math.sqrt(unknown_names)
    return centroid, negative, has_name


@jit_inline
def _set_track_features(track: Record, centroid_cosine: float, features: Record) -> None:
    """Set the `features` of `track`, then add `centroid_cosine` to its baseline."""
    squared_sum = _SQUARED_COSINE_STEP * track.squared_cosine_sum
    squared_sum += _PRIOR_STORY_COUNT * _PRIOR_COSINE**2
    features.bias = 1
    features.inverse_example_count = 1 / max(track.example_count, 1)
    features.example_cohesion = track.example_cohesion
    features.example_density = math.sqrt(track.example_density)
    features.baseline_cosine = (squared_sum / (_PRIOR_STORY_COUNT + track.scored_count)) ** 0.25
    track.squared_cosine_sum += int(centroid_cosine**2 / _SQUARED_COSINE_STEP + 0.5)
    track.scored_count += 1


@jit_inline
def _set_cluster_features(track: Record, story: Record, features: Record) -> None:
    features.same_event, features.same_topic = story.in_event, story.in_topic
    features.has_topic_centroid = track.topic_cohesion > 0
    features.same_topic_cosine = story.in_topic * features.topic_cosine
    features.same_topic_cohesion = story.in_topic * track.topic_cohesion
    features.same_topic_agreement = story.in_topic * track.topic_agreement


@jit_inline
def _set_neighbor_features(
    batch: Any, stories: Array, row: int, scored_row: int, features: Record
) -> tuple[float, float]:
    """Set the `features` that depend on the neighbors of `row`, which is the `scored_row`.

    Returns the highest cosines with a neighbor that is a positive and a negative example.
    """
    relevance, in_topic, votes, topic_votes = stories[row].relevance_cosine, 0.0, 0.0, 0.0
    nearest_match = nearest_positive = nearest_negative = 0.0
    for index in range(batch.cosines.shape[1]):
        neighbor_row = batch.neighbor_rows[scored_row, index]
        cosine, weight = batch.cosines[scored_row, index], batch.mixture_weights[scored_row, index]
        neighbor = stories[neighbor_row]
        # The square discounts marginal matches.
        vote = (max(neighbor.score - MIN_FEEDBACK_SCORE, 0.0) / (1 - MIN_FEEDBACK_SCORE)) ** 2
        relevance += weight * (neighbor.relevance_cosine - stories[row].relevance_cosine)
        in_topic += weight * neighbor.in_topic
        votes += weight * vote
        topic_votes += weight * vote * (batch.topics[neighbor_row] == batch.topics[row])
        nearest_match = max(nearest_match, cosine * vote)
        nearest_positive = max(nearest_positive, cosine * neighbor.is_positive)
        nearest_negative = max(nearest_negative, cosine * neighbor.is_negative)
    features.neighbor_relevance_cosine = math.sqrt(max(relevance, 0.0))
    features.neighbors_in_topic = math.sqrt(in_topic)
    features.neighbor_vote = math.sqrt(votes)
    features.same_topic_vote = math.sqrt(topic_votes)
    features.nearest_match_cosine = math.sqrt(nearest_match)
    return nearest_positive, nearest_negative


@jit_inline
def _add_feedback_story(batch: Any, workspace: Workspace, row: int) -> None:
    """Add `row` to the feedback centroid, evicting the oldest story if it is full."""
    track = workspace.track[0]
    slot = track.feedback_count % MAX_FEEDBACK_STORIES
    if track.feedback_count >= MAX_FEEDBACK_STORIES:
        _update_feedback_centroid(batch, workspace, track.feedback_rows[slot], -1)
    _update_feedback_centroid(batch, workspace, row, 1)
    track.feedback_rows[slot] = row
    track.feedback_count += 1


@jit_inline
def _update_feedback_centroid(batch: Any, workspace: Workspace, row: int, sign: int) -> None:
    track = workspace.track[0]
    for index in range(batch.sizes[row]):
        bucket = batch.buckets[row, index]
        if not workspace.term_indices[bucket]:
            workspace.term_indices[bucket] = track.term_count
            track.term_count += 1
        term = workspace.terms[workspace.term_indices[bucket]]
        previous_square = float(term.feedback) ** 2
        term.feedback += sign * batch.weights[row, index]
        square = float(term.feedback) ** 2
        track.feedback_squared_sum += square - previous_square
        track.feedback_quartic_sum += square**2 - previous_square**2
