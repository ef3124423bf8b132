"""The SQLite implementation of `FullTextIndex`: an FTS5 index, synchronized on demand."""

import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rmir.analysis.words import split_words, stem_word
from rmir.errors import StoreError
from rmir.progress import Progress
from rmir.storage.full_text import (
    MIN_NAME_LENGTH,
    TITLE_BOOST,
    Clause,
    MatchFilter,
    MatchOrder,
    TextMatch,
    TextQuery,
    compute_facets,
    compute_name_key,
    to_index_text,
)
from rmir.storage.sqlite import errors, full_text_file
from rmir.storage.sqlite.database import JSON_ARRAY_VALUES, Database, to_json
from rmir.storage.sqlite.stories import iter_assigned_stories
from rmir.story import Story

BATCH_SIZE = 2000  # stories per transaction, so that interrupted indexing can resume
_LARGE_BACKLOG_SIZE = 20_000  # stories
_CORRUPTION_ERROR_CODES = (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)
_TEMPORARY_DATABASE = ""  # SQLite deletes a database with this name when it is closed
_CAPITALIZED_WORD = re.compile(rf"[A-ZÀ-Þ][^\W\d_]{{{MIN_NAME_LENGTH - 1},30}}")
_ORDER_KEYS = {"score": "score DESC,", "time": "time DESC,", "sequence": ""}


