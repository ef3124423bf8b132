"""The results of `detect` and `export`, which stream rows from a store."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from rmir.results import Row
from rmir.writers.tabular import Tabular


@dataclass(frozen=True)
class RowIterable(Tabular):
    """Iteration streams the store's current rows, even after the archive is closed."""

    _read_rows: Callable[[], Iterator[Row]] = field(repr=False, compare=False)

    def __iter__(self) -> Iterator[Row]:
        return self._read_rows()


@dataclass(frozen=True, kw_only=True)
class Detection(RowIterable):
    """Counts of a run. Iterating yields the rows of the input stories, or else the pending ones."""

    new: int
    known: int
    updated: int
    processed: int  # stories in the single pass: new and previously pending
    wordless: int  # processed stories with no terms, which have no event
    refined: bool  # whether there was a retrospective pass
    merged_events: int
    merged_topics: int
    moved_stories: int
    threshold: float  # the score above which a story joins an event
    rejected: int = 0
    undated: int = 0
    id_collisions: int = 0


@dataclass(frozen=True, kw_only=True)
class Export(RowIterable):
    """Iterate for the row of every story, event or topic."""

    level: Literal["story", "event", "topic"]
    rows: int
    stories: int  # processed stories
    waiting: int  # pending stories, which are omitted
