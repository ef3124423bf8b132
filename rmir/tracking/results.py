"""The public results of tracking. `--json` prints the same fields."""

from dataclasses import dataclass
from datetime import datetime

THRESHOLD = 0.5  # scores are calibrated so that this balances precision and recall


@dataclass(frozen=True, slots=True)
class Match:
    """A story that matches a track."""

    track: str
    id: str
    score: float  # 0 to 1
    title: str  # the start of the text if the story has no title
    time: datetime | None
    source: str
    url: str
    event: str | None
    topic: str | None


@dataclass(frozen=True, slots=True)
class Track:
    """A saved track. `examples`, `yes` and `no` hold story ids."""

    name: str
    about: str  # the description; may be empty
    examples: list[str]
    yes: list[str]
    no: list[str]
    threshold: float = THRESHOLD  # the minimum score of a match
