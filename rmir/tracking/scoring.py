"""Scores a batch of stories for a track: prepares the state of the compiled loop and runs it."""

import math
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import msgspec
import numpy as np

from rmir.tracking.batches import BUCKET_COUNT, ScoringBatch
from rmir.tracking.definition import Scan
from rmir.tracking.kernels.records import (
    FEATURE_NAMES,
    FEATURES,
    MAX_FEEDBACK_STORIES,
    MIN_FEEDBACK_SCORE,
    STORY,
    TERM,
    TRACK,
    WEIGHT_SCALE,
)
from rmir.tracking.kernels.scoring import Workspace, score_rows
from rmir.tracking.model import TrackModel
from rmir.utils.numeric import Array

type TrackWeights = dict[str, dict[str, float]]  # by track kind, then by feature name


class BatchScores(NamedTuple):
    """The result for the scored rows of a batch."""

    scores: Array
    is_classified: Array  # False if the score is fixed: by feedback, or at 0 by low similarity
    features: Array  # (rows, len(FEATURE_NAMES)), valid where is_classified; empty unless requested
    squared_cosine_sum: int  # the next Scan.squared_cosine_sum


def get_track_kind(model: TrackModel) -> str:
    return "examples" if len(model.positive_examples) else "description"


def select_feedback_stories(scan: Scan) -> list[int]:
    """Return the sequence numbers of the latest matches of `scan`, except its examples."""
    examples = {*scan.definition.examples, *scan.definition.yes}
    matches = [
        number
        for number, score in scan.scores.items()
        if score >= MIN_FEEDBACK_SCORE and number not in examples
    ]
    return matches[-MAX_FEEDBACK_STORIES:]


def score_batch(
    model: TrackModel,
    batch: ScoringBatch,
    scan: Scan,
    weights: TrackWeights | None = None,
    *,
    keep_features: bool = False,
) -> BatchScores:
    """Score `batch` against `model`: score = sigmoid(features . weights - penalty).

    `batch` must start at `scan.end` and include the scan's feedback stories as context rows.
    `weights` defaults to the packaged weights.json.
    """
    row_count, first_row = len(batch.sizes), batch.context_row_count
    terms, term_indices = _create_term_table(model, int(batch.sizes.sum()))
    workspace = Workspace(
        _create_track_record(model, scan, terms[: len(model.buckets) + 1]),
        terms,
        term_indices,
        _create_story_records(model, batch, scan),
        np.zeros(row_count if keep_features else 1, FEATURES),
    )
    weights_by_name = (weights or _load_default_weights())[get_track_kind(model)]
    features = workspace.features.view(np.float64).reshape(-1, len(FEATURE_NAMES))
    score_rows(
        batch,
        workspace,
        np.searchsorted(batch.sequence_numbers, select_feedback_stories(scan)),
        np.array([weights_by_name[name] for name in FEATURE_NAMES], np.float64),
        features,
    )
    stories = workspace.stories[first_row:]
    return BatchScores(
        stories["score"].round(4),
        stories["is_classified"],
        features[first_row:] if keep_features else features[:0],
        int(workspace.track["squared_cosine_sum"][0]),
    )


def _create_term_table(model: TrackModel, batch_term_count: int) -> tuple[Array, Array]:
    """Return `Workspace.terms` and `term_indices`, with capacity for `batch_term_count` more."""
    end = len(model.buckets) + 1
    terms = np.zeros(min(end + batch_term_count, BUCKET_COUNT + 1), TERM)
    terms[1:end] = model.terms
    norm = WEIGHT_SCALE * math.sqrt(max(len(model.positive_examples), 1))
    terms["feedback"][1:end] = np.rint(norm * model.terms["centroid"])
    term_indices = np.zeros(BUCKET_COUNT, np.uint32)
    term_indices[model.buckets] = np.arange(1, end)
    return terms, term_indices


def _create_track_record(model: TrackModel, scan: Scan, terms: Array) -> Array:
    track, feedback = np.zeros(1, TRACK), terms["feedback"].astype(np.float64)
    track["example_count"] = len(model.positive_examples)
    track["example_cohesion"], track["example_density"] = model.cohesion, model.density
    track["topic_cohesion"] = model.topic_cohesion
    track["topic_agreement"] = terms["centroid"] @ terms["topic"]
    track["centroid_quartic_sum"] = (terms["centroid"] ** 4).sum()
    track["min_seed_coverage"] = model.min_seed_coverage
    track["has_description_names"] = terms["is_description_name"].any()
    track["term_count"] = len(terms)
    track["scored_count"] = scan.end - scan.definition.start
    track["squared_cosine_sum"] = scan.squared_cosine_sum
    track["feedback_squared_sum"] = (feedback**2).sum()
    track["feedback_quartic_sum"] = (feedback**4).sum()
    return track


def _create_story_records(model: TrackModel, batch: ScoringBatch, scan: Scan) -> Array:
    stories = np.zeros(len(batch.sizes), STORY)
    context = batch.sequence_numbers[: batch.context_row_count].tolist()
    stories["score"][: len(context)] = [scan.scores.get(number, 0) for number in context]
    stories["is_positive"] = np.isin(batch.sequence_numbers, model.positive_examples)
    stories["is_negative"] = np.isin(batch.sequence_numbers, model.negative_examples)
    stories["in_event"] = np.isin(batch.events, model.events)
    stories["in_topic"] = np.isin(batch.topics, model.topics)
    stories["score"][stories["is_positive"]] = 1
    return stories


@cache
def _load_default_weights() -> TrackWeights:
    data = files(__package__).joinpath("weights.json").read_bytes()
    return msgspec.json.decode(data, type=dict[str, dict[str, float]])
