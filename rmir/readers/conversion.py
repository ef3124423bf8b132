"""Converts rows of any format to stories."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from operator import attrgetter
from typing import Any

import msgspec

from rmir.readers import story_ids
from rmir.readers.cells import extract_host
from rmir.readers.cleaning import clean_text
from rmir.readers.column_inference import (
    SAMPLE_ROW_COUNT,
    InferredColumns,
    infer_columns,
    needs_sample,
)
from rmir.readers.columns import (
    ColumnMapping,
    format_names,
    get_alias_rank,
    has_story_content,
    map_columns,
    map_format_1_columns,
)
from rmir.readers.extraction import PlainExtractor, create_plain_extractor, extract_fields
from rmir.readers.format_1 import list_format_1_ids, read_format_1_story
from rmir.readers.limits import (
    COLUMN_COUNT_MESSAGE,
    MAX_COLUMNS,
    MAX_NESTING_DEPTH,
    MAX_ROW_BYTES,
    NESTING_DEPTH_MESSAGE,
    ROW_SIZE_MESSAGE,
    exceeds_nesting_depth,
)
from rmir.readers.options import Reading
from rmir.readers.rows import AnnotatedRow, BadRowError, Row, Rows, create_row_error
from rmir.readers.timestamps import DateOrderError, DayAndClock, TimestampParser, extract_clock
from rmir.story import InputStory, Story, compute_version_digest

type LocatedStory = tuple[str, int, Story]  # (location prefix, row number, story)

_MAX_CACHED_LAYOUTS = 1000

_encode_json = msgspec.json.Encoder().encode


class NoTextError(BadRowError):
    """No column of a row maps to the title or text field."""


class _RowLayout(msgspec.Struct):
    """How to convert the rows that have one sequence of column names."""

    mapping: ColumnMapping
    format_1_mapping: ColumnMapping  # `mapping` itself if they are equal
    extract_plain_fields: PlainExtractor | None


class _PartialStory(msgspec.Struct, gc=False):
    row_number: int
    story: Story  # without its time
    raw_time: Any
    unmapped: Row
    row: Row
    format_1_mapping: ColumnMapping
    is_reinterpreted: bool  # whether the format 1 release may have read another title or text
    is_plain: bool  # whether that release read the same story, except perhaps for its time


class RepeatFilter:
    """Recognizes rows that repeat an article's URL, title and text, as in repeated scrapes."""

    def __init__(self) -> None:
        self.repeat_count = 0
        self._hashes: set[int] = set()

    def is_repeat(self, story: Story) -> bool:
        """Record `story`, and return whether an earlier story was the same article."""
        if not story_ids.is_article(story):
            return False
        story_hash = hash((story.url, story.title, story.text))
        is_repeat = story_hash in self._hashes
        self._hashes.add(story_hash)
        self.repeat_count += is_repeat
        return is_repeat


