"""The model of a set of stories: centroid, language model, relevance model and metadata.

A story, an event and a topic all use CLUSTER_MODEL, so one feature extractor serves every decision
in both passes.
"""

import math

import numpy as np

from rmir.analysis.term_flags import IN_LEAD, IN_TITLE, IS_LOCATION, IS_NAME, IS_NUMBER
from rmir.index.knn_graph import prefetch_terms
from rmir.index.records import (
    BIGRAM_SKETCH_BLOCKS,
    COSINE_STEP,
    MAX_TERMS,
    NEIGHBOR_COUNT,
    SURPRISAL_STEP,
    VECTOR,
    Vector,
    Vectors,
)
from rmir.index.relevance_model import compute_mixture_weights
from rmir.utils.jit import jit_inline
from rmir.utils.jit_collections import find_slot, select_top_k
from rmir.utils.jit_primitives import compute_log, get_byte_range, prefetch_bytes
from rmir.utils.numeric import Array, Record

MAX_MODEL_TERMS = 128
MAX_SAMPLED_MEMBERS = 48  # a larger cluster is modeled from an evenly spaced sample
MAX_FEEDBACK_STORIES = 8  # neighbors in a relevance model
_MAX_FEEDBACK_TERMS = 20  # of each neighbor
# A member's weight falls to _DUPLICATE_WEIGHT as its best cosine on arrival crosses this range.
_ORIGINAL_COSINE, _DUPLICATE_COSINE, _DUPLICATE_WEIGHT = 0.72, 0.92, 0.05
# The cosine between members that is assumed for a single story, with the weight of one member.
_PRIOR_MEMBER_COSINE = 0.3
_SELF_WEIGHT = 0.1  # the members' feedback weight, on the scale of a neighbor's squared cosine
_ACCUMULATOR_CAPACITY = (MAX_SAMPLED_MEMBERS + MAX_FEEDBACK_STORIES) * MAX_TERMS + 1

# Term classes have separate cosines. A term is in a class if it has any flag of the class's mask.
_IN_MODEL = 64  # set on every term of a model
TERM_CLASS_MASKS = (_IN_MODEL, IN_TITLE, IN_TITLE | IN_LEAD, IS_NAME, IS_LOCATION, IS_NUMBER)
ALL_TERMS, TITLE_TERMS, OPENING_TERMS, NAMES, LOCATIONS, NUMBERS = range(len(TERM_CLASS_MASKS))


def _build_term_fields(capacity: int) -> list[tuple[str, str, int]]:
    return [
        ("terms", "u4", capacity),
        ("relevance", "f4", capacity),  # P(w|R)
        ("surprisals", "u1", capacity),  # -log P(w), in units of SURPRISAL_STEP
        ("flags", "u1", capacity),
        ("weights", "f4", capacity),  # centroid of the members' unit vectors
        ("probabilities", "f4", capacity),  # P(w|T)
    ]


CLUSTER_MODEL = np.dtype(
    [
        ("size", "i4"),  # number of terms
        ("member_term_count", "i4"),  # these come first; the rest occur only in feedback stories
        ("story_count", "i4"),
        ("last_member", "i4"),  # with story_count, the single pass's cache key
        ("start_time", "f8"),  # Unix seconds; inf if no member is dated
        ("end_time", "f8"),
        ("mean_time", "f8"),  # NaN if no member is dated
        ("time_deviation", "f4"),  # mean absolute deviation of the members' times, in seconds
        ("distinct_count", "f4"),  # number of stories, counting near duplicates once
        ("member_cosine", "f4"),  # smoothed mean cosine between two distinct members
        ("max_weight", "f4"),  # of the centroid
        ("relevance_norm", "f4"),  # L2 norm of P(w|R)
        ("length", "f4"),  # mean story length, in words
        ("new_term_rate", "f4"),
        ("clarity", "f4"),  # KL(R || background), in nats
        ("internal_edge_weight", "f4"),  # sum of squared cosines of edges between members
        ("external_edge_weight", "f4"),  # the same for edges that leave the cluster
        ("density", "f4"),  # mean edge cosine
        ("max_external_cosine", "f4"),
        ("recurrence", "f4"),  # mean squared cosine, counting only edges that span a week or more
        ("squared_norms", "f4", len(TERM_CLASS_MASKS)),  # of the centroid, by term class
        ("date_mask", "u8"),
        ("number_sketch", "u8"),
        ("source_sketch", "u8"),  # one bit for each publisher's hash
        ("bigram_sketch", "u8", BIGRAM_SKETCH_BLOCKS),
        *_build_term_fields(MAX_MODEL_TERMS),
    ],
    align=True,
)

