"""Classifier features of a query (a story, event or topic) and a candidate cluster.

Throughout, `features` is a FEATURE_RECORD, `query` and `candidate` are CLUSTER_MODEL records, and
`edges` is the EDGE_STATISTICS record of the edges between them. `query_indices` and
`candidate_indices`, both (shared_count,), locate their shared terms in the two models.
"""

import math

import numpy as np

from rmir.detection.cluster_model import (
    ALL_TERMS,
    LOCATIONS,
    MAX_MODEL_TERMS,
    NAMES,
    NUMBERS,
    OPENING_TERMS,
    TERM_CLASS_MASKS,
    TITLE_TERMS,
)
from rmir.index.knn_graph import SECONDS_PER_DAY
from rmir.index.records import (
    BACKGROUND_PROBABILITIES,
    BIGRAM_SKETCH_BLOCKS,
    SURPRISAL_STEP,
    WEEKDAY_MASK,
)
from rmir.index.relevance_model import SMOOTHING, compute_log_ratio_floor, compute_log_ratio_lift
from rmir.utils.jit import jit_inline
from rmir.utils.jit_collections import find_slot
from rmir.utils.jit_primitives import compute_log
from rmir.utils.numeric import Array, Record

# Feature names are keys in weights.json, settings files and stores, so they cannot change.
# The prefix "their_" denotes the same feature with query and candidate swapped.
FEATURE_GROUPS = {
    "relevance model": (
        "clarity_score their_clarity_score likelihood their_likelihood clarity their_clarity "
        "relevance_overlap relevance_cosine"
    ),
    "shared words": (
        "cosine average_link coverage their_coverage shared_terms shared_rarity top_term "
        "unmatched_term"
    ),
    "homogeneity": "corrected_cosine link_ratio their_link_ratio smaller_size",
    "title and lead": "title_cosine titled lead_cosine",
    "names": "name_cosine names their_names other_names",
    "places": "place_cosine placed",
    "numbers": "number_cosine numbered same_figures other_figures",
    "day spoken of": "same_day other_day rerun",
    "word pairs": "pair_overlap",
    "neighbours": (
        "best_edge second_edge mean_edge edges vote_share their_vote_share inner_share "
        "their_inner_share density their_density nearest their_nearest"
    ),
    "rivals": "rival_cosine rival_clarity_score rival_votes cosine_margin link_margin",
    "time": (
        "dated days_apart days_between fewest_days best_days span their_span time_separation "
        "decayed_link"
    ),
    "recurrence": "recurrence their_recurrence",
    "publisher": "same_source same_source_later",
    "size": "stories their_stories cohesion their_cohesion length their_length new_term_rate",
}
FEATURE_NAMES = tuple(name for names in FEATURE_GROUPS.values() for name in names.split())
FEATURE_RECORD = np.dtype([(name, "f4") for name in FEATURE_NAMES])

# Hash table of one model's terms, and scratch space for the terms that it shares with a candidate.
TERM_LOOKUP = np.dtype(
    [
        ("table", "u4", 4096),
        ("index_by_slot", "u1", 4096),
        ("candidate_indices", "u1", MAX_MODEL_TERMS),
        ("query_indices", "u1", MAX_MODEL_TERMS),
    ],
    align=True,
)
_EPSILON = 1e-9
_DECAY_DAYS = 12.0  # of the square root of a cosine, so 6 days for the cosine itself
_MIN_DEVIATION_DAYS = 0.25
# Hinge points that true matches seldom exceed.
_MAX_NAME_COSINE_GAP = 0.2  # cosine of all terms minus cosine of names
_MAX_FOLLOW_UP_COSINE = 0.4  # between a follow-up and an earlier day's report


@jit_inline
def fill_lookup(lookup: Record, model: Record) -> None:
    """Insert the terms of `model` into `lookup`, an empty TERM_LOOKUP record."""
    for index in range(model.size):
        slot = find_slot(lookup.table, model.terms[index])
        lookup.table[slot], lookup.index_by_slot[slot] = model.terms[index], index


@jit_inline
def clear_lookup(lookup: Record, model: Record) -> None:
    """Remove the terms of `model` from `lookup`, which `fill_lookup` filled with them."""
    for index in range(model.size - 1, -1, -1):  # reverse order keeps the probe sequences intact
        lookup.table[find_slot(lookup.table, model.terms[index])] = 0


