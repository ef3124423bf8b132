"""Detection on a search server, against a replay of its requests or against another checkout."""

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch
from urllib.parse import urlencode, urlsplit

import rmir
from benchmarks.harness import Benchmark, Measurement, print_result, run_python, run_rmir
from rmir.storage.elasticsearch.layout import INDEX_KINDS, IndexLayout
from rmir.transport.connection import JSON, NDJSON, Connection

# Searches see no documents without a refresh.
_REPLAYED_ENDPOINTS = ("_bulk", "_msearch", "_search", "_refresh")


class Request(NamedTuple):
    path: str
    body: bytes
    media_type: str


def benchmark_against_reference(benchmark: Benchmark) -> None:
    url, file = benchmark.options.server, benchmark.get_prefix_file(benchmark.story_count)

    def measure_detect(environment: dict[str, str], *inputs: object) -> Measurement:
        prefix = create_prefix()
        arguments = "detect", *inputs, "--store", url, "--prefix", prefix
        with create_temporary_layout(url, prefix):
            return run_python("-P", "-m", "rmir", *arguments, **environment)

    environments = list_checkouts(benchmark)
    for environment in environments.values():  # Fill each JIT cache.
        measure_detect(environment, "--sample")
    runs = benchmark.measure_fastest(
        *(partial(measure_detect, environment, file) for environment in environments.values())
    )
    for name, run in zip(environments, runs, strict=True):
        print_result(name, f"{benchmark.story_count / run.wall_seconds:,.0f} stories/s: {run}")
    if len(runs) == 2:
        print_result("ratio of the rates", f"{runs[1].wall_seconds / runs[0].wall_seconds:.2f}x")


def list_checkouts(benchmark: Benchmark) -> dict[str, dict[str, str]]:
    """Return, by label, the variables that make `python -P -m rmir` run each compared checkout."""
    paths = {
        "this checkout": Path(rmir.__file__).parents[1],
        "reference": benchmark.options.reference,
    }
    return {name: {"PYTHONPATH": str(path.absolute())} for name, path in paths.items() if path}


def create_prefix() -> str:
    return f"rmir-benchmark-{uuid.uuid4().hex[:8]}"


def benchmark_against_replay(benchmark: Benchmark) -> None:
    url, file = benchmark.options.server, benchmark.get_prefix_file(benchmark.story_count)
    prefix = create_prefix()
    # Recording also warms the server and the JIT cache.
    with (
        create_temporary_layout(url, prefix),
        _record_requests() as requests,
        rmir.open(url, prefix) as archive,
    ):
        archive.detect(file)

    def measure_detect() -> Measurement:
        with create_temporary_layout(url, prefix):
            return run_rmir("detect", file, "--store", url, "--prefix", prefix)

    def measure_replay() -> Measurement:
        with create_temporary_layout(url, prefix) as layout:
            for kind in INDEX_KINDS:
                layout.create_index(kind)
            return _replay_requests(url, requests)

    rmir_run, replay_run = benchmark.measure_fastest(measure_detect, measure_replay)
    rmir_rate, replay_rate = (
        benchmark.story_count / run.wall_seconds for run in (rmir_run, replay_run)
    )
    print_result("rmir, whole process", f"{rmir_rate:,.0f} stories/s: {rmir_run}")
    print_result(f"{len(requests):,} requests, replayed", f"{replay_rate:,.0f} stories/s")
    print_result("rmir's rate over the replay's", f"{rmir_rate / replay_rate:.0%}")


@contextmanager
def create_temporary_layout(url: str, prefix: str) -> Iterator[IndexLayout]:
    with closing(Connection(url)) as connection:
        layout = IndexLayout(connection, prefix)
        try:
            yield layout
        finally:
            for name in layout.index_names.values():
                connection.send_request("DELETE", f"/{name}", allow=(404,))


@contextmanager
def _record_requests() -> Iterator[list[Request]]:
    requests: list[Request] = []
    send_request = Connection.send_request

    def record_request(
        self: Connection, method: str, path: str, body: Any = None, **options: Any
    ) -> Any:
        if path.endswith(_REPLAYED_ENDPOINTS):
            target = f"{path}?{urlencode(options.get('params') or {})}"
            if isinstance(body, bytes):
                requests.append(Request(target, body, NDJSON))
            else:
                requests.append(Request(target, json.dumps(body).encode() if body else b"", JSON))
        return send_request(self, method, path, body, **options)

    with patch.object(Connection, "send_request", record_request):
        yield requests


def _replay_requests(url: str, requests: list[Request]) -> Measurement:
    """Send `requests` to `url` sequentially on one connection, without decoding the responses."""
    parts = urlsplit(url)
    connection_class = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    with closing(connection_class(parts.netloc)) as connection:
        start_time = time.perf_counter()
        for path, body, media_type in requests:
            headers = {"content-type": media_type}
            connection.request("POST", parts.path.rstrip("/") + path, body, headers)
            response = connection.getresponse()
            response_body = response.read()
            if response.status != 200 or b'"errors":true' in response_body[:100]:
                raise SystemExit(f"The replay of {path} failed: {response_body[:300]!r}")
        return Measurement(time.perf_counter() - start_time, 0, 0, "")
