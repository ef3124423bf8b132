"""An external search index as input. The stories are made up."""

import json
from urllib.request import Request, urlopen

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.proxy import Proxy

from rmir import SAMPLE
from rmir import open as open_archive
from rmir.readers.search_index import SearchIndex

NEWS = [json.loads(line) for line in SAMPLE.read_text(encoding="utf-8").splitlines()]


class ExternalIndex:
    """A test index that is populated directly and read through the recording proxy."""

    def __init__(self, server, proxy):
        self.name = f"{server.prefix}-external"
        self.direct_url, self.url = f"{server.store}/{self.name}", f"{proxy.url}/{self.name}"
        self.proxy, self.requests, self.response_bytes = proxy, [], b""
        proxy.handle_request = self.record_request

    def record_request(self, request):
        status, body = self.proxy.forward_request(request)
        self.requests.append(request)
        self.response_bytes += body
        return status, body

    def send_request(self, path, *lines):
        body = "".join(json.dumps(line) + "\n" for line in lines).encode()
        request = Request(
            self.direct_url + path, body, {"content-type": "application/json"}, method="PUT"
        )
        with urlopen(request) as response:
            assert not json.load(response).get("errors")

    def index_documents(self, documents):
        pairs = (({"index": {"_id": key}}, body) for key, body in documents.items())
        self.send_request("/_bulk?refresh=true", *(line for pair in pairs for line in pair))


@pytest.fixture
def external_index(server_location, proxy):
    return ExternalIndex(server_location, proxy)


def rename_fields(stories):
    documents = {}
    for story in map(dict, stories):
        story |= {"headline": story.pop("title"), "at": story.pop("time")}
        story["page"] = {"body": story.pop("text")}
        documents[story.pop("id")] = story
    return documents


def test_index_matches_file_input_and_rerun_fetches_only_new_documents(external_index, location):
    field_options = "--field", "title=headline", "--field", "text=page.body"
    store_options = "--store", location.store, "--prefix", location.prefix
    for stories in NEWS[:40], NEWS:
        external_index.index_documents(rename_fields(stories))
        external_index.response_bytes = b""
        rows = run_cli(
            "detect", external_index.url, *field_options, *store_options, "--out", "-"
        ).rows
        with open_archive("from-file.db") as archive:
            expected = list(archive.detect(stories))
        keys = "id", "event", "topic", "novelty", "first"
        assert [[item[k] for k in keys] for item in rows] == [
            [item[k] for k in keys] for item in expected
        ]
    assert external_index.response_bytes.count(b'"body":') == len(NEWS) - 40
    (summary,) = run_cli("index", external_index.url, *field_options, *store_options, "--json").rows
    assert (summary["new"], summary["known"]) == (0, len(NEWS))
    requested_paths = {
        item.path.partition("?")[0]
        for item in external_index.requests
        if external_index.name in item.path
    }
    assert requested_paths == {
        f"/{external_index.name}/_search",
        f"/{external_index.name}/_field_caps",
    }


def test_pending_stories_are_refetched_only_with_reread(external_index, location):
    external_index.index_documents({"1": {"title": "A dam bursts", "text": "Water everywhere"}})
    with open_archive(location.store, location.prefix) as archive:
        archive.index(f"{external_index.direct_url}")
        assert archive.index(external_index.url).known == 1
        assert not any(
            b'"ids"' in item.body
            for item in external_index.requests
            if external_index.name in item.path
        )
        assert archive.index(SearchIndex(external_index.url, reread=True)).known == 1
        assert any(
            b'"ids"' in item.body
            for item in external_index.requests
            if external_index.name in item.path
        )


@pytest.mark.parametrize("key", ["title", "text"])
def test_different_story_with_existing_id_is_kept_once(external_index, key):
    external_index.index_documents({"1": {key: "Chess champion retires after thirty years"}})
    with open_archive() as archive:
        archive.detect({"id": "1", key: "A dam bursts and floods the valley"})
        first, second = archive.index(external_index.url), archive.index(external_index.url)
        assert (first.new, first.id_collisions, second.new) == (1, 1, 0)
        archive.detect()
        assert sorted(row[key][:5] for row in archive.export(text=True)) == ["A dam", "Chess"]


