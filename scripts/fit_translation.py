"""Fit the cross-language classifiers, and print their figures, cross-validated by topic.

    python scripts/fit_translation.py DIRECTORY --feed NAME --events NAME... --unrelated NAME...

The feed is a bilingual stream with `label`, `topic_label` and `distractor` fields. Each of --events
is a bilingual dataset with `label`. Each of --unrelated is a stream of another period, which is
overlaid on the feed's other language to provide negative examples.
"""

import argparse
import random
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from corpus import find_dataset_file
from msgspec.structs import replace
from scipy.optimize import minimize
from scipy.special import expit

from rmir.analysis.language import detect_language
from rmir.detection.detector import Detector
from rmir.detection.languages import Clustering
from rmir.evaluation.metrics import FALSE_ALARM_WEIGHT
from rmir.readers.reader import read_rows, read_stories
from rmir.story import Story
from rmir.training.datasets import DISTRACTOR, UNLABELED, LabeledDataset, LabeledStory
from rmir.translation.alignment import Features
from rmir.translation.candidates import Candidates, Parts
from rmir.translation.classifier import Coefficients, Weights
from rmir.translation.evidence import compare_stories, compare_with_centroid
from rmir.translation.languages import find_chinese_stories
from rmir.translation.online import CounterpartFinder
from rmir.translation.retrospective import merge_across_languages
from rmir.translation.translator import Translator

OUTPUT_PATH = Path(__file__).resolve().parent.parent / "rmir/translation/weights.json"
LEVELS = ("event", "topic")
FOLD_COUNT, NO_FOLD = 5, -1
FEED_SAMPLES = ((0.5, 1), (0.2, 2), (0.05, 4))  # (fraction of the stories, sample count)
UNRELATED_STORY_COUNT, UNRELATED_WEIGHT = 4000, 0.5
L2_PENALTY = 4.0
# The weight of a positive example, by model. A merge of clusters favors recall, which maximizes
# B-cubed F1. The single pass joins only a clear match.
POSITIVE_WEIGHTS = {
    "event": 2.5,
    "topic": 2.5,
    "story event": 0.7,
    "story topic": 0.7,
    "track": 2.0,
}
# The coefficients of these features are at most 0, and all others at least 0, so that a model
# extrapolates sensibly to collections unlike the training data.
NEGATIVE_FEATURES = ("unmatched", "conflicting", "deficit", "density", "gap", "other topic")
# The training data has few look-alikes that are worded alike, so these upper bounds are imposed.
LOOKALIKE_BOUNDS = {"main name missing": -10.0, "numbers differ": -5.0}


class Row(NamedTuple):
    story: Story
    event: int  # an index from 0, UNLABELED or DISTRACTOR
    topic: int


class Block(NamedTuple):
    vectors: np.ndarray
    is_chinese: np.ndarray
    clustering: Clustering


class Dataset(NamedTuple):
    block: Block
    labels: dict[str, np.ndarray]  # by level
    folds: np.ndarray  # by story
    weight: float
    is_unrelated: bool  # no Chinese story matches an English story


class Examples(NamedTuple):
    features: Features
    targets: np.ndarray  # from 0 to 1
    weights: np.ndarray
    folds: np.ndarray  # (example_count, 2) the folds of both sides


def read_dataset_rows(path: Path) -> list[Row]:
    indices: dict[str, dict[object, int]] = defaultdict(dict)

    def get_index(fields: dict[str, object], name: str) -> int:
        if fields.get(name) is None:
            return DISTRACTOR if fields.get("distractor") else UNLABELED
        return indices[name].setdefault(fields[name], len(indices[name]))

    labels = {
        fields["id"]: (get_index(fields, "label"), get_index(fields, "topic_label"))
        for _, _, fields in read_rows(path)
    }
    return [Row(story, *labels[story.id]) for story in read_stories(path)]


def is_chinese(story: Story) -> bool:
    return (detect_language(story) or "").startswith("zh")


def build_dataset(rows: list[Row], weight: float = 1, *, is_unrelated: bool = False) -> Dataset:
    """Cluster each language of `rows` with the default detector."""
    rows = sorted(rows, key=lambda row: row.story.time or 0)
    dataset = LabeledDataset([LabeledStory(row.story, index) for index, row in enumerate(rows)])
    events, topics = np.array([rows[index][1:] for index in dataset.labels]).T
    is_active = np.ones(len(events), bool)
    block = Block(
        dataset.vectors,
        find_chinese_stories(dataset.vectors),
        Clustering(*dataset.run_retrospective_pass(Detector()), is_active, ~is_active),
    )
    folds = np.where(topics >= 0, topics % FOLD_COUNT, NO_FOLD)
    return Dataset(block, {"event": events, "topic": topics}, folds, weight, is_unrelated)


