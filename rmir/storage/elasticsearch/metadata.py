"""The state index's other documents: blobs, merged cluster ids and metadata records."""

from base64 import b64decode
from collections.abc import Iterable, Iterator, Mapping
from itertools import count, takewhile
from typing import Any

import msgspec

from rmir.ids import format_public_id
from rmir.storage.elasticsearch.checkpoint import Blob, BlobName
from rmir.storage.elasticsearch.stories import to_document_id
from rmir.storage.records import Level, MetadataRecord
from rmir.transport.connection import Json
from rmir.transport.index_client import IndexClient

PART_BYTES = 4_000_000


class StateIndex:
    """Stores blobs, split into parts of PART_BYTES, and the canonical id of each merged id."""

    def __init__(self, index: IndexClient) -> None:
        self._index = index

    def write_blob(self, name: BlobName, data: bytes) -> Blob:
        offsets = range(0, len(data), PART_BYTES)
        self._index.put_documents(
            (f"{name}-{part}", {"data": data[offset : offset + PART_BYTES]})
            for part, offset in enumerate(offsets)
        )
        return Blob(name, len(offsets))

    def read_blob(self, blob: Blob) -> bytes:
        parts = self._index.require_documents(
            f"{blob.name}-{part}" for part in range(blob.part_count)
        )
        return b"".join(b64decode(part["data"]) for part in parts)

    def delete_blob(self, name: BlobName) -> None:
        """Delete the blob `name`, including stale parts of an earlier, longer version."""
        part_ids = (f"{name}-{part}" for part in count())
        existing_ids = takewhile(
            lambda part_id: next(self._index.get_documents([part_id], _source="false")) is not None,
            part_ids,
        )
        self._index.delete_documents(reversed(list(existing_ids)))

    def iter_merged_ids(self, level: Level) -> Iterator[tuple[int, int]]:
        self._index.refresh()
        for hit in self._index.scan_hits({"term": {"retired_level": level}}, ["retired_id"]):
            yield hit["_source"]["retired_id"], hit["_source"]["survivor"]

    def put_merged_ids(self, level: Level, canonical_ids: Mapping[int, int]) -> None:
        self._index.put_documents(
            (
                format_public_id(level, merged_id),
                {"retired_level": level, "retired_id": merged_id, "survivor": canonical_id},
            )
            for merged_id, canonical_id in canonical_ids.items()
        )

    def resolve_id(self, level: Level, cluster_id: int) -> int:
        """Follow the merges of `cluster_id` at `level` to its canonical id."""
        while merge := next(self._index.get_documents([format_public_id(level, cluster_id)])):
            cluster_id = merge["survivor"]
        return cluster_id


class MetadataIndex:
    """JSON values by kind and key. Each is one document, so writing it is atomic.

    While `defers_refresh` is set, other processes can get a written record, but may not list it
    before `refresh`.
    """

    def __init__(self, index: IndexClient) -> None:
        self._index = index
        self.defers_refresh = False
        self._unrefreshed_kinds: set[str] = set()

    def refresh(self) -> None:
        if self._unrefreshed_kinds:
            self._index.refresh()
            self._unrefreshed_kinds.clear()

    def put_records(self, records: Iterable[MetadataRecord]) -> None:
        documents = (
            (self._prepare_write(record.kind, record.key), _encode_record(record))
            for record in records
        )
        self._index.put_documents(documents, refresh=not self.defers_refresh)

    def get_value(self, kind: str, key: str) -> Any:
        (document,) = self._index.get_documents([_build_document_id(kind, key)])
        return _decode_record(document).value if document else None

    def list_records(self, kind: str | None) -> list[MetadataRecord]:
        if kind is None or kind in self._unrefreshed_kinds:
            self.refresh()
        field = "note_kind"
        query = {"exists": {"field": field}} if kind is None else {"term": {field: kind}}
        records = (
            _decode_record(hit["_source"]) for hit in self._index.scan_hits(query, ["note_id"])
        )
        return sorted(records, key=lambda record: (record.kind, record.key))

    def delete_record(self, kind: str, key: str) -> None:
        document_id = self._prepare_write(kind, key)
        self._index.delete_documents([document_id], refresh=not self.defers_refresh)

    def _prepare_write(self, kind: str, key: str) -> str:
        """Return the document id of a record that is about to change."""
        if self.defers_refresh:
            self._unrefreshed_kinds.add(kind)
        return _build_document_id(kind, key)


def _build_document_id(kind: str, key: str) -> str:
    return f"note-{kind}-{to_document_id(key)}"


def _encode_record(record: MetadataRecord) -> Json:
    # Store a JSON string, so that the server neither maps the value nor rounds its numbers.
    text = msgspec.json.encode(record).decode()
    return {
        "note_id": _build_document_id(record.kind, record.key),
        "note_kind": record.kind,
        "note": text,
    }


def _decode_record(document: Json) -> MetadataRecord:
    return msgspec.json.decode(document["note"], type=MetadataRecord)
