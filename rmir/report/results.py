"""Result types of `Archive.report`."""

from dataclasses import dataclass, field
from datetime import datetime

from rmir.results import Event, Topic
from rmir.story import Story


@dataclass(frozen=True)
class Counts:
    topics: int
    events: int
    stories: int


@dataclass(frozen=True)
class Passage:
    """A verbatim sentence of `story`, with its citation number."""

    text: str
    story: Story
    number: int


@dataclass(frozen=True)
class Finding:
    event: Event
    passages: list[Passage]  # in time order


@dataclass(frozen=True)
class Section:
    """An outline heading and the events assigned to it."""

    heading: str
    level: int  # 1 to 6
    keywords: list[str]
    notes: list[str]  # paragraphs copied from the outline
    findings: list[Finding]  # in time order
    more: int  # matching events omitted because of the limit
    elsewhere: int  # matching events assigned to another heading
    loose: bool  # strict matching failed, so frequent terms were ignored
    empty: bool  # neither this section nor a descendant has findings


@dataclass(frozen=True)
class Suggestion:
    """A heading, with keywords, for a large topic that the outline does not cover."""

    heading: str
    keywords: str
    topic: Topic


@dataclass(frozen=True, kw_only=True)
class Outlet:
    """A source's part in the stories of a dossier."""

    name: str
    story_count: int
    event_count: int
    first_count: int  # shown events with several sources that it reported before all others
    start: datetime | None  # the time of its earliest story


@dataclass(frozen=True, kw_only=True)
class Report:
    text: str = field(repr=False)  # the rendered document
    shown: Counts
    left_out: Counts
    waiting: int  # pending stories, which `left_out` includes
    variants: list[str] = field(default_factory=list)  # other spellings of the query's names
    outlets: list[Outlet] = field(default_factory=list, repr=False)  # dossiers only
    sections: list[Section] = field(default_factory=list, repr=False)  # drafts only
    suggestions: list[Suggestion] = field(default_factory=list, repr=False)
