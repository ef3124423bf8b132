"""Print the tables of docs/accuracy.md."""

import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np
from corpus import Corpus, build_parser, find_dataset_file, read_corpus

import rmir
from rmir.detection.classifier import ClassifierParameters, load_default_weights
from rmir.detection.detector import Detector
from rmir.detection.features import FEATURE_GROUPS
from rmir.evaluation.metrics import compute_det_curve, mark_first_stories
from rmir.index.knn_graph import SECONDS_PER_DAY
from rmir.storage.records import LEVELS, Level
from rmir.training import augmentation
from rmir.training.datasets import (
    UNLABELED,
    LabeledDataset,
    LabeledStories,
    LabeledStory,
    compute_f1,
)
from rmir.training.trainer import (
    LEVEL_CLASSIFIERS,
    NOVELTY_CLASSIFIER,
    collect_examples,
    fit_classifiers,
)
from rmir.utils.numeric import Array

type Rows = Iterable[Sequence[object]]
type Results = list[Mapping[str, Any]]

_MERGE_CLASSIFIERS = [names[1] for names in LEVEL_CLASSIFIERS.values()]


def detect_parts(*parts: LabeledStories, **options: Any) -> Results:
    """Detect `parts` in sequence in a temporary store; return the exported rows in input order.

    `options` are keywords of `Archive.detect`.
    """
    ids = iter(range(sum(map(len, parts))))
    with (
        tempfile.TemporaryDirectory() as directory,
        rmir.open(Path(directory, "store.db")) as archive,
    ):
        for part in parts:
            archive.detect(
                [
                    {name: getattr(story, name) for name in ("time", "title", "text", "source")}
                    | {"id": next(ids)}
                    for story, _ in part
                ],
                **options,
            )
        return sorted(archive.export(), key=lambda row: int(row["id"]))


def get_labels(stories: LabeledStories, rows: Results) -> Array:
    return np.array([stories[int(row["id"])].label for row in rows])


def score_clusters(stories: LabeledStories, rows: Results, level: Level) -> float:
    """Return the F1 at `level` of the `rows` that `detect_parts` returned for `stories`."""
    clusters = np.unique([row[level] or row["id"] for row in rows], return_inverse=True)[1]
    return compute_f1(get_labels(stories, rows), clusters)


def score_novelty(labels: Array, novelty: Array) -> float:
    """Return the minimum first story cost of `novelty` over the stories with `labels`."""
    return compute_det_curve(mark_first_stories(labels[labels >= 0]), novelty[labels >= 0]).min_cost


def tabulate_results(corpus: Corpus, **options: Any) -> Rows:
    yield "set", "level", "F1", "first story cost"
    for name, stories_by_level in corpus.datasets.items():
        rows = detect_parts(next(iter(stories_by_level.values())), **options)
        novelty = np.array([row["novelty"] or 0 for row in rows])
        for level, stories in stories_by_level.items():
            cost = score_novelty(get_labels(stories, rows), novelty)
            yield name, level, score_clusters(stories, rows, level), cost


