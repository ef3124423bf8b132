"""Output of `rmir search`, with the matches highlighted."""

import sys
from collections.abc import Sequence

from rich.console import Group
from rich.padding import Padding
from rich.text import Text

from rmir.cli.formatting.terminal import format_count, format_line, format_paragraphs
from rmir.search.results import Hit
from rmir.utils.timestamps import format_timestamp

_MAX_NAME_LENGTH = 300  # characters


def format_hit(hit: Hit) -> Group:
    details = [format_timestamp(hit.time, include_time=True) if hit.time else "undated"]
    if hit.kind == "story":
        details += filter(None, (hit.source, hit.event, hit.topic))
    else:
        details += [format_count(hit.size, "story"), f"best match {hit.story}"]
    if hit.coverage < 1:
        details.append("some of the words" if hit.coverage else "related words")
    name = _highlight_spans(hit.name[:_MAX_NAME_LENGTH], hit.name_marks)
    detail_lines = [format_line(" | ".join(details), "dim")]
    if hit.passage:
        detail_lines.append(_highlight_spans(hit.passage, hit.passage_marks))
    return Group(
        Text.assemble(format_line(hit.id, "cyan", max_width=1000), "  ", name),
        Padding(Group(*detail_lines), (0, 0, 0, 4)),
    )


def _highlight_spans(text: str, spans: Sequence[tuple[int, int]]) -> Text:
    """Highlight the `(start, end)` character `spans` of `text`."""
    # A file or pipe has no colors, so brackets delimit the matches there.
    opening, closing = ("", "") if sys.stdout.isatty() else ("[", "]")
    text = text.replace("\n", " ")
    highlighted, offset = Text(), 0
    for start, end in spans:
        if end <= len(text):
            highlighted.append(format_paragraphs(text[offset:start]))
            highlighted.append(
                f"{opening}{format_paragraphs(text[start:end])}{closing}", "bold yellow"
            )
            offset = end
    return highlighted.append(format_paragraphs(text[offset:]))