@jit_inline
def compute_features(
    features: Record, query: Record, candidate: Record, edges: Record, lookup: Record
) -> None:
    """Write the `features` of `query`, `candidate` and their `edges`, except the rival features.

    `lookup` must contain the terms of `query`.
    """
    shared_count = _set_language_model_features(features, query, candidate, lookup)
    query_indices = lookup.query_indices[:shared_count]
    candidate_indices = lookup.candidate_indices[:shared_count]
    _set_centroid_features(features, query, candidate, query_indices, candidate_indices)
    _set_homogeneity_features(features, query, candidate)
    _set_term_class_features(features, query, candidate, query_indices, candidate_indices)
    _set_number_and_date_features(features, query, candidate)
    _set_graph_features(features, query, candidate, edges)
    _set_time_features(features, query, candidate, edges)
    _set_mismatch_features(features, edges)
    features.pair_overlap = _compute_bigram_overlap(query, candidate)
    features.same_source = _compute_source_jaccard(query, candidate)
    features.same_source_later = (edges.min_gap_days > 0.6) * features.dated * features.same_source
    features.stories = compute_log(query.story_count)
    features.their_stories = compute_log(candidate.story_count)
    features.length = compute_log(query.length)
    features.their_length = compute_log(candidate.length)
    features.new_term_rate = query.new_term_rate


@jit_inline
def set_rival_features(candidate_features: Array) -> None:
    """Set each candidate's `rival_*` features to the maximum over the query's other candidates.

    A margin is (own - rival) / (own + rival). `candidate_features` is a (candidate_count,) array
    of FEATURE_RECORD.
    """
    for index in range(len(candidate_features)):
        features = candidate_features[index]
        features.rival_cosine = features.rival_clarity_score = features.rival_votes = 0
        rival_link = 0.0
        for rival_index in range(len(candidate_features)):
            if rival_index != index:
                rival = candidate_features[rival_index]
                features.rival_cosine = max(features.rival_cosine, rival.cosine)
                features.rival_clarity_score = max(
                    features.rival_clarity_score, rival.clarity_score
                )
                features.rival_votes = max(features.rival_votes, rival.vote_share)
                rival_link = max(rival_link, rival.decayed_link)
        features.cosine_margin = _compute_margin(features.cosine, features.rival_cosine)
        features.link_margin = _compute_margin(features.decayed_link, rival_link)


@jit_inline
def _compute_margin(score: float, rival_score: float) -> float:
    return (score - rival_score) / (score + rival_score + _EPSILON)


@jit_inline
def _find_shared_terms(lookup: Record, candidate: Record) -> int:
    """Write the indices of the terms shared with `candidate` to `lookup`; return their count."""
    shared_count = np.uint64(0)
    for index in range(candidate.size):
        slot = find_slot(lookup.table, candidate.terms[index])
        lookup.query_indices[shared_count] = lookup.index_by_slot[slot]
        lookup.candidate_indices[shared_count] = index
        shared_count += np.uint64(lookup.table[slot] != 0)
    return np.int64(shared_count)  # type: ignore[return-value]


@jit_inline
def _drop_query_feedback_terms(lookup: Record, shared_count: int, query: Record) -> int:
    """Remove from `lookup` the shared terms that `query` has only by feedback.

    Returns how many of the `shared_count` terms remain.
    """
    remaining_count, limit = np.uint64(0), query.member_term_count
    for index in range(shared_count):
        i, j = lookup.query_indices[index], lookup.candidate_indices[index]
        lookup.query_indices[remaining_count], lookup.candidate_indices[remaining_count] = i, j
        remaining_count += np.uint64(i < limit)
    return np.int64(remaining_count)  # type: ignore[return-value]


@jit_inline
def _count_candidate_member_terms(lookup: Record, shared_count: int, candidate: Record) -> int:
    """Return how many of the `shared_count` terms are in members of `candidate`. They are first."""
    count = 0
    while count < shared_count and lookup.candidate_indices[count] < candidate.member_term_count:
        count += 1
    return count


@jit_inline
def _set_language_model_features(
    features: Record, query: Record, candidate: Record, lookup: Record
) -> int:
    """Set the `features` that compare the language models of `query` and `candidate`.

    Leaves in `lookup` the terms that members of both have, and returns their count.
    """
    shared_count = _find_shared_terms(lookup, candidate)
    query_indices, candidate_indices = lookup.query_indices, lookup.candidate_indices
    overlap = dot = np.float32(0)
    for index in range(shared_count):
        p, q = query.relevance[query_indices[index]], candidate.relevance[candidate_indices[index]]
        overlap, dot = overlap + min(p, q), dot + p * q
    features.relevance_cosine = math.sqrt(dot / (query.relevance_norm * candidate.relevance_norm))
    features.relevance_overlap = math.sqrt(overlap)
    features.clarity, features.their_clarity = query.clarity, candidate.clarity
    count = _count_candidate_member_terms(lookup, shared_count, candidate)
    features.clarity_score, features.likelihood = _score_language_model(
        query, candidate, query_indices, candidate_indices, count
    )
    count = _drop_query_feedback_terms(lookup, shared_count, query)
    features.their_clarity_score, features.their_likelihood = _score_language_model(
        candidate, query, candidate_indices, query_indices, count
    )
    return _count_candidate_member_terms(lookup, count, candidate)


