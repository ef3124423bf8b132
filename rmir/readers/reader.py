"""Entry point for input: opens inputs as row sources and converts the rows to stories."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

from rmir.errors import InputError
from rmir.progress import Progress
from rmir.readers.conversion import LocatedStory, NoTextError, RepeatFilter, RowConverter
from rmir.readers.options import Reading
from rmir.readers.python_values import DataFrame, convert_python_records, iter_dataframe_records
from rmir.readers.rows import (
    BadRowError,
    LocatedRow,
    RejectedRowWriter,
    Row,
    Source,
    create_row_error,
)
from rmir.readers.sources import FileReader
from rmir.readers.timestamps import TimestampParser
from rmir.story import Story, to_base_story

type Input = str | os.PathLike[str] | Mapping[str, Any] | DataFrame
type Inputs = Input | Iterable[Input]


def read_stories(inputs: Inputs, options: Reading | None = None) -> Iterator[Story]:
    """Yield the stories in `inputs`, parsed according to `options`."""
    return map(to_base_story, Reader(options).read_stories(inputs))


def read_rows(inputs: object, options: Reading | None = None) -> Iterator[LocatedRow]:
    """Yield the unconverted rows in `inputs`, parsed according to `options`."""
    return Reader(options).read_rows(inputs)


class Reader:
    """Reads the inputs of one run: a path, a dict, a DataFrame, or an iterable of those.

    Invalid input raises an `InputError` with the location, the cause and the next step. `options`
    controls parsing. Messages about detected encodings, columns and skipped files are logged to
    `progress`, without duplicates.
    """

    def __init__(self, options: Reading | None = None, progress: Progress | None = None) -> None:
        self.options = options or Reading()
        TimestampParser(self.options.timezone, self.options.day_order)  # validates the options
        self.file_reader = FileReader(self.options, self._log_once)
        self.rejects = RejectedRowWriter(self.options.rejects)
        self.undated_count = 0  # stories whose timestamp is invalid or a placeholder
        self._repeat_filter = RepeatFilter()
        self._rounded_id_count = 0
        self._progress = progress or Progress()
        self._logged_messages: set[str] = set()
        self._undated_example = ""

    def read_stories(self, inputs: object) -> Iterator[Story]:
        """Yield the stories in `inputs`, without their locations."""
        return map(itemgetter(2), self.read_source_stories(self.open_sources(inputs)))

    def read_rows(self, inputs: object) -> Iterator[LocatedRow]:
        """Yield the rows in `inputs` unconverted, for pair files and result files."""
        return self.read_source_rows(self.open_sources(inputs))

    def open_sources(self, inputs: object) -> Iterator[Source]:
        """Yield the row sources in `inputs`. Advancing the iterator closes the previous source."""
        numbered_inputs = enumerate(iter_inputs(inputs), 1)
        for are_dicts, group in groupby(numbered_inputs, lambda pair: isinstance(pair[1], Mapping)):
            if are_dicts:
                yield Source("The stories", "Story", convert_python_records(group))  # type: ignore[arg-type]
                continue
            for input_number, item in group:
                if isinstance(item, str | os.PathLike):
                    yield from self.file_reader.open_sources(item)
                elif isinstance(item, DataFrame):
                    rows = convert_python_records(enumerate(iter_dataframe_records(item), 1))
                    yield Source("The DataFrame", "The DataFrame, row", rows)
                else:
                    raise InputError(
                        f"Input {input_number} is of type {type(item).__name__}. Expected a "
                        "path, a dict with a title or text, or a pandas DataFrame."
                    )

    def read_source_rows(self, sources: Iterable[Source]) -> Iterator[LocatedRow]:
        """Yield the valid rows of `sources` with their locations, and reject the invalid rows."""
        for source in sources:
            for row_number, row in source.rows:
                if isinstance(row, BadRowError):
                    self.reject_row(source.location_prefix, row_number, row)
                else:
                    yield source.location_prefix, row_number, row
        self.log_summary()

    def read_source_stories(self, sources: Iterable[Source]) -> Iterator[LocatedStory]:
        """Yield the stories of `sources` with their locations, and reject the invalid rows."""
        self._repeat_filter = RepeatFilter()
        for source in sources:
            yield from self._convert_source(source)
        self.log_summary()

    def reject_row(self, location_prefix: str, row_number: object, error: BadRowError) -> None:
        """Raise `error` as an `InputError` or, with `skip_bad`, write it to the rejects file.

        `location_prefix` and `row_number` form the location in the message.
        """
        if not self.options.skip_bad:
            raise InputError(
                f"{location_prefix} {row_number}: {error} Use --skip-bad to skip invalid rows."
            )
        self.rejects.write_row(f"{location_prefix} {row_number}", error)

    def finish_source(self, name: str, converter: RowConverter) -> None:
        """Validate the columns of the exhausted source `name`, and log `converter`'s mapping."""
        if message := converter.describe_missing_column():
            raise InputError(f"{name}: {message}")
        self.undated_count += converter.timestamp_parser.invalid_count
        if converter.timestamp_parser.invalid_count and not self._undated_example:
            self._undated_example = f"{converter.timestamp_parser.first_invalid_value!r} in {name}"
        self._rounded_id_count += converter.rounded_id_count
        if message := _describe_columns(converter):
            self._log_once(message)

    def log_summary(self) -> None:
        """Log the number of undated stories, rounded ids, repeated rows and rejected rows."""
        if self.undated_count:
            self._log_once(
                "Stories stored as undated because their time is invalid or a placeholder: "
                f"{self.undated_count:,}, such as {self._undated_example}."
            )
        if self._rounded_id_count:
            self._log_once(
                "Stories assigned a derived id because a spreadsheet rounded theirs: "
                f"{self._rounded_id_count:,}."
            )
        if self._repeat_filter.repeat_count:
            self._log_once(
                "Rows skipped because an earlier row has the same URL, title and text: "
                f"{self._repeat_filter.repeat_count:,}."
            )
        if self.rejects.row_count:
            self._log_once(
                f"Rejected rows: {self.rejects.row_count:,}, written to {self.rejects.path}."
            )

    def _convert_source(self, source: Source) -> Iterator[LocatedStory]:
        converter = RowConverter(self.options, has_text_cells=source.has_text_cells)
        no_text_errors: list[InputError] = []

        def reject_row(location_prefix: str, row_number: int, error: BadRowError) -> None:
            if isinstance(error, NoTextError) and not converter.used_columns:
                # If no row has a text column, fail even with `skip_bad`.
                no_text_errors[:] = no_text_errors or [
                    create_row_error(location_prefix, row_number, error)
                ]
                if source.has_text_cells or not self.options.skip_bad:
                    raise no_text_errors[0]
            self.reject_row(location_prefix, row_number, error)

        yield from converter.convert_rows(
            source.rows, source.location_prefix, reject_row, self._repeat_filter
        )
        if no_text_errors and not converter.used_columns:
            raise no_text_errors[0]
        self.finish_source(source.name, converter)

    def _log_once(self, message: str) -> None:
        if message not in self._logged_messages:
            self._logged_messages.add(message)
            self._progress.note(message)


