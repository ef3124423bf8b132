"""The documented guarantees: deterministic results, stable ids and idempotent input."""

import re
import sqlite3
from contextlib import closing
from itertools import batched, pairwise
from pathlib import Path

import pytest
from support.command import isolated_directory, run_cli, run_cli_process  # noqa: F401
from support.news import DAY, generate_synthetic_stories, load_sample, write_jsonl

import rmir
from rmir.index.records import WINDOW_SIZE
from rmir.storage.records import FORMAT_VERSION


def dump_archive(archive):
    return list(archive.export(text=True)), archive.events(), archive.topics()


def detect_in_runs(runs, store, prefix=None, *, online=True):
    """Detect each story list in `runs`, reopening `store` each time; return its final contents."""
    for stories in runs:
        with rmir.open(store, prefix) as archive:
            archive.detect(stories, online=online)
    with rmir.open(store, prefix) as archive:
        return dump_archive(archive)


# The result depends on the stories and their order only.


@pytest.mark.parametrize("batch_size", [1, 7])
def test_batch_size_and_restarts_do_not_change_result(batch_size):
    batches = batched(load_sample(), batch_size, strict=False)
    assert detect_in_runs(batches, "parts.db") == detect_in_runs([load_sample()], "whole.db")


def test_batch_size_and_restarts_do_not_change_result_beyond_window():
    stems = ("zorv", "quil", "brant", "mek", "tosk", "velp")
    originals = [
        {"id": f"original-{number}", "title": " ".join(f"{stem}{letter}x" for stem in stems)}
        for number, letter in enumerate("bcdfghjk")
    ]
    filler = [
        {"id": f"filler-{number}", "title": f"w{number // 4}x w{number // 8}y"}
        for number in range(WINDOW_SIZE + 1 - len(originals))
    ]
    # Reversed, so that repeat i follows its original by WINDOW_SIZE + 8 - 2 * i stories.
    repeats = [story | {"id": f"repeat-{number}"} for number, story in enumerate(originals)][::-1]
    stories = [*originals, *filler, *repeats]
    boundaries = [0, WINDOW_SIZE - 3, WINDOW_SIZE + 2, WINDOW_SIZE + 4, WINDOW_SIZE + 5, None]
    runs = [stories[start:stop] for start, stop in pairwise(boundaries)]

    expected = detect_in_runs([stories], "whole.db")
    assert detect_in_runs(runs, "parts.db") == expected
    events = {row["id"]: row["event"] for row in expected[0]}
    joined = [events[f"repeat-{number}"] == events[f"original-{number}"] for number in range(8)]
    assert joined == [False] * 4 + [True] * 4


def test_thread_count_does_not_change_result():
    write_jsonl("news.jsonl", generate_synthetic_stories(600))
    single_threaded, multi_threaded = (
        run_cli_process(
            "detect", "news.jsonl", "--out", "-", "--store", threads, RMIR_THREADS=threads
        ).rows
        for threads in "12"
    )
    assert len(single_threaded) == 600
    assert single_threaded == multi_threaded


@pytest.mark.parametrize("online", [True, False])
def test_backend_does_not_change_result(location, online):
    stories = generate_synthetic_stories(120)
    runs = [stories[:70], stories[70:] + load_sample()]
    actual = detect_in_runs(runs, location.store, location.prefix, online=online)
    assert actual == detect_in_runs(runs, "reference.db", online=online)


def test_run_sorts_by_time_with_ties_and_undated_stories_in_input_order():
    times = {"late": 3 * DAY, "undated": None, "tie-z": 2 * DAY, "tie-a": 2 * DAY, "early": DAY}
    stories = [
        {"id": name, "time": time and 1e9 + time, "title": "Harbour news"}
        for name, time in times.items()
    ]
    with rmir.open() as archive:
        order = [row["id"] for row in archive.detect(stories, online=True)]
    assert order == ["early", "tie-z", "tie-a", "late", "undated"]


# An id is never reused, and always resolves.


