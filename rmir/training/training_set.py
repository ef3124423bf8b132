"""Weighted training sets: labeled datasets with their augmentations, and unlabeled streams."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from statistics import median
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from rmir.storage.records import LEVELS, Level
from rmir.story import Story
from rmir.training import augmentation
from rmir.training.datasets import UNLABELED, LabeledDataset, LabeledStories, LabeledStory
from rmir.utils.numeric import Array

_ORIGINAL_WEIGHT = 2.8  # of an unmodified dataset, relative to its augmentations
_FEED_WEIGHT = 1.5  # feeds are the usual input; any other dataset has weight 1
_MAX_AUGMENTED_STORIES = 3000
_LONG_TEXT_CHARACTERS = 400
_MAX_STREAM_PART_STORIES = 5000
_PERIOD_SIZES = {200: 0.15, 50: 0.1, 20: 0.05, 10: 0.05}  # stories in each overlaid period: weight
_LOOKALIKE_POOL_SIZE, _LOOKALIKE_FEED_COUNT, _LOOKALIKE_WEIGHT = 3000, 6, 0.012
_SMALL_FEED_COUNT, _SMALL_FEED_WEIGHT = 4, 0.04
_MEDIAN_DURATION_DAYS = {"event": 0.7, "topic": 6.0}


class TrainingSet(NamedTuple):
    name: str  # of the source dataset
    weight: float
    dataset: LabeledDataset
    labels: Mapping[Level, Array]  # gold labels by level; empty for a stream, labeled by time


def build_labeled_training_sets(
    name: str, level: Level, stories: LabeledStories, streams: Sequence[Sequence[Story]]
) -> list[TrainingSet]:
    """Return the dataset `name`, unmodified and then augmented, with weights that sum to 1.

    `level` is the granularity of the labels of `stories`. `streams` supply distractors.
    """
    variants = [(_ORIGINAL_WEIGHT, stories), *_generate_augmentations(stories, level, streams)]
    return [
        TrainingSet(name, weight, dataset, {level: dataset.labels})
        for weight, dataset in _build_datasets(variants)
    ]


def build_feed_training_sets(
    name: str, event_stories: LabeledStories, topic_stories: LabeledStories
) -> list[TrainingSet]:
    """Return the feed `name`, unmodified and then thinned in several ways, labeled at both levels.

    `event_stories` and `topic_stories` are the same stories, with the labels of each level.
    """
    topic_by_event = np.full(max(label for _, label in event_stories) + 1, UNLABELED)
    for (_, event), (_, topic) in zip(event_stories, topic_stories, strict=True):
        if event >= 0:
            topic_by_event[event] = topic
    subsample = augmentation.subsample_stories
    variants = [
        (_ORIGINAL_WEIGHT, event_stories),
        (0.35, augmentation.truncate_to_headlines(subsample(event_stories, 0.5, seed=1))),
        (0.5, subsample(event_stories, 0.3, seed=2)),
        (0.25, subsample(event_stories, 0.08, seed=3)),
        (0.35, subsample(event_stories, 0.7, seed=4, distractor_fraction=0.05)),
        *((0.06, subsample(event_stories, 0.05, seed, 0.004)) for seed in range(5, 8)),
        *((0.15, augmentation.sample_small_feed(event_stories, seed, 60)) for seed in range(4)),
    ]
    training_sets = []
    for weight, dataset in _build_datasets(variants):
        events = dataset.labels
        topics = np.where(events >= 0, topic_by_event[events.clip(0)], events)
        labels: dict[Level, Array] = {"event": events, "topic": topics}
        training_sets.append(TrainingSet(name, weight * _FEED_WEIGHT, dataset, labels))
    return training_sets


def _build_datasets(
    variants: Sequence[tuple[float, LabeledStories]],
) -> list[tuple[float, LabeledDataset]]:
    """Vectorize the (weight, stories) `variants`, and normalize the weights to sum to 1."""
    total_weight = sum(weight for weight, _ in variants)
    return [(weight / total_weight, LabeledDataset(stories)) for weight, stories in variants]


def build_stream_training_sets(name: str, stream: Sequence[Story]) -> list[TrainingSet]:
    """Return training sets from the publisher `name`'s `stream`: full texts, summaries, headlines.

    Consecutive stories are labeled by time. Stories from far-apart times, moved to the same days,
    are examples of a shared theme or name without a shared topic.
    """
    stories = [LabeledStory(story, UNLABELED) for story in stream[-3 * _MAX_STREAM_PART_STORIES :]]
    training_sets = []
    for index, weight in enumerate((0.25, 0.15, 0.1)):
        part = stories[index * len(stories) // 3 : (index + 1) * len(stories) // 3]
        dataset = LabeledDataset(_shorten_stories(part, index, name))
        training_sets.append(TrainingSet(name, weight, dataset, {}))
        for period_size, period_weight in _PERIOD_SIZES.items():
            periods = augmentation.overlay_periods(stream, period_size, seed=period_size + index)
            dataset = LabeledDataset(_shorten_stories(periods, index, name))
            labels: dict[Level, Array] = {"topic": dataset.labels}
            training_sets.append(TrainingSet(name, period_weight, dataset, labels))
        pool = stream[index :: max(len(stream) // _LOOKALIKE_POOL_SIZE, 1)]
        shortened = _shorten_stories([LabeledStory(story, 0) for story in pool], index, name)
        feeds = augmentation.generate_lookalike_feeds([story for story, _ in shortened])
        for dataset in map(LabeledDataset, islice(feeds, _LOOKALIKE_FEED_COUNT)):
            labels = dict.fromkeys(LEVELS, dataset.labels)
            training_sets.append(TrainingSet(name, _LOOKALIKE_WEIGHT, dataset, labels))
    return training_sets


def _shorten_stories(stories: LabeledStories, degree: int, source: str) -> LabeledStories:
    """Return `stories` whole (`degree` 0), as summaries from `source` (1) or as headlines (2)."""
    if degree == 1:
        return [
            LabeledStory(replace(story, source=source), label)
            for story, label in augmentation.truncate_to_summaries(stories)
        ]
    return augmentation.truncate_to_headlines(stories) if degree else stories


def _generate_small_feeds(stories: LabeledStories) -> Iterator[tuple[float, LabeledStories]]:
    for seed in range(_SMALL_FEED_COUNT):
        feed = augmentation.sample_small_feed(stories, seed)
        yield _SMALL_FEED_WEIGHT, augmentation.truncate_to_summaries(feed) if seed % 2 else feed


def _generate_augmentations(
    stories: LabeledStories, level: Level, streams: Sequence[Sequence[Story]]
) -> Iterator[tuple[float, LabeledStories]]:
    """Yield (weight, augmented `stories`) for labels at `level`, with distractors from `streams`.

    The augmentations decorrelate language, text length and missing times from the targets.
    """
    prefix = timestamped = stories[:_MAX_AUGMENTED_STORIES]
    yield 0.15, stories[:150]
    yield from _generate_small_feeds(stories)
    yield 0.35, augmentation.subsample_stories(stories, min(0.5, 1500 / len(stories)), seed=1)
    yield 0.35, augmentation.add_near_duplicates(prefix[:1500], seed=2)
    if len(stories) > 2 * _MAX_AUGMENTED_STORIES:
        yield 0.35, augmentation.subsample_stories(stories, 0.3, seed=3)
    if any(story.time is not None for story, _ in prefix):
        yield 0.2, augmentation.remove_times(prefix)
    else:
        timestamped = augmentation.assign_synthetic_times(prefix, _MEDIAN_DURATION_DAYS[level], 5)
        yield 0.3, timestamped
    if median(len(story.title) for story, _ in prefix):
        yield 0.25, augmentation.truncate_to_headlines(prefix)
    if median(len(story.text) for story, _ in prefix) > _LONG_TEXT_CHARACTERS:
        yield 0.3, augmentation.truncate_to_summaries(prefix)
        yield 0.12, augmentation.split_stories(prefix[:1200], seed=4)
    if level == "event":
        yield 0.5, augmentation.add_hard_negatives(timestamped[:1500], seed=6)
        summaries = augmentation.truncate_to_summaries(timestamped[-1000:])
        duplicated = augmentation.add_near_duplicates(summaries, seed=7)
        yield 0.7, augmentation.add_hard_negatives(duplicated, seed=8)
    if stream := augmentation.find_matching_stream(prefix, streams):
        yield 0.35, augmentation.add_distractors(prefix[:2000], stream, 3)