def _describe_columns(converter: RowConverter) -> str:
    """Describe the mapping that `converter` used, or return "" if it has no surprises."""
    used_columns, inferred = converter.used_columns, converter.inferred_columns
    names = {field: " or ".join(columns) for field, columns in used_columns.items()}
    if inferred.clock_column and "time" in names:
        names["time"] += f" + {inferred.clock_column}"
    missing_fields = [field for field in ("text", "time") if field not in names]
    hints = [
        f"For the {field}, specify {options}."
        for field in ("text", "time")
        if (options := inferred.format_options(field))
    ]
    if not hints and all(field == name for field, name in names.items()):
        return ""
    if missing_fields:
        next_step = "." if hints else "; specify one with --field."
        hints.insert(0, f"No {' or '.join(missing_fields)} column was found{next_step}")
    mapping = ", ".join(f"{field} = {name}" for field, name in names.items())
    return " ".join([f"Columns: {mapping}.", *hints])


def peek_first_row(sources: Iterator[Source]) -> tuple[Row | None, Iterator[Source]]:
    """Return the first valid row of `sources`, and an iterator that replays all sources."""
    consumed_sources: list[Source] = []
    for source in sources:
        rows, consumed_rows = iter(source.rows), []
        for row_number, row in rows:
            consumed_rows.append((row_number, row))
            if not isinstance(row, BadRowError):
                return row, chain(
                    consumed_sources, [source._replace(rows=chain(consumed_rows, rows))], sources
                )
        consumed_sources.append(source._replace(rows=consumed_rows))
    return None, iter(consumed_sources)


def iter_inputs(inputs: object) -> Iterable[object]:
    """Return `inputs` as an iterable, wrapping a single input in a list."""
    if isinstance(inputs, str | bytes | Mapping | DataFrame) or not isinstance(inputs, Iterable):
        return [inputs]
    return inputs
