"""Fixtures for empty store locations. RMIR_TEST_SERVER is the URL of a disposable OpenSearch."""

import os

import pytest
from support.locations import Location, create_temporary_prefix
from support.proxy import Proxy


@pytest.fixture(scope="session")
def server_url():
    if url := os.environ.get("RMIR_TEST_SERVER"):
        return url.rstrip("/")
    reason = "needs a search server: export RMIR_TEST_SERVER=$(scripts/search-server start)"
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture
def proxy(server_url):
    with Proxy(server_url) as running_proxy:
        yield running_proxy


@pytest.fixture
def sqlite_location(tmp_path):
    return Location(str(tmp_path / "store.db"), "rmir")


@pytest.fixture
def server_location(server_url):
    """A location that rmir reaches with opensearch-py, without the proxy."""
    with create_temporary_prefix(server_url) as prefix:
        yield Location(server_url, prefix)


@pytest.fixture
def proxy_location(server_url, proxy):
    """A location that rmir reaches with the Elasticsearch client, through the proxy."""
    with create_temporary_prefix(server_url) as prefix:
        yield Location(proxy.url, prefix)


LOCATION_FIXTURES = {
    "sqlite": "sqlite_location",
    "opensearch": "server_location",
    "elasticsearch": "proxy_location",
}


@pytest.fixture(params=LOCATION_FIXTURES)
def location(request):
    return request.getfixturevalue(LOCATION_FIXTURES[request.param])
