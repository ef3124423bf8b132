"""Plain text parser: one story per file, or one story per line."""

from collections.abc import Iterator

from rmir.readers.decoding import UNDECODABLE_MARKER, format_decode_message
from rmir.readers.limits import MAX_ROW_BYTES, ROW_SIZE_MESSAGE
from rmir.readers.rows import BadRowError, Rows
from rmir.readers.streams import UnreadableError

_MAX_TITLE_LENGTH = 200


def read_text_file_row(lines: Iterator[str], encoding: str, file_name: str) -> Rows:
    """Yield all `lines` of the file `file_name`, decoded from `encoding`, as one row.

    A short first line that is followed by more text becomes the title.
    """
    stripped_lines, size = [], 0
    for line_number, line in enumerate(lines, 1):
        size += len(line)
        if size > MAX_ROW_BYTES or UNDECODABLE_MARKER in line:
            yield (
                line_number,
                BadRowError(
                    ROW_SIZE_MESSAGE if size > MAX_ROW_BYTES else format_decode_message(encoding)
                ),
            )
            return
        stripped_lines.append(line.rstrip())
    text = "\n".join(stripped_lines).strip()
    first_line, _, body = text.partition("\n")
    if body and len(first_line) <= _MAX_TITLE_LENGTH:
        yield 1, {"title": first_line.strip(), "text": body.strip(), "file": file_name}
    else:
        yield 1, {"text": text, "file": file_name}


def read_text_line_rows(lines: Iterator[str], encoding: str) -> Rows:
    """Yield one row for each non-blank line in `lines`, decoded from `encoding`."""
    for line_number, line in enumerate(lines, 1):
        if len(line) > MAX_ROW_BYTES:
            raise UnreadableError(f"line {line_number}: {ROW_SIZE_MESSAGE}")
        if UNDECODABLE_MARKER in line:
            yield line_number, BadRowError(format_decode_message(encoding))
        elif text := line.strip():
            yield line_number, {"text": text}
