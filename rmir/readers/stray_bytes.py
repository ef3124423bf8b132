"""Repairs the rows of a UTF-8 file into which bytes of another encoding were pasted."""

import re
from collections.abc import Callable
from functools import partial

from rmir.readers.decoding import (
    STRAY_BYTE_HANDLER,
    format_decode_message,
    guess_encoding,
    has_escaped_bytes,
)
from rmir.readers.rows import AnnotatedRow, BadRowError, Row, Rows

# A run this long is text in another encoding, such as GBK, and no truncated character.
_UNDECODABLE_RUN = re.compile("[\udc80-\udcff]{4}")


def repair_stray_bytes(
    rows: Rows, sample: bytes, location_prefix: str, log_message: Callable[[str], None]
) -> Rows:
    """Decode the escaped bytes in `rows`, which were read as UTF-8 with surrogateescape.

    `sample` is the head of the file. The first repair is reported to `log_message`, at
    `location_prefix`.
    """
    is_valid = not has_escaped_bytes(sample.decode(errors="surrogateescape"))
    format_1_encoding = None if is_valid else guess_encoding(sample)
    is_reported = False
    for line_number, row in rows:
        if isinstance(row, BadRowError):
            yield line_number, row
            continue
        text = "\n".join([*row, *filter(None, row.values())])
        has_stray_bytes = has_escaped_bytes(text)
        if has_stray_bytes and _UNDECODABLE_RUN.search(text):
            yield line_number, BadRowError(format_decode_message("utf-8"), ascii(row))
        elif has_stray_bytes or format_1_encoding:
            if has_stray_bytes and not is_reported:
                is_reported = True
                log_message(
                    f"{location_prefix} {line_number}: stray bytes in a UTF-8 file are decoded "
                    "as Windows-1252."
                )
            format_1_row = _decode_row(row, format_1_encoding or "utf-8")
            yield line_number, AnnotatedRow(_decode_row(row, "utf-8"), format_1_row)
        else:
            yield line_number, row


def _decode_row(row: Row, encoding: str) -> Row:
    decode = partial(_decode_text, encoding=encoding)
    return {decode(name): cell and decode(cell) for name, cell in row.items()}


def _decode_text(text: str, encoding: str) -> str:
    return text.encode(errors="surrogateescape").decode(encoding, STRAY_BYTE_HANDLER)
