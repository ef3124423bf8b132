"""The `track` command."""

from typing import Annotated

import typer
lazy from rich import box
lazy from rich.table import Column, Table

from rmir.cli.option_groups import expand_option_groups
from rmir.cli.options import Json, Limit, Store, format_examples, resolve_row_limit
from rmir.errors import UsageError
from rmir.tracking.results import THRESHOLD, Match, Track
lazy from rmir.cli.formatting.terminal import format_line, print_message, print_renderables
lazy from rmir.cli.session import open_command_archive
lazy from rmir.writers.json_lines import print_json_lines

commands = typer.Typer()


@commands.command(
    "track",
    epilog=format_examples(
        "rmir track quake --story story-17 --story story-18",
        'rmir track strike --about "dock workers strike"',
        "rmir track quake --yes story-40 --no story-41",
        "rmir track quake --json",
        "rmir track quake --drop",
    ),
)
@expand_option_groups
def track_topic(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", description="Omit it to list the tracks.")
    ] = None,
    story: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", description="An example story. Repeat for up to four."),
    ] = None,
    about: Annotated[
        str | None, typer.Option(metavar="TEXT", description="A description of the topic.")
    ] = None,
    yes: Annotated[
        list[str] | None, typer.Option(metavar="ID", description="Feedback: an on-topic story.")
    ] = None,
    no: Annotated[
        list[str] | None, typer.Option(metavar="ID", description="Feedback: an off-topic story.")
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="SCORE",
            description="The minimum score of a match, 0 to 1. It is saved with the track.",
            show_default=str(THRESHOLD),
        ),
    ] = None,
    lang: Annotated[
        str | None, typer.Option(metavar="CODE", description="List only this language: en, zh...")
    ] = None,
    drop: Annotated[bool, typer.Option("--drop", description="Delete the track.")] = False,
    limit: Limit = None,
    as_json: Json = False,
    *,
    store: Store,
) -> None:
    """Track a topic, and list its later stories.

    The track is saved in the store, learns from --yes and --no, and applies to `rmir watch`.
    """
    modifies_track = bool(story or yes or no) or about is not None or threshold is not None
    if name is None and (modifies_track or drop):
        raise UsageError("Name the track, as in `rmir track quake --story story-17`.")
    if drop and modifies_track:
        raise UsageError("--drop cannot be combined with options that change the track.")
    with open_command_archive(store) as archive:
        if name is None:
            _print_tracks(archive.tracks(), as_json=as_json)
        elif drop:
            archive.drop_track(name)
            print_message(f"Dropped the track {name!r}.")
        else:
            matches = archive.track(
                name,
                story or (),
                about=about,
                yes=yes or (),
                no=no or (),
                threshold=threshold,
                lang=lang,
            )
            _print_matches(matches, resolve_row_limit(limit, as_json=as_json), as_json=as_json)


def _print_tracks(tracks: list[Track], *, as_json: bool) -> None:
    if not tracks:
        print_message("The store has no tracks. See `rmir track --help` to create one.")
    elif as_json:
        print_json_lines(tracks)
    else:
        table = _create_table("Track", "Yes", "No", "Threshold", "Definition")
        for track in tracks:
            definition = format_line(", ".join(filter(None, [track.about, *track.examples])))
            table.add_row(
                format_line(track.name, "cyan"),
                f"{len(track.yes):,}",
                f"{len(track.no):,}",
                f"{track.threshold:g}",
                definition,
            )
        print_renderables(table)


def _print_matches(matches: list[Match], limit: int | None, *, as_json: bool) -> None:
    latest = matches[-limit:] if limit else matches
    if not matches:
        print_message("No story matches so far. The track is saved, and will score new stories.")
    elif as_json:
        print_json_lines(latest)
    else:
        table = _create_table("Story", "Score", "When", "Headline")
        for match in latest:
            date = match.time.date().isoformat() if match.time else ""
            story_id = format_line(match.id, "cyan", max_width=1000)
            table.add_row(story_id, f"{match.score:.2f}", date, format_line(match.title))
        print_renderables(table)
    if len(latest) < len(matches):
        print_message(
            f"Showing the latest {len(latest):,} of {len(matches):,}. --limit 0 lists all."
        )


def _create_table(id_header: str, *headers: str) -> Table:
    # Ids and names wrap instead of being truncated, since they are arguments of other commands.
    id_column = Column(id_header, overflow="fold", max_width=20)
    middle_columns = (Column(header, no_wrap=True) for header in headers[:-1])
    return Table(
        id_column,
        *middle_columns,
        headers[-1],
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
