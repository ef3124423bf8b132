"""Result types of `explain` and of the corrections. `--json` prints their fields."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal


@dataclass(frozen=True, slots=True)
class Neighbor:
    """An earlier story retrieved from the index. If it was removed, only `cosine` is set."""

    cosine: float
    id: str | None = None
    title: str | None = None
    time: datetime | None = None
    event: str | None = None  # current assignment


@dataclass(frozen=True, slots=True)
class Word:
    """A term of the story's relevance model."""

    word: str
    probability: float  # P(w|R)


@dataclass(frozen=True, slots=True)
class TranslatedTerm:
    """A word of the event's Chinese stories, and its translation in the English stories."""

    chinese: str
    english: str
    weight: float  # the pair's contribution to the cosine between the two languages' centroids


@dataclass(frozen=True, slots=True)
class Candidate:
    """An event or topic that the online pass scored for the story, with the scores at that time."""

    id: str
    now: str | None  # current canonical id; None if its stories were removed
    name: str | None  # current name
    chosen: bool
    score: float  # on the scale of the threshold
    clarity_score: float
    likelihood: float
    cosine: float | None  # None for the paper's method


@dataclass(frozen=True, slots=True)
class Decision:
    """The online pass's decision at one level."""

    outcome: Literal["joined", "started", "followed"]  # "followed": the event's topic
    id: str
    score: float | None  # of the top candidate
    threshold: float
    margin: float | None  # score minus threshold
    lead: float | None  # score minus the second candidate's score
    candidates: list[Candidate]  # by descending score


@dataclass(frozen=True, slots=True)
class Change:
    """A change to the story's event or topic after the online pass."""

    level: Literal["event", "topic"]
    kind: Literal["merged", "moved"]
    by: Literal["user", "retrospective pass"]
    before: str
    after: str


@dataclass(frozen=True, slots=True)
class Explanation:
    """The result of `explain`. For a story without terms, only the first four fields are set."""

    id: str
    title: str
    time: datetime | None
    method: str
    event: str | None = None  # current value, as are the next three fields
    event_name: str | None = None
    topic: str | None = None
    topic_name: str | None = None
    novelty: float | None = None
    clarity: float | None = None
    words: list[Word] = field(default_factory=list)
    neighbours: list[Neighbor] = field(default_factory=list)
    event_decision: Decision | None = None
    topic_decision: Decision | None = None
    later: list[Change] = field(default_factory=list)
    translations: list[TranslatedTerm] = field(default_factory=list)  # of a bilingual event


@dataclass(frozen=True, slots=True)
class Corrected:
    """The event or topic that results from a correction."""

    id: str
    name: str
    size: int
    topic: str
    moved: int  # number of reassigned stories
    retired: list[str]  # merged ids, which now resolve to this event or topic
