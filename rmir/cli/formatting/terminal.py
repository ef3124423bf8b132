"""Terminal output primitives. They strip control characters and never parse text as markup."""

import sys
from collections.abc import Iterator

lazy from rich.console import Console, Group, RenderableType
lazy from rich.padding import Padding
lazy from rich.table import Table
lazy from rich.text import Text

from rmir.utils.control_characters import replace_control_characters

_MIN_TABLE_WIDTH = 60  # columns; a narrower table would truncate ids


def print_message(message: str) -> None:
    """Write `message` to standard error, which keeps it separate from the results."""
    sys.stderr.write(replace_control_characters(message, keep="\n") + "\n")


def print_renderables(*renderables: RenderableType) -> None:
    """Write `renderables` to standard output, separated by blank lines."""
    console = Console(highlight=False, markup=False, emoji=False)
    is_narrow = console.width < _MIN_TABLE_WIDTH
    with console.capture() as capture:
        for renderable in renderables:
            console.print(_stack_tables(renderable) if is_narrow else renderable)
            console.print()
    # Strip the trailing spaces with which tables pad their lines.
    output = "".join(f"{line.rstrip()}\n" for line in capture.get().rstrip().split("\n"))
    sys.stdout.write(output.encode(console.encoding, "replace").decode(console.encoding))
    sys.stdout.flush()


def format_line(text: str, style: str = "", max_width: int = 200) -> Text:
    """Sanitize `text` into a single line in `style`, truncated to `max_width` columns."""
    line = Text(" ".join(replace_control_characters(text[: 4 * max_width]).split()), style)
    line.truncate(max_width, overflow="ellipsis")
    return line


def format_paragraphs(text: str) -> Text:
    """Sanitize `text`, preserving its newlines."""
    return Text(replace_control_characters(text, keep="\n"))


def format_count(count: int, noun: str) -> str:
    """Format `count` with the pluralized `noun`, such as "1 story" or "2,000 stories"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun[:-1]}ies" if noun.endswith("y") else f"{count:,} {noun}s"


def _stack_tables(renderable: RenderableType) -> RenderableType:
    """Lay out each table row in `renderable` vertically, indented under its first cell."""
    if isinstance(renderable, Group):
        return Group(*map(_stack_tables, renderable.renderables))
    if isinstance(renderable, Table) and renderable.show_header:
        return Group(*_stack_rows(renderable))
    return renderable


def _stack_rows(table: Table) -> Iterator[RenderableType]:
    if table.title:
        yield table.title
    headers = [str(column.header) for column in table.columns]
    for row in zip(*(column.cells for column in table.columns), strict=True):
        first_cell, *remaining_cells = map(_label_cell, headers, row, strict=True)
        yield first_cell
        yield Padding(Group(*remaining_cells), (0, 0, 0, 2))


def _label_cell(header: str, cell: RenderableType) -> RenderableType:
    if header and isinstance(cell, str | Text):
        return Text.assemble((f"{header}: ", "dim"), cell)
    return cell
