"""`rmir watch` on pipes, files, directories and feeds, with the made-up sample stories."""

import gzip
import json
import os
import signal
import subprocess
import threading
import time
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path
from queue import Queue

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.command import COMMAND, isolated_directory, run_cli  # noqa: F401

import rmir as library
from rmir.readers.options import Reading
from rmir.sample import SAMPLE
from rmir.watch import feeds
from rmir.watch.multiplexer import SourceMultiplexer
from rmir.watch.record_parser import ReadPosition, RecordParser

ROWS = sorted(map(json.loads, SAMPLE.read_bytes().splitlines()), key=lambda row: row["time"])
LINES = [json.dumps(row, ensure_ascii=False).encode() + b"\n" for row in ROWS]
IDS = [row["id"] for row in ROWS]
FIELDS = ("id", "event", "topic", "novelty", "first")


def append_bytes(path, *parts):
    with Path(path).open("ab") as file:
        file.write(b"".join(parts))


@contextmanager
def start_watcher(sources, store="rmir.db", prefix=None, **options):
    """Watch `sources` in a thread. Yields a function that waits for the next `count` alerts."""
    alerts, stop = Queue(), threading.Event()

    def collect_alerts():
        with library.open(store, prefix) as archive:
            for alert in archive.watch(sources, all=True, stop=stop, **options):
                alerts.put(alert)

    thread = threading.Thread(target=collect_alerts, daemon=True)
    thread.start()
    try:
        yield lambda count: [alerts.get(timeout=90) for _ in range(count)]
    finally:
        stop.set()
        thread.join()
    assert alerts.empty()


def get_ids(alerts):
    return [alert.id for alert in alerts]


def export_assignments(*store_options):
    rows = run_cli("export", "--out", "-", *store_options).rows
    return [[row[name] for name in FIELDS] for row in rows]


def run_when_unlocked(*command):
    for _ in range(100):
        if (result := run_cli(*command)).status == 0:
            break
        time.sleep(0.05)
    assert result.status == 0, result.err


def test_streamed_stories_match_online_detection(location):
    append_bytes("all.jsonl", *LINES[:30])
    run_cli("detect", "all.jsonl", "--online", "--store", "batch.db")
    append_bytes("news.jsonl", *LINES[:24])
    with start_watcher(
        "news.jsonl", location.store, location.prefix, online=True
    ) as wait_for_alerts:
        alerts = wait_for_alerts(24)
        for line in LINES[24:30]:
            append_bytes("news.jsonl", line)
            alerts += wait_for_alerts(1)
    expected = export_assignments("--store", "batch.db")
    assert [[getattr(alert, name) for name in FIELDS] for alert in alerts] == expected
    assert export_assignments("--store", location.store, "--prefix", location.prefix) == expected


def test_removal_by_concurrent_writer_invalidates_cached_window(location):
    store_options = "--store", location.store, "--prefix", location.prefix
    append_bytes("news.jsonl", *LINES[:20])
    with start_watcher(
        "news.jsonl", location.store, location.prefix, online=True
    ) as wait_for_alerts:
        first_alert = wait_for_alerts(20)[0]
        run_when_unlocked("remove", "--yes", first_alert.id, *store_options)
        append_bytes("news.jsonl", json.dumps(ROWS[0] | {"id": "again"}).encode(), b"\n")
        [repeat_alert] = wait_for_alerts(1)
    append_bytes("first.jsonl", *LINES[:20])
    run_cli("detect", "first.jsonl", "--online")
    run_cli("remove", "--yes", first_alert.id)
    run_cli("detect", "first.jsonl", "--online", "--store", "unremoved.db")
    append_bytes("again.jsonl", json.dumps(ROWS[0] | {"id": "again"}).encode())
    run_cli("detect", "again.jsonl", "--online")
    assert export_assignments(*store_options) == export_assignments()
    run_cli("detect", "again.jsonl", "--online", "--store", "unremoved.db")
    assert repeat_alert.novelty > export_assignments("--store", "unremoved.db")[-1][3]