class SqliteFullTextIndex:
    """The full-text index of the store `db`. `FullTextIndex` documents the methods."""

    def __init__(self, db: Database) -> None:
        errors.check_search_support()
        self._db = db
        self._path = full_text_file.get_index_path(db.path)
        self._connection = full_text_file.open_connection(_TEMPORARY_DATABASE)
        self._seen_names: set[str] = set()

    def close(self) -> None:
        self._connection.close()

    def sync_index(self, progress: Progress) -> None:
        target_position = self._get_store_position()
        with self._translate_errors():
            if self._path.exists() and os.access(self._path, os.R_OK):
                self._open_file()
                if self._get_sync_position() == target_position:
                    return
            if not self._is_writable():
                progress.note(
                    f"{self._path} cannot be written, so this search builds a temporary index. "
                    "To persist the index, search once with write permission for that path."
                )
                self._reconnect(_TEMPORARY_DATABASE)
            elif not self._path.exists():
                self._path.touch(self._db.path.stat().st_mode & 0o666)  # same mode as the store
                self._open_file()
            synced_count, _ = self._get_sync_position() or (0, 0)
            backlog_size = max(target_position[0] - synced_count, 0)
            if backlog_size > _LARGE_BACKLOG_SIZE:
                progress.note(f"Indexing {backlog_size:,} stories before running the search.")
            progress.stage("Indexing for search", backlog_size)
            while (indexed_count := self._index_next_batch(*target_position)) is not None:
                progress.advance(indexed_count)

    def find_matches(
        self, query: TextQuery, match_filter: MatchFilter, order: MatchOrder, limit: int | None
    ) -> list[TextMatch]:
        conditions, parameters = _build_filter_conditions(match_filter)
        tables = "words"
        if conditions or order == "time":
            tables += " CROSS JOIN facets ON arrival = words.rowid"
        # bm25() is negative, and reads each term's whole posting list to compute its IDF.
        score = "0.0" if order == "sequence" else f"-bm25(words, {TITLE_BOOST}, 1)"
        sql = (
            f"SELECT words.rowid, {score} AS score FROM {tables} "
            f"WHERE {' AND '.join(['words MATCH ?', *conditions])} "
            f"ORDER BY {_ORDER_KEYS[order]} words.rowid DESC LIMIT ?"
        )
        with self._translate_errors():
            rows = self._connection.execute(
                sql, (_build_match_expression(query), *parameters, min(limit or -1, 2**62))
            )
            return list(map(TextMatch._make, rows))

    def find_similar_names(self, word: str) -> list[str]:
        with self._translate_errors():
            sql = "SELECT word FROM names WHERE key = ?"
            return [name for (name,) in self._connection.execute(sql, (compute_name_key(word),))]

    def _get_store_position(self) -> tuple[int, int]:
        """Return the store's next sequence number and its latest change number."""
        [(story_count, change_number)] = self._db.fetch_rows(
            "SELECT (SELECT coalesce(max(arrival) + 1, 0) FROM entries), max(number) FROM changes"
        )
        return story_count, change_number

    def _get_sync_position(self) -> tuple[int, int] | None:
        return full_text_file.get_sync_position(self._connection, self._db.fetch_rows)

    def _is_writable(self) -> bool:
        paths = (self._path, self._path.parent)
        return all(os.access(path, os.R_OK | os.W_OK) for path in paths if path.exists())

    def _reconnect(self, path: str) -> None:
        self._connection.close()
        self._connection = full_text_file.open_connection(path)

    def _open_file(self) -> None:
        self._reconnect(str(self._path))
        [(application_id, schema_object_count)] = self._connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id"
        ).fetchall()
        is_empty = (application_id, schema_object_count) == (0, 0)
        if not is_empty and application_id != full_text_file.APPLICATION_ID:
            raise self._make_unusable_index_error("rmir did not create it", "Move or rename it")

    def _index_next_batch(self, story_count: int, change_number: int) -> int | None:
        """Index one batch toward the store position (`story_count`, `change_number`).

        Return the number of new stories in the batch, or None if the position is reached.
        """
        connection, query_store = self._connection, self._db.fetch_rows
        with connection:
            # The store is read under this lock, so a concurrent erasure cannot be overwritten.
            connection.execute("BEGIN IMMEDIATE")
            position = self._get_sync_position()
            if position and position[0] >= story_count and position[1] >= change_number:
                return None
            if not position:
                full_text_file.reset_schema(connection)
            start, last_change = position or (0, change_number)
            end = max(start, min(start + BATCH_SIZE, story_count))
            sql = "SELECT number, arrival FROM changes WHERE number > ? ORDER BY number LIMIT ?"
            changes = query_store(sql, last_change, BATCH_SIZE)
            stale_rowids = {
                sequence_number for _, sequence_number in changes if sequence_number < start
            }
            full_text_file.delete_stories(connection, stale_rowids)
            self._index_stories([*stale_rowids, *range(start, end)])
            last_change = changes[-1][0] if changes else last_change
            [(nonce,)] = query_store("SELECT stamp FROM changes WHERE number = ?", last_change)
            connection.execute("DELETE FROM reached")
            fingerprint = full_text_file.compute_fingerprint(query_store, end)
            connection.execute(
                "INSERT INTO reached VALUES (?, ?, ?, ?)", (end, last_change, nonce, fingerprint)
            )
        return end - start

    def _index_stories(self, sequence_numbers: list[int]) -> None:
        stories = {
            assignment.sequence_number: story
            for story, assignment in iter_assigned_stories(self._db, sequence_numbers, text=True)
        }
        self._connection.executemany(
            "INSERT INTO words (rowid, title, text) VALUES (?, ?, ?)",
            (
                (number, to_index_text(story.title), to_index_text(story.text))
                for number, story in stories.items()
            ),
        )
        self._connection.executemany(
            "INSERT INTO facets VALUES (?, ?, ?, ?)",
            ((number, story.time, *compute_facets(story)) for number, story in stories.items()),
        )
        self._index_names(stories.values())

    def _index_names(self, stories: Iterable[Story]) -> None:
        text = " ".join(field for story in stories for field in (story.title, story.text))
        new_names = set(_CAPITALIZED_WORD.findall(text)) - self._seen_names
        self._seen_names |= new_names
        self._connection.executemany(
            "INSERT OR IGNORE INTO names VALUES (?, ?, ?)",
            (
                (compute_name_key(word), word, stem_word(word))
                for word in split_words(" ".join(new_names))
                if word.isascii() and len(word) >= MIN_NAME_LENGTH
            ),
        )

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _CORRUPTION_ERROR_CODES:
                raise self._make_unusable_index_error(
                    str(error), "Delete it, since it is rebuilt from the store"
                ) from error
            raise self._make_unusable_index_error(
                str(error), "Check the free space and permissions"
            ) from error

    def _make_unusable_index_error(self, cause: str, hint: str) -> StoreError:
        return StoreError(
            f"Cannot use the search index {self._path}: {cause}. {hint}, then search again."
        )


def _build_match_expression(query: TextQuery) -> str:
    def format_clause(clause: Clause) -> str:
        # A term has no double quote, so it cannot end the string.
        phrases = (f'"{" ".join(phrase.terms)}"{"*" * phrase.is_prefix}' for phrase in clause)
        return f"({' OR '.join(phrases)})"

    expression = " AND ".join(map(format_clause, query.clauses))
    return f"({expression}) NOT {format_clause(query.excluded)}" if query.excluded else expression


def _build_filter_conditions(match_filter: MatchFilter) -> tuple[list[str], list[object]]:
    """Return the SQL conditions on the table `facets` for `match_filter`, and their parameters."""
    conditions: list[str] = []
    parameters: list[object] = []
    if match_filter.has_time_range:
        conditions.append("time BETWEEN ? AND ?")
        parameters += match_filter.since, match_filter.until
    for column, facet_ids in zip(("source", "language"), match_filter.facet_groups, strict=True):
        if facet_ids:
            conditions.append(f"{column} IN {JSON_ARRAY_VALUES}")
            parameters.append(to_json(list(facet_ids)))
    return conditions, parameters
