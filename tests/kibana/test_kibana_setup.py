"""`rmir kibana`, with a real store and a mock of Kibana."""

from base64 import b64encode

import pytest
from mock_kibana import run_mock_kibana
from support.command import isolated_directory, run_cli  # noqa: F401
from support.news import write_jsonl

from rmir.errors import UsageError
from rmir.kibana.setup import resolve_kibana_url
from rmir.transport.credentials import ServerUrl

DATED = [
    {"title": "Harbour closes", "time": "1998-01-04T10:00:00Z"},
    {"title": "Harbour reopens", "time": "1998-06-30T23:00:00Z"},
]
UNDATED = [{"title": "Lantern festival"}]


@pytest.fixture
def kibana(monkeypatch):
    with run_mock_kibana() as server:
        monkeypatch.setenv("RMIR_KIBANA", server.url)
        yield server


@pytest.fixture
def populate_store(proxy_location, monkeypatch):
    monkeypatch.setenv("RMIR_STORE", proxy_location.store)
    monkeypatch.setenv("RMIR_PREFIX", proxy_location.prefix)

    def index_stories(stories):
        assert run_cli("index", write_jsonl("news.jsonl", stories)).status == 0
        return f"rmir-{proxy_location.prefix}"

    return index_stories


def test_link_has_store_time_range_and_import_is_idempotent(kibana, populate_store):
    id_prefix = populate_store(DATED + UNDATED)
    result = run_cli("kibana")
    time_range = "from:'1998-01-04T00:00:00.000Z',to:'1998-06-30T23:59:59.999Z'"
    assert (
        result.out
        == f"{kibana.url}/app/dashboards#/view/{id_prefix}-news?_g=(time:({time_range}))\n"
    )
    assert "1 undated story" in result.err and f"{id_prefix}-everything" in result.err
    assert {f"{id_prefix}-news", f"{id_prefix}-everything"} <= kibana.objects.keys()
    previous_objects = dict(kibana.objects)
    assert run_cli("kibana") == result
    assert kibana.objects == previous_objects


def test_link_has_no_time_range_for_undated_store(kibana, populate_store):
    id_prefix = populate_store(UNDATED)
    assert run_cli("kibana").out == f"{kibana.url}/app/dashboards#/view/{id_prefix}-everything\n"


def test_space_import_sends_credentials_and_links_to_destination_id(kibana, populate_store):
    id_prefix = populate_store(DATED)
    kibana.responses += [(503, b"Kibana server is not ready yet")]
    result = run_cli("kibana", "--url", f"{kibana.url}/s/desk/app/home#/", "--password", "sesame")
    assert result.out.startswith(f"{kibana.url}/s/desk/app/dashboards#/view/new-{id_prefix}-news?")
    path, headers = kibana.requests[-1]
    assert path == "/s/desk/api/saved_objects/_import?overwrite=true"
    assert headers["authorization"] == f"Basic {b64encode(b'elastic:sesame').decode()}"


def test_import_error_is_one_line_without_link_or_password(kibana, populate_store):
    populate_store(DATED)
    errors = [{"id": "chart", "type": "dashboard", "error": {"type": "missing_references"}}]
    for response, expected in [
        ((200, {"success": False, "successCount": 11, "errors": errors}), "missing_references"),
        ((200, {"success": True, "successCount": 0}), "did not complete"),
        ((200, b"<html>Welcome</html>"), "did not return a Kibana import response"),
        ((302, b""), "status 302"),
        ((400, {"message": "bad\nlogin sesame"}), "bad login ***"),
        ((401, {}), "valid password"),
        ((403, {"message": "Unable to bulk_create"}), "Saved Objects Management"),
        ((503, b""), "Wait until it is ready"),
    ]:
        kibana.responses[:], kibana.requests[:] = [response], []
        url = kibana.url.replace("//", "//ann:sesame@")
        result = run_cli("kibana", "--url", url, "--retry-for", 0)
        assert (result.status, result.out, result.err.count("\n"), len(kibana.requests)) == (
            1,
            "",
            1,
            1,
        )
        assert expected in result.err and "sesame" not in result.err


def test_unreachable_kibana_error_suggests_out_option(populate_store):
    populate_store(DATED)
    with run_mock_kibana() as stopped_kibana:
        pass
    result = run_cli("kibana", "--url", stopped_kibana.url)
    assert result.status == 1
    assert f"{stopped_kibana.url} cannot be reached" in result.err and "--out" in result.err


def test_nothing_is_imported_for_missing_or_file_store(kibana, populate_store):
    assert "no store" in run_cli("kibana").err
    assert run_cli("kibana", "--store", "news.db").status == 2
    assert run_cli("kibana", "--out", "saved.json").status == 2
    assert not kibana.requests


def test_default_kibana_url_requires_loopback_store(monkeypatch):
    monkeypatch.delenv("RMIR_KIBANA", raising=False)
    assert resolve_kibana_url(None, ServerUrl("http://127.0.0.1:9200")) == "http://localhost:5601"
    with pytest.raises(UsageError, match="--url"):
        resolve_kibana_url(None, ServerUrl("https://search.invalid"))
