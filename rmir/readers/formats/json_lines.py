"""JSON Lines parser: one object per line."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import partial

import msgspec

from rmir.readers.decoding import decode_lines, format_decode_message, format_encoding_name
from rmir.readers.limits import MAX_ROW_BYTES, NESTING_DEPTH_MESSAGE, ROW_SIZE_MESSAGE
from rmir.readers.rows import UNPAIRED_SURROGATE_MESSAGE, BadRowError, Row, Rows, create_row_error
from rmir.readers.streams import PeekableStream, UnreadableError

_decode_object = msgspec.json.Decoder(dict).decode
_EXAMPLE = '{"title": "...", "text": "..."}'

# Used only to choose the error message for an invalid line.
_VALID_ESCAPE = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..", re.IGNORECASE)
_SURROGATE_ESCAPE = re.compile(rb"\\ud[89a-f]", re.IGNORECASE)
_NON_FINITE_NUMBER = re.compile(rb'": ?(NaN|-?Infinity) ?[,}]')


def read_utf8_lines(stream: PeekableStream, encoding: str, max_length: int) -> Iterator[bytes]:
    """Yield the lines of `stream`, transcoded from `encoding` to UTF-8.

    Undecodable bytes stay invalid. A line longer than `max_length` is yielded in chunks.
    """
    if format_encoding_name(encoding) == "UTF-8":
        return iter(partial(stream.to_buffered_reader().readline, max_length), b"")
    return (
        line.encode(errors="surrogateescape") for line in decode_lines(stream, encoding, max_length)
    )


def read_json_lines_rows(stream: PeekableStream, encoding: str, location_prefix: str) -> Rows:
    """Yield a row or a `BadRowError` for each non-blank line of `stream`.

    `encoding` is the stream's encoding, and `location_prefix` is for error messages.
    """
    line_number = 0
    lines = read_utf8_lines(stream, encoding, MAX_ROW_BYTES + 1)
    try:
        for line_number, line in enumerate(lines, 1):
            if len(line) > MAX_ROW_BYTES:
                yield line_number, BadRowError(ROW_SIZE_MESSAGE)
                while line and not line.endswith(b"\n"):
                    line = next(lines, b"")
            # Concatenated files also have a byte order mark on later lines.
            elif (line := line.removeprefix(BOM_UTF8)) and not line.isspace():
                try:
                    row: Row = _decode_object(line)
                except (ValueError, RecursionError) as error:
                    raw_line = line.decode(errors="backslashreplace").rstrip()
                    yield (
                        line_number,
                        BadRowError(_describe_decode_error(line, error, encoding), raw_line),
                    )
                else:
                    yield line_number, row
    except UnreadableError as error:
        raise create_row_error(location_prefix, line_number + 1, error) from None


def _describe_decode_error(line: bytes, error: Exception, encoding: str) -> str:
    """Return the message for a `line`, read as `encoding`, whose parsing raised `error`."""
    try:
        line.decode()
    except UnicodeDecodeError:
        return format_decode_message(encoding)
    if isinstance(error, RecursionError):
        return NESTING_DEPTH_MESSAGE
    if _SURROGATE_ESCAPE.search(_VALID_ESCAPE.sub(b"", line)):
        return UNPAIRED_SURROGATE_MESSAGE
    if _NON_FINITE_NUMBER.search(line):
        return f"JSON has no NaN or Infinity ({error}). Write null for a missing value."
    return f"not a JSON object ({error}). Write one story on each line, such as {_EXAMPLE}."
