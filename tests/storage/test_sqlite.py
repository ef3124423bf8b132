"""Behavior specific to the SQLite backend: its files, write lock and query plans."""

import os
import resource
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from rmir.errors import InputError, StoreError
from rmir.index.records import VECTOR
from rmir.storage.assignments import ASSIGNMENT_RECORD, ONLINE_SCORES
from rmir.storage.factory import open_store
from rmir.storage.records import FORMAT_VERSION, StoreState, Summary, Totals
from rmir.story import Story

# Blocks in the middle of an `add_stories` call that exceeds SQLite's page cache.
BLOCKING_WRITER_SCRIPT = """
import sys
from rmir.storage.factory import open_store
from rmir.story import Story

def iter_stories():
    yield from (Story(f"lost{n}", text="x" * 50_000) for n in range(1000))
    print("stalled", flush=True)
    sys.stdin.read()

store = open_store(sys.argv[1])
with store.lock_for_writing():
    store.add_stories([Story("committed")])
    store.add_stories(iter_stories())
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "新闻 ?#%20.db"


@pytest.fixture
def store(path):
    with closing(open_store(path)) as handle:
        yield handle


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def read_files(directory):
    return {file.name: file.read_bytes() for file in directory.iterdir()}


def populate_store(store, count):
    """Write `count` stories to `store`, with one story per event and two events per topic."""
    stories = [Story(f"s{index}", float(index), "Made up") for index in range(count)]
    assignments = np.array(
        [(index, index, index + 1, index // 2 + 1) for index in range(count)], ASSIGNMENT_RECORD
    )
    summaries = [
        Summary(index + 1, "", [], 2, index, index, 1, index, index // 2 + 1, 1)
        for index in range(count)
    ]
    with store.lock_for_writing():
        store.add_stories(stories)
        vectors, online_scores = np.zeros(count, VECTOR), np.zeros(count, ONLINE_SCORES)
        for start in range(0, count, 10):
            batch = (
                column[start : start + 10]
                for column in (stories, vectors, assignments, online_scores)
            )
            store.append_batch(*batch, b"", StoreState(arrivals=min(start + 10, count)))
        store.write_summaries(
            assignments, summaries, summaries[: count // 2], StoreState(arrivals=count)
        )
    store.close()


def test_close_leaves_single_file(path, store):
    populate_store(store, 4)
    assert list(read_files(path.parent)) == [path.name]


def test_reading_missing_store_creates_no_file(path, store):
    with pytest.raises(StoreError, match=r"no store at .*rmir detect FILE"):
        list(store.iter_summaries("event"))
    assert read_files(path.parent) == {}


def test_missing_directory_is_reported_and_not_created(tmp_path):
    store = open_store(tmp_path / "typo" / "a.db")
    with (
        pytest.raises(StoreError, match=r"directory.*typo.*does not exist"),
        store.lock_for_writing(),
    ):
        pass
    assert read_files(tmp_path) == {}


def create_newer_format_store(path):
    populate_store(open_store(path), 2)
    run_sql(path, f"PRAGMA user_version = {FORMAT_VERSION + 1}")


@pytest.mark.parametrize(
    ("create_file", "message"),
    [
        (lambda path: path.write_text("\n"), "not an rmir store"),
        (lambda path: path.write_text('{"text": "news"}\n' * 500), "not an rmir store"),
        (lambda path: run_sql(path, "CREATE TABLE stories (id)"), "not an rmir store"),
        (lambda path: run_sql(path, "PRAGMA journal_mode=WAL; CREATE TABLE t (x)"), "not an rmir"),
        (create_newer_format_store, "newer.*Upgrade rmir"),
    ],
    ids=["one byte", "text", "database", "database with WAL", "newer"],
)
def test_foreign_file_is_rejected_and_not_modified(path, store, create_file, message):
    create_file(path)
    before = read_files(path.parent)
    with pytest.raises(StoreError, match=message):
        store.get_totals()
    with pytest.raises(StoreError, match=message), store.lock_for_writing():
        pass
    assert read_files(path.parent) == before


@pytest.mark.parametrize("script", ["", "PRAGMA journal_mode = WAL"])
def test_store_is_recreated_after_interrupted_creation(path, store, script):
    run_sql(path, script)
    with pytest.raises(StoreError, match="no store"):
        store.get_totals()
    populate_store(store, 2)
    assert store.get_totals().stories == 2


def test_truncated_file_raises_store_error(path, store):
    populate_store(store, 500)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(StoreError, match=r"Cannot use the store .*malformed"):
        list(store.iter_assigned_stories())


def test_writer_does_not_block_readers_and_rolls_back_when_killed(path, store, tmp_path):
    link = tmp_path / "link.db"
    link.symlink_to(path)
    command = [sys.executable, "-c", BLOCKING_WRITER_SCRIPT, link]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        try:
            assert writer.stdout.readline() == b"stalled\n"
            assert store.get_totals().stories == 1
            with (
                pytest.raises(StoreError, match="Another rmir is writing"),
                store.lock_for_writing(),
            ):
                pass
        finally:
            writer.kill()
    with store.lock_for_writing():
        assert list(store.iter_pending_batches(10)) == [[Story("committed")]]
        assert store.add_stories([Story("lost0")]).new_count == 1


def test_open_cursor_reads_snapshot_and_does_not_block_writer(path, store):
    populate_store(store, 1000)
    export = store.iter_assigned_stories()
    next(export)
    with closing(open_store(path)) as writer, writer.lock_for_writing():
        writer.reassign_stories(
            np.array([(999, 999, 1, 1)], ASSIGNMENT_RECORD), {}, StoreState(arrivals=1000)
        )
    assert [assignment.event for _, assignment in export][-1] == 1000
    assert store.get_first_members("event", 1, None) == [0, 999]


def test_write_exceeding_file_size_limit_rolls_back(store):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with store.lock_for_writing():
        store.add_stories([Story("committed")])
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, limits[1]))
        try:
            with pytest.raises(StoreError, match="free space"):
                store.add_stories([Story("large", text="x" * 2**22)])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        store.add_stories([Story("after")])
    assert store.get_totals() == Totals(stories=2, waiting=2, events=0, topics=0)
    assert store.get_story("large") is None


def test_oversized_integers_and_surrogates_are_handled(store):
    populate_store(store, 2)
    assert store.resolve_cluster_id("event", 10**30) == 10**30
    assert store.get_summary("event", 10**30) is None
    assert len(list(store.iter_summaries("event", limit=10**30))) == 2
    with pytest.raises(InputError, match="not valid Unicode"):
        store.get_story("\udcff")


QUERIES = {
    "totals": lambda store: store.get_totals(),
    "by size": lambda store: list(store.iter_summaries("event", limit=5, min_size=2)),
    "by time": lambda store: list(store.iter_summaries("topic", order="time", limit=5)),
    "selective min_size by time": lambda store: list(
        store.iter_summaries("topic", order="time", min_size=3)
    ),
    "of a topic": lambda store: list(store.iter_summaries("event", topic=7, limit=5)),
    "of a topic by time": lambda store: list(store.iter_summaries("event", order="time", topic=7)),
    "summary": lambda store: store.get_summary("topic", store.resolve_cluster_id("topic", 7)),
    "first members": lambda store: store.get_first_members("topic", 7, 5),
    "stories": lambda store: list(
        store.iter_assigned_stories(store.get_sequence_numbers(["s3", "s9"]))
    ),
    "members": lambda store: store.get_members("event", np.array([3, 9])),
    "vectors": lambda store: store.get_vectors(np.array([3, 9])),
    "headlines": lambda store: store.get_headlines(np.array([3, 9])),
    "around": lambda store: store.get_assignments_around(20.0, 5, 10**6),
    "around, with a low bound": lambda store: store.get_assignments_around(8.0, 50, 10),
    "after all times, with a low bound": lambda store: store.get_assignments_around(1e9, 5, 10),
}


def test_query_step_counts_are_independent_of_store_size(tmp_path, monkeypatch):
    steps = []
    connect = sqlite3.connect

    def connect_with_step_counter(*args, **options):
        connection = connect(*args, **options)
        connection.set_progress_handler(lambda: steps.append(1), 1)
        return connection

    def count_steps_by_query(count):
        store = open_store(tmp_path / f"{count}.db")
        populate_store(store, count)
        with monkeypatch.context() as patch, closing(store):
            patch.setattr(sqlite3, "connect", connect_with_step_counter)
            store.get_state()
            for name, run_query in QUERIES.items():
                steps.clear()
                run_query(store)
                yield name, len(steps)

    small, large = dict(count_steps_by_query(50)), dict(count_steps_by_query(2000))
    assert all(small.values())
    assert large == small


def test_listing_does_not_import_slow_dependencies(path, store):
    populate_store(store, 1000)
    code = (
        "import sys; from rmir.storage.factory import open_store;"
        "print(next(open_store(sys.argv[1]).iter_summaries('event')).id,"
        "{'numpy', 'numba', 'elasticsearch', 'filelock'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == "1 set()\n"
