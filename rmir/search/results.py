"""Search result types. `--json` prints the fields of each hit."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from rmir.writers.tabular import ResultList

type ResultLevel = Literal["story", "event", "topic"]
type SearchOrder = Literal["score", "time"]


@dataclass(frozen=True, kw_only=True, slots=True)
class Hit:
    """A matching story, event or topic. The fields from `story` on describe its top story."""

    kind: ResultLevel
    id: str
    name: str
    name_marks: list[tuple[int, int]]  # highlights in `name`: start and exclusive end
    score: float  # in [0, 1]; above 0.5 if one story contains every query term
    coverage: float  # IDF-weighted fraction of the query terms in the top story
    size: int  # story count
    matched: int  # ranked stories whose coverage is at least the top story's
    event: str | None
    topic: str | None
    story: str
    time: datetime | None
    source: str
    url: str
    passage: str  # snippet
    passage_marks: list[tuple[int, int]]  # highlights in `passage`


class Hits(ResultList[Hit]):
    """Hits in descending order of score or time."""

    words: list[str]  # query terms
    translations: list[str]  # words of the other language, and regional forms, that also match
    added: list[str]  # expansion terms, with `widen`
    variants: list[str]  # other spellings of the names in the query
    named: list[str]  # ids of the clusters whose user-assigned name contains every query term
    waiting: int  # pending stories, which are not searchable before detection
