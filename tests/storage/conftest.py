"""Fixtures for the frozen stores."""

import pytest
from support.frozen_stores import restore_store
from support.locations import Location


@pytest.fixture
def index_url_prefix(location, request):
    """The common prefix of a server store's index URLs, or None for SQLite."""
    if not location.store.startswith("http"):
        return None
    return f"{request.getfixturevalue('server_url')}/{location.prefix}"


@pytest.fixture
def restore_frozen_store(location, index_url_prefix):
    """Maps a format version to the (store, prefix) of its fixture, restored without the proxy."""

    def restore(version):
        direct_store = index_url_prefix.rpartition("/")[0] if index_url_prefix else location.store
        restore_store(version, Location(direct_store, location.prefix))
        return location.store, location.prefix

    return restore
