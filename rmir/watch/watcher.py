"""The watch loop: store a batch, assign it, emit its alerts, then refine and summarize if due.

The write lock is released between steps, and is never held while an alert is yielded. A cursor is
saved after its stories, so a crash causes some input to be read again, which is idempotent.
An `AlertJournal` lets the next run resume the alerts of an interrupted batch.
"""

import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from threading import Event
from typing import Any
from uuid import uuid4

from rmir.errors import InputError
from rmir.pipeline.incremental import IncrementalPipeline
from rmir.pipeline.ingest import log_id_collisions
from rmir.progress import Progress
from rmir.readers.rows import RejectedRowWriter
from rmir.settings import Settings
from rmir.storage.protocol import Store
from rmir.story import Story
from rmir.tracking.definition import load_definitions
from rmir.tracking.matching import TrackMatcher
from rmir.watch.alerts import Alert, read_alerts
from rmir.watch.batches import MAX_BATCH_SIZE, SourceBatch
from rmir.watch.journal import AlertJournal
from rmir.watch.multiplexer import SourceMultiplexer

# Metadata. A cursor record is {"manner": options fingerprint, "at": cursor}, by source key.
_CURSOR_KIND = "watch_cursor"
_FIRST_UNEMITTED_KEY = "watch", "untold"  # the first sequence number whose alert may be unsent
_BATCH_ID_KEY = "watch", "batch_id"  # names the journal of those alerts

_IDLE_TIMEOUT = 0.25  # seconds without input, after which summaries are updated
_MAX_SUMMARY_DELAY = 30.0  # seconds
_MAX_BACKLOG = 20_000  # stories; bounds the memory used by refinement and summarization
_MAX_LOGGED_ROW_ERRORS = 10  # per batch


@dataclass(frozen=True)
class WatchOptions:
    min_novelty: float
    all_stories: bool  # also emit stories that do not start an event
    tracks_only: bool  # emit only track matches
    refine_interval: float | None  # seconds; None disables refinement


