"""`rmir watch` on made-up feeds from a local HTTP server, and on OPML lists."""

import hashlib
import threading
import time
from contextlib import closing
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support.command import isolated_directory, run_cli  # noqa: F401

import rmir
from rmir.readers.options import Reading
from rmir.storage.factory import open_store
from rmir.watch.feeds import FeedPoller

TITLE = "Harbour crane falls"


def build_feed(title=TITLE, link="https://example.org/1"):
    return f"<rss><channel><item><title>{title}</title><link>{link}</link></item></channel></rss>"


class ScriptedHandler(BaseHTTPRequestHandler):
    """Sends the path's (status, headers, body) responses in order, and repeats the last."""

    def do_GET(self):
        self.server.request_count += 1
        responses = self.server.responses[self.path]
        status, headers, body = responses.pop(0) if len(responses) > 1 else responses[0]
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode() if isinstance(body, str) else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedHandler) as http_server:
        http_server.responses, http_server.request_count = {}, 0
        http_server.url = f"http://127.0.0.1:{http_server.server_port}"
        threading.Thread(target=http_server.serve_forever, args=(0.01,), daemon=True).start()
        yield http_server
        http_server.shutdown()


def watch_once(*sources):
    return run_cli("watch", *sources, "--once", "--all", "--json")


def record_delays(url, max_poll_count):
    """Poll `url` at an interval of 10 s without sleeping, and return the requested delays."""
    delays = []

    class RecordingEvent:
        def wait(self, seconds):
            delays.append(seconds)
            return len(delays) == max_poll_count

    list(FeedPoller(url, Reading(), 30).poll_batches({}, 10, RecordingEvent(), once=False))
    return delays


@pytest.mark.parametrize(
    ("format_header", "expected_delay"),
    [
        (lambda: "600", 600),
        (lambda: formatdate(time.time() + 600, usegmt=True), 600),
        (lambda: "9" * 30, 86_400),
        (lambda: formatdate(0, usegmt=True), 20),
        (lambda: "soon", 20),
    ],
)
def test_retry_after_sets_next_delay(server, format_header, expected_delay):
    server.responses["/"] = [(429, {"Retry-After": format_header()}, "")]
    assert record_delays(server.url, 1) == [pytest.approx(expected_delay, rel=0.05)]


def test_retry_after_applies_to_next_run(server):
    server.responses["/"] = [(503, {"Retry-After": "600"}, "")]
    assert "HTTP 503" in watch_once(server.url).err
    result = watch_once(server.url)
    assert (result.status, server.request_count) == (1, 1)
    assert "Retry-After" in result.err


def test_status_429_doubles_interval_until_success(server):
    server.responses["/"] = [*[(429, {}, "")] * 3, (200, {}, build_feed()), (500, {}, "")]
    assert record_delays(server.url, 5) == [20, 40, 80, 10, 10]


def test_status_410_ends_polling(server):
    server.responses["/"] = [(410, {}, "")]
    result = run_cli("watch", server.url, "--every", 0.01)
    assert (result.status, server.request_count) == (1, 1)
    assert "no longer polled" in result.err


def test_statuses_203_and_204_are_successful(server):
    server.responses = {"/proxied": [(203, {}, build_feed())], "/empty": [(204, {}, "")]}
    rows = watch_once(f"{server.url}/proxied", f"{server.url}/empty").rows
    assert [row["title"] for row in rows] == [TITLE]


@pytest.mark.parametrize(
    ("title", "prolog", "encoding", "charset"),
    [
        ("港口起重机倒塌", '<?xml version="1.0" encoding="gb2312"?>', "utf-8", None),
        ("Café crème prices rise", "", "latin-1", "iso-8859-1"),
        ("镕铸厂起火", "", "gb18030", "gb2312"),
        ("港口起重机倒塌", '<?xml version="1.0" encoding="utf-16"?>', "utf-16", None),
    ],
)
def test_feed_is_decoded_from_bytes_and_headers(server, title, prolog, encoding, charset):
    headers = {"Content-Type": f"text/xml; charset={charset}" if charset else "text/xml"}
    server.responses["/"] = [(200, headers, (prolog + build_feed(title)).encode(encoding))]
    assert [row["title"] for row in watch_once(server.url).rows] == [title]


def test_relative_link_is_resolved_against_redirected_url_without_secrets(server):
    server.responses = {
        "/old?key=t0ken": [(301, {"Location": "/news/feed?key=t0ken"}, "")],
        "/news/feed?key=t0ken": [(200, {}, build_feed(link="1.html"))],
    }
    [row] = watch_once(server.url.replace("//", "//me:s3cret@") + "/old?key=t0ken").rows
    assert row["url"] == f"{server.url}/news/1.html"


def test_entry_in_format_1_cursor_is_not_read_again(server):
    format_1_row = {
        "id": "/1",
        "time": None,
        "title": TITLE,
        "text": "",
        "source": "",
        "url": "/1",
        "lang": "",
    }
    entry_digest, url_digest = (
        hashlib.sha256(text.encode()).hexdigest()[:16] for text in (str(format_1_row), server.url)
    )
    cursor = {"etag": "", "modified": "", "entries": [entry_digest]}
    with closing(open_store("rmir.db")) as store, store.lock_for_writing():
        record = {"manner": "a3341d5c9db7c3bf", "at": cursor}
        store.put_metadata("watch_cursor", f"feed {url_digest}", record)
    server.responses["/"] = [(200, {}, build_feed(link="/1"))]
    assert watch_once(server.url).rows == []


def test_story_stored_with_unresolved_link_is_not_new(server):
    with rmir.open("rmir.db") as archive:
        archive.detect([{"id": "/1", "title": TITLE, "url": "/1"}])
        server.responses["/"] = [(200, {}, build_feed(link="/1"))]
        assert watch_once(server.url).rows == []
        assert archive.info().stories == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_opml_feeds_are_polled_once_each_and_invalid_url_is_reported(server, encoding):
    server.responses = {
        "/a?x=1&copy=2": [(200, {}, build_feed())],
        "/b": [(200, {}, build_feed("Ferry strike ends", "https://example.org/2"))],
    }
    Path("subscriptions.xml").write_text(
        f"""<?xml version="1.0"?><!-- exported --><opml version="2.0"><body>
        <outline text="港口 & ships"><outline xmlUrl="{server.url}/a?x=1&copy=2"/></outline>
        <outline xmlUrl="{server.url}/a?x=1&amp;copy=2"/>
        <outline xmlUrl="{server.url.replace("http:", "feed:")}/b" htmlUrl="{server.url}/page"/>
        <outline xmlUrl="news.jsonl"/></body></opml>""",
        encoding,
    )
    result = watch_once("subscriptions.xml")
    assert TITLE in result.out and "Ferry strike ends" in result.out
    assert (result.status, server.request_count) == (1, 2)
    assert "subscriptions.xml, line 5: Invalid feed URL" in result.err


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("<opml><body></body></opml>", "but has 0"),
        ("<opml><body><outline", "truncated"),
        pytest.param("<opml>" + " " * 5_000_000, "exceeds", id="oversized"),
    ],
)
def test_invalid_opml_is_refused(content, expected_message):
    Path("list.opml").write_text(content)
    result = watch_once("list.opml")
    assert (result.status, expected_message in result.err) == (1, True), result.err
    assert not Path("rmir.db").exists()
