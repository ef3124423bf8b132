"""Word segmentation for scripts without spaces.

Chinese is segmented by dictionary. Japanese and Thai have no dictionary here, and are split by
orthographic rules.
"""

import re

import numpy as np
lazy import rjieba

from rmir.analysis.cached_tables import load_character_table
from rmir.analysis.normalization import HAN, NORMALIZED_MASK, from_code_points, to_code_points
from rmir.utils.numeric import Array

_FIRST_HAN = 0x3007
_CHUNK_CHARACTERS = 20_000  # per call to rjieba

_THAI_START, _THAI_SIZE = 0x0E00, 0x80
_HIRAGANA_START, _HIRAGANA_SIZE = 0x3040, 0x60
# Hiragana mostly spells particles and inflections, so it is treated as a separator.
_HIRAGANA_RUN = "[\u3041-\u309f]+"
# A Thai syllable starts at a leading vowel, or else at a consonant that carries a vowel or tone.
_LEADING_VOWEL, _CONSONANT = "[\u0e40-\u0e44]", "[\u0e01-\u0e2e]"
_SYLLABLE_START = (
    f"(?={_LEADING_VOWEL})|(?<!{_LEADING_VOWEL})(?={_CONSONANT}[\u0e30-\u0e39\u0e47-\u0e4b])"
)
_WORD_BREAK = re.compile(f"{_HIRAGANA_RUN}|{_SYLLABLE_START}")


def find_han_word_starts(codes: Array) -> Array:
    """Return a mask of the word boundaries within Han runs in `codes`, (character_count,).

    The result is empty if there is no Han character. Runs are segmented in Simplified form, so
    Traditional and Simplified text give the same words.
    """
    if codes.max(initial=0) < _FIRST_HAN:
        return np.zeros(0, np.bool_)
    entries = load_character_table().take(codes, mode="clip")
    is_han = entries & HAN != 0
    if not is_han.any():
        return np.zeros(0, np.bool_)
    is_selected = is_han.copy()
    is_selected[1:] |= is_han[:-1]  # the character after each run becomes a comma
    offsets = np.flatnonzero(is_selected)
    is_start = np.zeros(len(codes), np.bool_)
    runs = from_code_points(
        np.where(is_han[offsets], entries[offsets] & NORMALIZED_MASK, np.uint32(ord(",")))
    )
    segmented = " ".join(" ".join(rjieba.cut(chunk)) for chunk in _split_chunks(runs))
    space_offsets = np.flatnonzero(to_code_points(segmented) == ord(" "))
    is_start[offsets[space_offsets - np.arange(len(space_offsets))]] = True
    return is_start


def split_han_words(text: str) -> list[str]:
    """Return the words of the normalized `text`, which has no spaces. They concatenate to it."""
    return list(rjieba.cut(text))


def _split_chunks(runs: str) -> list[str]:
    """Split `runs` after a comma, into chunks of about _CHUNK_CHARACTERS."""
    chunks, start = [], 0
    while start < len(runs):
        end = runs.find(",", start + _CHUNK_CHARACTERS) + 1 or len(runs)
        chunks.append(runs[start:end])
        start = end
    return chunks


def has_unspaced_script(codes: Array) -> bool:
    """Return whether `codes`, a uint32 array of code points, contains Thai or Hiragana."""
    if codes.max(initial=0) < _THAI_START:
        return False
    # Unsigned subtraction wraps the codes below a block, so one comparison tests both bounds.
    return bool(
        (codes - _THAI_START < _THAI_SIZE).any() or (codes - _HIRAGANA_START < _HIRAGANA_SIZE).any()
    )


def insert_word_breaks(text: str) -> str:
    """Return `text` with a space before each Thai syllable and in place of each Hiragana run."""
    return _WORD_BREAK.sub(" ", text)
