"""A delayed bulk request cannot undo a later writer's changes. All stories are made up."""

import json

from support.news import load_sample
from support.proxy import Request

import rmir
from rmir.storage.elasticsearch.layout import INDEX_KINDS


def test_replayed_requests_of_earlier_writer_change_nothing(proxy, proxy_location):
    bulk_requests = []

    def record_request(request):
        if "/_bulk" in request.path:
            bulk_requests.append(request)
        return proxy.forward_request(request)

    def dump_documents():
        proxy.forward_request(Request("POST", f"/{proxy_location.prefix}-*/_refresh", {}, b""))
        path = f"/{proxy_location.prefix}-*/_search?size=1000"
        hits = json.loads(proxy.forward_request(Request("GET", path, {}, b""))[1])["hits"]["hits"]
        return {(hit["_index"], hit["_id"]): hit.get("_source") for hit in hits}

    stories = load_sample()[:20]
    with rmir.open(proxy.url, proxy_location.prefix) as archive:
        proxy.handle_request = record_request
        archive.detect(stories[:12])
        proxy.handle_request = proxy.forward_request

        archive.detect([stories[0] | {"source": "Edited"}, *stories[12:]])
        archive.rename("e1", "Renamed")
        archive.remove(stories[1]["id"])
        expected = dump_documents()
        for request in bulk_requests:
            assert proxy.forward_request(request)[0] == 200
        assert dump_documents() == expected
    kinds = {request.path.split("/")[1].rpartition("-")[2] for request in bulk_requests}
    assert kinds == set(INDEX_KINDS)
