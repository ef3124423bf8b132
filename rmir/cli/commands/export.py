"""The `export` command."""

from typing import Annotated, Literal

import typer

from rmir.cli.commands.browse import print_pending_count
from rmir.cli.option_groups import OptionGroup, expand_option_groups
from rmir.cli.options import Json, Out, Store, format_examples
from rmir.selection.options import Selection
lazy from rmir.cli.formatting.terminal import format_count, print_message
lazy from rmir.cli.session import open_command_archive
lazy from rmir.writers.json_lines import print_json_lines

commands = typer.Typer()


@commands.command(
    "export",
    epilog=format_examples(
        "rmir export --out stories.csv",
        "rmir export --level event --out events.csv",
        "rmir export --query Velmora --since 7d --text",
    ),
)
@expand_option_groups
def export_rows(
    selection: Annotated[Selection, OptionGroup(Selection)],
    out: Out = "-",
    level: Annotated[
        Literal["story", "event", "topic"], typer.Option(description="The unit of each row.")
    ] = "story",
    text: Annotated[
        bool, typer.Option("--text", description="Include every story's full text.")
    ] = False,
    as_json: Json = False,
    *,
    store: Store,
) -> None:
    """Write a row for every story, event or topic.

    Stories are in stream order, with their event, their topic and the input's extra fields.
    Events and topics are sorted largest first. The filters select stories, and the events and
    topics that have one.
    """
    with open_command_archive(store) as archive:
        export = archive.export(out, level=level, text=text, **vars(selection))
    if out != "-":
        if as_json:
            print_json_lines(export)
        print_message(f"Wrote {format_count(export.rows, level)} to {out}.")
    print_pending_count(export.waiting)
