"""The `briefing` command."""

from dataclasses import replace
from typing import Annotated

import typer

from rmir.briefing.options import BriefingOptions
from rmir.cli.commands.browse import print_pending_count
from rmir.cli.option_groups import OptionGroup, expand_option_groups
from rmir.cli.options import Json, Store, format_examples
lazy from rmir.cli.formatting.briefing import print_briefing
lazy from rmir.cli.formatting.terminal import format_count, print_message
lazy from rmir.cli.session import open_command_archive
lazy from rmir.writers.json_lines import print_json_lines

commands = typer.Typer()


@commands.command(
    "briefing",
    epilog=format_examples(
        "rmir briefing",
        "rmir briefing --window 7 --query earthquake",
        "rmir briefing --at 2026-03-06 --out briefing.html",
    ),
)
@expand_option_groups
def show_briefing(
    options: Annotated[BriefingOptions, OptionGroup(BriefingOptions)],
    as_json: Json = False,
    *,
    store: Store,
) -> None:
    """Show what happened in the last day.

    It ranks the period's events by the number of independent sources that reported them in it.
    Each has a headline from the period, a summary, a link, its sources and its topic's earlier
    events.
    """
    with open_command_archive(store) as archive:
        briefing = archive.build_briefing(**vars(replace(options, limit=options.limit or None)))
    if as_json:
        print_json_lines(briefing)
    elif options.out is None:
        print_briefing(briefing)
    if options.out is not None:
        print_message(f"Wrote {format_count(len(briefing), 'event')} to {options.out}.")
    if briefing.end is None:
        print_message("No story has a time, which a briefing needs. `rmir events` lists events.")
    elif not briefing:
        print_message("No event in this period. Try a longer --window, or another --at.")
    print_pending_count(briefing.waiting)
