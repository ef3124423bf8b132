"""Backup and restore, by `rmir copy` and by copying the file. All stories are made up."""

import json
import resource
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path, PureWindowsPath

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import load_sample, write_jsonl

import rmir
from rmir.progress import Progress
from rmir.storage.sqlite.files import to_file_uri

STORIES = load_sample()

# Commits a story, and is killed while it holds the lock.
KILLED_WRITER_SCRIPT = """
import os, signal, sys
from rmir.storage.factory import open_store
from rmir.story import Story

store = open_store(*sys.argv[1:])
with store.lock_for_writing():
    store.add_stories([Story("after-backup", text="Made up")])
    store.put_metadata("test", "key", 1)
    os.kill(os.getpid(), signal.SIGKILL)
"""


def run_killed_writer(*location):
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER_SCRIPT, *location]).returncode == -9


def export_store(*location):
    with rmir.open(*location) as archive:
        return list(archive.export(text=True)), archive.events(), archive.totals()


def create_store(*location):
    with rmir.open(*location) as archive:
        archive.detect(STORIES[:30])
    return export_store(*location)


def list_files():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize("backend", ["sqlite_location", "server_location"])
def test_documented_restore_recovers_backup_after_kill(backend, request):
    store_location = request.getfixturevalue(backend)
    location = store_location.store, store_location.prefix
    expected = create_store(*location)
    store_options = "--store", location[0], "--prefix", location[1]
    assert run_cli("copy", "backup.db", *store_options).status == 0
    run_killed_writer(*location)

    assert run_cli("remove", "--all", "--yes", *store_options).status == 0
    restore = run_cli("copy", location[0], "--to-prefix", location[1], "--store", "backup.db")
    assert restore.status == 0
    assert export_store(*location) == expected
    with rmir.open(*location) as restored, rmir.open("reference.db") as reference:
        reference.detect(STORIES[:30])
        assert list(restored.detect(STORIES[30:])) == list(reference.detect(STORIES[30:]))


@pytest.mark.parametrize("method", ["cp", "rmir copy"])
def test_leftover_wal_is_not_replayed_into_restored_file(method):
    expected = create_store()
    shutil.copy("rmir.db", "backup.db") if method == "cp" else run_cli("copy", "backup.db")
    run_killed_writer("rmir.db")
    shutil.copy("backup.db", "rmir.db")

    for command in ("topics", "detect"):
        result = run_cli(command)
        assert result.status == 1 and "rmir.db-wal" in result.err
    assert Path("rmir.db").read_bytes() == Path("backup.db").read_bytes()
    Path("rmir.db-wal").unlink()
    Path("rmir.db-shm").unlink()
    assert export_store() == expected
    assert run_cli("detect").status == 0
    assert list_files() == ["backup.db", "rmir.db"]


@pytest.mark.parametrize("has_reader", [False, True])
def test_own_wal_is_recovered_after_kill_and_directory_move(has_reader):
    Path("old").mkdir()
    create_store("old/a.db")
    with closing(sqlite3.connect("old/a.db")) as reader:
        if has_reader:  # It blocks every checkpoint.
            reader.executescript("BEGIN; SELECT count(*) FROM stories")
        run_killed_writer("old/a.db")
        run_killed_writer("old/a.db")
        subprocess.run(["cp", "-r", "old", "new"], check=True)
    assert Path("new/a.db-wal").stat().st_size
    assert export_store("new/a.db")[2].stories == 31


def test_file_is_complete_while_archive_is_open():
    with rmir.open() as archive:
        archive.detect(STORIES[:30])
        subprocess.run(["cp", "rmir.db", "backup.db"], check=True)
    assert export_store("backup.db") == export_store()


def test_file_is_complete_while_watch_is_idle():
    write_jsonl("news.jsonl", STORIES[:30])
    stop, alerts = threading.Event(), []
    with rmir.open() as archive:
        thread = threading.Thread(
            target=lambda: alerts.extend(archive.watch("news.jsonl", stop=stop))
        )
        thread.start()
        try:
            deadline = time.monotonic() + 120
            while not alerts or Path("rmir.db-wal-id").exists():
                assert time.monotonic() < deadline
                time.sleep(0.05)
            subprocess.run(["cp", "rmir.db", "backup.db"], check=True)
            expected = export_store()
        finally:
            stop.set()
            thread.join()
    assert export_store("backup.db") == expected and expected[2].stories == 30


def test_copy_of_file_is_a_snapshot_and_does_not_block_writer():
    class WritingProgress(Progress):
        def stage(self, name, total=None):
            with rmir.open() as writer:
                assert writer.detect(STORIES[30:]).new

    expected = create_store()
    with rmir.open(progress=WritingProgress()) as archive:
        archive.copy("backup.db")
    assert export_store("backup.db") == expected != export_store()


@pytest.mark.parametrize(("mode", "expected"), [(0o600, 0o600), (0o440, 0o640)])
def test_copy_is_no_more_readable_than_original(mode, expected):
    run_cli("index", write_jsonl("a.jsonl", STORIES[:1]))
    Path("rmir.db").chmod(mode)
    Path("backup.db").touch(0o644)  # as an interrupted copy leaves it
    assert run_cli("copy", "backup.db").status == 0
    assert Path("backup.db").stat().st_mode & 0o777 == expected


@contextmanager
def forbid_file_growth():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("has_wal", [False, True])
def test_store_on_full_disk_can_be_read_and_removed(has_wal):
    rows, _, _ = create_store()
    if has_wal:
        run_killed_writer("rmir.db")
    with forbid_file_growth():
        topics, export = run_cli("topics", "--json"), run_cli("export", "--out", "-")
        detection, removal = run_cli("detect"), run_cli("remove", "--all", "--yes", "--json")
    assert sum(topic["size"] for topic in topics.rows) == 30
    assert [row["id"] for row in export.rows][:30] == [row["id"] for row in rows]
    assert detection.status == 1 and "free space" in detection.err
    assert (json.loads(removal.out)["stories"], list_files()) == (30 + has_wal, [])


def test_copy_reads_store_on_full_disk():
    expected = create_store()
    with rmir.open() as archive:
        with forbid_file_growth():  # The limit would also apply to the destination.
            archive.totals()
        archive.copy("backup.db")
        assert archive.detect(STORIES[30:]).new == len(STORIES) - 30
    assert export_store("backup.db") == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [(r"\\host\share\a b.db", "file:////host/share/a%20b.db"), (r"C:\a.db", "file:///C:/a.db")],
)
def test_windows_path_has_empty_uri_authority(path, expected):
    assert to_file_uri(PureWindowsPath(path)) == expected


def test_store_whose_schema_is_only_in_the_wal_opens_during_a_write(tmp_path):
    """A reader that connects during creation keeps the schema from being checkpointed."""
    path = tmp_path / "store.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as reader:
        reader.execute("PRAGMA journal_mode = WAL")
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM sqlite_schema").fetchall()
        with rmir.open(path) as writer, rmir.open(path) as other:
            writer.index({"id": "1", "title": "A dam bursts"})
            assert other.totals().stories == 1
