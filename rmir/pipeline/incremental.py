"""The pipeline for an unbounded stream. It caches its state between write sessions."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from msgspec.structs import replace

from rmir.detection.detector import Detector
from rmir.errors import BusyStoreError, MissingStoreError
from rmir.pipeline.blocks import VectorSource
from rmir.pipeline.online import SinglePass
from rmir.pipeline.precompile import start_precompilation
from rmir.pipeline.refine import refine_clusters
from rmir.pipeline.runner import RunPlan, plan_run, stamp_state
from rmir.pipeline.summarize import update_summaries
from rmir.pipeline.updates import revectorize_edited_stories
from rmir.progress import Progress
from rmir.settings import Settings
from rmir.storage.protocol import Store
from rmir.storage.records import RunStart
from rmir.utils.jit import report_compilation

_LOCK_RETRY_SECONDS = 0.1
_ATTEMPTS_BEFORE_LOGGING = 20


class IncrementalPipeline:
    """Runs the pipeline's stages on demand. Call the stages inside `write_session()`."""

    def __init__(self, store: Store, settings: Settings, progress: Progress) -> None:
        self._store, self._settings, self._progress = store, settings, progress
        try:
            recorded = store.get_state().settings
        except MissingStoreError:
            recorded = {}
        # Planned before the first write, so that invalid settings create no store.
        self._plan = plan_run(settings, recorded)
        self._is_synced = False
        self._single_pass: SinglePass | None = None
        self._external_write_version: int | None = None
        self._run_started = False

    @contextmanager
    def write_session(self) -> Iterator[None]:
        """Block until the write lock is acquired. Another writer's changes invalidate the cache."""
        with ExitStack() as stack:
            attempt_count = 0
            while not self._try_acquire_lock(stack):
                if (attempt_count := attempt_count + 1) == _ATTEMPTS_BEFORE_LOGGING:
                    self._progress.note("Waiting for another writer to release the write lock.")
                time.sleep(_LOCK_RETRY_SECONDS)
            version = self._store.get_external_write_version()
            if version != self._external_write_version:
                self._external_write_version = version
                self.invalidate_cache()
            with report_compilation(self._progress, is_compiling=start_precompilation()):
                yield

    def invalidate_cache(self) -> None:
        """Discard the cached window and term counts, which may no longer match the store."""
        self._is_synced, self._single_pass = False, None

    def assign_pending_stories(self) -> None:
        plan = self._sync_with_store()
        state = stamp_state(self._store.get_state(), plan, self._progress)
        if not self._run_started:
            run_start = RunStart(state.arrivals, state.next_event, state.next_topic)
            state = replace(state, last_run=run_start)  # committed with the first batch, if any
        self._single_pass = self._single_pass or SinglePass(
            self._store, state, plan.detector, plan.term_counts
        )
        self._single_pass.assign_stories(state, Progress())
        self._run_started = self._run_started or self._store.get_state().arrivals > state.arrivals

    def refine_clusters(self) -> None:
        if isinstance(detector := self._sync_with_store().detector, Detector):
            refine_clusters(self._store, detector, Progress(), self._get_vector_source())
            if self._single_pass:
                self._single_pass.reload_assignments()

    def update_summaries(self) -> None:
        self._sync_with_store()
        update_summaries(self._store, Progress(), self._get_vector_source())

    def _get_vector_source(self) -> VectorSource:
        return (self._single_pass or self._store).get_vectors

    def _try_acquire_lock(self, stack: ExitStack) -> bool:
        try:
            stack.enter_context(self._store.lock_for_writing(flush=False))
        except BusyStoreError:
            return False
        return True

    def _sync_with_store(self) -> RunPlan:
        """Return the plan. After an invalidation, recheck the settings and apply edits first."""
        if not self._is_synced:
            if (recorded := self._store.get_state().settings) not in ({}, self._plan.settings):
                self._plan = plan_run(self._settings, recorded)
            revectorize_edited_stories(self._store)
            self._is_synced = True
        return self._plan
