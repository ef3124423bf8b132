"""Builds a report, reducing its content until the output fits in `MAX_REPORT_BYTES`."""

from collections.abc import Callable
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path
from typing import Any

from rmir.browse.coverage import Period
from rmir.browse.display_time import convert_times, resolve_display_timezone
from rmir.browse.listing import find_visible_range, resolve_topic_id
from rmir.errors import UsageError
from rmir.report.dossier import Dossier, build_dossier
from rmir.report.highlights import find_highlights
from rmir.report.languages import check_report_language, detect_report_language
from rmir.report.overview import Overview, build_overview
from rmir.report.rendering import render_template
from rmir.report.results import Counts, Report
from rmir.report.scope import Scope, SelectionScope, StoreScope
from rmir.selection.options import ReportOptions
from rmir.selection.stories import report_variants, resolve_story_filter, select_stories
from rmir.storage.context import ArchiveContext
lazy from rmir.report.draft import build_sections, match_headings, suggest_headings
lazy from rmir.report.outline import read_outline

MAX_REPORT_BYTES = 4_800_000
_DEFAULT_BUDGET = Counts(topics=1000, events=4000, stories=9000)
_DEFAULT_DOSSIER_EVENTS = 300
_DEFAULT_EVENTS_PER_HEADING = 12
_MAX_TIMELINE_BINS = 60


def build_report(context: ArchiveContext, options: ReportOptions) -> Report:
    """Render a draft if `options` has an outline, a dossier if a subject, or else an overview."""
    check_report_language(options.language)
    if options.limit is not None and options.limit < 1:
        raise UsageError(f"limit must be at least 1, got {options.limit}.")
    builder = _ReportBuilder(context, options)
    if options.outline is not None:
        return builder.build_draft(Path(options.outline))
    if options.has_subject and isinstance(builder.scope, SelectionScope):
        return builder.build_dossier(builder.scope)
    return builder.build_overview()


class _ReportBuilder:
    def __init__(self, context: ArchiveContext, options: ReportOptions) -> None:
        self._options, self._progress = options, context.progress
        self._store = store = context.store
        self._zone = resolve_display_timezone(options.timezone)
        self._pending_count = store.get_totals().waiting
        records = select_stories(context, options)
        summary_filter = resolve_story_filter(store, options)
        period = Period(summary_filter.since, summary_filter.until)
        visible_range = find_visible_range(store, period, context.progress)
        self.scope: Scope = (
            StoreScope(store, visible_range)
            if records is None
            else SelectionScope(store, visible_range, records)
        )
        self._variants = report_variants(context, options.query)

    def build_overview(self) -> Report:
        max_topics = min(self._options.limit or _DEFAULT_BUDGET.topics, _DEFAULT_BUDGET.events)
        highlights = find_highlights(self.scope, self._options)
        return self._fit_page(
            "overview",
            partial(build_overview, self.scope, highlights),
            replace(_DEFAULT_BUDGET, topics=max_topics),
            self._options.title,
        )[1]

    def build_dossier(self, scope: SelectionScope) -> Report:
        max_events = min(self._options.limit or _DEFAULT_DOSSIER_EVENTS, _DEFAULT_BUDGET.events)
        dossier, report = self._fit_page(
            "dossier",
            partial(build_dossier, scope),
            replace(_DEFAULT_BUDGET, events=max_events),
            self._options.title or self._get_subject_name(),
        )
        return replace(report, outlets=convert_times(dossier.outlets, self._zone))

    def build_draft(self, outline_path: Path) -> Report:
        outline, scope = read_outline(outline_path), self.scope
        max_events = self._options.limit or _DEFAULT_EVENTS_PER_HEADING
        heading_matches = match_headings(scope, outline, self._progress)
        while True:
            sections = build_sections(scope, outline, heading_matches, max_events)
            findings = [finding for section in sections for finding in section.findings]
            passages = [passage for finding in findings for passage in finding.passages]
            suggestions = suggest_headings(scope, sections)
            topic_count = len({finding.event.topic for finding in findings})
            report = self._render_report(
                "draft",
                [section.heading for section in sections],
                Counts(topic_count, len(findings), len(passages)),
                title=self._options.title or (outline.title.text if outline.title else ""),
                notes=outline.title.notes if outline.title else [],
                sections=sections,
                min_level=min(section.level for section in sections),
                passages=passages,
                suggestions=suggestions,
            )
            if max_events == 1 or len(report.text.encode()) <= MAX_REPORT_BYTES:
                return replace(report, sections=sections, suggestions=suggestions)
            max_events = max(1, max(len(section.findings) for section in sections) // 2)

    def _fit_page[Page: (Overview, Dossier)](
        self, template: str, build_page: Callable[[Counts], Page], budget: Counts, title: str
    ) -> tuple[Page, Report]:
        """Render `template` with the result of `build_page`, lowering `budget` until it fits."""
        bin_count = min(_MAX_TIMELINE_BINS, max(12, self.scope.totals.stories // 2))
        timeline = self.scope.build_timeline(bin_count, self._zone)
        while True:
            page = build_page(budget)
            report = self._render_report(
                template, page.headlines, page.counts, title=title, page=page, timeline=timeline
            )
            scale = MAX_REPORT_BYTES / len(report.text.encode())
            used_budget = map(min, astuple(budget), astuple(page.counts), strict=True)
            reduced_budget = Counts(*(max(1, int(0.9 * scale * count)) for count in used_budget))
            if scale >= 1 or reduced_budget == budget:
                return page, report
            budget = reduced_budget

    def _render_report(
        self, template: str, headlines: list[str], included: Counts, **context: Any
    ) -> Report:
        """Render `template`, by default in the language of `headlines`, with `context`."""
        out, totals = self._options.out, self.scope.totals
        differences = map(int.__sub__, astuple(totals), astuple(included), strict=True)
        omitted = Counts(*(max(0, difference) for difference in differences))
        # The totals of a whole store include its pending stories.
        pending_in_totals = self._pending_count if isinstance(self.scope, StoreScope) else 0
        text = render_template(
            template + (".md" if out is None else Path(out).suffix.lower()),
            self._options.language or detect_report_language(headlines),
            self._zone,
            totals=totals,
            included=included,
            omitted=replace(omitted, stories=omitted.stories - pending_in_totals),
            pending_count=self._pending_count,
            filters=self._format_filters(),
            variants=self._variants,
            **context,
        )
        return Report(
            text=text,
            shown=included,
            left_out=replace(
                omitted, stories=omitted.stories - pending_in_totals + self._pending_count
            ),
            waiting=self._pending_count,
            variants=self._variants,
        )

    def _get_subject_name(self) -> str:
        options = self._options
        if options.topic is None or options.query is not None:
            return options.query or options.track or ""
        topic = self._store.get_summary("topic", resolve_topic_id(self._store, options.topic))
        return topic.get_label() if topic else options.topic

    def _format_filters(self) -> dict[str, str]:
        """Return the selection's conditions as text, by option name."""
        names = ("query", "topic", "track", "since", "until", "source", "lang")
        values = {name: getattr(self._options, name) for name in names}
        return {
            name: ", ".join(value) if isinstance(value, list | tuple) else str(value)
            for name, value in values.items()
            if value
        }
