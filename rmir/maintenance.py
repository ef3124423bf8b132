"""Store maintenance: statistics, copying, and removal of stories or of the whole store."""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing, suppress

from rmir.errors import StoreError, UnknownIdError, UsageError
from rmir.ids import IdArgument, format_public_id, to_id_list
from rmir.progress import Progress
from rmir.results import Info, Removal
from rmir.storage.context import ArchiveContext
from rmir.storage.factory import open_store
from rmir.storage.protocol import Store
from rmir.storage.records import LEVELS, TOMBSTONE_ID, Level
from rmir.storage.rows import find_sequence_numbers
from rmir.utils.timestamps import to_datetime
from rmir.writers.output import PathName
lazy from rmir.pipeline.correction_log import prune_correction_log, replay_correction_journal
lazy from rmir.pipeline.updates import remove_stories
lazy from rmir.storage.snapshot import create_snapshot

# Metadata that exists while a removal is in progress, so that a rerun can complete and report it.
# The key identifies the story ids, and the value has their cluster ids by level.
_REMOVAL_KIND = "removal"

type ConfirmCallback = Callable[[str], bool]  # receives the prompt; False cancels


def get_store_info(store: Store) -> Info:
    """Collect the counts, size, time range and settings of `store`."""
    state, totals = store.get_state(), store.get_totals()
    start, end = (
        store.get_assignments_around(time, 1, state.arrivals)["time"]
        for time in (-math.inf, math.inf)
    )
    return Info(
        store=store.location,
        format=store.get_format_version(),
        bytes=store.get_size_bytes(),
        stories=totals.stories,
        waiting=totals.waiting,
        unrefined=state.arrivals - state.refined,
        events=totals.events,
        topics=totals.topics,
        start=to_datetime(float(start[0])) if len(start) else None,
        end=to_datetime(float(end[0])) if len(end) else None,
        settings=state.settings,
        notes=dict(Counter(record.kind for record in store.list_metadata())),
    )


def copy_store(context: ArchiveContext, to: PathName, prefix: str | None) -> Info:
    """Copy the store of `context` to a new store at `to` with `prefix`, and return its info."""
    source, location = context.store, context.resolve_store_location(to)
    with closing(open_store(location, prefix or context.prefix)) as target:
        source.get_totals()  # raises for a missing store, which the lock would create
        with source.lock_for_snapshot():
            target.load_snapshot(create_snapshot(source, context.progress))
        return get_store_info(target)


def run_removal(
    context: ArchiveContext, ids: IdArgument, *, remove_all: bool, confirm: ConfirmCallback | None
) -> Removal | None:
    """Remove the stories `ids`, or with `remove_all` the store, unless `confirm` declines."""
    story_ids = to_id_list(ids)
    if not remove_all:
        return remove_stories_by_id(context.store, story_ids, confirm, context.progress)
    if story_ids:
        raise UsageError("Pass either story ids or --all, not both.")
    return remove_store(context.store, confirm)


def remove_stories_by_id(
    store: Store, story_ids: Iterable[str], confirm: ConfirmCallback | None, progress: Progress
) -> Removal | None:
    """Remove the stories with `story_ids` from `store`, or none if any id is unknown.

    Return None if `confirm` declines. Summary updates are reported to `progress`.
    """
    if not (ids := list(dict.fromkeys(story_ids))):
        raise UsageError("Specify the ids of the stories to remove, or --all for the whole store.")
    # A hash, because an id may itself be what has to be erased.
    removal_key = hashlib.sha256(json.dumps(sorted(ids)).encode()).hexdigest()
    if confirm:  # before the lock, so that an unanswered prompt blocks no writer
        _find_removable_ids(store, ids, removal_key)
        description = f"the story {ids[0]!r}" if len(ids) == 1 else f"{len(ids):,} stories"
        if not confirm(f"Permanently remove {description} from {store.location}?"):
            return None
    store.get_totals()  # raises for a missing store, which the lock would create
    with store.lock_for_writing():
        if stored_ids := _find_removable_ids(store, ids, removal_key):
            store.put_metadata(_REMOVAL_KIND, removal_key, _get_cluster_ids(store, stored_ids))
            emptied_ids = remove_stories(store, stored_ids, progress)
        else:
            emptied_ids = _find_emptied_ids(store, store.get_metadata(_REMOVAL_KIND, removal_key))
        prune_correction_log(store)
        is_erased = store.erase_removed_text()
        store.delete_metadata(_REMOVAL_KIND, removal_key)
    events, topics = (
        [format_public_id(level, cluster_id) for cluster_id in emptied_ids[level]]
        for level in LEVELS
    )
    return Removal(len(ids), events, topics, erased=is_erased)


def remove_store(store: Store, confirm: ConfirmCallback | None) -> Removal | None:
    """Delete `store` and all its data. Return None if `confirm` declines."""
    store.get_size_bytes()  # raises for a missing store, a foreign file or a newer format
    story_count = None
    with suppress(StoreError):  # A corrupt or partially copied store can be removed too.
        story_count = store.get_totals().stories
    suffix = "" if story_count is None else f" (stories: {story_count:,})"
    if confirm and not confirm(f"Permanently remove the store at {store.location}{suffix}?"):
        return None
    store.delete_store()
    return Removal(story_count, [], [], erased=True)


def _find_removable_ids(store: Store, ids: list[str], removal_key: str) -> list[str]:
    """Return the `ids` that are in `store`.

    Raise `UnknownIdError` for any other, unless the removal `removal_key` was interrupted.
    """
    is_stored = {
        story_id: sequence_number is not None or bool(store.get_story(story_id))
        for story_id, sequence_number in zip(ids, store.get_sequence_numbers(ids), strict=True)
    }
    unknown_ids = [story_id for story_id in ids if not is_stored[story_id]]
    if unknown_ids and store.get_metadata(_REMOVAL_KIND, removal_key) is None:
        suffix = f" ({len(unknown_ids) - 1:,} more ids are unknown)" if unknown_ids[1:] else ""
        raise UnknownIdError(
            f"No story has the id {unknown_ids[0]!r:.200}{suffix}: it is mistyped or already "
            "removed. This command changed nothing. "
            "`rmir show` lists the stories of an event, and `rmir export` all of them."
        )
    return [story_id for story_id in ids if is_stored[story_id]]


def _get_cluster_ids(store: Store, story_ids: list[str]) -> dict[Level, list[int]]:
    """Return, by level, the ascending ids of the clusters that contain `story_ids`."""
    replay_correction_journal(store)
    stories = store.iter_assigned_stories(find_sequence_numbers(store, story_ids), text=False)
    assignments = [assignment for _, assignment in stories if assignment.event]
    return {level: sorted({getattr(item, level) for item in assignments}) for level in LEVELS}


def _find_emptied_ids(store: Store, cluster_ids: dict[Level, list[int]]) -> dict[Level, list[int]]:
    return {
        level: [key for key in ids if store.resolve_cluster_id(level, key) == TOMBSTONE_ID]
        for level, ids in cluster_ids.items()
    }
