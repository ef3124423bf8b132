"""Reads a row as the release with store format 1 did.

A derived id hashes the story as it was read, so an improvement to a reader changes it. Repeating
the earlier reading finds the stored story when its file is added again.
"""

import re

from rmir.readers.cleaning import TAG_NAMES, clean_text, extract_html_text
from rmir.readers.columns import ColumnMapping, has_story_content
from rmir.readers.extraction import extract_fields
from rmir.readers.rows import BadRowError, Row
from rmir.readers.story_ids import compute_row_id, may_be_row_number
from rmir.readers.timestamps import TimestampParser
from rmir.story import Story

_HTML_MARKUP = re.compile(
    rf"<(?:(?i:/(?:{TAG_NAMES})\s*>|(?:{TAG_NAMES})\s+[\w:-]+=|br\s*/>|!doctype html)"
    r"|(?:br|p|li|hr|div|script|style)>|(?<=[^ (]<)BR>|!--)"
)


def read_format_1_story(
    row: Row, mapping: ColumnMapping, timestamp_parser: TimestampParser, *, has_text_cells: bool
) -> tuple[Story, list[str]] | None:
    """Return the story in `row` and the ids it may be stored under, or None if it was refused.

    `mapping` is from `map_format_1_columns`, and `has_text_cells` is as in `extract_fields`.
    """
    if not has_story_content(mapping):
        return None
    try:
        story, raw_time, unmapped, _ = extract_fields(row, mapping, has_text_cells=has_text_cells)
    except BadRowError:
        return None
    story.title = clean_text(story.title, _convert_html)
    story.text = clean_text(story.text, _convert_html)
    story.time = timestamp_parser.parse_format_1_value(raw_time)
    return story, list_format_1_ids(story, unmapped)


def list_format_1_ids(story: Story, unmapped: Row) -> list[str]:
    """Return the ids under which `story`, with its `unmapped` columns, may be stored."""
    if not story.id:
        return [compute_row_id(story, unmapped)]
    if may_be_row_number(story.id):
        return [f"{story.id}-{compute_row_id(story, unmapped)}", story.id]
    return [story.id]


def _convert_html(text: str) -> str | None:
    return extract_html_text(text) if _HTML_MARKUP.search(text) else None
