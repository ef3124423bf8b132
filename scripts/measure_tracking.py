"""Measure `rmir track` on files of labeled stories, and optionally fit its weights.

    python scripts/measure_tracking.py FILE... [--fit rmir/tracking/weights.json] [--cache DIR]

With --fit, each file is measured with weights fitted on the other files, and the weights that are
written are fitted on all of them. docs/accuracy.md states the protocol.
"""

import argparse
import json
import random
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rjieba
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

import rmir
from rmir.evaluation.metrics import FALSE_ALARM_WEIGHT
from rmir.index.records import Vectors, decode_surface_forms
from rmir.readers.reader import read_rows
from rmir.storage.factory import open_store
from rmir.storage.protocol import Store
from rmir.tracking.batches import ScoringBatch, compute_neighbor_weights, read_scoring_batch
from rmir.tracking.definition import TrackDefinition, create_scan
from rmir.tracking.description import vectorize_description
from rmir.tracking.kernels.records import FEATURE_NAMES
from rmir.tracking.model import TrackModel, build_track_model
from rmir.tracking.results import THRESHOLD
from rmir.tracking.scoring import BatchScores, TrackWeights, get_track_kind, score_batch
from rmir.utils.numeric import Array


class Condition(NamedTuple):
    example_count: int  # 0 for a description
    max_topic_count: int
    starts_mid_topic: bool = False
    is_outside_window: bool = False  # as if the examples were too old to be neighbors


CONDITIONS = {
    "1 example": Condition(1, 30),
    "2 examples": Condition(2, 100),
    "4 examples": Condition(4, 15),
    "12 examples": Condition(12, 6),
    "1, mid-topic": Condition(1, 15, starts_mid_topic=True),
    "2, mid-topic": Condition(2, 15, starts_mid_topic=True),
    "2, outside the window": Condition(2, 15, is_outside_window=True),
    "description": Condition(0, 50),
}
MODES = ("online", "refined")
MIN_TOPIC_SIZE = 5
LABEL_FIELDS = ("label", "topic_label", "distractor")
DESCRIPTION_LENGTHS, KEYWORD_POOL_SIZE = (3, 3, 4, 5), 7  # words

# The cost of a miss relative to a false alarm, by track kind. It balances precision and recall.
MISS_WEIGHTS = {"examples": 5.0, "description": 3.0}
MAX_SAMPLED_TARGETS, MAX_SAMPLED_NON_TARGETS = 40, 150  # per trial
# A plain cosine threshold, which depends on no data set.
INITIAL_WEIGHTS = dict.fromkeys(
    MISS_WEIGHTS,
    dict.fromkeys(FEATURE_NAMES, 0.0)
    | {"bias": -11.0, "centroid_cosine": 8.0, "feedback_cosine": 18.0},
)
FIRST_ROUND_TRIALS, SECOND_ROUND_TRIALS = slice(0, None, 2), slice(1, None, 4)


class Trial(NamedTuple):
    """One track, on a batch that holds a whole file."""

    track: TrackDefinition
    model: TrackModel
    batch: ScoringBatch
    is_judged: Array  # by sequence number: labeled or a distractor, and after the examples
    is_target: Array
    tf_idf: Any  # the baseline's sparse matrix, by sequence number

    def score_stories(self, weights: TrackWeights | None, **options: bool) -> BatchScores:
        """Score the stories from `track.start` on. Earlier stories are context rows."""
        scored_fields = {
            name: getattr(self.batch, name)[self.track.start :]
            for name in ("neighbor_rows", "cosines", "mixture_weights")
        }
        batch = self.batch._replace(**scored_fields)
        if self.track.examples and not len(self.model.topics):  # They are outside the window.
            cosines = batch.cosines * (batch.neighbor_rows > self.track.examples[-1])
            batch = batch._replace(
                cosines=cosines, mixture_weights=compute_neighbor_weights(cosines)
            )
        return score_batch(self.model, batch, create_scan(self.track), weights, **options)


