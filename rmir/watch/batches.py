"""The batches that source readers produce, and the conversion of rows to stories."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import batched
from operator import itemgetter
from typing import Any

from rmir.readers.conversion import RowConverter
from rmir.readers.options import Reading
from rmir.readers.rows import BadRowError, Row, Rows, Source
from rmir.storage.upsert import attach_sort_times
from rmir.story import Story

MAX_BATCH_SIZE = 4000


@dataclass
class SourceBatch:
    """A source reader's output. A location is a string such as "news.jsonl, line 3"."""

    stories: list[tuple[str, Story]] = field(default_factory=list)  # (location, story)
    rejected_rows: list[tuple[str, BadRowError]] = field(default_factory=list)  # (location, error)
    messages: list[str] = field(default_factory=list)
    # By source key, the cursor to save once `stories` are stored. None deletes the cursor.
    cursors: dict[str, Any] = field(default_factory=dict)
    failed: bool = False  # whether a source could not be read

    def extend(self, next_batch: SourceBatch) -> None:
        self.stories += next_batch.stories
        self.rejected_rows += next_batch.rejected_rows
        self.messages += next_batch.messages
        self.cursors |= next_batch.cursors
        self.failed |= next_batch.failed


def create_failure_batch(message: str) -> SourceBatch:
    return SourceBatch(messages=[message], failed=True)


def convert_rows(rows: Rows, location_prefix: str, converter: RowConverter) -> SourceBatch:
    """Convert the numbered `rows` to stories and rejected rows with `converter`.

    A row's location is `location_prefix` followed by its number.
    """

    def try_convert_row(row: Row | BadRowError) -> Story | BadRowError:
        if isinstance(row, BadRowError):
            return row
        try:
            return converter.convert_row(row)
        except BadRowError as error:
            error.row = row
            return error

    batch, timestamp_parser = SourceBatch(), converter.timestamp_parser
    previous_invalid_count = timestamp_parser.invalid_count
    rows = list(rows)
    converter.sample_rows(row for _, row in rows)
    first_attempts = [(number, row, try_convert_row(row)) for number, row in rows]
    for number, row, first_result in first_attempts:
        # Retry, since a later date may have disambiguated the order of day and month.
        result = try_convert_row(row) if isinstance(first_result, BadRowError) else first_result
        location = f"{location_prefix} {number}"
        if isinstance(result, BadRowError):
            batch.rejected_rows.append((location, result))
        else:
            batch.stories.append((location, result))
    if timestamp_parser.invalid_count and not previous_invalid_count:
        batch.messages.append(
            f"Cannot parse the time {timestamp_parser.first_invalid_value!r}. "
            "Stories with an invalid time are stored undated."
        )
    return batch


def read_sorted_batches(sources: Iterable[Source], options: Reading) -> Iterator[SourceBatch]:
    """Read `sources` to the end with `options`, and sort the stories of every batch by time.

    Feeds and exported files often list the newest story first.
    """
    for source in sources:
        converter = RowConverter(options, has_text_cells=source.has_text_cells)
        for rows in batched(source.rows, MAX_BATCH_SIZE, strict=False):
            batch = convert_rows(rows, source.location_prefix, converter)
            sort_times = [time for time, _ in attach_sort_times(map(itemgetter(1), batch.stories))]
            pairs = sorted(zip(sort_times, batch.stories, strict=True), key=itemgetter(0))
            batch.stories = [located_story for _, located_story in pairs]
            yield batch
