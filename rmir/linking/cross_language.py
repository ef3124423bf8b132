"""The link features and scores of pairs with one Chinese and one English story."""

import numpy as np

from rmir.detection.detector import to_probability
from rmir.linking.story_model import StoryModels
from rmir.translation.classifier import compute_log_odds, load_default_weights
from rmir.translation.evidence import compare_stories
from rmir.translation.translator import Translator
from rmir.utils.numeric import Array

_BATCH_SIZE = 10_000  # pairs
_MIN_SUPPORT = 0.2  # for a link: the square root of a cosine, from a name or from further terms


def score_translated_pairs(
    translator: Translator, models: StoryModels, is_chinese: Array, pairs: Array
) -> Array:
    """Return a score from 0 to 1 for each of `pairs`, (pair_count, 2) rows of `models`.

    One row of each pair is in the mask `is_chinese`. A pair with nothing in common scores 0.
    """
    scores = []
    for start in range(0, len(pairs), _BATCH_SIZE):
        left_rows, right_rows = pairs[start : start + _BATCH_SIZE].T
        features = compare_stories(translator, models.vectors, is_chinese, left_rows, right_rows)
        left_topics, right_topics = models.topics[left_rows], models.topics[right_rows]
        both_assigned = (left_topics > 0) & (right_topics > 0)
        features["same topic"] = 1.0 * (both_assigned & (left_topics == right_topics))
        features["other topic"] = 1.0 * (both_assigned & (left_topics != right_topics))
        log_odds = compute_log_odds(load_default_weights()["link"], features)
        # One common word, with little else, is a coincidence, however rare it is in the store.
        support = np.maximum(features["cosine without the top term"], features["shared names"])
        shortfall = (1 - support / _MIN_SUPPORT).clip(min=0) * (1 - features["same topic"])
        log_odds = np.where(shortfall > 0, np.minimum(log_odds, -shortfall), log_odds)
        scores.append(to_probability(log_odds) * (features["cosine"] + features["same topic"] > 0))
    return np.concatenate(scores)
