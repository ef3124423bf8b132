"""Entry points of the `Archive` methods that make corrections: argument validation."""

from collections.abc import Iterable

from rmir.corrections.results import Corrected
from rmir.errors import UsageError
from rmir.ids import IdArgument, to_id_list
from rmir.storage.context import ArchiveContext
lazy from rmir.corrections.operations import (
    are_cluster_ids,
    merge_clusters,
    move_events,
    move_stories,
    rename_cluster,
)


def run_merge(context: ArchiveContext, ids: Iterable[IdArgument]) -> Corrected:
    """Merge the clusters `ids`, each item an id or an iterable of ids, into the first."""
    return merge_clusters(context.store, _flatten_ids(ids), context.progress)


def run_split(context: ArchiveContext, events: Iterable[IdArgument]) -> Corrected:
    """Move `events`, each item an id or an iterable of ids, to a new topic."""
    return move_events(context.store, _flatten_ids(events), None, context.progress)


def run_move(
    context: ArchiveContext, ids: IdArgument, to: str | None, *, new: bool, events: bool
) -> Corrected:
    """Move the stories or events `ids` to the cluster `to`, or with `new` to a new event.

    `events` reads `ids` as event ids even if stories have the same ids.
    """
    if to is None and not new:
        raise UsageError(
            "No target. Pass --to with an event or topic id, or --new for a new event."
        )
    if to is not None and new:
        raise UsageError(
            "Pass either --to or --new, not both. --to with a topic id starts a new event in it."
        )
    store, id_list, target_id = context.store, to_id_list(ids), None if to is None else str(to)
    if not events and not are_cluster_ids(store, id_list):
        return move_stories(store, id_list, target_id, context.progress)
    if new:
        raise UsageError(
            "--new starts an event from stories. To start a topic from events, use `rmir split`."
        )
    return move_events(store, id_list, target_id, context.progress)


def run_rename(
    context: ArchiveContext, cluster_id: str, name: str | None, *, reset: bool
) -> Corrected:
    """Set the `name` of `cluster_id`, or with `reset` remove it. One is required."""
    if (name is None) != reset:
        raise UsageError("Pass either a name or --reset.")
    new_name = None if reset else str(name)
    return rename_cluster(context.store, str(cluster_id), new_name, context.progress)


def _flatten_ids(groups: Iterable[IdArgument]) -> list[str]:
    return [item_id for group in groups for item_id in to_id_list(group)]