# Scratch buffer that sums the terms of several stories. Its tables and sums are 0 between models.
TERM_ACCUMULATOR = np.dtype(
    [
        ("top_indices", "u2", _ACCUMULATOR_CAPACITY),
        ("table", "u4", 8192),  # hash table of term ids
        ("index_by_slot", "u2", 8192),
        ("slot_by_index", "u2", _ACCUMULATOR_CAPACITY),
        *_build_term_fields(_ACCUMULATOR_CAPACITY),
    ],
    align=True,
)

_SHORT_STORY_TERMS = MAX_TERMS // 2
_MODEL_BYTES = 0, get_byte_range(CLUSTER_MODEL, "weights", _SHORT_STORY_TERMS)[1]
_PROBABILITY_BYTES = get_byte_range(CLUSTER_MODEL, "probabilities", _SHORT_STORY_TERMS)
_MEMBER_BYTES = 0, get_byte_range(VECTOR, "cosines", NEIGHBOR_COUNT)[1]
_SURPRISAL_BYTES = get_byte_range(VECTOR, "surprisals", _MAX_FEEDBACK_TERMS)


@jit_inline
def prefetch_model(model: Record) -> None:
    """Start loading the parts of `model` that every comparison reads."""
    prefetch_bytes(model, _MODEL_BYTES)
    prefetch_bytes(model, _PROBABILITY_BYTES)


@jit_inline
def prefetch_member(story: Vector) -> None:
    """Start loading the parts of `story` that the model of its cluster needs."""
    prefetch_bytes(story, _MEMBER_BYTES)


