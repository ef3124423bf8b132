"""The features of a story pair, and the logistic regression model that scores them."""

from importlib.resources import files

import msgspec
import numpy as np

from rmir.detection.detector import to_probability
from rmir.index.relevance_model import compare_models
from rmir.linking.story_model import StoryModels, compute_character_cosines, is_chinese
from rmir.utils.numeric import Array

THRESHOLD = 0.5  # scores are calibrated so that this minimizes the NIST detection cost
_CONTEXT_FEATURES = ("short Chinese", "other topic")  # nonzero without any similarity

type PairFeatures = dict[str, Array]  # by feature name, one value per pair


class LinkWeights(msgspec.Struct):
    """The schema of weights.json: log odds = bias + sum(coefficient * feature)."""

    coefficients: dict[str, float] = msgspec.field(name="signals")
    bias: float


def compute_pair_features(models: StoryModels, left_rows: Array, right_rows: Array) -> PairFeatures:
    """Compute the features of the pairs (`left_rows[i]`, `right_rows[i]`) of `models`.

    Square roots expand the low range of similarity, where the decision boundary lies. For two
    short Chinese texts, character overlap replaces the relevance model scores.
    """
    similarities = compare_models(models.relevance_models, left_rows, right_rows)
    is_short_chinese = np.array([is_chinese(text) for text in models.short_texts])
    both_short_chinese = is_short_chinese[left_rows] & is_short_chinese[right_rows]
    character_cosines = compute_character_cosines(models.short_texts, left_rows, right_rows)
    left_topics, right_topics = models.topics[left_rows], models.topics[right_rows]
    both_assigned = (left_topics > 0) & (right_topics > 0)
    return {
        "same topic": 1.0 * (both_assigned & (left_topics == right_topics)),
        "other topic": 1.0 * (both_assigned & (left_topics != right_topics)),
        "clarity-adjusted score": ~both_short_chinese * np.sqrt(similarities.clarity_adjusted),
        "relative score": ~both_short_chinese * np.sqrt(similarities.relative),
        "cosine": np.sqrt(similarities.cosine),
        "short Chinese": both_short_chinese.astype(float),
        "short Chinese: shared characters": both_short_chinese * character_cosines,
    }


def compute_link_scores(features: PairFeatures, weights: LinkWeights | None = None) -> Array:
    """Return a score from 0 to 1 per pair; exactly 0 if all its similarity `features` are 0.

    `weights` defaults to the packaged weights.json.
    """
    weights = weights or _load_default_weights()
    log_odds = np.full(len(features["cosine"]), weights.bias)
    for name, coefficient in weights.coefficients.items():
        log_odds += coefficient * features[name]
    similarity = sum(values for name, values in features.items() if name not in _CONTEXT_FEATURES)
    return np.where(similarity > 0, to_probability(log_odds), 0.0)


def _load_default_weights() -> LinkWeights:
    data = files(__package__).joinpath("weights.json").read_bytes()
    return msgspec.json.decode(data, type=LinkWeights)
