"""The records that the scoring loop reads and writes."""

import numpy as np

MAX_FEEDBACK_STORIES = 100  # the latest matches, which form the feedback centroid
MIN_FEEDBACK_SCORE = 0.5
WEIGHT_SCALE = 1024  # the L2 norm of a story's weights; integer sums do not depend on order

# The keys of weights.json. A similarity enters as its square root, which expands the low range
# where the decision boundary lies.
FEATURE_NAMES = (
    "bias",
    # Of the track.
    "inverse_example_count",
    "example_cohesion",  # the norm of the examples' mean vector
    "example_density",  # the mean cosine between the examples and their neighbors
    "baseline_cosine",  # the root mean square of the earlier stories' centroid cosines
    # Of the story and the examples or description.
    "centroid_cosine",
    "centroid_coverage",  # the story's fraction of the centroid's sum of weight^4: its key terms
    "relevance_cosine",  # with the relevance model
    "neighbor_relevance_cosine",  # the weighted mean over the story and its neighbors
    "description_coverage",  # the story's fraction of the description's sum of weight^2
    # Of the detector's clusters. The topic centroid exists once the examples are refined.
    "same_event",
    "same_topic",
    "neighbors_in_topic",
    "has_topic_centroid",
    "topic_cosine",
    "same_topic_cosine",  # same_topic * topic_cosine
    "same_topic_cohesion",  # same_topic * the norm of the topic's mean vector
    "same_topic_agreement",  # same_topic * the cosine of the centroid and the topic centroid
    # Of earlier matches (pseudo-relevance feedback).
    "feedback_cosine",
    "feedback_coverage",  # as centroid_coverage
    "known_term_weight",  # the norm of the story's terms that the feedback centroid has
    "unknown_name_weight",  # the norm of the story's names that it lacks
    "neighbor_vote",
    "same_topic_vote",  # of only the neighbors in the story's topic
    "nearest_match_cosine",
)
FEATURES = np.dtype([(name, "f8") for name in FEATURE_NAMES])

# One term of a track. The float weights are components of unit vectors.
TERM = np.dtype(
    [
        ("centroid", "f8"),
        ("relevance", "f8"),
        ("topic", "f8"),
        ("negative", "f8"),
        ("description", "f8"),
        ("is_description_name", "f8"),
        ("feedback", "i8"),  # the sum over the examples and the feedback stories
    ]
)

# One story of a batch, relative to one track.
STORY = np.dtype(
    [
        ("score", "f8"),
        ("relevance_cosine", "f8"),
        ("is_positive", "?"),
        ("is_negative", "?"),
        ("in_event", "?"),  # of a positive example
        ("in_topic", "?"),
        ("is_classified", "?"),  # whether its features were computed
    ],
    align=True,
)

# A track's constants and running sums.
TRACK = np.dtype(
    [
        ("example_count", "i8"),
        ("example_cohesion", "f8"),
        ("example_density", "f8"),
        ("topic_cohesion", "f8"),
        ("topic_agreement", "f8"),
        ("centroid_quartic_sum", "f8"),
        ("min_seed_coverage", "f8"),  # of the description, by the first match
        ("has_description_names", "i8"),
        ("term_count", "i8"),  # including the unused term 0
        ("scored_count", "i8"),
        ("squared_cosine_sum", "i8"),  # of the scored stories with the centroid, in fixed point
        ("feedback_count", "i8"),
        ("feedback_rows", "i8", MAX_FEEDBACK_STORIES),  # a ring buffer
        ("feedback_squared_sum", "f8"),
        ("feedback_quartic_sum", "f8"),
    ]
)
