"""Reads the feed URLs of an OPML subscription list."""

import re
from contextlib import closing
from html.parser import HTMLParser
from pathlib import Path
from typing import override

from rmir.errors import InputError
from rmir.readers.decoding import detect_encoding
from rmir.readers.streams import open_file

MAX_OPML_BYTES = 5_000_000
MAX_OPML_FEEDS = 5000
_HEAD_BYTES = 4096
_ROOT_ELEMENT = re.compile(rb"<([A-Za-z][\w:]*)")
_FEED_SCHEME = re.compile(r"^feed:(?:(?=https?:)|(//))", re.IGNORECASE)


def is_opml_file(path: str) -> bool:
    """Return whether the root element of the file at `path` is <opml>."""
    with closing(open_file(path)) as stream:
        head = stream.peek_bytes(_HEAD_BYTES) if Path(path).is_file() else b""
    # Without its byte order mark and zero bytes, UTF-16 markup is ASCII.
    head = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n")
    root = _ROOT_ELEMENT.search(head)
    return head.startswith(b"<") and root is not None and root[1].lower() == b"opml"


def read_feed_urls(path: str) -> list[tuple[int, str]]:
    """Return (line number, URL) for each `xmlUrl` in the OPML file at `path`, at any depth."""
    with closing(open_file(path)) as stream:
        data, encoding = stream.peek_bytes(MAX_OPML_BYTES + 1), detect_encoding(stream)
    if len(data) > MAX_OPML_BYTES:
        raise InputError(f"{path} exceeds the OPML limit of {MAX_OPML_BYTES:,} bytes. Split it.")
    parser = _OutlineParser()
    parser.feed(data.decode(encoding, "replace"))
    if not parser.is_complete:
        raise InputError(f"{path} is truncated: it has no </opml> tag. Export it again.")
    if not 0 < len(parser.urls) <= MAX_OPML_FEEDS:
        raise InputError(
            f"{path} must have 1 to {MAX_OPML_FEEDS:,} outlines with an xmlUrl attribute, "
            f"but has {len(parser.urls):,}."
        )
    return parser.urls


class _OutlineParser(HTMLParser):
    """Unlike an XML parser, accepts the unescaped "&" of many exports, and loads no entities."""

    def __init__(self) -> None:
        super().__init__()
        self.urls: list[tuple[int, str]] = []
        self.is_complete = False

    @override
    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "outline" and (url := (dict(attrs).get("xmlurl") or "").strip()):
            url = _FEED_SCHEME.sub(lambda match: "http://" if match[1] else "", url)
            self.urls.append((self.getpos()[0], url))

    @override
    def handle_endtag(self, tag: str) -> None:
        self.is_complete |= tag == "opml"
