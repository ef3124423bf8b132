"""The selection, order and content of a briefing. All stories are made up."""

import subprocess
import sys
from datetime import UTC, datetime

import pandas as pd
import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.coverage import detect_clusters, generate_coverage
from support.news import load_sample

import rmir


def retitle(stories, title):
    return [story | {"title": title} for story in stories]


def get_subjects(briefing):
    return [entry.story_id.split("-")[0] for entry in briefing]


def test_events_rank_by_independent_sources_in_the_period(location):
    with rmir.open(location.store, location.prefix) as archive:
        detect_clusters(
            archive,
            [generate_coverage("flood", 9, "ABCDEFGHIJKL")],
            [generate_coverage("quake", 10, "ABCDE")],
            [generate_coverage("wire", 10, "ABCDEFGH", duplicates=True)],
            [generate_coverage("blog", 10, "Z" * 9)],
            [
                [
                    *generate_coverage("strike", 9, "ABCDEFGHIJ"),
                    *retitle(generate_coverage("strike", 10, "ABB"), "strike ends"),
                ]
            ],
        )
        briefing = archive.build_briefing()
        assert [
            (entry.status, entry.independent_source_count, entry.source_count, entry.story_count)
            for entry in briefing
        ] == [("new", 5, 5, 5), ("continuing", 2, 2, 3), ("new", 1, 8, 8), ("new", 1, 1, 9)]
        assert get_subjects(briefing) == ["quake", "strike", "wire", "blog"]
        assert (briefing.end, briefing.story_count) == (datetime(2026, 3, 10, 12, tzinfo=UTC), 25)

        strike = briefing[1]
        assert (strike.title, strike.sources) == ("strike ends", ["B", "A"])
        assert (strike.first_source, strike.first_time.day) == ("J", 9)
        assert [(item.event, item.time.day) for item in strike.earlier] == [(strike.event, 9)]
        assert strike.earlier[0].title != strike.title

        assert get_subjects(archive.build_briefing(at="2026-03-09")) == ["flood", "strike"]
        assert get_subjects(archive.build_briefing(window=2, limit=2)) == ["flood", "strike"]
        assert archive.build_briefing(at="2026-03-05") == []
        # J reported the strike only before the period.
        assert get_subjects(archive.build_briefing(source=["z", "J"])) == ["blog"]
        [entry] = archive.build_briefing(query="quake", source="D")
        assert (entry.story_id, entry.source_count) == ("quake-10-3", 5)


def test_one_topic_gets_a_fifth_of_the_entries():
    war_events = [generate_coverage(f"war{letter}", 2, "ABCDEF") for letter in "abcd"]
    war_events = [[story | {"text": f"{story['text']} war"} for story in e] for e in war_events]
    with rmir.open() as archive:
        detect_clusters(archive, war_events, [generate_coverage("cub", 2, "AB")])
        assert [name[:3] for name in get_subjects(archive.build_briefing())] == [
            "war",
            "war",
            "cub",
        ]
        assert len(archive.build_briefing(limit=None)) == 5
        assert len(archive.build_briefing(query="war")) == 4


def test_stories_without_sources_rank_by_count():
    with rmir.open() as archive:
        detect_clusters(
            archive,
            [generate_coverage("cub", 2, [""] * 2)],
            [generate_coverage("quake", 2, [""] * 4)],
            [generate_coverage("wire", 2, [""] * 6, duplicates=True)],
        )
        briefing = archive.build_briefing()
    assert get_subjects(briefing) == ["quake", "cub", "wire"]
    assert {entry.source_count for entry in briefing} == {0}


def test_stray_early_member_is_not_the_first_report():
    stray = {"id": "stray", "time": "2026-03-08T20:00Z", "title": "Otters raid farm", "source": "S"}
    with rmir.open() as archive:
        [event_id] = detect_clusters(archive, [[*generate_coverage("quake", 9, "ABCDE"), stray]])
        [entry] = archive.build_briefing(window=0.25)
        assert (entry.status, entry.first_source, entry.earlier) == ("new", "E", [])
        assert archive.show(event_id).episode.first["id"] == "quake-9-4"


def test_every_sample_entry_is_taken_from_stories_of_its_period():
    stories = {story["id"]: story for story in load_sample()}
    with rmir.open() as archive:
        rows = list(archive.detect(stories.values()))
        for day in (f"2026-03-{day:02}" for day in range(2, 12)):
            day_rows = [row for row in rows if row["time"].startswith(day)]
            briefing = archive.build_briefing(at=day, limit=None)
            assert {entry.event for entry in briefing} == {row["event"] for row in day_rows}
            for entry in briefing:
                members = {row["id"]: row for row in day_rows if row["event"] == entry.event}
                assert entry.title == members[entry.story_id]["title"]
                assert entry.story_count == len(members)
                assert entry.source_count == len({row["source"] for row in members.values()})
                assert entry.summary
                assert all(quote.story in members for quote in entry.quotes)
                assert all(quote.text in stories[quote.story]["text"] for quote in entry.quotes)
                assert all(earlier.time < briefing.start for earlier in entry.earlier)
        chinese = archive.build_briefing(window=30, lang="zh")
        assert chinese
        assert not any(entry.title.isascii() for entry in chinese)
        assert list(pd.DataFrame(chinese)["event"]) == [entry.event for entry in chinese]


def test_dates_refer_to_days_of_the_display_zone():
    story = {"id": "late", "time": "2026-03-05T20:00Z", "title": "Otters raid farm"}
    with rmir.open() as archive:
        archive.detect(story)
        assert archive.build_briefing(at="2026-03-05", timezone="Asia/Shanghai") == []
        [entry] = archive.build_briefing(at="2026-03-06", timezone="Asia/Shanghai")
    assert entry.time.isoformat() == "2026-03-06T04:00:00+08:00"


def test_command_prints_text_and_json():
    run_cli("detect", rmir.SAMPLE)
    rows = run_cli("briefing", "--at", "2026-03-04", "--json").rows
    assert {"event", "topic", "status", "title", "summary", "url", "story_id"} <= rows[0].keys()
    text = run_cli("briefing", "--at", "2026-03-04").out
    assert text.startswith("2026-03-04 00:00 to 2026-03-05 00:00 UTC")
    assert all(row["title"] in text for row in rows)
    assert len(run_cli("briefing", "--window", "30", "--json").rows) == 10
    assert len(run_cli("briefing", "--window", "30", "--limit", "0", "--json").rows) > 10
    assert "No event in this period" in run_cli("briefing", "--at", "2020-01-01").err


def test_command_does_not_import_numba():
    run_cli("detect", rmir.SAMPLE)
    code = "import rmir, sys; assert rmir.open().build_briefing(out='a.html'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "rmir.briefing.rendering" in modules
    assert "numba" not in modules


def test_undated_store_has_an_empty_briefing():
    with rmir.open() as archive:
        archive.detect({"title": "Otters raid farm"})
    result = run_cli("briefing", "--out", "briefing.atom")
    assert (result.status, "No story has a time" in result.err) == (0, True)


@pytest.mark.parametrize(
    ("args", "expected_message"),
    [
        ("--window 0", "more than 0"),
        ("--at soon", "is not a time"),
        ("--out briefing.pdf", ".md or .html or .atom"),
        ("--out briefing.md --language fr", "en or zh"),
    ],
)
def test_invalid_option_raises_usage_error(args, expected_message):
    run_cli("detect", rmir.SAMPLE)
    result = run_cli("briefing", *args.split())
    assert (result.status, expected_message in " ".join(result.err.split())) == (2, True)