class Watcher:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        options: WatchOptions,
        rejects: RejectedRowWriter,
        progress: Progress,
    ) -> None:
        self._store, self._options = store, options
        self._rejects, self._progress = rejects, progress
        self._pipeline = IncrementalPipeline(store, settings, progress)
        self._matcher = TrackMatcher(store)
        self._summarized_at = self._refined_at = time.monotonic()
        self._unsummarized_count = self._unrefined_count = 0
        self._last_messages: set[str] = set()
        self._journal: AlertJournal | None = None  # set while a batch's alerts are due

    def iter_alerts(self, sources: SourceMultiplexer, stop: Event) -> Iterator[Alert]:
        """Process `sources` and yield alerts, until they are exhausted or `stop` is set."""
        try:
            yield from self._run_loop(sources, stop)
        except GeneratorExit:  # The caller stopped iterating, and may read summaries next.
            if not sys.is_finalizing():
                self._process_backlog(idle=True, final=False)
            raise

    def _run_loop(self, sources: SourceMultiplexer, stop: Event) -> Iterator[Alert]:
        store, fingerprint, failed = self._store, sources.options_fingerprint, False
        with self._pipeline.write_session():
            cursors = {
                record.key: record.value["at"]
                for record in store.list_metadata(_CURSOR_KIND)
                if record.value["manner"] == fingerprint
            }
            sequence_numbers = self._ingest_stories([])
            state = store.get_state()
        if self._options.tracks_only and not load_definitions(store):
            self._progress.note("The store has no tracks yet. Create one with `rmir track`.")
        self._unrefined_count = state.arrivals - state.refined
        self._unsummarized_count = state.arrivals - state.described
        with sources.start_readers(cursors):
            yield from self._emit_alerts(sequence_numbers)
            self._save_checkpoint({}, fingerprint)
            while sources.active_reader_count and not stop.is_set():
                batch = sources.get_batch(_IDLE_TIMEOUT)
                failed |= batch.failed
                self._report_diagnostics(batch)
                if batch.stories:
                    with self._pipeline.write_session():
                        sequence_numbers = self._ingest_stories(batch.stories)
                    # An edit adds no sequence number, but still invalidates summaries.
                    self._unsummarized_count += len(sequence_numbers) or 1
                    self._unrefined_count += len(sequence_numbers)
                    yield from self._emit_alerts(sequence_numbers)
                if batch.stories or batch.cursors:
                    self._save_checkpoint(batch.cursors, fingerprint)
                self._process_backlog(idle=not batch.stories, final=False)
        self._process_backlog(idle=True, final=True)
        self._matcher.save_scans()
        if failed and not sources.active_reader_count:
            raise InputError(
                "At least one source could not be read. Stories from the other sources were stored."
            )

    def _ingest_stories(self, stories: Sequence[tuple[str, Story]]) -> range:
        """Store and assign `stories`. Returns the sequence numbers whose alerts are due."""
        store, pipeline = self._store, self._pipeline
        if (first_unemitted := store.get_metadata(*_FIRST_UNEMITTED_KEY)) is None:
            first_unemitted = store.get_state().arrivals
            store.put_metadata(*_FIRST_UNEMITTED_KEY, first_unemitted)
        if (batch_id := store.get_metadata(*_BATCH_ID_KEY)) is None:
            store.put_metadata(*_BATCH_ID_KEY, batch_id := uuid4().hex)
        self._journal = AlertJournal(batch_id)
        if not stories or store.get_totals().waiting:  # Already pending stories go first.
            pipeline.assign_pending_stories()
        if stories:
            self._add_stories(stories)
            pipeline.assign_pending_stories()
        return range(first_unemitted, store.get_state().arrivals)

    def _add_stories(self, stories: Sequence[tuple[str, Story]]) -> None:
        result = self._store.add_stories(
            (story for _, story in stories), keep_input_order=True, will_assign=True
        )
        log_id_collisions(result, self._progress)
        if result.updated_count:
            self._pipeline.invalidate_cache()

    def _emit_alerts(self, sequence_numbers: range) -> Iterator[Alert]:
        if self._journal and sequence_numbers:
            yield from self._journal.filter_unemitted(self._iter_due_alerts(sequence_numbers))

    def _iter_due_alerts(self, sequence_numbers: range) -> Iterator[Alert]:
        options, matches_by_story = self._options, dict[str, list[tuple[str, float]]]()
        for match in self._matcher.find_matches(sequence_numbers):
            matches_by_story.setdefault(match.id, []).append((match.track, match.score))
        for page in batched(sequence_numbers, MAX_BATCH_SIZE, strict=False):
            for alert in list(read_alerts(self._store, page)):
                is_novel = (alert.novelty or 0) >= options.min_novelty
                if is_novel and (alert.first or options.all_stories) and not options.tracks_only:
                    yield alert
                for track, score in matches_by_story.get(alert.id, ()):
                    yield replace(alert, kind="track", track=track, score=score)

    def _save_checkpoint(self, cursors: dict[str, Any], fingerprint: str) -> None:
        """Mark all alerts as emitted, and save `cursors` under the options `fingerprint`."""
        with self._pipeline.write_session():
            if self._journal:
                self._store.delete_metadata(*_FIRST_UNEMITTED_KEY)
                self._store.delete_metadata(*_BATCH_ID_KEY)
                self._journal.delete_file()
                self._journal = None
            for key, cursor in cursors.items():
                if cursor is None:
                    self._store.delete_metadata(_CURSOR_KIND, key)
                else:
                    record = {"manner": fingerprint, "at": cursor}
                    self._store.put_metadata(_CURSOR_KIND, key, record)

    def _process_backlog(self, *, idle: bool, final: bool) -> None:
        """Refine and summarize if due. `idle` forces summarization, and `final` refinement."""
        now, interval = time.monotonic(), self._options.refine_interval
        should_refine = (
            interval is not None
            and self._unrefined_count
            and (
                final or now - self._refined_at >= interval or self._unrefined_count >= _MAX_BACKLOG
            )
        )
        is_overdue = now - self._summarized_at > _MAX_SUMMARY_DELAY
        should_summarize = self._unsummarized_count and (
            idle or is_overdue or self._unsummarized_count >= _MAX_BACKLOG
        )
        if should_refine or should_summarize:
            with self._pipeline.write_session():
                if should_refine:
                    self._pipeline.refine_clusters()
                    self._unrefined_count, self._refined_at = 0, time.monotonic()
                self._pipeline.update_summaries()
            self._unsummarized_count, self._summarized_at = 0, time.monotonic()
        if idle:
            self._store.flush_writes()

    def _report_diagnostics(self, batch: SourceBatch) -> None:
        """Log the messages and row errors of `batch`, and write its rejected rows."""
        log_message, rejects = self._progress.note, self._rejects
        for message in batch.messages:
            if message not in self._last_messages:  # Suppress consecutive repeats only.
                log_message(message)
        if batch.messages:
            self._last_messages = set(batch.messages)
        for location, error in batch.rejected_rows[:_MAX_LOGGED_ROW_ERRORS]:
            log_message(f"{location}: {error}")
        try:
            for location, error in batch.rejected_rows:
                rejects.write_row(location, error)
        except InputError as error:
            log_message(str(error))
        else:
            if batch.rejected_rows:
                log_message(
                    f"Rejected rows: {rejects.row_count:,} in total, written to {rejects.path}."
                )
