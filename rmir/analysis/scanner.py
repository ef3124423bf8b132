"""The compiled scanner, which converts code points to tokens in one pass.

Throughout, `codes` is a uint32 array of code points that ends with a separator, and
`character_table` is the table of normalization.py. A word's prefix hash omits its last character.
"""

from typing import NamedTuple

import numpy as np

from rmir.analysis.normalization import (
    CODE_POINT_COUNT,
    DIGIT,
    HAN,
    IGNORABLE,
    LETTER,
    NORMALIZED_MASK,
    UPPERCASE,
)
from rmir.analysis.term_flags import IS_LOCATION, IS_NAME, IS_NUMBER
from rmir.analysis.word_table import (
    ADMINISTRATIVE_SUFFIXES,
    EMPTY_HASH,
    MIN_SUFFIXED_LENGTH,
    NUMBER_FREQUENCY,
    UNKNOWN_FREQUENCY,
    extend_hash,
    find_entry,
    to_term_id,
)
from rmir.utils.jit import jit_entry_point, jit_inline
from rmir.utils.numeric import Array, Record

TOKEN = np.dtype(
    [
        ("term", "u4"),  # as in WORD_ENTRY, as are the next three
        ("frequency", "f4"),
        ("flags", "u1"),
        ("date_code", "u1"),
        ("length", "u1"),  # in code points
        ("case", "u1"),  # CAPITALIZED | SENTENCE_INITIAL
        ("start", "u4"),  # offset into the code points
    ],
    align=True,
)
# Capitalization indicates a name only if the token is not sentence-initial.
CAPITALIZED, SENTENCE_INITIAL = 1, 2

MAX_WORD_LENGTH = 48  # longer words are skipped
_MIN_PLURAL_LENGTH = 4
_SPACE, _DOT, _COMMA, _PLURAL_SUFFIX = ord(" "), ord("."), ord(","), ord("s")
_ADMINISTRATIVE_SUFFIX_CODES = tuple(map(ord, ADMINISTRATIVE_SUFFIXES))
_SENTENCE_DELIMITERS = tuple(map(ord, '.?!:"“|。？！\n'))


class ScannerTables(NamedTuple):
    characters: Array
    english: Array  # hash table of WORD_ENTRY records
    chinese: Array  # hash table of WORD_ENTRY records


@jit_entry_point
def scan_tokens(
    codes: Array,
    han_starts: Array,
    field_ends: Array,
    tables: ScannerTables,
    tokens: Array,
    token_ends: Array,
) -> None:
    """Tokenize concatenated fields.

    Args:
        codes: (character_count,) the fields, each followed by a separator.
        han_starts: (character_count,) mask of Chinese word starts; empty if there is no Han.
        field_ends: (field_count,) each field's end offset in `codes`.
        tables: The character table and the word tables.
        tokens: (character_count,) output buffer of TOKEN records.
        token_ends: (field_count,) output, each field's end offset in `tokens`.
    """
    offset = token_count = 0
    for field in range(len(field_ends)):
        is_initial, end = True, field_ends[field]
        while offset < end:
            code = codes[np.uint64(offset)]
            entry = _get_entry(tables.characters, code)
            if not entry & (LETTER | DIGIT | HAN):
                if code != _SPACE:
                    is_initial |= _is_sentence_delimiter(code)
                offset += 1
                continue
            start, token = offset, tokens[np.uint64(token_count)]
            if entry & HAN:
                offset, word_hash, prefix_hash = _scan_han_word(
                    codes, han_starts, tables.characters, offset
                )
                _resolve_han_word(token, tables.chinese, word_hash, prefix_hash, offset - start)
            else:
                offset, word_hash, prefix_hash = _scan_alphanumeric_word(
                    codes, tables.characters, offset
                )
                _resolve_alphanumeric_word(
                    token, tables.english, word_hash, prefix_hash, entry, offset - start
                )
            token.start, token.length = start, offset - start
            token.case = CAPITALIZED * (entry & UPPERCASE != 0) | SENTENCE_INITIAL * is_initial
            is_initial = False
            token_count += offset - start <= MAX_WORD_LENGTH
            offset += codes[np.uint64(offset)] == _SPACE  # avoids a mispredicted branch above
        token_ends[field] = token_count


@jit_inline
def _resolve_word(
    token: Record,
    word_table: Array,
    word_hash: np.uint64,
    default_flags: int,
    default_frequency: float,
) -> bool:
    """Fill `token` from the entry for `word_hash` in `word_table`; return whether there is one.

    An unknown word is its own term, with `default_flags` and `default_frequency`.
    """
    word = find_entry(word_table, word_hash)
    if word.fingerprint:
        token.term, token.frequency = word.term, word.frequency
        token.flags, token.date_code = word.flags, word.date_code
        return True
    token.term, token.frequency = to_term_id(word_hash), default_frequency
    token.flags, token.date_code = default_flags, 0
    return False


