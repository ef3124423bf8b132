"""Entry point of `Archive.build_briefing`."""

import math
from datetime import UTC
from pathlib import Path

from rmir.briefing.builder import BriefingBuilder
from rmir.briefing.options import BriefingOptions
from rmir.briefing.results import Briefing
from rmir.browse.coverage import Period, create_window
from rmir.browse.display_time import resolve_display_timezone
from rmir.browse.filters import StoryFilter, build_summary_filter
from rmir.browse.listing import find_visible_range
from rmir.browse.timeline import DAY
from rmir.report.languages import check_report_language
from rmir.storage.context import ArchiveContext
from rmir.storage.time_range import find_typical_time_range
from rmir.utils.timestamps import to_local_datetime
from rmir.writers.output import open_atomic_output
lazy from rmir.briefing.rendering import check_feed_output, render_briefing
lazy from rmir.search.matching import find_all_matches
lazy from rmir.selection.stories import report_variants

_OUTPUT_FORMATS = (".md", ".html", ".atom")


def run_briefing(context: ArchiveContext, options: BriefingOptions) -> Briefing:
    """Build the briefing that `options` describes, and write it to `options.out` if that is set."""
    check_report_language(options.language)
    context.validate_output(options.out, formats=_OUTPUT_FORMATS)
    if options.out is not None:
        check_feed_output(Path(options.out))
    briefing = _build_briefing(context, options)
    if options.out is not None:
        text = render_briefing(briefing, Path(options.out).suffix.lower(), options)
        with open_atomic_output(options.out) as file:
            file.write(text.encode())
    return briefing


def _build_briefing(context: ArchiveContext, options: BriefingOptions) -> Briefing:
    store, zone = context.store, resolve_display_timezone(options.timezone)
    summary_filter, end_time = build_summary_filter(store, options.to_listing_query())
    briefing = Briefing()
    briefing.waiting = store.get_totals().waiting
    if (time_range := find_typical_time_range(store)) is None:
        return briefing
    if end_time is None:
        end_time = time_range.newest
    period, query = create_window(end_time, options.window * DAY), options.query
    builder = BriefingBuilder(
        store=store,
        period=period,
        visible_range=find_visible_range(store, period, context.progress),
        facet_groups=summary_filter.facet_groups,
        matches=None if query is None else _find_query_matches(context, str(query), period),
        zone=zone,
    )
    briefing += builder.build_entries(options.limit)
    briefing.start = to_local_datetime(end_time - options.window * DAY, zone)
    briefing.end = to_local_datetime(end_time, zone)
    [briefing.story_count] = store.count_stories_by_interval(
        [period.since, math.nextafter(period.until, math.inf)]
    )
    return briefing


def _find_query_matches(context: ArchiveContext, query: str, period: Period) -> dict[int, set[int]]:
    """Return the sequence numbers of the stories in `period` that match `query`, by event id."""
    since, until = (to_local_datetime(bound, UTC) for bound in (period.since - 1, period.until + 1))
    story_filter = StoryFilter(since=since, until=until)
    records = find_all_matches(context.store, query, story_filter, context.progress)
    report_variants(context, query)
    matches: dict[int, set[int]] = {}
    for sequence_number, time, event_id, _ in records.tolist():
        if event_id and period.contains(time):
            matches.setdefault(event_id, set()).add(sequence_number)
    return matches
