"""Converts dicts and DataFrames to rows of JSON values."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date
from typing import Any, Protocol, Self, runtime_checkable

import msgspec

from rmir.errors import InputError
from rmir.readers.limits import NESTING_DEPTH_MESSAGE
from rmir.readers.rows import UNPAIRED_SURROGATE_MESSAGE, BadRowError, Row, Rows

_JSON_SCALAR_TYPES = frozenset({str, int, float, bool, type(None)})
_PANDAS_NULL_TYPES = frozenset({"NAType", "NaTType"})


@runtime_checkable
class DataFrame(Protocol):
    """The subset of the pandas DataFrame interface that the reader uses."""

    @property
    def columns(self) -> Any: ...

    @property
    def index(self) -> Any: ...

    def reset_index(self, level: Any) -> Self: ...

    def itertuples(self, index: bool, name: None) -> Iterable[tuple[Any, ...]]: ...


def iter_dataframe_records(frame: DataFrame) -> Iterator[dict[Any, Any]]:
    """Yield each row of `frame` as a dict. A named index is treated as a column."""
    index_names = [
        name for name in frame.index.names if name is not None and name not in frame.columns
    ]
    if index_names:
        frame = frame.reset_index(index_names)
    columns = list(frame.columns)
    if duplicates := [name for name in columns if columns.count(name) > 1]:
        raise InputError(f"The DataFrame has two columns named {duplicates[0]!r}. Rename one.")
    for cells in frame.itertuples(index=False, name=None):
        yield dict(zip(columns, cells, strict=True))


def convert_python_records(numbered_records: Iterable[tuple[int, Mapping[Any, Any]]]) -> Rows:
    """Convert (row number, mapping) tuples in `numbered_records` to rows or `BadRowError`s."""
    row: Row | BadRowError
    for row_number, record in numbered_records:
        try:
            # The JSON round trip converts NaN to null and detects unpaired surrogates.
            row = msgspec.json.decode(msgspec.json.encode(_to_json_value(record, "")))
        except UnicodeEncodeError:
            row = BadRowError(UNPAIRED_SURROGATE_MESSAGE, ascii(record))
        except RecursionError:
            row = BadRowError(NESTING_DEPTH_MESSAGE)
        except BadRowError as error:
            row = BadRowError(str(error), ascii(record))
        yield row_number, row


def _to_json_value(value: Any, field: object) -> Any:
    """Convert `value` recursively to JSON types. `field` is its top-level key, for errors."""
    if type(value) in _JSON_SCALAR_TYPES:
        return value
    if isinstance(value, Mapping):
        return {
            str(key): item
            if type(item) in _JSON_SCALAR_TYPES
            else _to_json_value(item, field or key)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_to_json_value(item, field) for item in value]
    if type(value).__name__ in _PANDAS_NULL_TYPES:
        return None
    if isinstance(value, date):
        return value.isoformat()
    if hasattr(value, "dtype") and hasattr(value, "tolist"):
        # tolist() returns nanosecond datetimes as plain integers.
        array = value.astype("datetime64[us]") if value.dtype.kind == "M" else value
        return _to_json_value(array.tolist(), field)
    return _convert_custom_type(value, field)


def _convert_custom_type(value: object, field: object) -> Any:
    """Convert an enum, UUID, decimal or similar `value` of the column `field`.

    Bytes are rejected, because they would be encoded as base64.
    """
    if isinstance(value, str):
        return "".join(value)
    if not isinstance(value, bytes | bytearray | memoryview):
        with suppress(TypeError):
            return msgspec.to_builtins(value, order="deterministic")
    raise BadRowError(
        f"{field!r} contains a value of type {type(value).__name__}, which cannot be stored. "
        "Convert it to a string, or remove it."
    )
