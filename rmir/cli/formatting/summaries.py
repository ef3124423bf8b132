"""Result summaries of `rmir index`, `rmir detect` and `rmir evaluate`."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich import box
from rich.console import RenderableType
from rich.table import Column, Table

from rmir.cli.formatting.terminal import format_count, format_line, print_message
from rmir.results import Evaluation, Indexing
from rmir.storage.row_results import Detection


def format_indexing_summary(indexing: Indexing) -> str:
    return (
        f"Stories: {indexing.new:,} new, {_format_updated_count(indexing)}"
        f"{indexing.known:,} already there, {_format_rejected_count(indexing)}"
        f"{indexing.waiting:,} waiting for `rmir detect`."
    )


def print_detection_summary(detection: Detection) -> None:
    """Print the counts of `detection`.

    They are disjoint unless stories were pending before the run: a story without terms may then
    be either new or pending.
    """
    pending_count = detection.processed - detection.new
    pending_part = f"{pending_count:,} indexed earlier, " if pending_count else ""
    new_count = detection.new if pending_count else detection.new - detection.wordless
    qualifier = " of them" if pending_count and detection.wordless else ""
    print_message(
        f"Stories: {new_count:,} new, {_format_updated_count(detection)}{pending_part}"
        f"{detection.known:,} already there, {_format_rejected_count(detection)}"
        f"{detection.wordless:,}{qualifier} without usable words."
    )
    if detection.refined:
        print_message(
            f"The retrospective pass merged {format_count(detection.merged_events, 'event')} and "
            f"{format_count(detection.merged_topics, 'topic')}, and moved "
            f"{format_count(detection.moved_stories, 'story')}."
        )


def _format_rejected_count(result: Indexing | Detection) -> str:
    return f"{result.rejected:,} rejected, " if result.rejected else ""


def _format_updated_count(result: Indexing | Detection) -> str:
    return f"{result.updated:,} updated, " if result.updated else ""


_METRIC_HEADINGS = {
    "stories": "Labelled stories",
    "distractors": "Distractors",
    "labels": "Labels",
    "clusters": "Clusters",
    "f1": "B-cubed F1",
    "precision": "B-cubed precision",
    "recall": "B-cubed recall",
    "cross_language_recall": "Cross-language recall",
    "nmi": "NMI",
    "pairs": "Labelled pairs",
    "cost": "Cost (lower is better)",
    "min_cost": "Minimum cost",
    "area": "DET area",
    "first_story_cost": "First stories: minimum cost",
    "first_story_area": "First stories: DET area",
}


def build_score_tables(scores: Sequence[Evaluation]) -> Iterator[RenderableType]:
    """Yield a heading and a table for each data set in `scores`, with a column per level."""
    for (name, _), group in groupby(scores, lambda score: (score.name, type(score))):
        levels = list(group)
        columns = (Column(score.level, justify="right") for score in levels)
        table = Table("Measure", *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for field, heading in _METRIC_HEADINGS.items():
            if hasattr(levels[0], field):
                table.add_row(heading, *(_format_metric(getattr(score, field)) for score in levels))
        yield format_line(name, "bold")
        yield table


def _format_metric(value: float | None) -> str:
    if value is None:
        return "none"
    return f"{value:,}" if isinstance(value, int) else f"{value:.3f}"
