"""Builders for the saved state of charts and tables in Lens, Kibana's visualization editor."""

from dataclasses import dataclass

from rmir.transport.connection import Json

LAYER_ID = "layer"

type Columns = dict[str, Json]  # by column id: buckets, outermost first, then metrics


@dataclass(frozen=True)
class Chart:
    title: str
    visualization_type: str
    columns: Columns
    visualization: Json
    query: str = ""
    view_name: str | None = None  # of its data view, if not the dashboard's

    def build_attributes(self, view_id: str) -> Json:
        """Return the Lens attributes of this chart on the data view `view_id`."""
        layer = {"columns": self.columns, "columnOrder": [*self.columns], "incompleteColumns": {}}
        name = f"indexpattern-datasource-layer-{LAYER_ID}"
        return {
            "title": self.title,
            "type": "lens",
            "visualizationType": self.visualization_type,
            "references": [{"type": "index-pattern", "id": view_id, "name": name}],
            "state": {
                "adHocDataViews": {},
                "datasourceStates": {"formBased": {"layers": {LAYER_ID: layer}}},
                "filters": [],
                "internalReferences": [],
                "query": build_kql_query(self.query),
                "visualization": self.visualization,
            },
        }


def build_kql_query(query: str) -> Json:
    return {"language": "kuery", "query": query}


def build_table(title: str, columns: Columns, view_name: str | None = None) -> Chart:
    column_states = [
        {"columnId": column_id, "isTransposed": False, "oneClickFilter": column["isBucketed"]}
        | (
            {}
            if column_id in ("label", "name")
            else {"width": 180 if column["dataType"] == "date" else 90}
        )
        for column_id, column in columns.items()
    ]
    visualization = {"layerId": LAYER_ID, "layerType": "data", "columns": column_states}
    return Chart(title, "lnsDatatable", columns, visualization, view_name=view_name)


def build_bar_chart(title: str, series_type: str, columns: Columns, query: str = "") -> Chart:
    """Build a bar chart of the Lens `series_type`, filtered by the KQL `query`.

    `columns` has the ids "x", "count" and, for stacked bars, "split".
    """
    layer = {
        "layerId": LAYER_ID,
        "layerType": "data",
        "seriesType": series_type,
        "xAccessor": "x",
        "accessors": ["count"],
    } | ({"splitAccessor": "split"} if "split" in columns else {})
    visualization = {
        "layers": [layer],
        "legend": {"isVisible": "split" in columns, "position": "right", "legendSize": "xlarge"},
        "preferredSeriesType": series_type,
        "valueLabels": "hide",
    }
    return Chart(title, "lnsXY", columns, visualization, query)


def build_terms_column(
    label: str, field: str, size: int, *, order_by: str = "count", include_missing: bool = False
) -> Json:
    """Build a column named `label` that buckets by the top `size` values of `field`.

    `order_by` is the id of the metric column to rank by. `include_missing` adds buckets for
    missing and remaining values.
    """
    return _build_column(label, "terms", field, "string", "ordinal") | {
        "params": {
            "size": size,
            "orderBy": {"type": "column", "columnId": order_by},
            "orderDirection": "desc",
            # Lens supports missingBucket only together with otherBucket.
            "otherBucket": include_missing,
            "missingBucket": include_missing,
            "parentFormat": {"id": "terms"},
        }
    }


def build_date_histogram_column() -> Json:
    params = {"interval": "auto", "includeEmptyRows": True, "dropPartials": False}
    return _build_column("Time", "date_histogram", "time", "date", "interval") | {"params": params}


def build_count_column(label: str) -> Json:
    return _build_column(label, "count", "___records___", "number", "ratio")


def build_unique_count_column(label: str, field: str) -> Json:
    return _build_column(label, "unique_count", field, "number", "ratio")


def build_min_time_column(label: str) -> Json:
    return _build_column(label, "min", "time", "date", "ratio")


def _build_column(label: str, operation: str, field: str, data_type: str, scale: str) -> Json:
    return {
        "label": label,
        "customLabel": True,
        "operationType": operation,
        "sourceField": field,
        "dataType": data_type,
        "scale": scale,
        "isBucketed": scale != "ratio",
    }