@jit_inline
def _score_language_model(
    source: Record, target: Record, source_indices: Array, target_indices: Array, count: int
) -> tuple[float, float]:
    """Return the scores of Shi and Li (2012), over `count` shared terms of `target`'s members.

    With r(w) = log((lambda * P(w|target) + (1 - lambda) * P(w)) / P(w)), in nats, they are the
    clarity score sum_w P(w|R_source) * r(w) and the likelihood sum_w P(w|source) * r(w).
    """
    score = likelihood = compute_log_ratio_floor(SMOOTHING)
    for index in range(count):
        i, j = source_indices[index], target_indices[index]
        background = BACKGROUND_PROBABILITIES[min(source.surprisals[i], target.surprisals[j])]
        lift = compute_log_ratio_lift(target.probabilities[j], background, SMOOTHING)
        score += source.relevance[i] * lift
        # Every feedback term has probability 0, and the first one is already in the CPU cache.
        likelihood += source.probabilities[min(i, source.member_term_count)] * lift
    return score, likelihood


@jit_inline
def _set_centroid_features(
    features: Record,
    query: Record,
    candidate: Record,
    query_indices: Array,
    candidate_indices: Array,
) -> None:
    """Set the `features` that compare the centroids of `query` and `candidate`.

    The dot product of two centroids is the mean pairwise cosine of the members (average link).
    Similarity features are square roots of cosines.
    """
    dot = query_covered = candidate_covered = max_product = surprisal_sum = 0.0
    for index in range(len(query_indices)):
        i, j = query_indices[index], candidate_indices[index]
        product = query.weights[i] * candidate.weights[j]
        dot, max_product = dot + product, max(max_product, product)
        query_covered += query.weights[i] ** 2
        candidate_covered += candidate.weights[j] ** 2
        surprisal_sum += (
            product * min(query.surprisals[i], candidate.surprisals[j]) * SURPRISAL_STEP
        )
    query_squared_norm = query.squared_norms[ALL_TERMS]
    candidate_squared_norm = candidate.squared_norms[ALL_TERMS]
    features.cosine = math.sqrt(dot / math.sqrt(query_squared_norm * candidate_squared_norm))
    features.average_link = math.sqrt(dot)
    features.coverage = query_covered / query_squared_norm
    features.their_coverage = candidate_covered / candidate_squared_norm
    features.shared_terms = compute_log(1 + len(query_indices))
    features.shared_rarity = surprisal_sum / (dot + _EPSILON)
    features.top_term = max_product / (dot + _EPSILON)
    features.cohesion, features.their_cohesion = query_squared_norm, candidate_squared_norm
    # Each side's heaviest term is usually its subject, so two unmatched ones suggest two subjects.
    features.unmatched_term = min(
        _get_unmatched_weight(query, query_indices) / math.sqrt(query_squared_norm),
        _get_unmatched_weight(candidate, candidate_indices) / math.sqrt(candidate_squared_norm),
    )


@jit_inline
def _get_unmatched_weight(model: Record, shared_indices: Array) -> float:
    """Return how far the top weight of `model` exceeds its top weight among `shared_indices`."""
    max_shared_weight = np.float32(0)
    for index in shared_indices:
        max_shared_weight = max(max_shared_weight, model.weights[index])
    return model.max_weight - max_shared_weight  # type: ignore[no-any-return]


@jit_inline
def _set_homogeneity_features(features: Record, query: Record, candidate: Record) -> None:
    """Set the `features` that divide the average link by the mean cosine within each cluster.

    The ratios are near 1 if `query` and `candidate` are samples of one distribution, whatever
    their sizes and text lengths (Spearman's correction for attenuation).
    """
    link = features.average_link**2
    geometric_mean = math.sqrt(query.member_cosine * candidate.member_cosine)
    features.corrected_cosine = min(link / geometric_mean, 1.5)
    features.link_ratio = min(link / query.member_cosine, 1.5)
    features.their_link_ratio = min(link / candidate.member_cosine, 1.5)
    features.smaller_size = 1 / math.sqrt(min(query.distinct_count, candidate.distinct_count))


