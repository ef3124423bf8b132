"""Events, topics and stories as tables that fit 80 columns."""

import math
from collections.abc import Sequence

from rich import box
from rich.table import Column, Table
from rich.text import Text

from rmir.cli.formatting.terminal import format_count, format_line
from rmir.results import Cluster, Event, Report, Row, Topic

_MAX_KEYWORDS = 6
_SPARKLINE_CHARACTERS = "·▁▂▃▄▅▆▇█"


def build_topics_table(topics: Sequence[Topic], *, heat: bool = False) -> Table:
    number_columns = (
        _create_number_column("Stories"),
        _create_number_column("Heat" if heat else "Events"),
    )
    table = _create_table(
        _create_text_column("Topic"), *number_columns, _create_text_column("When")
    )
    for topic in topics:
        metric = _format_heat_cell(topic) if heat else f"{topic.events:,}"
        table.add_row(
            Text(topic.id, "cyan"),
            _format_size_cell(topic),
            metric,
            _format_period_cell(topic),
            _format_name_cell(topic),
        )
    return table


def build_events_table(events: Sequence[Event], *, heat: bool = False) -> Table:
    number_columns = [
        _create_number_column("Stories"),
        *([_create_number_column("Heat")] if heat else []),
    ]
    table = _create_table(
        _create_text_column("Event"),
        _create_text_column("Topic"),
        *number_columns,
        _create_text_column("When"),
    )
    for event in events:
        metrics: list[str | Text] = [
            _format_size_cell(event),
            *([_format_heat_cell(event)] if heat else []),
        ]
        table.add_row(
            Text(event.id, "cyan"),
            event.topic,
            *metrics,
            _format_period_cell(event),
            _format_name_cell(event),
        )
    return table


def build_reports_table(reports: Sequence[Report]) -> Table:
    table = build_stories_table([])
    for report in reports:
        story_id, time_cell, title_cell = _build_story_cells(report.story)
        if report.reprints:
            sources = dict.fromkeys(row["source"] for row in report.reprints if row["source"])
            reprint_summary = (
                f"+ {format_count(len(report.reprints), 'reprint')}: {', '.join(sources)}"
            )
            title_cell = Text.assemble(
                title_cell, "\n", format_line(reprint_summary.removesuffix(": "), "dim")
            )
        table.add_row(story_id, time_cell, title_cell)
    return table


def build_stories_table(rows: Sequence[Row]) -> Table:
    # An id may be a long URL. It wraps instead of being truncated, since `show` needs all of it.
    table = _create_table(
        Column("Story", overflow="fold", max_width=40), _create_text_column("When")
    )
    for row in rows:
        table.add_row(*_build_story_cells(row))
    return table


def _build_story_cells(row: Row) -> tuple[Text, str, Text]:
    title_cell = format_line(row["title"] or row["text"])
    if row["source"]:
        title_cell = Text.assemble(title_cell, "\n", format_line(row["source"], "dim"))
    return format_line(row["id"], "cyan", max_width=1000), format_iso_time(row["time"]), title_cell


def format_sparkline(bin_counts: Sequence[int]) -> str:
    """Draw a bar for each of `bin_counts`. Heights round up, so a non-empty bin is visible."""
    max_count = max(bin_counts, default=0) or 1
    max_height = len(_SPARKLINE_CHARACTERS) - 1
    heights = (math.ceil(count * max_height / max_count) for count in bin_counts)
    return "".join(_SPARKLINE_CHARACTERS[height] for height in heights)


def format_iso_time(iso_time: str | None) -> str:
    return iso_time[:16].replace("T", " ") if iso_time else "undated"


def format_date_range(cluster: Cluster) -> str:
    if cluster.start is None or cluster.end is None:
        return "undated"
    start_date, end_date = cluster.start.date(), cluster.end.date()
    return str(start_date) if start_date == end_date else f"{start_date} to {end_date}"


def _format_period_cell(cluster: Cluster) -> Text:
    dates = Text(format_date_range(cluster).replace(" to ", "\n"))
    if cluster.start == cluster.end:
        return dates
    return Text.assemble(dates, "\n", (format_sparkline(cluster.timeline), "yellow"))


def _format_size_cell(cluster: Cluster) -> Text:
    """Show the story count in the listing's period and, if it differs, the total below it."""
    if cluster.story_count == cluster.size:
        return Text(f"{cluster.size:,}")
    return Text.assemble(f"{cluster.story_count:,}\n", (f"of {cluster.size:,}", "dim"))


def _format_heat_cell(cluster: Cluster) -> Text:
    return Text(f"{cluster.heat:.1f}", "red") if cluster.heat else Text("0", "dim")


def _format_name_cell(cluster: Cluster) -> Text:
    if isinstance(cluster, Topic) and cluster.label != cluster.name:
        label = format_line(cluster.label, "bold", max_width=120)
        return Text.assemble(label, "\n", format_line(cluster.name, max_width=120))
    keywords = format_line(", ".join(cluster.keywords[:_MAX_KEYWORDS]), "dim")
    names = (
        format_line(name, max_width=120) for name in (cluster.name, *get_other_headlines(cluster))
    )
    return Text("\n").join([*names, keywords])


def get_other_headlines(cluster: Cluster) -> list[str]:
    """Return the headlines of a bilingual event that differ from its name."""
    headlines = cluster.headlines.values() if isinstance(cluster, Event) else ()
    return [headline for headline in headlines if headline != cluster.name]


def _create_table(*columns: Column) -> Table:
    return Table(
        *columns,
        Column("What", overflow="fold"),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )


def _create_text_column(header: str) -> Column:
    return Column(header, no_wrap=True)


def _create_number_column(header: str) -> Column:
    return Column(header, no_wrap=True, justify="right")
