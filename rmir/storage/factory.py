"""Selects the storage backend for a location."""

import os

from rmir.storage.protocol import Store
from rmir.transport.credentials import is_url
lazy from rmir.storage.elasticsearch.store import ServerStore
lazy from rmir.storage.sqlite.store import SqliteStore


def open_store(location: str | os.PathLike[str], prefix: str = "rmir") -> Store:
    """Open the store at `location` without creating it.

    An http(s) URL selects a search server, whose index names start with `prefix`. Any other
    `location` is the path of an SQLite file.
    """
    if isinstance(location, str) and is_url(location):
        return ServerStore(location, prefix)
    return SqliteStore(location)
