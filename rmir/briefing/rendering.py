"""Renders a briefing as Markdown, as HTML that also works as an email, or as an Atom feed."""

import uuid
from pathlib import Path

from rmir.briefing.options import BriefingOptions
from rmir.briefing.results import Briefing, BriefingEntry
from rmir.browse.display_time import resolve_display_timezone
from rmir.errors import UsageError
from rmir.report.languages import detect_report_language
from rmir.report.rendering import render_template
from rmir.utils.timestamps import EPOCH

_ID_NAMESPACE = uuid.UUID("0f1c6a52-7d0b-4c0e-9a55-3b8e1f6d2c94")
_GENERATOR_ELEMENT = b"<generator>rmir</generator>"
_HEAD_BYTES = 200


def render_briefing(briefing: Briefing, suffix: str, options: BriefingOptions) -> str:
    """Return `briefing` in the format `suffix`, with the title and language of `options`."""

    def create_entry_id(entry: BriefingEntry) -> str:
        # A feed reader shows an id once. A continuing event gets another for each day's news.
        day = briefing.end and entry.status == "continuing" and briefing.end.date()
        return uuid.uuid5(
            _ID_NAMESPACE, ascii((entry.event, entry.first_time.timestamp(), day))
        ).urn

    feed_key = options.title, options.query, options.source, options.lang, options.window
    return render_template(
        f"briefing{suffix}",
        options.language or detect_report_language(entry.title for entry in briefing),
        resolve_display_timezone(options.timezone),
        package="rmir.briefing",
        briefing=briefing,
        title=options.title,
        query=options.query or "",
        feed_id=uuid.uuid5(_ID_NAMESPACE, ascii(feed_key)).urn,
        updated=briefing.end or EPOCH,
        create_entry_id=create_entry_id,
    )


def check_feed_output(output_path: Path) -> None:
    """Raise `UsageError` if `output_path` is a feed that rmir did not write, such as an input."""
    if output_path.suffix.lower() != ".atom" or not output_path.exists():
        return
    with output_path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.strip() and _GENERATOR_ELEMENT not in head:
        raise UsageError(
            f"Cannot write {output_path}: it contains a feed that rmir did not write. "
            "Choose another path, or delete it."
        )
