"""Rows for spreadsheet applications: the steps that all formats share, and the CSV writer."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import TextIOWrapper
from itertools import batched
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import msgspec

from rmir.utils.control_characters import replace_control_characters
from rmir.utils.row_times import parse_row_times

type Row = dict[str, Any]

# Spreadsheets in Chinese or Japanese locales also accept the full-width forms.
FORMULA_PREFIXES = frozenset("=+-@＝＋－＠")
_CELL_WHITESPACE = "\t\n\r"  # CSV has no escape syntax for the other control characters
# An Excel cell stores 32,767 UTF-16 code units; the excess overflows unescaped into new rows.
_MAX_CELL_UNITS = 32_000
CONTAINER_TYPES = list, dict

_encode_json = msgspec.json.Encoder().encode


def write_csv(rows: Iterable[Row], file: BinaryIO, leading_columns: Sequence[str]) -> None:
    """Write `rows` to `file` as CSV, with `leading_columns` first and formulas escaped."""
    # Without the byte order mark, Excel reads UTF-8 as the local code page.
    with (
        spool_rows(rows, file, leading_columns) as (columns, spooled_rows),
        TextIOWrapper(file, encoding="utf-8-sig", newline="") as text,
    ):
        writer = csv.writer(text)
        writer.writerow(map(_sanitize_cell, columns))
        writer.writerows(map(_sanitize_cell, map(row.get, columns)) for row in spooled_rows)


@contextmanager
def spool_rows(
    rows: Iterable[Row], file: BinaryIO, leading_columns: Sequence[str]
) -> Iterator[tuple[list[str], Iterator[Row]]]:
    """Yield the columns of `rows`, and the rows with overlong values split, for the output `file`.

    The `leading_columns` that occur come first, then all others in order of appearance.
    """
    # The header depends on all rows, so they are spooled to disk first. The spool file is in
    # the output directory, because the system's temporary directory may be memory-backed.
    with TemporaryFile(dir=Path(file.name).parent) as spool:
        seen_columns: Row = {}
        for batch in batched(map(_split_long_cells, rows), 1000, strict=False):
            for row in batch:
                seen_columns.update(row)
            spool.write(msgspec.json.encode(batch) + b"\n")
        columns = [name for name in leading_columns if name in seen_columns or not seen_columns]
        columns += [name for name in seen_columns if name not in leading_columns]
        spool.seek(0)
        yield columns, (row for line in spool for row in msgspec.json.decode(line))


def convert_to_naive_times(row: Row) -> Row:
    """Return `row` with its ISO 8601 times as naive datetimes, since Excel has no time zones."""
    return row | {name: time.replace(tzinfo=None) for name, time in parse_row_times(row).items()}


def sanitize_text(text: str) -> str:
    """Replace the characters of `text` that a terminal would interpret, or that XML forbids."""
    if text.isprintable():
        return text
    text = replace_control_characters(text, keep=_CELL_WHITESPACE)
    return text.replace("\ufffe", " ").replace("\uffff", " ")


def _split_long_cells(row: Row) -> Row:
    """Continue each overlong value of `row` in extra columns: "text (2)" and so on."""
    split_row = row
    for name, value in row.items():
        text = _encode_json(value).decode() if isinstance(value, CONTAINER_TYPES) else value
        if not isinstance(text, str) or len(text) <= _MAX_CELL_UNITS // 2:
            continue
        unit_count = len(text.encode("utf-16-le")) // 2
        if unit_count > _MAX_CELL_UNITS:
            chunk_length = _MAX_CELL_UNITS if unit_count == len(text) else _MAX_CELL_UNITS // 2
            split_row = split_row | {name: text[:chunk_length]}
            for chunk_number, start in enumerate(range(chunk_length, len(text), chunk_length), 2):
                column = f"{name} ({chunk_number})"
                while column in split_row:
                    column += "_"
                split_row[column] = text[start : start + chunk_length]
    return split_row


def _sanitize_cell(value: object) -> object:
    """Return `value` as cell text, without control characters and with formulas escaped."""
    if value is None:
        return None
    if not isinstance(value, str):
        text = _encode_json(value).decode()
        return text if text.isprintable() else replace_control_characters(text)
    text = sanitize_text(value)
    return f"'{text}" if text.lstrip()[:1] in FORMULA_PREFIXES else text
