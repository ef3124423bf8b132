"""The `index` and `detect` operations: add stories to a store, and run the pipeline."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any

from rmir.errors import MissingStoreError
from rmir.progress import Progress
from rmir.results import Indexing, Row
from rmir.settings import Settings
from rmir.storage.protocol import Store
from rmir.storage.records import UpsertResult
from rmir.storage.row_results import Detection
from rmir.storage.rows import find_sequence_numbers, iter_assignment_rows
from rmir.story import Story
lazy from rmir.pipeline.runner import plan_run, run_pipeline
lazy from rmir.pipeline.updates import sync_summaries

_PROGRESS_INTERVAL = 500  # stories


def index_stories(store: Store, stories: Iterable[Story], progress: Progress) -> Indexing:
    """Add `stories` to `store` as pending and apply any edits, reporting to `progress`."""
    with store.lock_for_writing():
        upsert_result = store.add_stories(_report_progress(stories, progress))
        log_id_collisions(upsert_result, progress)
        if (state := store.get_state()).edited or state.stale_topics:
            sync_summaries(store, progress)
        return Indexing(
            upsert_result.new_count,
            upsert_result.known_count,
            upsert_result.updated_count,
            store.get_totals().waiting,
            id_collisions=len(upsert_result.fallback_ids),
        )


def detect_events(
    store: Store,
    stories: Iterable[Story] | None,
    *,
    online: bool,
    settings: Settings,
    progress: Progress,
    reopen: Callable[[], Store],
) -> Detection:
    """Add `stories` to `store`, and assign all pending stories to events and topics.

    Args:
        stories: The input, or None to process only the stories that are already pending.
        online: Skip the retrospective pass.
        settings: The requested settings, which must agree with the stored ones.
        progress: Receives stage updates and log messages.
        reopen: Opens a new handle on `store`, so that the result is iterable after it is closed.
    """
    input_ids: list[str] = []
    if stories is None:
        store.get_totals()  # raises for a missing store, which the lock would create
    plan_run(settings, _get_stored_settings(store))  # validate before a store is created
    with store.lock_for_writing():
        upsert_result, plan = UpsertResult(0, 0), plan_run(settings, store.get_state().settings)
        if stories is not None:
            upsert_result = store.add_stories(
                _report_progress(_record_ids(stories, input_ids), progress), will_assign=True
            )
            stored_ids = upsert_result.fallback_ids | upsert_result.previous_ids
            for input_index, stored_id in stored_ids.items():
                input_ids[input_index] = stored_id
            log_id_collisions(upsert_result, progress)
        run_result = run_pipeline(store, plan, online=online, progress=progress)

    # Most runs process exactly the input stories, and then no id lookup is needed.
    processed_count = len(run_result.sequence_numbers)
    run_matches_input = (
        stories is None or len(input_ids) == upsert_result.new_count == processed_count
    )
    if run_matches_input:
        input_ids.clear()

    def read_rows() -> Iterator[Row]:
        with closing(reopen()) as reopened_store:
            sequence_numbers = (
                run_result.sequence_numbers
                if run_matches_input
                else find_sequence_numbers(reopened_store, input_ids)
            )
            yield from iter_assignment_rows(reopened_store, sequence_numbers)

    return Detection(
        read_rows,
        new=upsert_result.new_count,
        known=upsert_result.known_count,
        updated=upsert_result.updated_count,
        processed=processed_count,
        wordless=run_result.empty_story_count,
        refined=run_result.refined,
        merged_events=run_result.merged_events,
        merged_topics=run_result.merged_topics,
        moved_stories=run_result.moved_stories,
        threshold=run_result.threshold,
        id_collisions=len(upsert_result.fallback_ids),
    )


def log_id_collisions(upsert_result: UpsertResult, progress: Progress) -> None:
    """Report to `progress` the stories of `upsert_result` that have fallback ids, if any."""
    if fallback_ids := upsert_result.fallback_ids:
        progress.note(
            "Stories kept under a longer id, because a different story has the same id: "
            f"{len(fallback_ids):,}, such as {next(iter(fallback_ids.values()))!r:.200}."
        )


def _get_stored_settings(store: Store) -> dict[str, Any]:
    try:
        return store.get_state().settings
    except MissingStoreError:
        return {}


def _report_progress(stories: Iterable[Story], progress: Progress) -> Iterator[Story]:
    progress.stage("Reading stories")
    for count, story in enumerate(stories, 1):
        yield story
        if count % _PROGRESS_INTERVAL == 0:
            progress.advance(_PROGRESS_INTERVAL)


def _record_ids(stories: Iterable[Story], ids: list[str]) -> Iterator[Story]:
    for story in stories:
        ids.append(story.id)
        yield story
