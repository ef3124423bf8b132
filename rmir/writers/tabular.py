"""Results as tables: a pandas DataFrame, an Excel file, and HTML in a notebook."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any
lazy import html

lazy import msgspec
lazy import pandas as pd

lazy from rmir.utils.optional_dependencies import require_extra
lazy from rmir.writers.output import PathName, validate_output_path, write_rows
lazy from rmir.writers.spreadsheet import Row, convert_to_naive_times, sanitize_text

_MAX_HTML_ROWS = 50
_MAX_HTML_CELL_LENGTH = 200  # characters


class Tabular:
    """A mixin for an iterable of dicts or dataclasses, each of which is a row."""

    if TYPE_CHECKING:

        def __iter__(self) -> Iterator[Any]: ...

    def to_pandas(self) -> pd.DataFrame:
        """Return a DataFrame that Excel accepts: times have no zone, text no control characters."""
        require_extra("pandas", "A DataFrame")
        return pd.DataFrame(map(_build_frame_row, self))

    def to_excel(self, out: PathName) -> None:
        """Write the .xlsx file `out`. Unlike with pandas, no text becomes a formula."""
        validate_output_path(out, formats=(".xlsx",))
        write_rows(map(_to_row, self), out, ())

    def _repr_html_(self) -> str:
        rows = list(map(_build_frame_row, islice(self, _MAX_HTML_ROWS + 1)))
        columns = dict.fromkeys(name for row in rows for name in row)
        header = "".join(_format_html_cell("th", name) for name in columns)
        body = "".join(
            f"<tr>{''.join(_format_html_cell('td', row.get(name)) for name in columns)}</tr>"
            for row in rows[:_MAX_HTML_ROWS]
        )
        footer = f"<p>The first {_MAX_HTML_ROWS} rows.</p>" if rows[_MAX_HTML_ROWS:] else ""
        # The classes stop MathJax from typesetting the text between two dollar signs.
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><thead><tr>{header}</tr></thead>'
            f"<tbody>{body}</tbody></table>{footer if rows else '<p>No rows.</p>'}"
        )


class ResultList[T](list[T], Tabular):
    """A list of results that is also a table."""


def _to_row(item: object) -> Row:
    """Convert `item` to a row. A dataclass's lists of words become comma-separated text."""
    if isinstance(item, dict):
        return item
    return {
        name: ", ".join(value)
        if isinstance(value, list) and all(isinstance(word, str) for word in value)
        else value
        for name, value in msgspec.to_builtins(item).items()
    }


def _build_frame_row(item: object) -> Row:
    return {
        sanitize_text(name): sanitize_text(value) if isinstance(value, str) else value
        for name, value in convert_to_naive_times(_to_row(item)).items()
    }


def _format_html_cell(tag: str, value: object) -> str:
    text = "" if value is None else str(round(value, 4) if isinstance(value, float) else value)
    if len(text) > _MAX_HTML_CELL_LENGTH:
        text = f"{text[: _MAX_HTML_CELL_LENGTH - 1]}…"
    return f'<{tag} style="text-align:left">{html.escape(text)}</{tag}>'
