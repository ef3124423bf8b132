"""Write a small store of each backend in the current format, for tests/storage/test_format.py.

    python scripts/freeze_format.py SERVER_URL

Run it once for each format, with a temporary server. The stories are the made-up sample's.
"""

import argparse
import json
import lzma
import sys
import tempfile
import uuid
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any
from unittest import mock

import msgspec

import rmir
from rmir.storage.elasticsearch.layout import INDEX_KINDS
from rmir.storage.factory import open_store
from rmir.storage.records import FORMAT_VERSION
from rmir.transport.connection import Connection, Json
from rmir.transport.index_client import IndexClient

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "tests" / "storage" / f"format_{FORMAT_VERSION}"
STORIES = [json.loads(line) for line in rmir.SAMPLE.read_bytes().splitlines()]
REFINED, UNREFINED, PENDING = STORIES[:48], STORIES[48:53], STORIES[53:59]  # as in format 1
REMOVED_ID, SPLIT_ID = "sample-24", "sample-48"

CLUSTER_FIELDS = "id name keywords size start end sources languages timeline"
# An `Archive` method, its arguments, and the result fields that depend only on stored data.
QUERIES: list[tuple[str, Json, str]] = [
    ("info", {}, "format stories waiting unrefined events topics start end settings notes"),
    ("export", {"text": True}, "id time title text source lang note event topic novelty first"),
    ("events", {}, f"{CLUSTER_FIELDS} topic"),
    ("topics", {}, f"{CLUSTER_FIELDS} events label"),
    ("events", {"lang": "zh", "since": "2026-03-06", "sort": "time"}, "id"),
    ("events", {"source": STORIES[0]["source"]}, "id"),
    ("tracks", {}, "name about examples yes no threshold"),
    ("glossary", {}, "青鸾"),
    ("explain", {"story": "sample-05"}, "event topic clarity words neighbours later"),
    ("explain", {"story": "sample-41"}, "event topic later"),
    ("explain", {"story": "sample-45"}, "event topic later"),
]
# Index settings that the server assigns, and rejects in a create request.
SERVER_MANAGED_SETTINGS = {
    "uuid",
    "version",
    "creation_date",
    "provided_name",
    "replication",
    "routing",
}


def populate_store(archive: rmir.Archive) -> Json:
    """Write every kind of record to `archive`, and return the ids that the corrections produced."""
    archive.detect(REFINED)
    event_by_story = {row["id"]: row["event"] for row in archive.export()}
    merged = archive.merge(event_by_story["sample-19"], event_by_story["sample-45"])
    moved = archive.move("sample-41", new=True)
    renamed = archive.rename(event_by_story["sample-03"], "台风青鸾 (Typhoon Qingluan)")
    archive.split_topic(event_by_story[SPLIT_ID])
    archive.glossary({"青鸾": "Qingluan"})
    archive.remove(REMOVED_ID)
    archive.detect(UNREFINED, online=True)
    archive.track("Velmora", "sample-01", yes="sample-19", no="sample-45")
    archive.track("探月", about="望舒三号 月球", threshold=0.4)
    archive.index(PENDING)
    return {
        "merged": {"retired": event_by_story["sample-45"], "survivor": merged.id},
        "moved": {"story": "sample-41", "from": event_by_story["sample-41"], "to": moved.id},
        "renamed": {"id": renamed.id, "name": renamed.name},
    }


def run_queries(archive: rmir.Archive) -> list[Json]:
    def select_fields(result: object, fields: str) -> Json:
        values = msgspec.to_builtins(result)
        return {field: values[field] for field in fields.split()}

    records = []
    for method_name, arguments, fields in QUERIES:
        result = getattr(archive, method_name)(**arguments)
        is_iterable = isinstance(result, Iterable) and not isinstance(result, dict)
        expected_result = (
            [select_fields(item, fields) for item in result]
            if is_iterable
            else select_fields(result, fields)
        )
        records.append({"verb": method_name, "arguments": arguments, "answer": expected_result})
    return records


def freeze_sqlite_store() -> tuple[bytes, Json]:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "store.db")
        with rmir.open(path) as archive:
            corrections = populate_store(archive)
            query_results = run_queries(archive)
        with closing(open_store(path)) as store:
            metadata = store.list_metadata()
        return path.read_bytes(), {
            "stories": {"refined": REFINED, "unrefined": UNREFINED, "waiting": PENDING},
            "removed": REMOVED_ID,
            **corrections,
            "questions": query_results,
            "notes": metadata,
        }


def freeze_server_store(url: str) -> Json:
    prefix = f"freeze-{uuid.uuid4().hex[:12]}"
    sent_documents: dict[tuple[str, str], object] = {}
    put_documents = IndexClient.put_documents

    def record_documents(
        index: IndexClient, documents: Iterable[tuple[object, object]], **options: bool
    ) -> None:
        pairs = list(documents)
        sent_documents.update(((index.name, str(key)), body) for key, body in pairs)
        put_documents(index, pairs, **options)

    with rmir.open(url, prefix) as archive, closing(Connection(url)) as connection:
        try:
            with mock.patch.object(IndexClient, "put_documents", record_documents):
                populate_store(archive)
            return {
                kind: dump_index(connection, f"{prefix}-{kind}", sent_documents)
                for kind in INDEX_KINDS
            }
        finally:
            archive.remove(all=True)


def dump_index(
    connection: Connection, name: str, sent_documents: dict[tuple[str, str], object]
) -> Json:
    """Dump the index `name`. Documents with no `_source` are taken from `sent_documents`."""
    connection.send_request("POST", f"/{name}/_refresh")
    index = connection.send_request("GET", f"/{name}")[name]
    hits = connection.send_request("POST", f"/{name}/_search", {"size": 10_000})["hits"]["hits"]
    settings = index["settings"]["index"]
    return {
        "settings": {
            key: settings[key] for key in sorted(settings.keys() - SERVER_MANAGED_SETTINGS)
        },
        "mappings": index["mappings"],
        "documents": {
            hit["_id"]: hit.get("_source") or sent_documents[name, hit["_id"]] for hit in hits
        },
    }


def format_json(value: Any) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server_url")
    url = parser.parse_args().server_url
    if FIXTURE_DIRECTORY.exists():
        sys.exit(f"{FIXTURE_DIRECTORY} exists. Increment FORMAT_VERSION to freeze a new format.")
    (database_bytes, expected), indices = freeze_sqlite_store(), freeze_server_store(url)
    FIXTURE_DIRECTORY.mkdir()
    (FIXTURE_DIRECTORY / "store.db.xz").write_bytes(lzma.compress(database_bytes))
    (FIXTURE_DIRECTORY / "indices.json.xz").write_bytes(lzma.compress(format_json(indices)))
    (FIXTURE_DIRECTORY / "expected.json").write_bytes(format_json(expected))


if __name__ == "__main__":
    main()
