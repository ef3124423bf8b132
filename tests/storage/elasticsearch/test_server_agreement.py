"""The server store and the SQLite store produce identical detection results."""

from contextlib import closing

import pytest
from support import news

import rmir
from rmir.storage.elasticsearch import layout
from rmir.transport import index_client
from rmir.transport.connection import Connection


def make_batches():
    """Return three made-up batches: with duplicates, with undated stories, and with late ones."""
    synthetic = news.generate_synthetic_stories(240)
    duplicates = [synthetic[5] | {"id": f"copy-{n}"} for n in range(25)]
    undated = [{"id": f"undated-{n}", "text": synthetic[n]["text"]} for n in range(0, 240, 40)]
    termless = [{"id": "wordless", "text": "?!"}]
    return (
        [*synthetic[::2], *duplicates, *termless],
        [*news.load_sample(), *undated],
        synthetic[1::2],
    )


def collect_results(archive):
    return list(archive.export(text=True)), archive.events(), archive.topics(sort="time")


@pytest.mark.parametrize("client", ["server_location", "proxy_location"])
def test_server_matches_sqlite_online_and_refined(client, request, sqlite_location):
    location = request.getfixturevalue(client)
    first_batch, second_batch, late_batch = make_batches()
    with (
        rmir.open(sqlite_location.store) as sqlite_archive,
        rmir.open(location.store, location.prefix) as server_archive,
    ):
        for archive in (sqlite_archive, server_archive):
            archive.detect(first_batch, online=True)
            archive.detect(second_batch, online=True)
        online = collect_results(sqlite_archive)
        assert len(online[0]) == len(first_batch) + len(second_batch)
        assert collect_results(server_archive) == online

        for archive in (sqlite_archive, server_archive):
            archive.detect()
        refined = collect_results(sqlite_archive)
        assert refined[0] != online[0]  # the retrospective pass must have an effect
        assert collect_results(server_archive) == refined

        for archive in (sqlite_archive, server_archive):
            archive.detect(late_batch)
        assert collect_results(server_archive) == collect_results(sqlite_archive)


def test_server_matches_sqlite_with_three_shards_and_concurrent_requests(
    server_location, sqlite_location, monkeypatch
):
    load_template = layout.load_template

    def load_sharded_template(kind):
        body = load_template(kind)
        return body | {"settings": body["settings"] | {"number_of_shards": 3}}

    monkeypatch.setattr(layout, "load_template", load_sharded_template)
    monkeypatch.setattr(index_client, "MAX_BULK_ACTIONS", 20)
    monkeypatch.setattr(index_client, "MSEARCH_BATCH_SIZE", 10)
    with (
        rmir.open(sqlite_location.store) as sqlite_archive,
        rmir.open(server_location.store, server_location.prefix) as server_archive,
        closing(Connection(server_location.store)) as connection,
    ):
        for batch in make_batches():
            sqlite_archive.detect(batch)
            server_archive.detect(batch)
        assert collect_results(server_archive) == collect_results(sqlite_archive)
        response = connection.send_request("GET", f"/{server_location.prefix}-*/_count")
        assert response["_shards"]["total"] == 3 * len(layout.INDEX_KINDS)
