"""Burst scores, listing filters and timelines, on made-up stories with known expected values."""

import math
import random
from datetime import UTC, date, datetime, timedelta

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.coverage import detect_clusters, generate_coverage
from support.news import generate_synthetic_stories, load_sample, write_jsonl

import rmir
from rmir.storage.sqlite import clusters as sqlite_clusters


def generate_month():
    stories = [
        story for day in range(1, 21) for story in generate_coverage("recurring", day, "ABCDEFGH")
    ]
    stories += generate_coverage("flood", 10, "ABCDEFG")
    stories += generate_coverage("quake", 20, "ABCDE")
    stories += generate_coverage("advert", 20, "Z" * 30, duplicates=True)
    return [*stories, {"id": "undated", "title": "台风登陆沿海城市", "source": "新华社"}]


def get_subjects(clusters):
    return [cluster.name.split()[0] for cluster in clusters]


def test_listings_apply_heat_filters_and_timelines(location):
    with rmir.open(location.store, prefix=location.prefix) as archive:
        archive.detect(generate_month())
        by_heat = archive.topics(sort="heat")
        # Five publishers, zero baseline: (5 - 0) / sqrt(1 + 0) - 1.
        assert (get_subjects(by_heat)[0], by_heat[0].heat, by_heat[0].recent) == ("quake", 4, 5)
        assert [topic.heat for topic in by_heat[1:]] == [0] * (archive.totals().topics - 1)
        assert get_subjects(event for event in archive.events(sort="heat") if event.heat) == [
            "quake"
        ]
        assert archive.topics(sort="heat", limit=2) == by_heat[:2]

        earlier_listing = archive.topics(sort="heat", at="2026-03-10")
        assert (get_subjects(earlier_listing)[0], earlier_listing[0].heat) == ("flood", 6)
        assert set(get_subjects(earlier_listing)) == {"flood", "recurring"}
        assert get_subjects(archive.topics(sort="heat", window=11, min_size=6, limit=3)).count(
            "flood"
        )

        assert get_subjects(archive.topics(source="z")) == ["advert"]
        assert set(get_subjects(archive.topics(source=["Z", "H"]))) == {"advert", "recurring"}
        assert archive.topics(source="nobody") == archive.topics(source="Z", lang="zh") == []
        assert [topic.languages for topic in archive.topics(lang="zh-CN", sort="time")] == [["zh"]]
        assert archive.topics(since="2026-03-05T13:00", until="2026-03-05T23:00") == []
        day = date(2026, 3, 10)
        assert set(get_subjects(archive.topics(since=day, until=day))) == {"flood", "recurring"}
        assert set(get_subjects(archive.topics(since="2d"))) == {"quake", "advert", "recurring"}

        assert all(
            sum(topic.timeline) == topic.size and topic.timeline[-1]
            for topic in by_heat
            if topic.start
        )
        store_timeline = archive.timeline(20)
        assert store_timeline.counts == [8] * 9 + [15] + [8] * 9 + [43]
        assert (store_timeline.start, store_timeline.undated) == (
            datetime(2026, 3, 1, tzinfo=UTC),
            1,
        )

        new_stories = [
            *generate_coverage("quake", 21, "FG"),
            *generate_coverage("strike", 21, "AB"),
        ]
        for _ in range(2):  # Detection is idempotent.
            archive.detect(new_stories)
            assert get_subjects(archive.topics(new=True)) == ["strike"]
        assert "strike" in get_subjects(archive.events(new=True))
        assert all(event.start.day == 21 for event in archive.events(new=True))


@pytest.mark.parametrize("days", [[1, 8, 15], [2, 3, 4, 5, 6, 9, 10, 11, 12, 13, 16]])
def test_periodic_topics_have_zero_heat(days):
    with rmir.open("news.db") as archive:
        archive.detect(
            [story for day in days for story in generate_coverage("recurring", day, "ABCDEFGH")]
        )
        assert [topic.heat for topic in archive.topics()] == [0]


def test_heat_is_relative_to_topic_baseline():
    with rmir.open("news.db") as archive:
        baseline_stories = [
            story for day in range(1, 9) for story in generate_coverage("strike", day, "ABC")
        ]
        archive.detect([*baseline_stories, *generate_coverage("strike", 9, "ABCDEFGHIJK")])
        assert [topic.heat for topic in archive.topics()] == [(11 - 3) / math.sqrt(1 + 3) - 1]


