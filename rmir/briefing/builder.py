"""Selects the events of a briefing, and the stories that represent each."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from itertools import islice

from rmir.analysis.language import detect_language
from rmir.briefing.results import BriefingEntry, EarlierEvent
from rmir.browse.centrality import sample_evenly, select_headline_story
from rmir.browse.coverage import Coverage, Period, iter_ranked_events, measure_coverage
from rmir.browse.listing import restrict_period
from rmir.browse.members import Member, read_dated_members, read_first_reports, read_stories
from rmir.browse.quotations import extract_content_terms, select_summary
from rmir.browse.story_facets import FacetGroups, count_sources, has_facets
from rmir.browse.timeline import DAY
from rmir.facets import encode_language_facet
from rmir.ids import format_public_id
from rmir.pipeline.cluster_names import format_cluster_name
from rmir.results import Quote
from rmir.storage.protocol import Store
from rmir.storage.records import Summary, SummaryFilter
from rmir.story import Story, get_headline
from rmir.utils.timestamps import to_local_datetime

_ENTRIES_PER_TOPIC_SLOT = 5  # a topic gets at most one entry in this many
_MIN_SUMMARY_STORIES = 4
_MAX_EARLIER_EVENTS = 2
_EARLIER_EVENT_CANDIDATES = 30  # the topic's largest
_EARLIER_HALF_LIFE = 3 * DAY


@dataclass(frozen=True)
class _Candidate:
    event: Summary
    coverage: Coverage
    stories: list[Story]  # in the period, by time, without text
    eligible_members: list[Member]  # of those, the ones that pass the filters


@dataclass(frozen=True)
class BriefingBuilder:
    store: Store
    period: Period
    visible_range: Period  # excludes date outliers
    facet_groups: FacetGroups
    matches: Mapping[int, set[int]] | None  # a query's sequence numbers, by event id
    zone: tzinfo

    def build_entries(self, limit: int | None) -> list[BriefingEntry]:
        """Return the entries of the top `limit` events, in rank order."""
        candidates = self._select_candidates(limit)
        event_ids = [candidate.event.id for candidate in candidates]
        first_reports = read_first_reports(self.store, event_ids, self.visible_range)
        return [
            self._build_entry(candidate, first_reports[candidate.event.id])
            for candidate in candidates
            if candidate.event.id in first_reports  # A concurrent run may have merged it.
        ]

    def _select_candidates(self, limit: int | None) -> list[_Candidate]:
        """Return the top `limit` events, of which few are from the same topic.

        A query may match one topic only, so its skipped events fill any remaining entries.
        """
        max_per_topic = math.inf if limit is None else math.ceil(limit / _ENTRIES_PER_TOPIC_SLOT)
        selected: dict[int, _Candidate] = {}  # by rank
        skipped, topic_counts = [], Counter[int]()
        for rank, (event, coverage) in enumerate(self._rank_events()):
            if topic_counts[event.topic] >= max_per_topic:
                skipped.append((rank, event, coverage))
            elif candidate := self._read_candidate(event, coverage):
                selected[rank] = candidate
                topic_counts[event.topic] += 1
                if len(selected) == limit:
                    break
        if self.matches is not None and limit:
            fillers = (
                (rank, candidate)
                for rank, event, coverage in skipped
                if (candidate := self._read_candidate(event, coverage))
            )
            selected.update(islice(fillers, limit - len(selected)))
        return [selected[rank] for rank in sorted(selected)]

    def _rank_events(self) -> Iterable[tuple[Summary, Coverage]]:
        """Rank by coverage. With a query, coverage is scaled by the fraction that matches it."""
        summary_filter = SummaryFilter(facet_groups=self.facet_groups)
        ranked_events = iter_ranked_events(self.store, self.period, summary_filter)
        if (matches := self.matches) is None:
            return ranked_events

        def get_relevance(item: tuple[Summary, Coverage]) -> float:
            event, coverage = item
            return coverage.independent_source_count * len(matches[event.id]) / coverage.story_count

        matching_events = (item for item in ranked_events if item[0].id in matches)
        return sorted(matching_events, key=get_relevance, reverse=True)

    def _read_candidate(self, event: Summary, coverage: Coverage) -> _Candidate | None:
        """Read the period's stories of `event`; return None if none passes the filters."""
        members = read_dated_members(self.store, "event", {event.id: self.period})[event.id]
        stories = read_stories(self.store, members, text=False)
        eligible_members = [
            member
            for member in members
            if member.sequence_number in stories
            and has_facets(stories[member.sequence_number], self.facet_groups)
            and (self.matches is None or member.sequence_number in self.matches[event.id])
        ]
        if not eligible_members:
            return None
        return _Candidate(event, coverage, list(stories.values()), eligible_members)

    def _build_entry(self, candidate: _Candidate, first_report: Story) -> BriefingEntry:
        event, coverage = candidate.event, candidate.coverage
        sample = sample_evenly(candidate.eligible_members)
        stories = list(read_stories(self.store, sample, text=True).values()) or candidate.stories
        headline_story = select_headline_story(stories)
        # A story from before the headline's may be a preview of what the headline reports.
        same_language = _filter_by_language(stories, headline_story)
        later_stories = same_language[same_language.index(headline_story) :]
        has_text = sum(bool(story.text) for story in later_stories) >= _MIN_SUMMARY_STORIES
        quotes = [
            Quote(sentence, story.id, story.source, story.url, self._get_time(story).isoformat())
            for story, sentence in select_summary(
                headline_story, later_stories if has_text else same_language, event.keywords
            )
        ]
        is_new = (first_report.time or 0) >= self.period.since
        topic = self.store.get_summary("topic", event.topic)
        return BriefingEntry(
            event=format_public_id("event", event.id),
            topic=format_public_id("topic", event.topic),
            status="new" if is_new else "continuing",
            title=get_headline(headline_story),
            summary=" ".join(quote.text for quote in quotes),
            url=headline_story.url,
            story_id=headline_story.id,
            source=headline_story.source,
            time=self._get_time(headline_story),
            story_count=coverage.story_count,
            source_count=coverage.source_count,
            independent_source_count=coverage.independent_source_count,
            sources=list(count_sources(candidate.stories)),
            quotes=quotes,
            first_source=first_report.source,
            first_time=self._get_time(first_report),
            topic_label=(topic or event).get_label(),
            earlier=sorted(
                self._iter_earlier_events(event, headline_story, is_new=is_new),
                key=lambda earlier_event: earlier_event.time,
            ),
        )

    def _iter_earlier_events(
        self, event: Summary, headline_story: Story, *, is_new: bool
    ) -> Iterator[EarlierEvent]:
        """Yield the main events before the period in the topic of `event`, favoring recent ones.

        They share terms with `event`, and include it unless it `is_new`. Headlines are in the
        language of `headline_story` if possible.
        """
        end_time = math.nextafter(self.period.since, -math.inf)
        past = restrict_period(Period(until=end_time), self.visible_range)
        terms = _extract_event_terms(event)

        def score_event(summary: Summary) -> float:
            age = max(end_time - (summary.end or 0), 0)
            source_count = measure_coverage(summary, past).independent_source_count
            shared_count = len(terms & _extract_event_terms(summary))
            return source_count * shared_count**2 / (1 + age / _EARLIER_HALF_LIFE)

        summaries = self.store.iter_summaries(
            "event",
            topic=event.topic,
            limit=_EARLIER_EVENT_CANDIDATES,
            summary_filter=SummaryFilter(*past),
        )
        candidates = [summary for summary in summaries if not (is_new and summary.id == event.id)]
        scores = Counter({summary.id: score_event(summary) for summary in candidates})
        periods = {key: past for key, score in scores.most_common(_MAX_EARLIER_EVENTS) if score}
        for event_id, members in read_dated_members(self.store, "event", periods).items():
            if stories := list(
                read_stories(self.store, sample_evenly(members), text=False).values()
            ):
                story = select_headline_story(_filter_by_language(stories, headline_story))
                yield EarlierEvent(
                    event=format_public_id("event", event_id),
                    title=format_cluster_name(get_headline(story)),
                    url=story.url,
                    story_id=story.id,
                    time=self._get_time(story),
                )

    def _get_time(self, story: Story) -> datetime:
        return to_local_datetime(story.time or 0, self.zone)


def _extract_event_terms(event: Summary) -> frozenset[str]:
    return extract_content_terms(" ".join([event.name, *event.keywords]))


def _filter_by_language(stories: Sequence[Story], example: Story) -> Sequence[Story]:
    """Return the `stories` in the language of `example` or, if there is none, all of them."""
    language, *languages = (
        encode_language_facet(detect_language(story) or "") for story in (example, *stories)
    )
    pairs = zip(stories, languages, strict=True)
    return [story for story, story_language in pairs if story_language == language] or stories
