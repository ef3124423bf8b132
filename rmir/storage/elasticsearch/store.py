"""The `Store` protocol on Elasticsearch or OpenSearch.

The server has no transactions. Each operation makes idempotent writes and then commits the
checkpoint; documents numbered beyond the checkpoint are ignored. In-place updates are journaled
by `revisions.py`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import batched, compress
from typing import Any

lazy import numpy as np
lazy from numpy.typing import NDArray

from rmir.errors import InputError, StoreError
from rmir.storage.elasticsearch.assignments import AssignmentIndex
from rmir.storage.elasticsearch.checkpoint import BlobName, Checkpoint
from rmir.storage.elasticsearch.layout import IndexLayout
from rmir.storage.elasticsearch.lifecycle import Lifecycle, load_snapshot
from rmir.storage.elasticsearch.metadata import MetadataIndex, StateIndex
from rmir.storage.elasticsearch.revisions import Revision, RevisionWriter
from rmir.storage.elasticsearch.session import Session
from rmir.storage.elasticsearch.stories import StoryIndex, to_document_id
from rmir.storage.elasticsearch.summaries import SummaryIndex
from rmir.storage.elasticsearch.terms import TermIndex
from rmir.storage.migrations.elasticsearch import migrate_store
from rmir.storage.records import (
    LEVELS,
    NO_FILTER,
    TOMBSTONE_ID,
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
from rmir.storage.upsert import UpsertPlanner, attach_sort_times
from rmir.story import Story
from rmir.transport.connection import Connection
from rmir.transport.index_client import PAGE_SIZE
lazy from rmir.index.records import Vectors
lazy from rmir.storage.assignments import AssignmentRecords, Int64Array, OnlineScores
lazy from rmir.storage.elasticsearch.full_text import ServerFullTextIndex
lazy from rmir.storage.snapshot import Snapshot


class ServerStore:
    """The store at `url` with index `prefix`. `rmir.storage.protocol.Store` documents the API."""

    def __init__(self, url: str, prefix: str) -> None:
        self._connection = Connection(url)
        self._session = session = Session(self._connection, prefix)
        self._lifecycle = Lifecycle(self._connection, IndexLayout(self._connection, prefix))
        self.location = self._lifecycle.location
        self._metadata = MetadataIndex(session.get_index("state"))
        self._state_index = StateIndex(session.get_index("state"))
        self._stories = StoryIndex(session.get_index("stories"))
        self._assignments = AssignmentIndex(session.get_index("arrivals"))
        self._terms = TermIndex(session.get_index("terms"))
        self._summaries: dict[Level, SummaryIndex] = {
            "event": SummaryIndex(session.get_index("events"), "event"),
            "topic": SummaryIndex(session.get_index("topics"), "topic"),
        }
        self._revision_writer = RevisionWriter(
            session,
            self._state_index,
            self._stories,
            self._assignments,
            self._terms,
            self._summaries,
        )

    def lock_for_writing(self, *, flush: bool = True) -> AbstractContextManager[None]:
        return self._hold_lease(will_write=True, flush=flush)

    @contextmanager
    def _hold_lease(self, *, will_write: bool, flush: bool = True) -> Iterator[None]:
        """Hold the lease after crash recovery. If that or `will_write` needs it, migrate first."""
        with self._session.open_for_writing():
            self._metadata.defers_refresh = not flush
            checkpoint = self._get_checkpoint()
            if will_write or checkpoint.journal:
                migrate_store(self._session)
            self._terms.searchable_count = checkpoint.searchable_count
            if checkpoint.add_in_progress:
                self._roll_back_add()
            if checkpoint.journal:
                self._revision_writer.replay_journal(checkpoint.journal)
                self.erase_removed_text()
            yield

    def get_external_write_version(self) -> int:
        return self._session.external_write_count

    def flush_writes(self) -> None:
        self._metadata.refresh()

    def lock_for_snapshot(self) -> AbstractContextManager[None]:
        return self._hold_lease(will_write=False)

    def get_format_version(self) -> int:
        return self._get_checkpoint().format

    def get_file_mode(self) -> int:
        return 0o666

    def close(self) -> None:
        self._connection.close()

    def get_state(self) -> StoreState:
        return self._get_checkpoint().state

    def get_totals(self) -> Totals:
        checkpoint, cache_version = self._get_checkpoint(), self._session.get_cache_version()
        return Totals(
            stories=checkpoint.story_count - checkpoint.dropped_count - checkpoint.tombstone_count,
            waiting=checkpoint.pending_count,
            events=self._summaries["event"].count_summaries(cache_version),
            topics=self._summaries["topic"].count_summaries(cache_version),
        )

    def add_stories(
        self, stories: Iterable[Story], *, keep_input_order: bool = False, will_assign: bool = False
    ) -> UpsertResult:
        checkpoint = self._get_checkpoint()
        if checkpoint.add_in_progress:
            self._roll_back_add()
        self._session.commit_checkpoint(add_in_progress=True)
        planner = UpsertPlanner()
        try:
            queue = self._stories.add_stories(
                attach_sort_times(stories, keep_input_order=keep_input_order),
                checkpoint.story_count,
                planner,
                stage=will_assign,
            )
        except InputError:
            with suppress(StoreError):  # The next writer retries the rollback.
                self._roll_back_add()
            raise
        story_count = checkpoint.story_count + planner.new_count
        if plan := planner.plan_updates(self):
            self._revision_writer.commit_revision(
                Revision(
                    tombstoned=plan.tombstoned, rewritten=plan.in_place, requeued=plan.requeued
                ),
                state=plan.state,
                story_count=story_count + len(plan.requeued),
                dropped_count=checkpoint.dropped_count + len(plan.requeued) - len(plan.tombstoned),
                tombstone_count=checkpoint.tombstone_count + len(plan.tombstoned),
                add_in_progress=False,
            )
        else:
            self._session.commit_checkpoint(story_count=story_count, add_in_progress=False)
        self._stories.cache_queue(queue)
        return planner.get_result()

    def iter_pending_batches(self, batch_size: int) -> Iterator[list[Story]]:
        return map(
            list,
            batched((story for _, story in self.iter_pending_stories()), batch_size, strict=False),
        )

    def get_term_counts(self) -> bytes:
        blob = self._get_checkpoint().term_counts
        return self._state_index.read_blob(blob) if blob else b""

    def find_neighbors(
        self, vectors: Vectors, start: int, sequence_number: int
    ) -> NDArray[np.int32]:
        return self._terms.find_neighbors(vectors, start, sequence_number)

    def append_batch(
        self,
        stories: Sequence[Story],
        vectors: Vectors,
        assignments: AssignmentRecords,
        online_scores: OnlineScores,
        term_counts: bytes,
        state: StoreState,
    ) -> None:
        checkpoint = self._get_checkpoint()
        # Alternate between two blobs, so that the committed one is never overwritten.
        a_in_use = checkpoint.term_counts and checkpoint.term_counts.name == "counts-a"
        blob_name: BlobName = "counts-b" if a_in_use else "counts-a"
        run_in_background = self._stories.index.run_in_background
        with (
            run_in_background(lambda: self._state_index.write_blob(blob_name, term_counts)) as blob,
            run_in_background(
                lambda: self._terms.index_single_vector(vectors, checkpoint.state.arrivals)
            ),
        ):
            self._assignments.put_assignments(stories, vectors, assignments, online_scores)
            # A story with no terms is in no cluster, so `write_summaries` never indexes it.
            termless_stories = compress(stories, (assignments["event"] == 0).tolist())
            self._stories.label_stories(
                ((to_document_id(story.id), {}) for story in termless_stories), refresh=True
            )
        self._session.commit_checkpoint(
            state=state,
            searchable_count=min(self._terms.searchable_count, state.arrivals),
            term_counts=blob.result(),
            **(
                self._stories.advance_cursors(checkpoint, stories[-1], state.arrivals)
                if stories
                else {}
            ),
        )
        self._terms.delete_expired(checkpoint.state.window_start, state.window_start)

    def get_assignments(self, sequence_numbers: Int64Array) -> AssignmentRecords:
        return self._assignments.find_records(
            "arrival", sequence_numbers, self.get_state().arrivals
        )

    def get_vectors(self, sequence_numbers: Int64Array) -> Vectors:
        return self._assignments.get_vectors(sequence_numbers)

    def get_members(self, level: Level, ids: Int64Array) -> AssignmentRecords:
        return self._assignments.find_records(level, ids, self.get_state().arrivals)

    def get_assignments_around(self, time: float, count: int, below: int) -> AssignmentRecords:
        return self._assignments.find_records_around(
            float(time), int(count), min(int(below), self.get_state().arrivals)
        )

    def reassign_stories(
        self,
        assignments: AssignmentRecords,
        merged_ids: Mapping[Level, Mapping[int, int]],
        state: StoreState,
    ) -> None:
        revision = Revision(
            moves=assignments[["sequence_number", "event", "topic"]].tolist(),
            merged={
                level: {
                    int(merged_id): int(canonical_id)
                    for merged_id, canonical_id in canonical_ids.items()
                }
                for level, canonical_ids in merged_ids.items()
                if canonical_ids
            },
        )
        if revision.moves or revision.merged:
            self._revision_writer.commit_revision(revision, state=state)
        else:
            self._session.commit_checkpoint(state=state)

    def update_vectors(self, stories: Sequence[Story], vectors: Vectors, state: StoreState) -> None:
        self._assignments.update_vectors(stories, vectors)
        self._terms.replace_vectors(vectors, state.window_start)
        self._session.commit_checkpoint(state=state)

    def remove_stories(
        self,
        ids: Sequence[str],
        emptied_ids: Mapping[Level, Sequence[int]],
        members: AssignmentRecords,
        events: Sequence[Summary],
        topics: Sequence[Summary],
    ) -> None:
        checkpoint = self._get_checkpoint()
        self._assignments.delete_uncommitted(checkpoint.state.arrivals)  # they contain headlines
        tombstoned = [
            sequence_number
            for sequence_number in self.get_sequence_numbers(ids)
            if sequence_number is not None
        ]
        revision = Revision(
            merged={
                level: dict.fromkeys(emptied_ids.get(level, ()), TOMBSTONE_ID) for level in LEVELS
            },
            tombstoned=tombstoned,
            removed=list(ids),
            members=members.tobytes(),
            events=list(events),
            topics=list(topics),
        )
        self._revision_writer.commit_revision(
            revision,
            dropped_count=checkpoint.dropped_count + len(ids) - len(tombstoned),
            tombstone_count=checkpoint.tombstone_count + len(tombstoned),
        )

    def erase_removed_text(self) -> bool:
        """Delete the journal, which contains text. Segment merges purge deleted documents."""
        self._state_index.delete_blob("journal")
        return True

    def get_headlines(self, sequence_numbers: Int64Array) -> list[str]:
        return self._assignments.get_headlines(sequence_numbers)

    def write_summaries(
        self,
        members: AssignmentRecords,
        events: Sequence[Summary],
        topics: Sequence[Summary],
        state: StoreState,
    ) -> None:
        self._revision_writer.write_summaries(members, events, topics, state)

    def get_sequence_numbers(self, ids: Sequence[str]) -> list[int | None]:
        return self._assignments.find_sequence_numbers(ids, self.get_state().arrivals)

    def get_story(self, story_id: str) -> Story | None:
        return self._stories.find_story(story_id, self._get_checkpoint().story_count)

    def iter_assigned_stories(
        self, sequence_numbers: Sequence[int] | None = None, *, text: bool = True
    ) -> Iterator[tuple[Story, Assignment]]:
        committed = range(self.get_state().arrivals)
        requested = (
            committed
            if sequence_numbers is None
            else (number for number in map(int, sequence_numbers) if number in committed)
        )
        for page in batched(self._assignments.get_assignments(requested), PAGE_SIZE, strict=False):
            document_ids, assignments = zip(*page, strict=True)
            yield from zip(
                self._stories.get_stories(document_ids, text=text), assignments, strict=True
            )

    def resolve_cluster_id(self, level: Level, cluster_id: int) -> int:
        self._get_checkpoint()
        return self._state_index.resolve_id(level, cluster_id)

    def get_summary(self, level: Level, cluster_id: int) -> Summary | None:
        self._get_checkpoint()
        return next(self._summaries[level].find_summaries([cluster_id]), None)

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
        self._get_checkpoint()
        return self._summaries[level].list_summaries(order, limit, min_size, topic, summary_filter)

    def get_time_range(self) -> tuple[float, float] | None:
        return self._assignments.get_time_range(self.get_state().arrivals)

    def count_stories_by_interval(self, edges: Sequence[float]) -> list[int]:
        return self._assignments.count_by_interval(edges, self.get_state().arrivals)

    def get_first_members(self, level: Level, cluster_id: int, limit: int | None) -> list[int]:
        return self._assignments.find_first_members(
            level, cluster_id, limit, self.get_state().arrivals
        )

    def open_full_text_index(self) -> ServerFullTextIndex:
        return ServerFullTextIndex(self._stories.index, self.get_state().arrivals)

    def put_metadata(self, kind: str, key: str, value: Any) -> None:
        self._metadata.put_records([MetadataRecord(kind, key, value)])

    def get_metadata(self, kind: str, key: str) -> Any:
        self._get_checkpoint()
        return self._metadata.get_value(kind, key)

    def list_metadata(self, kind: str | None = None) -> list[MetadataRecord]:
        self._get_checkpoint()
        return self._metadata.list_records(kind)

    def delete_metadata(self, kind: str, key: str) -> None:
        self._metadata.delete_record(kind, key)

    def get_size_bytes(self) -> int | None:
        return self._lifecycle.get_size_bytes()

    def iter_pending_stories(self) -> Iterator[PendingStory]:
        return self._stories.iter_pending(self._get_checkpoint())

    def iter_merged_ids(self, level: Level) -> Iterator[tuple[int, int]]:
        return self._state_index.iter_merged_ids(level)

    def load_snapshot(self, snapshot: Snapshot) -> None:
        self._lifecycle.begin_copy()
        with self._session.open_for_writing():
            self._lifecycle.check_copy_in_progress(self._session.get_checkpoint())
            self._session.commit_checkpoint(
                incomplete_operation=None, **load_snapshot(self._session, snapshot)
            )

    def delete_store(self) -> None:
        self._lifecycle.delete_store()

    def _roll_back_add(self) -> None:
        self._stories.delete_uncommitted(self._get_checkpoint().story_count)
        self._session.commit_checkpoint(add_in_progress=False)

    def _get_checkpoint(self) -> Checkpoint:
        checkpoint = self._session.get_checkpoint()
        self._lifecycle.check_complete(checkpoint)
        return checkpoint
