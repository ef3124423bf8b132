"""Parquet parser, reading in batches."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

lazy import pyarrow
lazy from pyarrow.parquet import ParquetFile

from rmir.readers.columns import format_names, map_columns
from rmir.readers.decoding import format_decode_message
from rmir.readers.limits import (
    COMPRESSION_RATIO_MESSAGE,
    LINE_COUNT_MESSAGE,
    exceeds_compression_ratio,
    exceeds_line_count,
)
from rmir.readers.options import Reading
from rmir.readers.python_values import convert_python_records
from rmir.readers.rows import AnnotatedRow, BadRowError, Row, Rows
from rmir.readers.streams import PeekableStream, UnreadableError, format_corruption_message
from rmir.utils.optional_dependencies import require_extra

_BATCH_SIZE = 64
_MAX_BATCHED_RATIO = 20  # Past this compression ratio, one batch could exhaust memory.


def read_parquet_rows(
    stream: PeekableStream, path: Path | None, options: Reading, log_message: Callable[[str], None]
) -> Rows:
    """Yield the rows of the Parquet data in `stream`.

    `path` is the uncompressed file behind `stream`. If it is None, the stream is copied to a
    temporary file. Binary columns that `options` maps to a story field are decoded, and the others
    are reported to `log_message`.
    """
    require_extra("parquet", "Parquet", UnreadableError)
    with ExitStack() as stack:
        file: Any = stack.enter_context(path.open("rb") if path else TemporaryFile())  # noqa: SIM115
        if not path:  # The metadata is in the footer, so the file must be seekable.
            shutil.copyfileobj(stream, file)
        try:
            yield from _read_rows(file, options, log_message)
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise UnreadableError(format_corruption_message(error)) from None


def _read_rows(file: Any, options: Reading, log_message: Callable[[str], None]) -> Rows:
    file_size = file.seek(0, 2)
    parquet_file = ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    schema = parquet_file.schema_arrow
    mapping = map_columns(schema.names, options.fields)
    mapped_columns = {path.partition(".")[0] for paths in mapping.values() for path in paths}
    binary_columns = [column.name for column in schema if _contains_binary(column.type)]
    # Other binary columns, such as images, are not story data.
    if skipped := [name for name in binary_columns if name not in mapped_columns]:
        log_message(f"Skipped the binary Parquet columns {format_names(skipped)}.")
    decoded_columns = [name for name in binary_columns if name in mapped_columns]
    columns = [name for name in schema.names if name not in skipped]
    for row_number, record in enumerate(_read_records(parquet_file, file_size, columns), 1):
        try:
            for name in decoded_columns:
                record[name] = _decode_binary(record[name], name in mapping.get("id", ()), options)
        except UnicodeDecodeError:
            cause = format_decode_message(options.encoding or "utf-8")
            yield row_number, BadRowError(cause, ascii(record))
            continue
        [(_, row)] = convert_python_records([(row_number, record)])
        if decoded_columns and isinstance(row, dict):
            row = AnnotatedRow(row, {name: row[name] for name in row if name not in binary_columns})
        yield row_number, row


def _read_records(parquet_file: Any, file_size: int, columns: list[str]) -> Iterator[Row]:
    """Yield `columns` of each row of `parquet_file`, which has `file_size` bytes."""
    row_groups = map(parquet_file.metadata.row_group, range(parquet_file.num_row_groups))
    encoded_size = sum(group.total_byte_size for group in row_groups)
    if exceeds_compression_ratio(encoded_size, file_size):
        raise UnreadableError(COMPRESSION_RATIO_MESSAGE)
    if exceeds_line_count(parquet_file.metadata.num_rows, file_size):
        raise UnreadableError(LINE_COUNT_MESSAGE)
    batch_size = 1 if encoded_size > _MAX_BATCHED_RATIO * file_size else _BATCH_SIZE
    decoded_size = 0
    for batch in parquet_file.iter_batches(batch_size, columns=columns, use_threads=False):
        decoded_size += batch.nbytes  # Dictionary encoding can expand past the size above.
        if exceeds_compression_ratio(decoded_size, file_size):
            raise UnreadableError(COMPRESSION_RATIO_MESSAGE)
        schema = pyarrow.schema(
            field.with_type(_to_microseconds(field.type)) for field in batch.schema
        )
        yield from (batch if schema == batch.schema else batch.cast(schema, safe=False)).to_pylist()


def _contains_binary(data_type: Any) -> bool:
    types = pyarrow.types
    if types.is_dictionary(data_type):
        return _contains_binary(data_type.value_type)
    checks = types.is_binary, types.is_large_binary, types.is_binary_view
    return any(check(data_type) for check in (*checks, types.is_fixed_size_binary)) or any(
        _contains_binary(data_type.field(index).type) for index in range(data_type.num_fields)
    )


def _to_microseconds(data_type: Any) -> Any:
    """Return `data_type` without nanosecond units, which pyarrow converts only with pandas."""
    types = pyarrow.types
    if "[ns" not in str(data_type):
        return data_type
    if types.is_timestamp(data_type):
        return pyarrow.timestamp("us", data_type.tz)
    if types.is_time64(data_type) or types.is_duration(data_type):
        return pyarrow.time64("us") if types.is_time64(data_type) else pyarrow.duration("us")
    if types.is_struct(data_type):
        return pyarrow.struct([(field.name, _to_microseconds(field.type)) for field in data_type])
    if types.is_map(data_type):
        return pyarrow.map_(data_type.key_type, _to_microseconds(data_type.item_type))
    return pyarrow.large_list(_to_microseconds(data_type.value_type))


def _decode_binary(value: Any, is_id: bool, options: Reading) -> Any:
    """Decode the bytes in `value` with the encoding in `options`. A raw id becomes hexadecimal."""
    if isinstance(value, bytes):
        is_raw_id = is_id and not (value.isascii() and value.decode().isprintable())
        return value.hex() if is_raw_id else value.decode(options.encoding or "utf-8")
    if isinstance(value, dict):
        return {key: _decode_binary(item, is_id, options) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_decode_binary(item, is_id, options) for item in value]
    return value
