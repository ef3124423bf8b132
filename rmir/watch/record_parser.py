"""An incremental parser for line-based formats, whose input may end in the middle of a record."""

import csv
from copy import copy
from dataclasses import replace
from io import BytesIO

import msgspec

from rmir.errors import InputError
from rmir.readers.conversion import RowConverter
from rmir.readers.decoding import detect_encoding
from rmir.readers.formats.delimited import detect_csv_layout, is_trafilatura_row
from rmir.readers.formats.tables import HEADER_SEARCH_ROWS
from rmir.readers.limits import MAX_ROW_BYTES, ROW_SIZE_MESSAGE
from rmir.readers.options import Format, Reading
from rmir.readers.rows import BadRowError
from rmir.readers.sources import FileReader
from rmir.readers.streams import PeekableStream
from rmir.watch.batches import SourceBatch, convert_rows

CHUNK_BYTES = 1 << 19


class ReadPosition(msgspec.Struct):
    """The state needed to resume parsing. Stored in cursors under the encoded field names."""

    format: Format
    offset: int = 0  # bytes consumed
    line_count: int = msgspec.field(default=0, name="lines")  # lines consumed
    encoding: str | None = None
    header: str | None = None  # the raw bytes up to and including a CSV header, as Latin-1
    separator: str = ","
    skipping: bool = False  # whether the offset is inside a line that exceeds MAX_ROW_BYTES


class RecordParser:
    """Parses chunks of the source `name` with `options`, and advances `position` in place."""

    def __init__(self, name: str, position: ReadPosition, options: Reading) -> None:
        self.position = position
        self.buffer = b""  # unconsumed bytes: an incomplete record
        self._name, self._options = name, options
        self._converter = RowConverter(options, has_text_cells=position.format == "csv")

    def parse_chunk(self, chunk: bytes, *, final: bool = False) -> SourceBatch:
        """Return the records that `chunk` completes. If `final`, the last needs no newline."""
        self.buffer += chunk
        position = self.position
        if position.skipping:
            end = self.buffer.find(b"\n") + 1
            position.skipping = not end
            self._consume_bytes(end or len(self.buffer))
        end = len(self.buffer) if final else self.buffer.rfind(b"\n") + 1
        if position.format == "csv" and end:
            end = self._find_csv_boundary(end, final=final)
        if end:
            preceding_line_count = position.line_count
            return self._parse_records(self._consume_bytes(end), preceding_line_count)
        if len(self.buffer) <= MAX_ROW_BYTES:
            return SourceBatch()
        location = f"{self._name}, line {position.line_count + 1}"
        position.skipping = True
        return SourceBatch(rejected_rows=[(location, BadRowError(ROW_SIZE_MESSAGE))])

    def peek_unterminated_record(self) -> SourceBatch | None:
        """Parse the buffer as a final record without consuming it, since it may still grow.

        Returns None if it is certainly incomplete: invalid JSON, or inside a CSV quote.
        """
        if self.position.format == "jsonl" or not self.buffer:
            return None
        parser = copy(self)
        parser.position = copy(self.position)
        batch = parser.parse_chunk(b"\n")
        if parser.buffer and parser.position.header is None:
            # An unrecognized CSV header is consumed only at the end of the input.
            return parser.parse_chunk(b"", final=True)
        return None if parser.buffer else batch

    def has_complete_json_record(self) -> bool:
        """Return whether the buffer is a complete JSON Lines record that lacks only its newline."""
        if self.position.format != "jsonl" or not self.buffer.rstrip().endswith(b"}"):
            return False
        try:
            msgspec.json.decode(self.buffer, type=msgspec.Raw)
        except ValueError, RecursionError:
            return False
        return True

    def _consume_bytes(self, size: int) -> bytes:
        consumed, self.buffer = self.buffer[:size], self.buffer[size:]
        self.position.offset += size
        self.position.line_count += consumed.count(b"\n")
        return consumed

    def _find_csv_boundary(self, end: int, *, final: bool) -> int:
        """Return the buffer offset after the last complete CSV record before `end`.

        Consumes the header first, if necessary. A newline inside quotes does not end a record.
        """
        if self.position.header is None:
            header_size = self._consume_header(self.buffer[:end], final=final)
            if header_size is None:
                return 0
            end -= header_size
        if final:
            return end
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))
        lines = self.buffer[:end].splitlines(keepends=True)
        # A record with an unclosed quote extends into this sentinel line, and so is excluded.
        decoded_lines = [*(line.decode("latin-1") for line in lines), "\n"]
        reader = csv.reader(decoded_lines, delimiter=self.position.separator, skipinitialspace=True)
        record_ends = (reader.line_num for _ in reader)
        line_count = max((number for number in record_ends if number <= len(lines)), default=0)
        return sum(map(len, lines[:line_count]))

    def _consume_header(self, data: bytes, *, final: bool) -> int | None:
        """Consume the CSV header in `data`. Returns its size, or None if more input is needed."""
        lines = data.splitlines(keepends=True)[:HEADER_SEARCH_ROWS]
        encoding = self._resolve_encoding(data)
        head = [line.decode(encoding, "ignore").removeprefix("\ufeff") for line in lines]
        is_recognized, separator, header_index = detect_csv_layout(head, self._options.fields)
        if is_trafilatura_row(head[0]):
            separator, header_index = "\t", -1
        elif not (is_recognized or final or len(head) == HEADER_SEARCH_ROWS):
            return None
        header = self._consume_bytes(sum(map(len, lines[: header_index + 1])))
        self.position.header, self.position.separator = header.decode("latin-1"), separator
        return len(header)

    def _resolve_encoding(self, data: bytes) -> str:
        """Return the configured encoding, or else that detected in the first non-ASCII `data`."""
        position = self.position
        if not (self._options.encoding or position.encoding or data.isascii()):
            if position.format == "jsonl":
                position.encoding = "utf-8"
            else:
                position.encoding = detect_encoding(PeekableStream(BytesIO(data)))
        return self._options.encoding or position.encoding or "utf-8"

    def _parse_records(self, data: bytes, preceding_line_count: int) -> SourceBatch:
        header = (self.position.header or "").encode("latin-1")
        encoding = self._resolve_encoding(data)
        options = replace(self._options, format=self.position.format, encoding=encoding)
        line_offset, batch = preceding_line_count - header.count(b"\n"), SourceBatch()
        try:
            reader = FileReader(options, batch.messages.append)
            stream = PeekableStream(BytesIO(header + data))
            for source in reader.open_stream_sources(stream, self._name):
                rows = ((number + line_offset, row) for number, row in source.rows)
                batch.extend(convert_rows(rows, source.location_prefix, self._converter))
        except InputError as error:
            location = f"{self._name}, from line {preceding_line_count + 1}"
            row_error = BadRowError(str(error), data.decode(errors="backslashreplace"))
            batch.rejected_rows.append((location, row_error))
        return batch
