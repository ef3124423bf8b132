"""The SQLite backend: one database file, and a sidecar file for the full-text index."""
