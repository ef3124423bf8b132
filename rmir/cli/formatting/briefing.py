"""Output of `rmir briefing`."""

import typer
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from rmir.briefing.results import Briefing, BriefingEntry
from rmir.cli.formatting.terminal import (
    format_count,
    format_line,
    print_renderables,
)
from rmir.utils.timestamps import format_period_bound, format_timestamp
from rmir.utils.urls import to_safe_http_url


def print_briefing(briefing: Briefing) -> None:
    """Print the period and the entries of `briefing`, unless it has none."""
    if not briefing or briefing.start is None or briefing.end is None:
        return
    period = " to ".join(map(format_period_bound, (briefing.start, briefing.end)))
    story_count = format_count(briefing.story_count, "story")
    print_renderables(Text(f"{period} {briefing.end.tzinfo}, {story_count}", "bold"))
    for rank, entry in enumerate(briefing, 1):
        typer.echo()
        print_renderables(_build_entry_table(rank, entry))
        # The terminal wraps a long URL itself, so that it can still be clicked or copied.
        if url := to_safe_http_url(entry.url):
            typer.echo(f"    {url}")


def _build_entry_table(rank: int, entry: BriefingEntry) -> Table:
    sources = f", {format_count(entry.source_count, 'source')}: " if entry.sources else ""
    details = Text.assemble(
        (entry.status, "red" if entry.status == "new" else "yellow"),
        (f" {entry.event} {entry.topic} ", "cyan"),
        (format_count(entry.story_count, "story") + sources, "dim"),
        format_line(", ".join(entry.sources), "dim"),
    )
    context_lines = [
        format_line(f"Earlier, {format_timestamp(earlier.time)}: {earlier.title}", "dim")
        for earlier in entry.earlier[-1:]
    ]
    for line in (details, *context_lines):
        line.no_wrap, line.overflow = True, "ellipsis"
    summary_lines = [format_line(quote.text, max_width=400) for quote in entry.quotes[:1]]
    lines = [format_line(entry.title, "bold", 300), details, *summary_lines, *context_lines]
    table = Table.grid(
        Column(min_width=3, justify="right"), Column(overflow="fold"), padding=(0, 1)
    )
    table.add_row(f"{rank}.", Group(*lines))
    return table
