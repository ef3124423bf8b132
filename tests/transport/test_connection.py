"""Credentials, TLS, timeouts and retries, through both client libraries."""

import json
import socket
import subprocess
import threading
from collections import Counter
from itertools import cycle
from urllib.request import urlopen

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401
from support.proxy import Proxy

from rmir import SAMPLE, StoreError
from rmir import open as open_archive
from rmir.cli.application import build_root_command
from rmir.transport import retry
from rmir.transport.credentials import CredentialResolver

STORY = {"id": "s1", "title": "Made up: a dam bursts"}
REJECTED_ITEM = {
    "status": 429,
    "error": {"type": "es_rejected_execution_exception", "reason": "full"},
}


@pytest.fixture(params=["elasticsearch", "opensearch"])
def emulate_product(request):
    """A function that makes a proxy identify as either product, which selects the client."""

    def configure_proxy(proxy):
        forward, server_info = (
            proxy.forward_request,
            (200, b'{"version": {"distribution": "opensearch"}}'),
        )
        if request.param == "opensearch":
            proxy.handle_request = proxy.forward_request = lambda request: (
                server_info if request.path == "/" else forward(request)
            )
        return proxy

    return configure_proxy


def record_requests(proxy):
    requests = []
    proxy.handle_request = lambda request: (
        requests.append(request) or proxy.forward_request(request)
    )
    return requests


def test_every_store_command_accepts_api_key():
    commands = build_root_command().commands.values()
    options = [
        {name for parameter in command.params for name in parameter.opts} for command in commands
    ]
    assert {"--api-key" in names for names in options if "--store" in names} == {True}


@pytest.mark.parametrize(
    ("options", "environment", "header"),
    [
        (["--api-key", "a2V5\n"], {"RMIR_PASSWORD": "old"}, "ApiKey a2V5"),
        ([], {"RMIR_API_KEY": "id:key"}, "ApiKey aWQ6a2V5"),
        (["--user", "ann"], {"RMIR_PASSWORD": "p@ss"}, "Basic YW5uOnBAc3M="),
        (["--password", "x"], {"RMIR_API_KEY": "old"}, "Basic ZWxhc3RpYzp4"),
    ],
)
def test_credentials_are_sent_with_every_request(proxy, monkeypatch, options, environment, header):
    requests = record_requests(proxy)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert "no store" in run_cli("topics", "--store", proxy.url, "--prefix", "none", *options).err
    assert {request.headers["authorization"] for request in requests} == {header}


@pytest.mark.parametrize("status", [400, 401, 403, 503])
@pytest.mark.parametrize("option", ["--api-key", "--password"])
def test_echoed_credentials_are_redacted(proxy, status, option):
    def echo_credentials(request):
        reason = f"s3cret {request.headers['authorization']}"
        return status, json.dumps({"error": {"type": "made_up", "reason": reason}}).encode()

    proxy.handle_request = echo_credentials
    result = run_cli("topics", "--store", proxy.url, option, "s3cret", "--retry-for", "0")
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert "s3cret" not in result.err
    assert "ZWxhc3RpYzpzM2NyZXQ" not in result.err


@pytest.mark.parametrize(
    "args",
    [
        ["topics", "--store", "htps://ann:s3cret@127.0.0.1:9"],
        ["topics", "--store", "ann:s3cret@127.0.0.1:9"],
        ["topics", "--store", "http://127.0.0.1:9", "--api-key", "s3cret\ns3cret"],
        ["topics", "--store", "https://ann:s3cret@127.0.0.1:9,http://127.0.0.1:9"],
        ["topics", "--store", "http://ann:s3cret@127.0.0.1:9,http://bo:s3cret@127.0.0.1:9"],
        ["topics", "--store", "http://ann:s3cret@127.0.0.1:9,127.0.0.1:9"],
        ["info", "http://127.0.0.1:9,http://ann:s3cret@127.0.0.1:9"],
        ["index", "http://ann:s3cret@127.0.0.1:9"],
        ["evaluate", "http://ann:s3cret@127.0.0.1:9/news"],
        ["info", "http://ann:s3cret@127.0.0.1:9"],
        ["info", "https://ann:s3cret/ s3cret@127.0.0.1:9"],
        ["info", "ann:s3cret@127.0.0.1:9"],
        ["topics", "--limit=http://ann:s3cret\\@127.0.0.1:9"],
        ["http://ann:s3cret@127.0.0.1:9"],
    ],
)
def test_malformed_input_error_omits_secret(args, tmp_path):
    result = run_cli(*args)
    assert (result.status, list(tmp_path.iterdir())) == (2, [])
    assert "s3cret" not in result.err


