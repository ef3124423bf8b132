"""Streaming JSON parser for an array of rows, rows nested under keys, or a single story."""

from codecs import BOM_UTF8, getincrementaldecoder
from collections.abc import Generator, Iterator, Mapping
from decimal import Decimal
from typing import Any

import ijson

from rmir.readers.columns import has_story_content, map_columns
from rmir.readers.decoding import format_decode_message
from rmir.readers.formats.json_lines import read_utf8_lines
from rmir.readers.limits import (
    MAX_COLUMNS,
    MAX_NESTING_DEPTH,
    MAX_ROW_BYTES,
    NESTING_DEPTH_MESSAGE,
    ROW_SIZE_MESSAGE,
)
from rmir.readers.rows import AnnotatedRow, BadRowError, Row, Rows, create_row_error
from rmir.readers.streams import PeekableStream, UnreadableError

_CHUNK_BYTES = 1 << 18
_ROW_KEYS = frozenset(
    {"articles", "items", "entries", "stories", "news", "posts", "docs", "documents"}
    | {"data", "results", "records", "rows", "list", "weibo", "statuses"}
)

type _RowGenerator = Generator[tuple[int, Row | BadRowError], None, Any]


def read_json_rows(
    stream: PeekableStream, encoding: str, location_prefix: str, fields: Mapping[str, str]
) -> Rows:
    """Yield the rows of the JSON document in `stream`, decoded as `encoding`.

    `location_prefix` is for error messages, and `fields` is the requested column mapping.
    """
    parser = _DocumentParser(read_utf8_lines(stream, encoding, _CHUNK_BYTES), fields)
    try:
        yield from parser.parse_rows()
    except UnicodeDecodeError:
        raise create_row_error(
            location_prefix, parser.line_number, format_decode_message(encoding)
        ) from None
    except UnreadableError as error:
        raise create_row_error(location_prefix, parser.line_number, error) from None
    except (ijson.JSONError, ArithmeticError, ValueError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        next_step = "Repair it, or export it again."
        if "NaN" in str(error):  # the parser's message quotes the text around the error
            next_step = "JSON has no NaN. Write null instead, as DataFrame.to_json does."
        raise create_row_error(
            location_prefix, parser.line_number, f"not valid JSON ({cause}). {next_step}"
        ) from None


class _DocumentParser:
    """Builds rows from ijson events over UTF-8 `chunks`, using the column mapping `fields`."""

    def __init__(self, chunks: Iterator[bytes], fields: Mapping[str, str]) -> None:
        self.line_number = 1
        self._fields = fields
        self._events = self._parse_events(chunks)
        self._buffered_bytes = 0  # bytes read since the last row
        self._row_array_count = 0  # arrays that were parsed as rows

    def parse_rows(self) -> Rows:
        for event, value in self._events:
            line_number, row_array_count = self.line_number, self._row_array_count
            if event == "start_array":
                yield from self._parse_row_array(self._parse_next_item(1), 1, None, None)
            elif event != "start_map":
                yield line_number, _validate_row(value)
            else:
                members = yield from self._parse_envelope(1)
                if row_array_count == self._row_array_count:
                    yield from ((line_number, row) for row in self._extract_rows(members))
            self._buffered_bytes = 0

    def _parse_events(self, chunks: Iterator[bytes]) -> Iterator[tuple[str, Any]]:
        """Yield the ijson events in `chunks`. ijson reports no positions, so lines are counted."""
        events = ijson.sendable_list()
        parser = ijson.basic_parse_coro(events, multiple_values=True)
        validate_utf8 = getincrementaldecoder("utf-8")().decode
        is_line_start = True
        for chunk in chunks:
            self._buffered_bytes += len(chunk)
            if self._buffered_bytes > MAX_ROW_BYTES + _CHUNK_BYTES:
                raise UnreadableError(ROW_SIZE_MESSAGE)
            if chunk == b"\n" and is_line_start:  # A blank line produces no event.
                self.line_number += 1
                continue
            validate_utf8(chunk)
            if chunk := chunk.removeprefix(BOM_UTF8):
                parser.send(chunk)
            yield from events
            events.clear()
            self.line_number += (is_line_start := chunk.endswith(b"\n"))
        parser.close()
        yield from events

    def _parse_value(self, event: str, value: Any, depth: int) -> Any:
        """Build the value that starts with (`event`, `value`), at nesting level `depth`."""
        if depth > MAX_NESTING_DEPTH:
            raise UnreadableError(NESTING_DEPTH_MESSAGE)
        if event == "start_map":
            return {
                key: self._parse_value(*next(self._events), depth + 1) for key in self._iter_keys()
            }
        if event == "start_array":
            return [item for _, item in iter(lambda: self._parse_next_item(depth), None)]
        return float(value) if type(value) is Decimal else value

    def _iter_keys(self) -> Iterator[str]:
        for event, key in self._events:
            if event == "end_map":
                return
            yield key

    def _parse_next_item(self, depth: int) -> tuple[int, Any] | None:
        """Return (line number, item) for the next array item at `depth`, or None at the end."""
        event, value = next(self._events)
        return (
            None
            if event == "end_array"
            else (self.line_number, self._parse_value(event, value, depth + 1))
        )

    def _parse_row_array(
        self, item: tuple[int, Any] | None, depth: int, key: str | None, publisher: Any
    ) -> _RowGenerator:
        """Yield `item` and the remaining items of the array under `key`, at `depth`, as rows.

        `publisher` is the source of rows that have none.
        """
        self._row_array_count += 1
        while item:
            self._buffered_bytes = 0
            line_number, row = item
            if key and isinstance(row, dict) and "publishing_date" in row:
                row.setdefault("publisher", key)  # fundus groups articles by publisher
            if publisher and isinstance(row, dict) and "source" not in map_columns(row, {}):
                row = AnnotatedRow(row | {"source": publisher}, row)
            yield line_number, _validate_row(row)
            item = self._parse_next_item(depth)

    def _parse_envelope(self, depth: int) -> _RowGenerator:
        """Yield the rows nested in the object at `depth`, and return its remaining members."""
        if depth > MAX_NESTING_DEPTH:
            raise UnreadableError(NESTING_DEPTH_MESSAGE)
        members: Row = {}
        is_article = False  # An article's lists, such as its comments, are not rows.
        for key in self._iter_keys():
            event, value = next(self._events)
            if is_article or event not in ("start_map", "start_array"):
                members[key] = self._parse_value(event, value, depth + 1)
                is_article = is_article or (event == "string" and self._is_text_key(key))
            elif event == "start_map":
                members[key] = yield from self._parse_envelope(depth + 1)
            elif self._is_row_array(key, first_item := self._parse_next_item(depth + 1)):
                publisher = None if "source" in self._fields else _find_publisher(members)
                yield from self._parse_row_array(first_item, depth + 1, key, publisher)
            else:
                remaining_items = iter(lambda: self._parse_next_item(depth + 1), None)
                members[key] = (
                    [item for _, item in (first_item, *remaining_items)] if first_item else []
                )
        return members

    def _is_text_key(self, key: str) -> bool:
        return key != "description" and key in map_columns([key], self._fields).get("text", ())

    def _is_row_array(self, key: str, first_item: tuple[int, Any] | None) -> bool:
        """Return whether the array under `key`, which starts with `first_item`, contains rows."""
        if first_item is None:
            return key.lower() in _ROW_KEYS
        if not isinstance(first_item[1], dict):
            return False
        mapping = map_columns(first_item[1], self._fields)
        return key.lower() in _ROW_KEYS or {"title", "text", "time"} <= mapping.keys()

    def _extract_rows(self, members: Row) -> list[Row | BadRowError]:
        """Return the rows in `members`, an object whose layout is known only after parsing."""
        values = list(members.values())
        if isinstance(members.get("columns"), list) and isinstance(members.get("data"), list):
            return [_build_row(members["columns"], cells) for cells in members["data"]]
        if len(members) <= MAX_COLUMNS and has_story_content(map_columns(members, self._fields)):
            if all(
                isinstance(value, dict) and value.keys() == values[0].keys() for value in values
            ):
                # pandas's default layout is column-oriented.
                return [{name: members[name][index] for name in members} for index in values[0]]
            return [members]
        if all(isinstance(value, dict) for value in values):
            return [row for value in values for row in self._extract_rows(value)]
        object_lists = [
            value
            for value in values
            if isinstance(value, list) and value and isinstance(value[0], dict)
        ]
        return [_validate_row(item) for items in object_lists for item in items] or [members]


def _find_publisher(envelope: Row) -> str | None:
    """Return the publisher that `envelope` names for its rows, as a converted feed does."""
    is_json_feed = "jsonfeed.org" in str(envelope.get("version"))
    values = [envelope[key] for key in map_columns(envelope, {}).get("source", ())]
    for value in (*values, envelope if is_json_feed else envelope.get("feed")):
        name = value.get("name") or value.get("title") if isinstance(value, dict) else value
        if name and isinstance(name, str):
            return name
    return None


def _build_row(columns: list[Any], cells: Any) -> Row | BadRowError:
    if isinstance(cells, list) and len(cells) == len(columns):
        return dict(zip(map(str, columns), cells, strict=True))
    return BadRowError("the row does not have one cell per column. Correct it.", cells)


def _validate_row(value: Any) -> Row | BadRowError:
    if isinstance(value, dict):
        return value
    return BadRowError(
        f'{value!r:.60} is not a JSON object. Write a story as {{"text": "..."}}.', value
    )