@jit_inline
def _resolve_alphanumeric_word(
    token: Record,
    word_table: Array,
    word_hash: np.uint64,
    prefix_hash: np.uint64,
    first_entry: int,
    length: int,
) -> None:
    if first_entry & DIGIT:
        frequency = max(NUMBER_FREQUENCY / 10.0**length, UNKNOWN_FREQUENCY)
        _resolve_word(token, word_table, word_hash, IS_NUMBER, frequency)
    elif not _resolve_word(token, word_table, word_hash, 0, UNKNOWN_FREQUENCY) and (
        length >= _MIN_PLURAL_LENGTH and word_hash == extend_hash(prefix_hash, _PLURAL_SUFFIX)
    ):
        token.term = to_term_id(prefix_hash)  # unknown words are mostly names or their plurals


@jit_inline
def _resolve_han_word(
    token: Record, word_table: Array, word_hash: np.uint64, prefix_hash: np.uint64, length: int
) -> None:
    is_known = _resolve_word(token, word_table, word_hash, IS_NAME, UNKNOWN_FREQUENCY)
    if not is_known and length >= MIN_SUFFIXED_LENGTH:
        for suffix in _ADMINISTRATIVE_SUFFIX_CODES:
            if word_hash == extend_hash(prefix_hash, suffix):
                token.term, token.flags = to_term_id(prefix_hash), IS_NAME | IS_LOCATION


@jit_inline
def _get_entry(character_table: Array, code: int) -> int:
    return character_table[np.uint64(code)] if code < CODE_POINT_COUNT else np.uint32(0)  # type: ignore[return-value]


@jit_inline
def _is_sentence_delimiter(code: int) -> bool:
    has_match = False
    for delimiter in _SENTENCE_DELIMITERS:
        has_match |= code == delimiter
    return has_match


@jit_inline
def _scan_han_word(
    codes: Array, han_starts: Array, character_table: Array, offset: int
) -> tuple[int, np.uint64, np.uint64]:
    """Return the end offset, hash and prefix hash of the Chinese word at `codes[offset]`."""
    word_hash = EMPTY_HASH
    while True:
        normalized = _get_entry(character_table, codes[offset]) & NORMALIZED_MASK
        prefix_hash, word_hash = word_hash, extend_hash(word_hash, normalized)
        offset += 1
        if han_starts[offset] or not _get_entry(character_table, codes[offset]) & HAN:
            return offset, word_hash, prefix_hash


@jit_inline
def _scan_alphanumeric_word(
    codes: Array, character_table: Array, offset: int
) -> tuple[int, np.uint64, np.uint64]:
    """Return the end offset, hash and prefix hash of the word or number at `codes[offset]`."""
    start, word_hash, prefix_hash = offset, EMPTY_HASH, EMPTY_HASH
    while True:
        code = codes[np.uint64(offset)]
        entry = _get_entry(character_table, code)
        if entry & (LETTER | DIGIT):
            prefix_hash, word_hash = word_hash, extend_hash(word_hash, entry & NORMALIZED_MASK)
        elif code == _SPACE:
            return offset, word_hash, prefix_hash
        elif _is_decimal_point(codes, character_table, offset):
            word_hash = extend_hash(word_hash, _DOT)
        elif not (
            entry & IGNORABLE or _is_inner_punctuation(codes, character_table, start, offset)
        ):
            return offset, word_hash, prefix_hash
        offset += 1


@jit_inline
def _is_decimal_point(codes: Array, character_table: Array, offset: int) -> bool:
    return bool(
        codes[offset] == _DOT and _get_adjacent_classes(codes, character_table, offset) & DIGIT
    )


@jit_inline
def _is_inner_punctuation(codes: Array, character_table: Array, start: int, offset: int) -> bool:
    """Return whether `codes[offset]` continues the word at `start`, as in "1,000" or "U.S"."""
    if codes[offset] == _COMMA:
        return bool(_get_adjacent_classes(codes, character_table, offset) & DIGIT)
    return bool(
        codes[offset] == _DOT
        and _get_adjacent_classes(codes, character_table, offset) & LETTER
        and (offset == start + 1 or codes[offset - 2] == _DOT)
        and not _get_entry(character_table, codes[offset + 2]) & LETTER
    )


@jit_inline
def _get_adjacent_classes(codes: Array, character_table: Array, offset: int) -> int:
    """Return the class flags common to the characters before and after `codes[offset]`."""
    previous_entry = _get_entry(character_table, codes[offset - 1])
    return previous_entry & _get_entry(character_table, codes[offset + 1])