class Sample(NamedTuple):
    """Training examples from one trial."""

    kind: str
    features: Array
    labels: Array
    weights: Array


type Dataset = dict[tuple[str, str], list[Trial]]  # by condition and mode


def load_dataset(path: Path, cache_directory: Path) -> Dataset:
    """Run detection on `path` without its labels, unless cached, and create its trials."""
    rows = [row for _, _, row in read_rows(path)]
    label_field = "topic_label" if any("topic_label" in row for row in rows) else "label"
    labels = {str(row["id"]): row.get(label_field) for row in rows}
    distractor_ids = {str(row["id"]) for row in rows if row.get("distractor")}
    dataset: Dataset = {}
    tf_idf = None
    for mode in MODES:
        store_path = cache_directory / f"{get_dataset_name(path)}.{mode}.db"
        if not store_path.exists():
            stories = ({key: row[key] for key in row if key not in LABEL_FIELDS} for row in rows)
            with rmir.open(store_path) as archive:
                archive.detect(stories, online=mode == "online")
        with closing(open_store(store_path)) as store:
            ids = [story.id for story, _ in store.iter_assigned_stories(text=False)]
            tf_idf = compute_tf_idf(store) if tf_idf is None else tf_idf
            topics = defaultdict(list)
            for sequence_number, story_id in enumerate(ids):
                if labels.get(story_id) is not None:
                    topics[labels[story_id]].append(sequence_number)
            is_judged = np.array(
                [labels.get(key) is not None or key in distractor_ids for key in ids]
            )
            batch = read_scoring_batch(store, 0, len(ids), np.zeros(0, np.int64))
            for name, condition in CONDITIONS.items():
                if mode == "online" or (
                    condition.example_count and not condition.is_outside_window
                ):
                    trials = iter_trials(
                        store, batch, list(topics.values()), is_judged, tf_idf, condition
                    )
                    dataset[name, mode] = list(trials)
    return dataset


def compute_tf_idf(store: Store) -> Any:
    texts = (f"{story.title} {story.text}" for story, _ in store.iter_assigned_stories())
    vectorizer = TfidfVectorizer(sublinear_tf=True, stop_words="english")
    return vectorizer.fit_transform(t if t.isascii() else " ".join(rjieba.cut(t)) for t in texts)


def get_dataset_name(path: Path) -> str:
    return path.name.partition(".")[0]


