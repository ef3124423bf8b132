"""Polls files and directories.

A file in a line-based format is tailed from its saved offset, across rotation and truncation. A
file in any other format is read in full whenever it changes.
"""

import hashlib
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from threading import Event
from typing import Any

import msgspec

from rmir.errors import InputError
from rmir.readers.format_detection import FormatDetector
from rmir.readers.options import Reading
from rmir.readers.sources import FileReader
from rmir.watch.batches import SourceBatch, create_failure_batch, read_sorted_batches
from rmir.watch.record_parser import CHUNK_BYTES, ReadPosition, RecordParser

_MIN_POLL_INTERVAL, _MAX_POLL_INTERVAL = 0.05, 5  # seconds
_DEBOUNCE_SECONDS = 1.0  # time without modification before a file is read in full
_PARTIAL_LINE_TIMEOUT = 60.0  # seconds without modification before an unterminated line is parsed
_DIGEST_SAMPLE_BYTES = 1024

type _Signature = tuple[int, int]  # file size, modification time in nanoseconds


class _Cursor(msgspec.Struct):
    """A file's read state. Stored under the encoded field names."""

    inode: int = 0
    # The file's signature when it was last read to the end.
    signature: _Signature = msgspec.field(default=(-1, -1), name="stamp")
    # None for a file that is read in full.
    position: ReadPosition | None = msgspec.field(default=None, name="place")
    # Of the first and last bytes before the position's offset.
    digest: str = msgspec.field(default="", name="sample")


def poll_files(
    paths: Sequence[Path],
    options: Reading,
    cursors: Mapping[str, Any],
    is_excluded: Callable[[Path], bool],
    stop: Event,
    *,
    once: bool,
) -> Iterator[SourceBatch]:
    """Yield the new stories in `paths`, which are files or directories.

    Args:
        options: how to parse the files.
        cursors: the saved cursors to resume from, by source key.
        is_excluded: a predicate for the files in a directory that must not be read.
        stop: ends polling when set.
        once: poll a single time.
    """
    reader, pollers = FileReader(options, lambda _: None), dict[Path, _FilePoller]()
    while True:
        start_cpu_time, listed_paths = time.thread_time(), dict[Path, None]()
        for path in paths:
            try:
                file_paths = reader.list_input_files(path) if path.is_dir() else [path]
            except InputError as error:
                yield create_failure_batch(str(error))
            else:
                listed_paths |= dict.fromkeys(
                    file_path
                    for file_path in file_paths
                    if file_path == path or not is_excluded(file_path)
                )
        for path in [path for path in pollers if path not in listed_paths and not path.exists()]:
            yield from pollers.pop(path).handle_deletion()
        for path in listed_paths:
            if path not in pollers:
                pollers[path] = _FilePoller(path, options, cursors, once=once)
            yield from pollers[path].poll_changes()
        # Sleeping for four times the CPU time caps polling at a fifth of a core.
        interval = max(_MIN_POLL_INTERVAL, 4 * (time.thread_time() - start_cpu_time))
        if once or stop.wait(min(interval, _MAX_POLL_INTERVAL)):
            return


