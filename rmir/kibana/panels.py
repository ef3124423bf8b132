"""Dashboard panels and their layout. All query the stories index, so filters apply to all."""

from typing import NamedTuple

from rmir.kibana.lens import (
    Chart,
    build_bar_chart,
    build_count_column,
    build_date_histogram_column,
    build_min_time_column,
    build_table,
    build_terms_column,
    build_unique_count_column,
)
from rmir.storage.records import Level

GRID_WIDTH = 48  # columns in Kibana's dashboard grid


class PanelRow(NamedTuple):
    height: int
    charts: dict[str, Chart]  # by panel id, left to right


def _build_ranked_table(
    title: str, level: Level, order_by: str, view_name: str | None = None
) -> Chart:
    """Build a table of the top clusters at `level`, by the column `order_by`.

    Its counts and headlines are those of the time range, as in a listing of a period.
    """
    # Tables group by id, since names are not unique.
    columns = {"id": build_terms_column(level.title(), level, 50, order_by=order_by)}
    if level == "topic":
        columns["label"] = build_terms_column("Label", "topic_label", 1)
    columns |= {
        "name": build_terms_column("Headline", "event_name", 1, order_by=order_by),
        "sources": build_unique_count_column("Sources", "source"),
        "count": build_count_column("Stories"),
    }
    if view_name:
        columns["start"] = build_min_time_column("First story")
    return build_table(title, columns, view_name)


_TIMELINE = build_bar_chart(
    "Stories over time by topic",
    "bar_stacked",
    {
        "split": build_terms_column("Topic", "topic_label", 10),
        "x": build_date_histogram_column(),
        "count": build_count_column("Stories"),
    },
)
_FIRST_STORIES = build_bar_chart(
    "First stories over time",
    "bar_stacked",
    {
        "x": build_date_histogram_column(),
        "count": build_count_column("Stories that started an event"),
    },
    query="first: true",
)
_SOURCES = build_bar_chart(
    "Sources",
    "bar_horizontal",
    {
        "x": build_terms_column("Source", "source", 10, include_missing=True),
        "count": build_count_column("Stories"),
    },
)
_LANGUAGES = build_bar_chart(
    "Languages",
    "bar_horizontal",
    {
        "x": build_terms_column("Language", "language", 10, include_missing=True),
        "count": build_count_column("Stories"),
    },
)


def build_time_filtered_rows(*, by_sources: bool) -> list[PanelRow]:
    """Return the default dashboard's rows. Tables rank by sources if `by_sources`, else stories."""
    order_by = "sources" if by_sources else "count"
    tables = {
        "events": _build_ranked_table("Top events", "event", order_by),
        # This data view applies the time range to an event's start, instead of a story's time.
        "new": _build_ranked_table("New events", "event", order_by, view_name="started"),
    }
    return [
        PanelRow(16, tables),
        PanelRow(16, {"topics": _build_ranked_table("Top topics", "topic", order_by)}),
        PanelRow(14, {"timeline": _TIMELINE}),
        PanelRow(12, {"first": _FIRST_STORIES, "sources": _SOURCES, "languages": _LANGUAGES}),
    ]


def build_unfiltered_rows() -> list[PanelRow]:
    """Return the rows of the dashboard without a time range, which ranks by story count."""
    tables = {
        "topics": _build_ranked_table("Top topics", "topic", "count"),
        "events": _build_ranked_table("Top events", "event", "count"),
    }
    return [PanelRow(16, tables), PanelRow(12, {"sources": _SOURCES, "languages": _LANGUAGES})]
