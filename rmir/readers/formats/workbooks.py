"""Excel and OpenDocument parser. Each sheet with a recognized header is one source."""

import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from io import BytesIO
from itertools import chain, islice
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from rmir.errors import InputError
from rmir.readers.columns import format_names, map_columns
from rmir.readers.formats.tables import HEADER_SEARCH_ROWS, Header, find_header
from rmir.readers.formats.workbook_limits import validate_workbook_size
from rmir.readers.limits import MAX_WORKBOOK_BYTES
from rmir.readers.options import Reading
from rmir.readers.rows import AnnotatedRow, Row, Rows, Source, create_row_error
from rmir.readers.streams import (
    BUFFER_BYTES,
    PeekableStream,
    UnreadableError,
    format_corruption_message,
    get_read_error_types,
)
from rmir.readers.timestamps import MAX_SERIAL_DAYS, MIN_SERIAL_DAYS

_1904_OFFSET_DAYS = 1462
_1904_SETTINGS = {  # by archive member, for xlsx, xlsb and ods
    "xl/workbook.xml": re.compile(rb"""date1904=["'](?:1|true)"""),
    "xl/workbook.bin": re.compile(rb"\x99\x01.[\x01\x21]", re.DOTALL),
    "content.xml": re.compile(rb"""null-date[^>]*["']1904-"""),
}
# The Date1904 record with its flag set, followed by the header of another two-byte record.
_XLS_1904_RECORD = re.compile(rb"\x22\x00\x02\x00\x01\x00.[\x00\x01]\x02\x00", re.DOTALL)


def open_sheet_sources(
    stream: PeekableStream, name: str, options: Reading, log_message: Callable[[str], None]
) -> Iterator[Source]:
    """Yield a source for each selected sheet of the workbook `name` in `stream`.

    `options` selects the sheet and columns. Skipped sheets are reported to `log_message`.
    """
    data = stream.peek_bytes(MAX_WORKBOOK_BYTES + 1)
    try:
        if _is_word_document(data):
            raise UnreadableError(
                "a Word document cannot be read. Save it, such as a Nexis download, as plain text."
            )
        validate_workbook_size(data)
        uses_1904_dates = _uses_1904_dates(data)
        workbook = CalamineWorkbook.from_filelike(BytesIO(data))
        sheets = {
            sheet_name: _Sheet(workbook, sheet_name, options)
            for sheet_name in _select_sheet_names(workbook, name, options)
        }
    except get_read_error_types(CalamineError, RuntimeError, ValueError) as error:
        raise UnreadableError(
            f"{format_corruption_message(error)} If it has a password, remove the password."
        ) from None
    non_empty = [sheet_name for sheet_name, sheet in sheets.items() if sheet.column_count]
    selected = [
        sheet_name for sheet_name in non_empty if sheets[sheet_name].header_score
    ] or non_empty[:1]
    if skipped := [sheet_name for sheet_name in non_empty if sheet_name not in selected]:
        log_message(
            f"Skipped the sheets of {name} that have no title or text column: "
            f"{format_names(skipped)}."
        )
    for sheet_name in selected:
        location_prefix = (
            f"{name}, sheet {sheet_name!r}, row" if len(sheets) > 1 else f"{name}, row"
        )
        yield Source(
            name,
            location_prefix,
            sheets[sheet_name].read_rows(location_prefix, uses_1904_dates=uses_1904_dates),
            has_text_cells=True,
        )


def _select_sheet_names(workbook: CalamineWorkbook, name: str, options: Reading) -> list[str]:
    """Return the sheet of `workbook` that `options` requests, or else all visible sheets.

    `name` identifies the workbook in the error message.
    """
    if options.sheet is None:
        return [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
    if matches := [
        sheet_name
        for sheet_name in workbook.sheet_names
        if sheet_name.lower() == options.sheet.lower()
    ]:
        return matches
    raise InputError(
        f"{name} has no sheet {options.sheet!r}. Set --sheet to one of "
        f"{format_names(workbook.sheet_names)}."
    )


def _is_word_document(data: bytes) -> bool:
    if not data.startswith(b"PK"):
        return False
    with zipfile.ZipFile(BytesIO(data)) as archive:
        return "word/document.xml" in archive.namelist()


def _uses_1904_dates(data: bytes) -> bool:
    """Return whether the serial dates of the workbook `data` count from 1904 instead of 1900."""
    if not data.startswith(b"PK"):
        return _XLS_1904_RECORD.search(data) is not None
    with zipfile.ZipFile(BytesIO(data)) as archive:
        for member in _1904_SETTINGS.keys() & archive.namelist():
            with archive.open(member) as file:
                return _1904_SETTINGS[member].search(file.read(BUFFER_BYTES)) is not None
    return False


def _shift_serial_dates(row: Row, columns: Iterable[str]) -> Row:
    """Convert the 1904 serial dates in `columns` of `row`. calamine converts formatted ones."""
    shifted_cells = {
        column: row[column] + _1904_OFFSET_DAYS
        for column in columns
        if type(row.get(column)) in (int, float)
        and MIN_SERIAL_DAYS <= row[column] + _1904_OFFSET_DAYS < MAX_SERIAL_DAYS + _1904_OFFSET_DAYS
    }
    return AnnotatedRow(row | shifted_cells, row) if shifted_cells else row


class _Sheet:
    def __init__(self, workbook: CalamineWorkbook, sheet_name: str, options: Reading) -> None:
        sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
        self._fields = options.fields
        numbered_rows = _enumerate_rows(sheet, sheet_name)
        self._rows = (
            (row_number, row)
            for row_number, row in numbered_rows
            if any(cell != "" for cell in row)
        )
        self._head_rows = list(islice(self._rows, HEADER_SEARCH_ROWS))
        self.header_score, self.column_count, self._header_index = find_header(
            [row for _, row in self._head_rows], self._fields
        )

    def read_rows(self, location_prefix: str, *, uses_1904_dates: bool) -> Rows:
        row_number, names = self._head_rows[self._header_index]
        try:
            header = Header(list(map(_normalize_cell, names)), self._fields)
        except UnreadableError as error:
            raise create_row_error(location_prefix, row_number, error) from None
        time_columns = map_columns(header.names, self._fields).get("time", ())
        for row_number, cells in chain(self._head_rows[self._header_index + 1 :], self._rows):
            if row := header.build_row(list(map(_normalize_cell, cells))):
                yield row_number, _shift_serial_dates(row, time_columns) if uses_1904_dates else row


def _enumerate_rows(sheet: CalamineSheet, sheet_name: str) -> Iterator[tuple[int, list[Any]]]:
    row_number = 0
    try:
        for row_number, cells in enumerate(sheet.iter_rows() if sheet.height else (), 1):
            yield row_number, cells
    except BaseException as error:
        # A Rust panic in calamine is not an `Exception`, and its class cannot be imported.
        if type(error).__name__ != "PanicException":
            raise
        raise UnreadableError(
            f"row {row_number + 1} of the sheet {sheet_name!r} has a cell that cannot be "
            "parsed, such as an out-of-range number formatted as a date. Correct it, or "
            "save the sheet as CSV."
        ) from None


def _normalize_cell(cell: Any) -> Any:
    """Convert `cell` to a JSON value: integral floats to int, and dates to ISO 8601."""
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) <= 2**53 else cell
    if isinstance(cell, str | int):
        return cell
    return cell.isoformat() if isinstance(cell, date) else str(cell)