@pytest.mark.parametrize("name", ["RMIR_STORE", "RMIR_PREFIX", "RMIR_TIMEOUT"])
def test_commands_without_store_ignore_invalid_store_variable(name, monkeypatch, tmp_path):
    monkeypatch.setenv("RMIR_STORE", "http://127.0.0.1:9")
    monkeypatch.setenv(name, "http://host:port")
    (tmp_path / "a.jsonl").write_text(json.dumps(STORY | {"label": "a", "event": "e1"}))
    assert run_cli("novelty", "a.jsonl", "--out", "novelty.csv").status == 0
    assert run_cli("evaluate", "a.jsonl", "--results", "a.jsonl").status == 0
    assert run_cli("topics").status == 2


def test_secrets_are_absent_from_repr_and_store(proxy, proxy_location):
    requests = record_requests(proxy)
    url = proxy.url.replace("//", "//ann:s3cret@")
    with open_archive(url, proxy_location.prefix, api_key="s3cret") as archive:
        text = repr([archive.index(STORY), vars(archive), vars(archive._context.location)])
    assert "s3cret" not in text
    assert not any(b"s3cret" in request.path.encode() + request.body for request in requests)


@pytest.mark.parametrize(
    ("url", "any_port", "is_shared"),
    [
        ("https://A.example:9200/news", False, True),
        ("https://a.example:9201", False, False),
        ("http://a.example:9200", False, False),
        ("https://a.example:5601", True, True),
        ("http://a.example:5601", True, False),
        ("https://b.example:9200", True, False),
    ],
)
def test_credentials_are_scoped_to_origin(url, any_port, is_shared, monkeypatch):
    monkeypatch.setenv("RMIR_API_KEY", "key")
    store = CredentialResolver().resolve_primary("https://a.example:9200")
    assert (
        bool(CredentialResolver().resolve_secondary(url, store, any_port=any_port).build_headers())
        is is_shared
    )


def test_environment_credentials_are_scoped_to_environment_store(monkeypatch):
    monkeypatch.setenv("RMIR_STORE", "https://a.example")
    monkeypatch.setenv("RMIR_API_KEY", "key")
    assert CredentialResolver().resolve_primary("https://a.example:443").build_headers() == {
        "authorization": "ApiKey key"
    }
    assert CredentialResolver().resolve_primary("https://b.example").build_headers() == {}
    assert (
        CredentialResolver().resolve_secondary("https://b.example", "local.db").build_headers()
        == {}
    )


def test_tls_certificates_are_verified(server_url, server_location, emulate_product, tmp_path):
    def create_certificate(name, host):
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
        files = f"-subj /CN=test -addext subjectAltName={host} -keyout {name}.key -out {name}.crt"
        subprocess.run(f"{command} {files}".split(), check=True, capture_output=True)
        pem_path = tmp_path / f"{name}.pem"
        pem_path.write_text(
            "".join((tmp_path / f"{name}.{suffix}").read_text() for suffix in ("key", "crt"))
        )
        return pem_path

    def run_index(proxy, *options):
        return run_cli("index", SAMPLE, "--store", proxy.url, "--prefix", prefix, *options)

    prefix = server_location.prefix
    with Proxy(server_url, create_certificate("elsewhere", "DNS:elsewhere.example")) as proxy:
        assert "not trusted" in run_index(proxy, "--ca-file", "elsewhere.crt").err
    with Proxy(server_url, create_certificate("here", "IP:127.0.0.1")) as proxy:
        requests = record_requests(emulate_product(proxy))
        assert "--ca-file" in run_index(proxy, "--password", "s3cret").err
        assert "not trusted" in run_index(proxy, "--ca-file", "elsewhere.crt").err
        assert "No such file" in run_index(proxy, "--ca-file", "absent.crt").err
        assert "not PEM" in run_index(proxy, "--ca-file", "here.key").err
        plain_url = proxy.url.replace("https", "http")
        assert "with https://" in run_cli("topics", "--store", plain_url, "--retry-for", "0").err
        assert requests == []
        result = run_index(proxy, "--ca-file", "here.crt")
        assert (result.status, result.err) == (0, "")


def test_connection_error_names_its_cause(proxy):
    def get_error(url):
        return run_cli("topics", "--store", url, "--retry-for", "0").err

    assert "with http://" in get_error(proxy.url.replace("http", "https"))
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        error = get_error(f"http://127.0.0.1:{reserved_socket.getsockname()[1]}")
    assert "refused" in error and "TLS" not in error


def test_unresponsive_server_times_out(proxy, emulate_product):
    emulate_product(proxy)
    released = threading.Event()
    proxy.handle_request = lambda request: (
        proxy.forward_request(request) if request.path == "/" else released.wait(30) and None
    )
    result = run_cli("topics", "--store", proxy.url, "--timeout", "0.3", "--retry-for", "0")
    released.set()
    assert "--timeout" in result.err


