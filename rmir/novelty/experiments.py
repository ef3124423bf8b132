"""`rmir thesis`: the four comparisons of Wang (2019), on one labeled stream."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from rmir.errors import InputError
from rmir.evaluation.metrics import DetCurve, compute_det_curve, mark_first_stories
from rmir.novelty.models import MODELS, compute_nearest_distances, postprocess_scores, score_novelty
from rmir.novelty.options import NoveltyOptions
from rmir.novelty.stream import StoryStream
from rmir.novelty.term_matrix import compute_tf_idf, estimate_prior_statistics
from rmir.novelty.vectors import SparseVectors
from rmir.utils.numeric import Array

COMPARISONS = ("models", "multiplier", "statistics", "vectors")
_ALPHA = 3.0
_UPDATE_INTERVALS = (1, 100, 500, 2000)
_STATIC_PREFIX_FRACTION = 0.1  # of the stream; replaces a missing background

type Curves = dict[str, dict[str, DetCurve]]  # by comparison, then by run


@dataclass(frozen=True)
class ExperimentRun:
    comparison: str
    run: str
    min_cost: float
    area: float


def run_experiments(
    stream: StoryStream, labels: Mapping[str, str], background: str | None, vectors: str | None
) -> Curves:
    """Return the first story DET curve of every run on `stream`, with gold `labels` by story id.

    `background` and `vectors` are the optional values of --background and --vectors.
    """
    labeled_rows = [row for row, story in enumerate(stream.stories) if story.id in labels]
    is_first = mark_first_stories([labels[stream.stories[row].id] for row in labeled_rows])
    if is_first.all():
        raise InputError(
            "No two stories share a label, so there are no non-targets. Check --label."
        )
    if not stream.term_matrix.counts.nnz:
        raise InputError("No story has any terms. Set the text column with --field.")
    curves: Curves = {}
    for comparison, name, scores in _iter_run_scores(stream, background, vectors):
        curve = compute_det_curve(is_first, np.nan_to_num(scores[labeled_rows]))
        curves.setdefault(comparison, {})[name] = curve
    return {comparison: curves[comparison] for comparison in COMPARISONS if comparison in curves}


def summarize_curves(curves: Curves) -> list[ExperimentRun]:
    return [
        ExperimentRun(comparison, name, curve.min_cost, curve.area)
        for comparison, runs in curves.items()
        for name, curve in runs.items()
    ]


def _iter_run_scores(
    stream: StoryStream, background: str | None, vectors: str | None
) -> Iterator[tuple[str, str, Array]]:
    """Yield (comparison, run name, scores of `stream`).

    The runs that read `background` or `vectors` come first, so that an invalid file fails early.
    """
    score_run = cache(lambda **options: score_novelty(stream, NoveltyOptions(**options)))
    if background:
        yield "statistics", "static", score_run(model="p2p", background=background)
    else:
        yield "statistics", "static, from the first tenth", _score_with_prefix_statistics(stream)
    for interval in _UPDATE_INTERVALS:
        scores = score_run(model="p2p", background=background, update_every=interval)
        yield "statistics", f"dynamic, every {interval:,}", scores
    for model in ("p2p", "p2c", "p2a") if vectors else ():
        yield "vectors", f"{model}, dense", score_run(model=model, vectors=vectors)
        yield "vectors", f"{model}, sparse", score_run(model=model)
    for model in MODELS:
        yield "models", model, score_run(model=model)
    yield "models", "ntr, distinct", score_run(model="ntr", distinct=True)
    for model in ("p2p", "p2c", "p2a", "rmir"):
        yield "multiplier", model, score_run(model=model)
        for distinct, name in ((False, "ntr"), (True, "distinct ntr")):
            scores = postprocess_scores(
                score_run(model=model), stream, NoveltyOptions(alpha=_ALPHA, distinct=distinct)
            )
            yield "multiplier", f"{model} with {name}", scores


def _score_with_prefix_statistics(stream: StoryStream) -> Array:
    """Return p2p scores with term statistics that are frozen after a prefix of `stream`."""
    matrix, options = stream.term_matrix, NoveltyOptions()
    prefix_length = int(_STATIC_PREFIX_FRACTION * len(stream))
    weights = compute_tf_idf(matrix, estimate_prior_statistics(matrix), 1, prefix_length)
    distances = compute_nearest_distances(SparseVectors(matrix, weights), options.window)
    return postprocess_scores(distances, stream, options)
