"""Validates and opens the inputs of an operation, before it writes to the store."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

from rmir.errors import UsageError
from rmir.readers.search_index import SearchIndex
from rmir.story import Story
from rmir.transport.credentials import is_url
from rmir.writers.output import PathName
lazy from rmir.pipeline.index_input import IndexInput
lazy from rmir.readers.reader import Input, Inputs, Reader
lazy from rmir.readers.streams import STANDARD_INPUT, open_file

type Sources = Inputs | SearchIndex | Iterable[Input | SearchIndex]


@dataclass(frozen=True)
class OpenedInputs:
    paths: list[PathName]
    stories: Iterator[Story]
    unchanged_ids: list[str]  # index documents that are already stored; not in `stories`


def open_inputs(
    inputs: Any, reader: Reader, connect: Callable[[SearchIndex], IndexInput]
) -> OpenedInputs:
    """Open `inputs` as one story stream: search indices with `connect`, the rest with `reader`.

    The first story is read eagerly, so that invalid input fails before a store is created.
    """
    inputs, paths = validate_inputs(inputs, allow_indices=True)
    unchanged_ids: list[str] = []
    if isinstance(inputs, list | tuple | set) and any(map(_is_index, inputs)):
        # Resolve all credentials before any request, so that ambiguous ones are never sent.
        parts: list[IndexInput | list[Input]] = []
        for are_indices, group in groupby(inputs, _is_index):
            items = list(group)
            parts += map(connect, map(_to_search_index, items)) if are_indices else [items]
        streams = [
            reader.read_stories(part) if isinstance(part, list) else part.read_stories()
            for part in parts
        ]
        unchanged_ids = [
            story_id
            for part in parts
            if not isinstance(part, list)
            for story_id in part.unchanged_ids
        ]
        stories: Iterator[Story] = chain.from_iterable(streams)
    else:
        stories = reader.read_stories(inputs)
    return OpenedInputs(paths, chain(list(islice(stories, 1)), stories), unchanged_ids)


def validate_inputs(inputs: Any, *, allow_indices: bool = False) -> tuple[Any, list[PathName]]:
    """Check that each file in `inputs` can be opened; return (normalized inputs, their paths).

    Search indices and URLs raise UsageError unless `allow_indices` is set.
    """
    if isinstance(inputs, str | os.PathLike | SearchIndex):
        inputs = [inputs]
    elif isinstance(inputs, Iterator):
        # Paths, such as those of a glob, are materialized; dicts must remain a stream.
        first_items = list(islice(inputs, 1))
        inputs = (
            [*first_items, *inputs]
            if _filter_paths(first_items) or any(map(_is_index, first_items))
            else chain(first_items, inputs)
        )
    items = inputs if isinstance(inputs, list | tuple | set) else []
    if not allow_indices and any(map(_is_index, items)):
        raise UsageError("Only index and detect read from a URL. Specify a file instead.")
    paths = _filter_paths(items)
    for path in paths:
        # A pipe can be opened only once.
        if path != STANDARD_INPUT and not (Path(path).is_fifo() or Path(path).is_dir()):
            open_file(path).close()
    return inputs, paths


def _filter_paths(items: Iterable[object]) -> list[PathName]:
    return [item for item in items if isinstance(item, str | os.PathLike) and not is_url(item)]


def _is_index(item: object) -> bool:
    return isinstance(item, SearchIndex) or is_url(item)


def _to_search_index(item: str | SearchIndex) -> SearchIndex:
    return SearchIndex(item) if isinstance(item, str) else item
