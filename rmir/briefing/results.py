"""Result types of `Archive.build_briefing`. Field names are public: `--json` prints them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from rmir.results import Quote
from rmir.writers.tabular import ResultList


@dataclass(frozen=True, kw_only=True)
class EarlierEvent:
    """An event of the same topic, as it was reported before the period."""

    event: str
    title: str
    url: str
    story_id: str
    time: datetime


@dataclass(frozen=True, kw_only=True)
class BriefingEntry:
    """An event as it was reported in the period."""

    event: str
    topic: str
    status: Literal["new", "continuing"]  # whether its first report lies in the period
    title: str
    summary: str  # the text of `quotes`
    url: str
    story_id: str  # of the story that gave `title`, `url`, `source` and `time`
    source: str
    time: datetime
    story_count: int
    source_count: int
    independent_source_count: int  # the ranking key; near duplicates do not count
    sources: list[str]  # by descending story count, then by time
    quotes: list[Quote]
    first_source: str  # of the first report
    first_time: datetime
    topic_label: str
    earlier: list[EarlierEvent]  # by time


class Briefing(ResultList[BriefingEntry]):
    """The top events of the period after `start` up to `end`, which are None if it has no date."""

    start: datetime | None = None
    end: datetime | None = None
    story_count: int = 0  # all stories of the period
    waiting: int = 0  # pending stories, which are omitted
