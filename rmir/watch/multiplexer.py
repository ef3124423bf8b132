"""Reads sources in separate threads into one queue, so that a slow source blocks no others."""

import hashlib
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from pathlib import Path
from queue import Empty, Queue, ShutDown
from threading import Event, Thread
from typing import Any

from rmir.errors import UsageError
from rmir.readers.options import Reading
from rmir.readers.streams import STANDARD_INPUT
from rmir.readers.timestamps import TimestampParser
from rmir.transport.credentials import is_url
from rmir.watch.batches import MAX_BATCH_SIZE, SourceBatch, create_failure_batch
from rmir.watch.files import poll_files
from rmir.watch.opml import is_opml_file, read_feed_urls
from rmir.watch.pipes import read_pipe
lazy from rmir.watch.feeds import FeedPoller

_MAX_QUEUED_BATCHES = 16  # back-pressure on readers that are faster than the store
_FORMAT_1_OPTIONS = frozenset(
    {"fields", "format", "encoding", "sheet", "timezone", "day_order", "skip_bad", "rejects"}
)


class SourceMultiplexer:
    """Validates the sources on construction, and reads them inside `start_readers`.

    Args:
        names: paths, feed URLs, OPML files, or "-" for standard input.
        options: how to parse the sources.
        store_location: the store's path, which is excluded from watched directories.
        once: poll files and feeds a single time.
        poll_interval: seconds between requests to a feed.
        timeout: seconds allowed for a request to a feed.
    """

    def __init__(
        self,
        names: Sequence[str],
        options: Reading,
        store_location: str,
        *,
        once: bool,
        poll_interval: float,
        timeout: float,
    ) -> None:
        TimestampParser(options.timezone, options.day_order)  # validates these options
        self._options, self._store_location = options, store_location
        self._once, self._poll_interval = once, poll_interval
        self._feeds: dict[str, FeedPoller] = {}  # by URL
        self._invalid_feeds: list[SourceBatch] = []
        self._pipes: list[str] = []
        self._paths: list[Path] = []
        for name in dict.fromkeys(names):
            if is_url(name):
                self._feeds[name] = FeedPoller(name, options, timeout)
            elif name == STANDARD_INPUT or Path(name).is_fifo():
                self._pipes.append(name)
            elif not Path(name).is_dir() and is_opml_file(name):
                self._add_opml_feeds(name, timeout)
            else:
                self._paths.append(Path(name).absolute())
        # None marks the end of one reader's output.
        self._queue: Queue[SourceBatch | Exception | None] = Queue(_MAX_QUEUED_BATCHES)
        self.active_reader_count = 0

    @property
    def options_fingerprint(self) -> str:
        """A hash of the reading options. A saved cursor is valid only for the same hash.

        An option added after store format 1 counts only if it is set, so cursors stay valid.
        """
        options, defaults = replace(self._options, skip_bad=False, rejects=""), Reading()
        assignments = ", ".join(
            f"{name}={getattr(options, name)!a}"
            for name in (field.name for field in fields(options))
            if name in _FORMAT_1_OPTIONS or getattr(options, name) != getattr(defaults, name)
        )
        return hashlib.sha256(f"Reading({assignments})".encode()).hexdigest()[:16]

    @contextmanager
    def start_readers(self, cursors: Mapping[str, Any]) -> Iterator[None]:
        """Run the reader threads from the saved `cursors` until the context exits."""
        stop, once, options = Event(), self._once, self._options
        readers = [read_pipe(name, options) for name in self._pipes]
        readers += [
            feed.poll_batches(cursors, self._poll_interval, stop, once=once)
            for feed in self._feeds.values()
        ]
        if self._invalid_feeds:
            readers.append(iter(self._invalid_feeds))
        if self._paths:
            is_own_output = self._create_output_predicate()
            readers.append(
                poll_files(self._paths, options, cursors, is_own_output, stop, once=once)
            )
        self.active_reader_count = len(readers)
        for reader in readers:
            Thread(target=self._enqueue_batches, args=(reader,), daemon=True).start()
        try:
            yield
        finally:
            stop.set()
            self._queue.shutdown(immediate=True)

    def get_batch(self, timeout: float) -> SourceBatch:
        """Wait up to `timeout` seconds for input, then merge the queued batches.

        Merging stops at MAX_BATCH_SIZE rows. A reader's exception is re-raised here.
        """
        merged = SourceBatch()
        with suppress(Empty):
            while (
                self.active_reader_count
                and len(merged.stories) + len(merged.rejected_rows) < MAX_BATCH_SIZE
            ):
                match self._queue.get(timeout=timeout):
                    case SourceBatch() as batch:
                        merged.extend(batch)
                    case Exception() as error:
                        raise error
                    case None:
                        self.active_reader_count -= 1
                timeout = 0
        return merged

    def _add_opml_feeds(self, path: str, timeout: float) -> None:
        """Add the feeds listed at `path`. An invalid URL fails like an unreachable feed."""
        for line_number, url in read_feed_urls(path):
            try:
                self._feeds[url] = FeedPoller(url, self._options, timeout)
            except UsageError as error:
                message = f"{path}, line {line_number}: {error}"
                self._invalid_feeds.append(create_failure_batch(message))

    def _enqueue_batches(self, reader: Iterator[SourceBatch]) -> None:
        with suppress(ShutDown):
            try:
                for batch in reader:
                    self._queue.put(batch)
            except Exception as error:  # get_batch re-raises it in the consumer's thread.
                self._queue.put(error)
            self._queue.put(None)

    def _create_output_predicate(self) -> Callable[[Path], bool]:
        """Return a predicate for the store's files and redirected stdout and stderr.

        In a watched directory, these would otherwise be read back as input.
        """
        output_statuses: list[os.stat_result] = []
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError, AttributeError):
                output_statuses.append(os.fstat(stream.fileno()))
        store_path, sidecar_prefix = self._store_location, f"{self._store_location}-"

        def is_own_output(path: Path) -> bool:
            with suppress(OSError):
                status = path.stat()
                is_stream = any(os.path.samestat(status, output) for output in output_statuses)
                return is_stream or str(path) == store_path or str(path).startswith(sidecar_prefix)
            return True

        return is_own_output
