"""The `report` command."""

from typing import Annotated

import typer

from rmir.cli.option_groups import OptionGroup, expand_option_groups
from rmir.cli.options import Store, format_examples
from rmir.selection.options import Selection
lazy from rmir.cli.formatting.terminal import format_count, print_message
lazy from rmir.cli.session import open_command_archive
lazy from rmir.report.results import Counts

commands = typer.Typer()


@commands.command(
    "report",
    epilog=format_examples(
        "rmir report --out page.html",
        "rmir report --query Velmora --out dossier.html",
        "rmir report --outline plan.md --out draft.md",
    ),
)
@expand_option_groups
def write_report(
    out: Annotated[str, typer.Option(metavar="FILE", description="Write an .html or .md file.")],
    outline: Annotated[
        str | None,
        typer.Option(metavar="FILE", description="Markdown headings, with optional keywords."),
    ] = None,
    title: Annotated[str, typer.Option(metavar="TEXT", description="The page's title.")] = "",
    language: Annotated[
        str | None,
        typer.Option(
            metavar="en|zh",
            description="The language of the template text.",
            show_default="that of most headlines or headings",
        ),
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            description="Maximum topics, events of a dossier, or events per heading.",
            show_default="1000, 300 or 12",
        ),
    ] = None,
    *,
    selection: Annotated[Selection, OptionGroup(Selection)],
    store: Store,
) -> None:
    """Write a self-contained HTML or Markdown report.

    It shows stories over time, growing and new events, and the topics. With --query, --topic or
    --track, it is a dossier: those stories' events in order, their sources, and who reported first.
    With --outline, it collects cited passages under your headings, and suggests missing ones.
    """
    with open_command_archive(store) as archive:
        report = archive.report(
            out, outline=outline, title=title, language=language, limit=limit, **vars(selection)
        )
    print_message(f"Wrote {_format_counts(report.shown)} to {out}.")
    if outline is None and report.left_out.stories > report.waiting:
        print_message(f"Left out: {_format_counts(report.left_out)}.")
    for section in report.sections:
        if section.empty:
            print_message(f"Nothing found for {section.heading[:80]!r}.")
    if report.suggestions:
        headings = format_count(len(report.suggestions), "heading")
        print_message(f"It suggests {headings} for topics that you missed.")
    if report.waiting:
        print_message(f"Not yet through `rmir detect`: {format_count(report.waiting, 'story')}.")


def _format_counts(counts: Counts) -> str:
    return (
        f"{format_count(counts.topics, 'topic')}, {format_count(counts.events, 'event')} "
        f"and {format_count(counts.stories, 'story')}"
    )
