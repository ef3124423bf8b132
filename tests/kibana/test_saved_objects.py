"""Validates the saved objects against Kibana's schemas, the index templates and a server."""

import json
from collections import Counter
from pathlib import Path

import pytest
from kibana_queries import KQL_TO_DSL, build_aggregations, find_documents, query_index
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import load_sample

from rmir import open as open_store

TEMPLATES = Path(__file__).parents[2] / "index_templates"

# From the saved object schemas in Kibana's source, which forbid unknown attributes:
# by type and version, the required attributes and those optional ones that rmir may use.
SCHEMAS = {
    ("index-pattern", "8.0.0"): (
        {"title": str},
        {"name": str, "timeFieldName": str, "fieldFormatMap": str},
    ),
    ("search", "10.5.0"): (
        {"title": str, "kibanaSavedObjectMeta": dict},
        {"description": str, "columns": list, "sort": list, "grid": dict}
        | {"hideChart": bool, "isTextBasedQuery": bool},
    ),
    ("dashboard", "8.9.0"): (
        {"title": str, "kibanaSavedObjectMeta": dict},
        {"description": str, "panelsJSON": str, "optionsJSON": str}
        | {"timeRestore": bool, "timeFrom": str, "timeTo": str},
    ),
}


def export_objects(*options):
    result = run_cli("kibana", "--out", "saved.ndjson", *options)
    assert result.status == 0, result.err
    lines = Path("saved.ndjson").read_text(encoding="utf-8").splitlines()
    return {saved_object["id"]: saved_object for saved_object in map(json.loads, lines)}


@pytest.fixture
def objects():
    return export_objects()


def filter_by_type(objects, kind):
    matches = [saved_object for saved_object in objects.values() if saved_object["type"] == kind]
    assert matches
    return matches


def get_panels(dashboard):
    return json.loads(dashboard["attributes"]["panelsJSON"])


def iter_charts(dashboard):
    """Yield (title, attributes, layer) for each Lens panel of `dashboard`."""
    for panel in get_panels(dashboard):
        if panel["type"] == "lens":
            lens = panel["embeddableConfig"]["attributes"]
            (layer,) = lens["state"]["datasourceStates"]["formBased"]["layers"].values()
            yield panel["title"], lens, layer


def get_field_types(objects, referrer):
    """Map field names to types in the index that `referrer`, a search or chart, queries."""
    (reference,) = referrer["references"]
    kind = objects[reference["id"]]["attributes"]["title"].removeprefix("rmir-")
    template = json.loads((TEMPLATES / f"{kind}.json").read_text())["template"]
    return {name: field["type"] for name, field in template["mappings"]["properties"].items()}


def test_attributes_match_schemas_and_references_resolve(objects):
    assert not Path("rmir.db").exists()
    for saved_object in objects.values():
        required, optional = SCHEMAS[saved_object["type"], saved_object["typeMigrationVersion"]]
        types = {name: type(value) for name, value in saved_object["attributes"].items()}
        assert required.items() <= types.items() <= (required | optional).items()
        assert all(
            objects[reference["id"]]["type"] == reference["type"]
            for reference in saved_object["references"]
        )


def test_panels_declare_references_and_tile_grid(objects):
    for dashboard in filter_by_type(objects, "dashboard"):
        expected_names, cells = [], []
        for panel in get_panels(dashboard):
            if panel["type"] == "search":
                names = [panel["panelRefName"]]
            else:
                sources = panel["embeddableConfig"]["attributes"]["state"]["datasourceStates"]
                names = [
                    f"indexpattern-datasource-layer-{layer_id}"
                    for layer_id in sources["formBased"]["layers"]
                ]
            expected_names += [f"{panel['panelIndex']}:{name}" for name in names]
            x, y, w, h = (panel["gridData"][side] for side in "xywh")
            cells += [(column, row) for column in range(x, x + w) for row in range(y, y + h)]
        assert sorted(expected_names) == sorted(
            {reference["name"] for reference in dashboard["references"]}
        )
        assert sorted(cells) == [(column, row) for column in range(48) for row in range(y + h)]


def test_dashboard_panels_share_one_index(objects):
    for dashboard in filter_by_type(objects, "dashboard"):
        targets = [objects[reference["id"]] for reference in dashboard["references"]]
        views = {
            target["references"][0]["id"] if target["type"] == "search" else target["id"]
            for target in targets
        }
        assert {objects[view]["attributes"]["title"] for view in views} == {"rmir-stories"}


