"""The storage interface: one protocol per role, combined in `Store`.

A store persists data and retrieves nearest neighbors; it contains no detection model.

Each write method is atomic: after a crash, the next writer sees all of it or none of it. Write
methods require `lock_for_writing()`, unless their docstring says otherwise.

A story is pending until the online pass assigns it. Its sequence number is then its zero-based
position in the processed stream. Times are seconds since the Unix epoch.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

lazy import numpy as np
lazy from numpy.typing import NDArray

from rmir.progress import Progress
from rmir.storage.records import (
    NO_FILTER,
    Assignment,
    Level,
    MetadataRecord,
    Order,
    PendingStory,
    StoreState,
    Summary,
    SummaryFilter,
    Totals,
    UpsertResult,
)
from rmir.story import Story
lazy from rmir.index.records import Vectors
lazy from rmir.storage.assignments import AssignmentRecords, Int64Array, OnlineScores
lazy from rmir.storage.full_text import MatchFilter, MatchOrder, TextMatch, TextQuery
lazy from rmir.storage.snapshot import Snapshot


class StoreLifecycle(Protocol):
    """Locking, the checkpoint, and operations on the whole store."""

    location: str  # path or URL for messages, without credentials

    def lock_for_writing(self, *, flush: bool = True) -> AbstractContextManager[None]:
        """Hold the exclusive write lock, creating a missing store. Readers are not blocked.

        A store of an earlier format is migrated first.
        A frequent writer passes `flush=False`, and calls `flush_writes` when it is idle.
        """

    def flush_writes(self) -> None:
        """Make a file store self-contained, if no other connection is active. Needs no lock."""

    def lock_for_snapshot(self) -> AbstractContextManager[None]:
        """Make all reads see one committed state. A backend may take the write lock for that."""

    def get_format_version(self) -> int:
        """Return the stored format, which is below FORMAT_VERSION until a writer migrates it."""

    def get_file_mode(self) -> int:
        """Return the permission bits that a copy in a file may have."""

    def get_external_write_version(self) -> int:
        """Return a value that changes if another writer may have written. Requires the lock."""

    def get_state(self) -> StoreState:
        """Return the last committed checkpoint."""

    def get_totals(self) -> Totals:
        """Return the story and cluster counts, in constant time."""

    def get_size_bytes(self) -> int | None:
        """Return the size on disk, or None if unavailable. Also works on an incomplete store."""

    def load_snapshot(self, snapshot: Snapshot) -> None:
        """Create the store from `snapshot`; raise `StoreError` if it exists. Acquires the lock.

        The store is unusable until the call completes, and an interrupted call can be retried.
        """

    def delete_store(self) -> None:
        """Delete only the files or indices that rmir created. Acquires the lock."""

    def close(self) -> None: ...


class StoryStore(Protocol):
    """Stories, and the queue of pending ones."""

    def add_stories(
        self, stories: Iterable[Story], *, keep_input_order: bool = False, will_assign: bool = False
    ) -> UpsertResult:
        """Enqueue the new `stories` and update the edited ones. If iteration raises, roll back.

        A story equal to the stored one is skipped; an unrelated story with a stored id gets a
        fallback id. An edited story that has an event keeps its sequence number, which is added
        to `StoreState.edited`; one without an event is enqueued again. With `keep_input_order`,
        the stories are enqueued as if none had a time. `will_assign` says that the caller will
        assign and summarize them next, so a backend may defer their full-text indexing.
        """

    def iter_pending_batches(self, batch_size: int) -> Iterator[list[Story]]:
        """Yield lists of up to `batch_size` pending stories, by time and then input order.

        An undated story sorts with the preceding dated story of its `add_stories` call, or first
        if there is none. `append_batch` may be called between batches.
        """

    def iter_pending_stories(self) -> Iterator[PendingStory]:
        """Yield (sort time, story) for each pending story, in queue order."""

    def get_story(self, story_id: str) -> Story | None:
        """Return the pending or assigned story with `story_id`, or None."""

    def get_sequence_numbers(self, ids: Sequence[str]) -> list[int | None]:
        """Return the sequence number of each story in `ids`; None if it is unknown or pending."""

    def iter_assigned_stories(
        self, sequence_numbers: Sequence[int] | None = None, *, text: bool = True
    ) -> Iterator[tuple[Story, Assignment]]:
        """Yield the stories at ascending `sequence_numbers` (None for all), skipping tombstones.

        With `text=False`, each story's text is empty.
        """

    def get_headlines(self, sequence_numbers: Int64Array) -> list[str]:
        """Return the title at each of the ascending `sequence_numbers`.

        An untitled story gives the first MAX_HEADLINE_LENGTH characters of its text.
        """

    def get_time_range(self) -> tuple[float, float] | None:
        """Return the minimum and maximum time of assigned stories, or None if all are undated."""

    def count_stories_by_interval(self, edges: Sequence[float]) -> list[int]:
        """Count assigned stories in each interval [edges[i], edges[i + 1]) of ascending times."""

    def remove_stories(
        self,
        ids: Sequence[str],
        emptied_ids: Mapping[Level, Sequence[int]],
        members: AssignmentRecords,
        events: Sequence[Summary],
        topics: Sequence[Summary],
    ) -> None:
        """Delete stories, leaving tombstones at their sequence numbers, and update summaries.

        Args:
            ids: Distinct ids of stored stories.
            emptied_ids: Clusters left without members. They lose their summaries and then
                resolve to TOMBSTONE_ID.
            members: The remaining members of the affected topics.
            events: New summaries of those topics' events.
            topics: New summaries of those topics.
        """

    def erase_removed_text(self) -> bool:
        """Erase removed text from free space. If this returns False, the next writer retries."""


class AssignmentStore(Protocol):
    """The vectors and cluster assignments that the online and retrospective passes use."""

    def get_term_counts(self) -> bytes:
        """Return the `term_counts` of the last `append_batch`, or empty bytes before the first."""

    def find_neighbors(
        self, vectors: Vectors, start: int, sequence_number: int
    ) -> NDArray[np.int32]:
        """Find the nearest earlier rows for each of `vectors[start:]`.

        A row's query is its first MAX_QUERY_TERMS terms without its `skipped_query_terms`, and
        covers the `lookback` rows before it.

        Rows rank by integer dot product, newest first on ties; rows that share no term are
        excluded. Calls come in sequence order from one worker thread, and may run ahead of
        `append_batch` or concurrently with it.

        Args:
            vectors: Consecutive stories: the assigned ones in the window, then the new ones.
            start: Row index of the first new story.
            sequence_number: Sequence number of row `start`.

        Returns:
            Row indices of shape (len(vectors) - start, NEIGHBOR_COUNT), best first, padded
            with -1.
        """

    def append_batch(
        self,
        stories: Sequence[Story],
        vectors: Vectors,
        assignments: AssignmentRecords,
        online_scores: OnlineScores,
        term_counts: bytes,
        state: StoreState,
    ) -> None:
        """Dequeue `stories`, the head of the pending queue, and store their online results.

        `vectors`, `assignments` and `online_scores` have one row per story. `term_counts` and
        `state` replace the stored term statistics and checkpoint.
        """

    def get_assignments(self, sequence_numbers: Int64Array) -> AssignmentRecords:
        """Return the assignment records at ascending `sequence_numbers`."""

    def get_vectors(self, sequence_numbers: Int64Array) -> Vectors:
        """Return the vectors at ascending `sequence_numbers`, in a new writable array."""

    def get_members(self, level: Level, ids: Int64Array) -> AssignmentRecords:
        """Return the assignments of all stories in clusters `ids` of `level`, in sequence order."""

    def get_first_members(self, level: Level, cluster_id: int, limit: int | None) -> list[int]:
        """Return the lowest `limit` sequence numbers in `cluster_id` of `level`, ascending."""

    def get_assignments_around(self, time: float, count: int, below: int) -> AssignmentRecords:
        """Return the last `count` assignments before `time`, then the first `count` from it on.

        Only dated stories with sequence numbers less than `below` qualify. The order is by
        (time, sequence number).
        """

    def reassign_stories(
        self,
        assignments: AssignmentRecords,
        merged_ids: Mapping[Level, Mapping[int, int]],
        state: StoreState,
    ) -> None:
        """Overwrite the event and topic of each of `assignments`, and commit `state`.

        `merged_ids` maps each merged id to its canonical id; a merged id loses its summary.
        `assignments` must list every story that changes, since the store infers nothing.
        """

    def update_vectors(self, stories: Sequence[Story], vectors: Vectors, state: StoreState) -> None:
        """Replace the `vectors` and indexed times of edited `stories`, and commit `state`.

        This is idempotent, so a backend need only write `state` last.
        """


class SummaryStore(Protocol):
    """Event and topic summaries, and the redirects of merged ids."""

    def write_summaries(
        self,
        members: AssignmentRecords,
        events: Sequence[Summary],
        topics: Sequence[Summary],
        state: StoreState,
    ) -> None:
        """Upsert the summaries `events` and `topics`, and commit `state`.

        `members` lists every story of `topics`. This is idempotent, so a backend need only write
        `state` last.
        """

    def get_summary(self, level: Level, cluster_id: int) -> Summary | None:
        """Return the summary of `cluster_id` at `level`, or None. Merges are not followed."""

    def iter_summaries(
        self,
        level: Level,
        *,
        order: Order = "size",
        limit: int | None = None,
        min_size: int = 1,
        topic: int | list[int] | None = None,
        summary_filter: SummaryFilter = NO_FILTER,
    ) -> Iterator[Summary]:
        """Yield up to `limit` summaries of `level` that match the other arguments.

        `order` is descending size, or descending end time with undated summaries last; ties are
        by ascending id. `min_size` is in stories, and `topic` selects one topic, or several.
        """

    def resolve_cluster_id(self, level: Level, cluster_id: int) -> int:
        """Follow all merges of `cluster_id` at `level`. An unmerged id resolves to itself."""

    def iter_merged_ids(self, level: Level) -> Iterator[tuple[int, int]]:
        """Yield each merged id of `level` with its direct merge target, or TOMBSTONE_ID."""


class MetadataStore(Protocol):
    """JSON values, addressed by (kind, key)."""

    def put_metadata(self, kind: str, key: str, value: Any) -> None:
        """Insert or replace the JSON-serializable `value` at (`kind`, `key`)."""

    def get_metadata(self, kind: str, key: str) -> Any:
        """Return the value at (`kind`, `key`), or None."""

    def list_metadata(self, kind: str | None = None) -> list[MetadataRecord]:
        """Return the records of `kind` (None for all), sorted by kind and key."""

    def delete_metadata(self, kind: str, key: str) -> None:
        """Delete the record at (`kind`, `key`), if it exists."""


class FullTextIndex(Protocol):
    """Boolean retrieval of the assigned stories, ranked by the backend's BM25."""

    def sync_index(self, progress: Progress) -> None:
        """Index new and changed stories, reporting to `progress`. Needs no write lock."""

    def find_matches(
        self, query: TextQuery, match_filter: MatchFilter, order: MatchOrder, limit: int | None
    ) -> list[TextMatch]:
        """Return the first `limit` in `order` of the matches of `query` and `match_filter`."""

    def find_similar_names(self, word: str) -> list[str]:
        """Return indexed words that have the `compute_name_key` of the normalized `word`."""

    def close(self) -> None: ...


class Store(StoreLifecycle, StoryStore, AssignmentStore, SummaryStore, MetadataStore, Protocol):
    """The complete interface that each backend implements."""

    def open_full_text_index(self) -> FullTextIndex:
        """Open the full-text index of the assigned stories. The caller closes it."""
