"""Finds the candidate pairs of Chinese and English clusters in a block, with their features."""

from typing import NamedTuple

import numpy as np

from rmir.index.knn_graph import SECONDS_PER_DAY
from rmir.index.records import PACKED_VECTOR, VECTOR
from rmir.translation.alignment import Features, compute_lexical_features
from rmir.translation.retrieval import CandidateIndex, to_vectors, translate_matrix
from rmir.translation.term_matrix import merge_rows
from rmir.translation.translator import Models
from rmir.utils.numeric import Array

MAX_GAP_DAYS = 10.0
MIN_COSINE = 0.09
MAX_CHINESE_TERMS, MAX_ENGLISH_TERMS = 40, 80
_MIN_COSINE_RATIO = 0.6  # to the query's best candidate


class Parts(NamedTuple):
    """The single-language parts of a block's clusters: the Chinese parts, then the English parts.

    The parts of each language are ordered by mean time, with undated parts last.
    """

    indices: Array  # (row_count,) the part of each story
    chinese_count: int
    first_rows: Array  # (part_count,) like the remaining fields
    sizes: Array
    starts: Array  # in days; NaN if undated
    means: Array
    ends: Array


class Candidates(NamedTuple):
    chinese: Array  # (pair_count,) part indices
    english: Array
    features: Features


def split_clusters(labels: Array, is_chinese: Array, times: Array) -> Parts:
    """Split the clusters `labels` by language. The arguments have shape (row_count,)."""
    _, first_rows, indices, sizes = np.unique(2 * labels + is_chinese, True, True, True)
    days, is_dated = times / SECONDS_PER_DAY, ~np.isnan(times)
    starts, ends = np.full((2, len(sizes)), np.nan)
    np.fmin.at(starts, indices, days)
    np.fmax.at(ends, indices, days)
    dated_counts = np.bincount(indices, is_dated)
    means = np.bincount(indices, np.nan_to_num(days)) / np.where(dated_counts, dated_counts, np.nan)
    order = np.lexsort((first_rows, means, ~is_chinese[first_rows]))
    columns = (column[order] for column in (first_rows, sizes, starts, means, ends))
    return Parts(np.argsort(order)[indices], int(is_chinese[first_rows].sum()), *columns)


def build_part_models(stories: Models, parts: Parts) -> Models:
    """Return the centroids of `parts`, from the models of their `stories`."""
    is_chinese = parts.indices < parts.chinese_count
    english_parts = parts.indices[~is_chinese] - parts.chinese_count
    return Models(
        merge_rows(stories.chinese, parts.indices[is_chinese], MAX_CHINESE_TERMS),
        merge_rows(stories.english, english_parts, MAX_ENGLISH_TERMS),
        stories.table,
    )


def find_candidates(models: Models, parts: Parts, is_active: Array) -> Candidates:
    """Return the pairs of `parts` that the index retrieves for the mask `is_active`, by part."""
    halves = translate_matrix(models.chinese, models.table), to_vectors(models.english)
    vectors = np.concatenate([half.view(PACKED_VECTOR) for half in halves]).view(VECTOR)
    index = CandidateIndex(vectors, parts.chinese_count)
    queries = np.flatnonzero(is_active)
    neighbors, cosines = _search_parts(index, parts, queries)
    is_kept = cosines >= np.maximum(_MIN_COSINE_RATIO * cosines.max(axis=1)[:, None], MIN_COSINE)
    query_indices, ranks = np.nonzero(is_kept)
    members = np.sort([queries[query_indices], neighbors[query_indices, ranks]], axis=0)
    _, pair_indices = np.unique(members[0] * len(vectors) + members[1], return_index=True)
    (chinese, english), pair_cosines = members[:, pair_indices], cosines[is_kept][pair_indices]

    # A pair competes with the other candidates of both its parts, whether or not they are active.
    ranked_cosines = np.zeros((len(vectors), cosines.shape[1]))
    ranked_cosines[queries] = cosines
    if len(inactive := np.setdiff1d(members, queries)):
        ranked_cosines[inactive] = _search_parts(index, parts, inactive)[1]
    ranked_cosines.sort(axis=1)
    features = compute_lexical_features(models, chinese, english - parts.chinese_count)
    features["retrieval cosine"] = np.sqrt(pair_cosines)
    for name, rows in (("Chinese", chinese), ("English", english)):
        rivals = compute_rival_features(pair_cosines, ranked_cosines[rows])
        features |= {f"{name} {feature}": values for feature, values in rivals.items()}
        features[f"{name} size"] = np.log(parts.sizes[rows].clip(max=20))
    features["smaller size"] = np.minimum(features["Chinese size"], features["English size"])
    features["mutual best"] = 1.0 * (
        features["Chinese deficit"] + features["English deficit"] < 0.01
    )
    gaps = np.maximum(
        parts.starts[chinese] - parts.ends[english], parts.starts[english] - parts.ends[chinese]
    )
    features |= compute_time_features(gaps.clip(min=0))
    mean_gaps = np.nan_to_num(abs(parts.means[chinese] - parts.means[english]), nan=1)
    features["gap between means"] = np.log1p(mean_gaps)
    return Candidates(chinese, english, features)


def compute_rival_features(cosines: Array, ranked_cosines: Array) -> Features:
    """Compare `cosines` with `ranked_cosines`, (pair_count, k): one side's best k, ascending."""
    return {
        "deficit": (np.sqrt(ranked_cosines[:, -1]) - np.sqrt(cosines)).clip(min=0),
        # The floor keeps a small collection, where any match stands out, from inflating the odds.
        "density": np.sqrt(ranked_cosines[:, 0].clip(min=MIN_COSINE)),
    }


def compute_time_features(gap_days: Array) -> Features:
    """An undated pair, whose `gap_days` is NaN, is treated as a day apart."""
    return {"gap": np.log1p(np.nan_to_num(gap_days, nan=1))}


def _search_parts(index: CandidateIndex, parts: Parts, queries: Array) -> tuple[Array, Array]:
    """Search the other language's parts within MAX_GAP_DAYS of each of `queries`."""
    boundary, lows, highs = parts.chinese_count, np.empty_like(queries), np.empty_like(queries)
    for mask, low, high in (
        (queries < boundary, boundary, len(parts.means)),
        (queries >= boundary, 0, boundary),
    ):
        means, rows = parts.means[low:high], queries[mask]
        earliest = np.nan_to_num(parts.starts[rows] - MAX_GAP_DAYS, nan=-np.inf)
        lows[mask] = low + np.searchsorted(means, earliest)
        highs[mask] = low + np.searchsorted(means, parts.ends[rows] + MAX_GAP_DAYS, "right")
    return index.search(queries, lows, highs)
