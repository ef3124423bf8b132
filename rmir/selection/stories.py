"""Finds the stories that satisfy a `Selection`."""

from collections.abc import Iterator
from functools import reduce
from itertools import batched

lazy import numpy as np

from rmir.browse.coverage import Period
from rmir.browse.filters import ListingQuery, StoryFilter, build_summary_filter
from rmir.browse.listing import find_visible_range, resolve_topic_id, restrict_period
from rmir.browse.story_facets import FacetGroups, has_facets
from rmir.selection.options import Selection
from rmir.storage.context import ArchiveContext
from rmir.storage.protocol import Store
from rmir.storage.records import NO_FILTER, SummaryFilter
from rmir.storage.rows import find_sequence_numbers
lazy from rmir.search.matching import find_all_matches
lazy from rmir.search.variants import suggest_variants
lazy from rmir.storage.assignments import AssignmentRecords
lazy from rmir.tracking.tracks import find_matches, list_tracks

_BATCH_SIZE = 5000
_NO_EVENT = 0  # the event id of a story without terms


def select_stories(context: ArchiveContext, selection: Selection) -> AssignmentRecords | None:
    """Return the records of the stories in `selection` in sequence order; None if it has all."""
    store = context.store
    summary_filter = resolve_story_filter(store, selection)
    if summary_filter == NO_FILTER and not selection.has_subject:
        return None
    records = reduce(_intersect_records, _iter_candidate_sets(context, selection, summary_filter))
    if summary_filter.time_range:
        times = records["time"]
        records = records[(times >= summary_filter.since) & (times <= summary_filter.until)]
    if selection.query is not None:  # The search has applied the facets.
        return records
    return _filter_by_facets(store, records, summary_filter.facet_groups)


def resolve_story_filter(store: Store, story_filter: StoryFilter) -> SummaryFilter:
    """Convert `story_filter` to times and facet ids. An open time range excludes date outliers."""
    query = ListingQuery(
        since=story_filter.since,
        until=story_filter.until,
        source=story_filter.source,
        lang=story_filter.lang,
        timezone=story_filter.timezone,
    )
    summary_filter, _ = build_summary_filter(store, query)
    if summary_filter.time_range is None:
        return summary_filter
    period = Period(*summary_filter.time_range)
    since, until = restrict_period(period, find_visible_range(store, period))
    return SummaryFilter(since, until, summary_filter.facet_groups)


def report_variants(context: ArchiveContext, query: str | None) -> list[str]:
    """Return the other spellings of the names in `query`, and tell the progress listener."""
    variants = [] if query is None else suggest_variants(context.store, query, context.progress)
    if variants:
        context.progress.note(
            f"Also spelled: {', '.join(variants)}. Add a spelling to the query with OR."
        )
    return variants


def _iter_candidate_sets(
    context: ArchiveContext, selection: Selection, summary_filter: SummaryFilter
) -> Iterator[AssignmentRecords]:
    """Yield the stories of each subject of `selection` or, if it has none, of `summary_filter`."""
    store = context.store
    if selection.topic is not None:
        topic_id = resolve_topic_id(store, str(selection.topic))
        # An emptied topic resolves to 0, which is also the topic of the stories without terms.
        yield store.get_members("topic", np.array([topic_id] if topic_id else [], np.int64))
    if selection.track is not None:
        numbers = find_sequence_numbers(store, _find_track_story_ids(context, selection.track))
        yield store.get_assignments(np.array(numbers, np.int64))
    if selection.query is not None:
        yield find_all_matches(store, str(selection.query), selection, context.progress)
    if not selection.has_subject:
        events = store.iter_summaries("event", order="time", summary_filter=summary_filter)
        event_ids = np.array([_NO_EVENT, *(event.id for event in events)], np.int64)
        yield store.get_members("event", event_ids)


def _find_track_story_ids(context: ArchiveContext, name: str) -> list[str]:
    """Return the ids of the matches of the track `name`, and of its examples."""
    name = " ".join(str(name).split())
    matches = find_matches(context.store, name, context.progress)
    tracks = [
        track for track in list_tracks(context.store) if track.name.casefold() == name.casefold()
    ]
    example_ids = [story_id for track in tracks for story_id in (*track.examples, *track.yes)]
    return [*example_ids, *(match.id for match in matches)]


def _intersect_records(records: AssignmentRecords, others: AssignmentRecords) -> AssignmentRecords:
    return records[np.isin(records["sequence_number"], others["sequence_number"])]


def _filter_by_facets(
    store: Store, records: AssignmentRecords, facet_groups: FacetGroups
) -> AssignmentRecords:
    if not facet_groups:
        return records
    # Detecting a language reads the text. Language ids are negative.
    needs_text = any(facet_id < 0 for group in facet_groups for facet_id in group)
    matching_numbers = [
        assignment.sequence_number
        for batch in batched(records["sequence_number"].tolist(), _BATCH_SIZE, strict=False)
        for story, assignment in store.iter_assigned_stories(batch, text=needs_text)
        if has_facets(story, facet_groups)
    ]
    return records[np.isin(records["sequence_number"], matching_numbers)]
