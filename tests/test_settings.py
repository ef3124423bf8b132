"""Effects and validation of settings, and their persistence in a store."""

import json
from pathlib import Path

import pytest
from support import command
from support.command import isolated_directory  # noqa: F401
from support.news import generate_synthetic_stories, get_partition, load_sample, write_jsonl

import rmir

REJECT_ALL_WEIGHTS = {"signals": {}, "hidden_bias": [0], "output": [0], "bias": -30}


def count_clusters(level, store, **options):
    with rmir.open(store) as archive:
        return len(
            get_partition(
                archive.detect(load_sample() + generate_synthetic_stories(150), **options), level
            )
        )


@pytest.mark.parametrize("level", ["event", "topic"])
def test_higher_breadth_gives_fewer_clusters(level):
    fine, default, coarse = (
        count_clusters(level, f"{shift}.db", settings={f"{level}_breadth": shift})
        for shift in (-6, 0, 8)
    )
    assert fine > default > coarse


def test_settings_file_overrides_weights_and_options_override_file():
    Path("custom.json").write_text(
        json.dumps({"weights": {"join event": REJECT_ALL_WEIGHTS}, "topic_breadth": 3})
    )
    options = "--online", "--out", "-", "--settings", "custom.json", "--topic-breadth", "1"
    rows = command.run_cli(
        "detect", write_jsonl("news.jsonl", generate_synthetic_stories(40)), *options
    ).rows
    assert all(row["first"] for row in rows)
    assert command.run_cli("detect", *options).status == 0
    assert (
        "topic_breadth 1.0, not 3.0" in command.run_cli("detect", "--settings", "custom.json").err
    )


def test_store_reuses_recorded_settings_and_rejects_conflicts(location):
    stories, settings = (
        generate_synthetic_stories(60),
        rmir.Settings(event_breadth=-4, weights={"join topic": REJECT_ALL_WEIGHTS}),
    )
    with rmir.open(location.store, location.prefix) as archive:
        archive.detect(stories[:30], online=True, settings=settings)
        for conflicting, expected_message in [
            ({"event_breadth": 0}, "event_breadth -4.0, not 0.0"),
            ({"method": "paper"}, "built with method fitted, not paper\\."),
            ({"weights": {}}, "other weights"),
        ]:
            with pytest.raises(rmir.UsageError, match=expected_message):
                archive.detect(stories[30:], settings=conflicting)
        assert archive.totals().stories == 30
        archive.detect(stories[30:], online=True)
        rows = list(archive.export())
    with rmir.open("reference.db") as archive:
        assert rows == list(archive.detect(stories, online=True, settings=settings))


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("{", "custom.json"),
        ({"breadth": 1}, "unknown field `breadth`"),
        ({"k": 5}, "only --method paper takes k"),
        ({"method": "paper", "event_breadth": 1}, "only --method fitted takes event_breadth"),
        ({"method": "paper", "lambda": 1}, "`lambda`"),
        ({"method": "paper", "k": 2, "m": 3}, "Raise k"),
        ({"weights": {"join": REJECT_ALL_WEIGHTS}}, "'join event'"),
        ({"weights": {"join event": REJECT_ALL_WEIGHTS | {"output": [1, 2]}}}, "differ in length"),
        (
            {"weights": {"join event": REJECT_ALL_WEIGHTS | {"signals": {"unknown_feature": [1]}}}},
            "'unknown_feature'",
        ),
    ],
)
def test_invalid_settings_report_cause_and_create_no_store(content, expected_message):
    Path("custom.json").write_text(content if isinstance(content, str) else json.dumps(content))
    result = command.run_cli(
        "detect",
        write_jsonl("news.jsonl", generate_synthetic_stories(10)),
        "--settings",
        "custom.json",
    )
    assert (result.status, Path("rmir.db").exists()) == (2, False)
    assert expected_message in result.err


def test_topic_weights_tuned_for_the_first_release_are_named_and_replaceable():
    accept_all = {"signals": {}, "hidden_bias": [0] * 24, "output": [0] * 24, "bias": 30}
    Path("old.json").write_text(json.dumps({"weights": {"merge topics": accept_all}}))
    result = command.run_cli("detect", rmir.SAMPLE, "--settings", "old.json")
    assert "'merge topics' were tuned for rmir 0.1.0" in result.err
    with rmir.open() as archive, rmir.open("default.db") as default:
        default.detect(rmir.SAMPLE)
        assert archive.totals() == default.totals()
        weights = {"merge topics": REJECT_ALL_WEIGHTS}
        archive.detect(generate_synthetic_stories(10), settings={"weights": weights})
        assert archive.info().settings["weights"] == weights
