"""Polls RSS and Atom feeds over HTTP.

The user information and query string of a URL may hold secrets, so they appear in no message or
cursor.
"""

import hashlib
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import reduce
from http import HTTPStatus
from threading import BoundedSemaphore, Event
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

import msgspec
import urllib3

from rmir.errors import InputError, UsageError
from rmir.readers.formats.feeds import read_feed_rows
from rmir.readers.options import Reading
from rmir.readers.rows import AnnotatedRow, Row, Source
from rmir.watch.batches import SourceBatch, create_failure_batch, read_sorted_batches

MAX_FEED_BYTES = 20_000_000  # after decompression
_MAX_REDIRECTS = 5
_MAX_RETRY_AFTER_SECONDS = 86_400
_MAX_BACKOFF_SECONDS = 3600.0
_CLOCK_TOLERANCE_SECONDS = 0.1  # waits use the monotonic clock, but retry_at is wall time
_OVERLOAD_STATUSES = HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE
# Keeps a long OPML list below the default limit on open files.
_REQUEST_SLOTS = BoundedSemaphore(64)


class _Cursor(msgspec.Struct):
    """The last response's cache validators and entries. Stored under the encoded field names."""

    etag: str = ""
    last_modified: str = msgspec.field(default="", name="modified")
    entry_digests: list[str] = msgspec.field(default_factory=list, name="entries")
    retry_at: float = 0.0  # the Unix time before which Retry-After forbids a request


class _Response(NamedTuple):
    body: bytes
    headers: Mapping[str, str]
    url: str  # after redirects


