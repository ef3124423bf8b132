"""Prevents the replay of a crashed writer's WAL into a file that has since been replaced.

SQLite applies a WAL to whichever file has the matching name, which corrupts a restored backup. So
a writer first puts a random generation number in the database header and in a marker file. The
header field is the schema cookie: any change to it only makes connections reload the schema.
"""

import secrets
import sqlite3
from contextlib import closing
from pathlib import Path

from rmir.errors import StoreError
from rmir.storage.sqlite.files import MARKER_SUFFIX, get_sidecar_path, open_connection

_MAX_COOKIE_DRIFT = 1 << 10  # VACUUM and each schema change increment the cookie
_GENERATIONS = range(1 << 16, (1 << 31) - (1 << 16))


def create_generation() -> int:
    return secrets.choice(_GENERATIONS)


def read_generations(store_path: Path) -> list[int]:
    """Return the generations of `store_path` that its WAL applies to; empty if unrestricted."""
    try:
        if not get_sidecar_path(store_path, "-wal").stat().st_size:
            return []
        marker = get_sidecar_path(store_path, MARKER_SUFFIX).read_bytes()
    except FileNotFoundError:
        return []
    return [int(token) for token in marker.split() if token.isdigit()]


def write_generations(store_path: Path, generations: list[int]) -> None:
    """Atomically record that the WAL applies to `store_path` at any of `generations`."""
    temporary_path = get_sidecar_path(store_path, f"{MARKER_SUFFIX}-new")
    try:
        temporary_path.write_text(" ".join(map(str, generations)))
        temporary_path.chmod(store_path.stat().st_mode & 0o666)  # for every reader of the store
        temporary_path.replace(get_sidecar_path(store_path, MARKER_SUFFIX))
    finally:
        temporary_path.unlink(missing_ok=True)


def delete_marker(store_path: Path) -> None:
    get_sidecar_path(store_path, MARKER_SUFFIX).unlink(missing_ok=True)


def read_file_cookie(store_path: Path) -> int:
    """Return the schema cookie in the file `store_path` itself, whatever its WAL holds."""
    # An immutable connection ignores the WAL. Reading the header with open() instead would
    # release this process's POSIX locks on the file.
    with closing(open_connection(store_path, "mode=ro&immutable=1")) as connection:
        connection.setconfig(sqlite3.SQLITE_DBCONFIG_WRITABLE_SCHEMA)  # allows a partial checkpoint
        [(cookie,)] = connection.execute("PRAGMA schema_version")
    return int(cookie)


def check_wal_matches(store_path: Path, store_name: str) -> None:
    """Raise StoreError, citing `store_name`, if the WAL of `store_path` is another file's."""
    if not (generations := read_generations(store_path)):
        return
    cookie = read_file_cookie(store_path)
    if any(0 <= cookie - generation < _MAX_COOKIE_DRIFT for generation in generations):
        return
    if read_generations(store_path) == generations:  # or else a live writer has moved on
        raise StoreError(
            f"{store_name}-wal belongs to the file that {store_name} replaced, and would corrupt "
            f"it. Nothing was modified. Stop any rmir that uses the store, delete {store_name}-wal "
            f"and {store_name}-shm, then retry."
        )
