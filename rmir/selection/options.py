"""The options that select a part of a store, and the records of the methods that take them."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

from rmir.browse.filters import StoryFilter
from rmir.utils.parameters import Option
from rmir.writers.output import PathName


@dataclass(frozen=True, kw_only=True)
class Selection(StoryFilter):
    """Conditions that one story must all satisfy."""

    query: Annotated[str | None, Option("Only stories that match this search query.", "QUERY")] = (
        None
    )
    topic: Annotated[str | None, Option("Only the stories of this topic.", "ID")] = None
    track: Annotated[str | None, Option("Only the stories of this track.", "NAME")] = None

    @property
    def has_subject(self) -> bool:
        return (self.query, self.topic, self.track) != (None, None, None)


@dataclass(frozen=True)
class ExportOptions(Selection):
    out: PathName | None = None
    _: KW_ONLY
    level: Literal["story", "event", "topic"] = "story"
    text: bool = False


@dataclass(frozen=True)
class ReportOptions(Selection):
    out: PathName | None = None
    _: KW_ONLY
    outline: PathName | None = None
    title: str = ""
    language: str | None = None
    limit: int | None = None