def test_merged_ids_resolve_to_canonical_ids_and_are_not_reused(location):
    stories = generate_synthetic_stories(200)
    with rmir.open(location.store, location.prefix) as archive:
        before = list(archive.detect(stories, online=True))
        refinement = archive.detect()
        after = list(archive.export())
        merged_ids = {row["event"] for row in before} - {row["event"] for row in after}
        assert len(merged_ids) == refinement.merged_events > 0

        for level in ("event", "topic"):
            current_ids = {row[level] for row in after}
            for old_id in {row[level] for row in before}:
                view = archive.show(old_id, limit=1)
                canonical_id = getattr(view, level).id
                if old_id in current_ids:
                    assert (canonical_id, view.merged_from) == (old_id, None)
                else:
                    successor_ids = {
                        row_after[level]
                        for row_before, row_after in zip(before, after, strict=True)
                        if row_before[level] == old_id
                    }
                    assert canonical_id in successor_ids
                    assert view.merged_from == old_id

        [new_row] = archive.detect({"title": "Volcano erupts on the island of Skarrow"})
        assert new_row["event"] not in {row["event"] for row in before + after}
        assert new_row["topic"] not in {row["topic"] for row in before + after}


def test_show_reports_merged_id():
    path = write_jsonl("news.jsonl", generate_synthetic_stories(200))
    before = run_cli("detect", path, "--online", "--out", "-").rows
    run_cli("detect")
    current_ids = {event["id"] for event in run_cli("events", "--json").rows}
    old_id = min({row["event"] for row in before} - current_ids)
    result = run_cli("show", old_id, "--json")
    [view] = result.rows
    assert view["event"]["id"] in current_ids
    assert f"{old_id} was merged into {view['event']['id']}" in result.err


def test_refinement_preserves_novelty_and_first():
    with rmir.open() as archive:
        before = [
            (row["novelty"], row["first"])
            for row in archive.detect(generate_synthetic_stories(200), online=True)
        ]
        assert archive.detect().merged_events > 0
        assert [(row["novelty"], row["first"]) for row in archive.export()] == before


# Adding the same file twice changes nothing.


def test_adding_same_file_is_idempotent(location):
    with rmir.open(location.store, location.prefix) as archive:
        rows = list(archive.detect(rmir.SAMPLE))
        before = dump_archive(archive)
        repeated = archive.detect(rmir.SAMPLE)
        assert (repeated.new, repeated.known, repeated.processed) == (0, len(load_sample()), 0)
        assert (repeated.merged_events, repeated.merged_topics, repeated.moved_stories) == (0, 0, 0)
        assert list(repeated) == rows
        assert dump_archive(archive) == before


def test_missing_id_is_derived_from_content():
    stories_without_ids = [
        {"title": story["title"], "text": story["text"]} for story in load_sample()[:5]
    ]
    with rmir.open("first.db") as first_archive, rmir.open("second.db") as second_archive:
        ids = {row["title"]: row["id"] for row in first_archive.detect(stories_without_ids)}
        assert len(set(ids.values())) == 5
        assert {
            row["title"]: row["id"] for row in second_archive.detect(stories_without_ids[::-1])
        } == ids
        assert first_archive.detect(write_jsonl("news.jsonl", stories_without_ids)).new == 0


# The store records its format version and settings, and contains no pickle.


def test_store_persists_and_enforces_settings(location):
    settings = {"method": "paper", "k": 7, "threshold": 0.25}  # none is a default
    stories = load_sample()
    with rmir.open(location.store, location.prefix) as archive:
        archive.detect(stories[:3], settings=settings)
    with rmir.open(location.store, location.prefix) as archive:
        assert archive.detect(stories[3:6]).threshold == 0.25
        with pytest.raises(rmir.UsageError):
            archive.detect(stories[6:9], settings=settings | {"k": 8})
        stored_settings = archive.info().settings
        assert {name: stored_settings[name] for name in settings} == settings
        assert archive.totals().stories == 6


def test_cli_rejects_newer_format_without_modifying_store():
    run_cli("index", rmir.SAMPLE)
    with closing(sqlite3.connect("rmir.db")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (FORMAT_VERSION,)
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = Path("rmir.db").read_bytes()
    for command in ("detect", "events"):
        result = run_cli(command)
        assert result.status == 1
        assert "Upgrade rmir" in result.err
    assert Path("rmir.db").read_bytes() == before


def test_source_does_not_use_pickle():
    sources = list(Path(rmir.__file__).parent.rglob("*.py"))
    pickle_pattern = re.compile(
        r"(import|from) (\w*pickle|marshal|shelve|joblib)\b|allow_pickle=True"
    )
    assert sources
    assert [
        path for path in sources if pickle_pattern.search(path.read_text(encoding="utf-8"))
    ] == []
