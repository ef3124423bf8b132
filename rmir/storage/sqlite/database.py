"""The SQLite file: its creation and deletion, write lock, transactions and statements."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import batched, chain
from pathlib import Path
from threading import Thread
from typing import Any

import msgspec

from rmir.errors import MissingStoreError, StoreError
from rmir.storage.records import FORMAT_VERSION
from rmir.storage.sqlite import errors, full_text_file, wal_guard
from rmir.storage.sqlite.errors import make_not_a_store_error, translate_errors
from rmir.storage.sqlite.files import (
    BUSY_TIMEOUT_MILLISECONDS,
    MARKER_SUFFIX,
    acquire_writer_lock,
    get_sidecar_path,
    open_connection,
)

APPLICATION_ID = int.from_bytes(b"rmir")
PAGE_BYTES = 16_384  # fits several articles, yet is cheap to rewrite for one changed row
CACHE_KIB = 32_768
WAL_SIZE_LIMIT_BYTES = 64 << 20  # the WAL is truncated to this after a bulk transaction
ROWS_PER_STATEMENT = 250  # SQLite binds at most 32,766 parameters per statement
MIN_DATABASE_BYTES = 512
_SHARED_MEMORY_ERRORS = sqlite3.SQLITE_IOERR_SHMOPEN, sqlite3.SQLITE_IOERR_SHMSIZE

# The operand of IN for any number of integers, bound as one JSON array.
JSON_ARRAY_VALUES = "(SELECT value FROM json_each(?))"

type Row = tuple[Any, ...]


class Database:
    """A lazily opened connection to the store at `path`. SQLite errors become StoreError."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        errors.check_store_support()
        self._name = os.fspath(path)
        # Symlinks are resolved so that all paths to the file share one lock.
        self._path = Path(path).expanduser().resolve()
        self._connection: sqlite3.Connection | None = None
        self._is_read_only = False  # whether the connection is the full-disk fallback
        self._generation: int | None = None  # of this connection's unflushed writes
        self._checkpoint_thread: Thread | None = None

    @property
    def path(self) -> Path:
        return self._path

    def close(self) -> None:
        self._join_checkpoint_thread()
        if self._generation is not None:
            self.flush_writes()
        if self._connection is not None:
            self._connection.close()
        self._connection = self._generation = None
        self._is_read_only = False

    @contextmanager
    def lock_for_writing(self, *, flush: bool) -> Iterator[None]:
        """Hold the write lock, after creating a missing store and retrying any pending erasure.

        With `flush`, the WAL is moved into the database file before the lock is released.
        """
        with ExitStack() as stack:
            with translate_errors(self._name):
                if self._is_read_only:
                    self.close()
                self._get_connection()  # rejects a foreign file before the lock file is created
                stack.enter_context(acquire_writer_lock(self._path, self._name))
                if self._get_connection() is None:
                    self._create_store()
                if flush:
                    stack.callback(self._flush_wal)
                self._begin_generation()
            stack.callback(self._join_checkpoint_thread)
            self.erase_removed_text()
            yield

    def flush_writes(self) -> None:
        """Flush the WAL if it has writes, unless a writer or a reader is active."""
        if get_sidecar_path(self._path, MARKER_SUFFIX).exists():
            with suppress(StoreError, OSError), acquire_writer_lock(self._path, self._name):
                self._flush_wal()

    def _flush_wal(self) -> None:
        # A failure loses nothing: the data stays in the WAL, and the marker prompts a retry.
        with suppress(StoreError, OSError):
            if self._truncate_wal(timeout_milliseconds=0):
                wal_guard.delete_marker(self._path)
                self._generation = None

    def _begin_generation(self) -> None:
        """Tie the WAL to this file, unless that is still in effect. See `wal_guard`."""
        generations = wal_guard.read_generations(self._path)
        if generations == [self._generation]:
            return
        cookie = wal_guard.read_file_cookie(self._path)  # a new store may be all in its WAL
        generation = wal_guard.create_generation()
        # The file keeps an earlier generation until a checkpoint, which a reader can block.
        wal_guard.write_generations(self._path, [*(generations or [cookie]), generation])
        self.execute(f"PRAGMA schema_version = {generation}")
        [(self._generation,)] = self.fetch_rows("PRAGMA schema_version")  # a defensive build: no-op
        if self._generation and self._truncate_wal(timeout_milliseconds=0):
            wal_guard.write_generations(self._path, [self._generation])

    @contextmanager
    def begin_read_transaction(self) -> Iterator[None]:
        """Make all reads in the block see one committed state, without blocking a writer."""
        self.execute("BEGIN")
        try:
            yield
        finally:
            with translate_errors(self._name):
                self._require_connection().rollback()

    @contextmanager
    def create_atomically(self, file_mode: int) -> Iterator[None]:
        """Create the store in one transaction with the block's writes. On failure, delete it.

        The file has at most the permission bits `file_mode`.
        """
        with ExitStack() as stack:
            with translate_errors(self._name):
                self._check_no_store_exists()
                stack.enter_context(acquire_writer_lock(self._path, self._name))
                self._check_no_store_exists()
                self._delete_files()  # an interrupted copy's, which may have another mode
                self._path.touch(file_mode)
                stack.callback(self.close)
            try:
                with translate_errors(self._name):
                    self._connection = open_connection(self._path, "mode=rwc")
                    self._begin_schema(self._connection)
                yield
                self.execute("COMMIT")
            except BaseException:
                with suppress(OSError):
                    self._delete_files()
                raise

    def _check_no_store_exists(self) -> None:
        if self._get_connection() is not None:
            raise StoreError(
                f"There is already a store at {self._name}, and a copy never overwrites one. "
                "Specify a new path, or delete that store with `rmir remove --all`."
            )

    def delete_store(self) -> None:
        with translate_errors(self._name):
            self._require_connection()
            with acquire_writer_lock(self._path, self._name):
                self._delete_files()

    def _delete_files(self) -> None:
        self.close()
        # The database goes last, so that an interrupted deletion can be repeated.
        full_text_file.delete_index_files(self._path)
        for suffix in ("-wal", "-shm", MARKER_SUFFIX, ""):
            get_sidecar_path(self._path, suffix).unlink(missing_ok=True)

    def get_size_bytes(self) -> int:
        with translate_errors(self._name):
            self._require_connection()
            paths = self._path, get_sidecar_path(self._path, "-wal")
            return sum(path.stat().st_size for path in paths if path.exists())

    def get_file_mode(self) -> int:
        with translate_errors(self._name):
            return self._path.stat().st_mode & 0o666

    def erase_removed_text(self) -> bool:
        """Vacuum the file and truncate the WAL if stories were removed; return True on success.

        `PRAGMA secure_delete` would miss the copies that earlier writes left in free space.
        """
        if self.fetch_rows("SELECT unerased FROM checkpoint") == [(0,)]:
            return True
        # An open reader or a full disk is not fatal: the flag stays set for the next writer.
        with suppress(StoreError, OSError):
            full_text_file.erase_removed_text(self._path, self.fetch_rows)
            if self._truncate_wal():  # otherwise VACUUM would only grow the WAL
                self.execute("VACUUM")
                if self._truncate_wal():
                    self.execute("UPDATE checkpoint SET unerased = 0")
                    return True
        return False

    def _truncate_wal(self, timeout_milliseconds: int = BUSY_TIMEOUT_MILLISECONDS) -> bool:
        """Checkpoint and truncate the WAL; False if a reader outlasts `timeout_milliseconds`."""
        with translate_errors(self._name):
            connection = self._require_connection()
            connection.execute(f"PRAGMA busy_timeout = {timeout_milliseconds}")
            try:
                [(is_busy, _, _)] = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            except sqlite3.OperationalError as error:
                is_busy = error.sqlite_errorcode == sqlite3.SQLITE_LOCKED  # by its own open cursor
                if not is_busy:
                    raise
            finally:
                connection.execute(f"PRAGMA busy_timeout = {BUSY_TIMEOUT_MILLISECONDS}")
        return not is_busy

    @contextmanager
    def begin_transaction(self) -> Iterator[None]:
        """Commit the block's writes, or roll them back if it raises."""
        self.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.execute("COMMIT")
        except BaseException:
            with translate_errors(self._name):
                self._require_connection().rollback()
            raise

    @contextmanager
    def begin_bulk_transaction(self) -> Iterator[None]:
        """Run a transaction whose WAL checkpoint is deferred to a background thread."""
        self._join_checkpoint_thread()
        [(autocheckpoint_pages,)] = self.fetch_rows("PRAGMA wal_autocheckpoint")
        self.fetch_rows("PRAGMA wal_autocheckpoint = 0")
        try:
            with self.begin_transaction():
                yield
        finally:
            self.fetch_rows(f"PRAGMA wal_autocheckpoint = {autocheckpoint_pages}")
        self._checkpoint_thread = Thread(target=self._checkpoint_wal)
        self._checkpoint_thread.start()
        if not errors.supports_concurrent_checkpoint():
            self._join_checkpoint_thread()

    def _checkpoint_wal(self) -> None:
        # A failure loses nothing: the data stays in the WAL, and a later commit retries.
        with suppress(sqlite3.Error), closing(open_connection(self._path, "mode=rw")) as connection:
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def _join_checkpoint_thread(self) -> None:
        if self._checkpoint_thread is not None:
            self._checkpoint_thread.join()
            self._checkpoint_thread = None

    def execute(self, sql: str, *parameters: object) -> int:
        """Execute `sql` with `parameters`, and return the number of changed rows."""
        with translate_errors(self._name):
            return self._require_connection().execute(sql, parameters).rowcount

    def execute_many(self, sql: str, rows: Iterable[Row]) -> None:
        with translate_errors(self._name):
            self._require_connection().executemany(sql, rows)

    def insert_rows(self, table: str, rows: Iterable[Row]) -> None:
        """Insert `rows` into `table` with multi-row statements, faster than `executemany`."""
        for batch in batched(rows, ROWS_PER_STATEMENT, strict=False):
            placeholders = ",".join([format_placeholders(batch[0])] * len(batch))
            # OR FAIL avoids a statement journal; an error rolls back the transaction anyway.
            self.execute(
                f"INSERT OR FAIL INTO {table} VALUES {placeholders}", *chain.from_iterable(batch)
            )

    def fetch_rows(self, sql: str, *parameters: object) -> list[Row]:
        with translate_errors(self._name):
            return self._require_connection().execute(sql, parameters).fetchall()

    def iter_rows(self, sql: str, *parameters: object) -> Iterator[Row]:
        with translate_errors(self._name):
            cursor = self._require_connection().execute(sql, parameters)
            while rows := cursor.fetchmany(ROWS_PER_STATEMENT):
                yield from rows

    def _require_connection(self) -> sqlite3.Connection:
        connection = self._get_connection()
        if connection is None:
            raise MissingStoreError(
                f"There is no store at {self._name}. "
                "Run `rmir detect FILE` to create one, or specify another with --store."
            )
        return connection

    def _get_connection(self) -> sqlite3.Connection | None:
        """Return the connection, opening it if necessary, or None if the store does not exist."""
        if self._connection is None and self._path.exists():
            # SQLite would treat a one-byte file as an empty database, and overwrite it.
            if not self._path.is_file() or 0 < self._path.stat().st_size < MIN_DATABASE_BYTES:
                raise make_not_a_store_error(self._name)
            wal_guard.check_wal_matches(self._path, self._name)
            try:
                self._connection = self._connect("mode=rw")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode not in _SHARED_MEMORY_ERRORS:
                    raise
                # A full disk has no room for the -shm file. This mode keeps its index in memory.
                self._connection = self._connect("mode=ro&readonly_shm=1")
                self._is_read_only = True
        return self._connection

    def _connect(self, uri_query: str) -> sqlite3.Connection | None:
        """Connect with the URI parameters `uri_query`; return None if the database is empty."""
        wal_exists = get_sidecar_path(self._path, "-wal").exists()
        with ExitStack() as stack:
            connection = open_connection(self._path, uri_query)
            stack.callback(connection.close)
            # Otherwise, closing would checkpoint the WAL of a foreign database.
            connection.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, wal_exists)
            if not self._contains_store(connection):
                return None
            connection.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, False)
            connection.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
            # Commits survive a crash; a power loss may roll back the latest ones.
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute(f"PRAGMA journal_size_limit = {WAL_SIZE_LIMIT_BYTES}")
            stack.pop_all()
        return connection

    def _contains_store(self, connection: sqlite3.Connection) -> bool:
        """Return whether `connection` has a store; raise for a foreign file or a newer format.

        An empty database, which an interrupted creation leaves, gives False.
        """
        application_id, version, schema_object_count = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if (application_id, version, schema_object_count) == (0, 0, 0):
            return False
        if application_id != APPLICATION_ID:
            raise make_not_a_store_error(self._name)
        if version > FORMAT_VERSION:
            raise StoreError(
                f"The store {self._name} has format {version}, which is newer than the format "
                f"{FORMAT_VERSION} of this rmir. Upgrade rmir to use it."
            )
        return True

    def _create_store(self) -> None:
        wal_guard.delete_marker(self._path)
        with closing(open_connection(self._path, "mode=rwc")) as connection:
            self._begin_schema(connection)
            connection.execute("COMMIT")

    def _begin_schema(self, connection: sqlite3.Connection) -> None:
        """Create the schema on `connection`, and leave the transaction open."""
        schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
        connection.executescript(f"""
            PRAGMA page_size = {PAGE_BYTES};
            PRAGMA cache_size = -{CACHE_KIB};
            PRAGMA journal_mode = WAL;
            BEGIN IMMEDIATE;
            PRAGMA application_id = {APPLICATION_ID};
            PRAGMA user_version = {FORMAT_VERSION};
            {schema}
        """)


def format_placeholders(parameters: Sequence[object]) -> str:
    return f"({','.join('?' * len(parameters))})"


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
