"""Checks of the SQLite library's version and features, and translation of its errors.

Python may be linked against the system's SQLite, so the version is known only at run time.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from rmir.errors import InputError, StoreError

type Version = tuple[int, ...]

_MIN_STORE_VERSION = (3, 38)  # JSON functions are built in
_MIN_SEARCH_VERSION = (3, 43)  # FTS5 supports deletion from contentless tables
_WAL_RESET_FIX_VERSION = (3, 51, 3)
_UPGRADE_HINT = "Use a Python with a newer SQLite, such as the one from `uv python install`."


def check_store_support() -> None:
    """Raise StoreError if SQLite is too old for a store."""
    _check_version("A file store", _MIN_STORE_VERSION)


def check_search_support() -> None:
    """Raise StoreError if SQLite is too old for search, or was built without FTS5."""
    _check_version("Searching a file store", _MIN_SEARCH_VERSION)
    with closing(sqlite3.connect(":memory:")) as connection:
        try:
            connection.execute("CREATE VIRTUAL TABLE words USING fts5(text)")
        except sqlite3.OperationalError:
            raise StoreError(
                f"Search needs FTS5, which this SQLite build lacks. {_UPGRADE_HINT}"
            ) from None


def supports_concurrent_checkpoint() -> bool:
    """Return whether a WAL checkpoint can safely overlap another connection's commit.

    Older versions can lose pages: see "The WAL-Reset Bug" in https://sqlite.org/wal.html.
    """
    return sqlite3.sqlite_version_info >= _WAL_RESET_FIX_VERSION


def _check_version(feature: str, min_version: Version) -> None:
    if sqlite3.sqlite_version_info < min_version:
        raise StoreError(
            f"{feature} needs SQLite {_format_version(min_version)} or later, and this Python has "
            f"{_format_version(sqlite3.sqlite_version_info)}. {_UPGRADE_HINT}"
        )


def _format_version(version: Version) -> str:
    return ".".join(map(str, version))


@contextmanager
def translate_errors(store_name: str) -> Iterator[None]:
    """Convert SQLite, OS and encoding errors to rmir errors that cite the path `store_name`."""
    try:
        yield
    except sqlite3.Error as error:
        error_code = getattr(error, "sqlite_errorcode", None)
        if error_code == sqlite3.SQLITE_NOTADB:
            raise make_not_a_store_error(store_name) from error
        if error_code == sqlite3.SQLITE_READONLY_DIRECTORY:
            raise StoreError(
                f"Cannot use the store {store_name}: its directory is read-only, and SQLite must "
                "create -wal and -shm files there. Copy the store to a writable directory."
            ) from error
        if error_code in (sqlite3.SQLITE_IOERR_SHMMAP, sqlite3.SQLITE_IOERR_SHMLOCK):
            raise StoreError(
                f"Cannot use the store {store_name}: its file system lacks the shared memory that "
                "SQLite needs, as network file systems often do. Move the store to a local disk."
            ) from error
        raise _make_unusable_store_error(store_name, str(error)) from error
    except UnicodeEncodeError as error:
        raise InputError(
            f"{error.object!r:.60} is not valid Unicode. Encode it as UTF-8."
        ) from error
    except OSError as error:
        raise _make_unusable_store_error(store_name, error.strerror or str(error)) from error


def make_not_a_store_error(store_name: str) -> StoreError:
    return StoreError(
        f"{store_name} is not an rmir store, and was not modified. "
        "Specify another path with --store."
    )


def _make_unusable_store_error(store_name: str, cause: str) -> StoreError:
    return StoreError(
        f"Cannot use the store {store_name}: {cause}. "
        "Check the file, its directory's permissions and the free space, then retry."
    )