def tabulate_daily_runs(corpus: Corpus) -> Rows:
    yield "feed", "level", "one run", "one run per day"
    for name, stories_by_level in corpus.datasets.items():
        if len(stories_by_level) == len(LEVELS):
            feed = stories_by_level["event"]
            days = groupby(feed, lambda labeled: (labeled.story.time or 0) // SECONDS_PER_DAY)
            runs = detect_parts(feed), detect_parts(*(list(day) for _, day in days))
            for level, stories in stories_by_level.items():
                yield name, level, *(score_clusters(stories, rows, level) for rows in runs)


def tabulate_variants(corpus: Corpus) -> Rows:
    yield "set", "undated", "headlines", "older half last"
    for name, stories_by_level in corpus.datasets.items():
        level, stories = next(iter(stories_by_level.items()))
        has_titles, midpoint = median(len(story.title) for story, _ in stories), len(stories) // 2
        variants: list[list[LabeledStories]] = [
            [augmentation.remove_times(stories)] if stories[0].story.time is not None else [],
            [augmentation.truncate_to_headlines(stories)] if has_titles else [],
            [stories[midpoint:], stories[:midpoint]],
        ]
        scores = [
            score_clusters([story for part in parts for story in part], detect_parts(*parts), level)
            if parts
            else ""
            for parts in variants
        ]
        yield name, *scores


def tabulate_streams(corpus: Corpus) -> Rows:
    yield "stream", "largest topic's fraction", "online"
    for name, stream in corpus.streams.items():
        dataset = LabeledDataset([LabeledStory(story, UNLABELED) for story in stream])
        detector = Detector()
        partitions = (
            dataset.run_retrospective_pass(detector)[1],
            dataset.run_single_pass(detector)[1].labels,
        )
        yield name, *(np.bincount(topics).max() / len(topics) for topics in partitions)


def tabulate_links(corpus: Corpus, directory: Path) -> Rows:
    """Score each NAME.pairs file in `directory`: as ids if NAME is in `corpus`, else as texts."""
    yield "pairs", "minimum cost", "cost of `linked`"
    for pairs in sorted(directory.glob("*.pairs.jsonl*")):
        name = pairs.name.partition(".")[0]
        with (
            tempfile.TemporaryDirectory() as store_directory,
            rmir.open(Path(store_directory, "db")) as archive,
        ):
            if name in corpus.datasets:
                archive.detect(find_dataset_file(directory, name))
            [scores] = archive.evaluate(pairs, texts=name not in corpus.datasets)
        yield name, scores.min_cost, scores.cost


class CrossValidator:
    """Leave-one-dataset-out cross-validation of the classifiers on `corpus`."""

    def __init__(self, corpus: Corpus) -> None:
        training_sets = corpus.build_training_sets()
        self._batches = collect_examples(training_sets, load_default_weights())
        first_sets = {training_set.name: training_set for training_set in reversed(training_sets)}
        self._test_sets = [first_sets[name] for name in corpus.datasets]

    def tabulate_results(self) -> Rows:
        yield "set left out", "level", "F1", "first story cost"
        for name, _, dataset, labels_by_level in self._test_sets:
            classifiers = [*LEVEL_CLASSIFIERS["event"], *LEVEL_CLASSIFIERS["topic"]]
            detector = Detector(self._fit_without(name, [*classifiers, NOVELTY_CLASSIFIER]))
            novelty = detector.compute_novelty(*dataset.run_single_pass(detector))
            clusters = dataset.run_retrospective_pass(detector)
            for level, labels in labels_by_level.items():
                f1 = compute_f1(labels, clusters[level == "topic"])
                yield name, level, f1, score_novelty(labels, novelty)

    def tabulate_ablations(self) -> Rows:
        yield "features removed", "mean event F1, left out", "mean topic F1, left out"
        for group, features in {"none": "", **FEATURE_GROUPS}.items():
            scores = list(self._score_left_out(features.split()))
            yield group, *(mean(f1 for key, f1 in scores if key == level) for level in LEVELS)

    def _score_left_out(self, excluded_features: Collection[str]) -> Iterator[tuple[Level, float]]:
        for name, _, dataset, labels_by_level in self._test_sets:
            detector = Detector(self._fit_without(name, _MERGE_CLASSIFIERS, excluded_features))
            clusters = dataset.run_retrospective_pass(detector)
            for level, labels in labels_by_level.items():
                yield level, compute_f1(labels, clusters[level == "topic"])

    def _fit_without(
        self, name: str, classifier_names: Collection[str], excluded_features: Collection[str] = ()
    ) -> dict[str, ClassifierParameters]:
        batches = [batch for batch in self._batches if batch.dataset_name != name]
        return fit_classifiers(batches, classifier_names, excluded_features)


def print_table(rows: Rows) -> None:
    for row_index, row in enumerate(rows):
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        sys.stdout.write(
            f"| {' | '.join(cells)} |\n" + ("|---" * len(row) + "|\n") * (not row_index)
        )
        sys.stdout.flush()
    sys.stdout.write("\n")


if __name__ == "__main__":
    parser = build_parser(__doc__)
    default_tables = ("results", "online", "daily", "streams", "links", "left-out")
    tables = (*default_tables, "paper", "variants", "ablations")
    parser.add_argument("--tables", nargs="+", choices=tables, default=default_tables)
    options = parser.parse_args()
    corpus = read_corpus(options)
    get_validator = cache(lambda: CrossValidator(corpus))
    table_builders = {
        "results": lambda: tabulate_results(corpus),
        "online": lambda: tabulate_results(corpus, online=True),
        "paper": lambda: tabulate_results(corpus, settings={"method": "paper"}),
        "daily": lambda: tabulate_daily_runs(corpus),
        "variants": lambda: tabulate_variants(corpus),
        "streams": lambda: tabulate_streams(corpus),
        "links": lambda: tabulate_links(corpus, options.directory),
        "left-out": lambda: get_validator().tabulate_results(),
        "ablations": lambda: get_validator().tabulate_ablations(),
    }
    for table in options.tables:
        print_table(table_builders[table]())