@pytest.mark.parametrize(
    "query", ["desk:world", '{"term": {"desk": "world"}}', '{"query": {"term": {"desk": "world"}}}']
)
def test_query_filters_documents_and_server_parses_dates(external_index, query):
    external_index.send_request(
        "", {"mappings": {"properties": {"day": {"type": "date", "format": "dd/MM/yyyy"}}}}
    )
    story = {"title": "Dam", "text": ["One.", "Two."], "day": "02/01/1970"}
    external_index.index_documents({"a": story | {"desk": "world"}, "b": story | {"desk": "sport"}})
    assert run_cli("detect", external_index.url, "--query", query).status == 0
    (row,) = run_cli("export", "--text", "--out", "-").rows
    assert (row["id"], row["time"][:10], row["text"]) == ("a", "1970-01-02", "One.\n\nTwo.")


def test_scroll_reads_all_documents_after_dropped_response(external_index, proxy):
    external_index.index_documents({str(n): {"title": f"Story {n}"} for n in range(10_050)})

    def drop_first_scroll_response(request):
        response = proxy.forward_request(request)
        if request.path != "/_search/scroll":
            return response
        proxy.handle_request = proxy.forward_request
        return None

    proxy.handle_request = drop_first_scroll_response
    with open_archive() as archive:
        assert archive.index(external_index.url).new == 10_050
    assert proxy.handle_request == proxy.forward_request


@pytest.mark.parametrize(
    ("suffix", "options", "message"),
    [
        ("-absent", [], "no index"),
        ("-absent*", [], "no index"),
        ("", [], "--field time="),
        ("", ["--field", "time=sent"], "--field text="),
        ("", ["--field", "time=sent", "--field", "text=bdy"], "no field 'bdy'"),
        ("", ["--field", "body=text"], "no field 'body'"),
        ("", ["--query", "{oops"], "JSON"),
        ("", ["--field", "time=sent", "--query", "a AND ("], "parse"),
    ],
)
def test_invalid_option_reports_cause_and_creates_no_store(
    external_index, tmp_path, suffix, options, message
):
    external_index.index_documents(
        {"1": {"title": "Dam", "words": "Wet " * 60, "sent": "2024-01-01", "seen": "2024-01-02"}}
    )
    result = run_cli("index", external_index.url + suffix, *options)
    assert message in result.err
    assert (result.err.count("\n"), list(tmp_path.iterdir())) == (1, [])


def test_each_server_receives_only_its_own_credentials(
    external_index, server_url, server_location, monkeypatch
):
    external_index.index_documents({"1": {"title": "A dam bursts"}})
    with Proxy(server_url) as store:
        auth_headers = set()
        store.handle_request = lambda item: (
            auth_headers.add(item.headers.get("authorization")) or store.forward_request(item)
        )
        with open_archive(store.url, server_location.prefix, api_key="store-key") as archive:
            archive.index(external_index.url)
            monkeypatch.setenv("RMIR_OTHER_API_KEY", "external-key")
            archive.index(external_index.url)
    assert auth_headers == {"ApiKey store-key"}
    assert {item.headers.get("authorization") for item in external_index.requests} == {
        None,
        "ApiKey external-key",
    }


def test_index_pattern_excludes_store_indices(external_index, proxy, server_location):
    external_index.index_documents({"1": {"title": "A dam bursts"}})
    with open_archive(proxy.url, server_location.prefix) as archive:
        archive.detect({"title": "Chess champion retires", "time": "2024-01-01"})
        summary = archive.index(f"{proxy.url}/{server_location.prefix}*")
    assert (summary.new, summary.known) == (1, 0)


def test_ambiguous_credentials_are_sent_to_no_server(external_index, server_url):
    with Proxy(server_url) as second_proxy:
        second_proxy.handle_request = external_index.record_request
        result = run_cli(
            "index",
            external_index.url,
            f"{second_proxy.url}/{external_index.name}",
            "--api-key",
            "key",
        )
    assert (result.status, external_index.requests) == (2, [])
