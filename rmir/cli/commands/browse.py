"""The `events`, `topics` and `show` commands."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import typer

from rmir.browse.display_time import DisplayTimezone
from rmir.browse.filters import EventQuery, ListingQuery
from rmir.cli.option_groups import OptionGroup, expand_option_groups
from rmir.cli.options import Json, Limit, Store, format_examples, resolve_row_limit
lazy from rmir.cli.formatting.tables import build_events_table, build_topics_table
lazy from rmir.cli.formatting.terminal import format_count, print_message, print_renderables
lazy from rmir.cli.formatting.views import print_view
lazy from rmir.cli.session import open_command_archive
lazy from rmir.results import Cluster, EmptiedView, EventView, TopicView
lazy from rmir.writers.json_lines import print_json_lines

commands = typer.Typer()


@commands.command(
    "events",
    epilog=format_examples(
        "rmir events --new", "rmir events --sort time --min-size 3", "rmir events --topic t7"
    ),
)
@expand_option_groups
def list_events(
    query: Annotated[EventQuery, OptionGroup(EventQuery)],
    limit: Limit = None,
    as_json: Json = False,
    *,
    store: Store,
) -> None:
    """List events.

    An event is the stories that report one thing that happened at one time and place.
    """
    limit = resolve_row_limit(limit, as_json=as_json)
    with open_command_archive(store) as archive:
        clusters = archive.events(**vars(replace(query, limit=limit)))
        totals = archive.totals()
        topic = query.topic
        if topic and not clusters and isinstance(archive.show(topic, limit=1), EmptiedView):
            print_message(_format_emptied_message(topic))
    if as_json:
        print_json_lines(clusters)
    else:
        if clusters:
            print_renderables(build_events_table(clusters, heat=_shows_heat(query)))
        _warn_if_no_heat(clusters, query.sort)
        _print_listing_count(len(clusters), limit, totals.events, "event")
    print_pending_count(totals.waiting)


@commands.command(
    "topics",
    epilog=format_examples(
        "rmir topics --sort heat",
        "rmir topics --since 7d --lang zh",
        "rmir topics --json > topics.jsonl",
    ),
)
@expand_option_groups
def list_topics(
    query: Annotated[ListingQuery, OptionGroup(ListingQuery)],
    limit: Limit = None,
    as_json: Json = False,
    *,
    store: Store,
) -> None:
    """List topics.

    A topic is an event with the events that directly follow from it.
    """
    limit = resolve_row_limit(limit, as_json=as_json)
    with open_command_archive(store) as archive:
        clusters = archive.topics(**vars(replace(query, limit=limit)))
        totals = archive.totals()
    if as_json:
        print_json_lines(clusters)
    else:
        if clusters:
            print_renderables(build_topics_table(clusters, heat=_shows_heat(query)))
        _warn_if_no_heat(clusters, query.sort)
        _print_listing_count(len(clusters), limit, totals.topics, "topic")
    print_pending_count(totals.waiting)


@commands.command(
    "show", epilog=format_examples("rmir show t7", "rmir show e12 --json", "rmir show my-story-id")
)
@expand_option_groups
def show_item(
    item_id: Annotated[
        str,
        typer.Argument(metavar="ID", description="An event (e12), a topic (t7) or a story id."),
    ],
    story: Annotated[
        bool, typer.Option("--story", description="Treat ID as a story id, even one like e12.")
    ] = False,
    limit: Limit = None,
    timezone: DisplayTimezone = None,
    as_json: Json = False,
    *,
    store: Store,
) -> None:
    """Show an event, a topic or a story in detail.

    A topic is a timeline of its largest events, each with its first story, key sentences and
    sources. An event lists its stories, with near duplicates grouped.
    A merged id resolves to the cluster that it was merged into.
    """
    limit = resolve_row_limit(limit, as_json=as_json)
    with open_command_archive(store) as archive:
        view = archive.show(item_id, limit=limit, story=story, timezone=timezone)
    match view:
        case (
            EventView(merged_from=str(), event=canonical)
            | TopicView(merged_from=str(), topic=canonical)
        ):
            print_message(f"{item_id} was merged into {canonical.id}.")
    if as_json:
        print_json_lines([view])
    elif isinstance(view, EmptiedView):
        typer.echo(_format_emptied_message(view.id))
    else:
        print_view(view, limit)


def _format_emptied_message(cluster_id: str) -> str:
    return f"{cluster_id} has no stories left: they were all removed. Its id is not used again."


def print_pending_count(pending_count: int) -> None:
    """Report that `pending_count` unassigned stories were omitted, unless it is 0."""
    if pending_count:
        stories = format_count(pending_count, "story")
        print_message(f"Left out: {stories} waiting for `rmir detect`.")


def _shows_heat(query: ListingQuery) -> bool:
    return query.sort == "heat" or query.at is not None


def _warn_if_no_heat(clusters: Sequence[Cluster], sort: str) -> None:
    if sort == "heat" and clusters and not clusters[0].heat:
        print_message(
            "Nothing is growing, so these are the latest. Try --window 7, or an earlier --at."
        )


def _print_listing_count(row_count: int, limit: int | None, total: int, noun: str) -> None:
    if row_count < total or not row_count:
        hint = " --limit 0 lists all." if row_count == limit else ""
        print_message(f"Showing {row_count:,} of {format_count(total, noun)}.{hint}")