def test_indexing_works_without_version_privilege(proxy, proxy_location):
    proxy.handle_request = lambda request: (
        (403, b"{}") if request.path == "/" else proxy.forward_request(request)
    )
    with open_archive(proxy.url, proxy_location.prefix) as archive:
        assert archive.index(STORY).new == 1


def test_transient_failures_do_not_change_result(
    proxy, proxy_location, emulate_product, monkeypatch
):
    monkeypatch.setattr(retry, "INITIAL_DELAY", 0.001)
    emulate_product(proxy)
    request_counts, injected, statuses = Counter(), Counter(), cycle([429, 500, 503])

    def reject_first_item(request, key):
        """Reject the first item of `request` without forwarding it, so that it needs a retry."""
        _, _, request.body = request.body.split(b"\n", 2)
        response = json.loads(proxy.forward_request(request)[1]) if request.body else {key: []}
        response[key].insert(0, REJECTED_ITEM if key == "responses" else {"index": REJECTED_ITEM})
        injected[key] += 1
        return 200, json.dumps(response | {"errors": True}).encode()

    def handle_request(request):
        endpoint = request.path.partition("?")[0].rpartition("/")[2]
        request_counts[endpoint] += 1
        phase = request_counts[endpoint] % 11
        if phase in (1, 2):
            injected[status := next(statuses)] += 1
            return status, b"busy"
        if phase == 3:
            proxy.forward_request(request)
            injected["lost"] += 1
            return None
        if phase == 4 and endpoint == "_msearch":
            return reject_first_item(request, "responses")
        if phase == 4 and endpoint == "_bulk" and not request.body.startswith(b'{"delete'):
            return reject_first_item(request, "items")
        return proxy.forward_request(request)

    proxy.handle_request = handle_request
    with (
        open_archive(proxy.url, proxy_location.prefix) as flaky_archive,
        open_archive("a.db") as reference_archive,
    ):
        assert list(flaky_archive.detect(SAMPLE)) == list(reference_archive.detect(SAMPLE))
    assert injected.keys() == {429, 500, 503, "lost", "items", "responses"}


@pytest.mark.parametrize("failure", [None, (503, b"{}")])
def test_requests_fail_over_to_next_node(
    server_url, proxy, proxy_location, emulate_product, failure
):
    with Proxy(server_url) as first_node, socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        closed_url = f"http://ann:s3cret@127.0.0.1:{reserved_socket.getsockname()[1]}"
        emulate_product(first_node)
        last_node_requests, failed_requests = record_requests(proxy), []
        url = f"{closed_url},{first_node.url}, {proxy.url}"
        with open_archive(url, proxy_location.prefix) as archive:
            assert archive.index(STORY).new == 1
            assert last_node_requests == []
            first_node.handle_request = lambda request: failed_requests.append(request) or failure
            assert archive.index(STORY).known == 1
            assert "s3cret" not in repr(archive.info())
    assert len(failed_requests) == 1
    assert {request.headers["authorization"] for request in last_node_requests} == {
        "Basic YW5uOnMzY3JldA=="
    }


@pytest.mark.parametrize(
    ("url", "is_shared"),
    [("https://b.example/news,blogs", True), ("https://b.example,https://c.example", False)],
)
def test_credentials_are_scoped_to_listed_nodes(url, is_shared):
    store = CredentialResolver().resolve_primary("https://ann:a,b@a.example,https://b.example")
    credentials = CredentialResolver().resolve_secondary(url, store).credentials
    assert credentials.password == ("a,b" if is_shared else None)


def test_retries_back_off_and_time_out(proxy):
    requests = []
    proxy.handle_request = lambda request: requests.append(request) or (429, b"{}")
    with open_archive(proxy.url, retry_for=0.5) as archive, pytest.raises(StoreError, match="429"):
        archive.totals()
    assert 2 <= len(requests) <= 6  # The delays are at least 25, 50, 100, 200 and 400 ms.


def test_shard_and_replica_options_are_applied(server_url, proxy_location):
    store_options = "--store", proxy_location.store, "--prefix", proxy_location.prefix
    assert run_cli("index", SAMPLE, *store_options, "--shards", "0").status == 2
    rows = run_cli(
        "detect", SAMPLE, *store_options, "--shards", "3", "--replicas", "2", "--out", "-"
    ).rows
    assert rows == run_cli("detect", SAMPLE, "--out", "-").rows
    for kind, shard_count in (("stories", "3"), ("terms", "1")):
        with urlopen(f"{server_url}/{proxy_location.prefix}-{kind}/_settings") as response:
            (index,) = json.load(response).values()
        settings = index["settings"]["index"]
        assert (settings["number_of_shards"], settings["number_of_replicas"]) == (shard_count, "2")