def test_referenced_fields_have_compatible_mappings(objects):
    expected_types = {
        "terms": "keyword",
        "unique_count": "keyword",
        "date_histogram": "date",
        "min": "date",
    }
    for search in filter_by_type(objects, "search"):
        field_types = get_field_types(objects, search)
        assert set(search["attributes"]["columns"]) <= set(field_types)
        assert field_types[search["attributes"]["sort"][0][0]] in ("date", "long")
    for dashboard in filter_by_type(objects, "dashboard"):
        for _, lens, layer in iter_charts(dashboard):
            for column in layer["columns"].values():
                if (operation := column["operationType"]) != "count":
                    assert (
                        get_field_types(objects, lens)[column["sourceField"]]
                        == expected_types[operation]
                    )


def test_overlapping_prefixes_have_disjoint_object_ids():
    assert (
        not export_objects("--prefix", "news").keys()
        & export_objects("--prefix", "news-all").keys()
    )


def test_dashboard_ignores_date_outliers_and_ranks_one_source_by_stories(server_location):
    store, prefix = server_location.store, server_location.prefix
    stories = [story | {"source": "Wire"} for story in load_sample()]
    with open_store(store, prefix) as archive:
        archive.detect([*stories, {"title": "Otters raid farm", "time": "1985-06-01"}])
    dashboard = export_objects("--store", store, "--prefix", prefix)[f"rmir-{prefix}-news"]
    assert dashboard["attributes"]["timeFrom"][:10] == min(story["time"] for story in stories)[:10]
    _, _, layer = next(iter_charts(dashboard))
    assert layer["columns"]["id"]["params"]["orderBy"]["columnId"] == "count"


def test_panels_and_searches_return_expected_results(server_location):
    location = server_location
    stories = [*load_sample(), {"id": "undated", "title": "Undated lantern festival opens"}]
    with open_store(location.store, location.prefix) as archive:
        rows = list(archive.detect(stories))
    objects = export_objects("--store", location.store, "--prefix", location.prefix)

    def query_dashboard(name, since=None):
        attributes = (dashboard := objects[f"rmir-{location.prefix}-{name}"])["attributes"]
        results = {}
        for title, lens, layer in iter_charts(dashboard):
            time_filters = []
            if attributes["timeRestore"]:
                field = objects[lens["references"][0]["id"]]["attributes"]["timeFieldName"]
                bounds = {"gte": since or attributes["timeFrom"], "lte": attributes["timeTo"]}
                time_filters = [{"range": {field: bounds}}]
            query = {
                "bool": {"filter": [*time_filters, KQL_TO_DSL[lens["state"]["query"]["query"]]]}
            }
            response = query_index(
                location, "stories", {"size": 0, "query": query, "aggs": build_aggregations(layer)}
            )
            (aggregation,) = response["aggregations"].values()
            results[title] = {
                bucket["key"]: bucket["doc_count"] for bucket in aggregation["buckets"]
            }
            assert results[title], title
        return results

    news, everything = query_dashboard("news"), query_dashboard("everything")
    dated = [row for row in rows if row["id"] != "undated"]
    assert news["Top topics"] == Counter(row["topic"] for row in dated)
    assert news["New events"] == Counter(row["event"] for row in dated)
    source_counts = Counter(event for event, _ in {(row["event"], row["source"]) for row in dated})
    assert [source_counts[event] for event in news["Top events"]] == sorted(
        source_counts.values(), reverse=True
    )
    late_news = query_dashboard("news", since="2026-03-05T00:00:00Z")
    early_events = {row["event"] for row in dated if row["time"] < "2026-03-05"}
    assert late_news["New events"].keys() == source_counts.keys() - early_events
    assert sum(news["First stories over time"].values()) == sum(row["first"] for row in dated)
    sizes = sorted(news["Top topics"].values(), reverse=True)
    assert list(news["Stories over time by topic"].values()) == sizes[:10]
    assert news["Sources"].items() <= Counter(row["source"] for row in dated).items()
    assert news["Languages"] == Counter(row["lang"] for row in dated)
    assert everything["Top events"] == Counter(row["event"] for row in rows)
    assert everything["Languages"]["en"] == news["Languages"]["en"] + 1

    ids_by_search = {}
    for search in filter_by_type(objects, "search"):
        source = json.loads(search["attributes"]["kibanaSavedObjectMeta"]["searchSourceJSON"])
        view = objects[search["references"][0]["id"]]["attributes"]
        query = [KQL_TO_DSL[source["query"]["query"]]]
        query += [{"exists": {"field": view["timeFieldName"]}}] if "timeFieldName" in view else []
        hits = find_documents(
            location, {"bool": {"filter": query}}, view["title"].rpartition("-")[2]
        )
        ids_by_search[search["attributes"]["title"].partition(": ")[2]] = set(hits)
    assert ids_by_search == {
        "stories": {row["id"] for row in dated},
        "first stories": {row["id"] for row in dated if row["first"]},
        "all stories": {row["id"] for row in rows},
        "undated stories": {"undated"},
        "events": {row["event"] for row in rows},
        "events in both languages": {f"sample-{number}" for number in range(60, 64)},
        "topics": {row["topic"] for row in rows},
    }
