"""Input types, results and argument validation of `Archive`."""

from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pytest
from support.command import isolated_directory  # noqa: F401
from support.news import load_sample, write_jsonl

import rmir

INPUT_FACTORIES = {
    "name": lambda: str(rmir.SAMPLE),
    "paths": lambda: [
        write_jsonl("a.jsonl", load_sample()[:9]),
        Path(write_jsonl("b.jsonl", load_sample()[9:])),
    ],
    "glob": lambda: rmir.SAMPLE.parent.glob("sample.jsonl"),
    "dicts": load_sample,
    "generator": lambda: iter(load_sample()),
    "frame": lambda: pd.DataFrame(load_sample()),
}


@pytest.mark.parametrize("form", INPUT_FACTORIES)
def test_all_input_types_give_identical_rows(form):
    with rmir.open("a.db") as archive, rmir.open("b.db") as reference:
        assert list(archive.detect(INPUT_FACTORIES[form]())) == list(reference.detect(rmir.SAMPLE))


def test_result_converts_to_dataframe_after_close_and_chdir(monkeypatch):
    with rmir.open("news.db") as archive:
        detection = archive.detect(load_sample())
    Path("subdirectory").mkdir()
    monkeypatch.chdir("subdirectory")
    assert list(pd.DataFrame(detection)["id"]) == [story["id"] for story in load_sample()]


def test_times_are_aware_datetimes_or_none():
    stories = [{"title": "Otters raid farm", "time": "1906-04-18"}, {"title": "Budget passes"}]
    with rmir.open() as archive:
        archive.detect(stories)
        starts = [event.start for event in archive.events(sort="time")]
    assert starts == [datetime(1906, 4, 18, tzinfo=UTC), None]


def test_export_counts_pending_stories():
    with rmir.open() as archive:
        archive.detect(load_sample()[:3])
        archive.index(load_sample()[:5])
        export = archive.export()
    assert (export.stories, export.waiting, len(list(export))) == (3, 2, 3)


def test_out_does_not_overwrite_input_from_iterator():
    write_jsonl("a.jsonl", load_sample()[:2])
    write_jsonl("b.jsonl", load_sample()[2:4])
    with rmir.open() as archive, pytest.raises(rmir.UsageError, match="one of the inputs"):
        archive.detect(iter(sorted(Path().glob("*.jsonl"))), out="b.jsonl")


@pytest.mark.parametrize("options", [{"sort": "colour"}, {"limit": -1}, {"limit": 0}])
def test_invalid_listing_options_raise_usage_error(options):
    with rmir.open() as archive, pytest.raises(rmir.UsageError):
        archive.topics(**options)
