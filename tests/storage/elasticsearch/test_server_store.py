"""Behavior specific to the server store. `test_contract.py` covers the `Store` protocol."""

import json
import math
import re
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import closing
from urllib.request import Request, urlopen

import numpy as np
import pytest
from msgspec.structs import replace
from support.news import load_sample

import rmir
from rmir.errors import InputError, StoreError, UsageError
from rmir.index.records import MAX_QUERY_TERMS, MAX_TERMS, NEIGHBOR_COUNT, VECTOR
from rmir.storage.assignments import ASSIGNMENT_RECORD, ONLINE_SCORES
from rmir.storage.elasticsearch import lease, terms
from rmir.storage.elasticsearch.store import ServerStore
from rmir.storage.records import FORMAT_VERSION, StoreState, Summary, UpsertResult
from rmir.story import Story


@pytest.fixture(autouse=True)
def short_retry_timeout(monkeypatch):
    monkeypatch.setenv("RMIR_RETRY_FOR", "0.1")


@pytest.fixture
def send_request(server_url):
    """A function that sends a request directly to the server, bypassing the store."""

    def send_json(method, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        headers = {"content-type": "application/json"}
        with urlopen(Request(f"{server_url}/{path}", data, headers, method=method)) as response:
            return json.load(response)

    return send_json


@pytest.fixture
def prefix(proxy_location):
    return proxy_location.prefix


@pytest.fixture
def store(proxy_location):
    with closing(ServerStore(proxy_location.store, proxy_location.prefix)) as opened_store:
        yield opened_store


@pytest.fixture
def second_store(server_url, prefix):
    """A second handle on the same store, as another process would open it."""
    with closing(ServerStore(server_url, prefix)) as opened_store:
        yield opened_store


def make_stories(numbers):
    return [Story(f"s{n}", time=float(n), title=f"Made-up story {n}") for n in numbers]


def generate_vectors(count, seed):
    """Generate `count` vectors from `seed`, with many tied scores and some empty rows."""
    rng = np.random.default_rng(seed)
    vectors = np.zeros(count, VECTOR)
    vectors["size"] = rng.choice([0, 1, 3, 30, MAX_TERMS], count)
    vectors["lookback"] = rng.choice([0, 1, 40, 150], count)
    for row in range(count):
        vectors["terms"][row] = 2**32 - 1 - rng.choice(90, MAX_TERMS, replace=False)
        vectors["weights"][row] = np.sort(rng.choice([1, 254, 255], MAX_TERMS))[::-1]
    return vectors


def compute_exact_neighbors(vectors, start):
    """Compute the expected neighbors of `vectors[start:]` by brute force."""
    weights = [
        dict(
            zip(
                vector["terms"][: vector["size"]].tolist(), vector["weights"].tolist(), strict=False
            )
        )
        for vector in vectors
    ]
    neighbors = []
    for row in range(start, len(vectors)):
        query = list(weights[row].items())[:MAX_QUERY_TERMS]
        scores = [
            (sum(weight * weights[candidate].get(term, 0) for term, weight in query), candidate)
            for candidate in range(max(0, row - vectors["lookback"][row]), row)
        ]
        top_rows = [candidate for score, candidate in sorted(scores, reverse=True) if score][
            :NEIGHBOR_COUNT
        ]
        neighbors.append(top_rows + [-1] * (NEIGHBOR_COUNT - len(top_rows)))
    return neighbors


def append_singletons(store, stories, vectors=None, counts=b"counts", **state):
    """Assign each of `stories` to a singleton event and topic with id sequence number + 1."""
    start, count = store.get_state().arrivals, len(stories)
    assignments = np.array(
        [(number, number, number + 1, number + 1) for number in range(start, start + count)],
        ASSIGNMENT_RECORD,
    )
    online_scores = np.array([(0.25, 0.5, True)] * count, ONLINE_SCORES)
    vectors = np.zeros(count, VECTOR) if vectors is None else vectors
    store.append_batch(
        stories,
        vectors,
        assignments,
        online_scores,
        counts,
        StoreState(arrivals=start + count, **state),
    )


def make_summary(number, name, size=1):
    return Summary(number, name, ["word"], size, 0.0, 1.0, 1, 0, number, 1)


def get_pending_ids(store):
    return [story.id for batch in store.iter_pending_batches(500) for story in batch]


def fail_requests_after(proxy, path_fragment):
    """Make `proxy` fail all requests after the first with `path_fragment`, simulating a crash."""

    def handle_request(request):
        if path_fragment in request.path:
            proxy.handle_request = lambda _: (500, b"{}")
        return proxy.forward_request(request)

    proxy.handle_request = handle_request


@pytest.fixture
def zero_lease_timeout(monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0)


def test_neighbors_are_exact_on_three_shards_with_stale_documents(store, prefix, send_request):
    template = {"index_patterns": [f"{prefix}-terms"], "template": {"settings": {}}}
    template["template"]["settings"]["number_of_shards"] = 3
    vectors, stories = generate_vectors(300, seed=1), make_stories(range(300))
    send_request("PUT", f"_index_template/{prefix}", template)
    try:
        with store.lock_for_writing():
            store.add_stories(stories)
            assert store.find_neighbors(vectors[:100], 0, 0).tolist() == compute_exact_neighbors(
                vectors[:100], 0
            )
            append_singletons(store, stories[:100], vectors[:100])
            # Leave stale documents: index other vectors without committing them.
            store.find_neighbors(
                np.concatenate([vectors[:100], generate_vectors(250, seed=2)]), 100, 100
            )
    finally:
        send_request("DELETE", f"_index_template/{prefix}")
    assert send_request("GET", f"{prefix}-terms/_count")["_shards"]["total"] == 3
    with store.lock_for_writing():
        append_singletons(
            store, stories[100:150], vectors[100:150]
        )  # committed but not yet indexed
        assert store.find_neighbors(vectors, 150, 150).tolist() == compute_exact_neighbors(
            vectors, 150
        )


def test_neighbors_are_exact_for_batches_of_one(store):
    vectors, stories = generate_vectors(12, seed=5), make_stories(range(12))
    vectors["size"], vectors["lookback"] = 30, 40
    with store.lock_for_writing():
        store.add_stories(stories)
        for row in range(12):
            window = vectors[: row + 1]
            expected = compute_exact_neighbors(window, row)
            assert store.find_neighbors(window, row, row).tolist() == expected
            # From row 6 on, the commits lag behind the searches.
            for committed in [row] if row < 6 else [row - 1] if row > 6 else []:
                append_singletons(store, [stories[committed]], vectors[committed : committed + 1])


def test_terms_index_retains_only_window(store, prefix, send_request, monkeypatch):
    monkeypatch.setattr(terms, "_MIN_MERGED_BATCH_SIZE", 1)
    vectors, stories = generate_vectors(400, seed=3), make_stories(range(400))
    with store.lock_for_writing():
        store.add_stories(stories)
        for sequence_number in range(0, 400, 100):
            end, start = sequence_number + 100, min(sequence_number, 150)
            window = vectors[sequence_number - start : end]
            assert store.find_neighbors(
                window, start, sequence_number
            ).tolist() == compute_exact_neighbors(window, start)
            append_singletons(
                store, stories[sequence_number:end], vectors[sequence_number:end], window_size=150
            )
    send_request("POST", f"{prefix}-terms/_refresh")
    assert send_request("GET", f"{prefix}-terms/_count")["count"] == 150
    segments = send_request("GET", f"{prefix}-terms/_stats/segments")["_all"]["primaries"][
        "segments"
    ]
    assert segments["count"] == 2  # the merged batches, and the last deletions


def test_story_documents_match_kibana_queries(store, prefix, send_request):
    extra = json.dumps({"time": {"a": 1}, "event": [1, "x"], **{f"f{n}": n for n in range(2000)}})
    story = Story("长" * 20_000, 86_400.5, "Made up: dams burst", "虚构的水坝决堤", extra=extra)
    with store.lock_for_writing():
        mapping = send_request("GET", f"{prefix}-stories/_mapping")
        store.add_stories([story])
        append_singletons(store, [story])
        assignments = store.get_assignments(np.array([0]))
        store.write_summaries(
            assignments,
            [make_summary(1, "The burst")],
            [make_summary(1, "The dam")],
            store.get_state(),
        )
    filters = [
        {"match": {"title": "dam"}},
        {"match_phrase": {"text": "水坝"}},
        {"range": {"time": {"gte": "1970-01-02", "lt": "1970-01-03"}}},
        {"term": {"event": "e1"}},
        {"term": {"event_name": "The burst"}},
        {"term": {"topic": "t1"}},
        {"term": {"topic_name": "The dam"}},
        {"term": {"novelty": 0.25}},
        {"term": {"first": True}},
    ]
    query = {"query": {"bool": {"filter": filters}}}
    assert send_request("POST", f"{prefix}-stories/_count", query)["count"] == 1
    assert send_request("GET", f"{prefix}-stories/_mapping") == mapping
    assert store.get_story(story.id) == story
    event = send_request("GET", f"{prefix}-events/_doc/e1")["_source"]
    assert (event["name"], event["topic"], event["topic_name"]) == ("The burst", "t1", "The dam")


def test_detect_indexes_each_text_once_and_reads_back_no_document(
    proxy, proxy_location, send_request
):
    requests = []
    proxy.handle_request = lambda request: (
        requests.append(request) or proxy.forward_request(request)
    )
    stories = [*load_sample()[:10], {"id": "termless", "title": "?", "source": "Made up"}]
    with rmir.open(proxy.url, proxy_location.prefix) as archive:
        archive.detect(stories)
    written_documents = [
        json.loads(line)
        for request in requests
        if "-stories/_bulk" in request.path
        for line in request.body.splitlines()[1::2]
    ]
    indexed_ids = [document["id"] for document in written_documents if "title" in document]
    assert sorted(indexed_ids) == sorted(story["id"] for story in stories)
    reads = [request for request in requests if re.search("(stories|arrivals)/_mget", request.path)]
    assert len(reads) == 1  # the lookup of known ids
    query = {"query": {"exists": {"field": "title.keyword"}}}
    assert send_request("POST", f"{proxy_location.prefix}-stories/_count", query)["count"] == 11


def test_staged_stories_can_be_read_and_edited_by_another_writer(store, second_store):
    first, second = (Story(f"s{n}", float(n), f"Dam {n} bursts", "Made up.") for n in (1, 2))
    with store.lock_for_writing():
        store.add_stories([first, second], will_assign=True)
        append_singletons(store, [first])
    edited = replace(first, source="Corrected")
    with second_store.lock_for_writing():
        assert second_store.get_story("s1") == first
        assert get_pending_ids(second_store) == ["s2"]
        assert second_store.add_stories([edited]).updated_count == 1
    with store.lock_for_writing():  # Its cached copy is stale.
        assert store.get_story("s1") == edited


def test_reads_paginate_past_max_result_window(second_store):
    stories = make_stories(range(10_050))
    with second_store.lock_for_writing():
        second_store.add_stories(stories)
        assert get_pending_ids(second_store) == [story.id for story in stories]
        assignments = np.array([(n, n, 1, 1) for n in range(len(stories))], ASSIGNMENT_RECORD)
        vectors, online_scores = (
            np.zeros(len(stories), VECTOR),
            np.zeros(len(stories), ONLINE_SCORES),
        )
        second_store.append_batch(
            stories, vectors, assignments, online_scores, b"", StoreState(arrivals=len(stories))
        )
    assert second_store.get_members("topic", np.array([1])).tolist() == assignments.tolist()
    assert (
        second_store.get_assignments_around(-1.0, 20_000, 20_000).tolist() == assignments.tolist()
    )
    assert [story for story, _ in second_store.iter_assigned_stories()] == stories


def test_pending_order_survives_adds_between_interrupted_runs(store):
    with store.lock_for_writing():
        store.add_stories(make_stories([10, 20, 30, 40]))
        append_singletons(store, make_stories([10, 20]))
        store.add_stories(make_stories([35, 5, 15]))
        assert get_pending_ids(store) == ["s5", "s15", "s30", "s35", "s40"]
        append_singletons(store, make_stories([5]))
        store.add_stories(make_stories([1]))
        assert get_pending_ids(store) == ["s1", "s15", "s30", "s35", "s40"]


def test_rejected_add_leaves_no_documents(store, prefix, send_request):
    large_stories = [
        Story(f"s{n}", text="made up " * 400_000) for n in range(3)
    ]  # several requests

    def iter_failing_input():
        yield from large_stories
        raise InputError("a bad line")

    with store.lock_for_writing(), pytest.raises(InputError, match="a bad line"):
        store.add_stories(iter_failing_input())
    send_request("POST", f"{prefix}-stories/_refresh")
    assert send_request("GET", f"{prefix}-stories/_count")["count"] == 0


@pytest.mark.usefixtures("zero_lease_timeout")
def test_interrupted_operations_are_atomic(store, second_store, proxy):
    def interrupt_operation(operation, path_fragment):
        with store.lock_for_writing():
            fail_requests_after(proxy, path_fragment)
            with pytest.raises(StoreError, match="500"):
                operation()
        proxy.handle_request = proxy.forward_request

    interrupt_operation(lambda: store.add_stories(make_stories([7, 8, 9])), "stories/_refresh")
    assert (second_store.get_totals().stories, second_store.get_story("s7")) == (0, None)
    with second_store.lock_for_writing():
        assert second_store.add_stories(make_stories([0, 1, 9])) == UpsertResult(
            new_count=3, known_count=0
        )
        assert get_pending_ids(second_store) == ["s0", "s1", "s9"]
        append_singletons(second_store, make_stories([0, 1]), counts=b"two")
        summaries = [make_summary(1, "one"), make_summary(2, "two")]
        second_store.write_summaries(
            second_store.get_assignments(np.array([0, 1])),
            summaries,
            summaries,
            second_store.get_state(),
        )

    interrupt_operation(
        lambda: append_singletons(store, make_stories([9]), counts=b"three"), "state/_bulk"
    )
    assert (get_pending_ids(second_store), second_store.get_term_counts()) == (["s9"], b"two")
    assert second_store.get_sequence_numbers(["s1", "s9"]) == [1, None]
    assert second_store.get_first_members("event", 3, None) == []

    reassigned, refined_state = (
        np.array([(1, 1.0, 1, 1)], ASSIGNMENT_RECORD),
        StoreState(arrivals=2, refined=2),
    )
    merged = {"event": {2: 1}, "topic": {2: 1}}
    for path_fragment, committed in [("state/_bulk", False), ("arrivals/_bulk", True)]:
        interrupt_operation(
            lambda: store.reassign_stories(reassigned, merged, refined_state), path_fragment
        )
        with second_store.lock_for_writing():
            assert (second_store.get_state() == refined_state) is committed
            assert second_store.get_first_members("event", 1, None) == (
                [0, 1] if committed else [0]
            )
            assert second_store.resolve_cluster_id("topic", 2) == (1 if committed else 2)
            assert (second_store.get_summary("event", 2) is None) is committed


def test_checkpoint_write_survives_lost_response(store, proxy):
    def drop_response(request):
        response = proxy.forward_request(request)
        if b'"stories":2' not in request.body:
            return response
        proxy.handle_request = proxy.forward_request
        return None

    proxy.handle_request = drop_response
    with store.lock_for_writing():
        assert store.add_stories(make_stories([1, 2])).new_count == 2
    assert proxy.handle_request == proxy.forward_request
    assert get_pending_ids(store) == ["s1", "s2"]


def test_partial_responses_raise_store_error(store, proxy):
    def corrupt_responses(endpoint, change):
        def handle_request(request):
            status, body = proxy.forward_request(request)
            if endpoint in request.path:
                body = json.loads(body)
                (body["responses"][-1] if "responses" in body else body).update(change)
                body = json.dumps(body).encode()
            return status, body

        proxy.handle_request = handle_request

    error = {"type": "made_up_exception", "reason": "two\nlines \x1b[2J"}
    failed_shard = {"_shards": {"failed": 1}}
    missing_shard = {"_shards": {"total": 3, "successful": 2, "skipped": 0, "failed": 0}}
    operations = {
        "/_search": lambda: get_pending_ids(store),
        "/_msearch": lambda: store.find_neighbors(generate_vectors(20, seed=4), 0, 0),
        "/_count": store.get_totals,
        "/_refresh": lambda: store.add_stories(make_stories([2])),
        "/_bulk": lambda: store.add_stories(make_stories([2])),
        "/_mget": lambda: store.get_story("s1"),
    }
    with store.lock_for_writing():
        store.add_stories(make_stories([1]))
        assert get_pending_ids(store) == ["s1"]  # The first read needs no search.
        for endpoint, change in [
            ("/_search", {"timed_out": True}),
            ("/_search", failed_shard),
            ("/_search", missing_shard),
            ("/_msearch", {"timed_out": True}),
            ("/_msearch", failed_shard),
            ("/_msearch", missing_shard),
            ("/_msearch", {"status": 429, "error": error}),
            ("/_count", failed_shard),
            ("/_bulk", {"errors": True, "items": [{"index": {"error": error}}]}),
            ("/_refresh", failed_shard),
            ("/_mget", {"docs": [{"error": error}]}),
        ]:
            corrupt_responses(endpoint, change)
            with pytest.raises(StoreError, match=proxy.url) as raised:
                operations[endpoint]()
            assert str(raised.value).isprintable()
    assert get_pending_ids(store) == ["s1"]


def test_killed_writer_releases_lock_immediately(second_store, server_url, prefix, monkeypatch):
    script = (
        "import sys\n"
        "from rmir.storage.elasticsearch.store import ServerStore\n"
        "with ServerStore(*sys.argv[1:]).lock_for_writing():\n"
        "    print(flush=True)\n"
        "    sys.stdin.read()\n"
    )
    command = [sys.executable, "-c", script, server_url, prefix]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with (
            pytest.raises(StoreError, match=f"Another writer.*{writer.pid}"),
            second_store.lock_for_writing(),
        ):
            pass
        assert second_store.get_totals().stories == 0  # Readers are not blocked.
        writer.kill()
    monkeypatch.setattr(lease, "LEASE_SECONDS", math.inf)  # A wait for the lease would not end.
    with second_store.lock_for_writing():
        assert second_store.add_stories(make_stories([1])).new_count == 1


def test_remote_writer_holds_lock_until_lease_expires(
    store, second_store, proxy, monkeypatch, tmp_path
):
    monkeypatch.setattr(lease, "HEARTBEAT_INTERVAL", 0.05)
    with store.lock_for_writing():
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))  # simulates another host
        with (
            pytest.raises(StoreError, match="Another writer is using"),
            second_store.lock_for_writing(),
        ):
            pass
        monkeypatch.setattr(lease, "LEASE_SECONDS", 0.2)
        heartbeat_failed = threading.Event()
        proxy.handle_request = lambda _: heartbeat_failed.set() or (500, b"{}")
        assert heartbeat_failed.wait(60)
        with second_store.lock_for_writing():
            second_store.add_stories(make_stories([1]))
        proxy.handle_request = proxy.forward_request
        with pytest.raises(StoreError, match="taken over"):
            store.add_stories(make_stories([2]))
    assert get_pending_ids(second_store) == ["s1"]


