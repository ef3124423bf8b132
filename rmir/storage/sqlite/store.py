"""The SQLite implementation of `Store`. Each write method is one transaction."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import msgspec
lazy import numpy as np
lazy from numpy.typing import NDArray

from rmir.storage.migrations.sqlite import get_format_version, migrate_store
from rmir.storage.records import (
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
from rmir.storage.sqlite import clusters, metadata
from rmir.storage.sqlite import stories as story_table
from rmir.storage.sqlite.database import Database, to_json
from rmir.storage.upsert import UpsertPlanner, attach_sort_times
from rmir.story import Story
lazy from rmir.index.records import Vectors
lazy from rmir.index.segmented_index import SegmentedIndex
lazy from rmir.storage.assignments import AssignmentRecords, Int64Array, OnlineScores
lazy from rmir.storage.snapshot import Snapshot
lazy from rmir.storage.sqlite import assignments as assignment_table
lazy from rmir.storage.sqlite.full_text import SqliteFullTextIndex
lazy from rmir.storage.sqlite.snapshot import load_snapshot

_MIN_BULK_ROWS = 2000  # Fewer seldom trigger a WAL checkpoint.


class SqliteStore:
    """The store in the SQLite file at `path`. `rmir.storage.protocol` documents the methods."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._db = Database(path)
        self.location = os.fspath(path)
        self._index_cache: SegmentedIndex | None = None  # discarded if a vector may have changed
        self._data_version = 0

    @contextmanager
    def lock_for_writing(self, *, flush: bool = True) -> Iterator[None]:
        with self._db.lock_for_writing(flush=flush):
            migrate_store(self._db)
            [(version,)] = self._db.fetch_rows("PRAGMA data_version")
            if version != self._data_version:
                self._data_version, self._index_cache = version, None
            yield

    def get_external_write_version(self) -> int:
        return self._data_version

    def flush_writes(self) -> None:
        self._db.flush_writes()

    def lock_for_snapshot(self) -> AbstractContextManager[None]:
        return self._db.begin_read_transaction()

    def get_format_version(self) -> int:
        return get_format_version(self._db)

    def get_file_mode(self) -> int:
        return self._db.get_file_mode()

    def close(self) -> None:
        self._index_cache = None
        self._db.close()

    def get_state(self) -> StoreState:
        [(state,)] = self._db.fetch_rows("SELECT state FROM checkpoint")
        return msgspec.json.decode(state, type=StoreState)

    def _save_state(self, state: StoreState) -> None:
        self._db.execute("UPDATE checkpoint SET state = ?", to_json(state))

    def _begin_transaction(self, row_count: int) -> AbstractContextManager[None]:
        is_bulk = row_count >= _MIN_BULK_ROWS
        return self._db.begin_bulk_transaction() if is_bulk else self._db.begin_transaction()

    def get_totals(self) -> Totals:
        [counts] = self._db.fetch_rows("SELECT stories, waiting, events, topics FROM checkpoint")
        return Totals(*counts)

    def add_stories(
        self, stories: Iterable[Story], *, keep_input_order: bool = False, will_assign: bool = False
    ) -> UpsertResult:
        planner = UpsertPlanner()
        with self._db.begin_bulk_transaction():
            story_table.add_stories(
                self._db, attach_sort_times(stories, keep_input_order=keep_input_order), planner
            )
            if plan := planner.plan_updates(self):
                self._index_cache = None
                story_table.update_stories(self._db, plan.in_place)
                story_table.delete_stories(self._db, (story.id for _, story in plan.requeued))
                assignment_table.write_tombstones(self._db, plan.tombstoned)
                story_table.enqueue_stories(self._db, plan.requeued)
                self._save_state(plan.state)
        return planner.get_result()

    def iter_pending_batches(self, batch_size: int) -> Iterator[list[Story]]:
        return story_table.iter_pending_batches(self._db, batch_size)

    def get_term_counts(self) -> bytes:
        [(counts,)] = self._db.fetch_rows("SELECT counts FROM term_counts")
        return bytes(counts)

    def find_neighbors(
        self, vectors: Vectors, start: int, sequence_number: int
    ) -> NDArray[np.int32]:
        self._index_cache = cache = self._index_cache or SegmentedIndex()
        return cache.find_neighbors(vectors, start, sequence_number)

    def append_batch(
        self,
        stories: Sequence[Story],
        vectors: Vectors,
        assignments: AssignmentRecords,
        online_scores: OnlineScores,
        term_counts: bytes,
        state: StoreState,
    ) -> None:
        with self._begin_transaction(len(stories)):
            story_numbers = story_table.dequeue_stories(self._db, len(stories))
            assignment_table.append_batch(
                self._db, story_numbers, vectors, assignments, online_scores
            )
            self._db.execute("UPDATE term_counts SET counts = ?", term_counts)
            self._save_state(state)

    def get_assignments(self, sequence_numbers: Int64Array) -> AssignmentRecords:
        return assignment_table.get_assignments(self._db, sequence_numbers)

    def get_vectors(self, sequence_numbers: Int64Array) -> Vectors:
        return assignment_table.get_vectors(self._db, sequence_numbers)

    def get_members(self, level: Level, ids: Int64Array) -> AssignmentRecords:
        return assignment_table.get_members(self._db, level, ids)

    def get_assignments_around(self, time: float, count: int, below: int) -> AssignmentRecords:
        return assignment_table.get_assignments_around(self._db, time, count, below)

    def reassign_stories(
        self,
        assignments: AssignmentRecords,
        merged_ids: Mapping[Level, Mapping[int, int]],
        state: StoreState,
    ) -> None:
        with self._begin_transaction(len(assignments)):
            assignment_table.reassign_stories(self._db, assignments)
            for level, canonical_ids in merged_ids.items():
                clusters.record_merges(self._db, level, canonical_ids)
            self._save_state(state)

    def update_vectors(self, stories: Sequence[Story], vectors: Vectors, state: StoreState) -> None:
        self._index_cache = None
        with self._db.begin_transaction():
            assignment_table.update_vectors(self._db, vectors)
            self._save_state(state)

    def remove_stories(
        self,
        ids: Sequence[str],
        emptied_ids: Mapping[Level, Sequence[int]],
        members: AssignmentRecords,
        events: Sequence[Summary],
        topics: Sequence[Summary],
    ) -> None:
        self._index_cache = None
        with self._db.begin_transaction():
            assignment_table.write_tombstones(
                self._db,
                [number for number in self.get_sequence_numbers(ids) if number is not None],
            )
            story_table.delete_stories(self._db, ids)
            for level, cluster_ids in emptied_ids.items():
                clusters.record_merges(self._db, level, dict.fromkeys(cluster_ids, TOMBSTONE_ID))
            clusters.write_summaries(self._db, "event", events)
            clusters.write_summaries(self._db, "topic", topics)
            self._db.execute("UPDATE checkpoint SET unerased = 1")

    def erase_removed_text(self) -> bool:
        return self._db.erase_removed_text()

    def get_headlines(self, sequence_numbers: Int64Array) -> list[str]:
        return story_table.get_headlines(self._db, sequence_numbers.tolist())

    def write_summaries(
        self,
        members: AssignmentRecords,
        events: Sequence[Summary],
        topics: Sequence[Summary],
        state: StoreState,
    ) -> None:
        with self._db.begin_transaction():
            clusters.write_summaries(self._db, "event", events)
            clusters.write_summaries(self._db, "topic", topics)
            self._save_state(state)

    def get_sequence_numbers(self, ids: Sequence[str]) -> list[int | None]:
        return story_table.get_sequence_numbers(self._db, ids)

    def get_story(self, story_id: str) -> Story | None:
        return story_table.find_stories(self._db, [story_id]).get(story_id)

    def iter_assigned_stories(
        self, sequence_numbers: Sequence[int] | None = None, *, text: bool = True
    ) -> Iterator[tuple[Story, Assignment]]:
        return story_table.iter_assigned_stories(self._db, sequence_numbers, text=text)

    def resolve_cluster_id(self, level: Level, cluster_id: int) -> int:
        return clusters.resolve_cluster_id(self._db, level, cluster_id)

    def get_summary(self, level: Level, cluster_id: int) -> Summary | None:
        return clusters.get_summary(self._db, level, cluster_id)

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
        return clusters.iter_summaries(
            self._db, level, order, limit, min_size, topic, summary_filter
        )

    def get_time_range(self) -> tuple[float, float] | None:
        return story_table.get_time_range(self._db)

    def count_stories_by_interval(self, edges: Sequence[float]) -> list[int]:
        return story_table.count_stories_by_interval(self._db, edges)

    def get_first_members(self, level: Level, cluster_id: int, limit: int | None) -> list[int]:
        return clusters.get_first_members(self._db, level, cluster_id, limit)

    def open_full_text_index(self) -> SqliteFullTextIndex:
        return SqliteFullTextIndex(self._db)

    def put_metadata(self, kind: str, key: str, value: Any) -> None:
        metadata.put_records(self._db, [MetadataRecord(kind, key, value)])

    def get_metadata(self, kind: str, key: str) -> Any:
        return metadata.get_value(self._db, kind, key)

    def list_metadata(self, kind: str | None = None) -> list[MetadataRecord]:
        return metadata.list_records(self._db, kind)

    def delete_metadata(self, kind: str, key: str) -> None:
        metadata.delete_record(self._db, kind, key)

    def get_size_bytes(self) -> int:
        return self._db.get_size_bytes()

    def iter_pending_stories(self) -> Iterator[PendingStory]:
        return story_table.iter_pending_stories(self._db)

    def iter_merged_ids(self, level: Level) -> Iterator[tuple[int, int]]:
        return clusters.iter_merged_ids(self._db, level)

    def load_snapshot(self, snapshot: Snapshot) -> None:
        with self._db.create_atomically(snapshot.file_mode):
            load_snapshot(self._db, snapshot)

    def delete_store(self) -> None:
        self._index_cache = None
        self._db.delete_store()