def test_tailing_handles_partial_lines_rotation_and_truncation():
    path = Path("news.jsonl")
    append_bytes(path, LINES[0], LINES[1][:50])
    with start_watcher(path) as wait_for_alerts:
        assert get_ids(wait_for_alerts(1)) == IDS[:1]
        append_bytes(path, LINES[1][50:])
        assert get_ids(wait_for_alerts(1)) == IDS[1:2]
        append_bytes(path, LINES[2])
        path.rename("news.jsonl.1")
        append_bytes(path, LINES[3])
        assert get_ids(wait_for_alerts(2)) == IDS[2:4]
        path.write_bytes(b"".join(LINES[4:7]))  # truncated, then grown past its old size
        assert get_ids(wait_for_alerts(3)) == IDS[4:7]
    assert not Path("rmir-rejected.jsonl").exists()


def test_directory_source_reads_new_gzip_and_csv_files():
    Path("in").mkdir()
    with start_watcher("in") as wait_for_alerts:
        Path("in/a.jsonl.gz").write_bytes(gzip.compress(LINES[0]))
        assert get_ids(wait_for_alerts(1)) == IDS[:1]
        append_bytes("in/b.csv", b'id;title\nc1;"Harbour crane\n')
        time.sleep(0.2)
        append_bytes("in/b.csv", b'falls"\n')
        assert wait_for_alerts(1)[0].title.split() == ["Harbour", "crane", "falls"]


def test_invalid_lines_and_id_collisions_do_not_stop_watch():
    conflicting_line = (
        json.dumps({"id": IDS[0], "title": "Wholly unrelated zebra census"}).encode() + b"\n"
    )
    append_bytes(
        "news.log", b'{"id": broken\n', LINES[0], conflicting_line, LINES[1], LINES[2][:40]
    )
    result = run_cli("watch", "news.log", "--once", "--all", "--json")
    first_id, fallback_id, last_id = (row["id"] for row in result.rows)
    assert [first_id, last_id] == IDS[:2] and fallback_id.startswith(f"{IDS[0]}-")
    assert "line 1: not a JSON" in result.err and fallback_id in result.err
    assert len(Path("rmir-rejected.jsonl").read_bytes().splitlines()) == 1
    append_bytes("news.log", LINES[2][40:])
    result = run_cli("watch", "news.log", "--once", "--all", "--json")
    assert [row["id"] for row in result.rows] == IDS[2:3]
    assert not result.err


def test_min_novelty_filters_alerts_and_store_is_refined_on_exit():
    append_bytes("news.jsonl", *LINES)
    alerts = run_cli("watch", "news.jsonl", "--once", "--json", "--min-novelty", 0.9).rows
    run_cli("detect", "news.jsonl", "--store", "batch.db")
    expected = export_assignments("--store", "batch.db")
    assert export_assignments() == expected
    novel_ids = [row[0] for row in expected if row[4] and row[3] >= 0.9]
    assert [row["id"] for row in alerts] == novel_ids != [row[0] for row in expected if row[4]]


def test_closing_iterator_updates_summaries_and_next_run_replays_alerts():
    append_bytes("news.jsonl", *LINES[:10])
    with library.open("rmir.db") as archive:
        for _ in archive.watch("news.jsonl"):
            break
        assert sum(event.size for event in archive.events()) == 10
        assert get_ids(archive.watch("news.jsonl", all=True, once=True)) == IDS[:10]


def test_track_match_emits_alert():
    append_bytes("first.jsonl", *LINES[:30])
    run_cli("detect", "first.jsonl")
    assert run_cli("track", "mine", "--story", IDS[0]).status == 0
    append_bytes("news.jsonl", json.dumps(ROWS[0] | {"id": "again"}).encode(), b"\n")
    [row] = run_cli("watch", "news.jsonl", "--once", "--json").rows
    assert (row["kind"], row["track"], row["id"]) == ("track", "mine", "again")


