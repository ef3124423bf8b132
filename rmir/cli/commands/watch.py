"""The `watch` command."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from threading import Event
from typing import Annotated

import typer

from rmir.cli.option_groups import OptionGroup, expand_option_groups
from rmir.cli.options import (
    Json,
    Online,
    ReadingOptions,
    Store,
    format_examples,
    merge_setting_options,
)
from rmir.settings import Settings
from rmir.watch.options import WatchArguments
lazy from rmir.cli.formatting.terminal import format_line, print_message
lazy from rmir.cli.session import open_command_archive
lazy from rmir.utils.timestamps import format_timestamp
lazy from rmir.watch.alerts import Alert
lazy from rmir.writers.json_lines import print_json_lines

commands = typer.Typer()

_SOURCES = typer.Argument(
    metavar="SOURCE",
    description="A growing file, a directory, a feed URL, an OPML file, or - for standard input.",
    show_default="-",
)


@commands.command(
    "watch",
    epilog=format_examples(
        "crawler | rmir watch --json",
        "rmir watch incoming/ wire.jsonl --min-novelty 0.8",
        "rmir watch https://example.org/rss.xml --every 60",
        "rmir watch subscriptions.opml --tracks-only",
    ),
)
@expand_option_groups
def watch_sources(
    sources: Annotated[list[str] | None, _SOURCES] = None,
    *,
    arguments: Annotated[WatchArguments, OptionGroup(WatchArguments)],
    online: Online = False,
    as_json: Json = False,
    settings: Annotated[
        Settings,
        OptionGroup(
            merge_setting_options, exclude=("method", "k", "m", "lambda_", "threshold", "shortcut")
        ),
    ],
    reading: ReadingOptions,
    store: Store,
) -> None:
    """Follow live news, and print each new event at once.

    Stories are stored and assigned as they arrive, and those that match a track are printed too.
    Invalid lines and failed feeds are reported and skipped. Ctrl-C stops it; run it again to
    resume from the same position.
    """
    if not sources and sys.stdin.isatty():
        print_message("Reading standard input. Pass a file, directory or feed URL to watch it.")
    with open_command_archive(store) as archive, _handle_stop_signals() as stop:
        arguments = replace(
            arguments,
            sources=sources or "-",
            online=online,
            stop=stop,
            settings=settings,
            reading=reading,
        )
        for alert in archive.watch(**vars(arguments)):
            if as_json:
                print_json_lines([alert])
            else:
                encoding = sys.stdout.encoding
                typer.echo(_format_alert(alert).encode(encoding, "replace").decode(encoding))


def _format_alert(alert: Alert) -> str:
    timestamp = format_timestamp(alert.time, include_time=True) if alert.time else "undated"
    if alert.track:
        status = f"track {format_line(alert.track).plain} {alert.score:.2f}"
    elif alert.event:
        status = f"{'new' if alert.first else 'more'} {alert.novelty:.2f}"
    else:
        status = "no words"
    source = f" ({format_line(alert.source, max_width=40).plain})" if alert.source else ""
    cluster_ids = f"{alert.event or '-'} {alert.topic or '-'}"
    return f"{timestamp}  {status}  {cluster_ids}  {format_line(alert.title).plain}{source}"


@contextmanager
def _handle_stop_signals() -> Iterator[Event]:
    """Yield an event that the first SIGINT or SIGTERM sets. A second signal interrupts at once."""
    stop, received_signals = Event(), list[int]()

    def handle_signal(signal_number: int, _: object) -> None:
        if received_signals:
            raise KeyboardInterrupt
        received_signals.append(signal_number)
        stop.set()

    previous_handlers = {
        signal_number: signal.signal(signal_number, handle_signal)
        for signal_number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield stop
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
    if signal.SIGINT in received_signals:
        raise KeyboardInterrupt
