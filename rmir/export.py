"""Export of the stories, events or topics of a store as rows."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing

from rmir.browse.display_time import convert_times, resolve_display_timezone
from rmir.errors import UsageError
from rmir.ids import format_public_id
from rmir.results import Row
from rmir.selection.options import ExportOptions
from rmir.selection.stories import report_variants, select_stories
from rmir.storage.context import ArchiveContext
from rmir.storage.protocol import Store
from rmir.storage.records import Level
from rmir.storage.row_results import Export
from rmir.storage.rows import LEVEL_COLUMNS, iter_assignment_rows, iter_cluster_rows
from rmir.writers.output import write_rows


def run_export(context: ArchiveContext, options: ExportOptions) -> Export:
    """Return a lazy iterable of the rows that `options` selects, and write them to `options.out`.

    Each iteration opens its own connection, so the result remains usable after `context` closes.
    """
    level, text = options.level, options.text
    context.validate_output(options.out)
    if level not in ("story", "event", "topic"):
        raise UsageError(f"level must be 'story', 'event' or 'topic', got {level!r}.")
    if text and level != "story":
        raise UsageError(f"text requires level 'story', got {level!r}. Export without text.")
    totals, records = context.store.get_totals(), select_stories(context, options)
    report_variants(context, options.query)
    story_count = totals.stories - totals.waiting if records is None else len(records)
    sequence_numbers, story_counts = None, None
    row_count = {"story": story_count, "event": totals.events, "topic": totals.topics}[level]
    if records is not None:
        sequence_numbers = records["sequence_number"].tolist()
        if level != "story":
            story_counts = Counter(filter(None, records[level].tolist()))
            row_count = len(story_counts)
    zone = resolve_display_timezone(options.timezone)

    def iter_rows() -> Iterator[Row]:
        with closing(context.reopen_store()) as store:
            if level == "story":
                rows = iter_assignment_rows(store, sequence_numbers, text=text)
            elif story_counts is None:
                rows = iter_cluster_rows(store, level)
            else:
                rows = _iter_selected_cluster_rows(store, level, story_counts)
            yield from (convert_times(row, zone) for row in rows)

    export = Export(
        iter_rows, stories=story_count, waiting=totals.waiting, level=level, rows=row_count
    )
    if options.out is not None:
        write_rows(export, options.out, LEVEL_COLUMNS[level])
    return export


def _iter_selected_cluster_rows(
    store: Store, level: Level, story_counts: Mapping[int, int]
) -> Iterator[Row]:
    """Yield the rows of the cluster ids in `story_counts`, largest first, each with its count."""
    stored = (store.get_summary(level, cluster_id) for cluster_id in story_counts)
    summaries = sorted(filter(None, stored), key=lambda summary: (-summary.size, summary.id))
    counts_by_id = {format_public_id(level, key): count for key, count in story_counts.items()}
    for row in iter_cluster_rows(store, level, summaries):
        yield row | {"story_count": counts_by_id[row["id"]]}