def test_new_development_in_a_running_topic_is_hot(location):
    daily_events = [generate_coverage(f"day{day}", day, "ABCDEFGHIJKL") for day in range(1, 8)]
    market_reports = [generate_coverage("markets", day, "ABCDEFGH") for day in (6, 7, 8)]
    with rmir.open(location.store, location.prefix) as archive:
        detect_clusters(
            archive,
            [*daily_events, generate_coverage("ceasefire", 8, "ABCDEFGHIJ")],
            [generate_coverage("cub", 8, "ABC")],
            market_reports,
        )
        for clusters in (archive.events(sort="heat", limit=3), archive.topics(sort="heat")):
            assert get_subjects(clusters) == ["ceasefire", "cub", "markets"]
            assert [(cluster.heat, cluster.source_count) for cluster in clusters] == [
                (9, 10),
                (2, 3),
                (0, 8),
            ]


def test_period_listing_has_the_headline_and_counts_of_the_period():
    with rmir.open() as archive:
        detect_clusters(
            archive,
            [generate_coverage("quake", 1, "ABCDEFG"), generate_coverage("inquiry", 5, "AAB")],
            [generate_coverage("strike", 5, "ABCD")],
        )
        assert get_subjects(archive.topics()) == ["quake", "strike"]
        topics = archive.topics(since="2026-03-05")
    assert get_subjects(topics) == ["strike", "inquiry"]
    assert [(topic.story_count, topic.source_count, topic.size) for topic in topics] == [
        (4, 4, 4),
        (3, 2, 10),
    ]
    assert "of 10" in run_cli("topics", "--since", "2026-03-05").out


def test_explicit_language_overrides_script_detection():
    with rmir.open("news.db") as archive:
        archive.detect([{"title": "Tremblement de terre au Chili", "lang": "fr-FR"}])
        assert (len(archive.events(lang="FR")), archive.events(lang="English")) == (1, [])


@pytest.mark.parametrize("max_selective", [0, 10**6])
def test_filters_match_brute_force_under_both_query_plans(max_selective, monkeypatch):
    monkeypatch.setattr(sqlite_clusters, "_MAX_SELECTIVE_SUMMARIES", max_selective)
    monkeypatch.setattr(sqlite_clusters, "_MAX_SELECTIVE_STORIES", max_selective)
    rng = random.Random(3)
    with rmir.open("news.db") as archive:
        stories = [
            story | {"source": f"{index // 60}{rng.choice('abc')}"}
            for index, story in enumerate(generate_synthetic_stories(300))
        ]
        rows = list(archive.detect(stories))
        for _ in range(40):
            since = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(minutes=rng.randrange(3000))
            until = since + timedelta(minutes=rng.choice([5, 60, 2000]))
            source, sort = rng.choice(stories)["source"], rng.choice(["size", "heat", "time"])
            for level, list_clusters in (("event", archive.events), ("topic", archive.topics)):
                in_period = {
                    row[level]
                    for row in rows
                    if since <= datetime.fromisoformat(row["time"]) <= until
                }
                from_source = {row[level] for row in rows if row["source"] == source}
                clusters = list_clusters(sort=sort, since=since, until=until)
                assert sorted(cluster.id for cluster in clusters) == sorted(in_period)
                assert list_clusters(sort=sort, since=since, until=until, limit=2) == clusters[:2]
                assert {
                    cluster.id for cluster in list_clusters(sort=sort, source=source)
                } == from_source


@pytest.mark.parametrize("bins", [1, 2, 7, 60, 1000])
def test_last_bin_contains_newest_story(bins):
    with rmir.open("news.db") as archive:
        archive.detect(load_sample())
        timeline, newest = archive.timeline(bins), max(topic.end for topic in archive.topics())
    width = (timeline.end - timeline.start) / len(timeline.counts)
    assert sum(timeline.counts) == len(load_sample())
    assert len(timeline.counts) <= bins
    assert timeline.counts[-1]
    assert timeline.end - width <= newest < timeline.end


def test_cli_table_shows_heat_and_sparkline():
    run_cli("detect", write_jsonl("news.jsonl", generate_month()))
    table = run_cli("topics", "--sort", "heat").out
    assert table.splitlines()[2].split()[1:3] == ["5", "4.0"]
    assert "█··█··█··█·█" in table  # five stories, a minute apart
    assert "Nothing is growing" in run_cli("events", "--sort", "heat", "--at", "2026-03-15").err
    assert len(run_cli("topics", "--until", "2026年3月9日", "--json").rows) == 1
    assert len(run_cli("topics", "--since", "2026-03", "--until", "2026", "--json").rows) == 4


@pytest.mark.parametrize(
    ("args", "expected_message"),
    [
        ("--at soon", "is not a time"),
        ("--since 03/05/2026", "day or the month first"),
        ("--since 2026-04 --until 2026-03", "ends before it starts"),
        ("--window 0", "more than 0"),
        ("--window nan", "more than 0"),
    ],
)
def test_invalid_listing_option_raises_usage_error(args, expected_message):
    run_cli("detect", rmir.SAMPLE)
    result = run_cli("topics", *args.split())
    assert result.status == 2
    assert expected_message in " ".join(result.err.split())