@jit_inline
def _set_term_class_features(
    features: Record,
    query: Record,
    candidate: Record,
    query_indices: Array,
    candidate_indices: Array,
) -> None:
    title = opening = names = locations = numbers = np.float32(0)
    for index in range(len(query_indices)):
        i, j = query_indices[index], candidate_indices[index]
        product = query.weights[i] * candidate.weights[j]
        flags = query.flags[i], candidate.flags[j]
        title += product * _compute_class_indicator(flags, TITLE_TERMS)
        opening += product * _compute_class_indicator(flags, OPENING_TERMS)
        names += product * _compute_class_indicator(flags, NAMES)
        locations += product * _compute_class_indicator(flags, LOCATIONS)
        numbers += product * _compute_class_indicator(flags, NUMBERS)
    pair = query, candidate
    features.title_cosine, features.titled = _compute_class_cosine(title, TITLE_TERMS, pair)
    features.lead_cosine, _ = _compute_class_cosine(opening, OPENING_TERMS, pair)
    features.name_cosine, _ = _compute_class_cosine(names, NAMES, pair)
    features.place_cosine, features.placed = _compute_class_cosine(locations, LOCATIONS, pair)
    features.number_cosine, features.numbered = _compute_class_cosine(numbers, NUMBERS, pair)
    features.names = query.squared_norms[NAMES] / features.cohesion
    features.their_names = candidate.squared_norms[NAMES] / features.their_cohesion


@jit_inline
def _compute_class_indicator(flags: tuple[int, int], term_class: int) -> np.float32:
    """Return 1 if both term `flags` are in `term_class`, or else 0."""
    mask = TERM_CLASS_MASKS[term_class]
    return np.float32((flags[0] & mask != 0) & (flags[1] & mask != 0))


@jit_inline
def _compute_class_cosine(
    dot: np.float32, term_class: int, pair: tuple[Record, Record]
) -> tuple[float, float]:
    """Return sqrt(cosine) and the smaller norm of the centroids in `pair`, over `term_class`."""
    first, second = pair[0].squared_norms[term_class], pair[1].squared_norms[term_class]
    cosine = dot / math.sqrt(first * second + np.float32(_EPSILON))
    return math.sqrt(cosine), math.sqrt(min(first, second))


@jit_inline
def _set_number_and_date_features(features: Record, query: Record, candidate: Record) -> None:
    """Set the `features` that compare the numbers and dates of `query` and `candidate`.

    They separate the issues of a recurring report, whose wording is otherwise the same.
    """
    query_bits = _count_bits(query.number_sketch)
    candidate_bits = _count_bits(candidate.number_sketch)
    shared_bits = _count_bits(query.number_sketch & candidate.number_sketch)
    min_bits = min(query_bits, candidate_bits)
    expected_bits = query_bits * candidate_bits / 64  # shared by hash collisions alone
    features.same_figures = (shared_bits - expected_bits) / (min_bits - expected_bits + 2)
    features.other_figures = (min_bits - shared_bits) / (min_bits - expected_bits + 2)
    have_weekdays = query.date_mask & WEEKDAY_MASK != 0 and candidate.date_mask & WEEKDAY_MASK != 0
    have_month_days = min(query.date_mask, candidate.date_mask) > WEEKDAY_MASK
    share_date = query.date_mask & candidate.date_mask != 0
    features.same_day = share_date / math.sqrt(
        max(_count_bits(query.date_mask) * _count_bits(candidate.date_mask), 1)
    )
    features.other_day = (have_weekdays or have_month_days) and not share_date


@jit_inline
def _set_graph_features(features: Record, query: Record, candidate: Record, edges: Record) -> None:
    query_weight = query.internal_edge_weight + query.external_edge_weight + _EPSILON
    candidate_weight = candidate.internal_edge_weight + candidate.external_edge_weight + _EPSILON
    features.best_edge = math.sqrt(edges.best_cosine)
    features.second_edge = math.sqrt(edges.second_cosine)
    features.mean_edge = math.sqrt(edges.weight_sum / max(edges.edge_count, 1))
    features.edges = compute_log(
        max(edges.edge_count, 0.5) / (query.story_count * candidate.story_count)
    )
    features.vote_share = math.sqrt(edges.weight_sum / (query.external_edge_weight + _EPSILON))
    features.their_vote_share = math.sqrt(
        edges.weight_sum / max(candidate.external_edge_weight, edges.weight_sum, _EPSILON)
    )
    features.inner_share = query.internal_edge_weight / query_weight
    features.their_inner_share = candidate.internal_edge_weight / candidate_weight
    features.density = math.sqrt(query.density)
    features.their_density = math.sqrt(candidate.density)
    features.nearest = math.sqrt(query.max_external_cosine)
    features.their_nearest = math.sqrt(candidate.max_external_cosine)