class _FilePoller:
    def __init__(
        self, path: Path, options: Reading, cursors: Mapping[str, Any], *, once: bool
    ) -> None:
        self._path, self._options, self._once = path, options, once
        self._cursor_key = f"file {os.fsencode(path.resolve()).decode(errors='backslashreplace')}"
        self._cursor = msgspec.convert(cursors.get(self._cursor_key) or {}, _Cursor)
        self._parser: RecordParser | None = None
        self._partial_line_signature: _Signature | None = None  # set while a line is incomplete
        self._last_failure: object = None  # an errno or a file version, to report an error once

    def poll_changes(self) -> Iterator[SourceBatch]:
        """Yield the records written since the last call."""
        try:
            status = self._path.stat()
        except OSError as error:
            yield from self._drain_rotated_file()
            # During rotation the path is briefly missing, which is not an error.
            if not isinstance(error, FileNotFoundError) and self._last_failure != error.errno:
                self._last_failure = error.errno
                yield create_failure_batch(f"Cannot read {self._path}: {error.strerror}.")
            return
        version = status.st_ino, status.st_ctime_ns, _get_signature(status)
        try:
            if status.st_ino != self._cursor.inode:
                yield from self._drain_rotated_file()
            elif _get_signature(status) == self._cursor.signature:
                return
            if version != self._last_failure:
                yield from self._read_modified_file(status)
        except (InputError, OSError) as error:
            self._last_failure = version
            reason = error.strerror if isinstance(error, OSError) else None
            message = f"Cannot read {self._path}: {reason}." if reason else str(error)
            yield create_failure_batch(message)

    def handle_deletion(self) -> Iterator[SourceBatch]:
        """Yield any unread records if the file was only renamed, then delete its cursor."""
        yield from self._drain_rotated_file()
        yield SourceBatch(cursors={self._cursor_key: None})

    def _drain_rotated_file(self) -> Iterator[SourceBatch]:
        """Yield the unread records of the cursor's inode, if it was renamed in its directory."""
        if not (self._cursor.position and self._cursor.inode):
            return
        with suppress(OSError):
            with os.scandir(self._path.parent) as entries:
                matches = [entry.path for entry in entries if entry.inode() == self._cursor.inode]
            for rotated_path in matches[:1]:
                with Path(rotated_path).open("rb") as file:
                    if self._matches_cursor(file):
                        yield from self._read_from_cursor(file)
                        if self._parser and (batch := self._parser.peek_unterminated_record()):
                            yield batch
        self._cursor.inode = 0

    def _read_modified_file(self, status: os.stat_result) -> Iterator[SourceBatch]:
        signature, age = _get_signature(status), abs(time.time() - status.st_mtime)
        timed_out = age >= _PARTIAL_LINE_TIMEOUT
        if signature == self._partial_line_signature and not timed_out:
            return
        with self._path.open("rb") as file:
            if not self._matches_cursor(file):
                if self._cursor.digest:
                    message = f"{self._path} was truncated or replaced. Reading it from the start."
                    yield SourceBatch(messages=[message])
                self._cursor = _Cursor(position=self._create_start_position(file))
                self._parser = None
            if not self._cursor.position:
                if status.st_size and (self._once or age > _DEBOUNCE_SECONDS):
                    yield from self._read_entire_file(status)
                return
            self._cursor.inode = os.fstat(file.fileno()).st_ino
            yield from self._read_from_cursor(file)
        if not (self._parser and self._parser.buffer.strip()):
            self._partial_line_signature, self._cursor.signature = None, signature
        elif timed_out or self._once:
            yield self._read_unterminated_line(self._parser, signature, age)
        else:
            self._partial_line_signature = signature

    def _read_unterminated_line(
        self, parser: RecordParser, signature: _Signature, age: float
    ) -> SourceBatch:
        """Parse the last line, unless the file changes from `signature`, which is `age` s old.

        The cursor stays before the line, so that it is parsed again in full if it is continued.
        """
        time.sleep(max(_DEBOUNCE_SECONDS - age, 0))
        is_unchanged = _get_signature(self._path.stat()) == signature
        batch = parser.peek_unterminated_record() if is_unchanged else None
        self._partial_line_signature, self._cursor.signature = None, signature
        if batch is None:
            message = f"The last line of {self._path} is incomplete. It is read once complete."
            return SourceBatch(messages=[message])
        batch.cursors[self._cursor_key] = msgspec.to_builtins(self._cursor)
        return batch

    def _create_start_position(self, file: BufferedReader) -> ReadPosition | None:
        """Return the position at offset 0, or None if `file` is not in a line-based format."""
        file.seek(0)
        head, detector = file.read(CHUNK_BYTES), FormatDetector(self._options, lambda _: None)
        if not head.strip():
            return None
        file_format = detector.detect_appendable_format(head, self._path.name)
        return ReadPosition(file_format) if file_format else None

    def _read_entire_file(self, status: os.stat_result) -> Iterator[SourceBatch]:
        messages: list[str] = []
        sources = FileReader(self._options, messages.append).open_sources(self._path)
        yield from read_sorted_batches(sources, self._options)
        self._cursor = _Cursor(status.st_ino, _get_signature(status))
        cursors = {self._cursor_key: msgspec.to_builtins(self._cursor)}
        yield SourceBatch(messages=messages, cursors=cursors)

    def _matches_cursor(self, file: BufferedReader) -> bool:
        """Return whether `file` still starts with the bytes that the cursor has consumed."""
        offset = self._cursor.position.offset if self._cursor.position else 0
        return offset > 0 and _compute_digest(file, offset) == self._cursor.digest

    def _read_from_cursor(self, file: BufferedReader) -> Iterator[SourceBatch]:
        """Parse the complete records of `file` after the cursor."""
        if not (position := self._cursor.position):
            return
        self._parser = self._parser or RecordParser(os.fspath(self._path), position, self._options)
        parser = self._parser
        parser.buffer = b""
        while True:
            previous_offset = position.offset
            file.seek(previous_offset + len(parser.buffer))
            chunk = file.read(CHUNK_BYTES)
            final = not chunk and parser.has_complete_json_record()
            batch = parser.parse_chunk(chunk, final=final)
            if position.offset != previous_offset:
                self._cursor.digest = _compute_digest(file, position.offset)
                batch.cursors[self._cursor_key] = msgspec.to_builtins(self._cursor)
            yield batch
            if not chunk or (position.offset and not self._matches_cursor(file)):
                return


def _get_signature(status: os.stat_result) -> _Signature:
    return status.st_size, status.st_mtime_ns


def _compute_digest(file: BufferedReader, offset: int) -> str:
    """Hash the first and the last _DIGEST_SAMPLE_BYTES of the bytes of `file` before `offset`."""
    size, digest = min(offset, _DIGEST_SAMPLE_BYTES), hashlib.sha256()
    for start in (0, offset - size):
        file.seek(start)
        digest.update(file.read(size))
    return digest.hexdigest()[:20]
