"""Whole-store operations: loading a snapshot, measuring the size, and deletion.

Copying and deletion take many requests, so they first set `Checkpoint.incomplete_operation`.
While it is set, only a command that completes or deletes the store can use it.
"""

from itertools import batched

from rmir.errors import MissingStoreError, StoreError
from rmir.storage.elasticsearch.assignments import AssignmentIndex
from rmir.storage.elasticsearch.checkpoint import Checkpoint, CheckpointDocument
from rmir.storage.elasticsearch.layout import IndexLayout
from rmir.storage.elasticsearch.lease import Lease
from rmir.storage.elasticsearch.metadata import MetadataIndex, StateIndex
from rmir.storage.elasticsearch.session import Session
from rmir.storage.elasticsearch.stories import StoryIndex
from rmir.storage.elasticsearch.summaries import SummaryIndex, build_story_labels
from rmir.storage.records import LEVELS
from rmir.storage.snapshot import Snapshot, SnapshotPage
from rmir.transport.connection import Connection, Json

_BATCH_SIZE = 5000


class Lifecycle:
    def __init__(self, connection: Connection, layout: IndexLayout) -> None:
        self._connection = connection
        self._layout = layout
        self._document = CheckpointDocument(connection, layout)
        self.location = layout.location

    def check_complete(self, checkpoint: Checkpoint) -> None:
        """Raise `StoreError` if `checkpoint` records an incomplete copy or removal."""
        if checkpoint.incomplete_operation == "copy":
            raise StoreError(
                f"The store at {self.location} is a copy that has not finished. Wait for it, run "
                "`rmir copy` again, or delete it with `rmir remove --all`."
            )
        if checkpoint.incomplete_operation == "removal":
            raise StoreError(
                f"The store at {self.location} is partly removed. Finish with `rmir remove --all`."
            )

    def begin_copy(self) -> None:
        """Reserve the prefix, which must be unused or contain an incomplete copy."""
        existing_kinds = self._layout.get_existing_kinds()
        version = self._document.read_checkpoint() if existing_kinds else None
        if version and version.checkpoint.incomplete_operation == "copy":
            with (lease := Lease(self._document, self.location)).hold_lock():
                self.check_copy_in_progress(lease.checkpoint)
                self._delete_indices(existing_kinds - {"state"})
            self._delete_indices({"state"})
        elif version or existing_kinds - {"state"}:
            raise self._build_exists_error()
        self._layout.create_index("state")
        if not self._document.compare_and_swap(None, Checkpoint(incomplete_operation="copy")):
            # The conflict may be with this process's own write, if its response was lost.
            version = self._document.read_checkpoint()
            if not version or version.checkpoint != Checkpoint(incomplete_operation="copy"):
                raise self._build_exists_error()

    def check_copy_in_progress(self, checkpoint: Checkpoint) -> None:
        """Raise if `checkpoint` shows that another copy completed before the lock was acquired."""
        if checkpoint.incomplete_operation != "copy":
            raise self._build_exists_error()

    def _build_exists_error(self) -> StoreError:
        return StoreError(
            f"There is already a store at {self.location}, and a copy never overwrites one. "
            "Choose another --to-prefix, or delete the store with `rmir remove --all`."
        )

    def get_size_bytes(self) -> int | None:
        """Return the size of the primary shards, or None if the stats API is not available."""
        response = self._connection.send_request(
            "GET",
            f"/{self._layout.join_index_names(self._require_existing_kinds())}/_stats/store",
            params={"filter_path": "_all.primaries.store.size_in_bytes"},
            allow=(403, 410),
        )
        size: int | None = None
        if "_all" in response:
            size = response["_all"]["primaries"]["store"]["size_in_bytes"]
        return size

    def delete_store(self) -> None:
        """Delete the store's indices, even if some are missing."""
        existing_kinds = self._require_existing_kinds()
        if "state" not in existing_kinds:
            self._delete_indices(existing_kinds)
            return
        with (lease := Lease(self._document, self.location)).hold_lock():
            lease.commit_checkpoint(incomplete_operation="removal")
            self._delete_indices(self._layout.get_existing_kinds() - {"state"})
        self._delete_indices({"state"})  # last: releasing the lease would recreate it

    def _require_existing_kinds(self) -> set[str]:
        if existing_kinds := self._layout.get_existing_kinds():
            self._document.read_checkpoint()  # raises on a newer format version
            return existing_kinds
        raise MissingStoreError(f"There is no store at {self.location}. Check --prefix.")

    def _delete_indices(self, kinds: set[str]) -> None:
        if kinds:
            params = {"ignore_unavailable": "true"}
            self._connection.send_request(
                "DELETE", f"/{self._layout.join_index_names(kinds)}", params=params
            )


def load_snapshot(session: Session, snapshot: Snapshot) -> Json:
    """Write `snapshot` to the empty indices of `session`, and return the checkpoint changes.

    The terms index stays empty; the next single pass rebuilds it.
    """
    state_index = StateIndex(session.get_index("state"))
    stories = StoryIndex(session.get_index("stories"))
    events = SummaryIndex(session.get_index("events"), "event")
    topics = SummaryIndex(session.get_index("topics"), "topic")
    for batch in batched(snapshot.summaries["topic"], _BATCH_SIZE, strict=False):
        topics.put_summaries(batch, {})
    for batch in batched(snapshot.summaries["event"], _BATCH_SIZE, strict=False):
        events.put_summaries(batch, topics.map_summaries(event.topic for event in batch))
    for level in LEVELS:
        for merged_ids in batched(snapshot.merged_ids[level], _BATCH_SIZE, strict=False):
            state_index.put_merged_ids(level, dict(merged_ids))
    MetadataIndex(session.get_index("state")).put_records(snapshot.metadata)

    tombstone_count, story_count = 0, snapshot.state.arrivals
    for page in snapshot.pages:
        _load_page(page, AssignmentIndex(session.get_index("arrivals")), stories, events, topics)
        tombstone_count += page.stories.count(None)
    for pending_batch in batched(snapshot.pending, _BATCH_SIZE, strict=False):
        stories.put_pending(pending_batch, story_count)
        story_count += len(pending_batch)
    session.refresh_indices(("stories", "events", "topics"))
    return {
        "state": snapshot.state,
        "story_count": story_count,
        "tombstone_count": tombstone_count,
        "pending_start": snapshot.state.arrivals,
        "term_counts": state_index.write_blob("counts-a", snapshot.term_counts),
    }


def _load_page(
    page: SnapshotPage,
    assignment_index: AssignmentIndex,
    stories: StoryIndex,
    events: SummaryIndex,
    topics: SummaryIndex,
) -> None:
    assignment_index.put_assignments(
        page.stories, page.vectors, page.assignments, page.online_scores
    )
    events_by_id = events.map_summaries(page.assignments["event"].tolist())
    topics_by_id = topics.map_summaries(page.assignments["topic"].tolist())
    assignments = assignment_index.get_assignments(page.assignments["sequence_number"].tolist())
    stories.put_assigned(
        (
            story,
            assignment.sequence_number,
            build_story_labels(assignment, events_by_id, topics_by_id),
        )
        for story, (_, assignment) in zip(filter(None, page.stories), assignments, strict=True)
    )
