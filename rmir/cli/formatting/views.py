"""Output of `rmir show` for an event, a topic and a story."""

from datetime import datetime

import msgspec
from rich.table import Column, Table
from rich.text import Text

from rmir.cli.formatting.tables import (
    build_reports_table,
    format_date_range,
    format_iso_time,
    format_sparkline,
    get_other_headlines,
)
from rmir.cli.formatting.terminal import (
    format_count,
    format_line,
    format_paragraphs,
    print_message,
    print_renderables,
)
from rmir.results import Cluster, Episode, EventView, Row, StoryView, Topic, TopicView, View
from rmir.storage.rows import STORY_COLUMNS

_MAX_SOURCES = 8


def print_view(view: View, limit: int | None) -> None:
    """Print `view`. An event lists at most `limit` groups of near duplicates."""
    match view:
        case EventView(event=event, episode=episode):
            properties = _get_cluster_properties("Event", event) | {
                "Sources": _format_sources(episode)
            }
            properties["Topic"] = _format_cluster_label(view.topic)
            reports = episode.reports[:limit]
            quotes = [Text("\n").join(_format_quotes(episode))] if _format_quotes(episode) else []
            print_renderables(
                _build_property_table(properties), *quotes, build_reports_table(reports)
            )
            listed_count = sum(1 + len(report.reprints) for report in reports)
            _print_omitted_count(event.size - listed_count, "later story")
        case TopicView(topic=topic, timeline=timeline):
            print_renderables(
                _build_property_table(_get_cluster_properties("Topic", topic)),
                *map(_build_episode_table, timeline),
            )
            _print_omitted_count(topic.events - len(timeline), "smaller event")
        case StoryView(story=story):
            properties = _get_story_properties(view)
            print_renderables(
                _build_property_table(properties),
                *_build_extra_field_tables(story),
                format_paragraphs(story["text"]),
            )


def _build_episode_table(episode: Episode) -> Table:
    event, first_story = episode.event, episode.first
    period = Text.assemble(format_date_range(event).replace(" to ", "\n"), "\n", (event.id, "cyan"))
    size = format_count(event.size, "story")
    if reprint_count := sum(len(report.reprints) for report in episode.reports):
        qualifier = "at least " if episode.unread else ""
        size += f", {qualifier}{format_count(reprint_count, 'reprint')} among them"
    first_story_details = [
        format_iso_time(first_story["time"]),
        first_story["source"],
        first_story["id"],
    ]
    if (headline := first_story["title"] or first_story["text"]) != event.name:
        first_story_details[-1] += f": {headline}"
    lines = [
        *(format_line(name, "bold") for name in (event.name, *get_other_headlines(event))),
        format_line(f"{size}: {_format_sources(episode)}".removesuffix(": "), "dim", max_width=400),
        format_line(f"First: {', '.join(filter(None, first_story_details))}", "dim", max_width=400),
        *_format_quotes(episode),
    ]
    table = Table.grid(Column(min_width=10, no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    table.add_row(period, Text("\n").join(lines))
    return table


def _format_quotes(episode: Episode) -> list[Text]:
    return [
        Text.assemble(
            "“",
            format_line(quote.text, max_width=400),
            "” ",
            format_line(f"({quote.source or quote.story})", "dim"),
        )
        for quote in episode.quotes
        if quote.text != episode.event.name
    ]


def _format_sources(episode: Episode) -> str:
    labels = [
        f"{name} ({count:,})" if count > 1 else name for name, count in episode.sources.items()
    ]
    suffix = f" and {len(labels) - _MAX_SOURCES:,} more" if labels[_MAX_SOURCES:] else ""
    return ", ".join(labels[:_MAX_SOURCES]) + suffix


def _print_omitted_count(count: int, noun: str) -> None:
    if count > 0:
        print_message(f"Not shown: {format_count(count, noun)}. --limit 0 lists all.")


def _format_cluster_label(cluster: Cluster) -> str:
    return f"{cluster.id}: {cluster.name}"


def _get_cluster_properties(label: str, cluster: Cluster) -> dict[str, str]:
    sources = f" from {format_count(cluster.sources, 'source')}" if cluster.sources else ""
    sparkline = format_sparkline(cluster.timeline) if cluster.start != cluster.end else ""
    return {
        label: _format_cluster_label(cluster),
        "Label": cluster.label
        if isinstance(cluster, Topic) and cluster.label != cluster.name
        else "",
        "Also": " / ".join(get_other_headlines(cluster)),
        "Keywords": ", ".join(cluster.keywords),
        "When": f"{format_date_range(cluster)} {sparkline}",
        "Size": format_count(cluster.size, "story") + sources,
        "Heat": f"{cluster.heat:.1f} ({cluster.recent:,} stories in a day)" if cluster.heat else "",
    }


def _get_story_properties(view: StoryView) -> dict[str, str]:
    story = view.story
    properties = {
        "Story": story["id"],
        "Title": story["title"],
        "When": format_iso_time(story["time"]) + _format_zone_suffix(story["time"]),
        "Source": story["source"],
        "URL": story["url"],
    }
    if view.waiting:
        return properties | {"Event": "none yet: it waits for `rmir detect`"}
    if view.event is None or view.topic is None:
        return properties | {"Event": "none: it has no usable words"}
    decision = "started an event" if story["first"] else "joined an event"
    return properties | {
        "Event": _format_cluster_label(view.event),
        "Topic": _format_cluster_label(view.topic),
        "Arrival": f"{decision}; novelty {story['novelty']:.2f}, score {story['score']:.2f}, "
        f"threshold {story['threshold']:.2f}",
    }


def _format_zone_suffix(iso_time: str | None) -> str:
    return f" {datetime.fromisoformat(iso_time).tzname()}" if iso_time else ""


def _build_extra_field_tables(story: Row) -> list[Table]:
    fields = {
        name: value if isinstance(value, str) else msgspec.json.encode(value).decode()
        for name, value in story.items()
        if name not in STORY_COLUMNS
    }
    return [_build_property_table(fields)] if fields else []


def _build_property_table(properties: dict[str, str]) -> Table:
    table = Table.grid(Column(min_width=8, no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for label, property_value in properties.items():
        if property_value:
            table.add_row(
                format_line(label, "bold", max_width=24),
                format_line(property_value, max_width=2000),
            )
    return table
