"""Expands a path (file, directory or zip archive) into row sources, parsed by format."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
lazy import zipfile

from rmir.errors import InputError
from rmir.readers.columns import format_names
from rmir.readers.decoding import (
    UNDECODABLE_MARKER,
    decode_lines,
    format_decode_message,
    format_encoding_name,
    is_mostly_utf8,
    peek_sample,
)
from rmir.readers.format_detection import (
    SUPPORTED_SUFFIXES,
    FormatDetector,
    detect_format_by_signature,
)
from rmir.readers.formats.json_lines import read_json_lines_rows
from rmir.readers.limits import COMPRESSION_RATIO_MESSAGE, MAX_FEED_BYTES, exceeds_compression_ratio
from rmir.readers.options import Format, Reading
from rmir.readers.rows import BadRowError, Rows, Source
from rmir.readers.stray_bytes import repair_stray_bytes
from rmir.readers.streams import (
    STANDARD_INPUT,
    PeekableStream,
    UnreadableError,
    create_open_error,
    decompress_stream,
    format_corruption_message,
    get_format_suffix,
    get_read_error_types,
    open_file,
)
lazy from rmir.readers.formats.delimited import read_delimited_rows
lazy from rmir.readers.formats.feeds import read_feed_rows
lazy from rmir.readers.formats.json_documents import read_json_rows
lazy from rmir.readers.formats.nexis import read_nexis_rows
lazy from rmir.readers.formats.parquet import read_parquet_rows
lazy from rmir.readers.formats.plain_text import read_text_file_row, read_text_line_rows
lazy from rmir.readers.formats.sgml import read_sgml_rows
lazy from rmir.readers.formats.workbooks import open_sheet_sources


class FileReader:
    """Opens files as row sources according to `options`.

    `log_message` receives messages about detected encodings and skipped files.
    """

    def __init__(self, options: Reading, log_message: Callable[[str], None]) -> None:
        self._options = options
        self._log_message = log_message
        self._detector = FormatDetector(options, log_message)

    def open_sources(self, path: str | os.PathLike[str]) -> Iterator[Source]:
        """Yield the sources at `path`. Advancing the iterator closes the previous source."""
        name = os.fspath(path)
        if name != STANDARD_INPUT and Path(name).is_dir():
            for file in self._select_files(name, _walk_files(Path(name))):
                yield from self._open_path(os.fspath(Path(name, file)), file)
        elif name.lower().endswith(".zip"):
            yield from self._open_zip(name)
        else:
            yield from self._open_path(name, PurePath(name).name)

    def read_lines(self, path: str | os.PathLike[str]) -> Iterator[str]:
        """Yield the decoded lines of the text file `path`, for formats without stories."""
        name = os.fspath(path)
        with (
            _translate_errors(name),
            open_file(name) as raw_stream,
            decompress_stream(raw_stream, name) as stream,
        ):
            yield from decode_lines(stream, self._detector.resolve_encoding(stream, name))

    def list_input_files(self, directory: Path) -> list[Path]:
        """Return the files under `directory` that `open_sources` would read, possibly none."""
        return [directory / file for file in self._partition_files(_walk_files(directory))[0]]

    def open_stream_sources(self, stream: PeekableStream, name: str) -> Iterator[Source]:
        """Yield the sources in `stream`, which has no path. `name` identifies it in messages."""
        return self._open_stream(stream, name, PurePath(name).name, None)

    def _partition_files(self, files: Iterable[str]) -> tuple[list[str], list[str]]:
        """Split the relative paths `files` into (selected, skipped), omitting hidden files."""
        selected, skipped = list[str](), list[str]()
        for file in sorted(files):
            path = PurePath(file)
            if not any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts):
                is_rejects_file = path.name.startswith(PurePath(self._options.rejects).stem)
                is_supported = self._options.format or get_format_suffix(file) in SUPPORTED_SUFFIXES
                (selected if is_supported and not is_rejects_file else skipped).append(file)
        return selected, skipped

    def _select_files(self, name: str, files: Iterable[str]) -> list[str]:
        """Return the supported `files` of the directory or archive `name`, and log the others."""
        selected, skipped = self._partition_files(files)
        if not selected:
            raise InputError(
                f"{name} contains no file in a supported format (files seen: "
                f"{format_names(skipped)}). Specify the format with --format."
            )
        if skipped:
            self._log_message(
                f"Skipped {len(skipped):,} other file(s) in {name}: {format_names(skipped[:5])}."
            )
        return selected

    def _open_zip(self, name: str) -> Iterator[Source]:
        try:
            with zipfile.ZipFile(name) as archive:
                members = {
                    member.filename: member for member in archive.infolist() if not member.is_dir()
                }
                uncompressed_size = sum(member.file_size for member in members.values())
                if exceeds_compression_ratio(uncompressed_size, Path(name).stat().st_size):
                    raise InputError(f"{name}: {COMPRESSION_RATIO_MESSAGE}")
                for file in self._select_files(name, members):
                    member = PeekableStream(archive.open(file), members[file].compress_size)
                    yield from self._open_stream(member, f"{name}/{file}", file, None)
        except get_read_error_types(RuntimeError, ValueError) as error:
            raise InputError(f"{name}: {format_corruption_message(error)}") from None

    def _open_path(self, name: str, relative_name: str) -> Iterator[Source]:
        if name == STANDARD_INPUT:
            return self._open_stream(open_file(name), "Standard input", relative_name, None)
        return self._open_stream(open_file(name), name, relative_name, Path(name))

    def _open_stream(
        self, raw_stream: PeekableStream, name: str, relative_name: str, path: Path | None
    ) -> Iterator[Source]:
        """Decompress `raw_stream`, detect its format and yield its sources.

        `name` identifies the input in messages, `relative_name` is its name within its directory or
        archive, and `path` is its file, if it has one.
        """
        with _translate_errors(name), raw_stream, decompress_stream(raw_stream, name) as stream:
            file_format = self._options.format or detect_format_by_signature(
                stream, get_format_suffix(name)
            )
            if file_format == "excel":
                for sheet in open_sheet_sources(stream, name, self._options, self._log_message):
                    yield sheet._replace(rows=_translate_row_errors(name, sheet.rows))
            elif file_format == "parquet":
                seekable_path = path if stream is raw_stream and path and path.is_file() else None
                rows = read_parquet_rows(stream, seekable_path, self._options, self._log_message)
                yield Source(name, f"{name}, row", _translate_row_errors(name, rows))
            elif file_format == "feed":
                prefix = f"{name}, line"
                rows = read_feed_rows(_read_feed_bytes(stream), prefix, self._options.encoding)
                yield Source(name, prefix, rows)
            else:
                yield self._create_text_source(stream, file_format, name, relative_name)

    def _create_text_source(
        self, stream: PeekableStream, file_format: Format | None, name: str, relative_name: str
    ) -> Source:
        """Create the source for a text `stream`. If `file_format` is None, it is detected."""
        location_prefix, fields = f"{name}, line", self._options.fields
        encoding = self._detector.resolve_encoding(stream, name, file_format)
        file_format = file_format or self._detector.detect_text_format(stream, encoding, name)
        rows: Rows
        if file_format == "jsonl":
            rows = read_json_lines_rows(stream, encoding, location_prefix)
        elif file_format == "json":
            rows = read_json_rows(stream, encoding, location_prefix, fields)
        elif (sample := self._peek_utf8_sample(stream, encoding)) is not None:
            lines = decode_lines(stream, encoding, errors="surrogateescape")
            rows = self._parse_lines(lines, encoding, file_format, location_prefix, relative_name)
            rows = repair_stray_bytes(rows, sample, location_prefix, self._log_message)
        else:
            lines = decode_lines(stream, encoding)
            rows = self._parse_lines(lines, encoding, file_format, location_prefix, relative_name)
        return Source(
            name,
            location_prefix,
            _translate_row_errors(name, rows),
            has_text_cells=file_format == "csv",
        )

    def _peek_utf8_sample(self, stream: PeekableStream, encoding: str) -> bytes | None:
        """Return the head of `stream` if it shows that `encoding` is UTF-8, or else None."""
        if self._options.encoding or format_encoding_name(encoding) != "UTF-8":
            return None
        sample = peek_sample(stream)
        return sample if sample.isascii() or is_mostly_utf8(sample) else None

    def _parse_lines(
        self,
        lines: Iterator[str],
        encoding: str,
        file_format: Format,
        location_prefix: str,
        relative_name: str,
    ) -> Rows:
        """Parse the `lines` of the file `relative_name`, decoded from `encoding`."""
        match file_format:
            case "csv":
                return read_delimited_rows(lines, encoding, location_prefix, self._options.fields)
            case "sgml":
                return _reject_undecodable_rows(read_sgml_rows(lines), encoding)
            case "nexis":
                return _reject_undecodable_rows(read_nexis_rows(lines), encoding)
            case "lines":
                return read_text_line_rows(lines, encoding)
            case _:
                file_name = relative_name.encode(errors="backslashreplace").decode()
                return read_text_file_row(lines, encoding, file_name)


def _walk_files(directory: Path) -> Iterator[str]:
    """Yield the POSIX paths of all files under `directory`, relative to it."""

    def raise_open_error(error: OSError) -> None:
        raise create_open_error(error.filename, error)

    for parent, _, names in directory.walk(on_error=raise_open_error):
        files = (parent / name for name in names)
        yield from (file.relative_to(directory).as_posix() for file in files if file.is_file())


def _read_feed_bytes(stream: PeekableStream) -> bytes:
    if len(data := stream.peek_bytes(MAX_FEED_BYTES + 1)) > MAX_FEED_BYTES:
        raise UnreadableError(
            f"the feed exceeds the limit of {MAX_FEED_BYTES // 10**6} MB. Split it."
        )
    return data


def _reject_undecodable_rows(rows: Rows, encoding: str) -> Rows:
    """Replace each of `rows` that has bytes invalid in `encoding` with a `BadRowError`."""
    for line_number, row in rows:
        cells = row.values() if isinstance(row, dict) else ()
        is_undecodable = any(UNDECODABLE_MARKER in cell for cell in cells if cell)
        yield (
            line_number,
            BadRowError(format_decode_message(encoding), ascii(row)) if is_undecodable else row,
        )


@contextmanager
def _translate_errors(name: str) -> Iterator[None]:
    """Re-raise read and decode errors as an `InputError` prefixed with the input's `name`."""
    try:
        yield
    except (UnreadableError, UnicodeError) as error:
        raise InputError(f"{name}: {error}") from None


def _translate_row_errors(name: str, rows: Rows) -> Rows:
    with _translate_errors(name):
        yield from rows
