"""The records of the storage interface. This module avoids numpy, so listings start quickly.

The field names of RunStart, StoreState, MetadataRecord and Summary are part of the store format.
"""

import math
from typing import Any, Literal

import msgspec

from rmir.story import Story

FORMAT_VERSION = 2

type Level = Literal["event", "topic"]
type Order = Literal["size", "time"]
type PendingStory = tuple[float, Story]  # (sort time, story)

LEVELS: tuple[Level, ...] = ("event", "topic")
TOMBSTONE_ID = 0  # the canonical id of a cluster whose stories were all removed
NEAR_DUPLICATE_FLAG = 1  # in `Summary.voices`: the story is a near duplicate of an earlier one


class RunStart(msgspec.Struct, frozen=True):
    """The next unused sequence number, event id and topic id at the start of a run."""

    arrival: int = 0
    event: int = 1
    topic: int = 1

    def get_first_id(self, level: Level) -> int:
        return self.event if level == "event" else self.topic


class StoreState(msgspec.Struct, frozen=True):
    """The pipeline's checkpoint, committed atomically with the data that it describes."""

    arrivals: int = 0  # count of stories through the online pass: the next sequence number
    refined: int = 0  # sequence numbers below this have been through the retrospective pass
    described: int = 0  # sequence numbers below this are included in the summaries
    stale_topics: tuple[int, ...] = ()  # further topics whose summaries are out of date
    next_event: int = 1
    next_topic: int = 1
    settings: dict[str, Any] = {}  # the detection settings; empty until the first run
    edited: tuple[int, ...] = ()  # ascending sequence numbers whose vectors are out of date
    last_run: RunStart = RunStart()  # of the last run that assigned stories
    analyzer: dict[str, str] = {}  # the fingerprint under which the last story was analyzed
    window_size: int = 20_000  # stories before `arrivals` that the next one may match, at most

    @property
    def window_start(self) -> int:
        return max(self.arrivals - self.window_size, 0)


class UpsertResult(msgspec.Struct, frozen=True):
    """The outcome of `Store.add_stories`."""

    new_count: int
    known_count: int  # already stored, or repeated within the input
    updated_count: int = 0  # edited since they were stored
    fallback_ids: dict[int, str] = {}  # input index -> the id used after an id collision
    previous_ids: dict[int, str] = {}  # input index -> the other id that the story is stored under


class MetadataRecord(msgspec.Struct, frozen=True):
    """A JSON value that is stored and copied with the stories."""

    kind: str  # a namespace, such as "watch_cursor"
    key: str  # arbitrary text
    value: Any


class Assignment(msgspec.Struct, gc=False):
    """One story's clusters and scores. The optional fields are None if it has no terms."""

    sequence_number: int
    event: int | None
    topic: int | None
    novelty: float | None
    score: float | None  # of the best candidate event in the online pass
    first: bool  # whether it started a new event


class Summary(msgspec.Struct, gc=False):
    """The precomputed description of an event or topic."""

    id: int
    name: str
    keywords: list[str]
    size: int  # story count
    start: float | None
    end: float | None
    sources: int  # count of distinct publishers
    lead: int  # sequence number of the medoid, whose headline is the name
    topic: int  # an event's topic id; a topic's own id
    events: int  # a topic's event count; 1 for an event
    first: int = 0  # the lowest sequence number of its members
    tags: tuple[int, ...] = ()  # facet ids of its publishers and languages; see `rmir.facets`
    times: bytes = b""  # times of its dated stories, ascending, as little-endian float64
    voices: bytes = b""  # 32 bits per time: the publisher's facet id, and NEAR_DUPLICATE_FLAG
    label: str = ""  # a topic's key phrases; empty for an event, or if the name serves as one

    def get_label(self) -> str:
        """Return `label` or, for a small or renamed topic, which has none, `name`."""
        return self.label or self.name


class SummaryFilter(msgspec.Struct, frozen=True):
    """Conditions on a listed cluster. Different members may satisfy different conditions."""

    since: float = -math.inf  # some member's time is in [since, until]
    until: float = math.inf
    facet_groups: tuple[tuple[int, ...], ...] = ()  # it has a facet id from every group
    run_start: RunStart | None = None  # its id and all its members date from this run onward

    @property
    def time_range(self) -> tuple[float, float] | None:
        """(since, until), or None if both are unbounded, so that undated clusters match too."""
        bounds = self.since, self.until
        return None if bounds == (-math.inf, math.inf) else bounds


NO_FILTER = SummaryFilter()


class Totals(msgspec.Struct, frozen=True):
    """A store's counts. `stories` includes the pending stories, which `waiting` counts."""

    stories: int
    waiting: int
    events: int
    topics: int
