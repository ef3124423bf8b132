"""Burst scoring: `heat` compares coverage in the latest window with a baseline of earlier ones."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from rmir.browse.coverage import (
    Period,
    count_originals,
    count_stories,
    create_window,
    has_multiple_publishers,
)
from rmir.browse.timeline import DAY
from rmir.storage.protocol import Store
from rmir.storage.records import Level, Summary, SummaryFilter
from rmir.storage.time_range import find_typical_time_range

_BASELINE_WINDOWS = 7
# Two events are issues of one recurring report if they reach either threshold.
_MIN_NAME_SIMILARITY = 0.5  # Dice coefficient of character trigrams
_MIN_SHARED_KEYWORDS = 4


@dataclass
class BurstScorer:
    """Scores clusters at one reference time. All times are Unix seconds."""

    store: Store
    reference_time: float
    window_seconds: float
    oldest_time: float  # windows that end earlier are excluded from the baseline
    _events_by_topic: dict[int, list[Summary]] = field(default_factory=dict)

    def get_window(self, lag: int = 0) -> Period:
        """Return the window that ends `lag` windows before the reference time."""
        return create_window(self.reference_time - lag * self.window_seconds, self.window_seconds)

    def count_recent(self, summary: Summary) -> int:
        """Return the number of the stories of `summary` in the latest window."""
        return count_stories(summary, self.get_window())

    def compute_max_heat(self, summary: Summary) -> float:
        """Return an upper bound on the heat of `summary` that reads no other summary."""
        return self._score_burst(summary, 0.0)

    def compute_heat(self, level: Level, summary: Summary) -> float:
        """Return the burst score of `summary`, a cluster at `level`, in [0, size - 1].

        A topic is at least as hot as its hottest event, so its steady coverage cannot mask a new
        development.
        """
        if self.count_recent(summary) < 2:
            return 0.0
        if level == "event":
            return self._score_burst(summary, self._compute_baseline(self._find_series(summary)))
        baseline = self._compute_baseline([summary])
        heat = self._score_burst(summary, baseline)
        if baseline and summary.events > 1:
            for event in self._get_topic_events(summary.id):
                if self.count_recent(event) > heat + 1:
                    heat = max(heat, self.compute_heat("event", event))
        return heat

    def _score_burst(self, summary: Summary, baseline: float) -> float:
        """Return max(0, (coverage - `baseline`) / sqrt(1 + `baseline`) - 1) for `summary`.

        This is a smoothed Poisson z-score, less one standard deviation to discount noise.
        """
        z_score = (self._compute_coverage([summary], 0) - baseline) / math.sqrt(1 + baseline)
        return round(max(z_score - 1, 0.0), 2)

    def _find_series(self, event: Summary) -> list[Summary]:
        """Return `event` and its topic's events that it repeats, as a daily market report does."""
        topic_events = self._get_topic_events(event.topic)
        earlier_issues = (
            other for other in topic_events if other.id != event.id and _is_recurrence(event, other)
        )
        return [event, *earlier_issues]

    def _get_topic_events(self, topic_id: int) -> list[Summary]:
        """Return the events of `topic_id` with a story in the latest or any baseline window."""
        if topic_id not in self._events_by_topic:
            since = self.get_window(2 * _BASELINE_WINDOWS).since
            self._events_by_topic[topic_id] = list(
                self.store.iter_summaries(
                    "event",
                    topic=topic_id,
                    summary_filter=SummaryFilter(since, self.reference_time),
                )
            )
        return self._events_by_topic[topic_id]

    def _compute_baseline(self, summaries: Sequence[Summary]) -> float:
        """Return the expected joint coverage of `summaries`: the maximum of three estimates.

        The mean of lags 1 to 7 models steady coverage, their second highest value models
        weekday recurrence, and the minimum of lags 7 and 14 models weekly recurrence.
        """
        history = sorted(
            self._compute_coverage(summaries, lag)
            for lag in range(1, _BASELINE_WINDOWS + 1)
            if self.get_window(lag).until >= self.oldest_time
        )
        if not history:
            return 0.0
        second_highest = history[-2] if history[1:] else 0.0
        weekly = min(
            self._compute_coverage(summaries, _BASELINE_WINDOWS),
            self._compute_coverage(summaries, 2 * _BASELINE_WINDOWS),
        )
        return max(sum(history) / len(history), second_highest, weekly)

    def _compute_coverage(self, summaries: Sequence[Summary], lag: int) -> float:
        """Return the sum over publishers of 1 + ln(n) / 2, for `summaries` in the window at `lag`.

        n is the publisher's story count without near duplicates, and at least 1. An unknown
        publisher, or the only one in the store, contributes n itself.
        """
        return sum(
            1 + math.log(max(count, 1)) / 2
            if publisher_id and self._has_multiple_publishers
            else max(count, 1)
            for publisher_id, count in count_originals(summaries, self.get_window(lag)).items()
        )

    @cached_property
    def _has_multiple_publishers(self) -> bool:
        return has_multiple_publishers(self.store, self.reference_time)


def create_burst_scorer(
    store: Store, reference_time: float | None = None, window_days: float = 1.0
) -> BurstScorer:
    """Return a scorer whose latest window of `window_days` ends at `reference_time`.

    `reference_time` is in Unix seconds, and defaults to the time of the newest story in `store`.
    """
    oldest, newest, _ = find_typical_time_range(store) or (0.0, 0.0, 0)
    window_end = newest if reference_time is None else reference_time
    return BurstScorer(store, window_end, window_days * DAY, oldest)


def _is_recurrence(event: Summary, other: Summary) -> bool:
    trigrams, other_trigrams = _extract_trigrams(event.name), _extract_trigrams(other.name)
    mean_size = (len(trigrams) + len(other_trigrams)) / 2
    return (
        len(trigrams & other_trigrams) >= _MIN_NAME_SIMILARITY * max(mean_size, 1)
        or len({*event.keywords} & {*other.keywords}) >= _MIN_SHARED_KEYWORDS
    )


@lru_cache(maxsize=4096)
def _extract_trigrams(name: str) -> frozenset[str]:
    """Return the character trigrams of `name` without its digits, which vary between issues."""
    text = re.sub(r"\d+", "", name.casefold())
    return frozenset(text[index : index + 3] for index in range(len(text) - 2))
