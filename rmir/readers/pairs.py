"""Reads story pairs, given as ids or as texts."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rmir.readers.reader import Input, Reader, iter_inputs
from rmir.readers.rows import BadRowError, LocatedRow, Row, create_row_error, pop_text

type PairInputs = Input | Iterable[Input | tuple[str, str]]


class Pair(NamedTuple):
    a: str
    b: str
    location: str  # for error messages
    row: Row


def read_pair_rows(inputs: PairInputs, reader: Reader | None = None) -> Iterator[LocatedRow]:
    """Yield the rows of `inputs` using `reader`. A 2-tuple becomes the columns a and b."""

    def to_input(item: object) -> object:
        is_pair = isinstance(item, tuple | list) and len(item) == 2
        return dict(zip("ab", item, strict=True)) if is_pair else item  # type: ignore[call-overload]

    return (reader or Reader()).read_rows(map(to_input, iter_inputs(inputs)))


def parse_pairs(rows: Iterable[LocatedRow], reader: Reader | None = None) -> Iterator[Pair]:
    """Convert `rows` to pairs. Invalid rows go to `reader`, or raise if it is None."""
    for location_prefix, row_number, row in rows:
        values = {name.strip().lower(): value for name, value in row.items()}
        try:
            for side in "ab":
                if values.get(side) is None:
                    raise BadRowError(
                        f'there is no {side!r}. Write a pair as {{"a": "...", "b": "..."}}.'
                    )
            canonical_row = row | {"a": values["a"], "b": values["b"]}
            yield Pair(
                pop_text(values, "a"),
                pop_text(values, "b"),
                f"{location_prefix} {row_number}",
                canonical_row,
            )
        except BadRowError as error:
            if reader is None:
                raise create_row_error(location_prefix, row_number, error) from None
            reader.reject_row(location_prefix, row_number, BadRowError(str(error), row))
