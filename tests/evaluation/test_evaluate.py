"""`rmir evaluate`, on stories, pairs and existing results."""

import sys
from pathlib import Path

import pandas as pd
import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import generate_synthetic_stories, write_jsonl

from rmir import open as open_archive

STORIES = [
    {"id": index, "time": f"2024-03-0{index + 1}", "title": "News", "label": label}
    for index, label in enumerate("aaabb")
]
RESULTS = [
    {"id": index, "event": event, "topic": "t1", "novelty": novelty}
    for index, (event, novelty) in enumerate([(1, 0.9), (1, 0.1), (2, 0.6), (2, 0.5), (2, 0.2)])
]


def generate_labeled_stories():
    return [
        story | {"label": index // 10}
        for index, story in enumerate(generate_synthetic_stories(100))
    ]


def evaluate_results(stories, results, *options):
    write_jsonl("gold.jsonl", stories)
    write_jsonl("out.jsonl", results)
    return run_cli("evaluate", "gold.jsonl", "--results", "out.jsonl", *options)


def test_story_scores_match_reference_values_in_any_file_order():
    unlabeled = {"id": "x", "title": "News", "label": None}
    events, topics = evaluate_results([*STORIES[::-1], unlabeled], RESULTS, "--json").rows
    assert (events["level"], events["stories"], events["clusters"]) == ("event", 5, 2)
    assert events["f1"] == pytest.approx(11 / 15)
    assert events["first_story_cost"] == 0.5
    assert events["first_story_area"] == pytest.approx(1 / 6)
    assert (topics["recall"], topics["precision"]) == (1, pytest.approx(13 / 25))
    assert "0.733" in evaluate_results(STORIES, RESULTS).out


def test_topic_level_reads_topic_label_unless_another_field_is_named():
    stories = [story | {"topic_label": "all", "truth": story["label"]} for story in STORIES]
    events, topics = evaluate_results(stories, RESULTS, "--json").rows
    assert (events["f1"], events["first_story_cost"]) == (pytest.approx(11 / 15), 0.5)
    assert (topics["labels"], topics["f1"], topics["first_story_cost"]) == (1, 1, 0)
    _, topics = evaluate_results(stories, RESULTS, "--json", "--label", "truth").rows
    assert topics["labels"] == 2


def test_file_with_only_topic_labels_is_scored_at_topic_level():
    stories = [story | {"topic_label": "all", "label": None} for story in STORIES]
    assert [row["level"] for row in evaluate_results(stories, RESULTS, "--json").rows] == ["topic"]
    assert "--level topic" in evaluate_results(stories, RESULTS, "--level", "event").err


def test_distractors_lower_only_the_precision_of_their_clusters():
    flags = {"in": True, "alone": "yes", "absent": True, "unknown": "false"}
    stories = [{"id": key, "title": "News", "distractor": flag} for key, flag in flags.items()]
    results = [
        {"id": "in", "event": 1},
        {"id": "alone", "event": None},
        {"id": "unknown", "event": 2},
    ]
    options = "--json", "--level", "event"
    [baseline] = evaluate_results(STORIES, RESULTS, *options).rows
    [scores] = evaluate_results(STORIES + stories, RESULTS + results, *options).rows
    assert scores["precision"] == pytest.approx((2 / 3 + 2 / 3 + 1 / 3 + 2 / 3 + 2 / 3) / 5)
    assert scores["distractors"] == 3
    assert {name for name in scores if scores[name] != baseline[name]} == {
        "precision",
        "f1",
        "distractors",
    }


def test_cross_language_recall_counts_only_labels_with_both_languages():
    languages = ["en", "zh-CN", "zh", "en", "en"]
    stories = [story | {"lang": lang} for story, lang in zip(STORIES, languages, strict=True)]
    events, topics = evaluate_results(stories, RESULTS, "--json").rows
    assert events["cross_language_recall"] == pytest.approx((1 / 2 + 1 + 0) / 3)
    assert topics["cross_language_recall"] == 1
    assert evaluate_results(STORIES, RESULTS, "--json").rows[0]["cross_language_recall"] is None


def test_unassigned_stories_count_as_singletons():
    [scores] = evaluate_results(
        STORIES, [{"id": index, "event": None} for index in range(5)], "--json"
    ).rows
    assert (scores["clusters"], scores["first_story_cost"]) == (5, None)


@pytest.mark.parametrize("options", [[], ["--online"], ["--method", "paper"]])
def test_scores_equal_those_of_detect_on_unlabeled_input(options):
    write_jsonl("gold.jsonl", generate_labeled_stories())
    write_jsonl("unlabeled.jsonl", generate_synthetic_stories(100))
    direct_scores = run_cli("evaluate", "gold.jsonl", "--json", *options).rows
    assert not Path("rmir.db").exists()
    run_cli("detect", "unlabeled.jsonl", "--out", "out.jsonl", *options)
    assert (
        direct_scores == run_cli("evaluate", "gold.jsonl", "--results", "out.jsonl", "--json").rows
    )


def test_each_file_or_dataframe_is_a_separate_dataset():
    write_jsonl("one.jsonl", generate_labeled_stories())
    write_jsonl("two.jsonl", STORIES)
    first_scores, second_scores = run_cli(
        "evaluate", "one.jsonl", "two.jsonl", "--level", "topic", "--json"
    ).rows
    assert (first_scores["stories"], second_scores["name"], second_scores["level"]) == (
        100,
        "two.jsonl",
        "topic",
    )
    frame = pd.DataFrame(generate_labeled_stories()).rename(columns={"label": "truth"})
    with open_archive() as archive:
        [scores] = archive.evaluate(frame, label="truth", level="topic")
    assert scores.f1 == first_scores["f1"]


def test_pair_scores_match_reference_values():
    pairs = [{"a": "x", "b": "y", "linked": label} for label in (True, True, None, False, False)]
    results = [{"score": score, "linked": score > 0.3} for score in (0.9, 0.5, 1, 0.5, 0.1)]
    [scores] = evaluate_results(pairs, results, "--json").rows
    assert [scores[name] for name in ("pairs", "min_cost", "area", "cost")] == [4, 0.5, 0.125, 2.45]
    assert "5 pairs but 4 results" in evaluate_results(pairs, results[1:]).err


def test_link_detection_runs_without_results_option():
    quake = "Earthquake strikes Velmora"
    pairs = [{"a": quake, "b": quake, "linked": 1}, {"a": quake, "b": "Cup final", "linked": 0}]
    [scores] = run_cli("evaluate", write_jsonl("pairs.jsonl", pairs), "--texts", "--json").rows
    assert (scores["min_cost"], scores["cost"]) == (0, 0)


@pytest.mark.parametrize(
    ("results", "options", "status", "message"),
    [
        (RESULTS[:4], [], 1, "such as '4'"),
        ([{"id": 0}], [], 1, "out.jsonl, line 1: there is no 'event'"),
        ([RESULTS[0] | {"novelty": "high"}], [], 1, "line 1: 'novelty'"),
        (RESULTS, ["--label", "truth"], 1, "No story has a 'truth'"),
        (RESULTS, ["--label", "title"], 2, "cannot be the label"),
        (RESULTS, ["--online"], 2, "Omit --online"),
        (RESULTS, ["--plot", "det.txt"], 2, ".png"),
    ],
)
def test_invalid_input_reports_cause_and_exit_status(results, options, status, message):
    result = evaluate_results(STORIES, results, *options)
    assert result.status == status
    assert message in result.err


def test_plot_legend_has_dataset_name_and_min_cost():
    assert evaluate_results(STORIES, RESULTS, "--plot", "det.svg").status == 0
    assert "gold.jsonl: first stories (minimum cost 0.500)" in Path("det.svg").read_text("utf-8")


def test_plot_without_matplotlib_reports_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    result = evaluate_results(STORIES, RESULTS, "--plot", "det.png")
    assert result.status == 1
    assert "pip install" in result.err
    assert "rmir[plot] @ " in result.err
