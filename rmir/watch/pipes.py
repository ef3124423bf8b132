"""Reads standard input and named pipes. A pipe is read once, to end of file, and has no cursor."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rmir.errors import InputError
from rmir.readers.format_detection import FormatDetector
from rmir.readers.limits import MAX_ROW_BYTES
from rmir.readers.options import Reading
from rmir.readers.sources import FileReader
from rmir.readers.streams import STANDARD_INPUT, PeekableStream
from rmir.watch.batches import SourceBatch, create_failure_batch, read_sorted_batches
from rmir.watch.record_parser import CHUNK_BYTES, ReadPosition, RecordParser


def read_pipe(path: str, options: Reading) -> Iterator[SourceBatch]:
    """Yield batches from the pipe at `path` ("-" for standard input), parsed with `options`."""
    name = "Standard input" if path == STANDARD_INPUT else path
    try:
        with ExitStack() as stack:
            # A daemon thread blocked in a buffered read would prevent interpreter shutdown.
            if path == STANDARD_INPUT:
                file = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
            else:
                file = stack.enter_context(Path(path).open("rb", buffering=0))
            yield from _read_batches(PeekableStream(_RawFileAdapter(file)), name, options)
    except InputError as error:
        yield create_failure_batch(str(error))
    except OSError as error:
        yield create_failure_batch(f"Cannot read {name}: {error.strerror}.")


def _read_batches(stream: PeekableStream, name: str, options: Reading) -> Iterator[SourceBatch]:
    detector = FormatDetector(options, lambda _: None)
    head = stream.peek_bytes(MAX_ROW_BYTES, until=b"\n")
    if file_format := detector.detect_appendable_format(head, name):
        parser = RecordParser(name, ReadPosition(file_format), options)
        while chunk := stream.read(CHUNK_BYTES):
            yield parser.parse_chunk(chunk)
        yield parser.parse_chunk(b"", final=True)
    else:
        sources = FileReader(options, lambda _: None).open_stream_sources(stream, name)
        yield from read_sorted_batches(sources, options)


class _RawFileAdapter:
    """Provides `read1` for an unbuffered `file`."""

    def __init__(self, file: Any) -> None:
        self.read1 = file.read

    def close(self) -> None:
        """Do nothing: the caller owns the file."""