def iter_datasets(options: argparse.Namespace) -> Iterator[Dataset]:
    """Yield the whole feed, then the other training data."""
    rng = random.Random(0)
    feed = read_dataset_rows(find_dataset_file(options.directory, options.feed))
    yield build_dataset(feed)
    for fraction, count in FEED_SAMPLES:
        for _ in range(count):
            yield build_dataset(rng.sample(feed, int(fraction * len(feed))), 0.5)
    for name in options.events:
        rows = read_dataset_rows(find_dataset_file(options.directory, name))
        # Dropping stories leaves look-alikes whose true counterpart is absent.
        yield build_dataset(rng.sample(rows, len(rows) * 2 // 3), 0.5)
        if all(row.story.title and row.story.text for row in rows):
            leads = [
                row._replace(story=replace(row.story, text=row.story.text[:80])) for row in rows
            ]
            yield build_dataset(rng.sample(leads, len(rows) * 2 // 3), 0.5)
    for name in options.unrelated:
        stream = list(read_stories(find_dataset_file(options.directory, name)))
        stream = stream[: 2 * UNRELATED_STORY_COUNT : 2]
        shift = feed[len(feed) // 4].story.time - stream[0].time
        stories = [replace(story, time=story.time + shift) for story in stream]
        stream_is_chinese = is_chinese(stream[0])
        stories = [story for story in stories if is_chinese(story) == stream_is_chinese]
        stories += [row.story for row in feed if is_chinese(row.story) != stream_is_chinese]
        rows = [Row(story, UNLABELED, UNLABELED) for story in stories]
        yield build_dataset(rows, UNRELATED_WEIGHT, is_unrelated=True)


def label_pairs(
    dataset: Dataset, level: str, groups: np.ndarray, pairs: np.ndarray, features: Features
) -> Examples:
    """Label `pairs`, (pair_count, 2), of the `groups` of stories, (story_count,).

    A target is the fraction of story pairs with equal labels. Two groups of mostly distractors may
    match each other, so their pair has weight 0.
    """
    labels, sizes = dataset.labels[level], np.bincount(groups)
    counts = np.zeros((len(sizes), max(labels.max(), 0) + 1), np.float32)
    np.add.at(counts, (groups[labels >= 0], labels[labels >= 0]), 1)
    decided = np.bincount(groups, labels != UNLABELED)[pairs]
    labeled = counts.sum(axis=1)[pairs]
    known_pair_counts = decided.prod(axis=1) - (decided - labeled).prod(axis=1)
    targets = np.vecdot(counts[pairs[:, 0]], counts[pairs[:, 1]]) / known_pair_counts.clip(min=1)
    is_known = (labeled > 0.3 * sizes[pairs]).any(axis=1) & (known_pair_counts > 0)
    weights = dataset.weight * np.sqrt(sizes[pairs].min(axis=1)) * (is_known | dataset.is_unrelated)
    fold_counts = np.zeros((len(sizes), FOLD_COUNT + 1))
    np.add.at(fold_counts, (groups, dataset.folds + 1), np.where(dataset.folds < 0, 1e-6, 1))
    return Examples(features, targets, weights, (fold_counts.argmax(axis=1) - 1)[pairs])


def collect_cluster_examples(
    dataset: Dataset, translator: Translator, weights: Weights
) -> dict[str, Examples]:
    examples = {}

    def record_candidates(level: str, parts: Parts, candidates: Candidates) -> None:
        pairs = np.column_stack([candidates.chinese, candidates.english])
        examples[level] = label_pairs(dataset, level, parts.indices, pairs, candidates.features)

    merge_across_languages(*dataset.block, translator, weights, observer=record_candidates)
    return examples


def collect_story_examples(dataset: Dataset, translator: Translator) -> dict[str, Examples]:
    block, groups = dataset.block, np.arange(len(dataset.folds))
    *sides, features = CounterpartFinder(translator).find_counterparts(*block[:2], 0)
    pairs = np.column_stack(sides)
    return {
        f"story {level}": label_pairs(dataset, level, groups, pairs, features) for level in LEVELS
    }


def collect_link_examples(dataset: Dataset, translator: Translator, topics: np.ndarray) -> Examples:
    """Sample pairs of labeled stories, weighted so that log odds 0 minimizes the NIST cost."""
    rng, block = np.random.default_rng(0), dataset.block
    labels = dataset.labels["topic" if dataset.labels["topic"].max() >= 0 else "event"]
    chinese, english = (
        np.flatnonzero((labels >= 0) & (block.is_chinese == side)) for side in (1, 0)
    )
    pairs = np.stack(np.meshgrid(chinese, english), axis=-1).reshape(-1, 2)
    is_linked = labels[pairs[:, 0]] == labels[pairs[:, 1]]
    linked = rng.permutation(pairs[is_linked])[:2000]
    pairs = np.concatenate([linked, rng.permutation(pairs[~is_linked])[:10_000]])
    targets = 1.0 * (np.arange(len(pairs)) < len(linked))
    weights = 100 * np.where(targets, 1 / len(linked), FALSE_ALARM_WEIGHT / (1 - targets).sum())
    features = compare_stories(translator, *block[:2], *pairs.T)
    is_stored = rng.random(len(pairs)) < 0.5  # a pair of texts has no topics
    is_same = topics[pairs[:, 0]] == topics[pairs[:, 1]]
    features |= {"same topic": 1.0 * is_stored * is_same, "other topic": 1.0 * is_stored * ~is_same}
    return Examples(features, targets, weights, dataset.folds[pairs])


def iter_track_examples(
    dataset: Dataset, translator: Translator, topics: np.ndarray
) -> Iterator[Examples]:
    """Track each topic from its first stories in one language, over a sample of the other."""
    rng, block, labels = np.random.default_rng(0), dataset.block, dataset.labels["topic"]
    for label, side in sorted({*zip(labels.tolist(), block.is_chinese.tolist(), strict=True)}):
        if label < 0:
            continue
        examples = np.flatnonzero((labels == label) & (block.is_chinese == side))
        examples = examples[: rng.integers(1, 5)]
        in_topic = np.isin(topics, topics[examples])
        rates = np.where((labels == label) | in_topic, 1, 0.15)
        is_eligible = (block.is_chinese != side) & (labels != UNLABELED)
        rows = np.flatnonzero(is_eligible & (rng.random(len(labels)) < rates))
        features = compare_with_centroid(
            translator, block.vectors[examples], block.vectors[rows], are_examples_chinese=side
        )
        # Stories that are tracked on arrival, or by a description, have no useful topic yet.
        features["same topic"] = 1.0 * in_topic[rows] * (rng.random() < 0.7)
        folds = np.full((len(rows), 2), label % FOLD_COUNT)
        yield Examples(features, 1.0 * (labels[rows] == label), 1 / rates[rows], folds)


def fit_model(name: str, batches: list[Examples], held_out: int | None = None) -> Coefficients:
    """Fit a logistic regression model to the `batches` outside the fold `held_out`."""
    batches = [batch for batch in batches if len(batch.targets)]
    names = list(batches[0].features)
    inputs = np.vstack(
        [np.column_stack([batch.features[key] for key in names]) for batch in batches]
    )
    _, *columns = zip(*batches, strict=True)
    targets, weights, folds = map(np.concatenate, columns)
    is_used = (weights > 0) & (folds != held_out).all(axis=1)
    inputs, targets, weights = inputs[is_used], targets[is_used], weights[is_used]
    positives, negatives = (
        POSITIVE_WEIGHTS.get(name, 1) * weights * targets,
        weights * (1 - targets),
    )
    mean, scale = inputs.mean(axis=0), inputs.std(axis=0) + 0.02
    inputs = np.column_stack([(inputs - mean) / scale, np.ones(len(inputs))])

    def compute_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, penalized = inputs @ coefficients, np.append(coefficients[:-1], 0)
        loss = (positives + negatives) @ np.logaddexp(0, log_odds) - positives @ log_odds
        gradient = ((positives + negatives) * expit(log_odds) - positives) @ inputs
        return loss + L2_PENALTY * penalized @ penalized / 2, gradient + L2_PENALTY * penalized

    bounds = [
        (None, 0) if any(word in key for word in NEGATIVE_FEATURES) else (0, None) for key in names
    ]
    for key, bound in LOOKALIKE_BOUNDS.items():
        # A link or a track concerns a whole topic, whose stories differ more.
        factor = 0.5 if name in ("link", "track") else 1.0
        bounds[names.index(key)] = (None, factor * bound * scale[names.index(key)])
    start = np.zeros(len(names) + 1)
    solution = minimize(compute_loss, start, jac=True, bounds=[*bounds, (None, None)]).x
    coefficients = solution[:-1] / scale
    values = [*coefficients.tolist(), float(solution[-1] - coefficients @ mean)]
    return {
        key: round(value, 3) for key, value in zip([*names, "bias"], values, strict=True) if value
    }


def collect_examples(datasets: list[Dataset], translator: Translator) -> dict[str, list[Examples]]:
    """Return the examples of every model. Each stage uses the models of the earlier stages."""
    examples: dict[str, list[Examples]] = defaultdict(list)
    weights: Weights = {level: {"bias": -1.0} for level in LEVELS}
    for level in LEVELS:
        for dataset in datasets:
            examples[level].append(collect_cluster_examples(dataset, translator, weights)[level])
        weights[level] = fit_model(level, examples[level])
    for index, dataset in enumerate(datasets):
        for name, batch in collect_story_examples(dataset, translator).items():
            examples[name].append(batch)
        if index == 0 or (dataset.labels["event"] >= 0).all():
            _, topics = merge_across_languages(*dataset.block, translator, weights)
            examples["link"].append(collect_link_examples(dataset, translator, topics))
            examples["track"] += iter_track_examples(dataset, translator, topics)
    return examples


def score_stories(dataset: Dataset, level: str, clusters: np.ndarray) -> np.ndarray:
    """Return each story's B-cubed precision and recall, then both over cross-language pairs.

    The shape is (story_count, 4), with NaN where a value is undefined.
    """
    labels, sides = dataset.labels[level].tolist(), dataset.block.is_chinese.tolist()
    stories = list(zip(labels, clusters.tolist(), sides, strict=True))
    overlaps, label_sizes = Counter(stories), Counter(zip(labels, sides, strict=True))
    sizes = Counter((cluster, side) for label, cluster, side in stories if label != UNLABELED)
    scores = np.full((len(stories), 4), np.nan)
    for row, (label, cluster, side) in enumerate(stories):
        if label >= 0:
            same, other = (
                np.array(
                    [overlaps[label, cluster, key], sizes[cluster, key], label_sizes[label, key]]
                )
                for key in (side, not side)
            )
            scores[row, :2] = (same + other)[0] / (same + other)[1:]
            scores[row, 2:] = other[0] / np.where(other[1:], other[1:], np.nan)
    return scores


def print_cross_validation(
    feed: Dataset, translator: Translator, examples: dict[str, list[Examples]]
) -> None:
    """Score each fold's stories in a run over the whole `feed` with models fitted without them."""
    scores = defaultdict(list)
    for fold in range(FOLD_COUNT):
        weights = {level: fit_model(level, examples[level], fold) for level in LEVELS}
        merged = merge_across_languages(*feed.block, translator, weights)
        for level, clusters in zip(LEVELS, merged, strict=True):
            scores[level].append(score_stories(feed, level, clusters)[feed.folds == fold])
    for level, batches in scores.items():
        precision, recall, cross_precision, cross_recall = np.nanmean(np.vstack(batches), axis=0)
        sys.stdout.write(
            f"{level}: F1 {2 * precision * recall / (precision + recall):.3f}, "
            f"cross-language precision {cross_precision:.3f} and recall {cross_recall:.3f}\n"
        )


def write_weights(examples: dict[str, list[Examples]], path: Path) -> None:
    weights = {name: fit_model(name, batches) for name, batches in examples.items()}
    path.write_bytes(msgspec.json.format(msgspec.json.encode(weights), indent=1) + b"\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="contains NAME.jsonl, plain or compressed")
    parser.add_argument("--feed", required=True, metavar="NAME")
    parser.add_argument("--events", nargs="+", default=[], metavar="NAME")
    parser.add_argument("--unrelated", nargs="+", default=[], metavar="NAME")
    parser.add_argument("--out", type=Path, default=OUTPUT_PATH)
    options = parser.parse_args()
    datasets, translator = list(iter_datasets(options)), Translator({})
    examples = collect_examples(datasets, translator)
    write_weights(examples, options.out)
    print_cross_validation(datasets[0], translator, examples)