def test_stdin_alerts_are_unbuffered_and_sigkill_loses_no_story():
    command = [*COMMAND, "watch", "--online", "--all", "--json"]
    env = os.environ | {"PYTHONPATH": str(Path(library.__file__).parents[1])}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env) as child:
        os.write(child.stdin.fileno(), LINES[0])
        assert json.loads(child.stdout.readline())["id"] == IDS[0]
        os.write(child.stdin.fileno(), b"".join(LINES[1:20]))
        time.sleep(0.01)
        child.send_signal(signal.SIGKILL)
        output = child.stdout.read()
    append_bytes("news.jsonl", *LINES)
    resumed_alerts = run_cli("watch", "news.jsonl", "--once", "--online", "--all", "--json").rows
    assert {row["id"] for row in [*map(json.loads, output.splitlines()), *resumed_alerts]} >= set(
        IDS[1:]
    )
    run_cli("detect", "news.jsonl", "--online", "--store", "batch.db")
    assert export_assignments() == export_assignments("--store", "batch.db")


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.sets(st.integers(1, 70)))
def test_csv_parsing_is_independent_of_chunk_boundaries(split_offsets):
    data = 'Export\nid,title\na,"x\n""y"", z"\nb,5" nail\nc,1,2\r\nd,地震\n'.encode()
    parser, boundaries = (
        RecordParser("f", ReadPosition("csv"), Reading()),
        [0, *sorted(split_offsets), 99],
    )
    batches = [parser.parse_chunk(data[start:end]) for start, end in pairwise(boundaries)]
    stories = [
        (row_location, story.title.split())
        for batch in batches
        for row_location, story in batch.stories
    ]
    assert stories == [
        ("f, line 3", ["x", '"y",', "z"]),
        ("f, line 5", ['5"', "nail"]),
        ("f, line 7", ["地震"]),
    ]
    assert [row_location for batch in batches for row_location, _ in batch.rejected_rows] == [
        "f, line 6"
    ]


def test_default_options_fingerprint_matches_cursors_of_store_format_1():
    sources = SourceMultiplexer([], Reading(), "rmir.db", once=True, poll_interval=1, timeout=1)
    assert sources.options_fingerprint == "a3341d5c9db7c3bf"


class FeedHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        items = (
            f"<item><guid>{row['id']}</guid><title>{row['title']}</title>"
            f"<pubDate>{row['time']}</pubDate></item>"
            for row in ROWS[2::-1]
        )
        status, body = 200, f"<rss><channel>{''.join(items)}</channel></rss>".encode()
        match self.path.partition("?")[0]:
            case "/slow":
                time.sleep(1)
                return
            case "/huge":
                body = b" " * 200_000
            case "/page":
                body = b"<html></html>"
            case "/gone":
                status = 500
            case _ if self.headers["if-none-match"] == '"v1"':
                status, body = 304, b""
        self.send_response(status)
        self.send_header("etag", '"v1"')
        self.send_header("content-encoding", "gzip")
        self.end_headers()
        self.wfile.write(body and gzip.compress(body))

    def log_message(self, *_):
        pass


def test_feed_requests_are_conditional_and_failures_are_isolated(monkeypatch):
    monkeypatch.setattr(feeds, "MAX_FEED_BYTES", 100_000)
    with ThreadingHTTPServer(("127.0.0.1", 0), FeedHandler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        paths = "slow", "huge", "page", "gone", "good"
        urls = [
            f"http://me:s3cret@127.0.0.1:{server.server_port}/{path}?key=t0ken" for path in paths
        ]
        result = run_cli("watch", *urls, "--once", "--all", "--json", "--feed-timeout", 0.5)
        second_result = run_cli("watch", urls[-1], "--once", "--all")
        server.shutdown()
    assert [json.loads(line)["id"] for line in result.out.splitlines()] == IDS[:3]
    assert result.status == 1
    for expected_message in ("timed out", "exceeds the limit", "not RSS or Atom", "HTTP 500"):
        assert expected_message in result.err
    assert (second_result.status, second_result.out, second_result.err) == (0, "", "")
    path, headers = server.requests[-1]
    assert (path, headers["if-none-match"]) == ("/good?key=t0ken", '"v1"')
    assert headers["authorization"] == f"Basic {b64encode(b'me:s3cret').decode()}"
    all_output = (result.out + result.err).encode() + b"".join(
        map(Path.read_bytes, Path().iterdir())
    )
    assert b"s3cret" not in all_output and b"t0ken" not in all_output


@pytest.mark.parametrize(
    ("arguments", "status"),
    [(["missing.jsonl"], 1), (["ftp://me:s3cret@127.0.0.1/"], 2), ([".", "--min-novelty", 2], 2)],
)
def test_invalid_source_or_option_creates_no_store(arguments, status):
    result = run_cli("watch", *arguments)
    assert (result.status, list(Path().iterdir())) == (status, [])
    assert "s3cret" not in result.err
