"""Row types that all format parsers yield, row-level errors, and the rejected-rows file."""

import os
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from rmir.errors import InputError

type Row = dict[str, Any]  # JSON values by column name; None is a missing value
type Rows = Iterable[tuple[int, Row | BadRowError]]  # (line or row number, row)
type LocatedRow = tuple[str, int, Row]  # (location prefix, row number, row)

UNPAIRED_SURROGATE_MESSAGE = (
    "the row contains an unpaired surrogate (U+D800 to U+DFFF), as when text is truncated "
    "inside an emoji. Remove the surrogate."
)


class AnnotatedRow(dict[str, Any]):
    """The row `cells`, with what is needed to recognize its story under another id.

    `format_1_row` is the row as the format 1 release parsed it. `has_unstable_id` is set if another
    version of the source may have had no usable id for the story.
    """

    def __init__(self, cells: Row, format_1_row: Row, *, has_unstable_id: bool = False) -> None:
        super().__init__(cells)
        self.format_1_row = format_1_row
        self.has_unstable_id = has_unstable_id


class Source(NamedTuple):
    """Rows that share their columns: a file, a sheet, a DataFrame or consecutive dicts."""

    name: str
    location_prefix: str  # precedes the row number in messages, as in "news.csv, line"
    rows: Rows
    has_text_cells: bool = False  # if true, cells may contain list or dict literals


class BadRowError(Exception):
    """An invalid row. `cause` describes the error and the next step; `row` is the raw input.

    A parser that can continue after the row yields this error instead of the row.
    `create_row_error` adds the location.
    """

    def __init__(self, cause: str, row: object = None) -> None:
        super().__init__(cause)
        self.row = row


def create_row_error(location_prefix: str, row_number: int, cause: object) -> InputError:
    """Build an `InputError` for `cause` at the location `location_prefix` `row_number`."""
    return InputError(f"{location_prefix} {row_number}: {cause}")


def pop_text(row: Row, column: str) -> str:
    """Remove `column` from `row` and return its value as a string, empty if it is absent."""
    return coerce_text(row.pop(column, ""), column)


def coerce_text(value: object, column: str) -> str:
    """Convert `value`, a string, integer or None, to a string.

    Any other type raises a `BadRowError` that names `column`.
    """
    if type(value) is str:
        return value
    if value is None:
        return ""
    if type(value) is int:
        return str(value)
    # pandas converts an integer column to float if it has a missing value.
    if type(value) is float and value.is_integer() and abs(value) <= 2**53:
        return str(int(value))
    raise BadRowError(f"{column!r} is {value!r:.60}, which is not text. Use a string or null.")


class RejectedRowWriter:
    """Appends skipped rows to a JSON Lines file, which is created on the first write.

    If `requested_path` exists, a numeric suffix is added, so that no file is overwritten.
    """

    def __init__(self, requested_path: str | os.PathLike[str]) -> None:
        self._requested_path = Path(requested_path)
        self.path: Path | None = None
        self.row_count = 0

    def write_row(self, location: str, error: BadRowError) -> None:
        """Append the `location`, cause and raw row of `error` as one JSON object."""
        record = {"place": location.encode(errors="backslashreplace").decode(), "cause": str(error)}
        try:
            line = msgspec.json.encode(record | {"row": error.row})
        except TypeError, ValueError, RecursionError:
            line = msgspec.json.encode(record | {"row": None})
        try:
            self.path = self.path or self._create_file()
            with self.path.open("ab") as file:
                file.write(line + b"\n")
        except OSError as write_error:
            raise InputError(
                f"Cannot write the rejected rows to {self._requested_path}: "
                f"{write_error.strerror}. Specify another path with --rejects."
            ) from None
        self.row_count += 1

    def _create_file(self) -> Path:
        numbered_paths = (
            self._requested_path.with_stem(f"{self._requested_path.stem}-{number}")
            for number in count(2)
        )
        path = self._requested_path
        while True:
            try:
                path.touch(exist_ok=False)
            except FileExistsError:
                path = next(numbered_paths)
            else:
                return path