class _FetchError(Exception):
    """A failed request. `status` is the HTTP status, or 0."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class FeedPoller:
    """Polls the feed at `url` with conditional requests of at most `timeout` seconds."""

    def __init__(self, url: str, options: Reading, timeout: float) -> None:
        try:
            parts = urlsplit(url.strip())
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        # An unescaped "/" in a password ends the authority early, so "user:123" parses as a host.
        if not is_valid or (parts.port and not parts.username and "@" in url):
            raise UsageError(
                "Invalid feed URL. Use the form https://HOST/PATH, and percent-encode "
                "any @ in the path and any punctuation in the password."
            )
        self._userinfo, _, host = parts.netloc.rpartition("@")
        self._url = parts._replace(netloc=host, fragment="").geturl()
        url_digest = hashlib.sha256(self._url.encode(errors="replace")).hexdigest()[:16]
        self._cursor_key = f"feed {url_digest}"
        self._redacted_url = f"{parts.scheme}://{host}{parts.path}{'?…' if parts.query else ''}"
        self._headers = urllib3.make_headers(accept_encoding=True, user_agent="rmir")
        if userinfo := self._userinfo:
            basic_auth = unquote(userinfo if ":" in userinfo else f"{userinfo}:")
            self._headers |= urllib3.make_headers(
                basic_auth=basic_auth, basic_auth_encoding="utf-8"
            )
        self._options, self._timeout = options, timeout
        self._cursor = _Cursor()

    def poll_batches(
        self, cursors: Mapping[str, Any], poll_interval: float, stop: Event, *, once: bool
    ) -> Iterator[SourceBatch]:
        """Yield the new entries every `poll_interval` seconds until `stop` is set, or `once`.

        Resumes from the saved `cursors`. A repeated error is reported once, as is the recovery.
        Status 429 or 503 doubles the interval until a request succeeds, and 410 ends polling.
        """
        self._cursor = msgspec.convert(cursors.get(self._cursor_key) or {}, _Cursor)
        last_error, interval = "", poll_interval
        while True:
            try:
                batch = self._read_new_entries()
            except (_FetchError, InputError) as error:
                if str(error) != last_error:
                    yield create_failure_batch(last_error := str(error))
                status = error.status if isinstance(error, _FetchError) else 0
                if status == HTTPStatus.GONE:
                    return
                if self._get_retry_delay():
                    yield SourceBatch(cursors={self._cursor_key: msgspec.to_builtins(self._cursor)})
                elif status in _OVERLOAD_STATUSES:
                    interval = max(min(2 * interval, _MAX_BACKOFF_SECONDS), poll_interval)
            else:
                if last_error:
                    batch.messages.append(f"{self._redacted_url} is readable again.")
                last_error, interval = "", poll_interval
                yield batch
            if once or stop.wait(max(interval, self._get_retry_delay())):
                return

    def _get_retry_delay(self) -> float:
        return min(max(self._cursor.retry_at - time.time(), 0), _MAX_RETRY_AFTER_SECONDS)

    def _read_new_entries(self) -> SourceBatch:
        batch, seen_digests = SourceBatch(), set(self._cursor.entry_digests)
        if not (response := self._fetch_feed()):
            return batch
        body, headers, url = response
        if ":" in self._userinfo:  # A feed may echo the request URL, password included.
            body = body.replace(f"{self._userinfo}@".encode(), b"")
        location_prefix, encoding = f"{self._redacted_url}, line", self._options.encoding
        rows = list(read_feed_rows(body, location_prefix, encoding, headers=headers, url=url))
        digests = [_compute_digest(row) for _, row in rows]
        new_rows = [
            (line_number, row)
            for (line_number, row), digest in zip(rows, digests, strict=True)
            if seen_digests.isdisjoint([digest, _compute_format_1_digest(row)])
        ]
        source = Source(self._redacted_url, location_prefix, new_rows)
        for sorted_batch in read_sorted_batches([source], self._options):
            batch.extend(sorted_batch)
        cursor = _Cursor(headers.get("etag", ""), headers.get("last-modified", ""), digests)
        if cursor != self._cursor:
            self._cursor, batch.cursors[self._cursor_key] = cursor, msgspec.to_builtins(cursor)
        return batch

    def _fetch_feed(self) -> _Response | None:
        """Return the response, or None for 304 Not Modified and 204 No Content.

        urllib3 drops the Authorization header on a redirect to another host or port.
        """
        if (delay := self._get_retry_delay()) > _CLOCK_TOLERANCE_SECONDS:
            reason = f"the server's Retry-After allows the next request in {delay:,.0f} s"
            raise _FetchError(self._format_error(reason))
        conditions = {
            "if-none-match": self._cursor.etag,
            "if-modified-since": self._cursor.last_modified,
        }
        headers = self._headers | {name: value for name, value in conditions.items() if value}
        redirect_policy = urllib3.Retry(
            None, 0, 0, _MAX_REDIRECTS, other=0, respect_retry_after_header=False
        )
        try:
            with (
                _REQUEST_SLOTS,
                urllib3.PoolManager(timeout=self._timeout, retries=redirect_policy) as pool,
            ):
                deadline = time.monotonic() + self._timeout
                response = pool.request("GET", self._url, headers=headers, preload_content=False)
                with response:
                    if response.status in (HTTPStatus.NOT_MODIFIED, HTTPStatus.NO_CONTENT):
                        return None
                    self._check_status(response)
                    body = self._read_body(response, deadline)
                    return _Response(body, response.headers, self._get_final_url(response))
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            reason = _describe_error(getattr(error, "reason", None) or error)
            raise _FetchError(self._format_error(reason)) from None

    def _check_status(self, response: urllib3.BaseHTTPResponse) -> None:
        if HTTPStatus.OK <= response.status < HTTPStatus.MULTIPLE_CHOICES:
            return
        reason = f"the server returned HTTP {response.status}"
        if response.status == HTTPStatus.GONE:
            reason += " (Gone), so it is no longer polled. Remove it from the sources"
        with suppress(urllib3.exceptions.InvalidHeader, ValueError):
            policy = urllib3.Retry(retry_after_max=_MAX_RETRY_AFTER_SECONDS)
            self._cursor.retry_at = time.time() + (policy.get_retry_after(response) or 0)
        raise _FetchError(self._format_error(reason), response.status)

    def _read_body(self, response: urllib3.BaseHTTPResponse, deadline: float) -> bytes:
        body = bytearray()
        while chunk := response.read1(1 << 16, decode_content=True):
            body += chunk
            if len(body) > MAX_FEED_BYTES:
                reason = f"the response exceeds the limit of {MAX_FEED_BYTES // 10**6} MB"
                raise _FetchError(self._format_error(reason))
            if time.monotonic() > deadline:
                raise TimeoutError
        return bytes(body)

    def _get_final_url(self, response: urllib3.BaseHTTPResponse) -> str:
        history = response.retries.history if response.retries else ()
        return reduce(urljoin, (request.redirect_location or "" for request in history), self._url)

    def _format_error(self, reason: str) -> str:
        return f"Cannot read {self._redacted_url}: {reason}."


def _compute_digest(row: Row) -> str:
    return hashlib.sha256(ascii(row).encode()).hexdigest()[:16]


def _compute_format_1_digest(row: Row) -> str:
    """Return the digest that a cursor of store format 1 has for the entry `row`."""
    return _compute_digest(row.format_1_row if isinstance(row, AnnotatedRow) else row)


def _describe_error(error: object) -> str:
    """Describe `error` without its message, which may contain the unredacted URL."""
    match error:
        case urllib3.exceptions.NewConnectionError():
            return "the connection failed. Check the host and port"
        case urllib3.exceptions.TimeoutError() | TimeoutError():
            return "the request timed out. Increase --feed-timeout"
        case urllib3.exceptions.SSLError():
            return "the certificate is not trusted, or the server does not support TLS"
        case urllib3.exceptions.ResponseError():
            return f"more than {_MAX_REDIRECTS} redirects"
        case _:
            return f"invalid HTTP response ({type(error).__name__})"
