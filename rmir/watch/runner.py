"""Entry point of `Archive.watch`."""

import os
from collections.abc import Generator, Iterable
from contextlib import closing
from threading import TIMEOUT_MAX, Event

from rmir.errors import UsageError
from rmir.readers.options import Reading
from rmir.settings import merge_settings
from rmir.storage.context import ArchiveContext
from rmir.watch.alerts import Alert
from rmir.watch.options import WatchArguments
from rmir.writers.output import PathName
lazy from rmir.readers.rows import RejectedRowWriter
lazy from rmir.watch.multiplexer import SourceMultiplexer
lazy from rmir.watch.watcher import Watcher, WatchOptions


def run_watch(context: ArchiveContext, arguments: WatchArguments) -> Generator[Alert]:
    """Validate `arguments` now, and return a generator that reads the sources when iterated."""
    source_names = _to_source_names(arguments.sources)
    _validate_arguments(arguments)
    reading = arguments.reading or Reading()
    requested_settings = merge_settings(arguments.settings, {"background": arguments.background})
    multiplexer = SourceMultiplexer(
        source_names,
        reading,
        context.location,
        once=arguments.once,
        poll_interval=arguments.every,
        timeout=arguments.feed_timeout,
    )
    refine_every = None if arguments.online else arguments.refine_every
    options = WatchOptions(
        arguments.min_novelty, arguments.all, arguments.tracks_only, refine_every
    )

    def iter_alerts() -> Generator[Alert]:
        # On a separate connection, the caller's writes are detected like any other writer's.
        with closing(context.reopen_store()) as store:
            rejects = RejectedRowWriter(reading.rejects)
            watcher = Watcher(store, requested_settings, options, rejects, context.progress)
            yield from watcher.iter_alerts(multiplexer, arguments.stop or Event())

    return iter_alerts()


def _validate_arguments(arguments: WatchArguments) -> None:
    if not 0 <= arguments.min_novelty <= 1:
        raise UsageError(f"--min-novelty must be between 0 and 1, got {arguments.min_novelty}.")
    if arguments.tracks_only and (arguments.all or arguments.min_novelty):
        raise UsageError("--tracks-only cannot be combined with --all or --min-novelty.")
    for option, seconds in (
        ("--every", arguments.every),
        ("--refine-every", arguments.refine_every),
        ("--feed-timeout", arguments.feed_timeout),
    ):
        if not 0 < seconds < TIMEOUT_MAX:
            raise UsageError(
                f"{option} must be above 0 and below {TIMEOUT_MAX:,.0f} seconds, got {seconds}."
            )


def _to_source_names(sources: PathName | Iterable[PathName]) -> list[str]:
    names = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    if not names or not all(isinstance(name, str | os.PathLike) for name in names):
        raise UsageError('sources must be paths, feed URLs or "-". Pass dicts to detect instead.')
    return [os.fspath(name) for name in names]
