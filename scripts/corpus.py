"""The directory of datasets that fit.py and accuracy.py read, and their shared arguments."""

import argparse
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rmir.errors import InputError
from rmir.readers.reader import read_stories
from rmir.storage.records import LEVELS, Level
from rmir.story import Story
from rmir.training.datasets import LabeledStories, read_labeled_stories
from rmir.training.training_set import (
    TrainingSet,
    build_feed_training_sets,
    build_labeled_training_sets,
    build_stream_training_sets,
)


class Corpus(NamedTuple):
    datasets: dict[str, dict[Level, LabeledStories]]  # a feed has both levels
    streams: dict[str, list[Story]]

    def build_training_sets(self) -> list[TrainingSet]:
        training_sets, streams = [], list(self.streams.values())
        for name, stories_by_level in self.datasets.items():
            if len(stories_by_level) == len(LEVELS):
                training_sets += build_feed_training_sets(name, *stories_by_level.values())
            else:
                [(level, stories)] = stories_by_level.items()
                training_sets += build_labeled_training_sets(name, level, stories, streams)
        for name, stream in self.streams.items():
            training_sets += build_stream_training_sets(name, stream)
        return training_sets


def build_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("directory", type=Path, help="contains NAME.jsonl, plain or compressed")
    for kind, help_text in (
        ("feed", "datasets with `label`, `topic_label` and distractors"),
        ("event", "datasets with event labels"),
        ("topic", "datasets with topic labels"),
        ("stream", "long, timestamped, unlabeled streams, each from one publisher"),
    ):
        parser.add_argument(f"--{kind}", nargs="+", default=[], metavar="NAME", help=help_text)
    return parser


def find_dataset_file(directory: Path, name: str) -> Path:
    if paths := sorted(directory.glob(f"{name}.jsonl*")):
        return paths[0]
    raise SystemExit(f"{name}.jsonl does not exist in {directory}. Check the dataset name.")


def read_corpus(options: argparse.Namespace) -> Corpus:
    """Read the datasets and streams named in the parsed arguments `options`."""
    find_file = partial(find_dataset_file, options.directory)
    levels_by_name: dict[str, tuple[Level, ...]] = {
        **dict.fromkeys(options.feed, LEVELS),
        **dict.fromkeys(options.event, ("event",)),
        **dict.fromkeys(options.topic, ("topic",)),
    }
    try:
        return Corpus(
            {
                name: {
                    level: read_labeled_stories(find_file(name), level=level) for level in levels
                }
                for name, levels in levels_by_name.items()
            },
            {name: list(read_stories(find_file(name))) for name in options.stream},
        )
    except InputError as error:
        raise SystemExit(error) from None
