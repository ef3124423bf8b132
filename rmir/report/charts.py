"""Bar chart and sparkline geometry for the templates."""

from dataclasses import dataclass
from datetime import timedelta

from rmir.results import Timeline
from rmir.utils.timestamps import format_timestamp

_BLOCK_CHARACTERS = "▁▂▃▄▅▆▇█"


@dataclass(frozen=True)
class Bar:
    label: str  # start time of the bin
    count: int
    height: float  # percentage of the maximum count


def build_bars(timeline: Timeline) -> list[Bar]:
    """Return one bar per bin of `timeline`, or [] if it has no dated stories."""
    start, end, counts = timeline.start, timeline.end, timeline.counts
    if start is None or end is None or not any(counts):
        return []
    bin_width, max_count = (end - start) / len(counts), max(counts)
    include_time = bin_width < timedelta(days=1)
    return [
        Bar(
            format_timestamp(start + index * bin_width, include_time=include_time),
            count,
            round(100 * count / max_count, 1),
        )
        for index, count in enumerate(counts)
    ]


def build_sparkline_path(counts: list[int]) -> str:
    """Return SVG path data with a vertical line per nonzero bin of `counts`, in a 48 by 20 box."""
    max_count = max(counts)
    return "".join(
        f"M{4 * index + 2} 20v-{max(2, round(20 * count / max_count))}"
        for index, count in enumerate(counts)
        if count
    )


def build_sparkline_text(counts: list[int]) -> str:
    """Return one block character per bin of `counts`, or a dot for an empty bin."""
    max_count = max(counts, default=0)
    return "".join(
        _BLOCK_CHARACTERS[(len(_BLOCK_CHARACTERS) * count - 1) // max_count] if count else "·"
        for count in counts
    )