def iter_trials(
    store: Store,
    batch: ScoringBatch,
    topics: list[list[int]],
    is_judged: Array,
    tf_idf: Any,
    condition: Condition,
) -> Iterator[Trial]:
    """Yield a trial for a seeded sample of `topics`, which are lists of sequence numbers."""
    rng = random.Random(0)
    topics = [topic[len(topic) // 2 * condition.starts_mid_topic :] for topic in topics]
    topics = [
        topic for topic in topics if len(topic) >= max(MIN_TOPIC_SIZE, condition.example_count + 1)
    ]
    for topic in rng.sample(topics, min(len(topics), condition.max_topic_count)):
        if examples := tuple(topic[: condition.example_count]):
            track = TrackDefinition("", examples[0] + 1, examples=examples)
        else:
            description = generate_description(store.get_vectors(np.array(topic)), rng)
            terms, names = vectorize_description(store, description)
            track = TrackDefinition("", 0, description, terms, names=names)
        is_later = batch.sequence_numbers > max(examples, default=-1)
        is_target = np.isin(batch.sequence_numbers, topic) & is_later
        model = build_track_model(store, create_scan(track))
        if condition.is_outside_window:
            model = model._replace(events=model.events[:0], topics=model.topics[:0])
        yield Trial(track, model, batch, is_judged & is_later, is_target, tf_idf)


def generate_description(vectors: Vectors, rng: random.Random) -> str:
    """Return the top keyword of the stories `vectors`, and a sample of the next keywords."""
    weights: Counter[str] = Counter()
    for vector, words in zip(vectors, decode_surface_forms(vectors), strict=True):
        for word, weight in zip(words, vector["weights"] * vector["inverse_norm"], strict=False):
            weights[word] += weight
    top_word, *other_words = (word for word, _ in weights.most_common(KEYWORD_POOL_SIZE))
    sample_size = min(rng.choice(DESCRIPTION_LENGTHS) - 1, len(other_words))
    return " ".join([top_word, *rng.sample(other_words, sample_size)])


def sample_trial(trial: Trial, weights: TrackWeights, rng: np.random.Generator) -> Sample:
    """Run `trial` with `weights`, and return an importance sample of its classified stories."""
    result, scored = (
        trial.score_stories(weights, keep_features=True),
        slice(trial.track.start, None),
    )
    rows = np.flatnonzero(result.is_classified & trial.is_judged[scored])
    labels, target_count = trial.is_target[scored][rows], trial.is_target.sum()
    rates = np.where(labels, MAX_SAMPLED_TARGETS / target_count, 0.03 + 3 * result.scores[rows])
    rates = rates.clip(max=1)
    rates[~labels] *= min(MAX_SAMPLED_NON_TARGETS / max(rates[~labels].sum(), 1), 1)
    is_sampled = rng.random(len(rows)) < rates
    # The square root is a compromise between weighting topics equally and stories equally.
    costs = np.where(labels, MISS_WEIGHTS[get_track_kind(trial.model)], 1) / np.sqrt(
        target_count + 2
    )
    return Sample(
        get_track_kind(trial.model),
        result.features[rows[is_sampled]],
        labels[is_sampled],
        (costs / rates)[is_sampled],
    )


def fit_classifier(samples: list[Sample]) -> dict[str, float]:
    """Fit a logistic regression on standardized features, and return the unscaled weights."""
    _, *columns = zip(*samples, strict=True)
    features, labels, sample_weights = map(np.concatenate, columns)
    means, deviations = features.mean(axis=0), features.std(axis=0) + 1e-3
    classifier = LogisticRegression(alpha=4.0, solver="newton-cholesky")
    classifier.fit((features - means) / deviations, labels, sample_weights)
    coefficients = classifier.coef_[0] / deviations
    coefficients[FEATURE_NAMES.index("bias")] += classifier.intercept_[0] - coefficients @ means
    return dict(zip(FEATURE_NAMES, (coefficients.round(3) + 0.0).tolist(), strict=True))


def sample_dataset(dataset: Dataset, weights: TrackWeights, trial_slice: slice) -> list[Sample]:
    rng, trials = np.random.default_rng(0), list(chain.from_iterable(dataset.values()))
    return [sample_trial(trial, weights, rng) for trial in trials[trial_slice]]


def fit_classifiers(samples: list[Sample]) -> TrackWeights:
    return {
        kind: fit_classifier([sample for sample in samples if sample.kind == kind])
        for kind in MISS_WEIGHTS
    }


def fit_weights(datasets: list[tuple[Dataset, list[Sample]]]) -> TrackWeights:
    """Fit on `datasets`, each paired with its samples under INITIAL_WEIGHTS.

    The feedback features depend on the weights, so a second round adds the samples that the first
    round's weights lead to (DAgger).
    """
    samples = [sample for _, initial_samples in datasets for sample in initial_samples]
    weights = fit_classifiers(samples)
    for dataset, _ in datasets:
        samples += sample_dataset(dataset, weights, SECOND_ROUND_TRIALS)
    return fit_classifiers(samples)


def measure_trials(trials: list[Trial], weights: TrackWeights | None) -> list[str]:
    """Return the mean and the pooled precision and recall, and the mean and minimum costs."""
    scores, counts = [], []
    for trial in trials:
        scores.append(
            np.concatenate([np.zeros(trial.track.start), trial.score_stories(weights).scores])
        )
        is_match = (scores[-1] >= THRESHOLD) & trial.is_judged
        counts.append([(is_match & trial.is_target).sum(), is_match.sum(), trial.is_target.sum()])
    hits, matches, targets = np.array(counts).T
    precision, recall = (hits / matches.clip(min=1)).mean(), (hits / targets).mean()
    rates = precision, recall, hits.sum() / max(matches.sum(), 1), hits.sum() / targets.sum()
    costs = (f"{cost:.3f}" for cost in compute_costs(trials, scores))
    return [*(f"{rate:.2f}" for rate in rates), *costs]


def compute_costs(trials: list[Trial], scores: list[Array]) -> tuple[float, float]:
    """Return NIST's cost of `scores`, averaged over `trials`: at THRESHOLD, and its minimum."""
    cost_changes, judged_scores = [], []  # per story: the change in cost if it is a match
    for trial, trial_scores in zip(trials, scores, strict=True):
        labels = trial.is_target[trial.is_judged]
        false_alarm_cost = FALSE_ALARM_WEIGHT / max((~labels).sum(), 1)
        cost_changes.append(np.where(labels, -1 / labels.sum(), false_alarm_cost) / len(trials))
        judged_scores.append(trial_scores[trial.is_judged])
    thresholds, indices = np.unique(np.concatenate(judged_scores), return_inverse=True)
    changes = np.bincount(indices, np.concatenate(cost_changes))
    return 1 + changes[thresholds >= THRESHOLD].sum(), min(1 + changes[::-1].cumsum().min(), 1)


def measure_baseline(trials: list[Trial]) -> str:
    """Return the minimum cost of the cosine with the examples' TF-IDF centroid."""
    scores = []
    for trial in trials:
        centroid = np.asarray(trial.tf_idf[list(trial.track.examples)].sum(axis=0)).ravel()
        scores.append(trial.tf_idf @ centroid / max(np.linalg.norm(centroid), 1e-9))
    return f"{compute_costs(trials, scores)[1]:.3f}"


def count_silent_tracks(trials: list[Trial], weights: TrackWeights | None) -> int:
    """Count the `trials` that match nothing once their topic and unjudged stories are deleted."""
    silent_count = 0
    for trial in trials:
        sizes = trial.batch.sizes * (trial.is_judged & ~trial.is_target)
        result = trial._replace(batch=trial.batch._replace(sizes=sizes)).score_stories(weights)
        silent_count += result.scores.max() < THRESHOLD
    return silent_count


def print_table_row(*cells: object) -> None:
    sys.stdout.write(f"| {' | '.join(map(str, cells))} |\n")
    sys.stdout.flush()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--fit", type=Path, help="fit the weights, and write them to this file")
    parser.add_argument("--cache", type=Path, help="a directory that keeps the stores between runs")
    options = parser.parse_args()
    if options.fit and len(options.files) < 2:
        parser.error("--fit needs at least two files, so that each can be left out")
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = options.cache or Path(temporary_directory)
        directory.mkdir(exist_ok=True)
        datasets = {get_dataset_name(path): load_dataset(path, directory) for path in options.files}
    training_sets = {}
    if options.fit:
        for name, dataset in datasets.items():
            training_sets[name] = (
                dataset,
                sample_dataset(dataset, INITIAL_WEIGHTS, FIRST_ROUND_TRIALS),
            )
        text = json.dumps(fit_weights(list(training_sets.values())), indent=2)
        options.fit.write_text(f"{text}\n", encoding="utf-8")
    columns = (
        "set",
        "track",
        "mode",
        "topics",
        "P",
        "R",
        "pooled P",
        "pooled R",
        "cost",
        "min cost",
        "baseline",
        "silent",
    )
    print_table_row(*columns)
    print_table_row(*["---"] * len(columns))
    for name, dataset in datasets.items():
        other_sets = [training_sets[key] for key in training_sets if key != name]
        weights = fit_weights(other_sets) if other_sets else None
        for (condition, mode), trials in sorted(dataset.items()):
            if trials:
                figures = measure_trials(trials, weights)
                if CONDITIONS[condition].example_count:
                    figures += [measure_baseline(trials), ""]
                else:
                    figures += ["", str(count_silent_tracks(trials, weights))]
                print_table_row(name, condition, mode, len(trials), *figures)


if __name__ == "__main__":
    main()
