"""The saved objects of one store, in Kibana's import format."""

from collections.abc import Iterator, Sequence

import msgspec

from rmir.kibana.lens import build_kql_query
from rmir.kibana.panels import GRID_WIDTH, PanelRow, build_time_filtered_rows, build_unfiltered_rows
from rmir.kibana.time_range import TimeRange
from rmir.transport.connection import Json

# The schema versions written here. Without them, Kibana would apply all its legacy migrations.
_CORE_VERSION = "8.8.0"
_TYPE_VERSIONS = {"index-pattern": "8.0.0", "search": "10.5.0", "dashboard": "8.9.0"}

_VIEW_REFERENCE = "kibanaSavedObjectMeta.searchSourceJSON.index"
_STORY_COLUMNS = ("title", "source", "event_name", "topic_name", "novelty", "first", "url")
_SUMMARY_COLUMNS = ("id", "name", "size", "sources", "start", "end", "keywords")
_BILINGUAL_QUERY = "event_languages: en and event_languages: zh"
_TABLE_HEIGHT = 22
_TWO_DECIMALS_FORMAT = {"id": "number", "params": {"pattern": "0.00"}}


class SavedObjects:
    """The objects for the indices with `prefix`; `time_range` is the initial time filter.

    Object ids depend only on `prefix`, so a second import overwrites the first.
    """

    def __init__(self, prefix: str, time_range: TimeRange) -> None:
        self._prefix = prefix
        self._time_range = time_range

    def get_object_id(self, name: str) -> str:
        """Return the id of the object `name`. Names have no hyphen, so ids cannot collide."""
        return f"rmir-{self._prefix}-{name}"

    def __iter__(self) -> Iterator[Json]:
        # A time field excludes undated documents, so the other data views have none.
        yield self._build_data_view("dated", "stories by time", "stories", timeFieldName="time")
        yield self._build_data_view(
            "started", "stories by event start", "stories", timeFieldName="event_start"
        )
        yield self._build_data_view("stories", "all stories", "stories")
        yield self._build_data_view("events", "events", "events")
        yield self._build_data_view("topics", "topics", "topics")
        columns = _STORY_COLUMNS
        yield self._build_saved_search("latest", "stories", "dated", columns, "time")
        yield self._build_saved_search(
            "firsts", "first stories", "dated", columns, "time", "first: true"
        )
        yield self._build_saved_search(
            "all", "all stories", "stories", ("time", *columns), "arrival"
        )
        yield self._build_saved_search(
            "undated", "undated stories", "stories", columns, "arrival", "not time: *"
        )
        yield self._build_saved_search(
            "bilingual", "events in both languages", "stories", columns, "arrival", _BILINGUAL_QUERY
        )
        columns = _SUMMARY_COLUMNS
        yield self._build_saved_search(
            "eventlist", "events", "events", (*columns, "topic_name"), "size"
        )
        yield self._build_saved_search(
            "topiclist", "topics", "topics", (*columns, "label", "events"), "size"
        )
        time_attributes = {
            "timeRestore": True,
            "timeFrom": self._time_range.start,
            "timeTo": self._time_range.end,
        }
        rows = build_time_filtered_rows(by_sources=self._time_range.has_multiple_sources)
        yield self._build_dashboard("news", "news", rows, "dated", "latest", time_attributes)
        yield self._build_dashboard(
            "everything", "all stories, dated or not", build_unfiltered_rows(), "stories", "all", {}
        )

    def to_ndjson(self) -> bytes:
        return msgspec.json.Encoder().encode_lines(list(self))

    def _build_data_view(
        self, name: str, title: str, index_kind: str, **extra_attributes: str
    ) -> Json:
        # Use the exact index name: a wildcard would also match longer prefixes.
        attributes = {"title": f"{self._prefix}-{index_kind}", "name": self._format_title(title)}
        formats = (
            {"fieldFormatMap": _to_json_string({"novelty": _TWO_DECIMALS_FORMAT})}
            if index_kind == "stories"
            else {}
        )
        return self._build_object(
            "index-pattern", name, attributes | formats | extra_attributes, []
        )

    def _build_saved_search(
        self,
        name: str,
        title: str,
        view_name: str,
        columns: Sequence[str],
        sort_field: str,
        query: str = "",
    ) -> Json:
        source = {"query": build_kql_query(query), "filter": [], "indexRefName": _VIEW_REFERENCE}
        attributes = {
            "title": self._format_title(title),
            "description": "",
            "columns": columns,
            "sort": [[sort_field, "desc"]],
            "grid": {},
            "hideChart": False,
            "isTextBasedQuery": False,
            "kibanaSavedObjectMeta": {"searchSourceJSON": _to_json_string(source)},
        }
        reference = {
            "type": "index-pattern",
            "id": self.get_object_id(view_name),
            "name": _VIEW_REFERENCE,
        }
        return self._build_object("search", name, attributes, [reference])

    def _build_dashboard(
        self,
        name: str,
        title: str,
        rows: Sequence[PanelRow],
        view_name: str,
        search_name: str,
        time_attributes: Json,
    ) -> Json:
        panels, references, y = [], [], 0
        for height, charts in rows:
            width = GRID_WIDTH // len(charts)
            for column_index, (panel_id, chart) in enumerate(charts.items()):
                lens = chart.build_attributes(self.get_object_id(chart.view_name or view_name))
                config = {"attributes": lens, "enhancements": {}}
                grid_data = {"x": column_index * width, "y": y, "w": width, "h": height}
                panels.append(_build_panel("lens", panel_id, chart.title, grid_data, config))
                references += [
                    reference | {"name": f"{panel_id}:{reference['name']}"}
                    for reference in lens["references"]
                ]
            y += height
        grid_data = {"x": 0, "y": y, "w": GRID_WIDTH, "h": _TABLE_HEIGHT}
        table = _build_panel("search", "stories", "Stories", grid_data, {"enhancements": {}})
        panels.append(table | {"panelRefName": "panel_stories"})
        references.append(
            {
                "type": "search",
                "id": self.get_object_id(search_name),
                "name": "stories:panel_stories",
            }
        )
        attributes = {
            "title": self._format_title(title),
            "description": "Made by rmir kibana, which replaces it. Edit a duplicate.",
            "panelsJSON": _to_json_string(panels),
            "optionsJSON": _to_json_string({"useMargins": True, "hidePanelTitles": False}),
            "kibanaSavedObjectMeta": {
                "searchSourceJSON": _to_json_string({"query": build_kql_query(""), "filter": []})
            },
            "timeRestore": False,
        }
        return self._build_object("dashboard", name, attributes | time_attributes, references)

    def _build_object(
        self, object_type: str, name: str, attributes: Json, references: Sequence[Json]
    ) -> Json:
        return {
            "type": object_type,
            "id": self.get_object_id(name),
            "attributes": attributes,
            "references": references,
            "managed": False,
            "coreMigrationVersion": _CORE_VERSION,
            "typeMigrationVersion": _TYPE_VERSIONS[object_type],
        }

    def _format_title(self, title: str) -> str:
        return f"{self._prefix}: {title}"


def _build_panel(
    object_type: str, panel_id: str, title: str, grid_data: Json, config: Json
) -> Json:
    return {
        "type": object_type,
        "panelIndex": panel_id,
        "title": title,
        "gridData": grid_data | {"i": panel_id},
        "embeddableConfig": config,
    }


def _to_json_string(value: object) -> str:
    """Encode `value` as a JSON string, which is how Kibana stores nested settings."""
    return msgspec.json.encode(value).decode()
