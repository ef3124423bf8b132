"""The .xlsx writer. A string is always a text cell, never a formula, a number or an error value."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO
lazy from zipfile import BadZipFile, ZipFile

import msgspec
lazy from openpyxl import Workbook
lazy from openpyxl.cell import WriteOnlyCell
lazy from openpyxl.styles import Font
lazy from openpyxl.utils import get_column_letter

from rmir.errors import RmirError
from rmir.writers.spreadsheet import (
    CONTAINER_TYPES,
    FORMULA_PREFIXES,
    Row,
    convert_to_naive_times,
    sanitize_text,
    spool_rows,
)

MAX_SHEET_ROWS = 1_048_575  # below the header; further rows continue on another sheet
_MAX_COLUMNS = 16_384
_MAX_EXACT_INTEGER = 10**15 - 1  # Excel keeps 15 significant digits
_MIN_DATE = datetime(1900, 3, 1)  # Excel has no earlier dates, or counts them wrongly
_WIDTH_SAMPLE_ROWS = 100
_MIN_COLUMN_WIDTH, _MAX_COLUMN_WIDTH = 8, 70  # characters
_CREATOR = "rmir"
# In a cell, _x0041_ is the escape sequence for "A", and _x005F_ is that for the underscore.
_ESCAPE_SEQUENCE_START = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")


def write_workbook(rows: Iterable[Row], file: BinaryIO, leading_columns: Sequence[str]) -> None:
    """Write `rows` to `file` as a workbook, with `leading_columns` first."""
    workbook = Workbook(write_only=True)
    workbook.properties.creator = _CREATOR
    with spool_rows(map(_escape_row, rows), file, leading_columns) as (columns, spooled_rows):
        if len(columns) > _MAX_COLUMNS:
            raise RmirError(
                f"A worksheet has at most {_MAX_COLUMNS:,} columns, and the rows have "
                f"{len(columns):,} fields. Write a .jsonl file instead."
            )
        _write_sheet(workbook, columns, islice(spooled_rows, MAX_SHEET_ROWS))
        for row in spooled_rows:
            _write_sheet(workbook, columns, chain([row], islice(spooled_rows, MAX_SHEET_ROWS - 1)))
    workbook.save(file)


def is_unmodified_output(path: Path) -> bool:
    """Return whether rmir wrote the workbook `path`, and no spreadsheet program saved it since."""
    try:
        with ZipFile(path) as archive, archive.open("docProps/core.xml") as file:
            properties = file.read(1 << 16)
    except BadZipFile, KeyError:
        return False
    return (
        f">{_CREATOR}</dc:creator>".encode() in properties and b"lastModifiedBy" not in properties
    )


def _write_sheet(workbook: Workbook, columns: Sequence[str], rows: Iterator[Row]) -> None:
    sheet = workbook.create_sheet(f"Sheet{len(workbook.worksheets) + 1}")
    sample = list(islice(rows, _WIDTH_SAMPLE_ROWS))
    for number, name in enumerate(columns, 1):
        length = max(len(str(value)) for value in [name, *(row.get(name) for row in sample)])
        width = min(max(length + 3, _MIN_COLUMN_WIDTH), _MAX_COLUMN_WIDTH)
        sheet.column_dimensions[get_column_letter(number)].width = width
    sheet.freeze_panes = "A2"
    header = [_create_text_cell(sheet, name) for name in columns]
    for cell in header:
        cell.font = Font(name="Calibri", size=11, bold=True)
    sheet.append(header)
    row_count = 0
    for row in map(convert_to_naive_times, chain(sample, rows)):
        sheet.append([_convert_value(sheet, row.get(name)) for name in columns])
        row_count += 1
    if columns:
        sheet.auto_filter.ref = f"A1:{get_column_letter(len(columns))}{row_count + 1}"


def _escape_row(row: Row) -> Row:
    """Return `row` with containers as JSON, and all text valid in a cell."""

    def escape_value(value: Any) -> Any:
        if isinstance(value, CONTAINER_TYPES):
            value = msgspec.json.encode(value).decode()
        if isinstance(value, str):
            text = sanitize_text(value)
            return _ESCAPE_SEQUENCE_START.sub("_x005F_", text) if "_x" in text else text
        return value

    return {escape_value(name): escape_value(value) for name, value in row.items()}


def _convert_value(sheet: Any, value: object) -> object:
    """Return what openpyxl must receive to store `value` in `sheet` without changing it."""
    match value:
        case "":
            return None
        case str() if value[0] in FORMULA_PREFIXES or value[0] == "#":
            return _create_text_cell(sheet, value)
        case int() if abs(value) > _MAX_EXACT_INTEGER:
            return str(value)
        case datetime() if value < _MIN_DATE:
            return value.isoformat(" ")
    return value


def _create_text_cell(sheet: Any, text: str) -> Any:
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"
    cell.quotePrefix = text[:1] in FORMULA_PREFIXES  # it stays text when a user edits the cell
    return cell
