"""Detects a stream's format and encoding from its file name and leading bytes."""

import json
import re
from collections.abc import Callable
from io import BytesIO
from itertools import islice

from rmir.readers.decoding import detect_encoding, format_encoding_name
from rmir.readers.options import Format, Reading
from rmir.readers.streams import (
    PeekableStream,
    UnreadableError,
    decompress_stream,
    get_format_suffix,
)
lazy from rmir.readers.formats.delimited import detect_csv_layout, is_trafilatura_row
lazy from rmir.readers.formats.feeds import is_feed
lazy from rmir.readers.formats.nexis import is_nexis_download
lazy from rmir.readers.formats.sgml import is_sgml

_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson", ".jl")
_DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MARKUP_SUFFIXES = (
    ".xml",
    ".rss",
    ".atom",
    ".rdf",
    ".sgm",
    ".sgml",
    ".src_sgm",
    ".tkn_sgm",
    ".dat",
)
_TEXT_SUFFIXES = (".txt", ".text", ".md")
SUPPORTED_SUFFIXES = frozenset(
    (
        *_JSON_LINES_SUFFIXES,
        *_DELIMITED_SUFFIXES,
        *_WORKBOOK_SUFFIXES,
        *_MARKUP_SUFFIXES,
        *_TEXT_SUFFIXES,
        ".json",
        ".parquet",
    )
)

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_START = re.compile(r'\{\s*(["}]|$)|\[\s*([{\]]|$)')
_JSON_ENVELOPE = re.compile(r'"(articles|items|results|data)"\s*:\s*\[')
_PEEK_BYTES = 1 << 18
_SAMPLE_LINE_COUNT = 50


class FormatDetector:
    """Detects formats and encodings, unless `options` specifies them.

    `log_message` receives detection results that the user may not expect.
    """

    def __init__(self, options: Reading, log_message: Callable[[str], None]) -> None:
        self._options = options
        self._log_message = log_message

    def resolve_encoding(
        self, stream: PeekableStream, name: str, file_format: Format | None = None
    ) -> str:
        """Return the requested encoding, or else the detected encoding of `stream`.

        `name` identifies the input in messages. `file_format` is its format, if already known.
        """
        if self._options.encoding:
            return self._options.encoding
        if file_format in ("json", "jsonl"):  # JSON is always UTF-8, UTF-16 or UTF-32.
            encoding: str = json.detect_encoding(stream.peek_bytes(200, until=b"\n"))
        else:
            encoding = detect_encoding(stream)
        if (display_name := format_encoding_name(encoding)) != "UTF-8":
            self._log_message(f"{name} is decoded as {display_name}. Use --encoding to override.")
        return encoding

    def detect_text_format(self, stream: PeekableStream, encoding: str, name: str) -> Format:
        """Detect the format of `stream`, decoded as `encoding`, using the suffix of `name`.

        Raises `UnreadableError` if no format matches.
        """
        suffix = get_format_suffix(name)
        if suffix in _DELIMITED_SUFFIXES:
            return "csv"
        head = stream.peek_bytes(_PEEK_BYTES).decode(encoding, "ignore").lstrip("\ufeff")
        if is_sgml(head[:2000]):
            return "sgml"
        if is_nexis_download(head):
            return "nexis"
        sample_lines = list(
            islice(filter(str.strip, re.split(r"[\r\n]+", head)), _SAMPLE_LINE_COUNT)
        ) or [""]
        header_score, _, _ = detect_csv_layout(sample_lines, self._options.fields)
        if header_score > (suffix in _TEXT_SUFFIXES) or is_trafilatura_row(sample_lines[0]):
            return "csv"
        if suffix in _TEXT_SUFFIXES:
            self._log_message(
                "Each text file is read as one story. Use --format lines for one story per line."
            )
            return "text"
        if not head.strip():
            return "jsonl"
        raise UnreadableError(
            "unrecognized format, or no title or text column (the file starts with "
            f"{sample_lines[0]!r:.80}). Specify the format with --format, such as csv or text."
        )

    def detect_appendable_format(self, head: bytes, name: str) -> Format | None:
        """Return the format of the input `name`, whose leading bytes are `head`.

        Return None unless the format is line-oriented, so that it can be parsed while lines are
        appended.
        """
        stream, suffix = PeekableStream(BytesIO(head)), get_format_suffix(name)
        is_wide_encoding = (
            self._options.encoding and b"\0" in "a".encode(self._options.encoding)
        ) or (b"\0" in head[:8])
        if (
            is_wide_encoding
            or decompress_stream(stream, name) is not stream
            or name.lower().endswith(".zip")
        ):
            return None
        file_format = self._options.format or detect_format_by_signature(stream, suffix)
        first_line = head.lstrip().partition(b"\n")[0].decode(errors="ignore")
        if file_format == "json" and not self._options.format and suffix != ".json":
            # A malformed first line must not block the lines after it.
            is_line_delimited = first_line.startswith("{") and first_line.strip() != "{"
            file_format = (
                "jsonl"
                if is_line_delimited and not _JSON_ENVELOPE.search(first_line)
                else file_format
            )
        try:
            file_format = file_format or self.detect_text_format(
                stream, self.resolve_encoding(stream, name), name
            )
        except UnreadableError:
            return None if suffix in _MARKUP_SUFFIXES or first_line.startswith("<") else "jsonl"
        return file_format if file_format in ("jsonl", "csv", "lines") else None


def detect_format_by_signature(stream: PeekableStream, suffix: str) -> Format | None:
    """Detect a binary format, JSON or a feed from the head of `stream` and the file's `suffix`.

    Return None for other text, which must be decoded before detection.
    """
    head = stream.peek_bytes(_PEEK_BYTES, until=b"\n")
    if head.startswith(_WORKBOOK_SIGNATURES):
        return "excel"
    if head.startswith(b"PAR1") or suffix == ".parquet":
        return "parquet"
    text = head.decode(json.detect_encoding(head), "ignore").lstrip()
    if text.startswith("<") and suffix not in _DELIMITED_SUFFIXES:
        markup = stream.peek_bytes(_PEEK_BYTES).decode(json.detect_encoding(head), "ignore")
        if is_feed(markup) and not is_sgml(markup[:2000]):
            return "feed"
    if suffix in _JSON_LINES_SUFFIXES:
        return "json" if text.startswith("[") else "jsonl"
    if suffix != ".json" and (
        suffix in _DELIMITED_SUFFIXES or not (text and _JSON_START.match(text))
    ):
        return None
    first_line, _, other_lines = text.partition("\n")
    is_line_delimited = first_line.startswith("{") and first_line.rstrip().endswith("}")
    is_single_document = suffix == ".json" and not other_lines.strip()
    return (
        "jsonl"
        if is_line_delimited and not is_single_document and not _JSON_ENVELOPE.search(first_line)
        else "json"
    )
