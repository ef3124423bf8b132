"""Extracts a story's fields from a row, according to a column mapping."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from rmir.readers import cells
from rmir.readers.cleaning import is_placeholder, may_need_cleaning
from rmir.readers.columns import ColumnMapping
from rmir.readers.options import STORY_FIELDS
from rmir.readers.rows import Row
from rmir.story import Story


class ExtractedFields(NamedTuple):
    story: Story  # without its time and `extra`; the title and text still contain markup
    raw_time: Any
    unmapped: Row
    columns: dict[str, str]  # field to column, where it is no top-level string in the first choice


type PlainExtractor = Callable[[Row], tuple[Story, Any, Row] | None]


def create_plain_extractor(
    columns: Collection[str], mapping: ColumnMapping, *, has_text_cells: bool
) -> PlainExtractor | None:
    """Specialize `extract_fields` for rows with `columns`, or return None if `mapping` is nested.

    The function returns (story, raw time, unmapped columns). It returns None unless the row is
    plain: each field is a string in its first candidate, and none needs cleaning.
    """
    first_columns = {field: candidates[0] for field, candidates in mapping.items()}
    distinct_columns = {
        column for column in first_columns.values() if column in columns and "." not in column
    }
    if len(distinct_columns) < len(mapping):
        return None
    # An empty value in one of these selects the next candidate.
    required_columns = [
        column for field, column in first_columns.items() if column != field or field == "time"
    ]
    keys: list[Any] = [first_columns.get(field) for field in STORY_FIELDS]
    id_key, time_key, title_key, text_key, source_key, url_key, lang_key = keys

    def extract_plain_fields(row: Row) -> tuple[Story, Any, Row] | None:
        unmapped = row.copy()
        if has_text_cells:
            for field, column in first_columns.items():
                if type(cell := row[column]) is str:
                    unmapped[column] = _parse_text_cell(cell, field)
        for column in required_columns:
            if not unmapped[column]:
                return None
        story_id, title = unmapped.pop(id_key, ""), unmapped.pop(title_key, "")
        text, source = unmapped.pop(text_key, ""), unmapped.pop(source_key, "")
        url, lang = unmapped.pop(url_key, ""), unmapped.pop(lang_key, "")
        if not (
            type(story_id) is type(title) is type(text) is str
            and type(source) is type(url) is type(lang) is str
        ):
            return None
        if (
            may_need_cleaning(title)
            or may_need_cleaning(text)
            or "://" in source
            or "+" in story_id  # may be a rounded number
            or is_placeholder(title, text, url)
        ):
            return None
        story = Story(story_id, None, title, text, source, url, cells.normalize_language_code(lang))
        return story, unmapped.pop(time_key, None), unmapped

    return extract_plain_fields


def extract_fields(row: Row, mapping: ColumnMapping, *, has_text_cells: bool) -> ExtractedFields:
    """Split `row` into story fields and unmapped columns. Raises `BadRowError`.

    With `has_text_cells`, cells are stripped and may contain list or dict literals.
    """
    unmapped = row.copy()
    story, raw_time, columns = Story(""), None, {}
    for field, candidates in mapping.items():
        value = unmapped.get(column := candidates[0])
        if has_text_cells and type(value) is str:
            value = unmapped[column] = _parse_text_cell(value, field)
        # Fast path for strings. "" in the field's canonical column has no fallback.
        if type(value) is str and (value or column == field):
            del unmapped[column]
        elif result := _pop_field_value(unmapped, field, candidates, has_text_cells):
            columns[field], value = result
        else:
            value = None
        if field == "time":
            raw_time = value
        elif value:
            setattr(story, field, value)
    if is_placeholder(story.title, story.text, story.url):
        unmapped.setdefault("placeholder", story.title or story.text)
        story.title = story.text = ""
    story.lang = cells.normalize_language_code(story.lang)
    return ExtractedFields(story, raw_time, unmapped, columns)


def _pop_field_value(
    row: Row, field: str, candidates: list[str], has_text_cells: bool
) -> tuple[str, Any] | None:
    """Return (column, value) for `field` from the first non-empty column in `candidates`.

    That column and the first candidate are removed from `row`.
    """
    for column in candidates:
        value = row[column] if column in row else cells.get_nested_value(row, column)
        if field != "time":
            if has_text_cells and type(value) is str:
                value = _parse_text_cell(value, field)
            value = cells.extract_field_text(field, value, column)
        has_value = value is not None and value != ""
        if has_value or column == candidates[0]:
            cells.remove_nested_value(row, column)
        if has_value:
            return column, value
    return None


def _parse_text_cell(text: str, field: str) -> Any:
    text = (text.replace("\r\n", "\n") if "\r" in text else text).strip()
    is_literal = text and text[0] in "[{" and field not in ("id", "time")
    return cells.parse_container_literal(text) if is_literal else text
