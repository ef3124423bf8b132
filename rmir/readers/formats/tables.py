"""Header detection and row construction, shared by the CSV and workbook parsers."""

from collections.abc import Mapping, Sequence
from typing import Any

from rmir.readers.columns import map_columns, score_header
from rmir.readers.limits import (
    COLUMN_COUNT_MESSAGE,
    MAX_COLUMN_NAME_LENGTH,
    MAX_COLUMNS,
    MAX_MISSING_CELL_RATIO,
    MISSING_CELL_ALLOWANCE,
    MISSING_CELL_MESSAGE,
)
from rmir.readers.rows import Row
from rmir.readers.streams import UnreadableError

HEADER_SEARCH_ROWS = 50  # rows


def find_header(rows: Sequence[Sequence[Any]], fields: Mapping[str, str]) -> tuple[int, int, int]:
    """Return (score, non-empty cell count, index) of the most likely header in `rows`.

    `fields` is the requested mapping from story fields to columns.
    """
    non_empty_rows = [[str(cell) for cell in row if str(cell).strip()] for row in rows]
    scores = [score_header(cells, fields) for cells in non_empty_rows]
    best_score = max(scores, default=0)
    ranks = [(score, len(cells)) for score, cells in zip(scores, non_empty_rows, strict=True)]
    if best_score:
        return *max(ranks), ranks.index(max(ranks))
    # Without a recognized column name, use the first row that has several cells.
    index = next((index for index, cells in enumerate(non_empty_rows) if len(cells) > 1), 0)
    return 0, len(non_empty_rows[index]) if non_empty_rows else 0, index


class Header:
    """Unique column names built from the header `cells`.

    A duplicate name raises `UnreadableError` if it maps to a story field under the requested
    mapping `fields`. Other duplicate or empty names get their column number.
    """

    def __init__(self, cells: Sequence[Any], fields: Mapping[str, str]) -> None:
        if len(cells) > MAX_COLUMNS:
            raise UnreadableError(COLUMN_COUNT_MESSAGE)
        self._cells = list(cells)
        self._missing_cell_budget = MISSING_CELL_ALLOWANCE
        names = [str(cell).strip() for cell in cells]
        if max(map(len, names), default=0) > MAX_COLUMN_NAME_LENGTH:
            raise UnreadableError(
                f"a column name exceeds the limit of {MAX_COLUMN_NAME_LENGTH:,} characters. Add a "
                "header row, such as title,text."
            )
        mapped_columns = {columns[0] for columns in map_columns(names, fields).values()}
        self.names: list[str] = []
        self._unnamed_columns: list[str] = []
        seen_names = set()
        for column_number, name in enumerate(names, 1):
            if name in seen_names and name in mapped_columns:
                raise UnreadableError(f"two columns are named {name!r}. Rename one.")
            self.names.append(
                f"{name or 'column'} {column_number}" if name in seen_names or not name else name
            )
            seen_names.add(name)
            if not name:
                self._unnamed_columns.append(self.names[-1])
        self._empty_row: Row = dict.fromkeys(self.names)

    def build_row(self, cells: list[Any]) -> Row | None:
        """Return `cells` as a row, or None for a blank row or a repeated header.

        Missing trailing cells are None.
        """
        if cells == self._cells or all(type(cell) is str and not cell.strip() for cell in cells):
            return None
        self._missing_cell_budget += (MAX_MISSING_CELL_RATIO + 1) * len(cells) - len(self.names)
        if self._missing_cell_budget < 0:
            raise UnreadableError(MISSING_CELL_MESSAGE)
        row = self._empty_row.copy()
        for name, cell in zip(self.names, cells, strict=False):
            if cell != "":
                row[name] = cell
        for name in self._unnamed_columns:
            if row[name] is None:
                del row[name]
        return row
