"""CSV and TSV parser, with delimiter and header detection."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from rmir.readers.decoding import UNDECODABLE_MARKER, format_decode_message
from rmir.readers.formats.tables import HEADER_SEARCH_ROWS, Header, find_header
from rmir.readers.limits import MAX_ROW_BYTES, ROW_SIZE_MESSAGE
from rmir.readers.rows import BadRowError, Row, Rows, create_row_error
from rmir.readers.streams import UnreadableError

_DELIMITERS = ",\t;|"
_MAX_HEADER_LENGTH = 20_000
_DIGITS = re.compile(r"\d+")
# trafilatura writes no header: 11 columns, or 18 in later versions.
_TRAFILATURA_COLUMNS = (
    *("url", "id", "fingerprint", "hostname", "title", "image", "date", "text", "comments"),
    *("license", "pagetype", "", "", "sitename", "", "", "language", ""),
)


def detect_csv_layout(head_lines: list[str], fields: Mapping[str, str]) -> tuple[int, str, int]:
    """Return (header score, delimiter, header index) for a file's first lines, `head_lines`.

    `fields` is the requested mapping from story fields to columns.
    """
    candidates = []
    for delimiter in _DELIMITERS:
        head_rows = [_split_line(line[:_MAX_HEADER_LENGTH], delimiter) for line in head_lines]
        score, column_count, header_index = find_header(head_rows, fields)
        candidates.append(
            ((score, column_count > 1, -header_index, column_count), delimiter, header_index)
        )
    rank, delimiter, header_index = max(candidates, key=lambda candidate: candidate[0])
    return rank[0], delimiter, header_index


def is_trafilatura_row(line: str) -> bool:
    """Return whether `line` is a row of trafilatura's headerless TSV output."""
    return line.startswith(("http", "null\t")) and line.count("\t") in (10, 17)


def _split_line(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line.strip("\r\n")], delimiter=delimiter, skipinitialspace=True), [])


