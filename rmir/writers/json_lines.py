"""JSON Lines encoding, for files and standard output."""

import re
import sys
from collections.abc import Iterable, Iterator
from itertools import batched

import msgspec

from rmir.utils.control_characters import CONTROL_CHARACTERS

# JSON escapes only the control characters below the space.
_UNESCAPED_CONTROL = re.compile(
    b"|".join(character.encode() for character in CONTROL_CHARACTERS if character > " ")
)


def encode_json_lines(records: Iterable[object]) -> Iterator[bytes]:
    """Encode `records` (dicts or dataclasses) as UTF-8, in chunks of up to 1,000 lines."""
    for lines in map(msgspec.json.Encoder().encode_lines, batched(records, 1000, strict=False)):
        yield _UNESCAPED_CONTROL.sub(lambda match: b"\\u%04x" % ord(match[0].decode()), lines)


def print_json_lines(records: Iterable[object]) -> None:
    """Write `records` to standard output as JSON Lines."""
    sys.stdout.flush()
    sys.stdout.buffer.writelines(encode_json_lines(records))
    sys.stdout.buffer.flush()