class RowConverter:
    """Converts the rows of one source, which share columns and a date order, using `options`.

    With `has_text_cells`, cells are stripped and may contain list or dict literals.
    """

    def __init__(self, options: Reading, *, has_text_cells: bool = False) -> None:
        self.timestamp_parser = TimestampParser(
            options.timezone, options.day_order, reject_placeholders=True
        )
        self.used_columns: dict[str, dict[str, None]] = {}  # field to ordered set of columns
        self.inferred_columns = InferredColumns()
        self.rounded_id_count = 0
        self._requested_fields = options.fields
        self._has_text_cells = has_text_cells
        self._is_sampled = False
        self._layouts: dict[tuple[str, ...], _RowLayout] = {}  # by column names
        self._unseen_fields = {field for field, column in options.fields.items() if column}

    def sample_rows(self, rows: Iterable[Row | BadRowError]) -> None:
        """Infer columns from the first of `rows`, unless a row has already been mapped."""
        if not self._layouts:
            sample = [row for row in islice(rows, SAMPLE_ROW_COUNT) if isinstance(row, dict)]
            self.inferred_columns = infer_columns(sample, self._requested_fields)
            self._is_sampled = bool(sample)

    def convert_row(self, row: Row) -> Story:
        """Convert a single `row`, without lookahead for the date order. Raises `BadRowError`."""
        if not self._is_sampled:
            self.sample_rows([row])
        partial_story = self._extract_story(0, row)
        try:
            seconds = self.timestamp_parser.parse_value(partial_story.raw_time)
        except DateOrderError as error:
            raise BadRowError(str(error), row) from None
        return self._finalize_story(partial_story, seconds)

    def convert_rows(
        self,
        rows: Rows,
        location_prefix: str,
        reject_row: Callable[[str, int, BadRowError], None],
        repeat_filter: RepeatFilter,
    ) -> Iterator[LocatedStory]:
        """Yield the stories of `rows`, buffering while the date order is ambiguous.

        Invalid rows are passed to `reject_row`, with `location_prefix` and their row number. Rows
        without a unique id are dropped if `repeat_filter` has seen their article.
        """

        def iter_partial_stories() -> Iterator[_PartialStory]:
            iterator = iter(rows)
            for row_number, row in chain(self._sample_head(iterator), iterator):
                if isinstance(row, BadRowError):
                    reject_row(location_prefix, row_number, row)
                    continue
                try:
                    yield self._extract_story(row_number, row)
                except BadRowError as error:
                    error.row = row
                    reject_row(location_prefix, row_number, error)

        for partial_story, seconds in self.timestamp_parser.parse_column(
            iter_partial_stories(), attrgetter("raw_time")
        ):
            row_number, story = partial_story.row_number, partial_story.story
            if isinstance(seconds, DateOrderError):
                raise create_row_error(location_prefix, row_number, seconds)
            if story_ids.is_unique(story.id) or not repeat_filter.is_repeat(story):
                yield location_prefix, row_number, self._finalize_story(partial_story, seconds)

    def describe_missing_column(self) -> str | None:
        """Return an error message if a requested column has not occurred in any row so far."""
        if not (self._unseen_fields and self._layouts):
            return None
        seen_columns = dict.fromkeys(column for columns in self._layouts for column in columns)
        column = self._requested_fields[min(self._unseen_fields)]
        return (
            f"there is no column {column!r} (columns seen: {format_names(seen_columns)}). "
            "Check --field."
        )

    def _sample_head(self, iterator: Iterator[tuple[int, Row | BadRowError]]) -> Rows:
        """Yield the first rows of `iterator`, after inferring columns from the valid ones."""
        for row_number, row in iterator:
            if isinstance(row, BadRowError):
                yield row_number, row
                continue
            head: list[tuple[int, Row | BadRowError]] = [(row_number, row)]
            if len(row) <= MAX_COLUMNS:
                if needs_sample(row, self._requested_fields):
                    head += islice(iterator, SAMPLE_ROW_COUNT - 1)
                self.sample_rows(row for _, row in head)
            yield from head
            return

    def _extract_story(self, row_number: int, row: Row) -> _PartialStory:
        columns = tuple(row)
        layout = self._layouts.get(columns) or self._build_layout(columns)
        is_reinterpreted = layout.mapping is not layout.format_1_mapping or type(row) is not dict
        try:
            if layout.extract_plain_fields and (fields := layout.extract_plain_fields(row)):
                story, raw_time, unmapped = fields
                is_plain = not is_reinterpreted
            else:
                story, raw_time, unmapped = self._extract_fields(row, layout.mapping)
                is_plain = False
                is_reinterpreted |= _may_contain_tags(story.title) or _may_contain_tags(story.text)
                self._clean_story(story, unmapped)
            if unmapped:
                story.extra = _encode_extra(unmapped)
        except RecursionError:
            raise BadRowError(NESTING_DEPTH_MESSAGE) from None
        if len(story.text) + len(story.title) + len(story.extra) > MAX_ROW_BYTES:
            raise BadRowError(ROW_SIZE_MESSAGE)
        return _PartialStory(
            row_number,
            story,
            raw_time,
            unmapped,
            row,
            layout.format_1_mapping,
            is_reinterpreted,
            is_plain,
        )

    def _extract_fields(self, row: Row, mapping: ColumnMapping) -> tuple[Story, Any, Row]:
        """Return (story, raw time, unmapped columns) for `row`, and record the columns used."""
        story, raw_time, unmapped, fallback_columns = extract_fields(
            row, mapping, has_text_cells=self._has_text_cells
        )
        for field, column in fallback_columns.items():
            self.used_columns[field][column] = None
            self._unseen_fields.discard(field)
        if self.inferred_columns.clock_column:
            raw_time = self._join_clock(raw_time, self.inferred_columns.clock_column, unmapped)
        return story, raw_time, unmapped

    def _build_layout(self, columns: tuple[str, ...]) -> _RowLayout:
        """Compute and cache the layout of the rows with `columns`."""
        if len(columns) > MAX_COLUMNS:
            raise BadRowError(COLUMN_COUNT_MESSAGE)
        mapping = self.inferred_columns.apply(map_columns(columns, self._requested_fields), columns)
        if not has_story_content(mapping):
            self._is_sampled = False  # In a stream, the next row may be a better sample.
            raise NoTextError(
                f"no title or text column (columns seen: {format_names(columns)}). Specify it "
                f"with {self.inferred_columns.format_options('text') or '--field text=COLUMN'}."
            )
        format_1_mapping = map_format_1_columns(columns, self._requested_fields)
        if len(self._layouts) == _MAX_CACHED_LAYOUTS:
            self._layouts.clear()
        self._layouts[columns] = _RowLayout(
            mapping,
            mapping if mapping == format_1_mapping else format_1_mapping,
            None
            if self.inferred_columns.clock_column
            else create_plain_extractor(columns, mapping, has_text_cells=self._has_text_cells),
        )
        for field, candidates in mapping.items():
            if candidates[0] in columns:
                self._unseen_fields.discard(field)
            self.used_columns.setdefault(field, {})[candidates[0]] = None
        return self._layouts[columns]

    def _join_clock(self, raw_time: Any, clock_column: str, unmapped: Row) -> Any:
        """Return `raw_time` with the time of day in the `unmapped` column `clock_column`."""
        clock = extract_clock(unmapped.get(clock_column))
        if clock and get_alias_rank(clock_column):
            del unmapped[clock_column]
        return DayAndClock(raw_time, clock) if clock and raw_time else raw_time

    def _clean_story(self, story: Story, unmapped: Row) -> None:
        """Normalize the fields of `story` in place, and keep replaced values in `unmapped`."""
        story.title, story.text = clean_text(story.title), clean_text(story.text)
        if story.source.startswith(("http://", "https://", "feed://")):
            address = story.source
            story.source = extract_host(address).rpartition("@")[2].lower()
            unmapped.setdefault("source_url", address)
        if story_ids.is_rounded_number(story.id):
            unmapped.setdefault("rounded_id", story.id)
            story.id = ""
            self.rounded_id_count += 1

    def _finalize_story(self, partial_story: _PartialStory, seconds: float | None) -> Story:
        """Set the time of `partial_story` to `seconds`, and add the ids it may be stored under."""
        story = partial_story.story
        story.time = seconds
        if story_ids.is_unique(story.id) and not partial_story.is_reinterpreted:
            return story
        row, unmapped = partial_story.row, partial_story.unmapped
        format_1_reading = self._read_format_1_story(partial_story)
        fallback_id = previous_digest = ""
        previous_ids = []
        if not story.id:
            story.id = story_ids.derive_id(story, unmapped)
        elif story_ids.may_be_row_number(story.id):
            fallback_id = f"{story.id}-{story_ids.compute_row_id(story, unmapped)}"
        if isinstance(row, AnnotatedRow) and row.has_unstable_id:
            previous_ids.append(story_ids.derive_id(story, unmapped))
        if format_1_reading:
            previous, stored_ids = format_1_reading
            previous_ids[:0] = stored_ids
            if (previous.time, previous.title, previous.text) != (seconds, story.title, story.text):
                previous_digest = compute_version_digest(previous)
        other_ids = tuple(key for key in previous_ids if key not in (story.id, fallback_id))
        if not (fallback_id or other_ids or previous_digest):
            return story
        values: tuple[Any, ...] = msgspec.structs.astuple(story)
        values += fallback_id, other_ids, previous_digest
        return InputStory(*values)

    def _read_format_1_story(self, partial_story: _PartialStory) -> tuple[Story, list[str]] | None:
        """Return the result of `read_format_1_story` for the row of `partial_story`."""
        if partial_story.is_plain:
            seconds = self.timestamp_parser.parse_format_1_value(partial_story.raw_time)
            story = msgspec.structs.replace(partial_story.story, time=seconds)
            return story, list_format_1_ids(story, partial_story.unmapped)
        row, mapping = partial_story.row, partial_story.format_1_mapping
        if isinstance(row, AnnotatedRow):
            row = row.format_1_row
            mapping = map_format_1_columns(row, self._requested_fields)
        return read_format_1_story(
            row, mapping, self.timestamp_parser, has_text_cells=self._has_text_cells
        )


def _may_contain_tags(text: str) -> bool:
    return "<" in text or ("&" in text and ("&lt;" in text or "&#" in text))


def _encode_extra(unmapped: Row) -> str:
    extra = _encode_json(unmapped).decode()
    if (
        len(extra) > MAX_NESTING_DEPTH
        and extra.count("[") + extra.count("{") > MAX_NESTING_DEPTH
        and exceeds_nesting_depth(unmapped)
    ):
        raise BadRowError(NESTING_DEPTH_MESSAGE)
    return extra
