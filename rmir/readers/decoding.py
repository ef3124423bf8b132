"""Encoding detection, and decoding of byte streams into lines."""

import codecs
from collections.abc import Iterator
from functools import partial
from io import TextIOWrapper

lazy from charset_normalizer import from_bytes

from rmir.readers.limits import MAX_ROW_BYTES
from rmir.readers.streams import PeekableStream

# Replaces undecodable bytes, so that their row can be reported. Valid text has no surrogates.
UNDECODABLE_MARKER = "\udcff"
# The codec error handler that decodes a stray byte as Windows-1252.
STRAY_BYTE_HANDLER = "rmir.stray"

# Any other encoding requires --encoding.
DETECTABLE_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp950", "cp1252"]

_SAMPLE_BYTES = 4_000_000
_DISPLAY_NAMES = {"gb18030": "GBK (gb18030)", "cp950": "Big5 (cp950)", "cp1252": "Windows-1252"}


def _decode_stray_byte(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    invalid_bytes = error.object[error.start : error.end]
    is_truncated_character = len(invalid_bytes) > 1
    text = "\ufffd" if is_truncated_character else invalid_bytes.decode("cp1252", "replace")
    return text, error.end


codecs.register_error("rmir.mark", lambda error: (UNDECODABLE_MARKER, error.end))
codecs.register_error(STRAY_BYTE_HANDLER, _decode_stray_byte)


def detect_encoding(stream: PeekableStream) -> str:
    """Detect the encoding of `stream` from its head. The default is UTF-8."""
    sample = peek_sample(stream)
    return "utf-8" if is_mostly_utf8(sample) else guess_encoding(sample) or "utf-8"


def peek_sample(stream: PeekableStream) -> bytes:
    """Return the leading bytes of `stream` from which its encoding is detected."""
    sample = stream.peek_bytes(_SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:
        # An even offset next to a newline is a character boundary in every candidate encoding.
        return sample[: (sample.rfind(b"\n") + 1) & ~1]
    return sample


def guess_encoding(sample: bytes) -> str | None:
    """Return the most plausible of `DETECTABLE_ENCODINGS` that decodes all of `sample`."""
    matches = from_bytes(sample, cp_isolation=DETECTABLE_ENCODINGS, preemptive_behaviour=False)
    return best_match.encoding if (best_match := matches.best()) else None


def is_mostly_utf8(sample: bytes) -> bool:
    """Return whether the non-ASCII text in `sample` is UTF-8, apart from a few stray bytes.

    Encoding detectors rule out UTF-8 on the first invalid byte, and may then choose GBK or Big5.
    """
    text = sample.decode(errors="ignore")
    valid_count = len(text) - len(text.encode("ascii", "ignore"))
    invalid_count = len(sample) - len(text.encode())
    return valid_count >= max(1, 2 * invalid_count - 1)


def has_escaped_bytes(text: str) -> bool:
    """Return whether `text` contains bytes that the surrogateescape handler did not decode."""
    if text.isascii():
        return False
    try:
        text.encode()
    except UnicodeEncodeError:
        return True
    return False


def format_encoding_name(encoding: str) -> str:
    """Return the display name of `encoding`. Raises `LookupError` for an unknown codec."""
    name = codecs.lookup(encoding).name.removesuffix("-sig")
    return _DISPLAY_NAMES.get(name, name.upper())


def decode_lines(
    stream: PeekableStream,
    encoding: str,
    max_length: int = MAX_ROW_BYTES + 1,
    errors: str = "rmir.mark",
) -> Iterator[str]:
    """Yield the lines of `stream`, decoded as `encoding`, with their line terminators.

    A line longer than `max_length` characters is yielded in chunks. `errors` is the codec error
    handler; by default, invalid bytes become `UNDECODABLE_MARKER`.
    """
    text = TextIOWrapper(stream.to_buffered_reader(), encoding, errors, newline="")
    for line in iter(partial(text.readline, max_length), ""):
        # Concatenated files also have a byte order mark on later lines.
        yield line.removeprefix("\ufeff")


def format_decode_message(encoding: str) -> str:
    """Return the error message for a row with bytes that are invalid in `encoding`."""
    return (
        f"the row contains bytes that are not {format_encoding_name(encoding)}. Correct them, "
        "or specify the file's encoding, such as --encoding gb18030."
    )
