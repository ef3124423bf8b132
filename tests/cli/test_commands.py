"""Output, messages and exit codes of the core commands."""

import subprocess
import sys
from collections import Counter
from importlib.metadata import version
from pathlib import Path

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import filter_sample, load_sample, write_jsonl

from rmir import SAMPLE


@pytest.fixture
def rows():
    """The sample, detected into the default store."""
    return run_cli("detect", SAMPLE, "--out", "-").rows


def list_working_directory():
    return sorted(path.name for path in Path().iterdir())


def test_detect_prints_topics_to_stdout_and_counts_to_stderr():
    run_cli("index", write_jsonl("old.jsonl", load_sample()[:4]))
    result = run_cli(
        "detect", write_jsonl("new.jsonl", [*load_sample()[2:], {"id": "blank", "text": "..."}])
    )
    assert result.status == 0
    assert (
        f"{len(load_sample()) - 3} new, 4 indexed earlier, 2 already there, 1 of them without"
        in result.err
    )
    assert "retrospective pass merged" in result.err
    largest = run_cli("topics", "--json").rows[0]
    assert result.out.splitlines()[2].split()[:2] == [largest["id"], str(largest["size"])]
    assert "already there" not in result.out


def test_online_omits_retrospective_pass_summary():
    result = run_cli("detect", SAMPLE, "--online", "--json")
    assert result.rows == run_cli("topics", "--json", "--limit", 10).rows
    assert "retrospective" not in result.err


def test_out_contains_input_stories_or_else_pending_stories():
    stories, ids = load_sample(), [story["id"] for story in load_sample()]
    run_cli("index", write_jsonl("a.jsonl", stories[:5]))
    input_rows = run_cli("detect", write_jsonl("b.jsonl", stories[3:8]), "--out", "-").rows
    assert [row["id"] for row in input_rows] == ids[3:8]
    run_cli("index", write_jsonl("c.jsonl", stories[6:12]))
    assert [row["id"] for row in run_cli("detect", "--out", "-").rows] == ids[8:12]
    assert run_cli("detect", "--out", "-").rows == []


def test_index_reports_counts_and_leaves_stories_pending():
    run_cli("index", write_jsonl("a.jsonl", load_sample()[:3]))
    assert run_cli("index", write_jsonl("b.jsonl", load_sample()[:5]), "--json").rows == [
        {
            "new": 2,
            "known": 3,
            "updated": 0,
            "waiting": 5,
            "rejected": 0,
            "undated": 0,
            "id_collisions": 0,
        }
    ]
    for result in (run_cli("events"), run_cli("topics"), run_cli("export", "--out", "-")):
        assert (result.status, result.out) == (0, "")
        assert "5 stories waiting" in result.err
    assert "waits for `rmir detect`" in run_cli("show", "sample-01").out


def test_sample_is_not_written_to_default_store():
    result = run_cli("detect", "--sample")
    assert "made up" in result.err
    assert list_working_directory() == ["rmir-sample.db"]
    suggested = result.err.split("Look closer: rmir ")[1].split()
    assert "Keywords" in run_cli(*suggested).out
    assert all("made up" in story["note"] for story in load_sample())


def test_store_options_override_environment_variables(location, monkeypatch):
    monkeypatch.setenv("RMIR_STORE", location.store)
    monkeypatch.setenv("RMIR_PREFIX", location.prefix)
    news = write_jsonl("news.jsonl", filter_sample("Zephyrine"))
    assert run_cli("detect", news).status == 0
    monkeypatch.setenv("RMIR_STORE", "unused.db")
    monkeypatch.setenv("RMIR_PREFIX", "unused")
    topics = run_cli(
        "topics", "--json", "--store", location.store, "--prefix", location.prefix
    ).rows
    assert sum(topic["size"] for topic in topics) == 2


@pytest.mark.parametrize("level", ["event", "topic"])
def test_listings_match_exported_rows(rows, level):
    listed = run_cli(f"{level}s", "--json").rows
    assert {item["id"]: item["size"] for item in listed} == Counter(row[level] for row in rows)
    for item in listed:
        members = [row for row in rows if row[level] == item["id"]]
        assert item["name"] in [row["title"] for row in members]
        assert item["start"] == min(row["time"] for row in members)
        assert item["end"] == max(row["time"] for row in members)
        assert item["sources"] == len({row["source"] for row in members})
        if level == "event":
            assert {row["topic"] for row in members} == {item["topic"]}
        else:
            assert item["events"] == len({row["event"] for row in members})


