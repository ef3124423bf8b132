"""Peekable byte streams over files and standard input, with size-limited decompression."""

import os
import re
import sys
from io import BufferedReader, RawIOBase
from pathlib import Path, PurePath
from typing import Any, Self
lazy import bz2
lazy import gzip
lazy import lzma
lazy import zipfile
lazy import zlib
lazy from compression import zstd

from rmir.errors import InputError
from rmir.readers.limits import (
    COMPRESSION_RATIO_MESSAGE,
    LINE_COUNT_MESSAGE,
    exceeds_compression_ratio,
    exceeds_line_count,
)

STANDARD_INPUT = "-"
BUFFER_BYTES = 1 << 18

_COMPRESSION_SIGNATURES = {
    ".gz": rb"\x1f\x8b",
    ".bz2": rb"BZh\d1AY",
    ".xz": rb"\xfd7zXZ",
    ".zst": rb"\x28\xb5\x2f\xfd",
}


class UnreadableError(Exception):
    """The remainder of a file cannot be read. The caller adds the location to the message."""


class PeekableStream(RawIOBase):
    """A raw stream over the binary `file`, with lookahead.

    If `file` is a decompressor, `compressed` is its input stream or the compressed size in bytes,
    and the limits on decompression are enforced.
    """

    def __init__(self, file: Any, compressed: PeekableStream | int | None = None) -> None:
        self._file = file
        self._compressed = compressed
        self._lookahead = bytearray()
        self._line_count = 0
        self.bytes_read = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._lookahead:
            data = bytes(self._lookahead[: len(buffer)])
            del self._lookahead[: len(data)]
        else:
            data = self._read_chunk()
            self._lookahead += data[len(buffer) :]
            data = data[: len(buffer)]
        buffer[: len(data)] = data
        return len(data)

    def peek_bytes(self, size: int, until: bytes | None = None) -> bytes:
        """Return up to `size` bytes without consuming them.

        Reading stops once the lookahead contains `until`, so that a pipe does not block.
        """
        while len(self._lookahead) < size and not (until and until in self._lookahead):
            if not (data := self._read_chunk()):
                break
            self._lookahead += data
        return bytes(self._lookahead[:size])

    def to_buffered_reader(self) -> BufferedReader[Self]:
        return BufferedReader(self, BUFFER_BYTES)

    def close(self) -> None:
        if self._file is not getattr(sys.stdin, "buffer", None):
            self._file.close()
        if isinstance(self._compressed, PeekableStream):
            self._compressed.close()
        super().close()

    def _read_chunk(self) -> bytes:
        try:
            data: bytes = self._file.read1(BUFFER_BYTES)
        except get_read_error_types() as error:
            raise UnreadableError(format_corruption_message(error)) from None
        self.bytes_read += len(data)
        compressed_size = (
            self._compressed.bytes_read - len(self._compressed._lookahead)
            if isinstance(self._compressed, PeekableStream)
            else self._compressed
        )
        if compressed_size is None:
            return data
        if exceeds_compression_ratio(self.bytes_read, compressed_size):
            raise UnreadableError(COMPRESSION_RATIO_MESSAGE)
        # Parsing time depends on the number of lines, which the ratio limit barely restricts.
        self._line_count += max(data.count(end) if end in data else 0 for end in (b"\n", b"\r"))
        if exceeds_line_count(self._line_count, compressed_size):
            raise UnreadableError(LINE_COUNT_MESSAGE)
        return data


def open_file(path: str | os.PathLike[str]) -> PeekableStream:
    """Open `path` without decompressing it. The path "-" is standard input."""
    if path == STANDARD_INPUT:
        return PeekableStream(sys.stdin.buffer)
    try:
        return PeekableStream(Path(path).open("rb"))
    except (OSError, ValueError) as error:
        raise create_open_error(path, error) from None


def create_open_error(path: str | os.PathLike[str], error: Exception) -> InputError:
    """Build the `InputError` for a `path` whose opening raised `error`."""
    cause = getattr(error, "strerror", None) or error
    return InputError(
        f"Cannot open {os.fspath(path)}: {cause}. Specify the path of a file or directory of "
        "stories."
    )


def decompress_stream(stream: PeekableStream, name: str) -> PeekableStream:
    """Wrap `stream` in the decompressor that the suffix of `name` or its signature selects.

    An uncompressed stream is returned unchanged.
    """
    codec_suffix = PurePath(name).suffix.lower()
    if codec_suffix not in _COMPRESSION_SIGNATURES:
        head = stream.peek_bytes(8, until=b"\n")
        codec_suffix = next(
            (
                suffix
                for suffix, signature in _COMPRESSION_SIGNATURES.items()
                if re.match(signature, head)
            ),
            "",
        )
    file: Any = stream
    match codec_suffix:
        case ".gz":
            return PeekableStream(gzip.open(file), stream)
        case ".bz2":
            return PeekableStream(bz2.open(file), stream)
        case ".xz":
            return PeekableStream(lzma.open(file), stream)
        case ".zst":
            return PeekableStream(zstd.open(file), stream)
        case _:
            return stream


def open_decompressed(path: str | os.PathLike[str]) -> BufferedReader[PeekableStream]:
    """Open `path` as a buffered stream of decompressed bytes."""
    return decompress_stream(open_file(path), os.fspath(path)).to_buffered_reader()


def get_format_suffix(name: str) -> str:
    """Return the lowercase suffix of `name`, ignoring compression: ".csv" for news.CSV.gz."""
    path = PurePath(name.lower())
    return PurePath(path.stem).suffix if path.suffix in _COMPRESSION_SIGNATURES else path.suffix


def format_corruption_message(error: BaseException) -> str:
    return f"the file is corrupt or truncated ({error}). Copy or download it again."


def get_read_error_types(*extra_types: type[Exception]) -> tuple[type[Exception], ...]:
    """Return the exception types that a corrupt or truncated file raises, plus `extra_types`."""
    decompression_errors = zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile
    return OSError, EOFError, *decompression_errors, *extra_types
