"""The first story detection models, and the new term rate multiplier that applies to all of them.

p2p, p2c, p2a, ntr and the multiplier are from Wang (2019).
"""

from typing import Protocol

import numpy as np
lazy from sklearn.svm import OneClassSVM

from rmir.novelty.kernels.matching import ClusterState, assign_nearest_centroids
from rmir.novelty.options import NoveltyOptions
from rmir.novelty.stream import StoryStream
from rmir.novelty.vectors import StoryVectors, iter_cosine_blocks
from rmir.results import Row
from rmir.utils.jit import report_compilation
from rmir.utils.numeric import Array
lazy from rmir.background.corpus import build_initial_counts, load_background
lazy from rmir.detection.detector import Detector
lazy from rmir.pipeline.online import assign_stories_in_memory

NOVELTY_COLUMNS = ("id", "novelty")


class NoveltyModel(Protocol):
    def __call__(self, stream: StoryStream, options: NoveltyOptions, /) -> Array:
        """Return a novelty in [0, 1] for each story of `stream`, using only earlier stories."""


def build_novelty_rows(stream: StoryStream, options: NoveltyOptions) -> list[Row]:
    """Score `stream` with `options`. Return output rows, with None for a story without terms."""
    with report_compilation(stream.progress):
        scores = score_novelty(stream, options).tolist()
    return [
        {"id": story.id, "novelty": score if score == score else None}
        for story, score in zip(stream.stories, scores, strict=True)
    ]


def score_novelty(stream: StoryStream, options: NoveltyOptions) -> Array:
    """Score `stream` with `options.model` and the multiplier. A story without terms gets NaN."""
    if not stream.term_matrix.counts.nnz:
        return np.full(len(stream), np.nan)
    return postprocess_scores(MODELS[options.model](stream, options), stream, options)


def postprocess_scores(scores: Array, stream: StoryStream, options: NoveltyOptions) -> Array:
    """Return `scores` * (1 + `options.alpha` * new term rate), NaN for empty rows of `stream`."""
    scores = scores.astype(np.float64).clip(0, 1)
    if options.alpha:
        scores *= 1 + options.alpha * score_ntr(stream, options)
    return np.where(np.diff(stream.term_matrix.counts.indptr) > 0, scores.round(6), np.nan)


def score_p2p(stream: StoryStream, options: NoveltyOptions) -> Array:
    """Point to point: cosine distance to the nearest of the last `options.window` stories."""
    return compute_nearest_distances(stream.get_vectors(options), options.window)


def compute_nearest_distances(vectors: StoryVectors, window: int) -> Array:
    """Return 1 - the maximum cosine of each of `vectors` with its `window` predecessors."""
    blocks = iter_cosine_blocks(vectors, window)
    max_cosines: Array = np.concatenate([block.max(1) for _, block in blocks])
    return 1 - max_cosines


def score_p2c(stream: StoryStream, options: NoveltyOptions) -> Array:
    """Point to cluster: cosine distance to the nearest single-pass centroid in `options.window`.

    A centroid is a sum of story vectors, so its cosines follow from the pairwise cosines of
    `stream`, and it is never materialized.
    """
    distances = np.ones(len(stream))
    clusters = ClusterState(np.zeros(len(stream), np.int64), *np.zeros((3, len(stream))))
    for start, block in iter_cosine_blocks(stream.get_vectors(options), options.window):
        assign_nearest_centroids(block, start, options.threshold, clusters, distances)
    return distances


def score_p2a(stream: StoryStream, options: NoveltyOptions) -> Array:
    """Point to all: outlier score under a one-class SVM of the last `options.window` stories."""
    vectors, novelty, start = stream.get_vectors(options), np.ones(len(stream)), 1
    stream.progress.stage("Fitting", len(stream))
    while start < len(stream):
        # Refit sooner at first, so that no SVM scores more stories than precede its fit.
        end = min(start + min(start, options.refit_every), len(stream))
        window_start = max(start - options.window, 0)
        rows = vectors.build_features(window_start, start, end, options.features)
        split = start - window_start
        novelty[start:end] = _compute_outlier_scores(rows[:split], rows[split:], options.nu)
        stream.progress.advance(end - start)
        start = end
    return novelty


def _compute_outlier_scores(training_rows: Array, query_rows: Array, nu: float) -> Array:
    """Fit a one-class SVM with `nu` to `training_rows`, and score `query_rows`.

    The score is rho / (rho + f(x)), with offset rho and kernel expansion f: 0.5 on the boundary.
    """
    cosines = training_rows @ training_rows.T
    np.fill_diagonal(cosines, 1)
    svm = OneClassSVM(kernel="precomputed", nu=nu).fit(_compute_rbf_kernel(cosines))
    support_vectors = training_rows[svm.support_].astype(np.float64)
    kernel_sums = _compute_rbf_kernel(query_rows @ support_vectors.T) @ svm.dual_coef_[0]
    scores: Array = svm.offset_ / (svm.offset_ + kernel_sums)
    return scores


def _compute_rbf_kernel(cosines: Array) -> Array:
    """Return exp(`cosines` - 1), the RBF kernel of unit vectors with gamma = 1/2.

    A zero vector is treated as orthogonal to all others.
    """
    values: Array = np.exp(cosines - 1)
    return values


def score_ntr(stream: StoryStream, options: NoveltyOptions) -> Array:
    """New term rate: the fraction of a story's terms absent from the last `options.history`."""
    matrix = stream.term_matrix
    is_new_posting = np.diff(matrix.postings.indices, prepend=0) > options.history
    is_new_posting[matrix.postings.indptr[:-1]] = True  # each term's first occurrence
    rows, is_new = matrix.get_row_indices(), matrix.to_entry_order(is_new_posting)
    counts = np.ones_like(matrix.counts.data) if options.distinct else matrix.counts.data
    lengths = np.bincount(rows, counts, len(stream))
    rates: Array = np.bincount(rows, counts * is_new, len(stream)) / lengths.clip(min=1)
    return rates


def score_rmir(stream: StoryStream, options: NoveltyOptions) -> Array:
    """The novelty of `detect`: its single pass over `stream`, from `options.background` if set."""
    counts = (
        build_initial_counts(load_background(options.background)) if options.background else b""
    )
    stream.progress.stage("Assigning", len(stream))
    novelty = []
    for _, _, scores in assign_stories_in_memory(stream.stories, Detector(), counts):
        novelty.append(scores["novelty"])
        stream.progress.advance(len(scores))
    return np.concatenate(novelty)


MODELS: dict[str, NoveltyModel] = {
    "p2p": score_p2p,
    "p2c": score_p2c,
    "p2a": score_p2a,
    "ntr": score_ntr,
    "rmir": score_rmir,
}
