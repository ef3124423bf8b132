"""The files of an SQLite store: their names, connections to them, and the lock file."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from urllib.parse import quote

lazy import filelock

from rmir.errors import BusyStoreError, StoreError

BUSY_TIMEOUT_MILLISECONDS = 5000
MARKER_SUFFIX = "-wal-id"  # see `wal_guard`


def get_sidecar_path(store_path: Path, suffix: str) -> Path:
    return Path(f"{store_path}{suffix}")


def to_file_uri(path: PurePath) -> str:
    """Convert the absolute `path` to a URI with an empty authority, as SQLite requires.

    `Path.as_uri` would make the host of a UNC path the authority.
    """
    posix_path = path.as_posix()
    root = "" if posix_path.startswith("/") else "/"  # before a drive letter
    return f"file://{root}{quote(os.fsencode(posix_path), safe='/:')}"


def open_connection(path: Path, uri_query: str) -> sqlite3.Connection:
    """Open `path` in autocommit mode, with the SQLite URI parameters `uri_query`."""
    return sqlite3.connect(
        f"{to_file_uri(path)}?{uri_query}",
        uri=True,
        timeout=BUSY_TIMEOUT_MILLISECONDS / 1000,
        isolation_level=None,
        check_same_thread=False,
    )


@contextmanager
def acquire_writer_lock(store_path: Path, store_name: str) -> Iterator[None]:
    """Hold the lock file of `store_path`; error messages cite `store_name`.

    SQLite's own lock is insufficient, since it lasts for one transaction and a run has many.
    """
    if not store_path.parent.is_dir():
        raise StoreError(
            f"The directory of the store {store_name} does not exist. "
            "Create it, or specify another path with --store."
        )
    lock_path = get_sidecar_path(store_path, "-lock")
    lock = filelock.FileLock(lock_path, blocking=False, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise BusyStoreError(
            f"Another rmir is writing to {store_name}. Retry when it has finished."
        ) from None
    try:
        yield
    finally:
        # Unlinking before the release is safe: filelock rejects a lock on an unlinked file.
        with suppress(OSError):
            lock_path.unlink()
        lock.release()
