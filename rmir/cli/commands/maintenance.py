"""The `info`, `copy` and `remove` commands."""

import sys
from typing import Annotated

import typer
lazy from rich.filesize import decimal
lazy from rich.table import Table

from rmir.cli.option_groups import expand_option_groups
from rmir.cli.options import Json, Store, format_examples
from rmir.errors import UsageError
lazy from rmir.cli.formatting.terminal import (
    format_count,
    format_line,
    print_message,
    print_renderables,
)
lazy from rmir.cli.session import open_command_archive
lazy from rmir.results import Info, Removal
lazy from rmir.writers.json_lines import print_json_lines

commands = typer.Typer()

_MAX_LISTED_IDS = 10


@commands.command(
    "info", epilog=format_examples("rmir info", "rmir info --store http://localhost:9200 --json")
)
@expand_option_groups
def show_info(as_json: Json = False, *, store: Store) -> None:
    """Show a store's counts, size and settings."""
    with open_command_archive(store) as archive:
        info = archive.info()
    if as_json:
        print_json_lines([info])
    else:
        print_renderables(_build_info_table(info))


@commands.command(
    "copy",
    epilog=format_examples(
        "rmir copy backup.db",
        "rmir copy http://localhost:9200 --to-prefix news",
        "rmir copy laptop.db --store http://localhost:9200 --prefix news",
    ),
)
@expand_option_groups
def copy_store(
    to: Annotated[
        str, typer.Argument(metavar="TO", description="A new file, or a search server's URL.")
    ],
    to_prefix: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            description="The index name prefix of the copy.",
            show_default="as --prefix",
        ),
    ] = None,
    as_json: Json = False,
    *,
    store: Store,
) -> None:
    """Copy the whole store to a new file or to a server.

    Ids stay the same, and detection continues in the copy exactly as in the original.
    An existing store is never overwritten.
    """
    with open_command_archive(store) as archive:
        info = archive.copy(to, prefix=to_prefix)
    if as_json:
        print_json_lines([info])
    else:
        print_message(
            f"Copied {format_count(info.stories, 'story')}, {format_count(info.events, 'event')} "
            f"and {format_count(info.topics, 'topic')} to {info.store}."
        )


@commands.command(
    "remove",
    epilog=format_examples(
        "rmir remove story-17 story-18", "rmir remove --all --store old.db --yes"
    ),
)
@expand_option_groups
def remove_stories(
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID", description="Story ids.")] = None,
    remove_all: Annotated[
        bool, typer.Option("--all", description="Remove the whole store.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", description="Skip the confirmation.")] = False,
    as_json: Json = False,
    *,
    store: Store,
) -> None:
    """Permanently remove stories, or the whole store.

    It prompts for confirmation. The stories' terms are also removed from names and keywords.
    Other stories keep their events.
    """
    with open_command_archive(store) as archive:
        removal = archive.remove(
            ids or (), all=remove_all, confirm=None if yes else _confirm_removal
        )
    if removal is None:
        print_message("Nothing was removed.")
        raise typer.Exit(1)
    if as_json:
        print_json_lines([removal])
    elif remove_all:
        print_message("Removed the whole store.")
    else:
        _print_removal(removal)
    if not removal.erased:
        print_message(
            "Their text is still in the file's unused space, since another program is reading it "
            "or the disk is full. The next command that writes to the store erases it."
        )


def _confirm_removal(prompt: str) -> bool:
    if not sys.stdin.isatty():
        raise UsageError("Nothing was removed: confirmation requires a terminal. Add --yes.")
    return typer.confirm(format_line(prompt, max_width=1000).plain, err=True)


def _print_removal(removal: Removal) -> None:
    print_message(f"Removed {format_count(removal.stories or 0, 'story')}.")
    if emptied_ids := removal.emptied_events + removal.emptied_topics:
        suffix = (
            f" and {len(emptied_ids) - _MAX_LISTED_IDS:,} more"
            if emptied_ids[_MAX_LISTED_IDS:]
            else ""
        )
        print_message(f"Left with no stories: {', '.join(emptied_ids[:_MAX_LISTED_IDS])}{suffix}.")


def _build_info_table(info: Info) -> Table:
    settings = (
        f"{name} {'tuned' if name == 'weights' else value}"
        for name, value in info.settings.items()
        if value != {}
    )
    date_range = info.start and info.end and f"{info.start.date()} to {info.end.date()}"
    rows = {
        "Store": info.store,
        "Format": str(info.format),
        "Size": info.bytes and decimal(info.bytes),
        "Stories": f"{info.stories:,}",
        "Waiting": info.waiting and f"{info.waiting:,}, for `rmir detect`",
        "Unrefined": info.unrefined and f"{info.unrefined:,}, through the single pass only",
        "Events": f"{info.events:,}",
        "Topics": f"{info.topics:,}",
        "Period": date_range,
        "Settings": ", ".join(settings),
        "Notes": ", ".join(f"{kind} {count:,}" for kind, count in info.notes.items()),
    }
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in rows.items():
        if value:
            table.add_row(name, format_line(value, max_width=1000))
    return table
