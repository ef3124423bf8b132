"""The checkpoint document, whose update commits a write. Data beyond it is uncommitted."""

from dataclasses import dataclass
from typing import Literal
from uuid import UUID

import msgspec

from rmir.errors import StoreError
from rmir.storage.elasticsearch.layout import IndexLayout
from rmir.storage.records import FORMAT_VERSION, StoreState
from rmir.transport.connection import Connection, Json

type BlobName = Literal["counts-a", "counts-b", "journal"]


class Cursor(msgspec.Struct, frozen=True):
    """Progress through the pending stories numbered below `story_count`.

    Those that sort at or before (`sort_time`, `number`) have been assigned.
    """

    story_count: int = msgspec.field(name="stories")
    sort_time: float
    number: int


class Blob(msgspec.Struct, frozen=True):
    """A reference to bytes that are stored as `part_count` documents in the state index."""

    name: BlobName
    part_count: int = msgspec.field(name="parts")


class Writer(msgspec.Struct, frozen=True):
    """Identifies the process that holds the lease."""

    token: UUID
    host: str
    pid: int


class Checkpoint(msgspec.Struct, frozen=True):
    """The committed state of a store.

    A story has a story number, in input order, and once assigned also a sequence number, in
    processing order. Both count from 0. `msgspec.field` pins the stored field names.
    """

    format: int = FORMAT_VERSION
    created: bool = False  # all indices exist
    # While this is set, the store is unusable.
    incomplete_operation: Literal["copy", "removal"] | None = msgspec.field(
        default=None, name="unfinished"
    )
    state: StoreState = StoreState()
    # The next story number.
    story_count: int = msgspec.field(default=0, name="stories")
    # Story numbers that left the pending queue without being assigned.
    dropped_count: int = msgspec.field(default=0, name="dropped")
    # Sequence numbers whose stories were removed or requeued.
    tombstone_count: int = msgspec.field(default=0, name="vacant")
    # If set, uncommitted story documents may exist at or above `story_count`.
    add_in_progress: bool = msgspec.field(default=False, name="adding")
    # No story numbered below this is pending.
    pending_start: int = msgspec.field(default=0, name="settled")
    cursors: tuple[Cursor, ...] = ()  # the assigned stories at or above `pending_start`
    # The terms index is valid for sequence numbers below this.
    searchable_count: int = msgspec.field(default=0, name="searchable")
    term_counts: Blob | None = None
    journal: Blob | None = None  # a revision that may be partially applied
    writer: Writer | None = None
    # Increases with each write of the checkpoint. Other documents' versions are derived from it.
    fencing_token: int = 0

    @property
    def pending_count(self) -> int:
        return self.story_count - self.dropped_count - self.state.arrivals


@dataclass(frozen=True)
class VersionedCheckpoint:
    """A checkpoint with the query parameters for optimistic concurrency control on it."""

    checkpoint: Checkpoint
    condition: Json


class CheckpointDocument:
    def __init__(self, connection: Connection, layout: IndexLayout) -> None:
        self._connection = connection
        self._layout = layout
        self._path = f"/{layout.index_names['state']}/_doc/checkpoint"

    def read_checkpoint(self) -> VersionedCheckpoint | None:
        response = self._connection.send_request("GET", self._path, allow=(404,))
        if not response.get("found"):
            return None
        version = response["_source"].get("format")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise StoreError(
                f"The store at {self._layout.location} has format {version}, which is newer than "
                f"this rmir's format {FORMAT_VERSION}. Upgrade rmir."
            )
        try:
            return VersionedCheckpoint(
                msgspec.convert(response["_source"], Checkpoint), _get_write_condition(response)
            )
        except msgspec.ValidationError:
            raise self._layout.build_corruption_error("its checkpoint") from None

    def compare_and_swap(
        self, previous: VersionedCheckpoint | None, checkpoint: Checkpoint
    ) -> VersionedCheckpoint | None:
        """Write `checkpoint` if the stored version is `previous`; return None on a conflict.

        With `previous` None, the document must not exist.
        """
        response = self._connection.send_request(
            "PUT",
            self._path,
            msgspec.to_builtins(checkpoint),
            params=previous.condition if previous else {"op_type": "create"},
            allow=(409,),
        )
        return (
            None
            if "error" in response
            else VersionedCheckpoint(checkpoint, _get_write_condition(response))
        )


def _get_write_condition(document: Json) -> Json:
    """Return the parameters that make a write conditional on `document` being unchanged."""
    return {"if_seq_no": document["_seq_no"], "if_primary_term": document["_primary_term"]}
