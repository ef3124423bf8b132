"""`rmir tune` adapts the detector to labels whose granularity differs from the default."""

import json

import pytest
from support import news
from support.command import isolated_directory, run_cli  # noqa: F401

from rmir import InputError
from rmir import open as open_archive


def generate_singleton_stories():
    """Return made-up stories that each have a unique label."""
    return [story | {"label": story["id"]} for story in news.generate_synthetic_stories(300)]


def test_tuned_settings_change_cluster_granularity():
    news.write_jsonl("labelled.jsonl", generate_singleton_stories())
    tuning = json.loads(run_cli("tune", "labelled.jsonl", "--out", "tuned.json", "--json").out)
    assert (tuning["fitted_on"], tuning["held_back"]) == (200, 100)
    assert tuning["after"] > tuning["before"] + 0.05
    with open_archive("default.db") as default, open_archive("tuned.db") as tuned:
        default.detect("labelled.jsonl")
        tuned.detect("labelled.jsonl", settings="tuned.json")
        assert tuned.totals().events > 1.5 * default.totals().events


def test_default_weights_are_retained_when_f1_cannot_improve():
    with open_archive("default.db") as archive:
        events = {
            row["id"]: row["event"] for row in archive.detect(news.generate_synthetic_stories(300))
        }
        tuning = archive.tune(
            [
                story | {"label": events[story["id"]]}
                for story in news.generate_synthetic_stories(300)
            ]
        )
    assert (tuning.before, tuning.after, tuning.settings) == (1.0, 1.0, {"weights": {}})


def test_too_few_labeled_stories_raise_input_error():
    with open_archive() as archive, pytest.raises(InputError, match="at least 30"):
        archive.tune(generate_singleton_stories()[:20])
