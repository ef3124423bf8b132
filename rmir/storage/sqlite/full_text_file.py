"""The sidecar file of the full-text index: its schema, sync position and erasure.

The index has a separate file so that searches and store writers do not contend for a lock.
"""

import sqlite3
import zlib
from collections.abc import Callable, Collection
from contextlib import closing
from pathlib import Path
from typing import Any

SUFFIXES = ("-search", "-search-journal")
APPLICATION_ID = int.from_bytes(b"rmis")
SCHEMA_VERSION = 2  # increment when the schema, tokenization or normalization changes
TOMBSTONE_FINGERPRINT = -1
BUSY_TIMEOUT_SECONDS = 60.0  # another search may be indexing a batch

type StoreQuery = Callable[..., list[tuple[Any, ...]]]  # runs SQL on the store's database


def get_index_path(store_path: Path) -> Path:
    return Path(f"{store_path}{SUFFIXES[0]}")


def open_connection(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(
        path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
    )


def reset_schema(connection: sqlite3.Connection) -> None:
    """Drop all tables of `connection`, whatever their version, and create the current schema."""
    connection.execute("PRAGMA secure_delete = ON")
    sql = "SELECT name FROM pragma_table_list WHERE type IN ('table', 'virtual')"
    for (name,) in connection.execute(f"{sql} AND name NOT GLOB 'sqlite_*'").fetchall():
        connection.execute(f'DROP TABLE "{name}"')
    connection.execute(
        "CREATE VIRTUAL TABLE words USING fts5(title, text, content='', contentless_delete=1, "
        # The text is analyzed already, so the tokenizer only splits it at spaces.
        "tokenize=\"ascii tokenchars '.&_'''\")"
    )
    # A batch fits in one segment, and segments are merged less often: a third less time to index.
    connection.execute(
        "INSERT INTO words (words, rank) "
        "VALUES ('hashsize', 32000000), ('automerge', 16), ('crisismerge', 32)"
    )
    connection.execute("CREATE TABLE facets (arrival INTEGER PRIMARY KEY, time, source, language)")
    # The capitalized words, by `compute_name_key`.
    connection.execute(
        "CREATE TABLE names (key, word, term, PRIMARY KEY (key, word)) WITHOUT ROWID"
    )
    # One row: the sync position, and the nonce and fingerprint that identify the store.
    connection.execute("CREATE TABLE reached (arrivals, change, stamp, last_story)")
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")


def delete_stories(connection: sqlite3.Connection, sequence_numbers: Collection[int]) -> None:
    connection.executemany("DELETE FROM words WHERE rowid = ?", zip(sequence_numbers))
    connection.executemany("DELETE FROM facets WHERE arrival = ?", zip(sequence_numbers))


def get_sync_position(
    connection: sqlite3.Connection, query_store: StoreQuery
) -> tuple[int, int] | None:
    """Return the (story count, change number) up to which the index at `connection` is synced.

    Return None if it is empty, has another schema version, or belongs to a store other than the
    one that `query_store` reads.
    """
    if connection.execute("PRAGMA user_version").fetchall() != [(SCHEMA_VERSION,)]:
        return None
    rows = connection.execute("SELECT * FROM reached").fetchall()
    for story_count, change_number, nonce, fingerprint in rows:
        # A store restored from a backup differs in its change log or its last indexed story.
        nonce_matches = query_store(
            "SELECT stamp FROM changes WHERE number = ?", change_number
        ) == [(nonce,)]
        valid_fingerprints = fingerprint, TOMBSTONE_FINGERPRINT
        if nonce_matches and compute_fingerprint(query_store, story_count) in valid_fingerprints:
            return story_count, change_number
    return None


def compute_fingerprint(query_store: StoreQuery, story_count: int) -> int | None:
    """Return the CRC-32 of the story id at sequence number `story_count - 1`, or None if absent.

    The id that `query_store` returns is not stored, because a removal would have to erase it.
    """
    sql = "SELECT id FROM entries LEFT JOIN stories USING (number) WHERE arrival = ?"
    for (story_id,) in query_store(sql, story_count - 1):
        return TOMBSTONE_FINGERPRINT if story_id is None else zlib.crc32(story_id.encode())
    return None


def erase_removed_text(store_path: Path, query_store: StoreQuery) -> None:
    """Rewrite the index of `store_path` without the removed stories, or delete it on failure.

    `query_store` reads the store's change log.
    """
    index_path = get_index_path(store_path)
    if index_path.exists() and not _try_rewrite_index(index_path, query_store):
        delete_index_files(store_path)


def delete_index_files(store_path: Path) -> None:
    for suffix in SUFFIXES:
        Path(f"{store_path}{suffix}").unlink(missing_ok=True)


def _try_rewrite_index(path: Path, query_store: StoreQuery) -> bool:
    try:
        with closing(open_connection(path)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            if not (position := get_sync_position(connection, query_store)):
                return False
            changes = query_store("SELECT arrival FROM changes WHERE number > ?", position[1])
            delete_stories(connection, [sequence_number for (sequence_number,) in changes])
            connection.execute("INSERT INTO words (words) VALUES ('optimize')")
            connection.execute("CREATE VIRTUAL TABLE temp.terms USING fts5vocab(main, words, row)")
            connection.execute("DELETE FROM names WHERE term NOT IN (SELECT +term FROM terms)")
            connection.execute("COMMIT")
            connection.execute("VACUUM")
    except sqlite3.Error:
        return False
    return True