@jit_inline
def _set_time_features(features: Record, query: Record, candidate: Record, edges: Record) -> None:
    features.dated = dated = not math.isnan(query.mean_time - candidate.mean_time)
    gap_seconds = max(
        query.start_time - candidate.end_time, candidate.start_time - query.end_time, 0
    )
    mean_gap_days = abs(query.mean_time - candidate.mean_time) / SECONDS_PER_DAY
    features.days_apart = _compute_log_days(mean_gap_days, dated)
    features.days_between = _compute_log_days(gap_seconds / SECONDS_PER_DAY, dated)
    features.fewest_days = _compute_log_days(
        edges.min_gap_days if edges.min_gap_days < math.inf else mean_gap_days, dated
    )
    features.best_days = _compute_log_days(
        edges.best_gap_days if edges.best_gap_days < math.inf else mean_gap_days, dated
    )
    features.span = _compute_log_days((query.end_time - query.start_time) / SECONDS_PER_DAY, dated)
    features.their_span = _compute_log_days(
        (candidate.end_time - candidate.start_time) / SECONDS_PER_DAY, dated
    )
    gap_days = mean_gap_days if dated else 0.0
    deviation_days = (query.time_deviation + candidate.time_deviation) / SECONDS_PER_DAY
    features.time_separation = compute_log(1 + gap_days / (deviation_days + _MIN_DEVIATION_DAYS))
    # Approximates the mean over story pairs of cosine * exp(-max(gap - 1 day, 0) / 6 days).
    decay_days = max(gap_days + deviation_days / 2 - 1, 0)
    features.decayed_link = features.average_link * math.exp(-decay_days / _DECAY_DAYS)
    features.recurrence = math.sqrt(math.sqrt(query.recurrence))
    features.their_recurrence = math.sqrt(math.sqrt(candidate.recurrence))


@jit_inline
def _set_mismatch_features(features: Record, edges: Record) -> None:
    """Set the hinge `features` for a high cosine with different names, numbers or dates.

    Reads `edges` and the features that the other groups have set.
    """
    cosine, name_cosine = features.cosine**2, features.name_cosine**2
    name_weight = min(features.names, features.their_names, 0.1) * 10
    features.other_names = name_weight * max(cosine - name_cosine - _MAX_NAME_COSINE_GAP, 0)
    is_later_day = features.dated * (edges.best_gap_days > 0.6)
    features.rerun = is_later_day * max(
        edges.best_cosine * max(features.other_day, features.other_figures) - _MAX_FOLLOW_UP_COSINE,
        0,
    )


@jit_inline
def _compute_log_days(days: float, dated: bool) -> float:
    return compute_log(1 + min(days, 400)) if dated else 0.0


@jit_inline
def _compute_source_jaccard(query: Record, candidate: Record) -> float:
    intersection = query.source_sketch & candidate.source_sketch
    union = query.source_sketch | candidate.source_sketch
    return _count_bits(intersection) / max(_count_bits(union), 1)


@jit_inline
def _compute_bigram_overlap(query: Record, candidate: Record) -> float:
    """Return sqrt of the overlap coefficient of the bigram sketches of `query` and `candidate`.

    The number of bits that hash collisions alone would share is subtracted.
    """
    query_bits = candidate_bits = shared_bits = 0
    for block in range(BIGRAM_SKETCH_BLOCKS):
        query_bits += _count_bits(query.bigram_sketch[block])
        candidate_bits += _count_bits(candidate.bigram_sketch[block])
        shared_bits += _count_bits(query.bigram_sketch[block] & candidate.bigram_sketch[block])
    expected_bits = query_bits * candidate_bits / (64 * BIGRAM_SKETCH_BLOCKS)
    return math.sqrt(
        max(shared_bits - expected_bits, 0) / (min(query_bits, candidate_bits) - expected_bits + 2)
    )


@jit_inline
def _count_bits(bits: np.uint64) -> int:
    count = 0
    while bits:  # LLVM compiles this loop to one popcount instruction
        bits &= bits - np.uint64(1)
        count += 1
    return count
