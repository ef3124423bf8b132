"""A story dated far from all others changes no listing, chart or default time."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import load_sample

import rmir
from rmir.storage.factory import open_store
from rmir.story import Story

LISTINGS = [
    {"sort": "heat", "window": 7, "limit": 5},
    {"since": "7d"},
    {"sort": "time", "limit": 5},
]


def create_story(story_id, year, title):
    return Story(story_id, datetime(year, 1, 1, tzinfo=UTC).timestamp(), title)


def add_unchecked(stories, store="rmir.db", prefix="rmir"):
    """Store `stories` with their times, as 0.1.0 did. Readers now drop placeholder dates."""
    with closing(open_store(store, prefix)) as opened, opened.lock_for_writing():
        opened.add_stories(stories)


def read_results(archive):
    return (
        [archive.events(**options) for options in LISTINGS],
        [archive.topics(**options) for options in LISTINGS],
        replace(archive.timeline(), outliers=0),
        archive.build_briefing(),
        [row["id"] for row in archive.export(since="3d")],
    )


def test_outliers_change_no_result(location):
    outliers = [
        create_story("past", 1970, "Otters raid trout hatchery"),
        create_story("future", 2099, "Potters abandon kilns"),
    ]
    with rmir.open(location.store, location.prefix) as archive:
        archive.detect(load_sample(), online=True)
        expected = read_results(archive)
        add_unchecked(outliers, location.store, location.prefix)
        archive.detect(online=True)
        assert read_results(archive) == expected
        assert archive.timeline().outliers == 2
        assert "Not charted: 2 stories dated far" in archive.report().text
        assert [event.name for event in archive.events(since="2099")] == [outliers[1].title]
        assert [event.name for event in archive.events(until="1999")] == [outliers[0].title]
        assert [entry.story_id for entry in archive.build_briefing(at="2099-01-01")] == ["future"]


@pytest.mark.parametrize("year", [1970, 2099])
def test_outlier_in_an_event_changes_neither_its_dates_nor_its_first_report(year):
    with rmir.open() as archive:
        archive.detect(load_sample())
        before = archive.show(archive.show("sample-01").event.id)
        add_unchecked([create_story("outlier", year, "Velmora earthquake")])
        archive.detect(online=True)
        if archive.show("outlier").event.id != before.event.id:
            archive.move("outlier", to=before.event.id)
        after = archive.show(before.event.id)
        [listed] = [event for event in archive.events() if event.id == before.event.id]
    for event in (after.event, listed):
        assert (event.start, event.end) == (before.event.start, before.event.end)
        assert event.timeline == before.event.timeline
    assert after.episode.first["id"] == before.episode.first["id"]
    assert "1 story is dated far from all others" in run_cli("topics").err


@pytest.mark.parametrize("years", [range(1990, 2020, 3), range(2090, 2100), [2001, 2020]])
def test_sparse_or_future_archive_has_no_outliers(years):
    add_unchecked([create_story(str(year), year, f"Census {year}") for year in years])
    with rmir.open() as archive:
        archive.detect()
        timeline = archive.timeline()
    assert (timeline.outliers, sum(timeline.counts)) == (0, len(years))
