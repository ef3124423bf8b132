"""The proxy's request validation accepts rmir's requests and rejects unsupported ones."""

import json
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest
from support.proxy import Proxy
from support.specification import find_violations

import rmir
from rmir.storage.elasticsearch.layout import INDEX_KINDS, load_template


def encode_ndjson(*values):
    return b"".join(json.dumps(value).encode() + b"\n" for value in values)


@pytest.mark.parametrize(
    ("method", "target", "body", "expected"),
    [
        ("POST", "/a/_search/point_in_time", [], "unknown endpoint"),
        ("GET", "/_plugins", [], "unknown endpoint"),
        ("DELETE", "/a/_count", [], "unknown endpoint"),
        ("PUT", "/a?cluster_manager_timeout=1s", [], "cluster_manager_timeout"),
        ("PUT", "/a/_doc/1?op_type=upsert", [{}], "upsert"),
        ("POST", "/a/_refresh", [{}], "no body"),
        ("POST", "/a/_search", [{"search_pipeline": {}}], "search_pipeline"),
        ("POST", "/a/_search", [{"size": "many"}], "many"),
        ("POST", "/a/_search", [{"query": {"bool": {"must": [{"neural": {}}]}}}], "neural"),
        ("POST", "/a/_msearch", [{}, {}, {}, {"query": {"hybrid": {}}}], "hybrid"),
        ("POST", "/a/_msearch", [{}, {"query": {"rank_feature": {}}}], "field is missing"),
        ("POST", "/a/_bulk", [{"delete": {"_id": "1"}}, {"index": {"_type": "x"}}, {}], "_type"),
        ("POST", "/a/_bulk", [{"update": {"_id": "1"}}, {"document": {}}], "document"),
        ("PUT", "/a", [{"settings": {"index.knn": True}}], "knn"),
        (
            "PUT",
            "/a",
            [{"mappings": {"properties": {"x": {"type": "flat_object"}}}}],
            "flat_object",
        ),
    ],
)
def test_unsupported_request_is_reported(method, target, body, expected):
    assert expected in " ".join(find_violations(method, target, encode_ndjson(*body)))


@pytest.mark.parametrize("kind", INDEX_KINDS)
def test_index_template_conforms_to_specification(kind):
    assert find_violations("PUT", f"/rmir-{kind}", encode_ndjson(load_template(kind))) == []


def test_violation_fails_on_proxy_exit(server_url):
    with pytest.raises(AssertionError, match="cluster_manager"), Proxy(server_url) as proxy:
        urlopen(f"{proxy.url}/_cluster/health?cluster_manager_timeout=1s").close()


def test_full_run_conforms_to_specification(proxy, proxy_location):
    endpoints = set()

    def record_endpoint(request):
        endpoints.update(urlsplit(request.path).path.split("/")[2:3])
        return proxy.forward_request(request)

    proxy.handle_request = record_endpoint
    with rmir.open(proxy.url, proxy_location.prefix) as archive:
        archive.detect(rmir.SAMPLE)
        archive.show(archive.topics()[0].id)
        list(archive.export())
    assert endpoints >= {"_bulk", "_msearch", "_search", "_mget", "_refresh", "_doc", "_mapping"}
    assert proxy.violations == []
