"""The migration of an SQLite store from format 1."""

from rmir.storage.records import FORMAT_VERSION
from rmir.storage.sqlite.database import Database


def get_format_version(db: Database) -> int:
    [(version,)] = db.fetch_rows("PRAGMA user_version")
    return int(version)


def migrate_store(db: Database) -> None:
    """Upgrade `db` in one transaction, if it has format 1. The caller holds the write lock."""
    if get_format_version(db) < FORMAT_VERSION:
        with db.begin_transaction():
            db.execute("ALTER TABLE topics ADD COLUMN label TEXT NOT NULL DEFAULT ''")
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
