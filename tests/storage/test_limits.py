"""Behavior at the documented limits and version requirements of SQLite and the servers."""

import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

import rmir
from rmir.errors import StoreError
from rmir.progress import Progress
from rmir.storage.factory import open_store
from rmir.storage.full_text import MatchFilter, Phrase, TextQuery
from rmir.storage.sqlite import full_text_file
from rmir.storage.sqlite.database import Database

STORY = {"id": "a", "text": "Dockers walk out at Port Sellick."}


def test_query_exceeding_server_clause_limit_finds_matches(location):
    words = [f"w{number}x" for number in range(1100)]
    texts = [words, words[:-1], words[1:], words]
    with rmir.open(location.store, location.prefix) as archive:
        archive.detect(
            [{"id": str(number), "text": " ".join(text)} for number, text in enumerate(texts)]
        )
    with (
        closing(open_store(location.store, location.prefix)) as store,
        closing(store.open_full_text_index()) as full_text_index,
    ):
        full_text_index.sync_index(Progress())
        query = TextQuery(tuple((Phrase((word,)),) for word in words))
        for limit, expected in ((None, [3, 0]), (1, [3])):
            matches = full_text_index.find_matches(query, MatchFilter(), "sequence", limit)
            assert [match.sequence_number for match in matches] == expected


def test_old_sqlite_version_is_rejected_per_feature(tmp_path, monkeypatch):
    path = tmp_path / "store.db"
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 37, 2))
    with pytest.raises(StoreError, match=r"needs SQLite 3\.38 .* has 3\.37\.2"):
        rmir.open(path).detect([STORY])
    assert not path.exists()

    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 40, 1))
    with rmir.open(path) as archive:
        assert archive.detect([STORY]).processed == 1
        with pytest.raises(StoreError, match=r"needs SQLite 3\.43"):
            archive.search("dockers")


@pytest.mark.parametrize(("version", "overlaps"), [((3, 51, 2), False), ((3, 51, 3), True)])
def test_wal_checkpoint_runs_concurrently_only_on_fixed_versions(
    tmp_path, monkeypatch, version, overlaps
):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", version)
    writer_resumed, wait_results = threading.Event(), []
    timeout = 10 if overlaps else 0.1
    monkeypatch.setattr(
        Database, "_checkpoint_wal", lambda _: wait_results.append(writer_resumed.wait(timeout))
    )
    with closing(Database(tmp_path / "store.db")) as db, db.lock_for_writing(flush=True):
        with db.begin_bulk_transaction():
            pass
        writer_resumed.set()
    assert wait_results == [overlaps]


def test_full_text_index_with_different_schema_version_is_rebuilt(tmp_path):
    path = tmp_path / "store.db"
    with rmir.open(path) as archive:
        archive.detect([STORY])
        archive.search("dockers")
        with closing(sqlite3.connect(f"{path}-search")) as connection:
            connection.executescript(f"""
                DELETE FROM words WHERE rowid = 0;
                ALTER TABLE reached ADD COLUMN more;
                CREATE VIRTUAL TABLE others USING fts5(text);
                PRAGMA user_version = {full_text_file.SCHEMA_VERSION + 1};
            """)
        assert [hit.id for hit in archive.search("dockers")] == ["a"]
    assert b"others" not in Path(f"{path}-search").read_bytes()
