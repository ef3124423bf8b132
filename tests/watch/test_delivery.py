"""Which alerts `rmir watch` emits, and how it resumes, with made-up stories."""

import json
import os
import subprocess
import sys
from pathlib import Path

from support import news
from support.command import isolated_directory, run_cli  # noqa: F401

import rmir

# Prints each alert, and is killed while it handles the alert at the given index.
KILLED_CONSUMER = """
import json, os, signal, sys, rmir
store, prefix, kill_index = sys.argv[1:]
for index, alert in enumerate(rmir.open(store, prefix).watch("news.jsonl", all=True, once=True)):
    print(json.dumps([alert.id, alert.track]), flush=True)
    if index == int(kill_index):
        os.kill(os.getpid(), signal.SIGKILL)
"""


def create_quake_track(store="rmir.db", prefix=None):
    """Store the first quake story, track it, and write the later stories to news.jsonl."""
    stories = sorted(news.load_sample(), key=lambda story: story["time"])
    Path("news.jsonl").write_text("".join(f"{json.dumps(story)}\n" for story in stories[1:]))
    with rmir.open(store, prefix) as archive:
        archive.detect(stories[:1])
        archive.track("quake", stories[0]["id"])


def watch_once(*arguments):
    return run_cli("watch", *arguments, "--once", "--json")


def test_sigkill_loses_no_alert_and_repeats_only_alert_in_flight(location):
    create_quake_track("unbroken.db")
    rows = watch_once("news.jsonl", "--all", "--store", "unbroken.db").rows
    expected = [[row["id"], row["track"]] for row in rows]
    # The kill falls between a story's own alert and its track alert.
    kill_index = [index for index, (_, track) in enumerate(expected) if track][2] - 1
    create_quake_track(location.store, location.prefix)
    process = subprocess.run(
        [sys.executable, "-c", KILLED_CONSUMER, location.store, location.prefix, str(kill_index)],
        capture_output=True,
        env=os.environ | {"PYTHONPATH": str(Path(rmir.__file__).parents[1])},
    )
    assert list(map(json.loads, process.stdout.splitlines())) == expected[: kill_index + 1]
    arguments = "news.jsonl", "--all", "--store", location.store, "--prefix", location.prefix
    rows = watch_once(*arguments).rows
    assert [[row["id"], row["track"]] for row in rows] == expected[kill_index:]
    assert watch_once(*arguments).rows == []


def test_tracks_only_prints_matches_at_saved_threshold():
    create_quake_track("all.db")
    run_cli("track", "quake", "--threshold", 0, "--store", "all.db")
    all_rows = watch_once("news.jsonl", "--tracks-only", "--store", "all.db").rows
    assert [row["kind"] for row in all_rows] == ["track"] * (len(news.load_sample()) - 1)
    threshold = sorted(row["score"] for row in all_rows)[-2]
    expected_ids = [row["id"] for row in all_rows if row["score"] >= threshold]
    assert any(0.5 <= row["score"] < threshold for row in all_rows)

    create_quake_track()
    run_cli("track", "quake", "--threshold", threshold)
    assert [row["id"] for row in watch_once("news.jsonl", "--tracks-only").rows] == expected_ids
    assert [row["id"] for row in run_cli("track", "quake", "--json").rows] == expected_ids
    assert run_cli("track", "--json").rows[0]["threshold"] == threshold


def test_tracks_only_reports_missing_tracks_and_conflicting_options():
    Path("news.csv").write_text("id,title\na,Harbour crane falls\n")
    result = watch_once("news.csv", "--tracks-only")
    assert result.rows == [] and "no tracks" in result.err
    assert watch_once("news.csv", "--tracks-only", "--all").status == 2


def test_once_reads_unterminated_csv_row_and_rereads_it_if_continued():
    def append_and_watch(text):
        with Path("news.csv").open("a") as file:
            file.write(text)
        modified_at = Path("news.csv").stat().st_mtime - 5  # past the debounce interval
        os.utime("news.csv", (modified_at, modified_at))
        result = watch_once("news.csv", "--all")
        return [row["id"] for row in result.rows], result.err

    first_rows = "id,title\na,Harbour crane falls\nb,Ferry crews end their long strike over"
    assert append_and_watch(first_rows) == (["a", "b"], "")
    assert append_and_watch("") == ([], "")
    ids, stderr = append_and_watch(' pay\nc,"Museum\nreopens')
    assert ids == [] and "incomplete" in stderr
    assert append_and_watch(' today"') == (["c"], "")
    titles = [row["title"].split()[-1] for row in run_cli("export", "--out", "-").rows]
    assert titles == ["falls", "pay", "today"]
