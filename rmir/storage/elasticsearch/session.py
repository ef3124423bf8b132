"""Access to a server store: read-only, which creates nothing, or with the write lease."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rmir.errors import MissingStoreError
from rmir.storage.elasticsearch.checkpoint import (
    Checkpoint,
    CheckpointDocument,
    VersionedCheckpoint,
)
from rmir.storage.elasticsearch.layout import INDEX_KINDS, IndexLayout
from rmir.storage.elasticsearch.lease import Lease
from rmir.transport.connection import Connection
from rmir.transport.document_cache import DocumentCache
from rmir.transport.index_client import IndexClient


class Session:
    def __init__(self, connection: Connection, prefix: str) -> None:
        self._connection = connection
        self._layout = IndexLayout(connection, prefix)
        self._document = CheckpointDocument(connection, self._layout)
        self._lease: Lease | None = None
        self._last_version: VersionedCheckpoint | None = None  # at the last lease release
        self._caches = {"stories": DocumentCache(), "arrivals": DocumentCache()}
        self.external_write_count = 0

    def get_index(self, kind: str) -> IndexClient:
        name = self._layout.index_names[kind]
        return IndexClient(self._connection, name, self, self._caches.get(kind))

    def get_checkpoint(self) -> Checkpoint:
        """Return the latest checkpoint. Raise `MissingStoreError` if the store does not exist."""
        if self._lease:
            return self._lease.checkpoint
        version = self._document.read_checkpoint()
        if not version or not version.checkpoint.created:
            raise MissingStoreError(
                f"There is no store at {self._layout.location}. "
                "Check --prefix, or create one with: rmir detect FILE"
            )
        return version.checkpoint

    def get_cache_version(self) -> int | None:
        """Return a value that only another writer changes, or None without the lease."""
        return self.external_write_count if self._lease else None

    def commit_checkpoint(self, **changes: object) -> None:
        self._require_lease().commit_checkpoint(**changes)

    def check_lease(self) -> None:
        self._require_lease().check_lease()

    def issue_fencing_token(self) -> int:
        return self._require_lease().issue_fencing_token()

    def _require_lease(self) -> Lease:
        if not self._lease:
            raise RuntimeError("Writes require an active lock_for_writing() context.")
        return self._lease

    @contextmanager
    def open_for_writing(self) -> Iterator[None]:
        """Hold the lease, creating the store's indices on first use."""
        existing_kinds = self._layout.get_existing_kinds()
        version = self._document.read_checkpoint() if existing_kinds else None
        self._check_integrity(existing_kinds, version)
        if "state" not in existing_kinds:
            self._layout.create_index("state")
        lease = Lease(self._document, self._layout.location)
        with lease.hold_lock(version):
            if not lease.checkpoint.created:
                self._layout.create_indices(set(INDEX_KINDS) - existing_kinds - {"state"})
                lease.commit_checkpoint(created=True)
            if lease.previous_version != self._last_version:
                self._handle_external_write()
            self._set_lease(lease)
            try:
                yield
            finally:
                self._set_lease(None)
        self._last_version = lease.current_version

    def _set_lease(self, lease: Lease | None) -> None:
        self._lease = lease
        for cache in self._caches.values():
            cache.is_enabled = lease is not None

    def _handle_external_write(self) -> None:
        """Drop the caches, and refresh, since a writer may have stopped before its refresh."""
        self.external_write_count += 1
        for cache in self._caches.values():
            cache.clear()
        self.refresh_indices(INDEX_KINDS)

    def refresh_indices(self, kinds: Iterable[str]) -> None:
        IndexClient(self._connection, self._layout.join_index_names(kinds)).refresh()

    def _check_integrity(
        self, existing_kinds: set[str], version: VersionedCheckpoint | None
    ) -> None:
        """Raise if the checkpoint `version` or an index is missing, given the `existing_kinds`.

        Crash recovery would otherwise delete the remaining documents as uncommitted.
        """
        if not version and existing_kinds - {"state"}:
            raise self._layout.build_corruption_error("its checkpoint")
        # List the indices again: another writer may have just finished creating the store.
        created = version and version.checkpoint.created
        if (
            created
            and existing_kinds != set(INDEX_KINDS)
            and (missing_kinds := set(INDEX_KINDS) - self._layout.get_existing_kinds())
        ):
            raise self._layout.build_corruption_error(
                f"the index {self._layout.index_names[min(missing_kinds)]}"
            )