@jit_inline
def build_cluster_model(
    model: Record,
    accumulator: Record,
    vectors: Vectors,
    members: Array,
    feedback_rows: Array,
    feedback_weights: Array,
) -> None:
    """Write the model of `members` into `model`, except its edge statistics.

    The relevance model is a weighted mixture of stories (Lavrenko and Croft 2001):
    P(w|R) = 0.5 * v_T(w) + 0.5 * (s * v_T(w) + sum_i f_i * v_i(w)) / (s + sum_i f_i),
    where v is a story's term weights normalized to sum to 1, v_T is their mean over the members,
    f_i is a feedback weight and s is _SELF_WEIGHT. Near duplicates have almost no weight in any
    mean over the members, so a syndicated report counts once.

    Args:
        model: The output CLUSTER_MODEL record.
        accumulator: An empty TERM_ACCUMULATOR record, which is left empty.
        vectors: (row_count,) VECTOR records.
        members: (member_count,) rows of the cluster, each with at least one term.
        feedback_rows: (feedback_count,) rows that enter only the relevance model.
        feedback_weights: (feedback_count,) their squared cosines, averaged over the members.
    """
    sample_size = min(len(members), MAX_SAMPLED_MEMBERS)
    for index in range(sample_size):
        prefetch_member(vectors[members[index * len(members) // sample_size]])
    feedback_sum = originality_sum = 0.0
    for index in range(len(feedback_rows)):
        prefetch_terms(vectors[feedback_rows[index]])
        prefetch_bytes(vectors[feedback_rows[index]], _SURPRISAL_BYTES)
        feedback_sum += feedback_weights[index]
    self_weight, feedback_scale = compute_mixture_weights(feedback_sum, 0.5, _SELF_WEIGHT)
    _reset_model(model, len(members))
    for index in range(sample_size):
        originality_sum += _get_originality(vectors[members[index * len(members) // sample_size]])
    size = 0
    for index in range(sample_size):
        story = vectors[members[index * len(members) // sample_size]]
        member_weight = _get_originality(story) / originality_sum
        size = _accumulate_member(accumulator, size, story, member_weight, self_weight)
        _accumulate_metadata(model, story, member_weight)
    model.distinct_count = max(originality_sum * len(members) / sample_size, 1)
    member_term_count = size
    for index in range(len(feedback_rows)):
        weight = feedback_scale * feedback_weights[index]
        size = _accumulate_feedback(accumulator, size, vectors[feedback_rows[index]], weight)
    _set_time_range(model, vectors, members)
    _extract_top_terms(model, accumulator, size, member_term_count)
    _clear_accumulator(accumulator, size, member_term_count)
    _set_clarity(model)
    _set_squared_norms(model)
    _set_member_cosine(model, 1 / max(originality_sum, 1))


@jit_inline
def _get_originality(story: Vector) -> float:
    """Return 1 for an original `story`, down to _DUPLICATE_WEIGHT for a near duplicate."""
    best_cosine = np.uint16(0)
    for index in range(NEIGHBOR_COUNT):
        best_cosine = max(best_cosine, story.cosines[index])
    originality = (_DUPLICATE_COSINE - best_cosine * COSINE_STEP) / (
        _DUPLICATE_COSINE - _ORIGINAL_COSINE
    )
    return min(max(originality, _DUPLICATE_WEIGHT), 1.0)


@jit_inline
def _set_member_cosine(model: Record, self_fraction: float) -> None:
    """Estimate the mean cosine between two distinct members of `model`.

    The centroid's squared norm is the mean cosine over all ordered pairs, of which `self_fraction`
    pair a story with itself. The 0.05 margins allow for the terms that the model dropped.
    """
    distinct_pairs = max(model.squared_norms[ALL_TERMS] - 0.95 * self_fraction, 0.0)
    cosine_sum = distinct_pairs / (1.05 - self_fraction) * (model.distinct_count - 1)
    model.member_cosine = (cosine_sum + _PRIOR_MEMBER_COSINE) / model.distinct_count


@jit_inline
def _reset_model(model: Record, story_count: int) -> None:
    model.story_count = story_count
    model.length = model.new_term_rate = 0
    model.source_sketch = model.date_mask = model.number_sketch = 0
    for block in range(BIGRAM_SKETCH_BLOCKS):
        model.bigram_sketch[block] = 0


@jit_inline
def _accumulate_member(
    accumulator: Record, size: int, story: Vector, member_weight: float, self_weight: float
) -> int:
    """Add `story` to `accumulator`, which has `size` terms; return its new size.

    It has `member_weight` in the centroid and P(w|T), and `self_weight` times that in P(w|R).
    """
    weight_scale = np.float32(member_weight * story.inverse_norm)
    count_scale = np.float32(member_weight / _sum_bytes(story.counts))
    relevance_scale = np.float32(self_weight * member_weight / _sum_bytes(story.weights))
    for term_index in range(story.size):
        index, size = _insert_term(accumulator, size, story, term_index)
        accumulator.weights[index] += weight_scale * np.float32(story.weights[term_index])
        accumulator.probabilities[index] += count_scale * np.float32(story.counts[term_index])
        accumulator.relevance[index] += relevance_scale * np.float32(story.weights[term_index])
        accumulator.flags[index] |= story.flags[term_index]
    return size


@jit_inline
def _accumulate_feedback(accumulator: Record, size: int, story: Vector, weight: float) -> int:
    """Like `_accumulate_member`, for a `story` that has `weight` in P(w|R) alone."""
    scale = np.float32(weight / _sum_bytes(story.weights))
    for term_index in range(min(story.size, _MAX_FEEDBACK_TERMS)):
        index, size = _insert_term(accumulator, size, story, term_index)
        accumulator.relevance[index] += scale * np.float32(story.weights[term_index])
    return size


@jit_inline
def _sum_bytes(values: Array) -> int:
    total = np.uint16(0)
    for index in range(MAX_TERMS):
        total = np.uint16(total + values[index])
    return total  # type: ignore[return-value]


@jit_inline
def _insert_term(
    accumulator: Record, size: int, story: Vector, term_index: int
) -> tuple[np.uint64, int]:
    """Return the index of `story.terms[term_index]` in `accumulator`, and its new `size`.

    The term is written to the next free index even if it is present, to avoid a branch.
    """
    term, next_index = story.terms[term_index], np.uint64(size)
    slot = find_slot(accumulator.table, term)
    is_new = np.uint64(accumulator.table[slot] == 0)
    index = accumulator.index_by_slot[slot] + is_new * next_index
    accumulator.table[slot], accumulator.index_by_slot[slot] = term, index
    accumulator.terms[next_index], accumulator.slot_by_index[next_index] = term, slot
    accumulator.surprisals[next_index] = story.surprisals[term_index]
    return index, np.int64(next_index + is_new)  # type: ignore[return-value]


@jit_inline
def _accumulate_metadata(model: Record, story: Vector, member_weight: float) -> None:
    model.length += member_weight * story.length
    model.new_term_rate += member_weight * story.new_term_rate
    model.date_mask |= story.date_mask
    model.number_sketch |= story.number_sketch
    if story.source:
        model.source_sketch |= np.uint64(1) << np.uint64(story.source & 63)
    for block in range(BIGRAM_SKETCH_BLOCKS):
        model.bigram_sketch[block] |= story.bigram_sketch[block]


@jit_inline
def _set_time_range(model: Record, vectors: Vectors, members: Array) -> None:
    start, end, time_sum, dated_count = math.inf, -math.inf, 0.0, 0
    for member in members:
        time = vectors[member].time
        if not math.isnan(time):
            start, end = min(start, time), max(end, time)
            time_sum, dated_count = time_sum + time, dated_count + 1
    model.start_time, model.end_time = start, end
    model.mean_time = time_sum / dated_count if dated_count else math.nan
    deviation_sum = 0.0
    for member in members:
        time = vectors[member].time
        deviation_sum += 0.0 if math.isnan(time) else abs(time - model.mean_time)
    model.time_deviation = deviation_sum / max(dated_count, 1)


@jit_inline
def _extract_top_terms(
    model: Record, accumulator: Record, size: int, member_term_count: int
) -> None:
    """Copy the terms of highest P(w|R) from `accumulator` to `model`, in their order.

    `accumulator` has `size` terms, of which the first `member_term_count` are the members'.
    """
    count = select_top_k(accumulator.relevance[:size], MAX_MODEL_TERMS, accumulator.top_indices)
    member_count = 0
    for term_index in range(count):
        index = accumulator.top_indices[term_index]
        model.terms[term_index] = accumulator.terms[index]
        model.weights[term_index] = accumulator.weights[index]
        model.probabilities[term_index] = accumulator.probabilities[index]
        model.relevance[term_index] = accumulator.relevance[index]
        model.surprisals[term_index] = accumulator.surprisals[index]
        model.flags[term_index] = accumulator.flags[index] | _IN_MODEL
        member_count += index < member_term_count
    model.size, model.member_term_count = count, member_count


@jit_inline
def _clear_accumulator(accumulator: Record, size: int, member_term_count: int) -> None:
    for index in range(size):
        slot = accumulator.slot_by_index[index]
        accumulator.table[slot] = accumulator.index_by_slot[slot] = accumulator.relevance[index] = 0
    for index in range(member_term_count):
        accumulator.weights[index] = accumulator.probabilities[index] = accumulator.flags[index] = 0


@jit_inline
def _set_clarity(model: Record) -> None:
    """Set clarity = sum_w P(w|R) * (log P(w|R) - log P(w)), and the norm of P(w|R)."""
    clarity = squared_norm = np.float32(0)
    for index in range(model.size):
        relevance = model.relevance[index]
        surprisal = np.float32(model.surprisals[index]) * np.float32(SURPRISAL_STEP)
        clarity += relevance * (compute_log(relevance) + surprisal)
        squared_norm += relevance * relevance
    model.clarity, model.relevance_norm = clarity, math.sqrt(squared_norm)


@jit_inline
def _set_squared_norms(model: Record) -> None:
    """Set the squared norms of the centroid of `model`, and its maximum weight."""
    for term_class in range(len(TERM_CLASS_MASKS)):
        mask, total = TERM_CLASS_MASKS[term_class], np.float32(0)
        for index in range(model.member_term_count):
            weight = model.weights[index]
            total += np.float32(model.flags[index] & mask != 0) * weight * weight
        model.squared_norms[term_class] = total
    max_bits = np.int32(0)  # Positive floats order like their bits, and this maximum vectorizes.
    for index in range(model.member_term_count):
        max_bits = max(max_bits, np.float32(model.weights[index]).view(np.int32))
    model.max_weight = np.int32(max_bits).view(np.float32)
