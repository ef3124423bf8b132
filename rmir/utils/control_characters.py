"""The characters that a terminal or a text renderer would interpret instead of displaying."""

import re
from functools import cache

# C0 and C1 controls, line and paragraph separators, and bidirectional overrides and isolates.
CONTROL_CHARACTERS = "".join(
    map(chr, (*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A)))
)


def replace_control_characters(text: str, *, keep: str = "") -> str:
    """Replace the control characters and surrogates in `text` with spaces, except for `keep`."""
    return _compile_pattern(keep).sub(" ", text)


@cache
def _compile_pattern(keep: str) -> re.Pattern[str]:
    characters = "".join(character for character in CONTROL_CHARACTERS if character not in keep)
    return re.compile(f"[{characters}\ud800-\udfff]")
