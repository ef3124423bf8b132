"""Serverless, roles and index templates. The proxy simulates what OpenSearch lacks."""

import json
import re
from fnmatch import fnmatch
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.manual import read_page
from support.news import load_sample

import rmir
from rmir.pipeline import online
from rmir.storage.elasticsearch import terms

STORIES = load_sample()[:12]


def send_json(method, url, body=None):
    data = None if body is None else json.dumps(body).encode()
    with urlopen(Request(url, data, {"content-type": "application/json"}, method=method)) as reply:
        return json.load(reply)


def build_error(status, error_type, reason):
    return status, json.dumps({"error": {"type": error_type, "reason": reason}}).encode()


def get_endpoint(request):
    """Return the API name in the path of `request`, such as "_bulk", or "" for an index itself."""
    return "".join(urlsplit(request.path).path.split("/")[2:3])


@pytest.fixture
def serverless(proxy):
    """Make `proxy` reject what Elastic documents as unavailable on Serverless."""

    def handle_request(request):
        if request.path == "/":
            return 200, b'{"version": {"number": "8.11.0", "build_flavor": "serverless"}}'
        if get_endpoint(request) in ("_stats", "_forcemerge"):
            return build_error(410, "api_not_available_exception", "not in serverless mode")
        if request.method == "PUT" and not get_endpoint(request):
            body = json.loads(request.body)
            if names := body["settings"].keys() - {"analysis", "refresh_interval"}:
                reason = f"Settings {names} are not available when running in serverless mode"
                return build_error(400, "illegal_argument_exception", reason)
            if "_source" in body["mappings"]:
                return build_error(400, "mapper_parsing_exception", "lossy _source parameter")
        return proxy.forward_request(request)

    proxy.handle_request = handle_request


@pytest.mark.usefixtures("serverless")
def test_serverless_store_matches_file_store(proxy_location, monkeypatch):
    monkeypatch.setattr(online, "BATCH_SIZE", 6)
    monkeypatch.setattr(terms, "_MIN_MERGED_BATCH_SIZE", 1)
    location = proxy_location.store, proxy_location.prefix
    with (
        rmir.open(*location, shards=2) as sharded,
        pytest.raises(rmir.UsageError, match=r"Serverless.*--shards"),
    ):
        sharded.index(STORIES)
    with rmir.open(*location) as archive, rmir.open() as reference:
        assert list(archive.detect(STORIES)) == list(reference.detect(STORIES))
        assert archive.info().bytes is None


def get_required_privilege(request):
    """Return the Elasticsearch index privilege that grants `request`."""
    return {
        "": {"PUT": "create_index", "DELETE": "delete_index"}.get(request.method),
        "_doc": "read" if request.method == "GET" else "write",
        "_bulk": "write",
        "_refresh": "maintenance",
        "_forcemerge": "maintenance",
        "_mapping": "view_index_metadata",
        "_stats": "monitor",
        **dict.fromkeys(("_search", "_msearch", "_mget", "_count"), "read"),
    }[get_endpoint(request)]


def test_documented_roles_suffice(proxy, proxy_location):
    def assume_role(name):
        pattern = rf"PUT _security/role/{name}\n(.*?)\n(?:\n|```)"
        role = re.search(pattern, read_page("docs/elasticsearch.md"), re.S)[1]
        [grant] = json.loads(role)["indices"]

        def handle_request(request):
            indices = urlsplit(request.path).path.split("/")[1].replace(prefix, "rmir").split(",")
            if all(fnmatch(index, *grant["names"]) for index in indices) and (
                get_required_privilege(request) in grant["privileges"]
            ):
                return proxy.forward_request(request)
            return build_error(403, "security_exception", "unauthorized")

        proxy.handle_request = handle_request

    def get_status(*args):
        return run_cli(*args, "--store", proxy.url, "--prefix", prefix).status

    prefix = proxy_location.prefix
    assume_role("rmir_writer")
    assert get_status("detect", rmir.SAMPLE) == get_status("rename", "e1", "Made up") == 0
    assert get_status("remove", STORIES[0]["id"], "-y") == get_status("copy", "copy.db") == 0
    assume_role("rmir_reader")
    for args in (["info"], ["topics"], ["show", "t1"], ["search", "quake"], ["export"]):
        assert get_status(*args) == 0, args
    assert get_status("report", "--out", "report.md") == 0
    assert get_status("rename", "e1", "Denied") == 1
    assume_role("rmir_writer")
    assert get_status("remove", "--all", "-y") == 0


def test_prefix_matching_data_stream_template_suggests_another(server_location):
    template_url = f"{server_location.store}/_index_template/{server_location.prefix}"
    template = {"index_patterns": [f"{server_location.prefix}-*"], "data_stream": {}}
    send_json("PUT", template_url, template)
    try:
        with (
            rmir.open(server_location.store, server_location.prefix) as archive,
            pytest.raises(rmir.StoreError, match=r"data stream template.*--prefix"),
        ):
            archive.index(STORIES)
    finally:
        send_json("DELETE", template_url)


def test_text_over_a_million_characters_can_be_highlighted(server_location):
    text = "Made-up needle. " + ("x" * 99 + " ") * 10_100
    with rmir.open(server_location.store, server_location.prefix) as archive:
        archive.index({"text": text, "comments": text})
    # Discover asks for highlights in every field.
    search = {"query": {"query_string": {"query": "needle"}}, "highlight": {"fields": {"*": {}}}}
    url = f"{server_location.store}/{server_location.prefix}-stories/_search?_source=false"
    [hit] = send_json("POST", url, search)["hits"]["hits"]
    assert hit["highlight"].keys() == {"text", "extra"}
