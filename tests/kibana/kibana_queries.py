"""Sends to the test server the queries that Kibana would derive from the saved objects."""

import json
from urllib.request import Request, urlopen


def query_index(location, index, body=None, endpoint="_search"):
    data = None if body is None else json.dumps(body).encode()
    url = f"{location.store}/{location.prefix}-{index}/{endpoint}"
    with urlopen(Request(url, data, {"content-type": "application/json"})) as response:
        return json.load(response)


def find_documents(location, query, index="stories"):
    hits = query_index(location, index, {"query": query, "size": 1000})["hits"]["hits"]
    return {hit["_source"]["id"]: hit["_source"] for hit in hits}


# The Query DSL equivalent of each KQL query in the saved objects.
KQL_TO_DSL = {
    "": {"match_all": {}},
    "first: true": {"match": {"first": True}},
    "not time: *": {"bool": {"must_not": {"exists": {"field": "time"}}}},
    "event_languages: en and event_languages: zh": {
        "bool": {"filter": [{"match": {"event_languages": code}} for code in ("en", "zh")]}
    },
}


def build_aggregations(layer):
    """Convert a Lens `layer` to nested aggregations, with metrics at each level for ordering."""
    columns = [(name, layer["columns"][name]) for name in layer["columnOrder"]]
    metric_types = {"unique_count": "cardinality", "min": "min"}
    metrics = {
        name: {metric_types[column["operationType"]]: {"field": column["sourceField"]}}
        for name, column in columns
        if not column["isBucketed"] and column["operationType"] != "count"
    }
    aggregations = {}
    for name, column in reversed([pair for pair in columns if pair[1]["isBucketed"]]):
        bucket = {"field": column["sourceField"]}
        if column["operationType"] == "terms":
            params = column["params"]
            order_by = params["orderBy"]["columnId"]
            order_by = (
                "_count" if layer["columns"][order_by]["operationType"] == "count" else order_by
            )
            bucket |= {"size": params["size"], "order": {order_by: params["orderDirection"]}}
            bucket |= {"missing": "(missing)"} if params["missingBucket"] else {}
        else:
            bucket["fixed_interval"] = "1d"
        aggregations = {name: {column["operationType"]: bucket, "aggs": metrics | aggregations}}
    return aggregations
