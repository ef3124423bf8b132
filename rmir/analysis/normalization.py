"""Character classes and normalization: case folding, accent removal, Traditional to Simplified."""

import unicodedata

import numpy as np
lazy from wordfreq.chinese import SIMPLIFIED_MAP

from rmir.utils.numeric import Array

# A table entry is the normalized code point, with class flags above it. A separator's entry is 0.
NORMALIZED_MASK = 0x1FFFFF
LETTER, DIGIT, HAN, UPPERCASE, IGNORABLE = (1 << bit for bit in range(21, 26))
CODE_POINT_COUNT = 0x33480  # through the last Han character

_HAN_NAME_PREFIXES = ("CJK UNIFIED", "CJK COMPATIBILITY IDEOGRAPH", "IDEOGRAPHIC NUMBER ZERO")
_ZERO_WIDTH_CHARACTERS = "\u00ad\u200c\u200d\u2060\ufeff"
_COMBINING_ACCENTS = range(0x300, 0x370)


def to_code_points(text: str) -> Array:
    """Return `text` as a (len(text),) uint32 array. Unpaired surrogates are preserved."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def from_code_points(codes: Array) -> str:
    """Decode `codes`, a uint32 array of code points."""
    return codes.tobytes().decode("utf-32-le")


def build_character_table() -> Array:
    """Return the (CODE_POINT_COUNT,) uint32 table of entries, indexed by code point."""
    return np.array([_build_entry(chr(code)) for code in range(CODE_POINT_COUNT)], np.uint32)


def _build_entry(character: str) -> int:
    if character in _ZERO_WIDTH_CHARACTERS or ord(character) in _COMBINING_ACCENTS:
        return IGNORABLE
    category = unicodedata.category(character)
    if category == "Nd":
        return DIGIT | ord("0") + unicodedata.digit(character)
    if category[0] not in "LM" and character != "〇":
        return 0
    base = _strip_accents(character)
    if unicodedata.name(base, "").startswith(_HAN_NAME_PREFIXES):
        return HAN | ord(base.translate(SIMPLIFIED_MAP).translate(SIMPLIFIED_MAP))
    return LETTER | UPPERCASE * base.isupper() | ord(base.casefold()[0])


def _strip_accents(character: str) -> str:
    decomposed = unicodedata.normalize("NFKD", character)
    has_only_accents = all(ord(mark) in _COMBINING_ACCENTS for mark in decomposed[1:])
    return decomposed[0] if has_only_accents else character
