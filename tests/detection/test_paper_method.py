"""RMIR as published: its formulas, its options, and its determinism."""

import math
from itertools import batched

import numpy as np
import pytest
from support import command
from support.command import isolated_directory  # noqa: F401
from support.news import generate_synthetic_stories, get_partition, load_sample, write_jsonl

import rmir
from rmir.detection.paper_method import PaperDetector
from rmir.index.records import VECTOR


def detect_and_export(runs, store, prefix=None, **options):
    for stories in runs:
        with rmir.open(store, prefix) as archive:
            archive.detect(stories, settings={"method": "paper"} | options)
    with rmir.open(store, prefix) as archive:
        return list(archive.export())


@pytest.mark.parametrize(("margin", "label"), [(-0.01, 0), (0.01, 1)])
def test_story_joins_only_if_likelihood_exceeds_threshold(margin, label):
    vectors = np.zeros(2, VECTOR)
    vectors["size"], vectors["terms"][:, :2] = 2, [[1, 2], [3, 1]]
    vectors["counts"][:, :2], vectors["surprisals"] = [[1, 3], [2, 1]], 50
    background = math.exp(-5)
    likelihood = (2 * math.log(0.7) + math.log((0.3 / 4 + 0.7 * background) / background)) / 3
    detector = PaperDetector(1, 1, 0.3, likelihood + margin, False)
    result = detector.assign_stories(vectors, np.array([[0]], np.int32), np.ones(1), np.ones(1))
    assert result.scores == pytest.approx([likelihood], abs=1e-5)
    assert result.events.tolist() == [0, label]


@pytest.mark.parametrize("options", [{}, {"k": 30, "shortcut": True}])
def test_result_is_independent_of_batches_restarts_repeats_and_store(location, options):
    stories = generate_synthetic_stories(90)
    runs = [*batched(stories, 37, strict=False), stories]
    rows = detect_and_export(runs, location.store, location.prefix, **options)
    assert rows == detect_and_export([stories], "single_run.db", **options)
    assert get_partition(rows) == get_partition(rows, "topic")
    assert 1 < len(get_partition(rows)) < 45
    first_story_events = [row["event"] for row in rows if row["first"]]
    assert first_story_events == [f"e{number + 1}" for number in range(len(first_story_events))]


@pytest.mark.parametrize(
    "option", [["--k", 1], ["--m", 20], ["--lambda", 0.7], ["--threshold", 2], ["--shortcut"]]
)
def test_each_option_changes_the_result(option):
    write_jsonl("news.jsonl", [*load_sample(), *generate_synthetic_stories(300), {"title": "the"}])
    arguments = "detect", "news.jsonl", "--method", "paper", "--m", 1, "--out", "-"
    default_rows = command.run_cli(*arguments).rows
    assert command.run_cli(*arguments, *option, "--store", "with_option.db").rows != default_rows
    assert [row["title"] for row in default_rows if row["event"] is None] == ["the"]
