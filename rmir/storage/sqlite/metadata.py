"""The `notes` table of metadata records."""

from collections.abc import Iterable
from typing import Any

import msgspec

from rmir.storage.records import MetadataRecord
from rmir.storage.sqlite.database import Database, to_json


def put_records(db: Database, records: Iterable[MetadataRecord]) -> None:
    rows = [(record.kind, record.key, to_json(record.value)) for record in records]
    db.execute_many("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", rows)


def get_value(db: Database, kind: str, key: str) -> Any:
    rows = db.fetch_rows("SELECT value FROM notes WHERE kind = ? AND key = ?", kind, key)
    return msgspec.json.decode(rows[0][0]) if rows else None


def list_records(db: Database, kind: str | None) -> list[MetadataRecord]:
    where_clause, parameters = ("", []) if kind is None else ("WHERE kind = ?", [kind])
    rows = db.fetch_rows(f"SELECT * FROM notes {where_clause} ORDER BY kind, key", *parameters)
    return [MetadataRecord(kind, key, msgspec.json.decode(value)) for kind, key, value in rows]


def delete_record(db: Database, kind: str, key: str) -> None:
    db.execute("DELETE FROM notes WHERE kind = ? AND key = ?", kind, key)
