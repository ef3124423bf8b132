"""Return types of `Archive` methods. Field names are public: `--json` prints them."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

# One story with its assignment, exactly as a line of an export has it.
type Row = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Cluster:
    """Fields shared by events and topics."""

    id: str
    name: str  # a member's headline, from the listing's period if it has one
    keywords: list[str]
    size: int  # stories
    start: datetime | None  # None if no member has a time
    end: datetime | None
    sources: int  # distinct publishers
    languages: list[str]
    heat: float | None  # burst score, 0 unless growing; None if not measured
    recent: int | None  # stories in the heat window; None if not measured
    timeline: list[int]  # counts of dated stories, in equal bins from `start` to `end`
    story_count: int  # in the listing's period; `size` if it has none
    source_count: int  # likewise, or `sources`


@dataclass(frozen=True, slots=True)
class Event(Cluster):
    """The stories that report one thing that happened at one time and place."""

    topic: str
    headlines: dict[str, str] = field(default_factory=dict)  # by "en" and "zh", if it has both


@dataclass(frozen=True, slots=True)
class Topic(Cluster):
    """An event with the events that directly follow from it."""

    events: int
    label: str  # its names and key phrases, which outlast its headlines


@dataclass(frozen=True)
class Timeline:
    """Counts of processed stories, in equal bins from `start` to `end`."""

    start: datetime | None
    end: datetime | None
    counts: list[int]
    undated: int
    outliers: int = 0  # stories dated far from all others, which no bin counts


@dataclass(frozen=True)
class Quote:
    text: str  # one sentence, verbatim
    story: str  # story id
    source: str
    url: str
    time: str | None


@dataclass(frozen=True)
class Report:
    """A story with its later near duplicates."""

    story: Row
    reprints: list[Row]


@dataclass(frozen=True, kw_only=True)
class Episode:
    """An event with its timeline details: first story, key sentences and sources."""

    event: Event
    first: Row  # its first report: the earliest story that is not a stray
    quotes: list[Quote]
    sources: dict[str, int]  # story count by publisher, descending
    reports: list[Report]  # by time
    unread: int  # count of later stories omitted from `reports` and `quotes`


@dataclass(frozen=True, kw_only=True)
class EventView:
    kind: Literal["event"] = "event"
    event: Event
    topic: Topic
    stories: list[Row]  # the earliest members, by time
    episode: Episode
    merged_from: str | None  # the requested id, if it was merged into this cluster


@dataclass(frozen=True, kw_only=True)
class TopicView:
    kind: Literal["topic"] = "topic"
    topic: Topic
    events: list[Event]  # the largest events, by time
    timeline: list[Episode]  # one for each of `events`
    merged_from: str | None


@dataclass(frozen=True, kw_only=True)
class StoryView:
    kind: Literal["story"] = "story"
    story: Row
    waiting: bool  # pending: indexed but not yet assigned
    event: Event | None
    topic: Topic | None


@dataclass(frozen=True, kw_only=True)
class EmptiedView:
    """An event or topic whose stories have all been removed."""

    kind: Literal["emptied"] = "emptied"
    id: str


type View = EventView | TopicView | StoryView | EmptiedView


@dataclass(frozen=True)
class Indexing:
    new: int
    known: int  # already in the store, or earlier in the same input
    updated: int  # edited since they were stored
    waiting: int  # pending stories in the whole store, including the new ones
    rejected: int = 0  # invalid rows skipped by `skip_bad`
    undated: int = 0  # stories stored without a time, because it could not be parsed
    id_collisions: int = 0  # stories kept under a longer id, because another story has theirs


@dataclass(frozen=True, kw_only=True)
class Info:
    store: str  # file path or server URL
    format: int
    bytes: int | None  # None if the server does not report it
    stories: int
    waiting: int  # pending stories, included in `stories`
    unrefined: int  # stories not yet covered by a retrospective pass
    events: int
    topics: int
    start: datetime | None  # time range of the processed stories
    end: datetime | None
    settings: dict[str, Any]
    notes: dict[str, int]  # metadata record count by kind


@dataclass(frozen=True)
class Removal:
    stories: int | None  # None for a store that was too damaged to count
    emptied_events: list[str]  # ids of the events that have no stories left
    emptied_topics: list[str]
    erased: bool  # False if the text stays in a file's unused space until the next write


@dataclass(frozen=True)
class ClusterScores:
    """Clustering metrics of one level on one labelled data set."""

    name: str  # the file name
    level: Literal["event", "topic"]
    stories: int  # labelled stories; the rest are not scored
    f1: float  # B-cubed, as are precision and recall
    precision: float
    recall: float
    nmi: float
    cost: float  # NIST's normalised detection cost
    clusters: int
    labels: int
    first_story_cost: float | None  # the minimum; None with no novelty or no repeated label
    first_story_area: float | None  # under the DET curve
    distractors: int  # stories that belong to no label, and so lower precision
    cross_language_recall: float | None  # None if no label has both languages


@dataclass(frozen=True)
class LinkScores:
    """Link detection metrics on one set of labelled pairs."""

    name: str
    level: Literal["link"]
    pairs: int
    min_cost: float  # NIST's normalised cost at the best threshold
    area: float  # under the DET curve
    cost: float | None  # of the `linked` decisions; None if the results lack it


type Evaluation = ClusterScores | LinkScores


@dataclass(frozen=True)
class Tuning:
    level: Literal["event", "topic"]
    fitted_on: int  # training stories
    held_back: int  # validation stories
    before: float  # validation B-cubed F1 with the default weights
    after: float  # and with the tuned weights
    # For `detect`. Its weights are empty if tuning did not improve on the defaults.
    settings: dict[str, Any] = field(repr=False)
