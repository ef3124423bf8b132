"""Extracts story field values from cells: nested objects, lists, literals and URLs."""

import re
import warnings
from contextlib import suppress
from typing import Any
lazy import ast

import msgspec

from rmir.readers.rows import coerce_text

# Keys that contain text in feeds, content management systems and fundus sections.
_TEXT_KEYS = ("value", "rendered", "text", "summary", "sections", "headline", "paragraphs")
_HEADLINE_KEYS = ("main", "default", "basic", "title")
_NAME_KEYS = ("name", "title", "href", "url", "id", "value")
_LANGUAGE_CODES = {
    **dict.fromkeys(("english", "eng", "英文", "英语"), "en"),
    **dict.fromkeys(("chinese", "zho", "chi", "cmn", "中文", "汉语"), "zh"),
}
_CONTAINER_LITERAL = re.compile(r"""[\[{]\s*["'{].*[\]}]|\[\]""", re.DOTALL)
_MAX_LITERAL_LENGTH = 1_000_000  # characters
_MAX_EXACT_FLOAT = 2**53
_HOST = re.compile(r"//([^/?#]+)")


def extract_field_text(field: str, value: object, column: str) -> str:
    """Flatten the cell `value` to a string for the story `field`.

    A title or text joins all list items; other fields use the first. `column` is the column name
    for error messages.
    """
    if field in ("text", "title"):
        if isinstance(value, dict) and any(key in value for key in _TEXT_KEYS):
            value = [value[key] for key in _TEXT_KEYS if key in value]
        elif isinstance(value, dict):
            value = _select_text_member(value)
        if isinstance(value, list):
            parts = (extract_field_text(field, item, column) for item in value)
            return ("\n\n" if field == "text" else " ").join(filter(str.strip, parts))
        if isinstance(value, float):
            return str(value).removesuffix(".0")
    elif field == "id":
        if isinstance(value, float) and abs(value) > _MAX_EXACT_FLOAT:
            return f"{value:E}"  # Its last digits are lost, as in a spreadsheet.
    else:
        if isinstance(value, list):
            return extract_field_text(field, value[0], column) if value else ""
        if isinstance(value, dict):
            return extract_field_text(
                field, next(filter(None, map(value.get, _NAME_KEYS)), None), column
            )
    return coerce_text(value, column)


def _select_text_member(members: dict[str, Any]) -> Any:
    """Return the main member of a headline or text object, or `members` if none stands out."""
    if not members or members.keys() & _HEADLINE_KEYS:
        return next(filter(None, map(members.get, _HEADLINE_KEYS)), None)
    phrases = [value for value in members.values() if isinstance(value, str) and len(value) > 8]
    return phrases[0] if len(phrases) == 1 else members


def extract_host(url: str) -> str:
    """Return the host of `url`, or "". Unlike `urlsplit`, this never raises and keeps case."""
    return match[1] if (match := _HOST.search(url)) else ""


def normalize_language_code(name: str) -> str:
    """Return "en" or "zh" if `name` is a name of that language, or else `name` unchanged."""
    return _LANGUAGE_CODES.get(name.lower(), name)


def parse_container_literal(cell: str) -> Any:
    """Parse `cell` as a JSON or Python list or dict literal. Return other text unchanged."""
    if len(cell) > _MAX_LITERAL_LENGTH or not _CONTAINER_LITERAL.fullmatch(cell):
        return cell
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(cell)
    parse_errors = ValueError, SyntaxError, TypeError, RecursionError, MemoryError
    with suppress(*parse_errors), warnings.catch_warnings(action="ignore"):
        return msgspec.json.decode(msgspec.json.encode(ast.literal_eval(cell)))
    return cell


def get_nested_value(value: Any, path: str) -> Any:
    """Return the value at the dotted `path` in `value`, or None. Lists are mapped over.

    A dot in `path` either separates nesting levels or is part of a key.
    """
    if isinstance(value, list):
        return [
            result for item in value if (result := get_nested_value(item, path)) is not None
        ] or None
    if not isinstance(value, dict):
        return None
    if path in value:
        return value[path]
    candidates = (
        get_nested_value(value[key], path[len(key) + 1 :])
        for key in value
        if path.startswith(f"{key}.")
    )
    return next((result for result in candidates if result is not None), None)


def remove_nested_value(row: dict[str, Any], path: str) -> None:
    """Delete the dotted `path` from `row`, along with parents that become empty.

    `row` is modified in place. Nested objects are replaced with copies.
    """
    row.pop(path, None)
    for key, child in list(row.items()):
        if isinstance(child, dict) and path.startswith(f"{key}."):
            child = row[key] = child.copy()
            remove_nested_value(child, path[len(key) + 1 :])
            if not child:
                del row[key]