@pytest.mark.parametrize("command", ["events", "topics"])
def test_listings_sort_and_filter(rows, command):
    by_size, by_time = (
        run_cli(command, "--json").rows,
        run_cli(command, "--json", "--sort", "time").rows,
    )
    assert [cluster["size"] for cluster in by_size] == sorted(
        (cluster["size"] for cluster in by_size), reverse=True
    )
    assert [cluster["end"] for cluster in by_time] == sorted(
        (cluster["end"] for cluster in by_size), reverse=True
    )
    assert run_cli(command, "--json", "--limit", 3).rows == by_size[:3]
    assert run_cli(command, "--json", "--min-size", 3).rows == [
        cluster for cluster in by_size if cluster["size"] >= 3
    ]


def test_truncated_table_reports_total_count(rows):
    count = len({row["event"] for row in rows})
    assert f"Showing 20 of {count} events" in run_cli("events").err
    assert run_cli("events", "--limit", 0).err == ""


def test_show_accepts_topic_event_and_story_ids(rows):
    row = rows[0]
    [topic], [event], [story] = (
        run_cli("show", row[key], "--json").rows for key in ("topic", "event", "id")
    )
    assert [view["kind"] for view in (topic, event, story)] == ["topic", "event", "story"]
    in_topic = run_cli("events", "--topic", row["topic"], "--json").rows
    assert {listed["id"] for listed in in_topic} == {
        member["event"] for member in rows if member["topic"] == row["topic"]
    }
    assert topic["events"] == sorted(in_topic, key=lambda event: event["start"])
    assert event["stories"] == [member for member in rows if member["event"] == row["event"]]
    assert story["story"] == row | {"text": load_sample()[0]["text"]}
    assert story["event"] == event["event"]


def test_show_resolves_story_id_that_resembles_event_id():
    stories = [{"id": "e1", "title": "Otters raid farm"}, {"id": "e99", "title": "Budget passes"}]
    run_cli("detect", write_jsonl("news.jsonl", stories))
    for args, kind in [(["e1"], "event"), (["e1", "--story"], "story"), (["e99"], "story")]:
        assert run_cli("show", *args, "--json").rows[0]["kind"] == kind


@pytest.mark.parametrize("unknown_id", ["e9999", "t0", "e" + "9" * 30, "nothing"])
def test_unknown_id_appears_in_error_message(rows, unknown_id):
    for result in (run_cli("show", unknown_id), run_cli("events", "--topic", unknown_id)):
        assert (result.status, result.out) == (1, "")
        assert repr(unknown_id) in result.err


@pytest.mark.parametrize(
    "args", ["index", "show", "report", "dtect", "events --sort colour", "topics --limit -1"]
)
def test_usage_error_exits_with_2(args):
    result = run_cli(*args.split())
    assert (result.status, result.out) == (2, "")


@pytest.mark.parametrize(
    ("args", "expected_text"),
    [
        ("detect typo.jsonl", "typo.jsonl"),
        ("detect news.jsonl typo.jsonl", "typo.jsonl"),
        ("index news.jsonl typo.jsonl", "typo.jsonl"),
        ("detect", "no store"),
        ("topics", "no store"),
        ("export --out rows.csv", "no store"),
    ],
)
def test_failed_command_creates_no_store(args, expected_text):
    write_jsonl("news.jsonl", load_sample())
    result = run_cli(*args.split())
    assert result.status == 1
    assert expected_text in result.err
    assert list_working_directory() == ["news.jsonl"]


def test_invalid_line_reports_location_and_stores_nothing():
    run_cli("index", write_jsonl("good.jsonl", load_sample()[:1]))
    Path("bad.jsonl").write_text('{"title": "Otters raid farm"}\n{"title": \n')
    result = run_cli("detect", "bad.jsonl")
    assert result.status == 1
    assert "bad.jsonl, line 2" in result.err
    assert run_cli("index", "good.jsonl", "--json").rows[0]["waiting"] == 1


def test_version_option_prints_package_version():
    assert run_cli("--version").out == f"rmir {version('rmir')}\n"


@pytest.mark.parametrize("args", ["--help", "events", "topics", "show e1", "export --out rows.csv"])
def test_read_commands_import_no_heavy_library(rows, args):
    command = [sys.executable, "-X", "importtime", "-m", "rmir", *args.split()]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numba", "nltk", "jieba", "elasticsearch"}
    assert "numpy" not in loaded or args == "show e1"  # near duplicates come from the vectors