def test_reads_create_no_indices(store, prefix, send_request):
    for read in (
        store.get_state,
        store.get_totals,
        lambda: store.get_story("s1"),
        lambda: list(store.iter_assigned_stories()),
        lambda: list(store.iter_summaries("event")),
        lambda: store.resolve_cluster_id("event", 1),
    ):
        with pytest.raises(StoreError, match="no store"):
            read()
    assert send_request("GET", f"{prefix}*") == {}


def test_external_index_with_same_name_is_not_modified(store, prefix, send_request):
    send_request("PUT", f"{prefix}-stories")
    with pytest.raises(StoreError, match="not created by rmir"), store.lock_for_writing():
        pass
    assert list(send_request("GET", f"{prefix}*")) == [f"{prefix}-stories"]


def test_corrupt_or_newer_store_is_rejected_unmodified(store, prefix, send_request):
    with store.lock_for_writing():
        store.add_stories(make_stories([1]))
    send_request("DELETE", f"{prefix}-arrivals")
    with (
        pytest.raises(StoreError, match=f"missing the index {prefix}-arrivals"),
        store.lock_for_writing(),
    ):
        pass

    newer_checkpoint = {"format": FORMAT_VERSION + 1}
    send_request("PUT", f"{prefix}-state/_doc/checkpoint", newer_checkpoint)
    with pytest.raises(StoreError, match="newer"), store.lock_for_writing():
        pass
    with pytest.raises(StoreError, match="newer"):
        store.get_totals()
    assert send_request("GET", f"{prefix}-state/_source/checkpoint") == newer_checkpoint

    send_request("DELETE", f"{prefix}-state")
    with pytest.raises(StoreError, match="missing its checkpoint"), store.lock_for_writing():
        pass
    assert send_request("GET", f"{prefix}-stories/_count")["count"] == 1


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((200, b'{"version": {"number": "8.19.2"}}'), "Elasticsearch 8.19.2.*Elasticsearch 9"),
        ((200, b"<html>Welcome</html>"), "did not return an Elasticsearch"),
        ((401, b"{}"), "user name and password"),
        (None, "cannot be reached"),
    ],
)
def test_unusable_server_error_is_one_line_without_password(proxy, response, message):
    proxy.handle_request = lambda _: response
    url = proxy.url.replace("//", "//ann:s3cret@")
    with closing(ServerStore(url, "rmir")) as store, pytest.raises(StoreError) as raised:
        store.get_state()
    assert raised.match(message)
    assert str(raised.value).isprintable()
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("version", [{"number": "9.5.0"}, {"distribution": "opensearch"}])
def test_both_clients_send_credentials_and_report_disconnect(proxy, version):
    requests = []

    def handle_request(request):
        requests.append(request)
        return (200, json.dumps({"version": version}).encode()) if request.path == "/" else None

    proxy.handle_request = handle_request
    url = proxy.url.replace("//", "//ann:p%40ss@")
    with closing(ServerStore(url, "rmir")) as store, pytest.raises(StoreError, match="reached"):
        store.get_state()
    assert {request.headers["authorization"] for request in requests} == {"Basic YW5uOnBAc3M="}
    client = "opensearch-py" if "distribution" in version else "elasticsearch-py"
    assert requests[-1].headers["user-agent"].startswith(client)


def test_closed_port_raises_store_error():
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        with pytest.raises(StoreError, match="cannot be reached"):
            ServerStore(f"http://127.0.0.1:{reserved_socket.getsockname()[1]}", "rmir").get_state()


@pytest.mark.parametrize("url", ["http://", "http://host:port", "http://ann:123/s3cret@host"])
def test_malformed_url_error_omits_password(url):
    with pytest.raises(UsageError, match="not valid") as raised:
        ServerStore(url, "rmir")
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("name", ["", "News", "a*", "a,b", "_all", "a/b"])
def test_invalid_index_prefix_is_rejected(name):
    with pytest.raises(UsageError, match="prefix"):
        ServerStore("http://127.0.0.1:9200", name)