def read_delimited_rows(
    lines: Iterator[str], encoding: str, location_prefix: str, fields: Mapping[str, str]
) -> Rows:
    """Yield the rows in `lines`, which were decoded from `encoding`.

    `location_prefix` is for error messages, and `fields` is the requested column mapping.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES + 1))
    parser = _DelimitedParser(encoding)
    try:
        yield from parser.parse_rows(lines, fields)
    except UnreadableError as error:
        raise create_row_error(location_prefix, parser.line_number, error) from None


class _DelimitedParser:
    """Parses one file and tracks line numbers. `encoding` is for error messages."""

    def __init__(self, encoding: str) -> None:
        self.line_number = 1  # first line of the current record
        self._encoding = encoding
        self._record_lines: list[str] = []  # lines of the current record
        self._record_size = 0

    def parse_rows(self, lines: Iterator[str], fields: Mapping[str, str]) -> Rows:
        head_lines = self._read_head_lines(lines)
        if not head_lines:
            return
        if is_headerless := is_trafilatura_row(head_lines[0]):
            delimiter, header_index = "\t", 0
        else:
            _, delimiter, header_index = detect_csv_layout(head_lines, fields)
        self.line_number += header_index
        is_padded = f"{delimiter} " in head_lines[header_index] and not is_headerless
        records = self._parse_records(chain(head_lines[header_index:], lines), delimiter, is_padded)
        names = (
            _TRAFILATURA_COLUMNS[: head_lines[0].count("\t") + 1]
            if is_headerless
            else next(records, [])
        )
        if isinstance(names, BadRowError):
            raise UnreadableError(str(names))
        header, column_count = Header(names, fields), len(names)
        # Some programs write a trailing delimiter on every row except the header.
        body = [line.rstrip("\r\n") for line in head_lines[header_index + 1 :] if line.strip()]
        has_trailing_delimiter = len(body) > 1 and all(line.endswith(delimiter) for line in body)
        for cells in self._detect_unclosed_quotes(records, delimiter, column_count):
            row: Row | BadRowError | None
            if isinstance(cells, BadRowError):
                row = cells
            elif len(cells) == 1 < column_count and not any(map(str.isalnum, cells[0])):
                row = None  # a horizontal rule or code fence
            elif (
                len(cells) > column_count + (has_trailing_delimiter and not cells[-1])
                and "".join(cells).strip()
            ):
                row = self._create_record_error(
                    f"the row has {len(cells)} cells, but the header has {column_count}. "
                    f"Put double quotes around a cell that contains {delimiter!r}."
                )
            else:
                row = header.build_row(
                    [_replace_null(cell) for cell in cells] if is_headerless else cells
                )
            if row is not None:
                yield self.line_number, row

    def _detect_unclosed_quotes(
        self, records: Iterable[list[str] | BadRowError], delimiter: str, column_count: int
    ) -> Iterator[list[str] | BadRowError]:
        """Yield `records`, except those in which a literal quote has joined several rows.

        Each row has `column_count` cells, separated by `delimiter`.
        """
        for cells in records:
            lines = self._record_lines
            if len(lines) < 2 or not _are_whole_rows(lines, delimiter, column_count):
                yield cells
            elif delimiter == "\t" and not any(UNDECODABLE_MARKER in line for line in lines):
                for line in lines:  # TSV often has no quoting at all.
                    yield line.rstrip("\r\n").split("\t")
                    self.line_number += 1
                self.line_number -= len(lines)
            else:
                yield self._create_record_error(
                    f"a quote in this row is not closed, so its cell runs over the rows up to line "
                    f"{self.line_number + len(lines) - 1}. Close the quote, and escape a quote "
                    "inside a cell by doubling it."
                )

    def _read_head_lines(self, lines: Iterator[str]) -> list[str]:
        """Consume and return the first of `lines`, skipping leading blank lines."""
        head_lines: list[str] = []
        size = 0
        for line in lines:
            if not head_lines and not line.strip():
                self.line_number += 1
                continue
            head_lines.append(line)
            size += len(line)
            if len(head_lines) == HEADER_SEARCH_ROWS or size > MAX_ROW_BYTES:
                break
        return head_lines

    def _parse_records(
        self, lines: Iterable[str], delimiter: str, is_padded: bool
    ) -> Iterator[list[str] | BadRowError]:
        """Yield the cells of each record in `lines`, split at `delimiter`.

        If `is_padded`, spaces after a delimiter are ignored.
        """
        reader = csv.reader(
            self._track_lines(lines), delimiter=delimiter, strict=True, skipinitialspace=is_padded
        )
        while True:
            try:
                cells: list[str] | BadRowError | None = next(reader, None)
            except csv.Error as error:
                cells = self._handle_quoting_error(error, delimiter)
            if cells is None:
                return
            if UNDECODABLE_MARKER in "".join(self._record_lines):
                cells = self._create_record_error(format_decode_message(self._encoding))
            yield cells
            self.line_number += len(self._record_lines)
            self._record_lines.clear()
            self._record_size = 0

    def _track_lines(self, lines: Iterable[str]) -> Iterator[str]:
        """Yield `lines` and buffer those of the current record, enforcing the row size limit."""
        for line in lines:
            if not self._record_lines and line.isspace():
                self.line_number += 1
                continue
            self._record_lines.append(line)
            self._record_size += len(line)
            if self._record_size > MAX_ROW_BYTES:
                raise UnreadableError(
                    f"{ROW_SIZE_MESSAGE} An unclosed quote can also cause this error."
                )
            yield line

    def _handle_quoting_error(self, error: csv.Error, delimiter: str) -> list[str] | BadRowError:
        """Handle the quoting `error`: split a TSV line literally, or return a `BadRowError`."""
        if delimiter == "\t" and len(self._record_lines) == 1:  # TSV often has no quoting at all
            return self._record_lines[0].rstrip("\r\n").split("\t")
        return self._create_record_error(
            f"the row has unbalanced quotes ({error}). Close the quote, and escape a quote "
            "inside a cell by doubling it."
        )

    def _create_record_error(self, cause: str) -> BadRowError:
        return BadRowError(
            cause, "".join(self._record_lines).encode(errors="backslashreplace").decode()
        )


def _are_whole_rows(lines: list[str], delimiter: str, column_count: int) -> bool:
    """Return whether the `lines` of one record are more probably rows of `column_count` cells.

    The lines of a multiline text can have the right number of `delimiter`s by chance, so the rows
    must also resemble each other, or have delimiters where prose has none.
    """
    if any(line.count(delimiter) != column_count - 1 for line in lines if line.strip()):
        return False
    rows = [line.rstrip("\r\n").split(delimiter) for line in lines if line.strip()]
    if column_count < 2 or len(rows) < 2:
        return False
    # An id, a date or a URL has the same shape in each row.
    for cells in zip(*rows, strict=True):
        shapes = {"://" if cell.startswith("http") else _DIGITS.sub("0", cell) for cell in cells}
        if len(shapes) == 1 and any(mark in min(shapes) for mark in ("0", "://")):
            return True
    separator = re.escape(delimiter)
    in_prose = rf"{separator}[ \u3400-\u9fff]|\d{separator}\d" if delimiter != "\t" else r"\t\t"
    has_words = all(any(" " in cell.strip() for cell in row) for row in rows[1:])
    return (
        has_words
        and (len(rows) - 1) * (column_count - 1) > 1
        and all(row[0].strip() for row in rows)
        and not any(re.search(in_prose, line) for line in lines[1:])
    )


def _replace_null(cell: str) -> str:
    return "" if cell == "null" else cell
